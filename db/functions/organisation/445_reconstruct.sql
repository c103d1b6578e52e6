-- Completing a partial or garbled cue, as a modern Hopfield network does.
--
--   1. Recall proposes memories. Each gets a fit to the cue: 60% by spelling, 40% by meaning.
--   2. The state is a softmax mixture of them. Each step weights them by their fit and by their similarity to the last
--      state, until the weights stop moving. The heaviest memory wins.
--   3. The memories next to the winner in the graph, its thread and its neighborhood add what it does not say.

CREATE OR REPLACE FUNCTION hexis.spelling(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT ' ' || btrim(regexp_replace(hexis.search_form(p_text) COLLATE pg_c_utf8, '[[:space:][:punct:]]+', ' ', 'g')) || ' '
$$;

-- The character trigrams of a cue's words, or shorter grams for scripts without spaces. A typo spoils only a few of them.
CREATE OR REPLACE FUNCTION hexis.cue_trigrams(p_cue text) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT ARRAY(
        SELECT substr(spelled, start, 3)
        FROM regexp_replace(hexis.spelling(p_cue), hexis.unspaced_run(), ' ', 'g') AS spelled, generate_series(1, length(spelled) - 2) AS start
        WHERE substr(spelled, start + 1, 1) <> ' '
        UNION
        SELECT hexis.character_grams(p_cue))
$$;

-- The squared share of a cue's trigrams that a text has, less a penalty for length: a long text has many by chance.
CREATE OR REPLACE FUNCTION hexis.spelling_fit(p_trigrams text[], p_text text) RETURNS float
LANGUAGE sql IMMUTABLE AS $$
    SELECT (count(*) FILTER (WHERE strpos(spelled COLLATE "C", trigram) > 0)::float / greatest(count(*), 1)) ^ 2
           * (1 - 0.05 * ln(1 + coalesce(max(length(spelled)), 0) / (8.0 * greatest(count(*), 1))))
    FROM hexis.spelling(left(p_text, 8000)) AS spelled, LATERAL (SELECT unnest(p_trigrams) OFFSET 0) AS f (trigram)
$$;

-- Returns the index of the winning candidate, and its share of the final mixture. p_overlaps has each pair's similarity.
-- No vectors are needed, as a candidate's similarity to the state is the weighted sum of its similarities to the others.
CREATE OR REPLACE FUNCTION hexis.settle(p_fits float[], p_overlaps float[][], OUT winner int, OUT share float, OUT steps int)
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    c_sharpness CONSTANT float := 40;   -- the softmax's inverse temperature
    c_feedback  CONSTANT float := 0.1;  -- with more, a group of similar memories could beat the one that fits the cue
    v_count     int := cardinality(p_fits);
    v_mixture   float[] := array_fill(0::float, ARRAY[v_count]);
    v_next      float[];
    v_moved     float;
BEGIN
    steps := 0;
    LOOP
        steps := steps + 1;
        SELECT array_agg(weight ORDER BY i), sum(abs(weight - v_mixture[i])) INTO v_next, v_moved
        FROM (
            SELECT i, pull / sum(pull) OVER () AS weight
            FROM (SELECT i, exp(c_sharpness * (p_fits[i] + c_feedback * sum(v_mixture[j] * p_overlaps[i][j]))) AS pull
                  FROM generate_series(1, v_count) AS i, generate_series(1, v_count) AS j
                  GROUP BY i) AS pulls
        ) AS weights;
        v_mixture := v_next;
        EXIT WHEN v_moved < 0.01 OR steps = 10;
    END LOOP;
    SELECT place, weight INTO winner, share FROM unnest(v_mixture) WITH ORDINALITY AS w (weight, place) ORDER BY weight DESC, place LIMIT 1;
END $$;

-- The memories related to one, and how: by an edge first, then by its thread, then by its neighborhood.
CREATE OR REPLACE FUNCTION hexis.companions(p_memory hexis.memories) RETURNS TABLE (key bigint, tie text)
LANGUAGE sql STABLE AS $$
    SELECT key, (array_agg(tie ORDER BY closeness DESC))[1]
    FROM (
        (SELECT to_key, 'edge', 3::float FROM hexis.edges WHERE from_key = p_memory.key AND type <> 'CONTRADICTS' LIMIT 10)
        UNION ALL
        (SELECT from_key, 'edge', 3 FROM hexis.edges WHERE to_key = p_memory.key AND type <> 'CONTRADICTS' LIMIT 10)
        UNION ALL
        (SELECT key, 'thread', 2 FROM hexis.memories
         WHERE scope = p_memory.scope AND thread = p_memory.thread AND (occurred_at, key) > (p_memory.occurred_at, p_memory.key)
           AND occurred_at < p_memory.occurred_at + hexis.episode_gap()
         ORDER BY occurred_at, key LIMIT 1)
        UNION ALL
        (SELECT key, 'thread', 2 FROM hexis.memories
         WHERE scope = p_memory.scope AND thread = p_memory.thread AND (occurred_at, key) < (p_memory.occurred_at, p_memory.key)
           AND occurred_at > p_memory.occurred_at - hexis.episode_gap()
         ORDER BY occurred_at DESC, key DESC LIMIT 1)
        UNION ALL
        SELECT key, 'neighborhood', similarity FROM hexis.neighborhoods, unnest(keys, similarities) AS near (key, similarity)
        WHERE memory_key = p_memory.key AND similarity >= 0.5
    ) AS ties (key, tie, closeness)
    GROUP BY key
    ORDER BY max(closeness) DESC, key
$$;

CREATE OR REPLACE FUNCTION public.reconstruct(
    p_cue text, p_depth int DEFAULT 5, p_scopes text[] DEFAULT '{default}', p_options jsonb DEFAULT '{}',
    OUT reconstructed_content text, OUT source_fragment_ids uuid[], OUT coherence float, OUT gaps_filled int,
    OUT iterations int, OUT sources jsonb
)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    c_least_fit CONSTANT float := 0.2;
    v_options   jsonb := hexis.check_search_options(p_options);
    v_filter    hexis.recall_filter := hexis.make_filter(coalesce(p_scopes, '{default}'), p_options => v_options);
    v_depth     int := hexis.check_range('depth', coalesce(p_depth, 5), 1, 100);
    v_space     hexis.spaces := hexis.active_space();
    v_vector    halfvec := hexis.query_vector(hexis.check_text('the cue', p_cue), v_space, v_options);
    v_trigrams  text[] := hexis.cue_trigrams(left(p_cue, 1000));
    v_stemmer   regdictionary := hexis.stemmer(v_filter.scopes[1]);
    v_keys      bigint[];
    v_fits      float[];
    v_overlaps  float[][];
    v_settled   record;
    v_core      hexis.memories;
    v_source    record;
    v_said      text[] := '{}';
BEGIN
    reconstructed_content := '';
    source_fragment_ids := '{}';
    sources := '[]';
    SELECT 0, 0, 0 INTO coherence, gaps_filled, iterations;

    WITH patterns AS MATERIALIZED (
        SELECT r.key, row_number() OVER () AS place,
               0.6 * hexis.spelling_fit(v_trigrams, hexis.searchable_text(m.speaker, m.content)) + 0.4 * coalesce(r.similarity, r.score) AS fit,
               (SELECT embedding FROM hexis.vectors WHERE memory_key = r.key AND space_id = v_space.id AND window_index = 0) AS embedding
        FROM hexis.recall_keys(p_cue, v_space.id, v_vector, 40, v_filter.scopes, v_options) AS r,
             LATERAL (SELECT speaker, content FROM hexis.memories WHERE key = r.key LIMIT 1) AS m
    ), kept AS MATERIALIZED (
        SELECT * FROM patterns WHERE fit >= c_least_fit ORDER BY fit DESC, place LIMIT 12
    )
    SELECT array_agg(key ORDER BY place), array_agg(fit ORDER BY place),
           array_agg(ARRAY(SELECT coalesce(inner_product(one.embedding, other.embedding), (one.key = other.key)::int)
                           FROM kept AS other ORDER BY other.place) ORDER BY place)
    INTO v_keys, v_fits, v_overlaps
    FROM kept AS one;
    IF v_keys IS NULL THEN
        RETURN;
    END IF;

    v_settled := hexis.settle(v_fits, v_overlaps);
    iterations := v_settled.steps;
    coherence := least(1, v_fits[v_settled.winner] * sqrt(v_settled.share));
    SELECT * INTO v_core FROM hexis.memories WHERE key = v_keys[v_settled.winner];

    FOR v_source IN
        SELECT m.id, m.content, near.tie, ARRAY(SELECT term FROM hexis.terms(left(m.content, 8000), v_stemmer)) AS terms
        FROM (SELECT v_core.key, 'core', 0 UNION ALL SELECT * FROM hexis.companions(v_core) WITH ORDINALITY) AS near (key, tie, place),
             LATERAL (SELECT * FROM hexis.memories AS m WHERE m.key = near.key AND hexis.is_eligible(m, v_filter) LIMIT 1) AS m
        ORDER BY near.place
    LOOP
        -- Skip a related memory that adds no new word.
        CONTINUE WHEN v_source.tie <> 'core' AND v_source.terms <@ v_said;
        v_said := v_said || v_source.terms;
        reconstructed_content := concat_ws(E'\n', nullif(reconstructed_content, ''), v_source.content);
        source_fragment_ids := source_fragment_ids || v_source.id;
        sources := sources || jsonb_build_object('memory_id', v_source.id, 'content', v_source.content, 'tie', v_source.tie);
        gaps_filled := cardinality(source_fragment_ids) - 1;
        EXIT WHEN cardinality(source_fragment_ids) = v_depth;
    END LOOP;
END $$;
COMMENT ON FUNCTION public.reconstruct IS
    'Completes a partial or garbled cue. The content is the memory that the cue settles on, then related memories that add to it, one on each line and at most p_depth in all; sources cites each, with how it is related to the first (tie). Coherence, from 0 to 1, is how well and how unambiguously the cue fits. If no memory fits, the content is empty. Options as for resonate.';
