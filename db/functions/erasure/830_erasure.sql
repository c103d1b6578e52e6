-- The deleter. An erasure is found first, as a plan (hexis.erasure), and then carried out:
--
--   erasure_of     what was named                                                  820_linked.sql
--   with_linked    all that references it                                          820_linked.sql
--   with_repeats   the agent's texts that have its words without a reference       822_repeats.sql
--   carry_out      deletes or blanks the plan's rows, and no others
--
-- The first three only read, and a preview is those alone (825_report.sql). No trigger spreads a deletion to another
-- text, so a preview cannot miss one. Foreign keys and triggers take only what belongs to a memory, such as its versions,
-- vectors and edges.

-- Only this deletes memories. Besides carry_out, the expiry of working memory calls it.
CREATE OR REPLACE FUNCTION hexis.erase(p_keys bigint[]) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_count int;
BEGIN
    DELETE FROM hexis.embedding_cache
    WHERE text_hash IN (
        SELECT hexis.text_hash(text)
        FROM hexis.memories AS m,
             LATERAL (SELECT m.content UNION SELECT content FROM hexis.versions WHERE memory_key = m.key) AS wording,
             unnest(ARRAY[wording.content, hexis.searchable_text(m.speaker, wording.content)]) AS text
        WHERE m.key = ANY (p_keys));
    -- No real file has this digest, so the next ingest will not skip the document as unchanged.
    UPDATE hexis.documents SET digest = 'erased'
    WHERE key = ANY (ARRAY(SELECT document_key FROM hexis.chunks WHERE memory_key = ANY (p_keys))) AND digest <> 'erased';
    DELETE FROM hexis.memories WHERE key = ANY (p_keys);
    GET DIAGNOSTICS v_count = ROW_COUNT;
    RETURN v_count;
END $$;

-- Takes withdrawn memories out of a scope's centroids and neighborhoods, and deletes emptied episodes. Reshaping is left to
-- the next pass. Several erasures can hold the scope's lock at once, so they also lock the root's row, to take turns.
CREATE OR REPLACE FUNCTION hexis.repair_organisation(p_scope text) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    v_clusters bigint[];
    v_memories bigint[];
    v_episodes bigint[];
BEGIN
    IF NOT EXISTS (SELECT FROM hexis.changes
                   WHERE scope = p_scope AND NOT is_mended AND (cluster_key IS NOT NULL OR episode_key IS NOT NULL)) THEN
        RETURN;
    END IF;
    PERFORM pg_advisory_xact_lock_shared(hexis.scope_lock(p_scope));
    PERFORM FROM hexis.clusters WHERE scope = p_scope AND parent_key IS NULL FOR NO KEY UPDATE;
    -- Mark each change as repaired. Otherwise every erasure would redo those before it, at a quadratic cost.
    WITH losses AS (
        UPDATE hexis.changes SET is_mended = true
        WHERE scope = p_scope AND NOT is_mended AND (cluster_key IS NOT NULL OR episode_key IS NOT NULL)
        RETURNING cluster_key, memory_key, episode_key
    )
    SELECT array_agg(DISTINCT cluster_key), array_remove(array_agg(memory_key), NULL), array_agg(episode_key)
    INTO v_clusters, v_memories, v_episodes
    FROM losses;

    WHILE v_clusters <> '{}' LOOP
        PERFORM hexis.retotal(v_clusters);
        v_clusters := ARRAY(SELECT DISTINCT parent_key FROM hexis.clusters WHERE key = ANY (v_clusters) AND parent_key IS NOT NULL);
    END LOOP;

    WITH stale AS (
        UPDATE hexis.neighborhoods AS n
        SET is_stale = true, (keys, similarities) = (
            SELECT coalesce(array_agg(key), '{}'), coalesce(array_agg(similarity), '{}')
            FROM unnest(n.keys, n.similarities) AS near (key, similarity) WHERE key <> ALL (v_memories))
        WHERE keys && v_memories
        RETURNING memory_key
    )
    INSERT INTO hexis.changes (scope, memory_key) SELECT p_scope, memory_key FROM stale;

    DELETE FROM hexis.episodes AS e WHERE key = ANY (v_episodes) AND NOT EXISTS (SELECT FROM hexis.episode_members WHERE episode_key = e.key);
END $$;

-- Empties the whole embedding cache, because nothing records which queries had the erased words. Locked rows are skipped:
-- another transaction is already deleting them.
CREATE OR REPLACE FUNCTION hexis.clear_leftovers(p_scope text) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.repair_organisation(p_scope);
    SELECT hexis.repair_organisation('heartbeat') WHERE p_scope IN ('default', 'self');
    DELETE FROM hexis.embedding_cache WHERE ctid = ANY (ARRAY(SELECT ctid FROM hexis.embedding_cache FOR UPDATE SKIP LOCKED));
$$;

-- Empties messages, so that only their places remain. Also empties the copy that a channel keeps until the turn ends.
CREATE OR REPLACE FUNCTION hexis.empty_messages(p_plan hexis.erasure) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_threads int8multirange := hexis.key_set(p_plan.threads);
    v_going   int8multirange := hexis.key_set(p_plan.messages);
BEGIN
    UPDATE hexis.arrivals AS a SET content = NULL, sender = NULL
    WHERE a.content IS NOT NULL AND v_going @> (
        SELECT m.key FROM hexis.threads AS t JOIN hexis.messages AS m ON m.thread_key = t.key
        WHERE t.scope = a.scope AND t.name = a.channel || ':' || a.address AND m.idempotency_key = a.external_id);
    UPDATE hexis.messages SET erased_at = hexis.now(), content = '', speaker = NULL, tool_calls = NULL, metadata = '{}', item = NULL
    WHERE key = ANY (p_plan.messages) AND NOT v_threads @> thread_key AND erased_at IS NULL;
END $$;

CREATE OR REPLACE FUNCTION hexis.clear_note(p_note hexis.note) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    CASE p_note.kind
        WHEN 'progress' THEN UPDATE hexis.goal_events SET note = NULL WHERE key = p_note.key;
        WHEN 'evidence' THEN UPDATE hexis.evidence SET note = NULL WHERE key = p_note.key;
        WHEN 'reason' THEN UPDATE hexis.versions SET reason = NULL WHERE memory_key = p_note.memory_key AND number = p_note.key;
        WHEN 'edge' THEN UPDATE hexis.edges SET properties = '{}' WHERE key = p_note.key;
        WHEN 'concept' THEN DELETE FROM hexis.concept_links WHERE key = p_note.key;
    END CASE;
END $$;

-- What a scope has besides its texts.
CREATE OR REPLACE FUNCTION hexis.drop_scope_records(p_scope text) RETURNS void
LANGUAGE sql AS $$
    DELETE FROM hexis.slots WHERE scope = p_scope;
    DELETE FROM hexis.scope_settings WHERE scope = p_scope;
    DELETE FROM hexis.stale_terms WHERE scope = p_scope;
    DELETE FROM hexis.role_scopes WHERE scope = p_scope;
    DELETE FROM hexis.arrivals WHERE scope = p_scope;
    DELETE FROM hexis.jobs WHERE scope = p_scope AND memory_key IS NULL;
    -- Keep the record of what was spent, but not the scope's name. The built-in scopes' names identify nobody, so they stay.
    UPDATE hexis.model_calls SET scope = '(erased)' WHERE scope = p_scope AND p_scope NOT IN ('default', 'self', 'heartbeat');
    SELECT hexis.reset_organisation(p_scope);
$$;

-- Returns how many memories it erased.
CREATE OR REPLACE FUNCTION hexis.carry_out(p_plan hexis.erasure) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_count int;
BEGIN
    -- Archive the source turns that are kept, because they hold the same words and recall would still return them.
    IF p_plan.sources <> '{}' THEN
        UPDATE hexis.memories SET archived_at = hexis.now(), updated_at = hexis.now()
        WHERE key = ANY (ARRAY(SELECT hexis.source_turns(p_plan.asked[1]) EXCEPT SELECT unnest(p_plan.memories))) AND archived_at IS NULL;
    END IF;
    PERFORM hexis.empty_messages(p_plan) WHERE p_plan.messages <> '{}';
    PERFORM hexis.blank_beats(p_plan.beats) WHERE p_plan.beats <> '{}';
    PERFORM hexis.clear_note(note) FROM unnest(p_plan.notes) AS note;
    DELETE FROM hexis.outbox WHERE key = ANY (p_plan.outbox);
    DELETE FROM hexis.reminders WHERE key = ANY (p_plan.reminders);
    UPDATE hexis.jobs SET cause = 'its error quoted something that has been erased' WHERE id = ANY (p_plan.jobs);

    IF p_plan.kind = 'thread' THEN
        DELETE FROM hexis.jobs WHERE scope = p_plan.scope AND memory_key IS NULL AND args -> 'thread' = to_jsonb(p_plan.threads[1]);
    ELSIF p_plan.kind = 'document' THEN
        -- A fact with other sources stays, so remove these documents' names from it.
        UPDATE hexis.corroborations SET source = NULL
        WHERE memory_key IN (SELECT from_key FROM hexis.edges WHERE to_key = ANY (p_plan.asked))
          AND source ->> 'ref' IN (SELECT name FROM hexis.documents WHERE key = ANY (p_plan.documents));
    END IF;
    DELETE FROM hexis.threads WHERE key = ANY (p_plan.threads);
    DELETE FROM hexis.documents WHERE key = ANY (p_plan.documents);

    v_count := hexis.erase(p_plan.memories);
    PERFORM hexis.drop_scope_records(p_plan.scope) WHERE p_plan.kind = 'scope';
    PERFORM hexis.clear_leftovers(p_plan.scope), hexis.drop_quoting_replays(p_plan.scope);
    RETURN v_count;
END $$;

-- Locks a plan's rows, and adds what was linked to them meanwhile. Whoever adds a reference locks the row that it leads
-- to, so after this the plan is complete until the transaction ends.
CREATE OR REPLACE FUNCTION hexis.hold(p_plan hexis.erasure) RETURNS hexis.erasure
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    v_held hexis.erasure;
BEGIN
    LOOP
        IF p_plan.beats <> '{}' THEN
            PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;  -- before the beats, as end_beat does
            PERFORM FROM hexis.beats WHERE id = ANY (p_plan.beats) ORDER BY id FOR UPDATE;
        END IF;
        -- Another erasure may have taken some of them.
        p_plan.memories := ARRAY(SELECT key FROM hexis.memories WHERE key = ANY (p_plan.memories) ORDER BY key FOR UPDATE);
        p_plan.reminders := ARRAY(SELECT key FROM hexis.reminders WHERE key = ANY (p_plan.reminders) ORDER BY key FOR UPDATE);
        p_plan.outbox := ARRAY(SELECT key FROM hexis.outbox WHERE key = ANY (p_plan.outbox) ORDER BY key FOR UPDATE);
        PERFORM hexis.lock_descendants(ARRAY(SELECT unnest(p_plan.memories) EXCEPT SELECT unnest(p_plan.sources)));
        v_held := p_plan;
        p_plan := hexis.with_linked(p_plan);
        EXIT WHEN (p_plan.memories, p_plan.beats, p_plan.reminders, p_plan.outbox) = (v_held.memories, v_held.beats, v_held.reminders, v_held.outbox);
    END LOOP;
    RETURN p_plan;
END $$;

-- Finds an erasure as a preview does, under locks. `linked` is the plan as it was before the search for repeats.
CREATE OR REPLACE FUNCTION hexis.hold_erasure(p_kind text, p_name text, p_scope text, p_options jsonb, OUT plan hexis.erasure, OUT linked hexis.erasure)
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    plan := hexis.erasure_of(p_kind, p_name, p_scope, p_options);
    PERFORM hexis.check_writable(plan.scope);
    -- Writers lock a thread, a document or a slot before its memories, so this does too.
    PERFORM FROM hexis.threads WHERE key = ANY (plan.threads) ORDER BY key FOR UPDATE;
    PERFORM FROM hexis.documents WHERE key = ANY (plan.documents) ORDER BY key FOR UPDATE;
    PERFORM FROM hexis.slots
    WHERE scope = plan.scope AND slot = ANY (ARRAY(SELECT slot FROM hexis.memories WHERE key = ANY (plan.asked) AND slot IS NOT NULL))
    ORDER BY slot FOR UPDATE;
    PERFORM FROM hexis.memories WHERE key = ANY (plan.asked) ORDER BY key FOR UPDATE;

    -- It may have changed, or gone, while this waited.
    linked := hexis.hold(hexis.erasure_of(p_kind, p_name, p_scope, p_options));
    plan := hexis.with_repeats(linked);
    IF plan IS DISTINCT FROM linked THEN
        plan := hexis.hold(plan);
    END IF;
END $$;

-- The request for consent quotes the agent's beliefs (character_sketch), so remove an erased belief from it. The last one
-- quoted may have been cut short: find that by its first 12 characters, up to the marker.
CREATE OR REPLACE FUNCTION hexis.erase_from_consents() RETURNS trigger
LANGUAGE plpgsql AS $$
DECLARE
    v_line text;
BEGIN
    FOR v_line IN SELECT '- ' || OLD.content UNION SELECT '- ' || content FROM hexis.versions WHERE memory_key = OLD.key LOOP
        UPDATE hexis.consents
        SET request = replace(request, CASE WHEN strpos(request, v_line) > 0 THEN v_line ELSE cut.part END, '- (erased)')
        FROM (SELECT id, split_part(substr(request, strpos(request, left(v_line, 12))), '… (cut short)', 1) FROM hexis.consents) AS cut (id, part)
        WHERE cut.id = consents.id AND (strpos(request, v_line) > 0 OR starts_with(v_line, cut.part) AND cut.part <> '');
    END LOOP;
    RETURN OLD;
END $$;

CREATE OR REPLACE TRIGGER erase_from_consents BEFORE DELETE ON hexis.memories
FOR EACH ROW WHEN (OLD.scope = 'self' AND OLD.type = 'worldview') EXECUTE FUNCTION hexis.erase_from_consents();
