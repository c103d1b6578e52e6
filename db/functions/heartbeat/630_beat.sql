-- The life of a beat, as package heartbeat drives it.
--
--   tick, open_beat     -> deciding     if anything is new (625_news.sql); energy returns
--   brief_beat                          observe and orient (640_briefing.sql)
--   record_reply        -> acting       the model has chosen an action; or -> done, if it only spoke
--   record_action       -> deciding     with the action's effect and its charge; or -> done, or -> confirming
--   record_confirmation -> done         the model has confirmed or withdrawn its termination (660_agent_life.sql)
--   fail_beat           -> failed       the model could not be reached, or kept giving unusable replies
--
-- One beat runs at a time, as one job that is run again for each step. The job's token keeps a second worker out. Each
-- step commits with the job, so the death of a worker repeats at most one step's outside calls. Anything that changes a
-- beat first locks the row of hexis.heartbeat.

CREATE OR REPLACE FUNCTION hexis.running_beat() RETURNS hexis.beats
LANGUAGE sql STABLE AS $$ SELECT * FROM hexis.beats WHERE ended_at IS NULL $$;

-- Takes a step's locks, and says whether the beat is still in the state where the worker left it. The worker already
-- holds its job's lock, so it could deadlock with a user. The short timeout makes it give up first (55P03), and retry.
CREATE OR REPLACE FUNCTION hexis.hold_beat(p_beat_id bigint, p_state text) RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '200ms' AS $$
BEGIN
    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    PERFORM FROM hexis.memories WHERE key IN (SELECT memory_key FROM hexis.beat_sources WHERE beat_id = p_beat_id) FOR KEY SHARE;
    RETURN EXISTS (SELECT FROM hexis.beats WHERE id = p_beat_id AND state = p_state);
END $$;

-- Why no beat may begin, or no row if one may.
CREATE OR REPLACE FUNCTION hexis.beat_obstacle() RETURNS TABLE (code text, message text, hint text)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF hexis.current_agent() IS NULL THEN
        RETURN QUERY VALUES ('terminated', 'the agent has ended', 'Its memories can still be recalled, and `hexis init` offers a new agent.');
    ELSIF NOT hexis.setting_bool('agent.is_configured') THEN
        RETURN QUERY VALUES ('unconfigured', 'there is no agent yet', 'Make one with `hexis init`.');
    ELSIF (SELECT paused_at IS NOT NULL FROM hexis.heartbeat) THEN
        RETURN QUERY VALUES ('paused', 'the heartbeat is paused', 'Resume it with `hexis heartbeat resume`.');
    ELSIF EXISTS (SELECT FROM hexis.model_obstacle('heartbeat')) THEN
        RETURN QUERY SELECT * FROM hexis.model_obstacle('heartbeat');
    ELSIF NOT (hexis.model_for('heartbeat')).supports_tools THEN
        RETURN QUERY VALUES ('no_tools', 'the model cannot call tools', 'Choose one that can with `hexis init --for heartbeat`.');
    ELSIF public.is_chatting('default') AND (hexis.running_beat()).is_asked IS NOT TRUE THEN
        RETURN QUERY VALUES ('chatting', 'the heartbeat waits while you are chatting',
                             format('It resumes %s seconds after the last turn (chat.presence_seconds), or at once with `hexis heartbeat run`.', hexis.setting('chat.presence_seconds')));
    END IF;
END $$;

-- After a failure the wait doubles from five minutes to six hours. A new message or a task cuts the usual wait short.
CREATE OR REPLACE FUNCTION hexis.next_beat_at() RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN failures > 0 THEN waiting_since + least(interval '5 minutes' * 2 ^ least(failures - 1, 20), '6 hours')
        WHEN EXISTS (SELECT FROM hexis.open_notes() WHERE passes = 0) OR EXISTS (SELECT FROM hexis.reminders WHERE is_due)
            THEN coalesce((SELECT ended_at + '30 seconds' FROM hexis.beats ORDER BY id DESC LIMIT 1), waiting_since, hexis.now())
        ELSE coalesce(waiting_since, hexis.now()) + interval '1 minute' * hexis.setting_number('heartbeat.interval_minutes')
    END
    FROM hexis.heartbeat
$$;

CREATE OR REPLACE FUNCTION hexis.open_beat(p_state text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_state hexis.heartbeat;
    v_id    bigint;
BEGIN
    SELECT * INTO v_state FROM hexis.heartbeat FOR NO KEY UPDATE;
    INSERT INTO hexis.beats (agent_id, state, energy_before) VALUES (hexis.current_agent(), p_state, hexis.regained_energy(v_state))
    RETURNING id INTO v_id;
    PERFORM hexis.move_energy(hexis.regained_energy(v_state) - v_state.energy, 'regenerated', v_id);
    UPDATE hexis.heartbeat SET energy_at = hexis.now();
    UPDATE hexis.drives SET level_at = hexis.now() WHERE level_at IS NULL;
    PERFORM hexis.feel_goal_events(), hexis.enqueue_job('heartbeat', p_unique_key => 'beat');
    RETURN v_id;
END $$;

CREATE OR REPLACE FUNCTION hexis.start_beat(p_is_asked boolean) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    v_id bigint;
BEGIN
    PERFORM hexis.check_unconfined('run the heartbeat');
    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    IF EXISTS (SELECT FROM hexis.beat_obstacle() WHERE code <> 'chatting' OR NOT p_is_asked) THEN
        RETURN NULL;
    END IF;
    v_id := CASE WHEN (hexis.running_beat()).id IS NULL THEN hexis.open_beat('deciding') END;
    IF p_is_asked THEN
        UPDATE hexis.beats SET is_asked = true WHERE ended_at IS NULL;
        -- A beat that was waiting for a chat to end goes on now.
        UPDATE hexis.jobs SET run_at = hexis.now()
        WHERE id IN (SELECT id FROM hexis.jobs WHERE kind = 'heartbeat' AND state = 'queued' AND run_at > hexis.now() FOR UPDATE SKIP LOCKED);
        PERFORM hexis.wake_workers() WHERE FOUND;
    END IF;
    RETURN CASE WHEN v_id IS NOT NULL THEN jsonb_build_object('heartbeat_id', v_id, 'energy', (SELECT energy FROM hexis.heartbeat)) END;
END $$;

CREATE OR REPLACE FUNCTION public.run_heartbeat_now() RETURNS jsonb
LANGUAGE sql AS $$ SELECT hexis.start_beat(p_is_asked => true) $$;
COMMENT ON FUNCTION public.run_heartbeat_now IS
    'As run_heartbeat, for a beat that the user asks for: it does not wait for a chat to end. If one is running, that one stops waiting.';

CREATE OR REPLACE FUNCTION public.run_heartbeat() RETURNS jsonb
LANGUAGE sql AS $$ SELECT hexis.start_beat(p_is_asked => false) $$;
COMMENT ON FUNCTION public.run_heartbeat IS
    'Opens a beat now, queues its model call, and returns its heartbeat_id and energy. It returns NULL while one is running, or when heartbeat_state names an obstacle.';

-- The periodic job. It looks at elapsed time rather than counting ticks, so any downtime is followed by just one beat.
CREATE OR REPLACE FUNCTION hexis.tick() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_beat hexis.beats;
BEGIN
    IF NOT EXISTS (SELECT FROM hexis.beat_obstacle() WHERE code IN ('unconfigured', 'terminated')) OR (hexis.running_beat()).id IS NOT NULL THEN
        PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
        UPDATE hexis.heartbeat SET waiting_since = hexis.now() WHERE (waiting_since <= hexis.now()) IS NOT TRUE;
        v_beat := hexis.running_beat();
    END IF;
    PERFORM hexis.fire_reminders();

    IF v_beat.id IS NULL THEN
        IF hexis.next_beat_at() > hexis.now() OR EXISTS (SELECT FROM hexis.beat_obstacle()) THEN
            RETURN;
        ELSIF hexis.has_news() THEN
            PERFORM public.run_heartbeat();
        ELSE
            UPDATE hexis.heartbeat SET waiting_since = hexis.now();
        END IF;
    ELSIF NOT EXISTS (SELECT FROM hexis.jobs WHERE kind = 'heartbeat' AND state IN ('queued', 'running')) THEN
        -- The beat's job was parked or lost. Record a failed beat instead, which backs off and is shown in the status.
        PERFORM hexis.fail_beat(v_beat.id, coalesce((SELECT max(cause) FROM hexis.jobs WHERE state = 'parked' AND kind = 'heartbeat'), 'its job was lost'));
        DELETE FROM hexis.jobs WHERE state = 'parked' AND kind = 'heartbeat';
    END IF;
END $$;

-- The worker's next step. No row means that there is none. A reason in `wait` means that it must try again later.
CREATE OR REPLACE FUNCTION hexis.next_step() RETURNS TABLE (beat_id bigint, state text, last_will text, wait text)
LANGUAGE plpgsql AS $$
DECLARE
    v_beat     hexis.beats := hexis.running_beat();
    v_obstacle record;
BEGIN
    SELECT * INTO v_obstacle FROM hexis.beat_obstacle();
    IF v_beat.id IS NULL THEN
        RETURN;
    ELSIF v_beat.state = 'confirming' OR v_obstacle.code IS NULL THEN
        RETURN QUERY VALUES (v_beat.id, v_beat.state, coalesce(v_beat.last_will, ''), '');
    ELSIF v_obstacle.code = 'chatting' THEN
        RETURN QUERY VALUES (v_beat.id, v_beat.state, '', v_obstacle.message);
    ELSE
        PERFORM hexis.end_beat(v_beat.id, 'interrupted', v_obstacle.message);
    END IF;
END $$;

-- Ends a beat, with its summary if it is done and otherwise its cause. Only a beat that is done leaves a memory.
CREATE OR REPLACE FUNCTION hexis.end_beat(p_beat_id bigint, p_state text, p_text text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_text text := nullif(left(btrim(hexis.withhold(p_text), E' \r\n'), 2000), '');
    -- Unless the beat finished or replied, its tasks are left for the next beat.
    v_seen boolean := p_state = 'done' OR EXISTS (SELECT FROM hexis.outbox WHERE beat_id = p_beat_id AND origin = 'reply');
BEGIN
    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    PERFORM FROM hexis.beats WHERE id = p_beat_id AND ended_at IS NULL;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    PERFORM hexis.note_quotes(p_beat_id, v_text), hexis.feel(p_state);
    UPDATE hexis.beats AS b
    SET state = p_state, ended_at = hexis.now(), identity = NULL, briefing = NULL, last_will = NULL,
        summary = CASE WHEN p_state = 'done' THEN v_text END, cause = CASE WHEN p_state <> 'done' THEN v_text END,
        energy_after = h.energy, valence = mood.valence, arousal = mood.arousal,
        drives = (SELECT jsonb_object_agg(name, round(level::numeric, 2)) FROM public.drives)
    FROM hexis.heartbeat AS h, hexis.mood() AS mood
    WHERE b.id = p_beat_id;
    UPDATE hexis.beat_steps SET calls = NULL, result = NULL, outcome = replace(outcome, 'pending', 'dropped') WHERE beat_id = p_beat_id;
    -- Of the memories that it saw but did not quote, keep only the owner's. Erasure searches beats for no others.
    DELETE FROM hexis.beat_sources
    WHERE beat_id = p_beat_id AND NOT is_quoted AND (SELECT scope FROM hexis.memories WHERE key = memory_key) <> 'default';

    -- A message stays until it is answered, unless the user has forbidden answers.
    UPDATE hexis.inbox AS i SET read_at = hexis.now()
    WHERE beat_id = p_beat_id AND read_at IS NULL
      AND (hexis.is_answered(i) OR p_state = 'done' AND hexis.action_obstacle('reach_out_user') IS NOT NULL);
    UPDATE hexis.inbox SET beat_id = NULL, passes = passes + (p_state = 'done')::int WHERE beat_id = p_beat_id AND read_at IS NULL;
    UPDATE hexis.reminders SET is_due = is_due AND NOT v_seen, beat_id = NULL WHERE beat_id = p_beat_id;
    UPDATE hexis.heartbeat
    SET waiting_since = hexis.now(), failures = CASE p_state WHEN 'done' THEN 0 WHEN 'failed' THEN failures + 1 ELSE failures END;
    PERFORM hexis.remember_beat(p_beat_id) WHERE p_state = 'done';
END $$;

CREATE OR REPLACE FUNCTION hexis.fail_beat(p_beat_id bigint, p_cause text) RETURNS void
LANGUAGE sql AS $$ SELECT hexis.end_beat(p_beat_id, 'failed', p_cause) $$;

-- Asks the model again, unless it has made three mistakes in a row or has had all of its steps.
CREATE OR REPLACE FUNCTION hexis.continue_beat(p_beat_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    c_patience CONSTANT int := 3;  -- mistakes in a row
    v_last     hexis.beat_steps;
    v_good     int := (SELECT coalesce(max(number), 0) FROM hexis.beat_steps WHERE beat_id = p_beat_id AND outcome <> 'mistake');
    v_is_over  boolean;
BEGIN
    SELECT * INTO v_last FROM hexis.beat_steps WHERE beat_id = p_beat_id ORDER BY number DESC LIMIT 1;
    v_is_over := v_last.number >= hexis.setting_number('heartbeat.max_steps');
    IF v_last.number - v_good >= c_patience OR v_is_over AND v_good = 0 THEN
        PERFORM hexis.fail_beat(p_beat_id, format('the model made no sense %s times in a row; it %s', v_last.number - v_good, v_last.story));
    ELSIF v_is_over THEN
        PERFORM hexis.end_beat(p_beat_id, 'done', NULL);
    ELSE
        UPDATE hexis.beats SET state = 'deciding' WHERE id = p_beat_id;
    END IF;
END $$;

-- A reply with no tool call ends a beat that has already tried an action. In any other, the model is told how to act.
-- Plain words that answer the user never come here as such: the worker makes them a call of reach_out_user.
CREATE OR REPLACE FUNCTION hexis.record_reply(p_beat_id bigint, p_thought text, p_action text, p_arguments text, p_calls json) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_thought text := nullif(left(btrim(hexis.withhold(p_thought), E' \r\n\t'), 8000), '');
    v_number  int := (SELECT count(*) + 1 FROM hexis.beat_steps WHERE beat_id = p_beat_id);
BEGIN
    PERFORM hexis.note_quotes(p_beat_id, concat_ws(' ', v_thought, p_arguments));
    IF p_calls IS NOT NULL THEN
        INSERT INTO hexis.beat_steps (beat_id, number, outcome, action, thought, arguments, calls)
        VALUES (p_beat_id, v_number, 'pending', left(p_action, 100), v_thought, left(hexis.withhold(p_arguments), 100000), p_calls);
        UPDATE hexis.beats SET state = 'acting' WHERE id = p_beat_id;
    ELSIF v_thought IS NOT NULL AND EXISTS (SELECT FROM hexis.beat_steps WHERE beat_id = p_beat_id AND outcome <> 'mistake') THEN
        PERFORM hexis.end_beat(p_beat_id, 'done', v_thought);
    ELSE
        INSERT INTO hexis.beat_steps (beat_id, number, outcome, thought, result, story)
        VALUES (p_beat_id, v_number, 'mistake', v_thought,
                'That was no action, and nobody has heard it. Act by calling a tool. If there is nothing to do, call rest.',
                CASE WHEN v_thought IS NULL THEN 'answered with nothing' ELSE 'chose no action' END);
        PERFORM hexis.continue_beat(p_beat_id);
    END IF;
END $$;

-- NULL for text that is not JSON, or that has what jsonb cannot hold, such as a NUL.
CREATE OR REPLACE FUNCTION hexis.json_or_null(p_text text) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF pg_input_is_valid(p_text, 'jsonb') THEN
        RETURN p_text::jsonb;
    END IF;
    RETURN NULL;
END $$;

-- Records the pending step's outcome, in the same transaction as its effect. Only an action that succeeded is charged.
-- For one that failed, p_failure is {code, message}.
CREATE OR REPLACE FUNCTION hexis.record_action(
    p_beat_id bigint, p_energy numeric, p_is_lookup boolean, p_result text, p_output text, p_failure jsonb, p_cites uuid[]
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_step hexis.beat_steps;
BEGIN
    SELECT * INTO STRICT v_step FROM hexis.beat_steps WHERE beat_id = p_beat_id AND outcome = 'pending';
    IF p_failure IS NULL THEN
        v_step.outcome := 'done';
        v_step.cost := hexis.charge(p_beat_id, v_step.action, p_energy, p_is_lookup);
        v_step.story := hexis.describe_action(v_step.action, hexis.json_or_null(v_step.arguments), hexis.json_or_null(p_output));
        PERFORM hexis.mark_agent_written(v_step, p_cites), hexis.add_sources(p_beat_id, p_cites, true);
        PERFORM hexis.feel(v_step.action), hexis.feel_goal_events();
    ELSE
        v_step.outcome := CASE WHEN p_failure ->> 'code' IN ('invalid', 'unknown_action') THEN 'mistake' ELSE 'refused' END;
        v_step.story := format('could not %s: %s', replace(v_step.action, '_', ' '), p_failure ->> 'message');
        PERFORM hexis.feel(v_step.outcome), hexis.note_quotes(p_beat_id, v_step.story);
    END IF;
    UPDATE hexis.beat_steps
    SET outcome = v_step.outcome, cost = v_step.cost, story = v_step.story,
        result = format(E'%s\nEnergy left: %s.', p_result, (SELECT energy FROM hexis.heartbeat))
    WHERE beat_id = p_beat_id AND number = v_step.number;

    IF v_step.outcome <> 'done' OR v_step.action NOT IN ('rest', 'pause_heartbeat', 'terminate') THEN
        PERFORM hexis.continue_beat(p_beat_id);
    ELSIF v_step.action = 'terminate' THEN
        UPDATE hexis.beats SET state = 'confirming' WHERE id = p_beat_id;
    ELSE
        PERFORM hexis.end_beat(p_beat_id, 'done', hexis.json_or_null(p_output) ->> 'note');
    END IF;
END $$;
