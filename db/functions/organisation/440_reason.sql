-- Questions of logic: which memories join several concepts, what led to a memory, and what contradicts it.

-- How much a memory is about a concept, from 0 to 1. It is the best of three: the strength of a link to the concept, 0.6
-- for having all of its words, and the similarity of their vectors above the model's noise floor.
CREATE OR REPLACE FUNCTION hexis.affinity(p_key bigint, p_scope text, p_concept text, p_terms text[], p_vector halfvec, p_space hexis.spaces)
RETURNS float
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN least(1, greatest(
        0,
        (SELECT l.strength FROM hexis.concept_links AS l
         WHERE l.memory_key = p_key AND l.concept_key = hexis.concept_called(p_scope, p_concept)),
        (SELECT 0.6 FROM hexis.memory_terms
         WHERE memory_key = p_key AND p_terms <> '{}' AND terms @> ARRAY(SELECT hexis.term_key(p_scope, term) FROM unnest(p_terms) AS term)),
        (SELECT (max(inner_product(embedding, p_vector)) - p_space.noise_floor) / (1 - p_space.noise_floor)
         FROM hexis.vectors WHERE memory_key = p_key AND space_id = p_space.id)));
END $$;

-- One vector for each concept, or NULL at the first failure, so that a missing embedder is waited for and reported once.
CREATE OR REPLACE FUNCTION hexis.concept_vectors(p_concepts text[], p_space hexis.spaces, p_options jsonb) RETURNS halfvec[]
LANGUAGE plpgsql AS $$
DECLARE
    v_vectors halfvec[];
BEGIN
    IF p_options ? 'query_vector' OR jsonb_array_length(p_options -> 'query_vectors') <> cardinality(p_concepts) THEN
        PERFORM hexis.fail('invalid', 'reason needs a vector for each concept', 'Give them in order, in the option query_vectors.');
    END IF;
    FOR v_place IN 1 .. cardinality(p_concepts) LOOP
        v_vectors[v_place] := hexis.query_vector(p_concepts[v_place], p_space,
            p_options || jsonb_strip_nulls(jsonb_build_object('query_vector', p_options -> 'query_vectors' -> (v_place - 1))));
        IF v_vectors[v_place] IS NULL THEN
            RETURN NULL;
        END IF;
    END LOOP;
    RETURN v_vectors;
END $$;

-- The memories that recall finds for each concept and for all of them together, and those that are linked to a concept.
CREATE OR REPLACE FUNCTION hexis.concept_candidates(
    p_concepts text[], p_space_id int, p_vectors halfvec[], p_limit int, p_scopes text[], p_options jsonb
) RETURNS SETOF bigint
LANGUAGE sql AS $$
    SELECT found.key
    FROM (SELECT * FROM unnest(p_concepts, p_vectors)
          UNION ALL
          SELECT array_to_string(p_concepts, ' '), (SELECT sum(v) FROM unnest(p_vectors) AS v HAVING l2_norm(sum(v)) > 0)
          WHERE cardinality(p_concepts) > 1) AS asked (concept, embedding),
         hexis.recall_keys(concept, p_space_id, embedding, p_limit, p_scopes, p_options) AS found
    UNION
    (SELECT l.memory_key
     FROM unnest(p_scopes) AS scope, unnest(p_concepts) AS name, hexis.concept_called(scope, name) AS concept,
          LATERAL (SELECT * FROM hexis.concept_links WHERE concept_key = concept LIMIT 10000) AS l
     GROUP BY l.memory_key
     ORDER BY sum(l.strength) DESC, l.memory_key DESC
     LIMIT p_limit)
$$;

CREATE OR REPLACE FUNCTION public.reason(
    p_concepts text[], p_mode text DEFAULT 'all', p_limit int DEFAULT 10, p_scopes text[] DEFAULT '{default}', p_options jsonb DEFAULT '{}'
) RETURNS TABLE (memory_id uuid, content text, memory_type memory_type, score float, matched text[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    c_about    CONSTANT float := 0.22;  -- the least affinity at which a memory counts as about a concept
    c_newest   CONSTANT int := 2000;
    v_options  jsonb := hexis.check_search_options(p_options, '{"query_vectors": "array"}');
    v_filter   hexis.recall_filter := hexis.make_filter(coalesce(p_scopes, '{default}'), p_options => v_options);
    v_limit    int := hexis.check_range('limit', coalesce(p_limit, 10), 0, 1000);
    v_concepts text[] := ARRAY(SELECT hexis.check_name('a concept', name) FROM unnest(p_concepts) AS name);
    v_mode     text := coalesce(p_mode, 'all');
    v_space    hexis.spaces := hexis.active_space();
    v_vectors  halfvec[];
    v_keys     bigint[];
BEGIN
    PERFORM hexis.check_range('the number of concepts', cardinality(v_concepts), 1, 16);
    IF v_mode NOT IN ('all', 'any', 'none') THEN
        PERFORM hexis.fail('invalid', format('%s is not a mode', hexis.shown(v_mode)), 'Choose one of: all, any, none.');
    END IF;
    v_vectors := hexis.concept_vectors(v_concepts, v_space, v_options);
    IF v_mode = 'none' THEN
        v_keys := ARRAY(
            SELECT newest.key
            FROM unnest(v_filter.scopes) AS asked_scope, unnest(enum_range(NULL::public.memory_type)) AS asked_type,
                 LATERAL (SELECT key, occurred_at FROM hexis.memories AS m
                          WHERE scope = asked_scope AND type = asked_type AND hexis.is_eligible(m, v_filter)
                          ORDER BY occurred_at DESC LIMIT c_newest) AS newest
            ORDER BY newest.occurred_at DESC
            LIMIT c_newest);
    ELSE
        v_keys := ARRAY(SELECT hexis.concept_candidates(v_concepts, v_space.id, v_vectors, least(1000, v_limit + 60), v_filter.scopes, v_options));
    END IF;

    RETURN QUERY
    WITH asked AS MATERIALIZED (
        SELECT scope, concept, embedding, hexis.term_set(concept, scope) AS terms
        FROM unnest(v_filter.scopes) AS scope, unnest(v_concepts, v_vectors) AS given (concept, embedding)
    )
    SELECT m.id, m.content, m.type, verdict.score, coalesce(verdict.matched, '{}')
    FROM hexis.memories AS m,
    LATERAL (
        SELECT CASE v_mode WHEN 'all' THEN min(affinity) WHEN 'any' THEN max(affinity) ELSE 1 - max(affinity) END AS score,
               array_agg(concept) FILTER (WHERE affinity >= c_about) AS matched, avg(affinity) AS mean
        FROM asked, hexis.affinity(m.key, m.scope, concept, terms, embedding, v_space) AS affinity
        WHERE asked.scope = m.scope
    ) AS verdict
    WHERE m.key = ANY (v_keys) AND hexis.is_eligible(m, v_filter)
      AND CASE v_mode WHEN 'all' THEN verdict.matched = v_concepts ELSE (verdict.matched IS NULL) = (v_mode = 'none') END
    ORDER BY verdict.score DESC, verdict.mean DESC, m.key DESC
    LIMIT v_limit;
END $$;
COMMENT ON FUNCTION public.reason IS
    'Finds the memories that are about all, any or none of up to 16 concepts, with those that each one matched. A memory is about a concept if it is linked to it, has all of its words, or is close in meaning. "none" looks among the newest 2,000. Options as for resonate, with query_vectors, one for each concept, in place of query_vector.';

-- Searches breadth first and visits each memory once, so cycles end and the cost is bounded by the number of edges.
CREATE OR REPLACE FUNCTION public.find_causal_chain(p_memory_id uuid, p_depth int DEFAULT 3)
RETURNS TABLE (cause_id uuid, cause_content text, relationship text, distance int)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c_most     CONSTANT int := 1000;
    v_depth    int := hexis.check_range('depth', coalesce(p_depth, 3), 1, 1000);
    v_frontier bigint[] := ARRAY[hexis.readable_key(p_memory_id)];
    v_seen     bigint[] := v_frontier;
    v_room     int := c_most;
BEGIN
    FOR v_distance IN 1 .. v_depth LOOP
        v_frontier := ARRAY(
            SELECT cause.key
            FROM (SELECT from_key FROM hexis.edges WHERE to_key = ANY (v_frontier) AND type = 'CAUSES' EXCEPT SELECT unnest(v_seen)) AS cause (key),
                 LATERAL (SELECT FROM hexis.memories WHERE key = cause.key AND archived_at IS NULL LIMIT 1) AS unarchived
            LIMIT v_room + 1);
        RETURN QUERY SELECT id, content, 'CAUSES', v_distance FROM hexis.memories WHERE key = ANY (v_frontier[:v_room]) ORDER BY key;
        v_room := v_room - cardinality(v_frontier);
        IF v_room < 0 THEN
            PERFORM hexis.warn_degraded(format('the chain is cut short at its nearest %s causes', c_most), 'To go further back, call it again with one of those causes.');
        END IF;
        EXIT WHEN v_frontier = '{}' OR v_room < 0;
        v_seen := v_seen || v_frontier;
    END LOOP;
END $$;
COMMENT ON FUNCTION public.find_causal_chain IS
    'Follows CAUSES edges back from a memory, and returns each cause once, at its shortest distance, nearest first and at most 1,000.';

CREATE OR REPLACE FUNCTION public.find_contradictions(p_memory_id uuid DEFAULT NULL, p_scopes text[] DEFAULT NULL)
RETURNS TABLE (memory_a uuid, memory_b uuid, content_a text, content_b text)
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    v_key    bigint := CASE WHEN p_memory_id IS NOT NULL THEN hexis.readable_key(p_memory_id) END;
    v_scopes text[] := hexis.check_readable(coalesce(
        p_scopes, (SELECT ARRAY[scope] FROM hexis.memories WHERE key = v_key), hexis.readable_scopes(), hexis.owner_scopes()));
    v_now    timestamptz := hexis.now();
BEGIN
    RETURN QUERY
    SELECT a.id, b.id, a.content, b.content
    FROM (
        SELECT DISTINCT coalesce(v_key, least(from_key, to_key)) AS first, from_key + to_key - coalesce(v_key, least(from_key, to_key)) AS second
        FROM hexis.edges
        WHERE type = 'CONTRADICTS' AND (v_key IS NULL OR from_key = v_key OR to_key = v_key)
    ) AS pair
    JOIN hexis.memories AS a ON a.key = pair.first
    JOIN hexis.memories AS b ON b.key = pair.second
    WHERE a.scope = ANY (v_scopes) AND hexis.status(a, v_now) = 'active' AND hexis.status(b, v_now) = 'active'
    ORDER BY a.key, b.key;
END $$;
COMMENT ON FUNCTION public.find_contradictions IS
    'Returns each pair of memories that a CONTRADICTS edge joins while both are active. Given p_memory_id, it returns only that memory''s pairs, with it as memory_a. p_scopes defaults to that memory''s scope, or else to a confined caller''s own scopes, or else to default and self.';
