-- Turning text into terms, which are what the keyword index holds.
--
-- to_tsvector is not used: it fails on some legal input, keeps identifiers whole and drops unspaced scripts.
-- A change to these rules needs a migration that queues every memory in hexis.stale_terms (105_keyword_index.sql).

CREATE OR REPLACE FUNCTION hexis.stemmer_for(p_language text) RETURNS regdictionary
LANGUAGE sql STABLE AS $$
    SELECT ('pg_catalog.' || CASE p_language WHEN 'simple' THEN 'simple' ELSE p_language || '_stem' END)::regdictionary
$$;

-- A scope's language, or with NULL the brain's.
CREATE OR REPLACE FUNCTION hexis.search_language(p_scope text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT coalesce((SELECT value FROM hexis.scope_settings WHERE scope = p_scope COLLATE "C" AND key = 'search.language'),
                            value, default_value) #>> '{}'
            FROM hexis.settings WHERE key = 'search.language');
END $$;

-- Terms that are compared with a scope's index must be made with that scope's stemmer.
CREATE OR REPLACE FUNCTION hexis.stemmer(p_scope text DEFAULT NULL) RETURNS regdictionary
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN hexis.stemmer_for(hexis.search_language(p_scope));
END $$;

-- The term for a word in its search form, or NULL for a stop word. Two scripts need no setting: under the default stemmer
-- Cyrillic gets the Russian one, and Arabic always loses its article, with any particle that is joined to that.
CREATE OR REPLACE FUNCTION hexis.stem(p_word text, p_stemmer regdictionary) RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN CASE WHEN ascii(p_word) BETWEEN 0x430 AND 0x4ff AND p_stemmer = 'english_stem'::regdictionary
                    THEN coalesce((ts_lexize('russian_stem', left(p_word, 100)))[1], p_word)
                WHEN ascii(p_word) BETWEEN 0x627 AND 0x648 AND p_stemmer <> 'simple'::regdictionary
                    THEN (ts_lexize(p_stemmer, regexp_replace(left(p_word, 100) COLLATE "C", '^(?:[وف]?[بك]?ال|[وف]?لل)(?=...)', '')))[1]
                ELSE (ts_lexize(p_stemmer, left(p_word, 100)))[1] END;
END $$;

-- Whether a stop word is a name where it stands, as in "ask Will", "Will is here", "saw The Who" and "works in IT". Its
-- neighbours are empty where there is punctuation, and NULL at the ends of the text.
CREATE OR REPLACE FUNCTION hexis.is_name_here(p_word text, p_before text, p_after text, p_is_question boolean, p_is_shouted boolean)
RETURNS boolean
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN CASE
        WHEN length(p_word) < 2 OR p_after IN ('t', 'T') THEN false
        WHEN lower(p_word COLLATE "C") = ANY ('{will, don, can, ben, dan, mia, kim, eli, dina, mina}') THEN CASE
            WHEN p_after IN ('is', 'was', 'has', 'had', 's', 'said', 'says') OR p_before IS NULL AND coalesce(p_after, '') = '' THEN true
            WHEN ascii(p_word) >= ascii('a') THEN p_before IN ('is', 'was', 'about', 'with', 'for', 'from', 'did', 'does', 'called', 'named', 'my', 'a')
            WHEN p_is_shouted THEN false
            WHEN p_before <> '' THEN true
            -- At the start of a sentence it may be the verb: "Will do", "Can Ana come?"
            ELSE lower(coalesce(p_after, '') COLLATE "C") <> ALL (
                     '{i, you, u, we, they, he, she, it, the, a, an, this, that, these, those, there, my, your, our, their, his, her, be, do, not}')
                 AND NOT (p_is_question AND coalesce(p_after, '') <> '') END
        WHEN ascii(p_word) >= ascii('a') THEN false
        WHEN p_word = upper(p_word COLLATE "C") THEN NOT p_is_shouted
        -- A sentence that follows another with no full stop: "lol It was fine".
        WHEN p_word = 'It' AND p_after IN ('s', 'is', 'was') OR ascii(p_after) >= ascii('a')
             AND p_word = ANY ('{We, You, They, She, My, This, That, Here, There, How, What, When, Is, As, If, And, But}') THEN false
        ELSE ascii(p_before) BETWEEN ascii('a') AND ascii('z') OR p_before = 'The' END;
END $$;

-- What punctuation holds together, whole: versions and numeric addresses (with their beginnings, so that 3.12 finds
-- 3.12.1), IPv6 and MAC addresses, email addresses, host names, and names such as C#, C++, .NET and AB+.
CREATE OR REPLACE FUNCTION hexis.compounds(p_text text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    v_found text[] := '{}';
    v_run   text COLLATE "C";
    v_parts text[];
BEGIN
    FOR v_run IN
        SELECT run[1] FROM regexp_matches(lower(replace(p_text, '.NET', ' .NET') COLLATE "C"),
            '\d+(?:[-.:/]\d+)+|\m[0-9a-f]{1,4}(?:::[0-9a-f]{1,4}|(?:::?[0-9a-f]{1,4}){2,7})\M|\m[\w.+-]+@[\w-]+(?:\.[\w-]+)+'
            '|\m[a-z][\w-]+(?:\.[a-z][\w-]+){2,}|\m(?:[a-z]#|[a-z]+\+\+|[a-z][a-z]?\+(?!\d))(?![a-z#+])|\Y\.net\M', 'g') AS run
    LOOP
        v_found := v_found || left(v_run, 100)::text COLLATE "default";
        IF v_run < ':' AND strpos(v_run, '@') = 0 THEN
            v_parts := string_to_array(split_part(v_run, ':', 1), '.');
            FOR v_size IN 2 .. least(4, cardinality(v_parts) - CASE WHEN strpos(v_run, ':') > 0 THEN 0 ELSE 1 END) LOOP
                v_found := v_found || left(array_to_string(v_parts[:v_size], '.'), 100);
            END LOOP;
        END IF;
    END LOOP;
    RETURN v_found;
END $$;

-- Thai, Lao, Myanmar and Khmer, where a character is a letter and means nothing by itself.
CREATE OR REPLACE FUNCTION hexis.is_unspaced_alphabet(p_text text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT ascii(p_text) BETWEEN 0xe01 AND 0xeff OR ascii(p_text) BETWEEN 0x1000 AND 0x109f
                                               OR ascii(p_text) BETWEEN 0x1780 AND 0x17ff $$;

-- The terms of a normalised text's unspaced runs: characters and their pairs, or in an alphabet, pairs and triples.
CREATE OR REPLACE FUNCTION hexis.unspaced_terms(p_text text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN ARRAY(
        SELECT gram
        FROM regexp_matches(p_text COLLATE pg_c_utf8, hexis.unspaced_run(), 'g') AS run,
             string_to_array(run[1], NULL) AS characters,
             LATERAL (SELECT unnest(characters), unnest(characters[2:]), unnest(characters[3:])) AS three (first, second, third),
             LATERAL (SELECT unnest(ARRAY[first || second, CASE WHEN hexis.is_unspaced_alphabet(first) AND cardinality(characters) > 1
                                                                THEN first || second || third ELSE first END])) AS grams (gram)
        WHERE gram IS NOT NULL);
END $$;

-- A text's terms, each as often as it occurs. Every write runs this, so each rule for a rare case is behind a cheap test.
CREATE OR REPLACE FUNCTION hexis.term_list(p_text text, p_stemmer regdictionary) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    v_text        text COLLATE "C" := coalesce(p_text, '');
    v_is_question boolean := right(p_text, 1) = '?';
    v_is_shouted  boolean;
    v_terms       text[] := '{}';
    v_written     text[];
    v_word        text;
    v_term        text;
    v_at          int := 0;
BEGIN
    IF NOT hexis.is_plain(v_text) THEN
        v_text := hexis.unify(hexis.unaccent(v_text));
        IF v_text ~ hexis.unspaced_run() THEN
            v_terms := hexis.unspaced_terms(v_text);
            v_text := regexp_replace(v_text, hexis.unspaced_run(), ' ', 'g');
        END IF;
        -- Words that are English stop words only once they lose their accents, as "thé" and "ăn" are.
        IF p_stemmer = 'english_stem'::regdictionary AND p_text COLLATE "C" ~ '[\u00c0-\u024f\u1e00-\u1eff]' THEN
            v_terms := v_terms || ARRAY(
                SELECT word FROM string_to_table(hexis.fold(array_to_string(ARRAY(
                    SELECT short FROM string_to_table(hexis.spaced(p_text), ' ') AS short
                    WHERE length(short) BETWEEN 2 AND 5 AND octet_length(short) > length(short)), ' ')), ' ') AS word
                WHERE length(word) > 1 AND ts_lexize(p_stemmer, word) = '{}');
        END IF;
    END IF;
    IF v_text ~ '[#+@]|\.\w|\w[:/][\w:]|\d-\d' THEN
        v_terms := v_terms || hexis.compounds(v_text);
        IF strpos(v_text, '#') > 0 OR strpos(v_text, '++') > 0 THEN  -- C# is not C
            v_text := regexp_replace(v_text, '\m[A-Za-z](?:#|\+\+)(?![A-Za-z#+])', ' ', 'g');
        END IF;
    END IF;

    v_text := hexis.spaced(replace(v_text, E'\n', E' \n'));  -- a line's end counts as punctuation
    IF v_text COLLATE pg_c_utf8 ~ hexis.joint() THEN
        v_terms := v_terms || array_remove(ARRAY(SELECT hexis.stem(part, p_stemmer) FROM hexis.identifier_parts(v_text) AS part), NULL);
        v_text := replace(v_text, E'\x01', '');
    END IF;
    v_is_shouted := v_text = upper(v_text) AND strpos(btrim(v_text), ' ') > 0;
    v_written := string_to_array(v_text, ' ');
    v_text := CASE WHEN octet_length(v_text) = length(v_text) THEN lower(v_text) ELSE lower(v_text COLLATE pg_c_utf8) COLLATE "C" END;
    -- For a text of the usual length, a loop costs less than starting a query.
    FOREACH v_word IN ARRAY string_to_array(v_text, ' ') LOOP
        v_at := v_at + 1;
        CONTINUE WHEN v_word = '';
        v_term := CASE WHEN ascii(v_word) < 128 AND octet_length(v_word) <= 100 THEN (ts_lexize(p_stemmer, v_word))[1] ELSE hexis.stem(v_word, p_stemmer) END;
        IF v_term IS NOT NULL THEN
            v_terms := array_append(v_terms, v_term);
            -- The stemmer leaves the plural of some acronyms, such as PDFs and GPUs. It stays a term, for "pdfs" to find.
            IF v_word <> v_written[v_at] AND right(v_term, 1) = 's' AND v_written[v_at] COLLATE "C" ~ '^[A-Z][A-Z0-9]+s$' THEN
                v_terms := v_terms || ts_lexize(p_stemmer, left(v_word, -1));
            END IF;
        ELSIF (v_word <> v_written[v_at] OR v_word IN ('will', 'don', 'can'))
              AND hexis.is_name_here(v_written[v_at], v_written[v_at - 1], v_written[v_at + 1], v_is_question, v_is_shouted) THEN
            v_terms := array_append(v_terms, v_word);
        END IF;
    END LOOP;
    RETURN v_terms;
END $$;

CREATE OR REPLACE FUNCTION hexis.terms(p_text text, p_stemmer regdictionary) RETURNS TABLE (term text, frequency int)
LANGUAGE sql STABLE PARALLEL SAFE AS $$
    SELECT term, count(*)::int FROM (SELECT unnest(hexis.term_list(p_text, p_stemmer)) COLLATE "C") AS found (term) GROUP BY term
$$;

-- The terms of a text's beginning, by the stemmer of a scope or of the brain.
CREATE OR REPLACE FUNCTION hexis.term_set(p_text text, p_scope text DEFAULT NULL) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(SELECT term FROM hexis.terms(left(p_text, 20000), hexis.stemmer(p_scope)));
END $$;

-- Whether two texts have half of the shorter one's terms in common.
CREATE OR REPLACE FUNCTION hexis.overlaps(p_terms text[], p_other text[]) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT count(*) > 0 AND 2 * count(*) >= least(cardinality(p_terms), cardinality(p_other))
    FROM (SELECT unnest(p_terms) INTERSECT SELECT unnest(p_other)) AS shared
$$;
