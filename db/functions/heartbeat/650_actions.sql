-- What a beat may do, what that costs, and the effects of the actions that are the heartbeat's own.
--
-- An action is a tool of internal/tools. Its cost is the setting heartbeat.cost_<action>, or else what the tool says.
-- The rules on goals and core beliefs are triggers, so that they hold whichever tool is used.

-- Permission and price

CREATE OR REPLACE FUNCTION hexis.action_cost(p_action text, p_energy numeric) RETURNS numeric
LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT coalesce(value, default_value)::numeric FROM hexis.settings WHERE key = 'heartbeat.cost_' || p_action), p_energy)
$$;

-- Why an action is not offered, or NULL if it is.
CREATE OR REPLACE FUNCTION hexis.action_obstacle(p_action text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN p_action IN ('rest', 'pause_heartbeat', 'terminate') THEN NULL
        WHEN p_action = ANY (regexp_split_to_array(hexis.setting_text('heartbeat.forbidden_actions'), '[,\s]+')) THEN 'the user has forbidden it'
        WHEN p_action = 'reach_out_public' AND NOT EXISTS (SELECT FROM hexis.channels WHERE is_public) THEN 'there is no public channel'
    END
$$;

-- A lookup is an action that only reads. An inquiry pays for several lookups in advance.
CREATE OR REPLACE FUNCTION hexis.is_prepaid(p_beat_id bigint, p_cost numeric, p_is_lookup boolean) RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT p_is_lookup AND p_cost > 0 AND free_lookups > 0 FROM hexis.beats WHERE id = p_beat_id $$;

-- A beat may send one reply for each message or task that it has taken, even in quiet hours or without enough energy.
CREATE OR REPLACE FUNCTION hexis.owes_reply(p_beat_id bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT (SELECT count(*) FROM hexis.inbox WHERE beat_id = p_beat_id AND read_at IS NULL) + (SELECT count(*) FROM hexis.reminders WHERE beat_id = p_beat_id)
           > (SELECT count(*) FROM hexis.outbox WHERE beat_id = p_beat_id AND origin = 'reply')
$$;

-- Whether the beat has a message or a task of the user's, or is about to be given one.
CREATE OR REPLACE FUNCTION hexis.has_request() RETURNS boolean
LANGUAGE sql STABLE AS $$ SELECT EXISTS (SELECT FROM hexis.open_notes()) OR EXISTS (SELECT FROM hexis.reminders WHERE is_due) $$;

-- Why the beat may not take an action now, or no row if it may.
CREATE OR REPLACE FUNCTION hexis.action_refusal(p_beat_id bigint, p_action text, p_energy numeric, p_is_lookup boolean)
RETURNS TABLE (code text, message text, hint text)
LANGUAGE sql STABLE AS $$
    SELECT 'forbidden', obstacle, 'Choose one of the actions that are offered.'
    FROM hexis.action_obstacle(p_action) AS obstacle
    WHERE obstacle IS NOT NULL
    UNION ALL
    SELECT 'refused', 'only the user can ask for that', 'Leave their reminders as they are.'
    WHERE p_action = 'cancel_reminder' AND NOT hexis.has_request()
    UNION ALL
    SELECT 'refused', format('it costs %s energy, and there is %s', cost, energy), 'Choose something cheaper, or rest.'
    FROM hexis.heartbeat, hexis.action_cost(p_action, p_energy) AS cost
    WHERE cost > energy AND NOT hexis.is_prepaid(p_beat_id, cost, p_is_lookup)
      AND NOT (p_action = 'reach_out_user' AND hexis.owes_reply(p_beat_id))
    LIMIT 1
$$;

CREATE OR REPLACE FUNCTION hexis.charge(p_beat_id bigint, p_action text, p_energy numeric, p_is_lookup boolean) RETURNS numeric
LANGUAGE plpgsql AS $$
DECLARE
    -- Never charge more than is left. An owed reply may cost more, and so may an action whose price rose while it ran.
    v_cost numeric := least(hexis.action_cost(p_action, p_energy), (SELECT energy FROM hexis.heartbeat));
BEGIN
    IF hexis.is_prepaid(p_beat_id, hexis.action_cost(p_action, p_energy), p_is_lookup) THEN
        UPDATE hexis.beats SET free_lookups = free_lookups - 1 WHERE id = p_beat_id;
        RETURN 0;
    END IF;
    PERFORM hexis.move_energy(-v_cost, p_action, p_beat_id), hexis.move_drive('rest', v_cost / 50);
    RETURN v_cost;
END $$;

-- The beat on whose behalf a tool is running.
CREATE OR REPLACE FUNCTION hexis.acting_beat() RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF (hexis.running_beat()).state IS DISTINCT FROM 'acting' THEN
        PERFORM hexis.fail('refused', 'only a beat can do this', 'Start one with `hexis heartbeat run`.');
    END IF;
    RETURN (hexis.running_beat()).id;
END $$;

-- A beat's tools may write only the owner's scope. This adds self and heartbeat, until the tool call ends.
CREATE OR REPLACE FUNCTION hexis.open_own_scopes() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.acting_beat(), set_config(name, '{default,self,heartbeat}', true)
    FROM unnest('{hexis.readable_scopes, hexis.writable_scopes}'::text[]) AS name;
END $$;

-- Inquiry

CREATE OR REPLACE FUNCTION hexis.begin_inquiry(p_is_deep boolean) RETURNS int
LANGUAGE sql AS $$
    SELECT hexis.open_own_scopes() WHERE p_is_deep;

    UPDATE hexis.beats SET free_lookups = free_lookups + CASE WHEN p_is_deep THEN 10 ELSE 4 END WHERE id = hexis.acting_beat()
    RETURNING free_lookups;
$$;

-- Reaching out

-- Finds the last message in beat_steps, because the ledger omits messages that cost nothing, and the outbox erased ones.
CREATE OR REPLACE FUNCTION hexis.cooldown_obstacle(p_action text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('the last message was too recent; the next may go at %s', hexis.local_time(max(s.created_at) + min(cooldown), 'default'))
    FROM (SELECT interval '1 hour' * hexis.setting_number('heartbeat.cooldown_hours')) AS setting (cooldown), hexis.beat_steps AS s
    WHERE s.action IN ('reach_out_user', 'reach_out_public') AND s.action = p_action AND s.outcome = 'done' AND s.created_at > hexis.now() - cooldown
    HAVING count(*) > 0
$$;

CREATE OR REPLACE FUNCTION hexis.outreach_obstacle(p_beat_id bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN hexis.owes_reply(p_beat_id) THEN NULL
        WHEN hexis.is_quiet_at(hexis.now()) THEN format('it is quiet hours until %s:00', to_char(hexis.setting_number('heartbeat.quiet_until'), 'FM00'))
        ELSE hexis.cooldown_obstacle('reach_out_user')
    END
$$;

-- Whether to describe an action to the model. One that could only be refused is left out, unless the beat has used it.
CREATE OR REPLACE FUNCTION hexis.is_offered(p_beat_id bigint, p_action text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT hexis.action_obstacle(p_action) IS NULL AND CASE p_action
        WHEN 'reach_out_user' THEN hexis.has_request() OR hexis.outreach_obstacle(p_beat_id) IS NULL
                                   OR EXISTS (SELECT FROM hexis.beat_steps WHERE beat_id = p_beat_id AND action = p_action AND outcome = 'done')
        WHEN 'cancel_reminder' THEN hexis.has_request()
        ELSE true END
$$;

-- Whether plain words from the model would be its answer to the user.
CREATE OR REPLACE FUNCTION hexis.awaits_answer(p_beat_id bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT hexis.action_obstacle('reach_out_user') IS NULL
       AND EXISTS (SELECT FROM hexis.open_notes() AS note WHERE beat_id = p_beat_id AND NOT hexis.is_answered(note))
$$;

-- Sends to the channel and address of the latest message that the beat has taken, if there is one.
CREATE OR REPLACE FUNCTION hexis.reach_out_user(p_message text, p_intent text) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    v_beat_id bigint := hexis.acting_beat();
    v_asked   hexis.inbox;
BEGIN
    PERFORM hexis.fail('refused', obstacle, 'Remember it for later, if it matters.')
    FROM hexis.outreach_obstacle(v_beat_id) AS obstacle WHERE obstacle IS NOT NULL;
    SELECT * INTO v_asked FROM hexis.inbox
    WHERE beat_id = v_beat_id AND read_at IS NULL AND channel IN (SELECT name FROM hexis.channels)
    ORDER BY memory_key DESC LIMIT 1;
    RETURN (hexis.post_message(CASE WHEN hexis.owes_reply(v_beat_id) THEN 'reply' ELSE 'outreach' END, p_message, p_intent,
                               p_channel => v_asked.channel, p_address => v_asked.address, p_beat_id => v_beat_id)).id;
END $$;

CREATE OR REPLACE FUNCTION hexis.reach_out_public(p_message text, p_intent text, p_channel text) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    v_channel hexis.channels;
BEGIN
    PERFORM hexis.fail('refused', obstacle, 'Remember it for later, if it matters.')
    FROM hexis.cooldown_obstacle('reach_out_public') AS obstacle WHERE obstacle IS NOT NULL;
    SELECT * INTO v_channel FROM hexis.channels WHERE is_public AND p_channel IN ('', name) ORDER BY name LIMIT 1;
    IF NOT FOUND THEN
        PERFORM hexis.fail('not_found', format('%s is not a public channel', hexis.shown(p_channel)),
                           format('Choose one of: %s.', (SELECT string_agg(name, ', ' ORDER BY name) FROM hexis.channels WHERE is_public)));
    END IF;
    RETURN (hexis.post_message('public', p_message, p_intent, p_channel => v_channel.name, p_address => v_channel.public_address,
                               p_beat_id => hexis.acting_beat())).id;
END $$;

-- Reminders

-- Checks a reminder that the running beat has just set, and ties it to the memories whose words it has. Unless the user
-- has asked the beat for something, it must not be a way round quiet hours and the cooldown, nor a task, which the next
-- beat would take for the user's request.
CREATE OR REPLACE FUNCTION hexis.vet_beats_reminder(p_id uuid) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_beat_id  bigint := hexis.acting_beat();
    v_cooldown interval := interval '1 hour' * hexis.setting_number('heartbeat.cooldown_hours');
    v_set      hexis.reminders := (SELECT r FROM hexis.reminders AS r WHERE id = p_id);
BEGIN
    IF NOT hexis.has_request() THEN
        PERFORM hexis.fail('refused', 'only the user can ask for a task, or for a reminder that repeats', 'Set a single reminder, or a goal.')
        WHERE v_set.is_task OR v_set.every IS NOT NULL;
        PERFORM hexis.fail('refused', 'that is in quiet hours', 'Choose a time by day.') WHERE hexis.is_quiet_at(v_set.next_at);
        PERFORM hexis.fail('refused', format('a reminder that nobody asked for must be %s hours from now, and from any other', hexis.setting('heartbeat.cooldown_hours')),
                           'Choose another time. list_reminders shows those that are set.')
        WHERE v_set.next_at < hexis.now() + v_cooldown OR EXISTS (
            SELECT FROM hexis.reminders
            WHERE scope = v_set.scope AND key <> v_set.key AND NOT is_task AND next_at > v_set.next_at - v_cooldown AND next_at < v_set.next_at + v_cooldown);
    END IF;
    INSERT INTO hexis.reminder_sources (reminder_key, memory_key)
    SELECT v_set.key, m.key FROM hexis.beat_sources AS s JOIN hexis.memories AS m ON m.key = s.memory_key
    WHERE s.beat_id = v_beat_id AND m.scope = v_set.scope AND hexis.overlaps(hexis.term_set(v_set.content), hexis.term_set(m.content));
END $$;

-- Goals

CREATE OR REPLACE FUNCTION hexis.cap_active_goals() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    v_scope text := (SELECT scope FROM hexis.memories WHERE key = NEW.memory_key);
    v_cap   int := hexis.setting_number('goals.max_active');
BEGIN
    PERFORM pg_advisory_xact_lock('hexis.goals'::regclass::int, hashtext(v_scope));
    IF (SELECT count(*) FROM hexis.goals AS g JOIN hexis.memories AS m ON m.key = g.memory_key
        WHERE m.scope = v_scope AND m.type = 'goal' AND m.archived_at IS NULL AND g.priority = 'active') >= v_cap THEN
        PERFORM hexis.fail('refused', format('the most goals that may be active at once is %s (goals.max_active)', v_cap),
                           'Queue this one, or complete or queue another first.');
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER cap_active_goals BEFORE UPDATE OF priority ON hexis.goals
FOR EACH ROW WHEN (NEW.priority = 'active' AND OLD.priority <> 'active') EXECUTE FUNCTION hexis.cap_active_goals();

-- Thinking

CREATE OR REPLACE FUNCTION hexis.resolve_ids(p_references text[]) RETURNS uuid[]
LANGUAGE sql STABLE AS $$ SELECT ARRAY(SELECT DISTINCT hexis.resolve_id(reference) FROM unnest(p_references[:50]) AS reference) $$;

CREATE OR REPLACE FUNCTION hexis.synthesize(p_content text, p_sources uuid[]) RETURNS uuid
LANGUAGE sql AS $$
    SELECT hexis.fail('invalid', 'a synthesis draws on two memories or more', 'Give their ids as sources, or use remember.')
    WHERE cardinality(p_sources) < 2;

    SELECT public.remember(p_content, p_options => jsonb_build_object('derived_from', p_sources, 'confidence', 0.6));
$$;

-- Deletes neither memory. Unless both hold, p_other is superseded now, and recall as of an earlier time still finds it.
CREATE OR REPLACE FUNCTION hexis.resolve_contradiction(p_keep uuid, p_other uuid, p_both_hold boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_keep  bigint := hexis.writable_key(p_keep);
    v_other hexis.memories := hexis.lock_memory(p_other);
BEGIN
    IF v_keep = v_other.key THEN
        PERFORM hexis.fail('invalid', 'a memory cannot contradict itself', 'Give two different ids.');
    ELSIF p_both_hold THEN
        DELETE FROM hexis.edges WHERE type = 'CONTRADICTS' AND (from_key, to_key) IN ((v_keep, v_other.key), (v_other.key, v_keep));
        PERFORM hexis.connect(v_keep, v_other.key, 'ASSOCIATED');
    ELSIF (SELECT hexis.status(m, hexis.now()) <> 'active' FROM hexis.memories AS m WHERE key = v_keep) THEN
        PERFORM hexis.fail('refused', 'the memory to keep is no longer current', 'Recall the subject again.');
    ELSE
        PERFORM hexis.supersede(v_other, v_keep, greatest(hexis.now(), v_other.valid_from));
    END IF;
END $$;

-- Beliefs

CREATE OR REPLACE FUNCTION hexis.is_core_belief(p_memory hexis.memories) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT p_memory.scope = 'self' AND p_memory.type = 'worldview'
       AND coalesce(p_memory.metadata -> 'stability' >= hexis.setting('beliefs.core_stability'), false)
$$;

-- Why a core belief may not change yet, or NULL if it may.
CREATE OR REPLACE FUNCTION hexis.belief_obstacle(p_key bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('a core belief changes only after reflection in %s beats over %s days, each with new evidence, and this has had %s over %s days',
                  hexis.setting('beliefs.reflections'), hexis.setting('beliefs.reflection_days'), beats, trim_scale(trunc(days, 1)))
    FROM (SELECT count(DISTINCT beat_id), coalesce(extract(epoch FROM max(reflected_at) - min(reflected_at)) / 86400, 0)
          FROM hexis.belief_reflections WHERE belief_key = p_key) AS effort (beats, days)
    WHERE beats < hexis.setting_number('beliefs.reflections') OR days < hexis.setting_number('beliefs.reflection_days')
$$;

CREATE OR REPLACE FUNCTION hexis.guard_core_belief() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    -- A boundary has a stricter guard of its own.
    IF hexis.is_core_belief(OLD) AND NOT hexis.is_boundary(OLD) THEN
        PERFORM hexis.fail('refused', coalesce(obstacle, 'a core belief changes only by the heartbeat''s action maintain'),
                           'The heartbeat can reflect on it, and the user can change it with `hexis revise`.')
        FROM hexis.belief_obstacle(OLD.key) AS obstacle
        WHERE obstacle IS NOT NULL OR current_setting('hexis.maintained_key', true) IS DISTINCT FROM OLD.key::text;
    END IF;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER guard_core_belief BEFORE UPDATE OF content, metadata, importance, archived_at, valid_until ON hexis.memories
FOR EACH ROW WHEN (OLD.scope = 'self' AND current_setting('hexis.by_model', true) = 'on') EXECUTE FUNCTION hexis.guard_core_belief();

-- Stores an insight in the heartbeat's scope. Evidence counts once, and never if it is the agent's own words.
CREATE OR REPLACE FUNCTION hexis.reflect(p_insight text, p_belief uuid, p_evidence uuid[], OUT id uuid, OUT standing text)
LANGUAGE plpgsql AS $$
DECLARE
    v_beat_id bigint := hexis.acting_beat();
    v_belief  hexis.memories;
BEGIN
    PERFORM hexis.open_own_scopes();
    IF p_belief IS NOT NULL THEN
        v_belief := hexis.lock_memory(p_belief, p_exclusive => false);
        INSERT INTO hexis.belief_reflections (belief_key, evidence_key, beat_id)
        SELECT v_belief.key, m.key, v_beat_id
        FROM hexis.memories AS m
        WHERE m.id = ANY (p_evidence) AND m.key <> v_belief.key AND m.scope = 'default' AND hexis.status(m, hexis.now()) = 'active'
          AND m.source ->> 'kind' IS DISTINCT FROM 'heartbeat' AND m.source ->> 'role' IS DISTINCT FROM 'assistant'
        ON CONFLICT DO NOTHING;
        IF NOT FOUND THEN
            PERFORM hexis.fail('refused', 'there is no new evidence on this belief',
                               'Give the ids of memories that you have not yet weighed against it, and did not write yourself.');
        END IF;
        standing := coalesce(CASE WHEN hexis.is_core_belief(v_belief) THEN hexis.belief_obstacle(v_belief.key) END, 'maintain may now change it');
    END IF;
    id := public.remember(p_insight, 'strategic', 'heartbeat', p_thread => 'beat-' || v_beat_id);
END $$;

-- Every chat reads the scope self, so a belief must not leak the owner's memories. Returns the new words that would: the
-- user's name, any word of a memory that the beat saw or weighed, and a name or number from any of the owner's memories.
CREATE OR REPLACE FUNCTION hexis.private_words(p_belief hexis.memories, p_content text) RETURNS text
LANGUAGE sql STABLE AS $$
    WITH seen AS (
        SELECT unnest(terms) AS term_key FROM hexis.memory_terms
        WHERE memory_key IN (SELECT memory_key FROM hexis.beat_sources WHERE beat_id = hexis.acting_beat()
                             UNION SELECT evidence_key FROM hexis.belief_reflections WHERE belief_key = p_belief.key
                             UNION SELECT key FROM hexis.memories WHERE scope = 'default' AND expires_at IS NOT NULL)
    ), added AS (
        SELECT word, place, term, hexis.term_key('default', term) AS term_key
        FROM regexp_split_to_table(p_content, '\s+') WITH ORDINALITY AS cut (word, place), unnest(hexis.term_set(word, 'default')) AS term
        WHERE term NOT IN (SELECT unnest(hexis.term_set(concat_ws(' ', hexis.filler_words(), hexis.setting_text('agent.name'), 'user', p_belief.content), 'default')))
    )
    SELECT string_agg(DISTINCT btrim(word, '.,;:!?"()'), ', ')
    FROM added
    WHERE term_key IN (TABLE seen) OR term = ANY (hexis.term_set(hexis.setting_text('user.name'), 'default'))
       OR word COLLATE pg_c_utf8 ~ CASE place WHEN 1 THEN '\d' ELSE '[[:upper:]\d]' END AND EXISTS (SELECT FROM hexis.postings WHERE term = term_key)
$$;

-- Revises a belief or a memory. The old words stay as a version, with the reason.
CREATE OR REPLACE FUNCTION hexis.maintain(p_id uuid, p_content text, p_reason text) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    v_key bigint := hexis.readable_key(p_id);
    v_old hexis.memories := (SELECT m FROM hexis.memories AS m WHERE key = v_key);
    v_id  uuid;
BEGIN
    PERFORM hexis.open_own_scopes(), set_config('hexis.maintained_key', v_key::text, true);
    v_id := public.revise(p_id, p_content, hexis.check_text('the reason', p_reason));
    PERFORM set_config('hexis.maintained_key', '', true);
    -- Check this after revising, so that revise's more important refusals come first. Failing here rolls the revision back.
    PERFORM hexis.fail('refused', format('everyone you talk to can read your beliefs, and this has words from private memories: %s', words),
                       'State the belief in general terms. Keep the particulars with remember or reflect.')
    FROM hexis.private_words(v_old, p_content) AS words
    WHERE v_old.scope = 'self' AND words IS NOT NULL;
    DELETE FROM hexis.belief_reflections WHERE belief_key = v_key;
    RETURN v_id;
END $$;
