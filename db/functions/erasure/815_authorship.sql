-- Who wrote a text. Erasure deletes a text for its words only if the agent or Hexis is known to have written it.

-- When the agent's tools were at work on a memory: from each call to the result that cites it, and during each action of
-- a beat that saw it. Only results in p_messages and beats in p_beats count, or with NULL all of them.
CREATE OR REPLACE FUNCTION hexis.tool_times(p_key bigint, p_messages int8multirange, p_beats int8multirange) RETURNS tstzmultirange
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN (
        SELECT coalesce(range_agg(tstzrange(began, ended, '[]')), '{}')
        FROM (
            SELECT call.created_at, result.created_at
            FROM hexis.citations AS c
            JOIN hexis.messages AS result ON result.key = c.message_key
            JOIN hexis.messages AS call ON call.thread_key = result.thread_key AND call.seq = result.step
            WHERE c.memory_key = p_key AND result.role = 'tool' AND (p_messages IS NULL OR p_messages @> result.key)
            UNION ALL
            SELECT step.created_at, coalesce(next.created_at, b.ended_at, hexis.now())
            FROM hexis.beat_sources AS s
            JOIN hexis.beats AS b ON b.id = s.beat_id
            JOIN hexis.beat_steps AS step ON step.beat_id = b.id AND step.outcome = 'done'
            LEFT JOIN hexis.beat_steps AS next ON next.beat_id = b.id AND next.number = step.number + 1
            WHERE s.memory_key = p_key AND s.is_quoted AND (p_beats IS NULL OR p_beats @> b.id)
        ) AS work (began, ended)
        WHERE began <= ended);
END $$;

-- Whether anyone but the agent has changed a memory's words.
CREATE OR REPLACE FUNCTION hexis.is_reworded(p_memory hexis.memories) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_at timestamptz := (SELECT max(revised_at) FROM hexis.versions WHERE memory_key = p_memory.key AND content <> p_memory.content);
BEGIN
    RETURN v_at IS NOT NULL AND NOT hexis.tool_times(p_memory.key, NULL, NULL) @> v_at;
END $$;

-- A learned fact is no longer derived once the user has stored it too. The agent's tools leave no mark on what they store,
-- so those memories are known by when they were stored.
CREATE OR REPLACE FUNCTION hexis.is_agent_written(p_memory hexis.memories) RETURNS boolean
LANGUAGE plpgsql STABLE COST 500 AS $$
DECLARE
    v_kind text := p_memory.source ->> 'kind';
BEGIN
    -- A caller's source can have any kind, so Hexis's own records must bear it out.
    IF v_kind = 'heartbeat' AND EXISTS (SELECT FROM hexis.beats WHERE id = substring(p_memory.source ->> 'id' FROM '^[0-9]{1,18}$')::bigint)
       OR v_kind = 'summary' AND p_memory.slot = 'hexis.summary' OR v_kind = 'learned' AND p_memory.is_derived
       OR coalesce(p_memory.source ->> 'role', p_memory.speaker) = 'assistant' THEN
        RETURN NOT hexis.is_reworded(p_memory);
    ELSIF p_memory.is_derived OR p_memory.type = 'goal' THEN
        RETURN hexis.tool_times(p_memory.key, NULL, NULL) @> p_memory.created_at AND NOT hexis.is_reworded(p_memory);
    END IF;
    RETURN false;
END $$;

-- A reminder that the agent set cites the message that asked for it.
CREATE OR REPLACE FUNCTION hexis.is_agents_reminder(p_key bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM hexis.reminder_sources JOIN hexis.messages USING (memory_key) WHERE reminder_key = p_key)
        OR EXISTS (SELECT FROM hexis.reminders AS r,
                        LATERAL (SELECT * FROM hexis.beats WHERE started_at <= r.created_at ORDER BY started_at DESC LIMIT 1) AS b
                   JOIN hexis.beat_steps AS s ON s.beat_id = b.id
                   WHERE r.key = p_key AND s.action = 'set_reminder' AND r.created_at BETWEEN s.created_at AND coalesce(b.ended_at, 'infinity'))
$$;

-- Looks a scope up by key. With a join, the planner might read all of the scope's memories.
CREATE OR REPLACE FUNCTION hexis.scope_of(p_key bigint) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT scope FROM hexis.memories WHERE key = p_key $$;

-- The notes written since a time on a scope's memories, less those of p_except. The owner's include the reasons in self,
-- because the heartbeat's reason for changing a belief may quote the owner's memories.
CREATE OR REPLACE FUNCTION hexis.notes_since(p_scope text, p_since timestamptz, p_except int8multirange) RETURNS SETOF hexis.note
LANGUAGE sql STABLE AS $$
    SELECT *
    FROM (
        SELECT 'progress', key, memory_key, created_at, note FROM hexis.goal_events WHERE note IS NOT NULL
        UNION ALL
        SELECT 'evidence', key, memory_key, created_at, note FROM hexis.evidence WHERE note IS NOT NULL
        UNION ALL
        SELECT 'reason', number, memory_key, revised_at, reason FROM hexis.versions WHERE reason IS NOT NULL
        UNION ALL
        SELECT 'edge', key, from_key, created_at, (SELECT string_agg(value, ' ') FROM jsonb_each_text(properties))
        FROM hexis.edges WHERE properties <> '{}' AND NOT p_except @> to_key
    ) AS note (kind, key, memory_key, written_at, text)
    WHERE written_at >= p_since AND NOT p_except @> memory_key
      AND hexis.scope_of(memory_key) IN (p_scope, CASE WHEN p_scope = 'default' AND kind = 'reason' THEN 'self' END)
$$;
