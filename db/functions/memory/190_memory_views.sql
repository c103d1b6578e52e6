-- Memories as people read them.

CREATE OR REPLACE FUNCTION hexis.status(p_memory hexis.memories, p_now timestamptz) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN p_memory.archived_at IS NOT NULL THEN 'archived'
        WHEN p_memory.valid_until <= p_now THEN 'superseded'
        ELSE 'active'
    END
$$;

CREATE OR REPLACE VIEW public.memories AS
SELECT wording.id, m.type, coalesce(wording.status, hexis.status(m, (SELECT hexis.now()))) AS status, wording.content,
       wording.importance, m.trust_level, m.source AS source_attribution, wording.metadata, m.created_at,
       wording.updated_at, m.scope,
       (SELECT v.embedding::vector
        FROM hexis.vectors AS v JOIN hexis.spaces AS s ON s.id = v.space_id
        WHERE v.memory_key = m.key AND v.window_index = 0 AND s.state = 'active' AND wording.id = m.id) AS embedding,
       m.confidence, m.speaker, m.thread, m.slot, m.occurred_at, m.valid_from, m.valid_until, m.use_count, m.last_used_at,
       m.id AS current_id, wording.reason AS revision_reason
FROM (
    SELECT key, id, NULL AS status, content, importance, metadata, updated_at, NULL AS reason FROM hexis.memories
    UNION ALL
    SELECT memory_key, id, 'revised', content, importance, metadata, revised_at, reason FROM hexis.versions
) AS wording
JOIN hexis.memories AS m USING (key)
WHERE m.expires_at IS NULL;
COMMENT ON VIEW public.memories IS
    'Every long-term memory. Its status is active, superseded, archived, or revised for a corrected wording, whose current_id leads to the correction. An INSERT calls remember. Change them with revise and forget.';

CREATE OR REPLACE FUNCTION public.get_memory(p_id uuid) RETURNS SETOF public.memories
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    v_key bigint := hexis.readable_key(p_id);
BEGIN
    RETURN QUERY SELECT * FROM public.memories WHERE id = (SELECT id FROM hexis.memories WHERE key = v_key);
END $$;
COMMENT ON FUNCTION public.get_memory IS 'Returns the current version of a long-term memory, given the id of any version.';
