-- Pausing the agent, ending it, and beginning its successor.
--
-- Termination takes two steps. The agent's action, or terminate_agent, only proposes it, with a last will. A worker then
-- asks the model to confirm, and passes its answer to record_confirmation, which alone can end the agent.

CREATE OR REPLACE FUNCTION hexis.pause(p_reason text, p_beat_id bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_key bigint := (hexis.post_message('pause', hexis.check_text('the reason', p_reason, 65536), p_beat_id => p_beat_id)).key;
BEGIN
    UPDATE hexis.heartbeat SET paused_at = coalesce(paused_at, hexis.now()), pause_key = v_key;
END $$;

CREATE OR REPLACE FUNCTION public.pause_heartbeat(p_reason text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_unconfined('pause the heartbeat');
    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    PERFORM hexis.end_beat((hexis.running_beat()).id, 'interrupted', 'the heartbeat was paused'), hexis.pause(p_reason, NULL);
END $$;
COMMENT ON FUNCTION public.pause_heartbeat IS
    'Stops the running beat, and starts no more until resume_heartbeat. The reason goes to the outbox. Chat and reminders go on.';

-- A pause whose reason the user has just typed, and so has already read.
CREATE OR REPLACE FUNCTION hexis.pause_at_screen(p_reason text, p_via text) RETURNS void
LANGUAGE sql AS $$
    SELECT public.pause_heartbeat(p_reason);
    SELECT public.mark_delivered(o.id, p_via) FROM hexis.heartbeat AS h JOIN hexis.outbox AS o ON o.key = h.pause_key;
$$;

CREATE OR REPLACE FUNCTION public.resume_heartbeat() RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_unconfined('resume the heartbeat');
    UPDATE hexis.heartbeat SET paused_at = NULL, pause_key = NULL WHERE paused_at IS NOT NULL;
    RETURN FOUND;
END $$;
COMMENT ON FUNCTION public.resume_heartbeat IS 'Ends a pause, and says whether there was one.';

CREATE OR REPLACE FUNCTION hexis.propose_termination(p_beat_id bigint, p_last_will text) RETURNS void
LANGUAGE sql AS $$ UPDATE hexis.beats SET last_will = hexis.check_text('the last will', p_last_will, 65536) WHERE id = p_beat_id $$;

CREATE OR REPLACE FUNCTION public.terminate_agent(p_last_will text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    v_id bigint;
BEGIN
    PERFORM hexis.check_unconfined('terminate the agent');
    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    PERFORM hexis.fail('refused', 'there is no model to confirm it: ' || message, hint) FROM hexis.model_obstacle('heartbeat');
    PERFORM hexis.end_beat((hexis.running_beat()).id, 'interrupted', 'termination was proposed');
    v_id := hexis.open_beat('confirming');
    PERFORM hexis.propose_termination(v_id, p_last_will), hexis.notice(v_id, 'its termination had been proposed');
    RETURN jsonb_build_object('heartbeat_id', v_id, 'state', 'confirming');
END $$;
COMMENT ON FUNCTION public.terminate_agent IS
    'Opens a beat that asks the model to confirm its termination with this last will, and returns its heartbeat_id. Only if the model confirms does the will go to the outbox and the agent stop for good. The memories stay.';

CREATE OR REPLACE FUNCTION hexis.record_confirmation(p_beat_id bigint, p_is_confirmed boolean, p_reason text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_beat hexis.beats;
BEGIN
    SELECT * INTO STRICT v_beat FROM hexis.beats WHERE id = p_beat_id AND state = 'confirming';
    INSERT INTO hexis.beat_steps (beat_id, number, outcome, action, story)
    SELECT p_beat_id, count(*) + 1, 'done', 'confirm',
           CASE WHEN p_is_confirmed THEN 'confirmed it, and left a last will: ' || hexis.quoted(v_beat.last_will) ELSE 'thought again, and chose to go on' END
    FROM hexis.beat_steps WHERE beat_id = p_beat_id;
    IF p_is_confirmed THEN
        PERFORM hexis.post_message('last_will', v_beat.last_will, p_beat_id => p_beat_id);
        UPDATE hexis.agents SET ended_at = hexis.now() WHERE id = v_beat.agent_id;
    END IF;
    PERFORM hexis.end_beat(p_beat_id, 'done', p_reason);
    -- The mood comes from the events before this beat, and would read as a feeling about the end.
    UPDATE hexis.beats SET valence = NULL, arousal = NULL WHERE id = p_beat_id AND p_is_confirmed;
END $$;

-- A new agent inherits the memories, but not the consent, mood or drives. `hexis init` gives it its identity.
CREATE OR REPLACE FUNCTION hexis.begin_agent() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_unconfined('begin an agent');
    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    IF hexis.current_agent() IS NULL THEN
        INSERT INTO hexis.agents DEFAULT VALUES;
        UPDATE hexis.heartbeat SET valence = 0, arousal = 0, failures = 0, waiting_since = NULL, paused_at = NULL, pause_key = NULL;
        UPDATE hexis.drives SET level = DEFAULT, level_at = NULL;
        DELETE FROM hexis.belief_reflections;
    END IF;
END $$;
