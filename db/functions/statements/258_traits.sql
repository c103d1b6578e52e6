-- What makes a memory likely to be an answer, whatever the question. The ranker's factors (recall/347_features.sql) weigh these.

-- How much a memory adds to its scope's vocabulary, as a logarithm that is 0 for an ordinary turn. A word counts for less the
-- more earlier memories have it.
CREATE OR REPLACE FUNCTION hexis.novelty(p_key bigint) RETURNS real
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT ln(least(16, 1 + coalesce(sum(1::float / (1 + earlier.count)), 0)) / 7)
        FROM hexis.memory_terms AS own, unnest(own.terms[:100]) AS word (term),
             LATERAL (SELECT count(*) FROM (SELECT FROM hexis.postings WHERE term = word.term AND memory_key < p_key LIMIT 15) AS found) AS earlier
        WHERE own.memory_key = p_key);
END $$;

CREATE OR REPLACE FUNCTION hexis.add_traits(INOUT p_statement hexis.statements, p_content text, p_is_english boolean)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_text  text COLLATE pg_c_utf8 := left(p_content, 2000);
    v_words text[] COLLATE pg_c_utf8;
    v_own   float;
    v_yours float;
BEGIN
    p_statement.novelty := hexis.novelty(p_statement.memory_key);
    -- The share of it that is questions.
    p_statement.asking := CASE WHEN v_text ~ '[?？؟]' THEN 1 - length(regexp_replace(v_text, '[^.!?。！？؟]*[?？؟]', '', 'g'))::float / length(v_text) ELSE 0 END;
    IF p_is_english THEN
        v_words := string_to_array(regexp_replace(lower(v_text), '[^a-z0-9]+', ' ', 'g'), ' ');
        SELECT 1 + count(*) FILTER (WHERE word IN ('i', 'me', 'my', 'we', 'our')), 1 + count(*) FILTER (WHERE word IN ('you', 'your'))
        INTO v_own, v_yours
        FROM unnest(v_words) AS word;
        -- From -1 to 1, less what an ordinary turn has.
        p_statement.first_person := tanh(ln(v_own / v_yours)) - 0.3;
        p_statement.has_name := v_text ~ '[[:lower:]] [[:upper:]][[:lower:]]';
        p_statement.has_time := p_statement.happened IS NOT NULL OR v_text ~ '\m(19|20)\d\d\M' OR v_words && '{
            yesterday, today, tonight, tomorrow, ago, recently, last, next, week, weeks, weekend, weekends, month, months, year, years,
            monday, tuesday, wednesday, thursday, friday, saturday, sunday, mondays, tuesdays, wednesdays, thursdays, fridays, saturdays, sundays,
            january, february, march, april, june, july, august, september, october, november, december}';
    END IF;
END $$;
