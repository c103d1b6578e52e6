-- Telling by its words whether a text repeats something that is being erased.
--
-- A trace is one wording of an erased memory. A rare word is a term of a trace that the agent could not have got from any
-- other memory at the time. A later text is a repeat if it has:
--
--   - all of a trace's words in order, or
--   - a rare word, and shares half of the terms of the shorter of the two (a longer text needs both of a trace of two), or
--   - a rare word, and its writer is known to have been shown the memory.
--
-- Each text is read once, and compared only with the traces that its words lead to. So the cost is the sum of the two
-- sides, and not their product.

-- When the agent could first have got a word from a memory outside p_origins. A later memory that is derived, a goal or the
-- agent's own does not count, as it may itself have the word from them. OFFSET 0 keeps the order of the index, so the
-- search ends at the first.
CREATE OR REPLACE FUNCTION hexis.known_from(p_scope text, p_word text, p_since timestamptz, p_origins int8multirange) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    RETURN coalesce((
        SELECT (m).created_at
        FROM (SELECT memory_key FROM hexis.postings
              WHERE term = hexis.term_key(p_scope, p_word) AND NOT p_origins @> memory_key ORDER BY memory_key OFFSET 0) AS p,
             LATERAL (SELECT m FROM hexis.memories AS m WHERE key = p.memory_key LIMIT 1) AS other
        WHERE (m).created_at < p_since
           OR NOT (m).is_derived AND (m).type <> 'goal' AND NOT hexis.is_agent_written(m)
              AND NOT EXISTS (SELECT FROM hexis.outbox WHERE note_key = (m).key)
        LIMIT 1), 'infinity');
END $$;

-- One trace for each wording of the memories. Those in p_literal are known only by their phrase, and only if it is too
-- long to be a stock one. Speakers' names are left out of the terms.
CREATE OR REPLACE FUNCTION hexis.traces(p_scope text, p_keys bigint[], p_literal bigint[], p_origins int8multirange) RETURNS hexis.trace[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    c_stock_terms CONSTANT int := 2;
    v_filler      text[] := hexis.term_set(hexis.filler_words(), p_scope);
    v_literal     int8multirange := hexis.key_set(p_literal);
    v_keys        bigint[] := p_keys || p_literal;
    v_names       text[] := hexis.term_set(concat_ws(' ', 'user', hexis.setting_text('user.name'), (
        SELECT string_agg(DISTINCT speaker, ' ') FROM hexis.memories
        WHERE key = ANY (ARRAY(SELECT origin FROM unnest(v_keys) AS erased, hexis.sources(erased) AS origin)))), p_scope);
BEGIN
    RETURN ARRAY(
        WITH erased AS MATERIALIZED (
            SELECT m.key, m.content, v_literal @> m.key AS is_literal, least(m.created_at, (
                SELECT min((SELECT created_at FROM hexis.memories WHERE key = origin)) FROM hexis.sources(m.key) AS origin)) AS since
            FROM hexis.memories AS m WHERE key = ANY (v_keys)
        ), wordings AS MATERIALIZED (
            SELECT row_number() OVER () AS number, text, min(since) AS since, bool_and(is_literal) AS is_literal
            FROM erased, LATERAL (SELECT erased.content UNION ALL SELECT content FROM hexis.versions WHERE memory_key = erased.key) AS wording (text)
            GROUP BY text
        ), uses AS (
            SELECT term COLLATE "C" AS term, array_agg(number) AS numbers, min(since) FILTER (WHERE NOT is_literal) AS since
            FROM wordings, unnest(hexis.term_set(text, p_scope)) AS term
            WHERE term <> ALL (v_names)
            GROUP BY 1
        ), words AS MATERIALIZED (
            SELECT *, cardinality(numbers) AS uses,
                   CASE WHEN since IS NOT NULL AND length(term) > 1 AND octet_length(term) > 2 AND term <> ALL (v_filler)
                        THEN hexis.known_from(p_scope, term, since, p_origins) END AS rare_until
            FROM uses
        ), parts AS (
            -- Grouping in place of a join, whose plan would depend on guessed sizes.
            SELECT number, NULL AS text, NULL::timestamptz AS since, NULL::boolean AS is_literal, term, uses,
                   CASE WHEN rare_until > words.since THEN rare_until END AS rare_until
            FROM words, unnest(numbers) AS number
            UNION ALL
            SELECT number, text, since, is_literal, NULL, NULL, NULL FROM wordings
        ), gathered AS (
            SELECT min(since) AS since, min(text) AS text, bool_or(is_literal) AS is_literal,
                   array_agg(term ORDER BY uses, length(term) DESC, term) FILTER (WHERE term IS NOT NULL) AS terms,
                   array_agg(term ORDER BY term) FILTER (WHERE rare_until IS NOT NULL) AS rare_words,
                   array_agg(rare_until ORDER BY term) FILTER (WHERE rare_until IS NOT NULL) AS rare_until
            FROM parts GROUP BY number
        )
        SELECT ROW(since, CASE WHEN cardinality(terms) > 1 THEN hexis.phrase(text) END, terms,
                   CASE WHEN NOT is_literal THEN rare_words END, CASE WHEN NOT is_literal THEN rare_until END,
                   CASE WHEN cardinality(terms) > 1 THEN terms[1] END)::hexis.trace
        FROM gathered
        WHERE CASE WHEN is_literal THEN cardinality(terms) > c_stock_terms ELSE cardinality(terms) > 1 OR rare_words IS NOT NULL END
        ORDER BY cardinality(terms), text);  -- hexis.repeats relies on the shortest being first
END $$;

-- A regex that every repeat matches once it is folded, and most other texts do not: a rare word, or the start of a phrase.
-- Each stem loses its last letter, as "happi" must match "happy". It is empty, and matches all, if it would be too slow.
CREATE OR REPLACE FUNCTION hexis.repeat_pattern(p_traces hexis.trace[]) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN sum(length(part)) > 2000 THEN ''
                ELSE string_agg(replace(regexp_replace(part COLLATE pg_c_utf8, '[^\w ]', '.', 'g'), ' ', '.*'), '|') END
    FROM (SELECT left(word, greatest(length(word) - 1, 3)) FROM unnest(p_traces) AS trace, unnest(trace.rare_words) AS word
          UNION
          SELECT left(btrim(phrase), 100) FROM unnest(p_traces) WHERE phrase IS NOT NULL) AS parts (part)
$$;

CREATE OR REPLACE FUNCTION hexis.may_repeat(p_pattern text, p_text text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT p_pattern = '' OR hexis.search_form(p_text) COLLATE "C" ~ p_pattern $$;

-- Replaces JSON's escapes with spaces. Otherwise the n of \n would be read as part of the next word.
CREATE OR REPLACE FUNCTION hexis.unescaped(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT regexp_replace(p_text, '\\+([nrt]|u00[0-9a-f]{2})', ' ', 'g') $$;

-- For each term of the traces: the traces in which it is rare, until when, and those whose anchor it is.
CREATE OR REPLACE FUNCTION hexis.trace_index(p_traces hexis.trace[]) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_object_agg(term, entry)
    FROM (
        SELECT term, jsonb_build_object(
            'rare_in', coalesce(array_agg(number ORDER BY number) FILTER (WHERE until IS NOT NULL), '{}'), 'until', max(until),
            'anchors', coalesce(array_agg(number) FILTER (WHERE term = anchor), '{}'))
        FROM unnest(p_traces) WITH ORDINALITY AS trace (since, phrase, terms, rare_words, rare_until, anchor, number),
             LATERAL (SELECT unnest(terms), NULL UNION ALL SELECT * FROM unnest(rare_words, rare_until)) AS word (term, until)
        GROUP BY term
    ) AS entries (term, entry)
$$;

-- The keys of the suspects that are repeats, by the three rules at the top of this file.
CREATE OR REPLACE FUNCTION hexis.repeats(p_scope text, p_traces hexis.trace[], p_suspects hexis.suspect[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_index   jsonb;
    v_stemmer regdictionary;
    v_found   bigint[] := '{}';
    v_suspect hexis.suspect;
    v_trace   hexis.trace;
    v_text    text COLLATE "C";
    v_size    int;
    v_shared  text[];  -- its terms that some trace has
    v_rare    text[];  -- those that were rare when it was written, the least used first
    v_word    text;
    v_list    jsonb;
    v_left    int;
    v_shorter int;
BEGIN
    IF p_suspects = '{}' THEN
        RETURN '{}';
    END IF;
    v_index := hexis.trace_index(p_traces);
    v_stemmer := hexis.stemmer(p_scope);

    <<suspects>>
    FOREACH v_suspect IN ARRAY p_suspects LOOP
        v_text := v_suspect.text || CASE WHEN strpos(v_suspect.text, '\') > 0 THEN ' ' || hexis.unescaped(v_suspect.text) ELSE '' END;
        SELECT count(*), array_agg(term) FILTER (WHERE v_index ? term),
               coalesce(array_agg(term ORDER BY jsonb_array_length(v_index #> ARRAY[term, 'rare_in']), term)
                        FILTER (WHERE (v_index #>> ARRAY[term, 'until'])::timestamptz > v_suspect.written_at), '{}')
        INTO v_size, v_shared, v_rare
        FROM hexis.terms(v_text, v_stemmer);
        CONTINUE WHEN v_shared IS NULL OR v_suspect.needs_rare_word AND v_rare = '{}';

        v_left := cardinality(v_shared);
        FOREACH v_word IN ARRAY CASE WHEN v_suspect.needs_phrase THEN '{}' ELSE v_rare END LOOP
            v_list := v_index #> ARRAY[v_word, 'rare_in'];
            FOR v_at IN 0 .. jsonb_array_length(v_list) - 1 LOOP
                v_trace := p_traces[(v_list -> v_at)::int];
                -- A trace that no earlier word led to shares at most v_left terms, and those after it are no shorter.
                EXIT WHEN NOT v_suspect.was_shown AND 2 * v_left < least(v_size, cardinality(v_trace.terms));
                CONTINUE WHEN v_suspect.written_at < v_trace.since;
                IF NOT v_suspect.was_shown THEN
                    v_shorter := least(v_size, cardinality(v_trace.terms));
                    CONTINUE WHEN (SELECT count(*) FROM (SELECT unnest(v_trace.terms) INTERSECT SELECT unnest(v_shared)) AS common)
                                  < CASE WHEN v_shorter = 2 AND v_size > 2 THEN 2 ELSE v_shorter / 2.0 END;
                END IF;
                IF v_suspect.needs_every_rare_word THEN
                    CONTINUE WHEN EXISTS (SELECT word FROM unnest(v_trace.rare_words, v_trace.rare_until) AS rare (word, until)
                                          WHERE until > v_suspect.written_at EXCEPT SELECT unnest(v_rare));
                END IF;
                v_found := array_append(v_found, v_suspect.key);
                CONTINUE suspects;
            END LOOP;
            v_left := v_left - 1;
        END LOOP;

        v_text := hexis.phrase(v_text);
        FOREACH v_word IN ARRAY v_shared LOOP
            v_list := v_index #> ARRAY[v_word, 'anchors'];
            FOR v_at IN 0 .. jsonb_array_length(v_list) - 1 LOOP
                v_trace := p_traces[(v_list -> v_at)::int];
                IF v_suspect.written_at >= v_trace.since AND strpos(v_text, v_trace.phrase) > 0 THEN
                    v_found := array_append(v_found, v_suspect.key);
                    CONTINUE suspects;
                END IF;
            END LOOP;
        END LOOP;
    END LOOP;
    RETURN v_found;
END $$;
