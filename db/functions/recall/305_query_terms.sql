-- Which of a query's words are looked for.
--
-- The index keeps every language's function words, because one language's "the" is another's "war" or "son". It is the query
-- that loses them, once its own words have shown which language it is in.

-- A text's words as written, with "." after each sentence. An address stays whole, and "est-ce" or "j'ai" is cut.
CREATE OR REPLACE FUNCTION hexis.written_words(p_text text) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_text text COLLATE "C" := CASE WHEN hexis.is_plain(p_text) THEN p_text ELSE hexis.unify(normalize(hexis.break_mark_runs(p_text), NFKC)) END;
BEGIN
    v_text := regexp_replace(v_text || ' ', '[¿¡]|[.:!?؟।]+\s', ' . ', 'g');
    RETURN array_remove(string_to_array(regexp_replace(v_text, '[\t\r\n''’,;"«»“”„()،]+|-(?=[a-z]{1,6}[- ])', ' ', 'g'), ' '), '');
END $$;

-- The language of a text with spaces between its words, by its function words, and the text without them. The language is
-- NULL if they do not show it. One short word does not, unless the text is plainly no English keywords: "ai safety" is not French.
CREATE OR REPLACE FUNCTION hexis.read_language(p_text text, OUT language text, OUT content text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_is_shouted boolean := p_text = upper(p_text COLLATE pg_c_utf8);
    v_opens      boolean := true;
    v_word       text;
    v_written    text[];
    v_forms      text[];
    v_languages  text[];
    v_sure       int;
    v_dropped    text[];
BEGIN
    FOREACH v_word IN ARRAY hexis.written_words(p_text) LOOP
        v_written := array_append(v_written, v_word);
        -- A capital inside a sentence stays, so that a name is not taken for a function word.
        v_forms := array_append(v_forms, CASE WHEN v_opens OR v_is_shouted THEN lower(v_word COLLATE pg_c_utf8) COLLATE "default" ELSE v_word END);
        v_opens := v_word = '.';
    END LOOP;
    SELECT array_agg(f.language ORDER BY f.language), max(sure) INTO v_languages, v_sure
    FROM (SELECT f.language, sum(CASE WHEN octet_length(word) > length(word) THEN 2 ELSE 1 END) FILTER (WHERE is_sure) AS sure,
                 rank() OVER (ORDER BY sum(CASE WHEN is_sure THEN 2 ELSE 1 END) DESC) AS place
          FROM hexis.function_words AS f
          WHERE word = ANY (v_forms)
          GROUP BY f.language
          HAVING f.language = 'en' AND max(length(word)) > 2 OR count(*) FILTER (WHERE is_sure) > 1
              OR bool_or(is_sure AND (octet_length(word) > 3 OR right(p_text, 1) = '?' OR NOT hexis.is_plain(p_text)))) AS f
    WHERE place = 1;
    language := CASE WHEN 'en' = ANY (v_languages) THEN 'en' ELSE v_languages[1] END;
    content := p_text;
    IF language <> 'en' AND cardinality(v_forms) > 1 THEN
        v_dropped := ARRAY(SELECT word FROM hexis.function_words AS f
                           WHERE word = ANY (v_forms) AND f.language = ANY (v_languages) AND (is_sure OR v_sure > 1 OR length(word) < 3 OR NOT hexis.is_plain(p_text)));
        FOR i IN 1 .. cardinality(v_forms) LOOP
            v_written[i] := CASE WHEN v_forms[i] = ANY (v_dropped) THEN ',' ELSE v_written[i] END;
        END LOOP;
        content := array_to_string(v_written, ' ');
        language := CASE WHEN v_sure > 1 THEN language END;  -- one word may be that of a language with no list
    END IF;
END $$;

-- What a term from an unspaced script counts for. A pair with a particle in it is seldom a word, and nor is one syllable
-- of a longer Korean word. An alphabet's pairs match by chance, so they count only where the word has no more letters.
CREATE OR REPLACE FUNCTION hexis.gram_emphasis(p_gram text, p_runs text[]) RETURNS float
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN hexis.is_unspaced_alphabet(p_gram) THEN CASE WHEN length(p_gram) = 3 OR p_gram = ANY (p_runs) THEN 1 ELSE 0 END
                WHEN translate(p_gram, hexis.function_characters(), '') = '' THEN 0
                WHEN translate(p_gram, hexis.function_characters(), '') <> p_gram THEN 0.3
                WHEN length(p_gram) = 2 OR p_gram = ANY (p_runs) THEN 1
                WHEN ascii(p_gram) BETWEEN 0x3041 AND 0x30ff THEN 0
                WHEN ascii(p_gram) BETWEEN 0xac00 AND 0xd7af THEN 0.3
                ELSE 0.6 END::float
$$;

-- The terms that 0.1.0's rules gave a text. They are looked for while a scope has memories in hexis.stale_terms.
CREATE OR REPLACE FUNCTION hexis.former_terms(p_text text, p_stemmer regdictionary) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT unnest(ts_lexize(p_stemmer, left(word, 100))) COLLATE "C" FROM hexis.words(p_text) AS word
    UNION SELECT gram COLLATE "C" FROM hexis.character_grams(p_text) AS gram WHERE length(gram) = 2
$$;

-- The languages in which some of a scope's memories are still indexed.
CREATE OR REPLACE FUNCTION hexis.stale_languages(p_scope text) RETURNS SETOF text
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    v_language text COLLATE "C" := '';
BEGIN
    LOOP
        SELECT language INTO v_language FROM hexis.stale_terms WHERE scope = p_scope COLLATE "C" AND language > v_language ORDER BY scope, language LIMIT 1;
        EXIT WHEN NOT FOUND;
        RETURN NEXT v_language;
    END LOOP;
END $$;

-- The terms of a text's short words, if nothing shows that it is English. In any language they are the likeliest function words.
CREATE OR REPLACE FUNCTION hexis.short_terms(p_text text, p_stemmer regdictionary) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_words text[] COLLATE pg_c_utf8 := array_remove(string_to_array(hexis.spaced(hexis.unify(hexis.unaccent(left(p_text, 2000)))), ' '), '');
    v_word  text COLLATE pg_c_utf8;
    v_short text[] := '{}';
BEGIN
    FOREACH v_word IN ARRAY CASE WHEN cardinality(v_words) > 2 OR right(p_text, 1) IN ('?', '.') THEN v_words ELSE '{}' END LOOP
        IF length(v_word) > 4 THEN
            IF hexis.tags_of(lower(v_word)) <> '{}' THEN
                RETURN '{}';
            END IF;
        ELSIF ascii(v_word) >= ascii('A') AND (v_word = lower(v_word) OR v_word = v_words[1] AND v_word <> upper(v_word)) THEN
            v_short := array_append(v_short, hexis.stem(lower(v_word), p_stemmer) COLLATE "default");
        END IF;
    END LOOP;
    RETURN v_short;
END $$;

-- A query's terms by the stemmer of p_language. p_content is the query without its function words, and p_spoken the
-- language that it is in, if that is known.
CREATE OR REPLACE FUNCTION hexis.weigh_terms(p_content text, p_spoken text, p_language text) RETURNS hexis.query_term[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_stemmer regdictionary := hexis.stemmer_for(p_language);
    v_terms   text[] := hexis.term_list(p_content, v_stemmer);
    v_runs    text[];
    v_short   text[];
BEGIN
    IF p_spoken = 'unspaced' THEN
        v_runs := ARRAY(SELECT run[1] FROM regexp_matches(hexis.search_form(p_content), hexis.unspaced_run(), 'g') AS run);
        RETURN ARRAY(
            SELECT ROW(term, emphasis, false)::hexis.query_term
            FROM (SELECT term, CASE WHEN term ~ hexis.unspaced_run() THEN hexis.gram_emphasis(term, v_runs) ELSE 1 END
                  FROM (SELECT DISTINCT unnest(v_terms) COLLATE "C") AS terms (term)) AS weighed (term, emphasis)
            WHERE emphasis > 0);
    ELSIF p_spoken IS NULL THEN
        v_short := hexis.short_terms(p_content, v_stemmer);
    ELSIF p_spoken = 'en' AND p_language NOT IN ('english', 'simple') THEN
        v_terms := ARRAY(SELECT term FROM unnest(v_terms) AS term WHERE ts_lexize('english_stem', term) <> '{}' OR cardinality(v_terms) = 1);
    END IF;
    RETURN ARRAY(
        SELECT ROW(term, CASE WHEN term = ANY (v_short) THEN 0.12 * greatest(1, length(term) - 1) ELSE 1 END, false)::hexis.query_term
        FROM (SELECT DISTINCT unnest(v_terms) COLLATE "C") AS terms (term));
END $$;

-- The terms to look for: those of the first scope's stemmer, and as variants those of any other with which some of the
-- scopes' memories are indexed.
CREATE OR REPLACE FUNCTION hexis.query_terms(p_query text, p_scopes text[]) RETURNS hexis.query_term[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_spoken   text := 'en';
    v_content  text := p_query;
    v_language text := hexis.search_language(p_scopes[1]);
    v_terms    hexis.query_term[];
BEGIN
    IF NOT (hexis.is_plain(p_query) AND lower(split_part(p_query, ' ', 1) COLLATE "C") = ANY ('{what, when, where, which, who, why, how, did, does}')) THEN
        SELECT * INTO v_spoken, v_content FROM hexis.read_language(p_query);
        IF v_content COLLATE "C" ~ hexis.unspaced_run() THEN
            v_spoken := 'unspaced';
            v_content := hexis.without_unspaced_function_words(v_content);
        END IF;
    END IF;
    IF v_language <> 'simple' THEN
        v_terms := hexis.weigh_terms(v_content, v_spoken, v_language);
    END IF;
    -- Someone who searches for one short word means it, whatever it is.
    IF v_language = 'simple' OR cardinality(v_terms) = 0 AND length(p_query) <= 4 THEN
        v_terms := hexis.weigh_terms(p_query, 'other', v_language);
    END IF;
    IF EXISTS (SELECT FROM hexis.stale_terms WHERE scope = ANY (p_scopes COLLATE "C")
               UNION ALL SELECT FROM hexis.scope_settings WHERE cardinality(p_scopes) > 1 AND scope = ANY (p_scopes COLLATE "C") AND key = 'search.language') THEN
        v_terms := v_terms || ARRAY(
            WITH stale AS (SELECT DISTINCT language COLLATE "default" FROM unnest(p_scopes) AS scope, hexis.stale_languages(scope) AS language),
                 used AS (TABLE stale UNION SELECT hexis.search_language(scope) COLLATE "default" FROM unnest(p_scopes) AS scope)
            SELECT ROW(word, min(emphasis), true)::hexis.query_term
            FROM (SELECT word, emphasis FROM used, unnest(hexis.weigh_terms(v_content, v_spoken, language))
                  UNION ALL
                  -- These are made from the query itself, as v_content may be spelled in the new way.
                  SELECT term, hexis.gram_emphasis(term, ARRAY[term]) FROM stale, hexis.former_terms(p_query, hexis.stemmer_for(language)) AS term
                  WHERE strpos((SELECT hexis.search_form(v_content)) COLLATE "C", hexis.search_form(term) COLLATE "C") > 0) AS variants
            WHERE emphasis > 0 AND word NOT IN (SELECT word FROM unnest(v_terms))
            GROUP BY word);
    END IF;
    RETURN v_terms;
END $$;
