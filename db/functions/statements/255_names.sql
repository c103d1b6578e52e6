-- Finding the names of people, places, organisations and projects, and linking them as concepts.
--
-- A name is a run of capitalised words. At the start of a sentence, or in lower case, a word counts only if it is not a
-- common one. "Dr Smit", "Anneke" and "Anneke Smit" become one concept, under the longest spelling.

-- Many first names are common words too, but only a person "lives" or "likes": "Bob lives in Graz".
CREATE OR REPLACE FUNCTION hexis.opens_with_person(p_first text, p_tags text[], p_second text) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT ts_lexize('english_stem', p_first) <> '{}' AND p_first NOT LIKE '%ly' AND 'word:not a subject' <> ALL (p_tags)
       AND 'word:after a person' = ANY (hexis.tags_of(p_second))
$$;

-- The names in a sentence, as written but without titles. is_sure is false for a word that is a name only if the scope
-- knows it as one. is_first marks the name that opens the sentence.
CREATE OR REPLACE FUNCTION hexis.names_in(p_sentence text) RETURNS TABLE (name text, is_sure boolean, is_first boolean)
LANGUAGE plpgsql STABLE ROWS 3 AS $$
DECLARE
    -- Words, and single marks of punctuation, which end a name. So does the "'s" of a possessive.
    v_tokens   text[] := ARRAY(
        SELECT token[1] FROM regexp_matches(translate(p_sentence, '’', '''') COLLATE pg_c_utf8,
                                            '(?:[OD]'')?[[:alnum:]]+(?:[-&][[:upper:]][[:alnum:]]*)*(?:n''t)?|''[a-z]+|[^[:space:]]', 'g') AS token);
    v_capitals boolean[] := ARRAY(SELECT token COLLATE pg_c_utf8 ~ '^[[:lower:]]?[[:upper:]]' FROM unnest(v_tokens) AS token);
    v_run      text[] := '{}';
    v_opens    boolean := true;  -- the token could have a capital only because of where it stands
    v_token    text COLLATE pg_c_utf8;
    v_tags     text[];
    v_is_name  boolean;
    v_titled   boolean := false;
    v_first    int;
BEGIN
    -- A heading in title case, or shouting.
    IF cardinality(v_tokens) > 5 AND cardinality(array_positions(v_capitals, true)) > 0.7 * cardinality(v_tokens) THEN
        RETURN;
    END IF;
    FOR i IN 1 .. cardinality(v_tokens) + 1 LOOP
        v_token := coalesce(v_tokens[i], '.');
        CONTINUE WHEN v_titled AND v_token = '.' AND i <= cardinality(v_tokens);
        -- NULL for what cannot be a name. Someone who begins with a capital gives names theirs too.
        v_tags := CASE WHEN (v_capitals[i] OR NOT v_capitals[1]) AND length(v_token) BETWEEN 2 AND 40
                            AND upper(v_token) <> lower(v_token) AND v_token NOT LIKE '''%' AND v_token NOT LIKE '%n''t'
                       THEN hexis.tags_of(hexis.fold(v_token)) END;
        v_is_name := v_capitals[i] AND NOT v_tags && '{word:not a name, word:title}' AND hexis.tagged('person', v_tags) = '{}'
                     AND ('word:common' <> ALL (v_tags) OR NOT v_opens AND v_token <> upper(v_token)
                          OR i = 1 AND hexis.opens_with_person(v_token, v_tags, v_tokens[2]));
        IF v_is_name AND cardinality(v_run) < 5 THEN
            is_sure := v_run <> '{}' OR NOT v_opens OR v_token = upper(v_token);
            v_first := CASE WHEN v_run = '{}' THEN i ELSE v_first END;
            v_run := v_run || v_token::text;
        ELSIF v_run <> '{}' THEN
            name := array_to_string(v_run, ' ');
            is_first := v_first = 1;
            is_sure := is_sure OR v_token LIKE '%ed' OR 'word:after a name' = ANY (hexis.tags_of(ltrim(v_token, '''')));
            v_run := '{}';
            RETURN NEXT;
        END IF;
        IF v_tags = '{}' AND NOT v_capitals[i] AND length(v_token) > 2 THEN
            RETURN QUERY VALUES (v_token::text COLLATE "default", false, i = 1);
        END IF;
        v_titled := 'word:title' = ANY (v_tags);
        v_opens := v_token IN (':', '"', '“', '(', '-', '*', '—', '''s') OR v_opens AND upper(v_token) = lower(v_token);
    END LOOP;
END $$;

-- What else a name of several words may be called: a person by their first or last name, and anything by its initials.
CREATE OR REPLACE FUNCTION hexis.short_forms(p_name text) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN count(*) IN (2, 3) AND NOT bool_or('word:common' = ANY (hexis.tags_of(word)))
                THEN ARRAY[min(word) FILTER (WHERE place = 1), split_part(hexis.fold(p_name), ' ', -1)] ELSE '{}' END
        || CASE WHEN count(*) > 2 THEN ARRAY[string_agg(left(word, 1), '' ORDER BY place)] END
    FROM string_to_table(hexis.fold(p_name), ' ') WITH ORDINALITY AS words (word, place)
$$;

-- The concept that has this name, or else the only one that it is short for.
CREATE OR REPLACE FUNCTION hexis.concept_called(p_scope text, p_name text) RETURNS bigint
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_folded text COLLATE "C" := hexis.fold(btrim(p_name));
BEGIN
    RETURN coalesce(
        (SELECT key FROM hexis.concepts WHERE scope = p_scope COLLATE "C" AND folded = v_folded),
        (SELECT min(key) FROM hexis.concepts WHERE short_forms <> '{}' AND short_forms @> ARRAY[hexis.term_key(p_scope, v_folded)]
         HAVING count(*) = 1));
END $$;

-- Makes a concept for a new name, or gives the name to the concept that has been known by a short form of it.
CREATE OR REPLACE FUNCTION hexis.add_name(p_scope text, p_name text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    c_earlier CONSTANT int := 20;
    v_forms   text[] := hexis.short_forms(p_name);
    v_hashes  bigint[] := ARRAY(SELECT hexis.term_key(p_scope, form) FROM unnest(v_forms) AS form);
    v_key     bigint;
BEGIN
    UPDATE hexis.concepts SET name = p_name, folded = hexis.fold(p_name), short_forms = v_hashes
    WHERE key = (SELECT min(key) FROM hexis.concepts AS c
                 WHERE scope = p_scope AND folded = ANY (v_forms) AND short_forms IS NOT NULL
                   AND NOT EXISTS (SELECT FROM hexis.concept_links WHERE concept_key = c.key AND spelling IS NULL))
    RETURNING key INTO v_key;
    IF v_key IS NOT NULL THEN
        RETURN v_key;
    END IF;
    INSERT INTO hexis.concepts (scope, folded, name, short_forms) VALUES (p_scope, hexis.fold(p_name), p_name, v_hashes)
    ON CONFLICT DO NOTHING;

    -- Memories that were read earlier may have had the word where it could not be told from a common one.
    PERFORM hexis.find_names_again(ARRAY(
        SELECT memory_key FROM hexis.postings
        WHERE term = hexis.term_key(p_scope, (hexis.term_set(split_part(p_name, ' ', 1), p_scope))[1])
        ORDER BY memory_key DESC
        LIMIT c_earlier));
    RETURN hexis.concept_called(p_scope, p_name);
END $$;

CREATE OR REPLACE FUNCTION hexis.find_names_again(p_keys bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    WITH marked AS (UPDATE hexis.statements SET is_named = false WHERE memory_key = ANY (p_keys) AND is_named RETURNING scope, memory_key)
    INSERT INTO hexis.changes (scope, memory_key) TABLE marked;
END $$;

CREATE OR REPLACE FUNCTION hexis.link_names(p_memory hexis.memories) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    c_most     CONSTANT int := 20;
    c_strength CONSTANT float := 0.8;  -- less than a caller's own link, as it is a guess
    v_found    record;
    v_concept  bigint;
    v_linked   int := 0;
BEGIN
    FOR v_found IN
        SELECT name, bool_or(is_sure) AS is_sure FROM unnest(hexis.split_sentences(p_memory.content)) AS sentence, hexis.names_in(sentence)
        WHERE octet_length(name) <= 256
        GROUP BY name
        ORDER BY 2 DESC, length(name) DESC, name
    LOOP
        v_concept := hexis.concept_called(p_memory.scope, v_found.name);
        IF v_concept IS NULL AND v_found.is_sure THEN
            v_concept := hexis.add_name(p_memory.scope, v_found.name);
        END IF;
        INSERT INTO hexis.concept_links (memory_key, concept_key, strength, spelling)
        SELECT p_memory.key, key, c_strength, v_found.name FROM hexis.concepts WHERE key = v_concept FOR KEY SHARE
        ON CONFLICT DO NOTHING;
        v_linked := v_linked + (v_concept IS NOT NULL)::int;
        EXIT WHEN v_linked = c_most;
    END LOOP;
END $$;

-- Links the names of those memories that still need it, and returns how many it had to put back in the queue. A writer
-- may be adding the same concept. The pass gives way to it, because waiting could end in a deadlock.
CREATE OR REPLACE FUNCTION hexis.update_names(p_keys bigint[]) RETURNS int
LANGUAGE plpgsql SET lock_timeout = '50ms' AS $$
DECLARE
    v_keys bigint[] := ARRAY(SELECT memory_key FROM hexis.statements WHERE memory_key = ANY (p_keys) AND NOT is_named ORDER BY memory_key);
    v_key  bigint;
BEGIN
    FOREACH v_key IN ARRAY v_keys LOOP
        PERFORM hexis.link_names(m) FROM hexis.memories AS m WHERE key = v_key;
        UPDATE hexis.statements SET is_named = true WHERE memory_key = v_key;
    END LOOP;
    RETURN 0;
EXCEPTION WHEN lock_not_available OR unique_violation THEN
    INSERT INTO hexis.changes (scope, memory_key) SELECT scope, key FROM hexis.memories WHERE key = ANY (v_keys);
    RETURN cardinality(v_keys);
END $$;

-- When the last memory that spelled a name in full is erased or reworded, the name must go with it. Its concept is
-- deleted, and the next pass names the other memories by what they say themselves.
CREATE OR REPLACE FUNCTION hexis.drop_unspelled_names() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    v_concepts bigint[] := ARRAY(SELECT DISTINCT concept_key FROM unlinked);
BEGIN
    IF v_concepts <> '{}' THEN
        PERFORM FROM hexis.concepts WHERE key = ANY (v_concepts) ORDER BY key FOR UPDATE;
        v_concepts := ARRAY(
            SELECT key FROM hexis.concepts AS c
            WHERE key = ANY (v_concepts)
              AND NOT EXISTS (SELECT FROM hexis.concept_links WHERE concept_key = c.key AND coalesce(hexis.fold(spelling) COLLATE "C" = c.folded, true)));
        PERFORM hexis.find_names_again(ARRAY(SELECT memory_key FROM hexis.concept_links WHERE concept_key = ANY (v_concepts)));
        DELETE FROM hexis.concepts WHERE key = ANY (v_concepts);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER drop_unspelled_names AFTER DELETE ON hexis.concept_links
REFERENCING OLD TABLE AS unlinked FOR EACH STATEMENT EXECUTE FUNCTION hexis.drop_unspelled_names();
