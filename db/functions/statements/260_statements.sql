-- Working out what a memory states: whose fact it is, on which matters, whether it is real, whether it reports a change,
-- when it happened, and whether it belongs in the profile. Maintenance does this once for each wording.

-- What people say or store about themselves. The agent's words and a document's passages state nothing about the user.
CREATE OR REPLACE FUNCTION hexis.is_personal(p_memory hexis.memories) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_memory.scope NOT IN ('self', 'heartbeat') AND p_memory.type <> 'goal' AND p_memory.expires_at IS NULL
       AND coalesce(lower(p_memory.speaker) NOT IN ('assistant', 'system', 'tool'), NOT p_memory.metadata ? 'cite')
       AND coalesce(p_memory.source ->> 'role', 'user') = 'user'
       AND coalesce(p_memory.source ->> 'kind', '') NOT IN ('heartbeat', 'summary', 'consent')
$$;

-- A person as statements name them: by first name, or as "user" if that is who the scope belongs to.
CREATE OR REPLACE FUNCTION hexis.person_called(p_name text, p_scope text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_name text COLLATE "C" := hexis.fold(split_part(btrim(p_name), ' ', 1));
    v_user text COLLATE "C" := hexis.fold(CASE p_scope WHEN 'default' THEN btrim(hexis.setting_text('user.name')) ELSE p_scope END);
BEGIN
    IF v_name IS NOT NULL AND v_name IS DISTINCT FROM (CASE p_scope WHEN 'default' THEN split_part(v_user, ' ', 1) ELSE v_user END) THEN
        RETURN v_name;
    END IF;
    -- Someone with the user's first name and another surname is someone else.
    RETURN CASE WHEN strpos(v_user, ' ') > 0 AND strpos(btrim(p_name), ' ') > 0
                 AND hexis.fold(split_part(btrim(p_name), ' ', -1)) COLLATE "C" <> split_part(v_user, ' ', -1) THEN v_name ELSE 'user' END;
END $$;

-- Who a sentence is about, if it opens with a relation ("my sister") or a name, and everyone that it mentions.
CREATE OR REPLACE FUNCTION hexis.people_in(p_sentence hexis.sentence, p_scope text, OUT subject text, OUT people text[])
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_openers CONSTANT text[] := '{^, my, our, the, a, user, s, his, her, so, well, and, but, little, big, older, younger, old, best}';
    v_at      int := 1;
    v_name    record;
BEGIN
    people := ARRAY(SELECT tag FROM unnest(p_sentence.tags) AS tag WHERE tag LIKE 'person:%');
    FOR v_name IN SELECT hexis.person_called(name, p_scope) AS name, is_first FROM hexis.names_in(p_sentence.text) WHERE is_sure LOOP
        people := people || v_name.name;
        IF v_name.is_first THEN
            subject := v_name.name;
            v_at := 3;  -- "Ada's sister" is the sister
        END IF;
    END LOOP;
    IF v_at = 1 OR p_sentence.words[v_at] = 's' THEN
        WHILE p_sentence.words[v_at] = ANY (c_openers) LOOP
            v_at := v_at + 1;
        END LOOP;
        subject := coalesce('person:' || (hexis.tagged('person', hexis.tags_of(p_sentence.words[v_at]) ||
                                                       hexis.tags_of(array_to_string(p_sentence.words[v_at : v_at + 1], ' '))))[1], subject);
    END IF;
    -- "My wife and I" is the speaker.
    IF array_to_string(p_sentence.words[:6], ' ') || ' ' LIKE ANY ('{"% and i %", "% and me %"}') THEN
        subject := NULL;
    END IF;
END $$;

-- What a sentence gives the one value of: an attribute in the lexicon, or the X of "my X is". An opinion, as in "my boss
-- is nice", gives no value, so the words after "is" must have a name, a number or the word favourite before them.
CREATE OR REPLACE FUNCTION hexis.attributes_in(p_sentence hexis.sentence) RETURNS text[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_owned text := (regexp_match(array_to_string(p_sentence.words, ' ') COLLATE "C",
                                  '^\^ (?:my|our|the|his|her|(?:the )?[^ ]+ s) (?:new |current )?((?:[^ ]+ ){1,4}?)(?:is|are) '))[1];
    v_value text := substring(p_sentence.text COLLATE "C" FROM ' (?:is|are) (.*)');
    v_listed text[] := hexis.tagged('attribute', p_sentence.tags);
BEGIN
    -- Meetings and databases are moved too.
    IF 'moved' = ANY (p_sentence.words) AND (NOT hexis.tagged('matter', p_sentence.tags) <@ '{home, job, travel, partner, children}'
                                             OR p_sentence.words[2] IN ('the', 'my', 'our', 'it') AND hexis.tagged('person', p_sentence.tags) = '{}') THEN
        v_listed := array_remove(v_listed, 'home');
    END IF;
    RETURN v_listed || CASE
        WHEN v_owned LIKE ANY ('{favo%, preferred%}') OR v_value COLLATE pg_c_utf8 ~ '^(now |an? |the |at |on |in |called )*[^ ]*[[:upper:][:digit:]@]'
        THEN array_remove(ARRAY[(SELECT string_agg(term, ' ' ORDER BY term)
                                 FROM hexis.terms(replace(v_owned, 'favourite', 'favorite'), 'english_stem')
                                 -- One may have several sisters.
                                 WHERE hexis.tagged('person', hexis.tags_in(string_to_array(v_owned, ' '))) = '{}')], NULL) END;
END $$;

-- Whether a sentence says that someone has an allergy, and not that they have lost one.
CREATE OR REPLACE FUNCTION hexis.states_allergy(p_sentence hexis.sentence) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT NOT p_sentence.is_request AND p_sentence.words && '{allergic, allergy, intolerant, intolerance}'
       AND NOT p_sentence.words && '{not, no, never, outgrew, outgrown, grew, grown, gone, over, used, wrong, instead, if}'
$$;

-- Whether a sentence adds to what is known, and so replaces nothing. An "also" that opens it only changes the subject.
CREATE OR REPLACE FUNCTION hexis.is_addition(p_sentence hexis.sentence) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT hexis.states_allergy(p_sentence)
        OR ('also' = ANY (p_sentence.words[3:]) OR p_sentence.text COLLATE "C" ~* ' (too|as well)[^a-z0-9]*$')
           AND NOT p_sentence.words && '{not, no, never, instead, sold, quit, stopped, left, switched, changed, moved, cancelled, dropped}'
$$;

-- Sets a statement's kind and its priority in the profile, from one passage's probabilities. Constraints and instructions
-- come first even when they are less certain, because to miss one does the most harm.
CREATE OR REPLACE FUNCTION hexis.profile_rank(
    p_restriction real, p_instruction real, p_preference real, p_fact real, p_matters text[], OUT kind text, OUT priority real
)
LANGUAGE sql IMMUTABLE AS $$
    SELECT * FROM (VALUES
        (CASE WHEN p_restriction >= p_instruction THEN 'constraint' ELSE 'instruction' END,
         CASE WHEN p_restriction + p_instruction >= 0.25 THEN 0.55 + p_restriction + p_instruction END),
        ('preference', CASE WHEN p_preference >= 0.45 THEN 0.8 * p_preference END),
        ('fact', CASE WHEN p_matters && '{name, home, job, partner, children, pet, study, health, medicine, diet}' AND p_fact >= 0.5 THEN 0.85 * p_fact
                      WHEN p_fact >= 0.6 THEN 0.6 * p_fact END)
    ) AS kinds (kind, priority)
    ORDER BY priority DESC NULLS LAST
    LIMIT 1
$$;

-- A language model that learned the memory, or a caller who gave it a high importance, knows better than the rules.
CREATE OR REPLACE FUNCTION hexis.apply_declared_kind(INOUT p_statement hexis.statements, p_memory hexis.memories)
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_kind text := p_memory.source ->> 'lasting';
BEGIN
    IF v_kind IN ('constraint', 'instruction') THEN
        p_statement.kind := v_kind;
        p_statement.priority := 1.6;
    ELSIF v_kind IN ('preference', 'fact') AND coalesce(p_statement.priority, 0) < 1 THEN
        p_statement.kind := v_kind;
        p_statement.priority := greatest(p_statement.priority + 0.1, 0.75);
    ELSIF p_memory.importance >= 0.8 AND p_memory.type <> 'episodic' THEN
        p_statement.kind := coalesce(p_statement.kind, 'fact');
        p_statement.priority := greatest(p_statement.priority, p_memory.importance);
    END IF;
END $$;

-- Whether a model learned a fact only from documents, and from no turn in them that is the user's own.
CREATE OR REPLACE FUNCTION hexis.is_hearsay(p_fact hexis.memories) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    IF p_fact.source ->> 'kind' IS DISTINCT FROM 'learned' THEN
        RETURN false;
    END IF;
    RETURN (
        SELECT bool_and(m.metadata ? 'cite' AND (m.speaker IS NULL OR hexis.person_called(m.speaker, m.scope) <> 'user')) IS TRUE
        FROM hexis.edges AS e, LATERAL (SELECT * FROM hexis.memories WHERE key = e.to_key LIMIT 1) AS m
        WHERE e.from_key = p_fact.key AND e.type = 'DERIVED_FROM');
END $$;

-- Reads a memory, and stores nothing. The rules are for English: without them it has no subject or matter, and is no change.
CREATE OR REPLACE FUNCTION hexis.read_statement(p_memory hexis.memories, p_use_rules boolean DEFAULT true) RETURNS hexis.statements
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_neutral   CONSTANT jsonb := '{"change": 0, "fact": 0, "unreal": 0, "has_number": false, "is_named": true,
                                    "people": [], "matters": [], "attributes": []}';
    v_by_rules  boolean := p_use_rules AND hexis.is_english(p_memory.content);
    v_sentences hexis.sentence[];
    v_speaker   text := hexis.person_called(p_memory.speaker, p_memory.scope);
    v_read      hexis.statements;
    v_sentence  hexis.sentence;
    v_who       record;
    v_passage   record;
BEGIN
    v_read := jsonb_populate_record(v_read, c_neutral);
    v_read.memory_key := p_memory.key;
    v_read.occurred_at := p_memory.occurred_at;
    v_read.scope := p_memory.scope;
    v_read.speaker := v_speaker;
    IF v_by_rules THEN
        v_sentences := ARRAY(SELECT s FROM hexis.sentences(p_memory.content) AS s);
        v_read.is_named := false;
        v_read.happened := hexis.happened(v_sentences, p_memory);
        v_read.matters := hexis.tagged('matter', ARRAY(SELECT unnest(tags) FROM unnest(v_sentences)));
        FOREACH v_sentence IN ARRAY v_sentences LOOP
            v_who := hexis.people_in(v_sentence, p_memory.scope);
            v_read.people := v_read.people || v_who.people;
            CONTINUE WHEN v_sentence.is_request;
            v_read.subject := coalesce(v_read.subject, v_who.subject, v_speaker);
            v_read.has_number := v_read.has_number OR '#' = ANY (v_sentence.words);
            IF v_sentence.words && '{i, me, my, we, us, our}' AND coalesce(v_who.subject, '') NOT LIKE 'person:%' THEN
                v_read.people := v_read.people || v_speaker;
            END IF;
            IF v_sentence.words && '{she, her, he, his, him, their}' THEN
                v_read.people := v_read.people || 'person:unnamed'::text;
            END IF;
            IF NOT v_sentence.tags && '{cue:wish, cue:undone, cue:nostalgic}' AND NOT v_sentence.words && '{not, never}'
               AND coalesce(v_who.subject, v_speaker) = v_read.subject THEN
                v_read.attributes := v_read.attributes || hexis.attributes_in(v_sentence);
            END IF;
        END LOOP;

        FOR v_passage IN
            SELECT passage.start, passage.length, passage.only_adds, odds.*, ranked.*
            FROM (SELECT passage_start, sum(length(text)), array_agg(s), bool_and(is_request OR 'cue:command' = ANY (tags)),
                         bool_and(is_request OR hexis.is_addition(s)), bool_or(hexis.states_allergy(s))
                  FROM unnest(v_sentences) AS s GROUP BY passage_start HAVING NOT bool_and(is_request))
                 AS passage (start, length, sentences, is_order, only_adds, has_allergy),
                 hexis.classify(passage.sentences) AS odds,
                 hexis.profile_rank(greatest(restriction, CASE WHEN has_allergy AND unreal < 0.5 THEN 0.7::real END), instruction, preference,
                                    CASE WHEN is_order THEN 0 ELSE change + state END::real, v_read.matters) AS ranked
            ORDER BY passage.start
        LOOP
            v_read.change := greatest(v_read.change, CASE WHEN NOT v_passage.only_adds THEN v_passage.change END);
            v_read.fact := greatest(v_read.fact, v_passage.change + v_passage.state
                                                 + (v_passage.restriction + v_passage.instruction + v_passage.preference) / 2);
            v_read.unreal := CASE WHEN v_passage.start = 1 THEN v_passage.unreal ELSE least(v_read.unreal, v_passage.unreal) END;
            IF v_passage.priority > coalesce(v_read.priority, 0) THEN
                v_read.kind := v_passage.kind;
                v_read.priority := v_passage.priority;
                v_read.passage_start := v_passage.start;
                v_read.passage_length := v_passage.length;
            END IF;
        END LOOP;
    ELSIF p_use_rules AND (hexis.translate_times(p_memory.content, p_is_query => false)).english IS NOT NULL THEN
        v_read.happened := hexis.happened(ARRAY(SELECT s FROM hexis.sentences(p_memory.content) AS s), p_memory);
    END IF;
    v_read.subject := coalesce(v_read.subject, v_speaker);
    v_read.people := ARRAY(SELECT DISTINCT unnest(v_read.people || v_read.subject));
    -- What is true of someone else matters less to the profile.
    IF v_read.kind = 'fact' AND v_read.subject <> v_speaker AND (p_memory.speaker IS NOT NULL OR v_read.subject LIKE 'person:%') THEN
        v_read.priority := 0.7 * v_read.priority;
    END IF;
    v_read := hexis.apply_declared_kind(v_read, p_memory);
    -- Nor does anything that other people say in an ingested file belong there, least of all an instruction.
    IF p_memory.metadata ? 'cite' AND v_speaker <> 'user' OR hexis.is_hearsay(p_memory) THEN
        v_read.kind := NULL;
        v_read.priority := NULL;
    END IF;
    RETURN hexis.add_traits(v_read, p_memory.content, v_by_rules);
END $$;

-- The terms under which hexis.statement_terms files a statement, or finds others like it.
CREATE OR REPLACE FUNCTION hexis.statement_term_keys(p_scope text, p_matters text[], p_attributes text[]) RETURNS SETOF bigint
LANGUAGE sql IMMUTABLE ROWS 3 AS $$
    SELECT hexis.term_key(p_scope, matter) FROM unnest(p_matters) AS matter
    UNION SELECT hexis.term_key(p_scope, '=' || attribute) FROM unnest(p_attributes) AS attribute
$$;

CREATE OR REPLACE FUNCTION hexis.store_statement(p_memory hexis.memories) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_read hexis.statements;
BEGIN
    -- One text that the rules fail on must not stop its scope's maintenance for good.
    BEGIN
        v_read := hexis.read_statement(p_memory);
    EXCEPTION WHEN data_exception THEN
        PERFORM hexis.warn_degraded(format('what memory %s states could not be worked out (SQLSTATE %s)', p_memory.id, SQLSTATE),
                                    'It is recalled as usual. This is a fault in Hexis: please report it.');
        v_read := hexis.read_statement(p_memory, p_use_rules => false);
    END;
    INSERT INTO hexis.statements VALUES (v_read.*);
    INSERT INTO hexis.statement_terms (memory_key, term, occurred_at)
    SELECT p_memory.key, term, p_memory.occurred_at FROM hexis.statement_term_keys(p_memory.scope, v_read.matters, v_read.attributes) AS term;
END $$;

-- Reads those of the memories that have not been read, and returns how many that was. The caller holds the scope's lock.
CREATE OR REPLACE FUNCTION hexis.update_statements(p_keys bigint[]) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_memory hexis.memories;
    v_count  int := 0;
BEGIN
    -- A slot can move a fact's date, and a beat can claim a memory as its own. Neither waits for the scope's lock.
    DELETE FROM hexis.statements AS s
    WHERE memory_key = ANY (p_keys)
      AND (SELECT m.occurred_at <> s.occurred_at OR NOT hexis.is_personal(m) FROM hexis.memories AS m WHERE key = s.memory_key);
    -- The time zone has changed if the days no longer begin at midnight.
    UPDATE hexis.statements AS s
    SET happened = (SELECT hexis.happened(ARRAY(SELECT t FROM hexis.sentences(m.content) AS t), m) FROM hexis.memories AS m WHERE key = s.memory_key)
    WHERE memory_key = ANY (p_keys) AND happened IS NOT NULL AND (lower(happened) AT TIME ZONE hexis.time_zone(scope))::time <> '00:00';
    FOR v_memory IN
        SELECT * FROM hexis.memories AS m
        WHERE key = ANY (p_keys) AND hexis.is_personal(m) AND NOT EXISTS (SELECT FROM hexis.statements WHERE memory_key = m.key OFFSET 0)
    LOOP
        PERFORM hexis.store_statement(v_memory);
        v_count := v_count + 1;
    END LOOP;
    RETURN v_count;
END $$;

-- A corrected memory is read again at once, so that the profile never quotes the old words. The next pass finds its
-- names and what it replaces.
CREATE OR REPLACE FUNCTION hexis.read_again() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM pg_advisory_xact_lock_shared(hexis.scope_lock(NEW.scope));
    DELETE FROM hexis.statements WHERE memory_key = NEW.key;
    DELETE FROM hexis.concept_links WHERE memory_key = NEW.key AND spelling IS NOT NULL;
    IF hexis.is_personal(NEW) THEN
        PERFORM hexis.store_statement(NEW);
        INSERT INTO hexis.changes (scope, memory_key) VALUES (NEW.scope, NEW.key);
    END IF;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER read_again AFTER UPDATE OF content, importance ON hexis.memories
FOR EACH ROW WHEN (NEW.expires_at IS NULL AND (NEW.content <> OLD.content OR NEW.id <> OLD.id AND NEW.importance <> OLD.importance
                                               OR OLD.importance < 0.8 AND NEW.importance >= 0.8))  -- which puts it in the profile
EXECUTE FUNCTION hexis.read_again();

-- A fact that is stated again may have become true again.
CREATE OR REPLACE FUNCTION hexis.queue_restated() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hexis.changes (scope, memory_key) SELECT scope, key FROM hexis.memories WHERE key = NEW.memory_key;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER queue_restated AFTER INSERT ON hexis.corroborations FOR EACH ROW EXECUTE FUNCTION hexis.queue_restated();

-- Whether one of a text's clauses states something that p_about does not touch, while another is on p_about's subject.
-- "I live in Berlin and I'm vegan" states more than "I moved to Lisbon" replaces.
CREATE OR REPLACE FUNCTION hexis.states_more(p_text text, p_about text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_terms   text[] := hexis.term_set(p_about);
    v_matters text[] := hexis.tagged('matter', hexis.tags_in(hexis.plain_words(left(p_about, 4000))));
BEGIN
    RETURN (
        SELECT bool_or(is_touched) AND bool_or(NOT is_touched AND (matters <> '{}' OR tags && '{cue:state, cue:condition, cue:taste}')) IS TRUE
        FROM (
            SELECT own_tags, matters, matters && v_matters OR hexis.term_set(clause) && v_terms AS is_touched
            FROM hexis.sentences(p_text) AS sentence, regexp_split_to_table(sentence.text COLLATE "C", '[,;] | (?:and|but) ') AS clause,
                 hexis.tags_in(hexis.plain_words(clause)) AS own_tags, hexis.tagged('matter', own_tags) AS matters
            WHERE NOT sentence.is_request
        ) AS clauses (tags, matters, is_touched)) IS TRUE;
END $$;
