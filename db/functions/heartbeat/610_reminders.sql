-- Reminders, which are sent to the user, and tasks, which are given to the next beat.
--
-- A schedule is a first time on the user's clock (`anchor`), and perhaps a period. Every occurrence is counted from the
-- anchor, so that 09:00 stays 09:00 across daylight saving, and the 31st comes back after February. However many
-- occurrences were missed, only one fires, and it replaces any earlier message that is still undelivered.

-- The first occurrence after p_after, or NULL. A period of hours is elapsed time; any other is on the calendar.
CREATE OR REPLACE FUNCTION hexis.next_occurrence(p_reminder hexis.reminders, p_after timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_first timestamptz := p_reminder.anchor AT TIME ZONE p_reminder.zone;
    v_every interval := p_reminder.every;
    v_from  int;
BEGIN
    IF v_every IS NULL THEN
        RETURN CASE WHEN v_first > p_after THEN v_first END;
    END IF;
    -- Estimate how many periods have passed, erring low: Postgres counts a month as 30 days, but it may have 31.
    v_from := greatest(0, floor(extract(epoch FROM p_after - v_first) / extract(epoch FROM v_every)
                                * CASE WHEN v_every >= '28 days' THEN 30.0 / 31 ELSE 1 END) - 1);
    RETURN (
        SELECT at
        FROM generate_series(v_from, v_from + 2100) AS n,  -- more than a week of 5-minute periods, to reach any weekday
             LATERAL (SELECT CASE WHEN date_trunc('day', v_every) = '0' THEN v_first + n * v_every
                                  ELSE (p_reminder.anchor + n * v_every) AT TIME ZONE p_reminder.zone END) AS occurrence (at)
        WHERE at > p_after AND coalesce(extract(isodow FROM at AT TIME ZONE p_reminder.zone) = ANY (p_reminder.weekdays), true)
        ORDER BY n
        LIMIT 1);
END $$;

CREATE OR REPLACE FUNCTION hexis.to_period(p_text text) RETURNS interval
LANGUAGE plpgsql AS $$
DECLARE
    v_parts text[] := regexp_match(lower(p_text), '^\s*([1-9]\d{0,2})?\s*(minute|hour|day|week|month|year)s?\s*$');
    v_every interval := (coalesce(v_parts[1], '1') || ' ' || v_parts[2])::interval;
BEGIN
    IF p_text IS NOT NULL AND (v_every >= '5 minutes') IS NOT TRUE THEN
        PERFORM hexis.fail('invalid', format('%s is not a period of 5 minutes or more', hexis.shown(p_text)),
                           'Give one such as "day", "2 weeks" or "6 hours".');
    END IF;
    RETURN v_every;
END $$;

CREATE OR REPLACE FUNCTION hexis.weekday_names() RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT '{mon,tue,wed,thu,fri,sat,sun}'::text[] $$;

CREATE OR REPLACE FUNCTION hexis.to_weekdays(p_names jsonb) RETURNS int[]
LANGUAGE plpgsql AS $$
DECLARE
    v_days int[] := ARRAY(SELECT array_position(hexis.weekday_names(), left(lower(name), 3)) FROM jsonb_array_elements_text(p_names) AS name);
BEGIN
    IF array_position(v_days, NULL) IS NOT NULL THEN
        PERFORM hexis.fail('invalid', format('%s is not a list of weekdays', left(p_names::text, 60)), 'Give one such as ["mon", "thu"].');
    END IF;
    RETURN nullif(v_days, '{}');
END $$;

CREATE OR REPLACE FUNCTION public.create_reminder(
    p_content text, p_at timestamptz, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}'
) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    c_limit   CONSTANT int := 1000;
    v_options jsonb := hexis.check_keys('options', p_options, '{"every": "string", "weekdays": "array", "task": "boolean", "cites": "ids"}');
    v_new     hexis.reminders;
BEGIN
    v_new.scope := hexis.check_writable(p_scope);
    v_new.content := hexis.check_text('the reminder', p_content, 8192);
    v_new.is_task := coalesce((v_options -> 'task')::boolean, false);
    v_new.weekdays := hexis.to_weekdays(v_options -> 'weekdays');
    v_new.every := coalesce(hexis.to_period(v_options ->> 'every'), CASE WHEN v_new.weekdays IS NOT NULL THEN interval '1 day' END);
    -- "Every week on Monday and Thursday" means both days.
    v_new.every := CASE WHEN v_new.weekdays IS NOT NULL AND v_new.every = '7 days' THEN interval '1 day' ELSE v_new.every END;
    v_new.zone := hexis.time_zone(v_new.scope);
    v_new.anchor := hexis.check_time('the time', p_at) AT TIME ZONE v_new.zone;
    -- Keep a one-off time as it was given. Going through local time would be ambiguous in the hour that the clocks repeat.
    v_new.next_at := CASE WHEN v_new.every IS NOT NULL THEN hexis.next_occurrence(v_new, hexis.now()) WHEN p_at > hexis.now() THEN p_at END;

    IF v_new.next_at IS NULL THEN
        PERFORM hexis.fail('invalid', 'that time has passed, or never comes', format('It is now %s.', hexis.local_time(hexis.now(), v_new.scope)));
    ELSIF v_new.is_task AND p_scope <> 'default' THEN
        PERFORM hexis.fail('forbidden', 'only the owner can give the heartbeat a task', 'Set a reminder instead.');
    ELSIF (SELECT count(*) FROM hexis.reminders WHERE scope = p_scope AND next_at IS NOT NULL) >= c_limit THEN
        PERFORM hexis.fail('refused', format('this scope has %s reminders, which is the limit', c_limit), 'Cancel some first.');
    END IF;

    INSERT INTO hexis.reminders (scope, content, is_task, weekdays, every, zone, anchor, next_at)
    VALUES (v_new.scope, v_new.content, v_new.is_task, v_new.weekdays, v_new.every, v_new.zone, v_new.anchor, v_new.next_at)
    RETURNING * INTO v_new;
    INSERT INTO hexis.reminder_sources (reminder_key, memory_key)
    SELECT DISTINCT v_new.key, hexis.readable_key(id::uuid) FROM jsonb_array_elements_text(v_options -> 'cites') AS id;
    RETURN v_new.id;
END $$;
COMMENT ON FUNCTION public.create_reminder IS
    'Sets a reminder, which goes to the outbox at its time, and returns its id. Options: every (a period such as "day" or "2 weeks", kept by the user''s clock), weekdays (such as ["mon", "thu"]), task (the heartbeat is to do it instead), cites (ids of the memories that it quotes, with which it is erased).';

-- The memories that a reminder set in chat should cite: the user's message, and any shown memory whose words it has.
CREATE OR REPLACE FUNCTION hexis.quoted_in_turn(p_turn uuid, p_text text) RETURNS uuid[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce(array_agg(DISTINCT m.id), '{}')
    FROM hexis.messages AS asked
    JOIN hexis.messages AS step ON step.thread_key = asked.thread_key AND step.turn = asked.seq
    LEFT JOIN hexis.citations AS c ON c.message_key = step.key
    JOIN hexis.memories AS m ON m.key = asked.memory_key
                             OR m.key = c.memory_key AND m.scope <> 'self' AND hexis.overlaps(hexis.term_set(p_text), hexis.term_set(m.content))
    WHERE asked.memory_key = (SELECT key FROM hexis.memories WHERE id = p_turn)
$$;

CREATE OR REPLACE FUNCTION hexis.quoted_by_reminders(p_scope text) RETURNS uuid[]
LANGUAGE sql STABLE AS $$
    SELECT array_agg(DISTINCT m.id)
    FROM hexis.reminders AS r JOIN hexis.reminder_sources AS s ON s.reminder_key = r.key JOIN hexis.memories AS m ON m.key = s.memory_key
    WHERE r.scope = p_scope AND (r.next_at IS NOT NULL OR r.is_due)
$$;

-- The id of the scope's reminder that a reference stands for: its whole id, or the first eight digits.
CREATE OR REPLACE FUNCTION hexis.resolve_reminder(p_reference text, p_scope text) RETURNS uuid
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_digits text := translate(lower(p_reference), '-#[] ', '');
    v_ids    uuid[] := ARRAY(
        SELECT id FROM hexis.reminders
        WHERE scope = p_scope AND (next_at IS NOT NULL OR is_due) AND length(v_digits) >= 8 AND starts_with(replace(id::text, '-', ''), v_digits));
BEGIN
    IF cardinality(v_ids) <> 1 THEN
        PERFORM hexis.fail('not_found', format('%s with the id %s is still to come', CASE WHEN v_ids = '{}' THEN 'no reminder' ELSE 'more than one reminder' END,
                                               hexis.shown(p_reference)), 'List the reminders to find its id.');
    END IF;
    RETURN v_ids[1];
END $$;

CREATE OR REPLACE FUNCTION public.cancel_reminder(p_id uuid) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hexis.reminders SET next_at = NULL, is_due = false WHERE id = p_id AND hexis.can_write(scope) AND (next_at IS NOT NULL OR is_due);
    IF NOT FOUND THEN
        PERFORM hexis.fail('not_found', format('no reminder with the id %s is still to come', coalesce(p_id::text, 'NULL')), 'List the reminders to find its id.');
    END IF;
END $$;
COMMENT ON FUNCTION public.cancel_reminder IS 'Stops a reminder or a task from firing again.';

CREATE OR REPLACE VIEW public.reminders AS
SELECT id, content, is_task, next_at,
       CASE WHEN every IS NOT NULL THEN concat_ws(' on ',
           'every ' || regexp_replace(CASE WHEN every < '1 hour' THEN extract(minute FROM every) || ' minutes'
                                           WHEN date_trunc('day', every) = '0' THEN trim_scale(round(extract(epoch FROM every) / 3600, 2)) || ' hours'
                                           WHEN every = (extract(day FROM every)::int / 7) * interval '7 days' THEN extract(day FROM every)::int / 7 || ' weeks'
                                           ELSE replace(every::text, 'mon', 'month') END, '^1 (\w+?)s?$', '\1'),
           (SELECT string_agg(initcap((hexis.weekday_names())[day]), ', ' ORDER BY day) FROM unnest(weekdays) AS day)) END AS repeats,
       fired_at, is_due, created_at, scope
FROM hexis.reminders
WHERE next_at IS NOT NULL OR is_due;
COMMENT ON VIEW public.reminders IS 'The reminders and tasks that are still to come. Change them with create_reminder and cancel_reminder.';

CREATE OR REPLACE FUNCTION hexis.fire_reminders() RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_now      timestamptz := hexis.now();
    v_reminder hexis.reminders;
BEGIN
    -- When its scope changes time zone, a repeating reminder keeps its local time.
    UPDATE hexis.reminders SET next_at = (next_at AT TIME ZONE zone) AT TIME ZONE hexis.time_zone(scope), zone = hexis.time_zone(scope)
    WHERE next_at IS NOT NULL AND every IS NOT NULL AND zone <> hexis.time_zone(scope);

    FOR v_reminder IN SELECT * FROM hexis.reminders WHERE next_at <= v_now ORDER BY next_at, key FOR NO KEY UPDATE SKIP LOCKED LOOP
        UPDATE hexis.reminders
        SET next_at = CASE WHEN every IS NOT NULL THEN hexis.next_occurrence(v_reminder, v_now) END,
            fired_at = v_now, is_due = is_task, beat_id = NULL
        WHERE key = v_reminder.key;
        IF NOT v_reminder.is_task THEN
            DELETE FROM hexis.outbox WHERE reminder_key = v_reminder.key AND delivered_at IS NULL AND parts_sent = 0;
            PERFORM hexis.post_message('reminder', concat(v_reminder.content, CASE WHEN v_now - v_reminder.next_at > '10 minutes' THEN
                                                          format(' (This was due %s.)', hexis.local_time(v_reminder.next_at, v_reminder.scope)) END),
                                       p_scope => v_reminder.scope, p_reminder_key => v_reminder.key);
        END IF;
    END LOOP;
END $$;
