-- Embedding in the background, as internal/embed drives it.
--
--   texts_to_embed   what a batch of jobs has to embed; the model then runs outside any transaction
--   store_vectors    the one place where vectors are written, in the transaction that completes the jobs
--
-- An `embed` job gives a memory its vectors in the active space. While the model is changing
-- (220_embedding_switch.sql), a `reembed` job does the same for the filling space. They are two kinds so that either
-- model may be down without holding up the other.

-- Storing takes this lock shared, and a change of spaces takes it alone, so that no memory slips between the two.
CREATE OR REPLACE FUNCTION hexis.lock_spaces(p_to_change boolean) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF p_to_change THEN
        PERFORM pg_advisory_xact_lock(hashtext('hexis.spaces'), 0);
    ELSE
        PERFORM pg_advisory_xact_lock_shared(hashtext('hexis.spaces'), 0);
    END IF;
END $$;

-- Those of the memories that have no vectors in the space. The text is NULL for any that begin past p_bytes in all,
-- which are for another batch. The scopes take turns byte for byte, so that one's long memories do not keep out another's
-- short ones. The oldest always fits.
CREATE OR REPLACE FUNCTION hexis.texts_to_embed(p_space int, p_keys bigint[], p_bytes int)
RETURNS TABLE (memory_key bigint, memory_id uuid, memory_text text)
LANGUAGE sql STABLE AS $$
    SELECT key, id,
           CASE WHEN sum(bytes) OVER (ORDER BY bytes_in_scope, key) - bytes < p_bytes OR key = min(key) OVER ()
                THEN hexis.indexed_text(memory) END
    FROM (
        SELECT m.key, m.id, m AS memory, octet_length(m.content) AS bytes,
               sum(octet_length(m.content)) OVER (PARTITION BY m.scope ORDER BY m.key) AS bytes_in_scope
        FROM hexis.memories AS m
        WHERE m.key = ANY (p_keys)
          AND NOT EXISTS (SELECT FROM hexis.vectors AS v WHERE v.memory_key = m.key AND v.space_id = p_space)
    ) AS pending
    ORDER BY key
$$;

-- Stores what jobs of p_kind made for a space. Each array has an element for each window of each memory.
--
-- The caller holds the memories FOR KEY SHARE (hexis.hold_jobs). Revising changes `id`, which that lock forbids, so a
-- revision has either committed, and fails the test of `id` here, or comes afterwards and deletes these vectors.
CREATE OR REPLACE FUNCTION hexis.store_vectors(
    p_kind text, p_space int, p_keys bigint[], p_ids uuid[], p_windows int[], p_vectors halfvec[]
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_space hexis.spaces;
    v_keys  bigint[] := ARRAY(
        SELECT m.key FROM hexis.memories AS m
        WHERE m.key = ANY (p_keys) AND (m.key, m.id) IN (SELECT * FROM unnest(p_keys, p_ids)));
BEGIN
    PERFORM hexis.lock_spaces(p_to_change => false);
    SELECT * INTO v_space FROM hexis.spaces WHERE id = p_space AND state <> 'retired';
    IF NOT FOUND THEN
        -- The model changed meanwhile. A space that is filling has queued its own jobs.
        PERFORM hexis.enqueue_job('embed', m.scope, m.key) FROM hexis.memories AS m
        WHERE m.key = ANY (v_keys) AND p_kind = 'embed';
        RETURN;
    END IF;

    INSERT INTO hexis.vectors (memory_key, space_id, window_index, embedding)
    SELECT w.key, p_space, w.window_index, w.embedding
    FROM unnest(p_keys, p_windows, p_vectors) AS w (key, window_index, embedding)
    WHERE w.key = ANY (v_keys)
    ON CONFLICT DO NOTHING;

    IF v_space.state = 'filling' THEN
        -- A revision that kept the words also kept the active vectors, so no `embed` job will pass it on.
        PERFORM hexis.enqueue_job('reembed', m.scope, m.key) FROM hexis.memories AS m
        WHERE m.key = ANY (p_keys) AND m.key <> ALL (v_keys);
    ELSIF EXISTS (SELECT FROM hexis.spaces WHERE state = 'filling') THEN
        PERFORM hexis.enqueue_job('reembed', m.scope, m.key) FROM hexis.memories AS m WHERE m.key = ANY (v_keys);
    END IF;
END $$;
