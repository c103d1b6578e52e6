-- The days that a text names: "on 8 May 2023", "in March", "last week", "3 days ago". Both queries (recall/330_question.sql)
-- and memories (253_happened.sql) are read with these. They read English and numeric dates, and 251_time_words.sql puts other
-- languages into English. A date such as 03/04/2024 is ambiguous, and counts as its year.

-- A text in the form that the functions below take, or NULL if one cheap test shows that it names no time. p_english is
-- what hexis.translate_times made of it.
CREATE OR REPLACE FUNCTION hexis.date_text(p_text text, p_english text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_text text COLLATE "C" := coalesce(p_english || ', ', '') || lower(hexis.unify(left(p_text, 2000)) COLLATE "C");
BEGIN
    RETURN CASE WHEN v_text ~ '\d\d|day|night|week|month|year|tomorrow|this |last|latest|previous|recent| off|\m(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)'
                THEN regexp_replace(v_text, '\s+', ' ', 'g') END;
END $$;

CREATE OR REPLACE FUNCTION hexis.in_zone(p_days tsrange, p_zone text) RETURNS tstzrange
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_days IS NOT NULL THEN tstzrange(lower(p_days) AT TIME ZONE p_zone, upper(p_days) AT TIME ZONE p_zone) END
$$;

CREATE OR REPLACE FUNCTION hexis.month_number(p_name text) RETURNS int
LANGUAGE sql IMMUTABLE AS $$
    SELECT array_position('{jan,feb,mar,apr,may,jun,jul,aug,sep,oct,nov,dec}'::text[], left(p_name, 3))
$$;

-- A month or a day. With no year it is the latest that has begun; a day that the month lacks gives NULL.
CREATE OR REPLACE FUNCTION hexis.calendar_span(p_year int, p_month int, p_day int, p_today date) RETURNS tsrange
LANGUAGE sql IMMUTABLE AS $$
    SELECT tsrange(first_day, first_day + CASE WHEN p_day IS NULL THEN interval '1 month' ELSE '1 day' END)
    FROM unnest(CASE WHEN p_year IS NULL THEN ARRAY[date_part('year', p_today), date_part('year', p_today) - 1]::int[] ELSE ARRAY[p_year] END) AS year,
         LATERAL (SELECT make_date(nullif(year, 0), p_month, 1) + coalesce(p_day, 1) - 1) AS span (first_day)
    WHERE date_part('month', first_day) = p_month AND (p_year IS NOT NULL OR first_day <= p_today)
    ORDER BY first_day DESC
    LIMIT 1
$$;

-- A date in digits: 2026-07-25, 2026/07/25, 2026-07, or 25/07/2026 where only one order of day and month is possible.
CREATE OR REPLACE FUNCTION hexis.numeric_date(p_text text, p_today date) RETURNS tsrange
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_part int[] := regexp_match(p_text, '\m((?:19|20)\d\d)(?:-(0[1-9]|1[0-2])(?:-([0-3]\d))?|[/.](0?[1-9]|1[0-2])[/.]([0-3]?\d))(?!\d)');
BEGIN
    IF v_part IS NOT NULL THEN
        RETURN hexis.calendar_span(v_part[1], coalesce(v_part[2], v_part[4]), coalesce(v_part[3], v_part[5]), p_today);
    END IF;
    v_part := regexp_match(p_text, '\m([0-3]?\d)[-/.]([0-3]?\d)[-/.]((?:19|20)\d\d)\M');
    RETURN CASE WHEN least(v_part[1], v_part[2]) BETWEEN 1 AND 12 AND (v_part[1] = v_part[2] OR greatest(v_part[1], v_part[2]) > 12)
                THEN hexis.calendar_span(v_part[3], least(v_part[1], v_part[2]), greatest(v_part[1], v_part[2]), p_today) END;
END $$;

-- A date with the name of a month. With no year it is the latest that has begun, or with p_ahead the next.
CREATE OR REPLACE FUNCTION hexis.written_date(p_text text, p_today date, p_ahead boolean DEFAULT false) RETURNS tsrange
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    c_month CONSTANT text := '(january|february|march|april|may|june|july|august|september|october|november|december|'
                             'jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec)\M\.?';
    c_day   CONSTANT text := '([0-3]?\d)(?:st|nd|rd|th)?\M';
    c_year  CONSTANT text := ',? ?(?:of )?((?:19|20)\d\d|(?:last|this|next) year)\M';
    v_year  int := date_part('year', p_today);
    v_part  text[];  -- the month, the day and the year
    v_days  tsrange;
BEGIN
    IF p_text !~ ('\m' || c_month) THEN
        RETURN NULL;
    END IF;
    v_part := regexp_match(p_text, '\m' || c_day || ' (?:of )?' || c_month || '(?:' || c_year || ')?');
    -- "May" and "march" are also verbs, so a month alone needs a word before it.
    v_part := coalesce(CASE WHEN v_part IS NOT NULL THEN ARRAY[v_part[2], v_part[1], v_part[3]] END,
                       regexp_match(p_text, '\m' || c_month || ' (?:the )?' || c_day || '(?:' || c_year || ')?'),
                       regexp_match(p_text, '\m' || c_month || '()' || c_year),
                       regexp_match(p_text, '\m(?:in|during|last|this|next|early|late|mid|of)[ -]' || c_month || '()'));
    IF v_part IS NULL THEN
        RETURN NULL;
    END IF;
    v_days := hexis.calendar_span(
        CASE WHEN v_part[3] LIKE '%year' THEN v_year + array_position('{last,this,next}'::text[], left(v_part[3], 4) COLLATE "default") - 2
             WHEN v_part[3] IS NOT NULL THEN v_part[3]::int
             WHEN strpos(p_text, 'this ' || v_part[1]) > 0 THEN v_year END,
        hexis.month_number(v_part[1]), nullif(v_part[2], '')::int, p_today);
    IF v_part[3] IS NULL AND upper(v_days) <= p_today AND (p_ahead OR strpos(p_text, 'next ' || v_part[1]) > 0) THEN
        RETURN hexis.calendar_span(date_part('year', lower(v_days))::int + 1, hexis.month_number(v_part[1]), nullif(v_part[2], '')::int, p_today);
    END IF;
    RETURN CASE WHEN v_part[2] <> '' OR v_days IS NULL THEN v_days
                WHEN p_text LIKE '%last day of%' THEN tsrange(upper(v_days) - interval '1 day', upper(v_days))
                WHEN p_text LIKE ANY ('{"%last week of%", "%last weekend of%", "%end of%"}') THEN tsrange(upper(v_days) - interval '8 days', upper(v_days))
                WHEN p_text LIKE ANY ('{"%first week of%", "%first weekend of%", "%start of%"}') THEN tsrange(lower(v_days), lower(v_days) + interval '8 days')
                ELSE v_days END;
END $$;

-- The calendar day, week (from Monday), month or year that lies p_back of them before today's.
CREATE OR REPLACE FUNCTION hexis.span_before(p_unit text, p_back int, p_today date) RETURNS tsrange
LANGUAGE sql STABLE AS $$
    SELECT tsrange(date_trunc(p_unit, p_today::timestamp) - p_back * unit, date_trunc(p_unit, p_today::timestamp) - (p_back - 1) * unit)
    FROM (SELECT ('1 ' || p_unit)::interval) AS one (unit)
$$;

-- "Three days ago", "the past two weeks" or "in ten days". With p_exact, or with "today" after it, a number of weeks
-- means that very day and not its calendar week.
CREATE OR REPLACE FUNCTION hexis.counted_date(p_text text, p_today date, p_exact boolean) RETURNS tsrange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_numbers CONSTANT text[] := '{one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen, fifteen,
                                   sixteen, seventeen, eighteen, nineteen, twenty}';
    v_part    text[];
    v_count   int;
BEGIN
    FOR v_part IN
        SELECT regexp_matches(p_text, '\m(?:(last|past|in) )?(\d{1,3}|a|few|couple of|couple|' || array_to_string(c_numbers, '|') ||
                                      ') (day|week|fortnight|month|year)s?( ago| back)?( today)?\M', 'g')
    LOOP
        CONTINUE WHEN v_part[4] IS NULL AND (v_part[1] IS NULL OR v_part[1] = 'in' AND NOT p_exact);
        v_count := coalesce(array_position(c_numbers, v_part[2] COLLATE "default"),
                            CASE WHEN v_part[2] = 'a' THEN 1 WHEN v_part[2] LIKE 'couple%' THEN 2 WHEN v_part[2] = 'few' THEN 3 ELSE v_part[2]::int END);
        IF v_part[3] = 'fortnight' THEN
            v_part[3] := 'week';
            v_count := 2 * v_count;
        END IF;
        RETURN CASE
            WHEN v_part[4] IS NULL AND v_part[1] <> 'in' THEN tsrange(p_today - (v_count || ' ' || v_part[3])::interval, p_today + 1)
            WHEN v_part[4] IS NULL THEN hexis.span_before('day', 0, (p_today + (v_count || ' ' || v_part[3])::interval)::date)
            WHEN v_part[5] IS NOT NULL OR p_exact AND v_part[3] = 'week' AND v_part[2] <> 'few'
                THEN hexis.span_before('day', 0, (p_today - (v_count || ' ' || v_part[3])::interval)::date)
            ELSE hexis.span_before(v_part[3], v_count, p_today) END;
    END LOOP;
    RETURN NULL;
END $$;

-- "Yesterday", "last week", "this Friday" or "on Monday". A weekday by itself is the latest one, or with p_ahead the next.
CREATE OR REPLACE FUNCTION hexis.relative_date(p_text text, p_today date, p_ahead boolean DEFAULT false) RETURNS tsrange
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_weekdays CONSTANT text[] := '{monday,tuesday,wednesday,thursday,friday,saturday,sunday}';
    c_weekday  CONSTANT text := array_to_string(c_weekdays, '|');
    v_text     text := ' ' || translate(p_text, ',.!?;:''’()"', '           ') || ' ';
    v_part     text[] := regexp_match(p_text, '(?:\m(last|past|previous|this|next|coming|on|the|every|each|a) |^|\m(?=[a-z]+day))(week|month|year|weekend|' || c_weekday || ')\M');
    v_weekday  int := array_position(c_weekdays, v_part[2] COLLATE "default");
    v_from_now int := v_weekday - date_part('isodow', p_today)::int;
    v_back     int := CASE WHEN v_part[1] = 'this' THEN 0 WHEN v_part[1] IN ('next', 'coming') THEN -1 WHEN v_part[1] IN ('last', 'past', 'previous') THEN 1 END;
BEGIN
    RETURN CASE
        WHEN v_text LIKE '% day before yesterday %' THEN hexis.span_before('day', 2, p_today)
        WHEN v_text LIKE '% day after tomorrow %' THEN hexis.span_before('day', -2, p_today)
        WHEN v_text LIKE ANY ('{"% yesterday %", "% last night %"}') THEN hexis.span_before('day', 1, p_today)
        WHEN v_text LIKE '% tomorrow %' THEN hexis.span_before('day', -1, p_today)
        WHEN v_text LIKE ANY ('{"% today %", "% tonight %", "% this morning %", "% this afternoon %", "% this evening %"}')
            THEN hexis.span_before('day', 0, p_today)
        WHEN v_part[1] IN ('every', 'each', 'a') THEN NULL
        WHEN v_part[2] = 'weekend' THEN (
            SELECT tsrange(monday - interval '2 days', monday)
            FROM lower(hexis.span_before('week', CASE WHEN v_back < 1 OR v_back IS NULL AND p_ahead THEN -1 ELSE 0 END, p_today)) AS monday)
        WHEN v_weekday IS NOT NULL THEN hexis.span_before('day', CASE
            WHEN v_back = 0 THEN -v_from_now
            WHEN v_back = -1 OR v_back IS NULL AND p_ahead THEN -(1 + (v_from_now + 6) % 7)
            ELSE 1 + (6 - v_from_now) % 7 END, p_today)
        WHEN v_part[1] = 'past' THEN tsrange(p_today - ('1 ' || v_part[2])::interval, p_today + 1)
        WHEN v_back IS NOT NULL THEN hexis.span_before(v_part[2], v_back, p_today)
    END;
END $$;

-- A number that looks like a year may be a model or a budget, so it is the last thing to try. p_after is what must come
-- before it.
CREATE OR REPLACE FUNCTION hexis.written_year(p_text text, p_after text) RETURNS tsrange
LANGUAGE sql IMMUTABLE AS $$
    SELECT tsrange(make_date(year::int, 1, 1), make_date(year::int + 1, 1, 1))
    FROM regexp_match(p_text, '\m' || p_after || '((?:19|20)\d\d)\M') AS found, unnest(found) AS year
$$;

-- The days that a sentence of a memory tells of. With p_ahead it speaks of the future.
CREATE OR REPLACE FUNCTION hexis.told_days(p_text text, p_said_on date, p_ahead boolean) RETURNS tsrange
LANGUAGE plpgsql STABLE AS $$
BEGIN
    -- "In two weeks" is a date only in the future tense. Otherwise it is how long something took.
    RETURN coalesce(hexis.numeric_date(p_text, p_said_on), hexis.written_date(p_text, p_said_on, p_ahead),
                    hexis.counted_date(CASE WHEN p_ahead THEN p_text ELSE replace(p_text, 'in ', '') END, p_said_on, true),
                    hexis.relative_date(p_text, p_said_on, p_ahead), hexis.written_year(p_text, 'in '));
END $$;
