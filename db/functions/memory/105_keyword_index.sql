-- Keeping the keyword index in step with the memories, and with each scope's language.
--
-- When a scope's language or the rules for terms change, its memories are queued in hexis.stale_terms, and maintenance
-- indexes them again. Until it has, a query also looks for the terms that they were given (recall/305_query_terms.sql).

CREATE OR REPLACE FUNCTION hexis.term_key(p_scope text, p_term text) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT hashtextextended(p_term COLLATE "C", hashtextextended(p_scope COLLATE "C", 0))
$$;

-- What is indexed and embedded for a memory: who spoke is part of what was said.
CREATE OR REPLACE FUNCTION hexis.searchable_text(p_speaker text, p_content text) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce(p_speaker || ': ', '') || p_content
$$;

-- The same for a whole memory. A chunk of a document is also searched with its file's name and headings.
CREATE OR REPLACE FUNCTION hexis.indexed_text(p_memory hexis.memories) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT coalesce((p_memory.source ->> 'searched_with') || E'\n', '') || hexis.searchable_text(p_memory.speaker, p_memory.content)
$$;

CREATE OR REPLACE FUNCTION hexis.analyse(p_memory hexis.memories) RETURNS hexis.term_vector
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_language text := hexis.search_language(p_memory.scope);
    v_scope    text := p_memory.scope;
    v_terms    text[] := hexis.term_list(hexis.indexed_text(p_memory), hexis.stemmer_for(v_language));
    v_vector   hexis.term_vector;
BEGIN
    SELECT coalesce(array_agg(term), '{}'), array_agg(frequency), cardinality(v_terms), v_language
    INTO v_vector
    FROM (SELECT hexis.term_key(v_scope, unnest(v_terms)), count(*)::int GROUP BY 1) AS counted (term, frequency);
    RETURN v_vector;
END $$;

CREATE OR REPLACE FUNCTION hexis.insert_postings(p_key bigint, p_vector hexis.term_vector) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hexis.postings (term, memory_key, frequency, term_count)
    SELECT term, p_key, least(frequency, 32767), least(p_vector.term_count, 32767)
    FROM unnest(p_vector.terms, p_vector.frequencies) AS found (term, frequency);
    INSERT INTO hexis.memory_terms (memory_key, terms, language) VALUES (p_key, p_vector.terms, p_vector.language);
END $$;

CREATE OR REPLACE FUNCTION hexis.reindex_terms(p_memory hexis.memories, p_if_changed boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_vector hexis.term_vector := hexis.analyse(p_memory);
BEGIN
    -- Most memories come out of a change of rules as they were.
    IF EXISTS (SELECT FROM hexis.memory_terms AS t
               WHERE memory_key = p_memory.key AND p_if_changed AND coalesce(t.language, v_vector.language) = v_vector.language
                 AND p_memory.term_count = v_vector.term_count AND cardinality(terms) <= 1000
                 AND terms @> v_vector.terms AND terms <@ v_vector.terms) THEN
        RETURN;
    END IF;
    DELETE FROM hexis.memory_terms WHERE memory_key = p_memory.key;
    PERFORM hexis.insert_postings(p_memory.key, v_vector);
    UPDATE hexis.memories SET term_count = v_vector.term_count WHERE key = p_memory.key AND term_count <> v_vector.term_count;
END $$;

CREATE OR REPLACE FUNCTION hexis.delete_postings() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    DELETE FROM hexis.postings WHERE term = ANY (OLD.terms) AND memory_key = OLD.memory_key;
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER delete_postings AFTER DELETE ON hexis.memory_terms
FOR EACH ROW EXECUTE FUNCTION hexis.delete_postings();

CREATE OR REPLACE FUNCTION hexis.check_language(p_value jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_known text[] := ARRAY(
        SELECT replace(dictname, '_stem', '') FROM pg_ts_dict WHERE dictnamespace = 'pg_catalog'::regnamespace ORDER BY 1);
BEGIN
    IF p_value #>> '{}' <> ALL (v_known) THEN
        PERFORM hexis.fail('invalid', format('Postgres has no stemmer for %s', hexis.shown(p_value #>> '{}')),
                           format('Choose one of: %s.', array_to_string(v_known, ', ')));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hexis.change_language(p_value jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_language(p_value);
    -- Writers wait, or they would index in the old language. Readers keep the old index until this commits.
    LOCK TABLE hexis.memories IN EXCLUSIVE MODE;
    PERFORM hexis.reindex_terms(m) FROM hexis.memories AS m
    WHERE NOT EXISTS (SELECT FROM hexis.scope_settings AS own WHERE own.scope = m.scope AND own.key = 'search.language');
END $$;

-- Queues a scope whose language was p_former until now.
CREATE OR REPLACE FUNCTION hexis.queue_scope_terms(p_scope text, p_former text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF p_former <> hexis.search_language(p_scope) THEN
        INSERT INTO hexis.stale_terms (scope, language, memory_key) SELECT scope, p_former, key FROM hexis.memories WHERE scope = p_scope;
        PERFORM hexis.wake_workers();
    END IF;
END $$;

-- Queues those of a scope's memories that were being written while its language changed. No writer waits for such a change.
CREATE OR REPLACE FUNCTION hexis.queue_late_terms(p_scope text, p_keys bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_language text := hexis.search_language(p_scope);
BEGIN
    INSERT INTO hexis.stale_terms (scope, language, memory_key)
    SELECT p_scope, language, memory_key FROM hexis.memory_terms WHERE memory_key = ANY (p_keys) AND language <> v_language;
END $$;

-- Indexes up to p_limit queued memories again, and returns how many it took off the queue. It waits for nobody.
CREATE OR REPLACE FUNCTION hexis.refresh_stale_terms(p_limit int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_stale  record;
    v_memory hexis.memories;
    v_count  int := 0;
BEGIN
    FOR v_stale IN SELECT ctid, memory_key FROM hexis.stale_terms ORDER BY scope, language, memory_key LIMIT p_limit FOR UPDATE SKIP LOCKED LOOP
        SELECT * INTO v_memory FROM hexis.memories WHERE key = v_stale.memory_key FOR NO KEY UPDATE SKIP LOCKED;
        IF FOUND THEN
            PERFORM hexis.reindex_terms(v_memory, p_if_changed => true);
        ELSIF EXISTS (SELECT FROM hexis.memories WHERE key = v_stale.memory_key) THEN
            CONTINUE;
        END IF;
        DELETE FROM hexis.stale_terms WHERE ctid = v_stale.ctid;
        v_count := v_count + 1;
    END LOOP;
    RETURN v_count;
END $$;
