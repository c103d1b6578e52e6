-- When the thing that a memory tells of happened: its "yesterday" or "two weeks ago", counted from when it was said.

-- The days that the first dated sentence names. Any other day is preferred to the day on which it was said.
CREATE OR REPLACE FUNCTION hexis.happened(p_sentences hexis.sentence[], p_memory hexis.memories) RETURNS tstzrange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_sentence hexis.sentence;
    v_text     text;
    v_zone     text;
    v_said_on  date;
    v_days     tsrange;
    v_found    tsrange;
BEGIN
    FOREACH v_sentence IN ARRAY p_sentences LOOP
        CONTINUE WHEN v_sentence.is_request OR right(rtrim(v_sentence.text), 1) IN ('？', '؟');
        v_text := hexis.date_text(v_sentence.text, (hexis.translate_times(v_sentence.text, p_is_query => false)).english);
        CONTINUE WHEN v_text IS NULL;
        v_zone := hexis.time_zone(p_memory.scope);
        v_said_on := p_memory.occurred_at AT TIME ZONE v_zone;
        v_days := hexis.told_days(v_text, v_said_on, 'tense:future' = ANY (v_sentence.tags) AND NOT v_sentence.words && '{was, were, had, did, went}');
        v_found := coalesce(v_days, v_found);
        EXIT WHEN NOT v_days @> v_said_on::timestamp;
    END LOOP;
    RETURN hexis.in_zone(v_found, v_zone);
END $$;

-- The days as hydrate shows them, such as "Sat 2026-03-07" or "2026-03". NULL if they include the day of p_said_at.
CREATE OR REPLACE FUNCTION hexis.shown_days(p_span tstzrange, p_said_at timestamptz, p_zone text) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN last = first THEN to_char(first, 'Dy YYYY-MM-DD')
                WHEN last - first > 360 THEN to_char(first, 'YYYY')
                WHEN last - first > 26 THEN to_char(first, 'YYYY-MM')
                ELSE to_char(first, 'YYYY-MM-DD') || ' to ' || to_char(last, 'YYYY-MM-DD') END
    FROM (SELECT (lower(p_span) AT TIME ZONE p_zone)::date, (upper(p_span) AT TIME ZONE p_zone)::date - 1) AS days (first, last)
    WHERE NOT p_span @> p_said_at
$$;

-- "Yesterday" depends on the time zone, so a change of zone has maintenance read the scope's dated memories again.
CREATE OR REPLACE FUNCTION hexis.redate_statements(p_scope text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hexis.changes (scope, memory_key)
    SELECT scope, memory_key FROM hexis.statements WHERE scope = p_scope AND happened IS NOT NULL;
END $$;

CREATE OR REPLACE FUNCTION hexis.redate_everything() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hexis.changes (scope, memory_key) SELECT scope, memory_key FROM hexis.statements WHERE happened IS NOT NULL;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER redate_everything AFTER UPDATE OF value ON hexis.settings
FOR EACH ROW WHEN (NEW.key = 'user.time_zone' AND NEW.value IS DISTINCT FROM OLD.value) EXECUTE FUNCTION hexis.redate_everything();
