-- Reading what a user or a model typed: the id of a memory, and a date or time. Every surface uses these.

-- The id that a reference stands for: a whole id, or its first eight digits, which are cheaper for a model to copy.
CREATE OR REPLACE FUNCTION hexis.resolve_id(p_reference text) RETURNS uuid
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_digits text := translate(lower(p_reference), '-#[] ', '');
    v_first  uuid;
    v_last   uuid;
    v_ids    uuid[];
BEGIN
    IF v_digits !~ '^[0-9a-f]{8,32}$' THEN
        PERFORM hexis.fail('invalid', format('%s is not the id of a memory', hexis.shown(p_reference)),
                           'Recall it first, and use the id that comes back.');
    END IF;
    v_first := rpad(v_digits, 32, '0');
    v_last := rpad(v_digits, 32, 'f');
    v_ids := ARRAY(
        SELECT id FROM hexis.memories WHERE id BETWEEN v_first AND v_last AND hexis.can_read(scope)
        UNION
        SELECT m.id FROM hexis.versions AS v JOIN hexis.memories AS m ON m.key = v.memory_key
        WHERE v.id BETWEEN v_first AND v_last AND hexis.can_read(m.scope));
    IF cardinality(v_ids) <> 1 THEN
        PERFORM hexis.fail('not_found', format('%s has the id %s', CASE WHEN v_ids = '{}' THEN 'no memory' ELSE 'more than one memory' END, p_reference),
                           'Recall it first, and use the whole id that comes back.');
    END IF;
    RETURN v_ids[1];
END $$;

-- Those of p_ids that are memories' or reminders', and that their first eight digits name without doubt.
CREATE OR REPLACE FUNCTION hexis.shortenable_ids(p_ids uuid[]) RETURNS uuid[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT given
        FROM unnest(p_ids) AS given,
             LATERAL (SELECT rpad(left(given::text, 8), 32, '0')::uuid, rpad(left(given::text, 8), 32, 'f')::uuid) AS alike (first, last)
        WHERE ARRAY[given] = ARRAY(SELECT id FROM hexis.memories WHERE id BETWEEN first AND last
                                   UNION SELECT id FROM hexis.versions WHERE id BETWEEN first AND last
                                   UNION SELECT id FROM hexis.reminders WHERE id BETWEEN first AND last))
$$;

-- Reads a month, a date or a time in ISO 8601, with T or a space before the time. Without an offset it is in the scope's
-- zone. A month or a date means its first instant, and empty text means no time.
CREATE OR REPLACE FUNCTION hexis.user_time(p_text text, p_scope text DEFAULT NULL) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- The month, the day, the time and the offset.
    v_parts text[] := regexp_match(p_text, '^(\d{4}-\d\d)(?:(-\d\d)(?:[T ](\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?)(Z|[+-]\d\d(?::?\d\d)?)?)?)?$');
    v_whole text := v_parts[1] || concat(coalesce(v_parts[2], '-01'), ' ', replace(v_parts[3], ',', '.'), v_parts[4]);
    v_time  timestamptz;
BEGIN
    IF v_parts IS NULL AND p_text <> '' THEN
        PERFORM hexis.fail('invalid', format('%s is not a date or time', hexis.shown(p_text)),
                           'Write it as 2025-03-31, 2025-03-31T14:30 or 2025-03-31T14:30:00+01:00.');
    END IF;
    v_time := CASE WHEN v_parts[4] IS NULL THEN v_whole::timestamp AT TIME ZONE hexis.time_zone(p_scope) ELSE v_whole::timestamptz END;
    -- 9999-12-31 is how people write "never". West of Greenwich it ends in a year that JSON's times cannot hold.
    RETURN CASE WHEN v_time >= '10000-01-01Z' THEN '9999-12-31 23:59:59Z' ELSE v_time END;
END $$;

-- user_time for a deadline: a month or a date means its last second, because nothing is late before then.
CREATE OR REPLACE FUNCTION hexis.user_deadline(p_text text, p_scope text DEFAULT NULL) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT hexis.user_time(CASE
        WHEN p_text ~ '^\d{4}-\d\d$' THEN to_char((p_text || '-01')::date + interval '1 month -1 second', 'YYYY-MM-DD HH24:MI:SS')
        ELSE regexp_replace(p_text, '^\d{4}-\d\d-\d\d$', '\&T23:59:59') END, p_scope)
$$;

-- user_time for as-of: a month or a date means its last instant, so that what happened during it is included.
CREATE OR REPLACE FUNCTION hexis.user_as_of(p_text text, p_scope text DEFAULT NULL) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT hexis.user_deadline(p_text, p_scope) + CASE WHEN length(p_text) <= 10 THEN interval '0.999999 seconds' ELSE '0' END
$$;
