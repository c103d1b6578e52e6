-- A time to come, as a user or a model types it for a reminder or a deadline.

-- The time of day that matches hexis.coming_time's pattern: the hour, the minutes and "am" or "pm". NULL if there is no such time.
CREATE OR REPLACE FUNCTION hexis.clock_time(p_hour int, p_minute int, p_half text) RETURNS time
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_minute > 59 THEN NULL
                WHEN p_half IS NULL AND p_hour < 24 THEN make_time(p_hour, p_minute, 0)
                WHEN p_hour BETWEEN 1 AND 12 THEN make_time(p_hour % 12 + CASE p_half WHEN 'pm' THEN 12 ELSE 0 END, p_minute, 0) END
$$;

-- The days that a whole text names, or NULL. The readers of 252_dates.sql pass over words that they do not know, which
-- would turn "not friday" into Friday, so the text's form is checked first.
CREATE OR REPLACE FUNCTION hexis.coming_days(p_text text, p_today date) RETURNS tsrange
LANGUAGE sql STABLE AS $$
    SELECT hexis.told_days(p_text, p_today, true)
    WHERE p_text ~ ('^(today|tonight|tomorrow|(the )?day after tomorrow|\d{4}-\d\d-\d\d|(this|next) (week|weekend|month|year)|'
                    '((on|this|next) )?[a-z]+day|in \w+ (day|week|month|year)s?|'
                    '(on )?(\d\d?(st|nd|rd|th)? (of )?[a-z]{3,9}|[a-z]{3,9} \d\d?(st|nd|rd|th)?)(,? \d{4})?)$')
      AND p_text !~ '^(yesterday|in \d{4})'
$$;

-- A typed time in the forms that hexis.coming_time reads: the day before the clock, and no short forms. A part of the day
-- becomes an hour within it, or says which half of the day an hour is in.
CREATE OR REPLACE FUNCTION hexis.plain_time(p_text text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_text text COLLATE "C" := btrim(regexp_replace(lower(left(p_text, 100) COLLATE "C"), '\s+', ' ', 'g'));
    v_rule record;
BEGIN
    FOR v_rule IN
        SELECT * FROM (VALUES
            ('^in half an hour$', 'in 30 minutes'), ('^in (\d+) ?(m|mins?)$', 'in \1 minutes'), ('^in (\d+) ?(h|hrs?)$', 'in \1 hours'),
            ('\m(mon|fri|sun)\M', '\1day'), ('\mtues?\M', 'tuesday'), ('\mwed\M', 'wednesday'), ('\mthu(rs?)?\M', 'thursday'), ('\msat\M', 'saturday'),
            ('\m(noon|midday)\M', '12:00'), ('^(?:at )?(\d\d?(?::\d\d)? ?[ap]m|\d\d?:\d\d),? (?![ap]m$)([a-z].*)$', '\2 \1'),
            ('^this (morning|afternoon|evening)\M', 'today \1'), ('^tonight (?=.*\d)', 'today evening '),
            (' morning (?:at )?(\d\d?(?::\d\d)?)(?: ?am)?$', ' \1am'),
            (' (?:afternoon|evening) (?:at )?((?:[1-9]|1[01])(?::\d\d)?)(?: ?pm)?$', ' \1pm'), (' (?:afternoon|evening) (?:at )?([12]\d:\d\d)$', ' \1'),
            (' morning$', ' 09:00'), (' afternoon$', ' 15:00'), (' evening$', ' 19:00')
        ) AS rules (pattern, replacement)
    LOOP
        v_text := regexp_replace(v_text, v_rule.pattern, v_rule.replacement);
    END LOOP;
    RETURN v_text;
END $$;

-- Reads what hexis.user_time does, and words such as "18:00", "tomorrow at 9am", "next friday" or "in 20 minutes". A time
-- alone is its next occurrence. A day alone is its end if p_is_deadline, and otherwise an hour at which people are awake.
CREATE OR REPLACE FUNCTION hexis.coming_time(p_text text, p_scope text, p_is_deadline boolean DEFAULT false) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_morning CONSTANT time := '09:00';
    c_clock   CONSTANT text := '(?:^|,? )(?:at )?(\d\d?)(?=:\d\d| ?[ap]m)(?::(\d\d))?(?: ?([ap]m))?$';
    v_text    text := hexis.plain_time(p_text);
    v_zone    text := hexis.time_zone(p_scope);
    v_now     timestamp := hexis.now() AT TIME ZONE v_zone;
    v_parts   text[] := regexp_match(v_text, c_clock);
    v_clock   time := hexis.clock_time(v_parts[1]::int, coalesce(v_parts[2]::int, 0), v_parts[3]);
    v_day     text := regexp_replace(v_text, c_clock, '');
    v_days    tsrange;
    v_local   timestamp;
BEGIN
    IF coalesce(p_text, '') = '' OR v_text ~ '^\d{4}-\d\d(-\d\d[t ][-+\d:.,z]+)?$' THEN
        RETURN CASE WHEN p_is_deadline THEN hexis.user_deadline(p_text, p_scope) ELSE hexis.user_time(p_text, p_scope) END;
    ELSIF v_text ~ '^\d{4}-\d\d-\d\d$' THEN
        RETURN CASE WHEN p_is_deadline THEN hexis.user_deadline(v_text, p_scope) ELSE hexis.user_time(v_text || ' ' || c_morning, p_scope) END;
    ELSIF v_text ~ '^in (\d{1,6}|an?) (minute|hour)s?$' THEN
        RETURN hexis.now() + regexp_replace(substr(v_text, 4), '^an? ', '1 ')::interval;
    END IF;

    v_days := CASE WHEN v_day = '' THEN hexis.span_before('day', CASE WHEN v_clock > v_now::time THEN 0 ELSE -1 END, v_now::date)
                   -- On a Friday morning, "Friday at 18:00" is today.
                   WHEN regexp_replace(v_day, '^on ', '') = to_char(v_now, 'FMday') AND (v_clock > v_now::time OR v_clock IS NULL AND p_is_deadline)
                       THEN hexis.span_before('day', 0, v_now::date)
                   ELSE hexis.coming_days(v_day, v_now::date) END;
    IF v_days IS NULL OR v_clock IS NULL AND (v_parts IS NOT NULL OR v_day = '') THEN
        PERFORM hexis.fail('invalid', format('%s is not a date or time', hexis.shown(p_text)),
                           'Write it as 2025-03-31, 2025-03-31T14:30, 18:00, "tomorrow 9am", "next friday" or "in 20 minutes".');
    END IF;
    v_local := CASE WHEN v_clock IS NULL AND p_is_deadline THEN upper(v_days) - interval '1 second'
                    ELSE lower(v_days)::date + coalesce(v_clock, CASE v_day WHEN 'tonight' THEN '20:00' ELSE c_morning END) END;
    RETURN v_local AT TIME ZONE v_zone;
END $$;
