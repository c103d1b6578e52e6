-- A cluster's label is the three words that are most frequent in it, compared with their frequency in its scope.
--
-- Words are counted by stem in bounded samples, and shown as a memory spelled them. To keep labels stable and cheap, a
-- cluster is relabelled only when it has split, lacks a word, or has grown or shrunk by a third.

CREATE OR REPLACE FUNCTION hexis.cluster_label(p_key bigint) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(string_agg(word, ', ' ORDER BY place), '(unlabelled)') FROM hexis.label_words WHERE cluster_key = p_key
$$;

-- The words near the start of a text that could name a topic. Scripts without spaces, such as Chinese, give character pairs.
CREATE OR REPLACE FUNCTION hexis.topic_words(p_text text, p_stemmer regdictionary) RETURNS TABLE (term text, word text)
LANGUAGE sql STABLE AS $$
    SELECT term, word
    FROM string_to_table(regexp_replace(left(p_text, 600) COLLATE pg_c_utf8,
                                        '[[:space:][:punct:][:cntrl:]]+|' || hexis.unspaced_run(), ' ', 'g'), ' ') AS word,
         hexis.search_form(word) AS form, LATERAL (SELECT hexis.stem(form, p_stemmer) COLLATE "C" OFFSET 0) AS stem (term)
    WHERE length(word) BETWEEN 3 AND 30 AND term IS NOT NULL AND left(word, 1) > '9' COLLATE "C"
    UNION ALL
    SELECT gram, gram FROM hexis.character_grams(left(p_text, 200)) AS gram WHERE octet_length(p_text) > length(p_text) AND length(gram) = 2
$$;

-- English small talk, vague words, and pieces of contractions and URLs. They are more frequent in chat than in other text,
-- so frequency alone would choose them, but they name no topic.
CREATE OR REPLACE FUNCTION hexis.filler_words() RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT 'hey hello bye yeah yes yep wow woah whoa okay haha thanks please sorry glad sure great good nice cool awesome amazing super
            really definitely totally absolutely actually maybe always never also even still much many lot well right like love
            get got gonna going went make made take took give keep let know think guess look see hear sounds say said tell
            want need try use used come way thing something anything everything someone one ever since would could might must
            ensure provide include specific aren couldn didn doesn hadn hasn haven isn shouldn wasn weren wouldn http https www'
$$;

-- A pseudo-random but repeatable sample of the memories beneath a cluster. A higher cluster gets a larger one.
CREATE OR REPLACE FUNCTION hexis.sample_cluster(p_cluster hexis.clusters) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_sample CONSTANT int := 30 + 100 * p_cluster.height;
    v_level  bigint[] := ARRAY[p_cluster.key];
BEGIN
    FOR v_height IN 1 .. p_cluster.height LOOP
        v_level := ARRAY(SELECT key FROM hexis.clusters WHERE parent_key = ANY (v_level) ORDER BY hashint8(key) LIMIT c_sample);
    END LOOP;
    RETURN ARRAY(SELECT memory_key FROM hexis.cluster_members WHERE cluster_key = ANY (v_level) ORDER BY hashint8(memory_key) LIMIT c_sample);
END $$;

-- Relabels those of the given clusters that need it, and returns how many that was.
CREATE OR REPLACE FUNCTION hexis.update_labels(p_scope text, p_keys bigint[]) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    c_words   CONSTANT int := 3;
    v_stemmer regdictionary := hexis.stemmer(p_scope);
    v_due     bigint[] := ARRAY(
        SELECT key FROM hexis.clusters AS c
        WHERE key = ANY (p_keys)
          AND (abs(size - labelled_size) * 3 >= labelled_size OR (SELECT count(*) FROM hexis.label_words WHERE cluster_key = c.key) < c_words));
    v_usual   jsonb;  -- for each term, how many memories in a sample of the scope have it
    v_sampled float;
    v_weak    text[];  -- terms that are chosen only when there are no better ones
    v_cluster hexis.clusters;
    v_sample  bigint[];
BEGIN
    IF v_due = '{}' THEN
        RETURN 0;
    END IF;
    v_sample := ARRAY(SELECT key FROM hexis.memories WHERE scope = p_scope ORDER BY sample_rank LIMIT 400);
    v_sampled := cardinality(v_sample);
    -- Speakers' names count as filler, because people use them whatever the topic.
    v_weak := ARRAY(SELECT term FROM hexis.terms(concat_ws(' ', hexis.filler_words(), (
        SELECT string_agg(DISTINCT speaker, ' ') FROM hexis.memories WHERE key = ANY (v_sample))), v_stemmer));
    SELECT jsonb_object_agg(term, memories) INTO v_usual
    FROM (SELECT term, count(*) AS memories FROM hexis.memory_terms, unnest(terms[:300]) AS term
          WHERE memory_key = ANY (v_sample) GROUP BY term HAVING count(*) > 1) AS counted;

    DELETE FROM hexis.label_words WHERE cluster_key = ANY (v_due);
    FOR v_cluster IN UPDATE hexis.clusters SET labelled_size = size WHERE key = ANY (v_due) RETURNING * LOOP
        v_sample := hexis.sample_cluster(v_cluster);
        INSERT INTO hexis.label_words (cluster_key, memory_key, place, word)
        WITH spellings AS (
            SELECT term, word, array_agg(m.key) AS keys
            FROM hexis.memories AS m, hexis.topic_words(m.content, v_stemmer)
            WHERE m.key = ANY (v_sample)
            GROUP BY term, word
        ), counted AS (
            -- Prefer a lower-case spelling, which shows that the word is not a name. Subtracting 0.9 discounts a word seen once.
            SELECT term, (array_agg(word ORDER BY word <> lower(word), cardinality(keys) DESC, word))[1] AS word,
                   (array_agg(keys[1] ORDER BY word <> lower(word), cardinality(keys) DESC, word))[1] AS quoted,
                   (count(DISTINCT key) - 0.9::float) / cardinality(v_sample) AS share
            FROM spellings, unnest(keys) AS key
            GROUP BY term
        ), best AS (
            -- The root holds the whole scope, so there is nothing to compare it with: frequency alone decides.
            SELECT word, quoted,
                   share * CASE WHEN term = ANY (v_weak) THEN 0.1 ELSE 1 END
                         * CASE WHEN v_cluster.parent_key IS NULL THEN 1 ELSE greatest(0.01, ln(share / usual)) END AS weight
            FROM counted, LATERAL (SELECT coalesce((v_usual -> hexis.term_key(p_scope, term)::text)::float, 1) / v_sampled) AS scope (usual)
            ORDER BY weight DESC, length(word) DESC, word
            LIMIT 2 * c_words
        )
        SELECT v_cluster.key, quoted, row_number() OVER (ORDER BY weight DESC, length(word) DESC, word) AS place, word
        FROM best, LATERAL (SELECT FROM hexis.memories WHERE key = best.quoted FOR KEY SHARE SKIP LOCKED) AS held
        ORDER BY place
        LIMIT c_words;
    END LOOP;
    RETURN cardinality(v_due);
END $$;
