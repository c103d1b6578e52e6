-- Which of a project's files matter for a task. It ranks files, where recall ranks memories: a file's evidence is that of
-- all its chunks and summaries together, with its name and the symbols that it declares.

-- What a file's score is multiplied by. Tests, documents and changelogs repeat the words of the code that they are
-- about, so they give way to it unless the task asks for their kind.
CREATE OR REPLACE FUNCTION hexis.file_kind_factor(p_path text, p_is_code boolean, p_task text) RETURNS float
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN p_path ~* '(^|/)(change(s|log)|history|news|release[-_ ]?notes?|releases|whatsnew)([-_.][^/]*|/.*)?$' AND NOT p_is_code
            THEN CASE WHEN p_task ~* '\m(change ?logs?|release notes?|what''s new)\M' THEN 1.2 ELSE 0.4 END
        WHEN p_path ~* '(^|/)(vendor|third[-_]party|dist|testdata|fixtures?)/|[._](pb|pb2|gen|generated)\.\w+$'
            THEN CASE WHEN p_task ~* '\m(vendor(ed)?|fixtures?|test ?data|generated)\M' THEN 1 ELSE 0.4 END
        WHEN p_path ~ '(^|/)([Tt]ests?|specs?|__tests__|e2e)/|[._-](test|spec)s?\.\w+$|(^|/)(test_[^/]*|conftest\.py)$|[a-z]Tests?\.\w+$'
            THEN CASE WHEN p_task ~* '\m(tests?|tested|testing|specs?|flaky|coverage|fuzz\w*)\M' THEN 1 ELSE 0.6 END
        WHEN NOT p_is_code
            THEN CASE WHEN p_task ~* '\m(docs?|document(ed|ation)?|readme|manual|guide|tutorial)\M' THEN 1 ELSE 0.55 END
        WHEN p_path ~* '(^|/)_?(examples?|samples?)/'
            THEN CASE WHEN p_task ~* '\m(examples?|samples?)\M' THEN 1 ELSE 0.75 END
        ELSE 1 END::float
$$;

-- The chunks and summaries that have one of a task's terms, or are near its vector. Each has a row for each such term,
-- or one with no term. A term that very many have is read only in the newest.
CREATE OR REPLACE FUNCTION hexis.task_matches(p_terms bigint[], p_near bigint[], p_filter hexis.recall_filter)
RETURNS TABLE (key bigint, path text, document_key bigint, term bigint, frequency int, term_count int)
LANGUAGE sql STABLE AS $$
    SELECT found.key, part.path, part.document_key, hit.term, hit.frequency::int, part.term_count
    FROM (
        SELECT key, array_agg(term) AS terms, array_agg(frequency) AS frequencies
        FROM (
            SELECT p.memory_key, asked, p.frequency
            FROM unnest(p_terms) AS asked, LATERAL (SELECT * FROM hexis.postings WHERE term = asked ORDER BY memory_key DESC LIMIT 5000) AS p
            UNION ALL
            SELECT unnest(p_near), NULL, NULL
        ) AS hits (key, term, frequency)
        GROUP BY key
    ) AS found,
    LATERAL (
        SELECT coalesce(d.label, m.metadata ->> 'path') AS path, d.key AS document_key, m.term_count
        FROM hexis.memories AS m
        LEFT JOIN hexis.chunks AS c ON c.memory_key = m.key
        LEFT JOIN hexis.documents AS d ON d.key = c.document_key
        WHERE m.key = found.key AND hexis.is_eligible(m, p_filter) AND m.type = 'semantic'
          AND (d.key IS NOT NULL OR m.metadata ->> 'kind' IN ('file_summary', 'symbol_summary') AND m.metadata ->> 'path' IS NOT NULL)
        LIMIT 1
    ) AS part,
    LATERAL (SELECT unnest(found.terms), unnest(found.frequencies)) AS hit (term, frequency)
$$;

-- How far a name is what a task is about: the weight of the terms that both have, less if the name has others.
CREATE OR REPLACE FUNCTION hexis.name_fit(p_name text, p_stemmer regdictionary, p_words text[], p_weights float[]) RETURNS float
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce(sum(p_weights[array_position(p_words, term)]) * sqrt(count(array_position(p_words, term))::float / count(*)), 0)
            FROM hexis.terms(p_name, p_stemmer) HAVING count(*) > 0);
END $$;

-- The best files, each with its best memories first and the symbols that match.
CREATE OR REPLACE FUNCTION hexis.rank_files(
    p_task text, p_space hexis.spaces, p_vector halfvec, p_pending hexis.similarities, p_filter hexis.recall_filter, p_limit int
) RETURNS TABLE (path text, document_key bigint, keys bigint[], symbols jsonb, score float)
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    c_whole    CONSTANT float := 0.6;   -- the weights: of the words of the whole file (BM25),
    c_passage  CONSTANT float := 1;     -- of those of its best chunk or summary,
    c_meaning  CONSTANT float := 2.5;   -- of the meaning of its nearest ones,
    c_path     CONSTANT float := 0.5;   -- of the words of its path,
    c_name     CONSTANT float := 0.2;   -- of its name,
    c_symbol   CONSTANT float := 0.3;   -- and of its best symbol
    c_spare    CONSTANT int := 20;      -- files beyond the limit whose names and symbols are looked at
    c_passages CONSTANT int := 5;       -- of each file, whose symbols are
    c_symbols  CONSTANT int := 6;       -- that are returned for a file
    v_scope    text := (p_filter.scopes)[1];
    v_stemmer  regdictionary := hexis.stemmer(v_scope);
    v_words    text[] := ARRAY(SELECT term FROM hexis.terms(left(p_task, 8000), v_stemmer) ORDER BY frequency DESC, length(term) DESC, term LIMIT 64);
    v_terms    bigint[] := ARRAY(SELECT hexis.term_key(v_scope, word) FROM unnest(v_words) AS word);
    v_sample   record := (SELECT s FROM hexis.sample_scope(v_scope) AS s);
    v_documents float := (SELECT count(*) FROM hexis.documents WHERE scope = v_scope);
    v_near     bigint[] := p_pending.keys;
BEGIN
    IF p_vector IS NOT NULL THEN
        v_near := v_near || hexis.search_vectors(p_space, p_vector, p_filter, hexis.few_eligible(p_filter, 2000), v_sample.memories, 100 + p_limit);
    END IF;
    RETURN QUERY
    WITH matches AS MATERIALIZED (
        SELECT * FROM hexis.task_matches(v_terms, v_near, p_filter)
    ), rarity AS (
        SELECT term, ln(1 + greatest(v_sample.memories - count(*) + 0.5, 0.5) / (count(*) + 0.5)) AS among_passages,
               ln(1 + greatest(CASE WHEN v_documents > 0 THEN v_documents ELSE v_sample.memories END - count(DISTINCT path) + 0.5, 0.5)
                      / (count(DISTINCT path) + 0.5)) AS among_files
        FROM matches WHERE term IS NOT NULL GROUP BY term
    ), weights AS MATERIALIZED (
        -- Each term's share of the task. Words that the project lacks keep a share, so that a poor match scores low.
        SELECT term, among_passages / sum(among_passages) OVER () * known AS in_passage, among_files / sum(among_files) OVER () * known AS in_file
        FROM (SELECT *, sqrt(count(*) OVER ()::float / cardinality(v_terms)) AS known FROM rarity) AS counted
    ), passages AS MATERIALIZED (
        SELECT key, path, document_key, keyword, greatest(0, (coalesce(similarity, 0) - p_space.noise_floor) / (1 - p_space.noise_floor)) AS meaning
        FROM (SELECT key, path, document_key, coalesce(sum(in_passage * hexis.saturation(frequency, term_count, greatest(v_sample.mean_length, 1))), 0) AS keyword
              FROM matches FULL JOIN weights USING (term) GROUP BY key, path, document_key) AS by_words
        FULL JOIN (
            SELECT key, max(similarity) AS similarity
            FROM (SELECT * FROM hexis.vector_scores(p_space.id, p_vector, ARRAY(SELECT DISTINCT key FROM matches WHERE p_vector IS NOT NULL))
                  UNION ALL SELECT * FROM unnest(p_pending.keys, p_pending.similarities)) AS compared
            GROUP BY key) AS by_meaning USING (key)
        WHERE path IS NOT NULL
    ), files AS MATERIALIZED (
        SELECT path, max(document_key) AS document_key, max(keyword) AS passage,
               array_agg(meaning ORDER BY meaning DESC) AS meanings,
               (array_agg(key ORDER BY c_passage * keyword + c_meaning * meaning DESC, key))[:c_passages] AS keys
        FROM passages GROUP BY path
    ), sized AS MATERIALIZED (
        SELECT files.*, hexis.file_kind_factor(path, coalesce((SELECT format = 'code' FROM hexis.documents WHERE key = document_key), true), p_task) AS kind,
               CASE WHEN document_key IS NULL OR v_documents = 0 THEN 1 ELSE
                   (SELECT count(position) FROM hexis.chunks AS c WHERE c.document_key = files.document_key) * v_documents / v_sample.memories END AS size
        FROM files
    ), shortlist AS MATERIALIZED (
        SELECT path, document_key, keys, kind,
               c_whole * coalesce(sum(in_file * hexis.saturation(frequency, size, 1)), 0) + c_passage * passage
                   + c_meaning * (2 * meanings[1] + coalesce(meanings[2], 0.8 * meanings[1])) / 3 AS fit
        FROM sized
        FULL JOIN (SELECT path, in_file, sum(frequency) AS frequency FROM matches FULL JOIN weights USING (term) GROUP BY path, term, in_file) AS whole USING (path)
        GROUP BY path, document_key, keys, kind, passage, meanings
    ), asked AS MATERIALIZED (
        SELECT ARRAY(SELECT coalesce((SELECT in_file FROM weights WHERE term = asked), 0) FROM unnest(v_terms) AS asked) AS shares
    ), scored AS (
        SELECT best.*, named.symbols,
               best.kind * (fit + c_path * (SELECT coalesce(sum(shares[array_position(v_words, term)]), 0) FROM hexis.terms(path, v_stemmer))
                                + c_name * coalesce(hexis.name_fit(hexis.file_stem(path), v_stemmer, v_words, shares), 0) + c_symbol * named.best_fit) AS raw
        FROM (SELECT * FROM shortlist ORDER BY fit * kind DESC, path LIMIT p_limit + c_spare) AS best, asked,
        LATERAL (
            SELECT coalesce(max(fit), 0) AS best_fit, coalesce(jsonb_agg(symbol ORDER BY fit DESC, place, symbol -> 'line'), '[]') AS symbols
            FROM (
                SELECT * FROM (
                    SELECT symbol, min(place) AS place, coalesce(hexis.name_fit(symbol ->> 'name', v_stemmer, v_words, shares), 0) AS fit
                    FROM unnest(best.keys) WITH ORDINALITY AS passage (key, place),
                         LATERAL (SELECT source, metadata FROM hexis.memories WHERE key = passage.key LIMIT 1) AS m,
                         jsonb_path_query(CASE WHEN m.metadata ? 'symbol' THEN jsonb_build_object('symbols', jsonb_build_object('name', m.metadata -> 'symbol'))
                                               ELSE m.source END, 'lax $.symbols[*]') AS symbol
                    GROUP BY symbol) AS declared
                WHERE fit > 0 OR place = 1
                ORDER BY fit DESC, place, symbol -> 'line' LIMIT c_symbols) AS kept
        ) AS named
    )
    SELECT path::text COLLATE "default", document_key, keys, symbols, 1 - exp(-raw / 2) FROM scored WHERE raw > 0 OR p_vector IS NOT NULL
    ORDER BY raw DESC, path LIMIT p_limit;
END $$;

CREATE OR REPLACE FUNCTION public.find_task_files(
    p_task text, p_max_files int DEFAULT 12, p_token_budget int DEFAULT 8000, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}'
) RETURNS TABLE (
    memory_id uuid, path text, summary text, hash text, score float, tokens int, symbols jsonb, cite text, origin text, format text, digest text
)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    c_entry_tokens  CONSTANT int := 20;
    c_symbol_tokens CONSTANT int := 10;
    v_options   jsonb := hexis.check_keys('options', p_options, hexis.recall_options() - 'deep');
    v_filter    hexis.recall_filter := hexis.make_filter(ARRAY[p_scope], p_options => v_options);
    v_max_files int := hexis.check_range('max_files', coalesce(p_max_files, 12), 1, 100);
    v_budget    int := hexis.check_range('token_budget', coalesce(p_token_budget, 8000), 0, 1000000);
    v_min_score float := hexis.check_range('min_score', coalesce((v_options -> 'min_score')::float, 0), 0, 1);
    v_task      text COLLATE "default" := hexis.check_text('the task', p_task);
    v_space     hexis.spaces := hexis.active_space();
    v_vector    halfvec := hexis.query_vector(v_task, v_space, v_options);
    v_pending   hexis.similarities;
    v_file      record;
    v_files     int := 0;
BEGIN
    IF v_vector IS NOT NULL THEN
        v_pending := hexis.score_pending(v_space, v_vector, v_filter, hexis.setting_number('recall.embedder_timeout_ms')::int);
    END IF;
    FOR v_file IN SELECT * FROM hexis.rank_files(v_task, v_space, v_vector, v_pending, v_filter, 2 * v_max_files) AS f WHERE f.score >= v_min_score LOOP
        SELECT v_file.path, v_file.score, coalesce(own.id, best.id), coalesce(hexis.summary_text(own.content, v_file.path), ''), coalesce(own.metadata ->> 'hash', ''),
               best.metadata ->> 'cite', d.origin, d.format, d.digest
        INTO path, score, memory_id, summary, hash, cite, origin, format, digest
        FROM hexis.memories AS best
        LEFT JOIN hexis.documents AS d ON d.key = coalesce(
            v_file.document_key, (SELECT max(key) FROM hexis.documents WHERE scope = p_scope AND label = v_file.path))
        LEFT JOIN hexis.memories AS own ON own.scope = p_scope AND own.slot = 'file:' || v_file.path AND hexis.is_eligible(own, v_filter)
        WHERE best.key = v_file.keys[1];

        SELECT coalesce(jsonb_agg(jsonb_strip_nulls(symbol || jsonb_build_object('summary', s.summary, 'hash', s.hash)) ORDER BY place), '[]'),
               hexis.estimate_tokens(find_task_files.summary) + c_entry_tokens + coalesce(sum(c_symbol_tokens + coalesce(hexis.estimate_tokens(s.summary), 0)), 0)
        INTO symbols, tokens
        FROM jsonb_array_elements(v_file.symbols) WITH ORDINALITY AS matched (symbol, place)
        LEFT JOIN LATERAL (
            SELECT hexis.summary_text(m.content, m.metadata ->> 'cite') AS summary, m.metadata ->> 'hash' AS hash FROM hexis.memories AS m
            WHERE m.scope = p_scope AND m.slot = hexis.symbol_slot(v_file.path, symbol ->> 'name') AND hexis.is_eligible(m, v_filter) LIMIT 1) AS s ON true
        WHERE symbol ? 'line' OR NOT EXISTS (
            SELECT FROM jsonb_array_elements(v_file.symbols) AS other WHERE other ? 'line' AND other -> 'name' = symbol -> 'name');

        -- Skip a file that does not fit, as one with less to say still may. The best match is returned even if it does not fit.
        CONTINUE WHEN tokens > v_budget AND v_files > 0;
        RETURN NEXT;
        v_budget := v_budget - tokens;
        v_files := v_files + 1;
        EXIT WHEN v_files = v_max_files;
    END LOOP;
END $$;
COMMENT ON FUNCTION public.find_task_files IS
    'Returns the files that best match a task, best first, within a budget, from their ingested chunks, paths, symbols and summaries. Source comes before tests, documents and changelogs unless the task asks for those. symbols has the name and line of those that match, with any summary; cite is the best passage; origin, format and digest are the document''s, or NULL. A file costs 20 tokens, 10 for each symbol, and its summaries; the first is returned whatever it costs. The options are recall''s, except deep.';

CREATE OR REPLACE FUNCTION public.get_task_context(
    p_task text, p_max_files int DEFAULT 12, p_token_budget int DEFAULT 8000, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}'
) RETURNS TABLE (memory_id uuid, path text, summary text, hash text, score float, tokens int)
LANGUAGE sql AS $$
    SELECT CASE WHEN summary <> '' THEN memory_id END, path, summary, hash, score, tokens
    FROM public.find_task_files(p_task, p_max_files, p_token_budget, p_scope, p_options)
$$;
COMMENT ON FUNCTION public.get_task_context IS
    'find_task_files in brief. memory_id, summary and hash are those of the file''s summary; if it has none, memory_id is NULL and the others are empty.';
