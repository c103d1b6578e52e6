-- Keyword search: BM25 over the postings.
--
-- No writer keeps statistics. A scope's size and mean length come from a fixed-size sample of it, and a term's
-- frequency from counting its newest postings, so a query costs about the same at any size. Candidates come from
-- the rarest terms, within a budget of postings, and are then scored exactly.

-- A scope's size and mean length. They are exact if it has fewer memories than the sample's 256.
CREATE OR REPLACE FUNCTION hexis.sample_scope(p_scope text) RETURNS TABLE (memories float, mean_length float, keys bigint[])
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN count(*) < 256 THEN count(*) ELSE greatest(256, 255 * 2 ^ 31 / max(sample_rank)) END,
           avg(term_count::float), array_agg(key ORDER BY key)
    FROM (SELECT key, term_count, sample_rank FROM hexis.memories WHERE scope = p_scope ORDER BY sample_rank LIMIT 256) AS sample
$$;

-- How many postings a term has. Counting stops at p_cap, and the total is then estimated from how far back in the
-- sample of the scope those newest postings reach.
CREATE OR REPLACE FUNCTION hexis.count_postings(p_term bigint, p_cap int, p_sample bigint[]) RETURNS TABLE (size float)
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN count(*) < p_cap THEN count(*)
                ELSE p_cap * cardinality(p_sample)::float / greatest(cardinality(p_sample) - width_bucket(min(memory_key) - 1, p_sample), 0.5) END
    FROM (SELECT memory_key FROM hexis.postings WHERE term = p_term ORDER BY memory_key DESC LIMIT p_cap) AS newest
$$;

CREATE OR REPLACE FUNCTION hexis.parse_keywords(p_query text, p_scopes text[]) RETURNS hexis.keyword_query
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_max_terms CONSTANT int := 32;
    v_asked     hexis.query_term[] := hexis.query_terms(p_query, p_scopes);
    v_cap       int := least(256, greatest(16, 4096 / greatest(cardinality(v_asked), 1)));
    v_query     hexis.keyword_query;
BEGIN
    WITH scopes AS MATERIALIZED (
        SELECT scope, sample.* FROM unnest(p_scopes) AS scope, hexis.sample_scope(scope) AS sample WHERE sample.memories > 0
    ), totals AS (
        SELECT coalesce(sum(memories), 0) AS memories, greatest(sum(memories * mean_length) / sum(memories), 1) AS mean_length
        FROM scopes
    ), counted AS (
        SELECT word, emphasis, is_variant, term, counts.size, sum(counts.size) OVER (PARTITION BY word) AS frequency
        FROM scopes, unnest(v_asked) AS asked, hexis.term_key(scope, word) AS term, hexis.count_postings(term, v_cap, keys) AS counts
    ), weighed AS (
        SELECT counted.*, emphasis * ln(1 + (greatest(memories - frequency, 0) + 0.5) / (frequency + 0.5)) AS idf
        FROM counted, totals
    ), full_match AS (
        -- Words that the store lacks count too, so that matching the rest of such a query scores low.
        SELECT sqrt(sum(idf ^ 2)) AS idf
        FROM (SELECT DISTINCT word, idf FROM weighed WHERE NOT is_variant ORDER BY idf DESC LIMIT c_max_terms) AS words
    ), kept AS (
        SELECT word, term, least(1, weighed.idf / full_match.idf) AS weight, size
        FROM (SELECT *, dense_rank() OVER (ORDER BY frequency, word) AS rarity FROM weighed WHERE size > 0) AS weighed, full_match
        WHERE rarity <= c_max_terms
        ORDER BY rarity
    )
    SELECT coalesce(array_agg(word), '{}'), coalesce(array_agg(term), '{}'), array_agg(weight), array_agg(size),
           (SELECT memories FROM totals), (SELECT mean_length FROM totals)
    INTO v_query
    FROM kept;
    RETURN v_query;
END $$;

-- BM25's term factor, with k1 = 1.2 and b = 0.75. It is 1 for one occurrence in a memory of mean length.
CREATE OR REPLACE FUNCTION hexis.saturation(p_frequency float, p_length float, p_mean_length float) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT p_frequency * 2.2::float / (p_frequency + 0.3::float + 0.9::float * p_length / p_mean_length)
$$;

-- The best memories by the terms that fit in p_budget postings, best first, eligible or not. A term that does not fit adds
-- only its newest memories: as many as the budget allows if it is the rarest, and else a few.
CREATE OR REPLACE FUNCTION hexis.keyword_hits(p_query hexis.keyword_query, p_budget bigint, p_limit bigint) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_mean_length float := p_query.mean_length;
    v_left        float := p_budget;
    v_allowances  bigint[];
BEGIN
    FOR i IN 1 .. cardinality(p_query.terms) LOOP
        v_allowances[i] := greatest(0, CASE WHEN i = 1 OR p_query.sizes[i] <= v_left THEN v_left ELSE least(v_left, p_budget / 40) END);
        v_left := v_left - least(p_query.sizes[i], v_allowances[i]);
    END LOOP;
    RETURN ARRAY(
        SELECT p.memory_key
        FROM unnest(p_query.terms, p_query.weights, v_allowances) AS asked (term, weight, allowance),
             LATERAL (SELECT * FROM hexis.postings WHERE term = asked.term ORDER BY memory_key DESC LIMIT asked.allowance) AS p
        GROUP BY p.memory_key
        ORDER BY sum(asked.weight * hexis.saturation(p.frequency, p.term_count, v_mean_length)) DESC, p.memory_key DESC
        LIMIT p_limit);
END $$;

-- Exact scores, and the share of the query that each memory covers.
CREATE OR REPLACE FUNCTION hexis.keyword_scores(p_query hexis.keyword_query, p_keys bigint[])
RETURNS TABLE (key bigint, score float, coverage float)
LANGUAGE sql STABLE AS $$
    SELECT p.memory_key, sum(asked.weight * hexis.saturation(p.frequency, p.term_count, p_query.mean_length)), sum(asked.weight * asked.weight)
    FROM unnest(p_query.terms, p_query.weights) AS asked (term, weight),
         LATERAL (SELECT * FROM hexis.postings WHERE term = asked.term AND memory_key = ANY (p_keys) OFFSET 0) AS p
    GROUP BY p.memory_key
$$;

-- The best eligible memories, best first. p_few is every eligible key, when a filter leaves few.
CREATE OR REPLACE FUNCTION hexis.search_keywords(
    p_query hexis.keyword_query, p_filter hexis.recall_filter, p_few bigint[], p_limit int
) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_budget bigint := hexis.setting_number('recall.posting_budget');
    v_wanted bigint := 3 * p_limit;
    v_hits   bigint[];
    v_kept   record;
BEGIN
    IF p_few IS NOT NULL THEN
        v_hits := ARRAY(SELECT key FROM hexis.keyword_scores(p_query, p_few) ORDER BY score DESC, key DESC);
        RETURN (hexis.first_eligible(v_hits, p_filter, p_limit)).keys;
    END IF;
    LOOP
        v_hits := hexis.keyword_hits(p_query, v_budget, v_wanted);
        v_kept := hexis.first_eligible(v_hits, p_filter, p_limit);
        EXIT WHEN v_kept.is_full;
        -- Too many were refused, or were copies. First look at every hit, and then read more postings.
        IF cardinality(v_hits) IS DISTINCT FROM v_wanted THEN
            EXIT WHEN cardinality(v_kept.keys) = p_limit OR v_budget >= cardinality(p_query.terms) * p_query.memories * 2
                   OR (SELECT 4 * sum(size) FROM unnest(p_query.sizes) AS size) <= v_budget;
            v_budget := v_budget * 16;
        END IF;
        v_wanted := NULL;
    END LOOP;
    RETURN v_kept.keys;
END $$;
