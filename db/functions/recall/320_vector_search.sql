-- Search by meaning. A memory is as similar to a query as its closest window.

CREATE OR REPLACE FUNCTION hexis.vector_scores(p_space_id int, p_vector halfvec, p_keys bigint[])
RETURNS TABLE (key bigint, similarity float)
LANGUAGE sql STABLE AS $$
    SELECT memory_key, max(inner_product(embedding, p_vector))
    FROM hexis.vectors
    WHERE memory_key = ANY (p_keys) AND space_id = p_space_id
    GROUP BY memory_key
$$;

CREATE OR REPLACE FUNCTION hexis.key_is_eligible(p_key bigint, p_filter hexis.recall_filter) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN EXISTS (SELECT FROM hexis.memories AS m WHERE m.key = p_key AND hexis.is_eligible(m, p_filter));
END $$;

-- The memories of the p_limit nearest vectors by the space's HNSW index, eligible or not, nearest first. Its newest eligible
-- copies stand before each. is_crowd says that these vectors are near copies of each other, and not what the query is about.
--
-- The index is partial and on an expression, so the query must spell out the space and its dimension.
CREATE OR REPLACE FUNCTION hexis.nearest_by_index(
    p_space hexis.spaces, p_vector halfvec, p_filter hexis.recall_filter, p_limit int, OUT keys bigint[], OUT is_crowd boolean
)
LANGUAGE plpgsql STABLE
SET hnsw.iterative_scan = relaxed_order SET enable_sort = off AS $$
DECLARE
    v_range        float := 1 - p_space.noise_floor;
    v_fingerprints bigint[];
    v_vectors      halfvec[];
    v_alike        float;
BEGIN
    EXECUTE format(
        'SELECT array_agg(memory_key), array_agg(fingerprint), array_agg(embedding)
         FROM (SELECT * FROM hexis.vectors WHERE space_id = %s AND NOT is_copy ORDER BY embedding::halfvec(%s) <#> $1 LIMIT $2) AS nearest',
        p_space.id, p_space.dimension)
    INTO keys, v_fingerprints, v_vectors
    USING p_vector, p_limit;
    v_alike := inner_product(v_vectors[p_limit / 2], v_vectors[p_limit]);
    is_crowd := v_alike > 1 - 0.18 * v_range AND v_alike > inner_product(v_vectors[p_limit], p_vector) + 0.25 * v_range;

    PERFORM FROM hexis.vectors WHERE fingerprint = ANY (v_fingerprints) AND is_copy LIMIT 1;
    IF FOUND THEN
        keys := ARRAY(
            SELECT unnest(ARRAY(
                SELECT memory_key FROM hexis.vectors
                WHERE fingerprint = hit.fingerprint AND is_copy AND hexis.key_is_eligible(memory_key, p_filter)
                  AND (SELECT scope = ANY (p_filter.scopes) FROM hexis.memories WHERE key = hit.key)
                ORDER BY memory_key DESC LIMIT hexis.most_copies() - 1) || hit.key)
            FROM unnest(keys, v_fingerprints) AS hit (key, fingerprint));
    END IF;
END $$;

-- The nearest eligible memories, nearest first. p_few has every eligible key and perhaps others, when they are few.
CREATE OR REPLACE FUNCTION hexis.search_vectors(
    p_space hexis.spaces, p_vector halfvec, p_filter hexis.recall_filter, p_few bigint[], p_memories float, p_limit int
) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_most        CONSTANT int := 10000;  -- for more vectors than this, an exact search costs less
    c_for_a_crowd CONSTANT int := 50000;  -- so many memories are searched exactly when the index is lost among near copies
    v_wanted      int := p_limit + 6;
    v_hits        record;
    v_kept        record;
BEGIN
    WHILE p_few IS NULL AND v_wanted <= c_most AND to_regclass('hexis.vectors_hnsw_' || p_space.id) IS NOT NULL LOOP
        v_hits := hexis.nearest_by_index(p_space, p_vector, p_filter, v_wanted);
        EXIT WHEN v_hits.is_crowd AND p_memories <= c_for_a_crowd;
        -- A long memory has several vectors.
        v_kept := hexis.first_eligible(ARRAY(
            SELECT key FROM unnest(v_hits.keys) WITH ORDINALITY AS hit (key, place) GROUP BY key ORDER BY min(place)), p_filter, p_limit);
        IF v_kept.is_full THEN
            RETURN v_kept.keys;
        END IF;
        EXIT WHEN coalesce(cardinality(v_hits.keys), 0) < v_wanted;
        v_wanted := v_wanted * 4;
    END LOOP;
    p_few := coalesce(p_few, hexis.few_eligible(p_filter, 2000000000));
    p_few := ARRAY(SELECT key FROM hexis.vector_scores(p_space.id, p_vector, p_few) ORDER BY similarity DESC, key DESC);
    RETURN (hexis.first_eligible(p_few, p_filter, p_limit)).keys;
END $$;

-- Memories that still await their vectors are embedded on the spot while they are few, so that a transaction can
-- recall by meaning what it has just written. Nothing is stored: that would block the worker, and erasure.
CREATE OR REPLACE FUNCTION hexis.score_pending(p_space hexis.spaces, p_vector halfvec, p_filter hexis.recall_filter, p_timeout_ms int)
RETURNS hexis.similarities
LANGUAGE plpgsql AS $$
DECLARE
    c_max_bytes CONSTANT int := 16384;  -- about what the local model embeds in half of recall's timeout
    v_limit     int := hexis.setting_number('recall.max_pending');
    v_waiting   bigint[] := ARRAY(
        SELECT memory_key FROM hexis.jobs WHERE kind = 'embed' AND state <> 'done' AND scope = ANY (p_filter.scopes)
          AND state <> 'parked'
        LIMIT v_limit + 1);
    v_keys      bigint[];
    v_texts     text[];
    v_all_fit   boolean := false;
    v_scores    hexis.similarities;
    v_reason    text := 'there are too many to embed now';
BEGIN
    IF v_waiting = '{}' THEN
        RETURN NULL;
    ELSIF cardinality(v_waiting) <= v_limit THEN
        SELECT array_agg(key) FILTER (WHERE bytes <= c_max_bytes),
               array_agg(hexis.indexed_text(memory)) FILTER (WHERE bytes <= c_max_bytes),
               coalesce(max(bytes), 0) <= c_max_bytes
        INTO v_keys, v_texts, v_all_fit
        FROM (
            SELECT key, m AS memory, sum(octet_length(content)) OVER (ORDER BY octet_length(content), key) AS bytes
            FROM hexis.memories AS m
            WHERE key = ANY (v_waiting) AND hexis.is_eligible(m, p_filter)
              AND NOT EXISTS (SELECT FROM hexis.vectors WHERE memory_key = m.key AND space_id = p_space.id)
        ) AS pending;
    END IF;

    IF v_keys IS NOT NULL THEN
        BEGIN
            SELECT array_agg(v_keys[text_index]), array_agg(similarity) INTO v_scores
            FROM (
                SELECT text_index, max(inner_product(embedding, p_vector)) AS similarity
                FROM hexis.call_embedder(p_space, 'document', v_texts, p_timeout_ms)
                GROUP BY text_index
                ORDER BY similarity DESC
            ) AS scored;
        EXCEPTION WHEN SQLSTATE 'HX005' THEN
            v_all_fit := false;
            v_reason := SQLERRM;
        END;
    END IF;
    IF NOT v_all_fit THEN
        PERFORM hexis.warn_degraded(
            format('recall is degraded: memories that await their vectors are found by keyword only, as %s', v_reason),
            '`hexis status` shows how many are left.');
    END IF;
    RETURN v_scores;
END $$;
