-- Getting vectors from SQL: the active space, the call to hexisd, and the cache in front of it.
--
-- A memory is embedded as its hexis.indexed_text. Storing vectors is in 210_embedding_jobs.sql.

CREATE OR REPLACE FUNCTION hexis.active_space() RETURNS hexis.spaces
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT s FROM hexis.spaces AS s WHERE state = 'active');
END $$;

-- Vectors have unit length, so the inner product ranks as cosine does, for less work. HNSW takes up to 4,000
-- dimensions; a larger space is searched exactly.
CREATE OR REPLACE FUNCTION hexis.index_space(p_space_id int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_dimension int := (SELECT dimension FROM hexis.spaces WHERE id = p_space_id);
BEGIN
    IF v_dimension <= 4000 AND to_regclass('hexis.vectors_hnsw_' || p_space_id) IS NULL THEN
        EXECUTE format('CREATE INDEX vectors_hnsw_%1$s ON hexis.vectors USING hnsw ((embedding::halfvec(%2$s)) halfvec_ip_ops)
                        WHERE space_id = %1$s AND NOT is_copy', p_space_id, v_dimension);
    END IF;
END $$;

SELECT hexis.index_space(id) FROM hexis.spaces WHERE state = 'active';

CREATE OR REPLACE FUNCTION hexis.text_hash(p_text text) RETURNS bytea
LANGUAGE sql STABLE AS $$ SELECT sha256(convert_to(p_text, 'UTF8')) $$;

-- Reads a JSON array as a unit vector of the space. A zero vector would rank above everything, so it is refused.
CREATE OR REPLACE FUNCTION hexis.to_vector(p_numbers jsonb, p_space hexis.spaces) RETURNS halfvec
LANGUAGE plpgsql AS $$
DECLARE
    v_vector vector;
BEGIN
    BEGIN
        v_vector := p_numbers #>> '{}';  -- A vector cast to JSON is a string that holds the array.
    EXCEPTION WHEN data_exception OR program_limit_exceeded THEN
        PERFORM hexis.fail('invalid', format('%s is not a vector', hexis.shown(p_numbers #>> '{}')),
                           format('Give an array of %s numbers, made by %s.', p_space.dimension, p_space.model));
    END;
    IF vector_dims(v_vector) <> p_space.dimension OR vector_norm(v_vector) = 0 THEN
        PERFORM hexis.fail('invalid',
            format('the vector has %s dimensions and length %s', vector_dims(v_vector), round(vector_norm(v_vector)::numeric, 3)),
            format('Give a non-zero vector of %s dimensions, made by %s.', p_space.dimension, p_space.model));
    END IF;
    RETURN l2_normalize(v_vector);
END $$;

-- Posts a call to hexisd's embed role, and returns its answer. It blocks, so callers hold no locks yet.
CREATE OR REPLACE FUNCTION hexis.ask_embedder(p_call jsonb, p_timeout_ms int) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    c_hint   CONSTANT text := 'Run `hexis doctor` to see why.';
    v_status int;
    v_body   text;
    v_answer jsonb;
BEGIN
    IF to_regnamespace('hexis_bridge') IS NULL THEN
        PERFORM hexis.fail('embedder_unavailable', 'this Postgres cannot call the embedder, as it lacks Hexis''s pgsql-http bridge',
                           'Pass the query''s vector in the query_vector option, or use the hexis command, which does.');
    END IF;
    BEGIN
        SELECT * INTO v_status, v_body FROM hexis_bridge.embed((p_call || jsonb_build_object('brain', current_database()))::text, p_timeout_ms);
    EXCEPTION WHEN internal_error THEN
        -- pgsql-http reports a cancelled statement the same way, and the caller must still be stopped.
        IF SQLERRM LIKE 'canceling statement%' THEN
            RAISE query_canceled USING MESSAGE = SQLERRM;
        END IF;
        PERFORM hexis.fail('embedder_unavailable', format('the embedder did not answer (%s)', SQLERRM), c_hint);
    END;

    v_answer := CASE WHEN v_body IS JSON OBJECT THEN v_body::jsonb END;
    IF v_status <> 200 THEN
        PERFORM hexis.fail('embedder_unavailable',
            coalesce(v_answer #>> '{error,message}', format('the embedder refused the call (HTTP %s)', v_status)),
            coalesce(v_answer #>> '{error,hint}', c_hint));
    END IF;
    RETURN v_answer;
END $$;

-- The vectors of each text's windows.
CREATE OR REPLACE FUNCTION hexis.call_embedder(p_space hexis.spaces, p_role text, p_texts text[], p_timeout_ms int)
RETURNS TABLE (text_index int, window_index int, embedding halfvec)
LANGUAGE plpgsql AS $$
DECLARE
    c_hint   CONSTANT text := 'Run `hexis doctor` to see why.';
    v_answer jsonb := hexis.ask_embedder(jsonb_build_object('space', p_space.id, 'role', p_role, 'texts', p_texts), p_timeout_ms);
BEGIN
    IF (SELECT count(*) FROM jsonb_path_query(v_answer, 'strict $.vectors[*][0].size()', silent => true)) <> cardinality(p_texts) THEN
        PERFORM hexis.fail('embedder_unavailable', 'the embedder gave no vectors', c_hint);
    END IF;
    BEGIN
        RETURN QUERY
        SELECT text.number::int, part.number::int - 1, hexis.to_vector(part.numbers, p_space)
        FROM jsonb_array_elements(v_answer -> 'vectors') WITH ORDINALITY AS text (windows, number),
             jsonb_array_elements(text.windows) WITH ORDINALITY AS part (numbers, number);
    EXCEPTION WHEN SQLSTATE 'HX001' OR data_exception THEN
        PERFORM hexis.fail('embedder_unavailable', format('the embedder gave a bad vector: %s', SQLERRM), c_hint);
    END;
END $$;

-- Caching is optional, so it is skipped wherever it could fail or wait: a plain insert fails when read-only or under
-- REPEATABLE READ, and waits on another open transaction that holds the same text.
CREATE OR REPLACE FUNCTION hexis.cache_embedding(p_space_id int, p_role text, p_hash bytea, p_embedding halfvec) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '1ms' AS $$
BEGIN
    IF current_setting('transaction_read_only')::boolean OR current_setting('transaction_isolation') <> 'read committed' THEN
        RETURN;
    END IF;
    -- Texts share 256 locks, so that a long transaction cannot exhaust them.
    IF pg_try_advisory_xact_lock(hashtext('hexis.embedding_cache'), get_byte(p_hash, 0)) THEN
        INSERT INTO hexis.embedding_cache (space_id, role, text_hash, embedding) VALUES (p_space_id, p_role, p_hash, p_embedding)
        ON CONFLICT DO NOTHING;
    END IF;
EXCEPTION WHEN lock_not_available OR disk_full THEN
    NULL;  -- An erasure or a pruning has locked the entry, or there is no room, which hexis.probe_disk reports.
END $$;

-- One vector for each text, in order. A text longer than the model's window gets the mean of its windows.
CREATE OR REPLACE FUNCTION hexis.embed(p_space hexis.spaces, p_role text, p_texts text[], p_timeout_ms int) RETURNS halfvec[]
LANGUAGE plpgsql AS $$
DECLARE
    v_vectors halfvec[];
    v_missing int[];
    v_fetched record;
BEGIN
    SELECT array_agg(cached.embedding ORDER BY number), array_agg(number ORDER BY number) FILTER (WHERE cached.embedding IS NULL)
    INTO v_vectors, v_missing
    FROM unnest(p_texts) WITH ORDINALITY AS asked (text, number)
    LEFT JOIN LATERAL (
        SELECT embedding FROM hexis.embedding_cache
        WHERE text_hash = hexis.text_hash(asked.text) AND space_id = p_space.id AND role = p_role
        LIMIT 1
    ) AS cached ON true;
    IF v_missing IS NULL THEN
        RETURN coalesce(v_vectors, '{}');
    END IF;

    FOR v_fetched IN
        SELECT v_missing[text_index] AS number, l2_normalize(avg(embedding)) AS embedding
        FROM hexis.call_embedder(p_space, p_role, ARRAY(SELECT p_texts[number] FROM unnest(v_missing) AS number), p_timeout_ms)
        GROUP BY text_index
    LOOP
        v_vectors[v_fetched.number] := v_fetched.embedding;
        PERFORM hexis.cache_embedding(p_space.id, p_role, hexis.text_hash(p_texts[v_fetched.number]), v_fetched.embedding);
    END LOOP;
    RETURN v_vectors;
END $$;

CREATE OR REPLACE FUNCTION public.get_embedding(text_contents text[]) RETURNS vector[]
LANGUAGE plpgsql AS $$
DECLARE
    v_texts text[] := ARRAY(SELECT hexis.check_text('a text', text) FROM unnest(text_contents) AS text);
BEGIN
    PERFORM hexis.check_range('the number of texts', cardinality(v_texts), 0, 1000);
    RETURN hexis.embed(hexis.active_space(), 'document', v_texts, hexis.setting_number('embedding.timeout_ms')::int)::vector[];
END $$;
COMMENT ON FUNCTION public.get_embedding IS
    'Returns a unit vector for each of up to 1,000 texts, from the cache or else from the embedder.';

CREATE OR REPLACE FUNCTION public.embedding_dimension() RETURNS int
LANGUAGE sql STABLE AS $$ SELECT (hexis.active_space()).dimension $$;
COMMENT ON FUNCTION public.embedding_dimension IS 'Returns the dimension of the vectors that recall uses.';

CREATE OR REPLACE FUNCTION public.client_embedding(p_always boolean) RETURNS TABLE (brain text, space_id int, timeout_ms int)
LANGUAGE sql STABLE AS $$
    SELECT current_database(), (hexis.active_space()).id, hexis.setting_number('recall.embedder_timeout_ms')::int
    WHERE (p_always OR to_regnamespace('hexis_bridge') IS NULL) AND hexis.setting_text('embedding.provider') <> 'off'
$$;
COMMENT ON FUNCTION public.client_embedding IS
    'For clients: returns what is needed to ask hexisd for a query''s vector. There is no row if embedding is off, or if recall can ask by itself and p_always is false.';
