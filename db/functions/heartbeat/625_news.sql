-- What is new since the last beat. A beat that falls due with nothing new is passed over, and calls no model.

-- The owner's messages that no beat has answered.
CREATE OR REPLACE FUNCTION hexis.open_notes() RETURNS SETOF hexis.inbox
LANGUAGE sql STABLE ROWS 5 AS $$
    SELECT i.* FROM hexis.inbox AS i
    WHERE read_at IS NULL AND (SELECT scope = 'default' AND archived_at IS NULL FROM hexis.memories WHERE key = i.memory_key)
$$;

-- Whether the beat that has a message in hand has replied since it came. One reply may answer several.
CREATE OR REPLACE FUNCTION hexis.is_answered(p_note hexis.inbox) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM hexis.outbox
                   WHERE beat_id = p_note.beat_id AND origin = 'reply'
                     AND created_at >= (SELECT created_at FROM hexis.memories WHERE key = p_note.memory_key))
$$;

CREATE OR REPLACE FUNCTION hexis.last_chatted_at() RETURNS timestamptz
LANGUAGE sql STABLE AS $$ SELECT max(chatted_at) FROM hexis.threads WHERE scope = 'default' AND chatted_at IS NOT NULL $$;

CREATE OR REPLACE FUNCTION hexis.is_quiet_at(p_at timestamptz) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT (hour - since + 24) % 24 < (until - since + 24) % 24
    FROM (SELECT extract(hour FROM p_at AT TIME ZONE hexis.time_zone('default'))::int,
                 hexis.setting_number('heartbeat.quiet_from')::int, hexis.setting_number('heartbeat.quiet_until')::int) AS clock (hour, since, until)
$$;

-- The owner's newest events and facts since a time, eight of each. The agent's own words, documents, working memory and
-- the inbox are left out.
CREATE OR REPLACE FUNCTION hexis.fresh_memories(p_since timestamptz) RETURNS SETOF hexis.memories
LANGUAGE sql STABLE ROWS 10 AS $$
    SELECT fresh.*
    FROM unnest('{episodic,semantic}'::public.memory_type[]) AS kind (wanted),
    LATERAL (SELECT * FROM hexis.memories AS m
             WHERE scope = 'default' AND type = wanted AND occurred_at > p_since AND created_at > p_since
               AND expires_at IS NULL AND hexis.status(m, hexis.now()) = 'active' AND NOT metadata ? 'cite'
               AND source ->> 'kind' IS DISTINCT FROM 'heartbeat' AND source ->> 'role' IS DISTINCT FROM 'assistant'
               AND NOT EXISTS (SELECT FROM hexis.inbox WHERE memory_key = m.key)
             ORDER BY occurred_at DESC LIMIT 8) AS fresh
$$;

CREATE OR REPLACE FUNCTION hexis.has_news() RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_patience CONSTANT int := 3;  -- beats that an unanswered message may cause; later ones are still shown it
    v_idle     interval := interval '1 hour' * hexis.setting_number('heartbeat.idle_hours');
    v_last     hexis.beats;
BEGIN
    SELECT * INTO v_last FROM hexis.beats WHERE agent_id = hexis.current_agent() ORDER BY id DESC LIMIT 1;
    RETURN v_idle = '0' OR v_last.state IS DISTINCT FROM 'done'
        OR EXISTS (SELECT FROM hexis.open_notes() WHERE passes < c_patience)
        OR EXISTS (SELECT FROM hexis.reminders WHERE is_due)
        OR coalesce(hexis.last_chatted_at() > v_last.started_at, false)
        -- The last beat could not reach out, whatever it had to say.
        OR hexis.is_quiet_at(v_last.started_at) AND NOT hexis.is_quiet_at(hexis.now())
        OR EXISTS (SELECT FROM hexis.strong_drives() WHERE (v_last.drives -> name)::float < 0.8)
        OR EXISTS (SELECT FROM hexis.fresh_memories(v_last.started_at))
        OR EXISTS (
            SELECT FROM public.goals
            WHERE scope = 'default' AND priority IN ('active', 'queued') AND (
                last_touched > v_last.ended_at
                OR tstzrange(v_last.started_at, greatest(hexis.now(), v_last.started_at)) @> ANY (ARRAY[due_at - interval '1 day', due_at])
                -- Work on a goal goes on while beats get somewhere with it, and is otherwise taken up again later.
                OR priority = 'active' AND (last_touched >= v_last.started_at OR v_last.ended_at + v_idle <= hexis.now())));
END $$;
