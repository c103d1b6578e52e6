-- What a query asks, besides its words: the time that it names, whether it is about the present, and on which matters.
-- A date only raises the memories near it, so a wrong reading hides nothing.

-- The newest eligible memories in a span of time.
CREATE OR REPLACE FUNCTION hexis.newest_between(p_filter hexis.recall_filter, p_types memory_type[], p_span tstzrange, p_limit int)
RETURNS TABLE (key bigint, occurred_at timestamptz)
LANGUAGE sql STABLE AS $$
    SELECT found.*
    FROM unnest(p_filter.scopes) AS asked (scope), unnest(p_types) AS kind (type),
    LATERAL (
        SELECT m.key, m.occurred_at
        FROM hexis.memories AS m
        WHERE m.scope = asked.scope AND m.type = kind.type AND m.occurred_at >= lower(p_span) AND m.occurred_at < upper(p_span)
          AND hexis.is_eligible(m, p_filter)
        ORDER BY m.occurred_at DESC
        LIMIT p_limit
    ) AS found
    ORDER BY found.occurred_at DESC, found.key DESC
    LIMIT p_limit
$$;

-- A pause of this length ends an episode.
CREATE OR REPLACE FUNCTION hexis.episode_gap() RETURNS interval
LANGUAGE sql IMMUTABLE AS $$ SELECT interval '30 minutes' $$;

-- The time of the latest episode. Memories that the caller excludes, such as the conversation in progress, do not count.
CREATE OR REPLACE FUNCTION hexis.latest_episode(p_filter hexis.recall_filter) RETURNS tstzrange
LANGUAGE sql STABLE AS $$
    SELECT tstzrange(coalesce(max(occurred_at) FILTER (WHERE pause > hexis.episode_gap()), min(occurred_at)), max(occurred_at) + '1 microsecond')
    FROM (
        SELECT occurred_at, occurred_at - lag(occurred_at) OVER (ORDER BY occurred_at) AS pause
        FROM hexis.newest_between(p_filter, '{episodic}',
                                  tstzrange('-infinity', coalesce(p_filter.as_of, p_filter.now) + '1 microsecond'), 200)
    ) AS events
    HAVING count(*) > 0
$$;

-- `fade_days` is how fast nearness halves after the span: people tell of a dated event some days later, but
-- "yesterday" means yesterday. `emphasis` multiplies the signal's weight: a day says more than a year.
CREATE OR REPLACE FUNCTION hexis.named_time(
    p_query text, p_filter hexis.recall_filter, OUT span tstzrange, OUT fade_days float, OUT emphasis float
)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_talk   CONSTANT text := '(discuss|talk|speak|spoke|chat|conversation|session|work(ed|ing)? on)\w*';
    c_latest CONSTANT text := '\m(last|latest|previous|most recent(ly)?) (time we )?' || c_talk || '|\mwe (were )?' || c_talk ||
                              '( about)? (last( time)?|most recently)|\mwe (left|leave) off';
    -- The stems of words that ask about a time and name no subject.
    c_filler CONSTANT text[] := '{discuss, talk, say, said, remind, recap, summar, summaris, rememb, tell, told, pleas, happen, thing, hi, hey,
        get, got, go, went, anyth, someth, event, news, new, day, week, weekend, month, year, ago, last, past, previous, next, yesterday, today,
        tomorrow, night, morn, earli, late, mid, end, first, back, fortnight, coupl, one, two, three, four, five, six, seven, eight, nine, ten,
        eleven, twelv, monday, tuesday, wednesday, thursday, friday, saturday, sunday, januari, februari, march, april, may, june, juli,
        august, septemb, octob, novemb, decemb, jan, feb, mar, apr, jun, jul, aug, sep, sept, oct, nov, dec}';
    v_other  record := hexis.translate_times(p_query, p_is_query => true);
    v_text   text := hexis.date_text(p_query, v_other.english);
    v_zone   text;
    v_today  date;
    v_local  tsrange;
    v_is_all boolean;  -- the time is the whole question
BEGIN
    IF v_text IS NULL THEN
        RETURN;
    END IF;
    v_zone := hexis.time_zone(hexis.leading_scope(p_filter.scopes));
    v_today := coalesce(p_filter.as_of, p_filter.now) AT TIME ZONE v_zone;
    IF v_other.english IS NOT NULL THEN
        v_is_all := hexis.name_no_subject(v_other.rest);
    ELSE
        v_is_all := NOT EXISTS (
            SELECT FROM hexis.terms(regexp_replace(v_text, c_latest, ''), 'english_stem')
            WHERE term <> ALL (c_filler) AND term NOT BETWEEN '0' AND ':');
    END IF;

    v_local := coalesce(hexis.numeric_date(v_text, v_today), hexis.written_date(v_text, v_today));
    fade_days := CASE WHEN v_local IS NULL THEN 0.1 WHEN v_is_all THEN 1 ELSE 4 END;
    v_local := coalesce(v_local, hexis.counted_date(v_text, v_today, false), hexis.relative_date(v_text, v_today));
    -- A date that does not exist, such as 31 February 2020, does not count as its year.
    IF v_local IS NULL AND v_text !~ '\d [a-z]+ (19|20)\d\d' THEN
        v_local := hexis.written_year(v_text, '');
        fade_days := 4;
    END IF;
    -- With no subject, the time must outweigh memories that merely sound like the question.
    IF v_local IS NOT NULL THEN
        span := hexis.in_zone(v_local, v_zone);
        emphasis := CASE WHEN v_is_all THEN 3 ELSE 1 / cbrt(greatest(1, upper(v_local)::date - lower(v_local)::date)) END;
    ELSIF v_text ~ c_latest THEN
        span := hexis.latest_episode(p_filter);
        fade_days := 0.001;
        emphasis := CASE WHEN v_is_all THEN 5 ELSE 0.3 END;
    END IF;
END $$;

-- 1 inside the span, and fading outside it: four times as fast before it as after.
CREATE OR REPLACE FUNCTION hexis.nearness(p_at timestamptz, p_span tstzrange, p_fade_days float) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN p_span IS NULL THEN 0 ELSE greatest(0, 1.01 * 0.5::float ^ least(10, greatest(0,
        4 * date_part('epoch', lower(p_span) - p_at), date_part('epoch', p_at - upper(p_span))) / 86400 / p_fade_days) - 0.01) END
$$;

-- How well a memory's time fits the span: by the days that it tells of, or else by when it was said. A memory that tells
-- of a whole month says little about one day of it.
CREATE OR REPLACE FUNCTION hexis.date_fit(p_said_at timestamptz, p_happened tstzrange, p_span tstzrange, p_fade_days float) RETURNS float
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$  -- plain SQL would be inlined, and set up for every query, dated or not
BEGIN
    RETURN CASE
        WHEN p_span IS NULL THEN 0
        WHEN p_happened IS NULL OR p_fade_days < 0.01 THEN hexis.nearness(p_said_at, p_span, p_fade_days)
        WHEN p_happened && p_span THEN greatest(hexis.nearness(p_said_at, p_span, p_fade_days), cbrt(least(1,
            date_part('epoch', upper(p_span) - lower(p_span)) / greatest(1, date_part('epoch', upper(p_happened) - lower(p_happened))))))
        ELSE 0.8 * greatest(hexis.nearness(p_said_at, p_span, p_fade_days), hexis.nearness(lower(p_happened), p_span, least(1, p_fade_days)))
    END;
END $$;

-- `emphasis` multiplies the weight of the date signal.
CREATE OR REPLACE FUNCTION hexis.read_question(p_query text, p_filter hexis.recall_filter, OUT question hexis.question, OUT emphasis float)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_words text[] := hexis.plain_words(left(p_query, 500));
    v_tags  text[] := hexis.tags_in(v_words);
    v_time  record := hexis.named_time(p_query, p_filter);
BEGIN
    -- A question that asks for a time favours the memories that give one.
    emphasis := coalesce(v_time.emphasis, CASE WHEN v_words[2] = 'when' AND v_words[3:4] NOT IN ('{is, my}', '{s, my}') OR v_words[2:3] = '{how, long}' THEN 0.3 ELSE 0 END);
    question.span := v_time.span;
    question.fade_days := v_time.fade_days;
    question.is_present := 'tense:present' = ANY (v_tags) AND emphasis <= 1
                           OR NOT v_tags && '{tense:past, tense:unreal}' AND v_time.span IS NULL
                              -- "What have I painted?" asks for all of them, and "why" for a story.
                              AND array_to_string(v_words, ' ') COLLATE "C" !~ '\m(why|(has|have) (\w+ ){0,3}(\w+ed|seen|done|made|taken|read|bought|met|won))\M';
    question.is_own := v_words && '{i, my, we, our}' AND hexis.tagged('person', v_tags) = '{}';
    question.detail := CASE
        WHEN v_words[2] = 'when' OR v_words[2:3] = '{how, long}' THEN 'time'
        WHEN v_words[2] IN ('where', 'which', 'who')
          OR v_words[2] = 'what' AND v_words[3:4] && '{name, names, place, places, city, cities, town, towns, country, countries, company, companies,
                brand, brands, team, teams, band, bands, song, songs, book, books, film, films, movie, movies, game, games}' THEN 'name' END;
    -- A long query has words enough of its own, and touches many matters in passing.
    question.matters := CASE WHEN cardinality(v_words) <= 16 THEN (hexis.tagged('matter', v_tags))[:4] ELSE '{}' END;
END $$;

-- Whether the query is made of one of these memories' own words: a phrase as it was written, or several words and no question.
CREATE OR REPLACE FUNCTION hexis.is_quotation(p_query text, p_keywords hexis.keyword_query, p_keys bigint[]) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_is_phrase boolean := p_query ~ '(\S+\s+){4}\S';
    v_is_list   boolean := p_query !~* '[?？]\s*$|^\W*(what|when|where|which|who|whose|why|how|do|does|did|is|are|am|tell|remind)\M'
                           AND (SELECT count(DISTINCT word) >= 4 FROM unnest(p_keywords.words) AS word);
BEGIN
    RETURN (v_is_phrase OR v_is_list) AND EXISTS (
        SELECT FROM hexis.keyword_scores(p_keywords, p_keys) AS found
        WHERE coverage >= 0.95
          AND (v_is_list OR (SELECT strpos(lower(left(m.content, 8000)), lower(btrim(p_query))) > 0 FROM hexis.memories AS m WHERE m.key = found.key)));
END $$;
