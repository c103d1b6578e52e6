-- Recall in a scope that holds a repository. Its thousands of chunks have every word of a question about it, and would fill
-- both searches. So what was remembered or said is searched by itself, and the chunks are marked down (347_features.sql).

-- A script or two among someone's notes is no repository.
CREATE OR REPLACE FUNCTION hexis.holds_code(p_scopes text[]) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_least_files CONSTANT int := 10;
BEGIN
    RETURN EXISTS (SELECT FROM hexis.documents WHERE scope = ANY (p_scopes) AND format = 'code' OFFSET c_least_files - 1);
END $$;

-- The best by each search among the newest memories and turns that are no chunk of a file.
CREATE OR REPLACE FUNCTION hexis.best_beside_code(
    p_keywords hexis.keyword_query, p_space hexis.spaces, p_vector halfvec, p_filter hexis.recall_filter
) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_remembered CONSTANT int := 500;
    c_said       CONSTANT int := 200;
    c_best       CONSTANT int := 6;
    v_keys       bigint[] := ARRAY(
        SELECT newest.key
        FROM unnest(p_filter.scopes) AS asked (scope),
             LATERAL ((SELECT key FROM hexis.memories WHERE scope = asked.scope AND thread IS NULL ORDER BY key DESC LIMIT c_remembered)
                      UNION ALL
                      (SELECT key FROM hexis.memories WHERE scope = asked.scope AND type = 'episodic' ORDER BY occurred_at DESC LIMIT c_said)) AS newest);
BEGIN
    IF v_keys = '{}' THEN
        RETURN v_keys;
    END IF;
    RETURN hexis.search_keywords(p_keywords, p_filter, v_keys, c_best)
        || CASE WHEN p_vector IS NOT NULL THEN hexis.search_vectors(p_space, p_vector, p_filter, v_keys, p_keywords.memories, c_best) END;
END $$;
