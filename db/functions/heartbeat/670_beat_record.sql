-- The record of a beat: a line of the log (`story`) for each step, the beat's memory, and the views that show them.
--
-- A beat's text quotes memories, and hexis.beat_sources records which. Erasing one of them blanks the beat's text, and
-- erases its memories and the messages that it sent. Its times, actions and charges remain.

-- Records that a beat saw or quoted these memories. Working memory is left out, so that its expiry does not blank the beat.
CREATE OR REPLACE FUNCTION hexis.add_sources(p_beat_id bigint, p_ids uuid[], p_is_quoted boolean) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hexis.beat_sources (beat_id, memory_key, is_quoted)
    SELECT p_beat_id, key, p_is_quoted FROM hexis.memories WHERE id = ANY (p_ids) AND expires_at IS NULL FOR KEY SHARE
    ON CONFLICT (beat_id, memory_key) DO UPDATE SET is_quoted = true WHERE excluded.is_quoted
$$;

-- Marks as quoted each memory that the beat has seen and that shares enough terms with the model's text.
CREATE OR REPLACE FUNCTION hexis.note_quotes(p_beat_id bigint, p_text text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_terms text[] := hexis.term_set(p_text);
BEGIN
    UPDATE hexis.beat_sources AS s SET is_quoted = true
    FROM hexis.memories AS m
    WHERE s.beat_id = p_beat_id AND NOT s.is_quoted AND m.key = s.memory_key AND v_terms <> '{}'
      AND hexis.overlaps(v_terms, hexis.term_set(m.content));
END $$;

-- Marks the memories that a step stored as agent-written. One from `remember` is also derived from those whose words it has.
CREATE OR REPLACE FUNCTION hexis.mark_agent_written(p_step hexis.beat_steps, p_ids uuid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_written hexis.memories;
BEGIN
    FOR v_written IN
        UPDATE hexis.memories SET source = jsonb_build_object('kind', 'heartbeat', 'id', p_step.beat_id)
        WHERE id = ANY (p_ids) AND source IS NULL AND created_at >= p_step.created_at
          AND p_step.action IN ('remember', 'synthesize', 'reflect', 'brainstorm_goals')
        RETURNING *
    LOOP
        PERFORM hexis.connect(v_written.key, m.key, 'DERIVED_FROM')
        FROM hexis.beat_sources AS s JOIN hexis.memories AS m ON m.key = s.memory_key
        WHERE s.beat_id = p_step.beat_id AND m.scope = v_written.scope AND m.key <> v_written.key AND p_step.action = 'remember'
          AND hexis.overlaps(hexis.term_set(v_written.content), hexis.term_set(m.content));
        IF FOUND THEN
            UPDATE hexis.memories SET is_derived = true WHERE key = v_written.key;
        END IF;
    END LOOP;
END $$;

CREATE OR REPLACE FUNCTION hexis.counted(p_items jsonb, p_one text, p_many text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE coalesce(jsonb_array_length(p_items), 0) WHEN 0 THEN 'no ' || p_many WHEN 1 THEN '1 ' || p_one ELSE jsonb_array_length(p_items) || ' ' || p_many END
$$;

CREATE OR REPLACE FUNCTION hexis.quoted_memory(p_id text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT hexis.quoted(CASE type WHEN 'goal' THEN hexis.goal_title(content) ELSE content END) FROM hexis.memories WHERE id = p_id::uuid
$$;

-- What an action achieved, in words that can follow "I".
CREATE OR REPLACE FUNCTION hexis.describe_action(p_action text, p_in jsonb, p_out jsonb) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce(CASE
        WHEN p_action = 'observe' THEN 'looked around again'
        WHEN p_action = 'rest' THEN 'rested'
        WHEN p_action = 'review_goals' THEN 'reviewed ' || hexis.counted(p_out -> 'goals', 'goal', 'goals')
        WHEN p_action = 'remember' THEN 'noted ' || hexis.quoted(p_in ->> 'content')
        WHEN p_action = 'recall' THEN format('searched for %s and found %s', hexis.quoted(p_in ->> 'query'), hexis.counted(p_out -> 'memories', 'memory', 'memories'))
        WHEN p_action IN ('inquire_shallow', 'inquire_deep') THEN
            format('looked%s into %s, starting from %s', CASE p_action WHEN 'inquire_deep' THEN ' deeply' END, hexis.quoted(p_in ->> 'question'),
                   hexis.counted(p_out -> 'memories', 'memory', 'memories'))
        WHEN p_action = 'connect' THEN
            format('linked %s to %s (%s)', hexis.quoted_memory(p_out ->> 'from'), hexis.quoted_memory(p_out ->> 'to'), lower(p_out ->> 'relation'))
        WHEN p_action = 'reprioritize' THEN concat_ws(': ', format(CASE coalesce(p_in ->> 'priority', '')
            WHEN '' THEN 'made progress on %s' WHEN 'active' THEN 'took up %s' WHEN 'backburner' THEN 'put %s on the back burner'
            ELSE (p_in ->> 'priority') || ' %s' END, hexis.quoted_memory(p_out ->> 'id')), hexis.clipped(nullif(p_in ->> 'note', ''), 200))
        WHEN p_action = 'brainstorm_goals' THEN
            'set the goal' || CASE WHEN jsonb_array_length(p_out -> 'ids') > 1 THEN 's ' ELSE ' ' END || (SELECT string_agg(hexis.quoted_memory(id), ' and ') FROM jsonb_array_elements_text(p_out -> 'ids') AS id)
        WHEN p_action = 'reflect' THEN concat('reflected', ' on ' || hexis.quoted_memory(p_out ->> 'belief'), ': ', hexis.quoted(p_in ->> 'insight'))
        WHEN p_action = 'maintain' THEN format('came to hold %s, because %s', hexis.quoted(p_in ->> 'content'), hexis.quoted(p_in ->> 'reason'))
        WHEN p_action = 'synthesize' THEN 'concluded ' || hexis.quoted(p_in ->> 'content')
        WHEN p_action = 'resolve_contradiction' THEN
            format(CASE WHEN p_in -> 'both_hold' = 'true' THEN 'found that %s and %s both hold: %s' ELSE 'settled on %s over %s: %s' END,
                   hexis.quoted_memory(p_out ->> 'kept'), hexis.quoted_memory(p_out ->> 'other'), hexis.clipped(p_in ->> 'reason', 200))
        WHEN p_action = 'reach_out_user' THEN format('wrote to %s: %s', hexis.user_name(), hexis.quoted(p_in ->> 'message'))
        WHEN p_action = 'reach_out_public' THEN 'posted in public: ' || hexis.quoted(p_in ->> 'message')
        WHEN p_action = 'set_reminder' THEN format('set a %s for %s: %s', CASE WHEN p_out ? 'task' THEN 'task' ELSE 'reminder' END, p_out ->> 'next',
                                                   hexis.quoted(p_out ->> 'text'))
        WHEN p_action = 'list_reminders' THEN 'looked at ' || hexis.counted(p_out -> 'reminders', 'reminder', 'reminders')
        WHEN p_action = 'cancel_reminder' THEN 'cancelled a reminder'
        WHEN p_action = 'pause_heartbeat' THEN 'paused the heartbeat: ' || hexis.quoted(p_in ->> 'reason')
        WHEN p_action = 'terminate' THEN 'asked to end for good'
    END, 'used ' || p_action);
END $$;

-- Stores the beat as a memory. It goes in the scope heartbeat, so that beats do not crowd the user's memories out of recall.
CREATE OR REPLACE FUNCTION hexis.remember_beat(p_beat_id bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.add_sources(b.id, ARRAY[public.remember(
        concat_ws(' ', coalesce('I ' || told.story || '.', 'I did nothing.'), b.summary),
        'episodic', 'heartbeat', CASE WHEN told.cost > 0 THEN 0.4 ELSE 0.1 END, b.started_at, hexis.setting_text('agent.name'), 'beat-' || b.id,
        p_source => jsonb_build_object('kind', 'heartbeat', 'id', b.id))], true)
    FROM hexis.beats AS b,
         LATERAL (SELECT string_agg(story, '; ' ORDER BY number) AS story, sum(cost) AS cost
                  FROM hexis.beat_steps WHERE beat_id = b.id AND outcome IN ('done', 'refused')) AS told
    WHERE b.id = p_beat_id
$$;

-- Erasure

CREATE OR REPLACE FUNCTION hexis.blank_beats(p_ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.end_beat(id, 'interrupted', NULL) FROM hexis.beats WHERE id = ANY (p_ids) AND ended_at IS NULL;
    UPDATE hexis.beats
    SET erased_at = hexis.now(), noticed = '{}', summary = NULL, cause = CASE WHEN state <> 'done' THEN 'something that it had read was erased' END
    WHERE id = ANY (p_ids);
    UPDATE hexis.beat_steps SET thought = NULL, arguments = NULL, story = NULL, action = CASE WHEN outcome IN ('done', 'refused') THEN action END
    WHERE beat_id = ANY (p_ids);
END $$;

-- Views

CREATE OR REPLACE VIEW public.heartbeat_steps AS
SELECT beat_id AS heartbeat_id, number, created_at, action, outcome, cost, thought, arguments, story FROM hexis.beat_steps;
COMMENT ON VIEW public.heartbeat_steps IS
    'Each reply from the model in a beat, and its outcome: pending, done, refused, mistake, or dropped because the beat ended first. Beats write it; see run_heartbeat.';

CREATE OR REPLACE VIEW public.heartbeats AS
SELECT b.id, b.agent_id, b.state, b.started_at, b.ended_at, b.noticed, coalesce(steps.steps, '[]') AS steps, b.summary, b.cause,
       b.energy_before, coalesce(steps.cost, 0) AS energy_spent, b.energy_after,
       hexis.mood_name(b.valence, b.arousal) AS mood, b.valence, b.arousal, b.drives, b.erased_at
FROM hexis.beats AS b,
LATERAL (
    SELECT jsonb_agg(jsonb_strip_nulls(jsonb_build_object('action', action, 'outcome', outcome, 'cost', cost, 'thought', thought, 'story', story))
                     ORDER BY number) AS steps,
           sum(cost) AS cost
    FROM hexis.beat_steps WHERE beat_id = b.id
) AS steps;
COMMENT ON VIEW public.heartbeats IS
    'Every beat: what it noticed, did and spent, and the mood and drives that it left. Its state is deciding, acting or confirming, and then done, failed or interrupted. Start one with run_heartbeat.';

CREATE OR REPLACE VIEW public.recent_heartbeats AS SELECT * FROM public.heartbeats ORDER BY id DESC LIMIT 20;
COMMENT ON VIEW public.recent_heartbeats IS 'The latest 20 rows of heartbeats, newest first. Start one with run_heartbeat.';

CREATE OR REPLACE VIEW public.heartbeat_state AS
SELECT CASE WHEN (hexis.running_beat()).id IS NOT NULL AND obstacle.code IS DISTINCT FROM 'chatting' THEN 'running'
            ELSE coalesce(obstacle.code, CASE WHEN h.failures > 0 THEN 'failing' ELSE 'waiting' END) END AS state,
       obstacle.message AS obstacle, obstacle.hint, hexis.setting_text('agent.name') AS agent_name,
       hexis.regained_energy(h) AS current_energy, hexis.setting('heartbeat.max_energy')::numeric AS max_energy,
       hexis.mood_name(mood.valence, mood.arousal) AS mood, mood.valence, mood.arousal,
       (SELECT jsonb_object_agg(name, round(level::numeric, 2)) FROM public.drives) AS drives,
       (SELECT count(*) FROM hexis.beats) AS heartbeat_count, latest.started_at AS last_heartbeat_at,
       (hexis.running_beat()).id AS running_heartbeat_id,
       CASE WHEN coalesce(obstacle.code, 'chatting') = 'chatting' AND (hexis.running_beat()).id IS NULL THEN hexis.next_beat_at() END AS next_heartbeat_at,
       h.failures, CASE WHEN h.failures > 0 THEN (SELECT cause FROM hexis.beats WHERE state = 'failed' ORDER BY id DESC LIMIT 1) END AS last_error,
       h.paused_at IS NOT NULL AS is_paused, h.paused_at, (SELECT message FROM hexis.outbox WHERE key = h.pause_key) AS pause_reason,
       (SELECT count(*) FROM hexis.waiting_messages('default')) AS waiting_messages,
       (SELECT count(*) FROM public.inbox WHERE read_at IS NULL AND scope = 'default') AS unread_messages,
       hexis.setting_bool('outbox.paused') AS is_delivery_paused, hexis.setting_bool('channels.paused') AS are_channels_paused,
       (SELECT last_error FROM hexis.outbox WHERE delivered_at IS NULL AND last_error IS NOT NULL ORDER BY key DESC LIMIT 1) AS delivery_error,
       hexis.has_news() AS has_news
FROM hexis.heartbeat AS h
CROSS JOIN hexis.mood() AS mood
LEFT JOIN hexis.beat_obstacle() AS obstacle ON true
LEFT JOIN (SELECT started_at FROM hexis.beats ORDER BY id DESC LIMIT 1) AS latest ON true;
COMMENT ON VIEW public.heartbeat_state IS
    'One row: the heartbeat now. Its state is waiting, running or failing, or else an obstacle: unconfigured, no_model, no_consent, no_tools, chatting, paused or terminated. Unless has_news, the next beat is passed over. Change it with run_heartbeat, pause_heartbeat and resume_heartbeat.';
