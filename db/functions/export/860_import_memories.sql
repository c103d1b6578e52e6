-- Importing memories, their edges and their documents. 840_import.sql reads the lines.
--
-- A memory is recognised by any id that it has had. If the brain already has it, the import changes it in these ways only:
-- it applies a later revision, and it sets valid_until or the choice for the profile if that was unset. Where one side has
-- superseded a memory and the other has undone that, the later decision wins.

-- Marks a version that is no real revision: it only records the id that the file had for the same words.
CREATE OR REPLACE FUNCTION hexis.merge_reason() RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'an import held it under this id' $$;

CREATE OR REPLACE FUNCTION hexis.imported_draft(p_state hexis.import_state, p_record jsonb) RETURNS hexis.memories
LANGUAGE plpgsql AS $$
DECLARE
    v_draft hexis.memories := jsonb_populate_record(NULL::hexis.memories, '{
        "type": "semantic", "metadata": {}, "importance": 0.5, "confidence": 0.8, "trust_level": 0.5, "is_derived": false,
        "will_promote": false, "use_count": 0, "success_count": 0, "failure_count": 0}' || p_record);
    v_beat  bigint;
BEGIN
    PERFORM hexis.check_text('content', v_draft.content), hexis.check_name('scope', v_draft.scope),
            hexis.check_object('metadata', v_draft.metadata), hexis.check_size('source', octet_length(v_draft.source::text));
    IF v_draft.expires_at IS NOT NULL AND (v_draft.slot IS NOT NULL OR v_draft.type = 'goal') THEN
        PERFORM hexis.fail('invalid', 'a goal, or a fact in a slot, cannot be working memory', 'Leave out expires_at.');
    ELSIF v_draft.expires_at IS NOT NULL AND p_record ? 'profile' THEN
        PERFORM hexis.fail('invalid', 'working memory has no place in the profile', 'Leave out expires_at or profile.');
    END IF;
    v_draft.id := hexis.imported_id(p_state, p_record ->> 'id');
    v_draft.created_at := coalesce(v_draft.created_at, hexis.now());
    v_draft.updated_at := coalesce(v_draft.updated_at, v_draft.created_at);
    v_draft.occurred_at := hexis.check_time('occurred_at', coalesce(v_draft.occurred_at, v_draft.created_at));
    v_draft.valid_from := coalesce(v_draft.valid_from, v_draft.occurred_at);

    IF p_record ? 'beat' AND p_state.to_scope IS NULL THEN
        v_beat := hexis.imported_beat(p_record);
        v_draft.thread := CASE WHEN v_draft.scope = 'heartbeat' AND v_draft.thread ~ '^beat-\d+$' THEN 'beat-' || v_beat ELSE v_draft.thread END;
        v_draft.source := CASE WHEN v_draft.source ->> 'kind' = 'heartbeat' THEN v_draft.source || jsonb_build_object('id', v_beat) ELSE v_draft.source END;
    END IF;
    v_draft.fingerprint := hexis.fingerprint(v_draft);
    RETURN v_draft;
END $$;

-- Like hexis.insert_memory, but keeps the memory's own id, times and counters.
CREATE OR REPLACE FUNCTION hexis.insert_imported(p_draft hexis.memories) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_terms hexis.term_vector := hexis.analyse(p_draft);
    v_key   bigint;
BEGIN
    IF p_draft.slot IS NOT NULL THEN
        PERFORM hexis.lock_slot(p_draft.scope, p_draft.slot);
    END IF;
    INSERT INTO hexis.memories (
        id, type, scope, content, speaker, thread, slot, source, metadata, importance, confidence, trust_level,
        occurred_at, valid_from, valid_until, expires_at, archived_at, will_promote, is_derived, fingerprint,
        created_at, updated_at, last_used_at, use_count, success_count, failure_count, term_count)
    VALUES (
        p_draft.id, p_draft.type, p_draft.scope, p_draft.content, p_draft.speaker, p_draft.thread, p_draft.slot, p_draft.source,
        p_draft.metadata, p_draft.importance, p_draft.confidence, p_draft.trust_level,
        p_draft.occurred_at, p_draft.valid_from, p_draft.valid_until, p_draft.expires_at, p_draft.archived_at,
        p_draft.will_promote, p_draft.is_derived, p_draft.fingerprint, p_draft.created_at, p_draft.updated_at,
        p_draft.last_used_at, p_draft.use_count, p_draft.success_count, p_draft.failure_count, v_terms.term_count)
    RETURNING key INTO v_key;
    PERFORM hexis.insert_postings(v_key, v_terms), hexis.enqueue_job('embed', p_draft.scope, v_key);
    RETURN v_key;
END $$;

-- Adds an earlier wording, unless its id is known.
CREATE OR REPLACE FUNCTION hexis.add_version(p_key bigint, p_id uuid, p_version jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hexis.versions (id, memory_key, number, revised_at, importance, reason, metadata, content)
    SELECT p_id, p_key, (SELECT count(*) + 1 FROM hexis.versions WHERE memory_key = p_key),
           coalesce((p_version ->> 'revised_at')::timestamptz, hexis.now()), coalesce((p_version -> 'importance')::float, 0.5),
           p_version ->> 'reason', coalesce(p_version -> 'metadata', '{}'), hexis.check_text('content', p_version ->> 'content')
    WHERE hexis.key_of(p_id) IS NULL
$$;

CREATE OR REPLACE FUNCTION hexis.import_goal(p_state hexis.import_state, p_key bigint, p_scope text, p_goal jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    c_priority CONSTANT text := array_to_string(enum_range(NULL::goal_priority), '|');
    v_goal     jsonb := hexis.check_fields('the goal', coalesce(p_goal, '{}'), jsonb_build_object(
        'priority', c_priority, 'source', array_to_string(enum_range(NULL::goal_source), '|'), 'due_at', 'time', 'parent', 'id', 'events', 'array'));
    v_parent   bigint := hexis.imported_key(p_state, v_goal ->> 'parent', p_scope);
BEGIN
    IF v_parent IS NOT NULL AND NOT EXISTS (SELECT FROM hexis.goals WHERE memory_key = v_parent) THEN
        PERFORM hexis.fail('invalid', 'the goal''s parent is not an earlier goal', 'Correct the line, or export again.');
    END IF;
    INSERT INTO hexis.goals (memory_key, parent_key, due_at, priority, source)
    VALUES (p_key, v_parent, (v_goal ->> 'due_at')::timestamptz, coalesce(v_goal ->> 'priority', 'queued')::goal_priority,
            coalesce(v_goal ->> 'source', 'external')::goal_source);

    WITH added AS (
        INSERT INTO hexis.goal_events (memory_key, created_at, new_priority, note)
        SELECT p_key, (event ->> 'created_at')::timestamptz, (event ->> 'priority')::goal_priority, event ->> 'note'
        FROM hexis.checked_items(v_goal, 'events', jsonb_build_object('created_at', 'time!', 'priority', c_priority, 'note', 'string')) AS event
        RETURNING key
    )
    -- These events are history, so skip past them: they must not move the agent's mood again (feel_goal_events).
    UPDATE hexis.heartbeat SET goal_event_key = last FROM (SELECT max(key) FROM added) AS e (last) WHERE last > goal_event_key AND p_scope = 'default';
END $$;

CREATE OR REPLACE FUNCTION hexis.import_provenance(p_key bigint, p_scope text, p_record jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hexis.external_ids (scope, external_id, memory_key)
    SELECT p_scope, hexis.check_name('external_id', id), p_key FROM jsonb_array_elements_text(p_record -> 'external_ids') AS id
    ON CONFLICT DO NOTHING;

    PERFORM hexis.link_concept(p_key, concept ->> 'name', coalesce((concept -> 'strength')::float, 1))
    FROM hexis.checked_items(p_record, 'concepts', '{"name": "name!", "strength": "share"}') AS concept;

    INSERT INTO hexis.corroborations (memory_key, occurred_at, speaker, source)
    SELECT p_key, (repeat ->> 'occurred_at')::timestamptz, repeat ->> 'speaker', repeat -> 'source'
    FROM hexis.checked_items(p_record, 'repeats', '{"occurred_at": "time!", "speaker": "name", "source": "any"}') AS repeat;

    INSERT INTO hexis.evidence (
        memory_key, created_at, confidence_before, confidence_after, trust_before, trust_after, counted, stance, source_hash, source, note)
    SELECT p_key, created_at, confidence_before, confidence_after, trust_before, trust_after, counted, stance, hexis.source_hash(source), source, note
    FROM hexis.checked_items(p_record, 'evidence', '{
             "created_at": "time!", "stance": "supports|contradicts!", "source": "any!", "note": "string", "counted": "boolean!",
             "confidence_before": "share!", "confidence_after": "share!", "trust_before": "share!", "trust_after": "share!"}') AS item,
         jsonb_populate_record(NULL::hexis.evidence, item);
END $$;

-- Whether unsupersede has been called since p_at for a memory, or for one that it is a reply about (hexis.replies_about).
CREATE OR REPLACE FUNCTION hexis.is_reopened_since(p_key bigint, p_at timestamptz) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (
        SELECT FROM hexis.rejected_replacements
        WHERE rejected_at >= p_at AND old_key = ANY (p_key || ARRAY(
            SELECT about.key
            FROM hexis.messages AS reply,
                 LATERAL (SELECT memory_key FROM hexis.messages WHERE thread_key = reply.thread_key AND seq = reply.turn
                          UNION SELECT memory_key FROM hexis.citations WHERE message_key = reply.key AND is_quoted) AS about (key)
            WHERE reply.memory_key = p_key AND reply.role = 'assistant')))
$$;

-- Updates a memory that the brain already has, if the file has a later revision of it or has ended it.
CREATE OR REPLACE FUNCTION hexis.follow_import(p_key bigint, p_draft hexis.memories, p_earlier_ids uuid[], p_reason text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_own hexis.memories;
BEGIN
    SELECT * INTO v_own FROM hexis.memories WHERE key = p_key;
    IF v_own.scope <> p_draft.scope THEN
        PERFORM hexis.fail('invalid', format('this brain has the memory %s in scope %s', p_draft.id, hexis.shown(v_own.scope)),
                           'To copy a scope under another name, leave the file as it was and use `hexis import --scope`.');
    ELSIF v_own.id = ANY (p_earlier_ids) AND hexis.key_of(p_draft.id) IS NULL THEN
        PERFORM hexis.correct_memory(v_own.id, p_draft.content, p_reason, jsonb_build_object(
            'importance', p_draft.importance, 'confidence', p_draft.confidence, 'metadata', p_draft.metadata));
        UPDATE hexis.memories SET id = p_draft.id WHERE key = p_key;
    END IF;
    IF v_own.valid_until IS NULL AND p_draft.valid_until IS NOT NULL AND NOT hexis.is_reopened_since(p_key, p_draft.updated_at) THEN
        UPDATE hexis.memories SET valid_until = p_draft.valid_until, updated_at = hexis.now() WHERE key = p_key;
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hexis.import_memory(INOUT p_state hexis.import_state, p_record jsonb)
LANGUAGE plpgsql AS $$
DECLARE
    v_record   jsonb := hexis.check_fields('the memory', p_record, '{
        "id": "id!", "scope": "name", "type": "episodic|semantic|procedural|strategic|worldview|goal", "content": "string!",
        "speaker": "name", "thread": "name", "slot": "name", "source": "any", "metadata": "object",
        "importance": "share", "confidence": "share", "trust_level": "share", "occurred_at": "time", "valid_from": "time",
        "valid_until": "time", "created_at": "time", "updated_at": "time", "archived_at": "time", "expires_at": "time",
        "will_promote": "boolean", "is_derived": "boolean", "last_used_at": "time", "use_count": "count", "success_count": "count",
        "failure_count": "count", "beat": "time", "goal": "object", "external_ids": "array", "concepts": "array",
        "versions": "array", "repeats": "array", "evidence": "array", "profile": "pin|drop"}');
    v_draft    hexis.memories := hexis.imported_draft(p_state, v_record);
    v_versions jsonb[] := ARRAY(SELECT * FROM hexis.checked_items(v_record, 'versions', '{
        "id": "id!", "content": "string!", "metadata": "object", "importance": "share", "revised_at": "time", "reason": "string"}'));
    v_earlier  uuid[] := ARRAY(SELECT hexis.imported_id(p_state, version ->> 'id') FROM unnest(v_versions) AS version);
    v_key      bigint := coalesce(hexis.key_of(v_draft.id), (SELECT min(hexis.key_of(id)) FROM unnest(v_earlier) AS id));
    v_twin     bigint;
BEGIN
    IF v_key IS NOT NULL THEN
        PERFORM hexis.follow_import(v_key, v_draft, v_earlier, v_versions[cardinality(v_versions)] ->> 'reason');
        p_state.outcome := 'kept';
    ELSE
        IF v_draft.fingerprint IS NOT NULL AND num_nonnulls(v_draft.slot, v_draft.valid_until, v_draft.archived_at) = 0 THEN
            v_twin := hexis.current_fact(v_draft.fingerprint);
        END IF;
        IF v_twin <= p_state.last_own_key THEN
            -- The brain already had this fact, so corroborate it, as remember would.
            v_key := v_twin;
            PERFORM hexis.corroborate(v_key, v_draft);
            p_state.outcome := 'kept';
        ELSE
            v_draft.fingerprint := CASE WHEN v_twin IS NULL THEN v_draft.fingerprint END;  -- as in hexis.free_fingerprint
            v_key := hexis.insert_imported(v_draft);
        END IF;
        IF v_draft.type = 'goal' THEN
            PERFORM hexis.import_goal(p_state, v_key, v_draft.scope, v_record -> 'goal');
        END IF;
        IF v_record ?| '{external_ids, concepts, repeats, evidence}' THEN
            PERFORM hexis.import_provenance(v_key, v_draft.scope, v_record);
        END IF;
    END IF;

    IF v_record ? 'profile' THEN
        INSERT INTO hexis.profile_choices (memory_key, is_pinned, scope) VALUES (v_key, v_record ->> 'profile' = 'pin', v_draft.scope)
        ON CONFLICT DO NOTHING;
    END IF;

    -- Record every id that the file has for this memory, as later records may use any of them.
    FOR v_number IN 1..cardinality(v_versions) LOOP
        PERFORM hexis.add_version(v_key, v_earlier[v_number], v_versions[v_number]);
    END LOOP;
    IF p_state.outcome = 'kept' AND hexis.key_of(v_draft.id) IS NULL THEN
        PERFORM hexis.add_version(v_key, v_draft.id, v_record || jsonb_build_object('reason', hexis.merge_reason()));
    END IF;
END $$;

-- Where the brain and the file both had facts in a slot, merges the two histories: each fact supersedes the one before it.
CREATE OR REPLACE FUNCTION hexis.merge_slots(p_last_own_key bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.supersede(fact, next_key, next_from)
    FROM (
        SELECT m AS fact, lead(key) OVER line AS next_key, lead(valid_from) OVER line AS next_from
        FROM hexis.memories AS m
        WHERE (scope, slot) IN (SELECT scope, slot FROM hexis.memories WHERE key > p_last_own_key AND slot IS NOT NULL)
        WINDOW line AS (PARTITION BY scope, slot ORDER BY valid_from, key)
    ) AS facts
    WHERE ((fact).key > p_last_own_key) <> (next_key > p_last_own_key) AND coalesce((fact).valid_until > next_from, true)
$$;

CREATE OR REPLACE FUNCTION hexis.import_edge(INOUT p_state hexis.import_state, p_record jsonb)
LANGUAGE plpgsql AS $$
DECLARE
    v_edge jsonb := hexis.check_fields('the edge', p_record, '{"from": "id!", "to": "id!", "type": "string!", "properties": "object", "created_at": "time"}');
    v_type graph_edge_type := hexis.to_enum('edge type', v_edge ->> 'type', NULL::graph_edge_type);
    v_from bigint := hexis.imported_key(p_state, v_edge ->> 'from');
    v_to   bigint := hexis.imported_key(p_state, v_edge ->> 'to');
    v_at   timestamptz := coalesce((v_edge ->> 'created_at')::timestamptz, hexis.now());
BEGIN
    -- Both ends may have been merged into the same existing fact.
    IF v_from = v_to AND v_edge -> 'from' <> v_edge -> 'to' OR EXISTS (SELECT FROM hexis.edges WHERE (from_key, type, to_key) = (v_from, v_type, v_to)) THEN
        p_state.outcome := 'kept';
    ELSIF v_type = 'SUPERSEDES' AND EXISTS (SELECT FROM hexis.rejected_replacements WHERE (old_key, new_key) = (v_to, v_from) AND rejected_at >= v_at) THEN
        p_state.outcome := 'left';
    ELSE
        PERFORM hexis.connect(v_from, v_to, v_type, hexis.check_object('properties', v_edge -> 'properties'), v_at);
        DELETE FROM hexis.rejected_replacements WHERE v_type = 'SUPERSEDES' AND (old_key, new_key) = (v_to, v_from);
    END IF;
END $$;

-- If the brain made the same supersession earlier, it is undone here too.
CREATE OR REPLACE FUNCTION hexis.import_rejection(INOUT p_state hexis.import_state, p_record jsonb)
LANGUAGE plpgsql AS $$
DECLARE
    v_record  jsonb := hexis.check_fields('the rejected replacement', p_record, '{"old": "id!", "new": "id!", "rejected_at": "time!"}');
    v_at      timestamptz := v_record ->> 'rejected_at';
    v_old_key bigint := hexis.imported_key(p_state, v_record ->> 'old');
    v_old     hexis.memories := (SELECT m FROM hexis.memories AS m WHERE key = v_old_key);
    v_new_key bigint := hexis.imported_key(p_state, v_record ->> 'new', v_old.scope);
    v_edge    hexis.edges := (SELECT e FROM hexis.edges AS e
                              WHERE (from_key, type, to_key) = (v_new_key, 'SUPERSEDES', v_old_key) AND v_old_key <= p_state.last_own_key);
BEGIN
    IF v_old_key = v_new_key OR EXISTS (SELECT FROM hexis.rejected_replacements WHERE (old_key, new_key) = (v_old_key, v_new_key) AND rejected_at >= v_at) THEN
        p_state.outcome := 'kept';
        RETURN;
    ELSIF v_edge.created_at >= v_at THEN
        p_state.outcome := 'left';
        RETURN;
    END IF;
    INSERT INTO hexis.rejected_replacements (old_key, new_key, rejected_at) VALUES (v_old_key, v_new_key, v_at)
    ON CONFLICT (old_key, new_key) DO UPDATE SET rejected_at = excluded.rejected_at;

    IF v_edge.key IS NOT NULL THEN
        PERFORM hexis.lock_slot(v_old.scope, v_old.slot) WHERE v_old.slot IS NOT NULL;
        DELETE FROM hexis.edges WHERE key = v_edge.key;
        PERFORM hexis.reopen(v_old);
        -- Whatever else has superseded it still does.
        PERFORM hexis.supersede_as_told(v_old, key, m) FROM hexis.memories AS m
        WHERE key = ANY (ARRAY(SELECT from_key FROM hexis.edges WHERE to_key = v_old_key AND type = 'SUPERSEDES'));
    END IF;
END $$;

CREATE OR REPLACE FUNCTION hexis.import_summary_source(INOUT p_state hexis.import_state, p_record jsonb)
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_fields('the summary''s source', p_record, '{"summary": "id!", "memory": "id!"}');
    INSERT INTO hexis.summarized_memories (summary_key, source_key)
    VALUES (hexis.imported_key(p_state, p_record ->> 'summary'), hexis.imported_key(p_state, p_record ->> 'memory'))
    ON CONFLICT DO NOTHING;
    p_state.outcome := CASE WHEN FOUND THEN 'added' ELSE 'kept' END;
END $$;

-- If the brain has the document too, the later reading wins, and the chunks that only the other one had are superseded.
CREATE OR REPLACE FUNCTION hexis.import_document(INOUT p_state hexis.import_state, p_record jsonb)
LANGUAGE plpgsql AS $$
DECLARE
    v_file     hexis.documents := jsonb_populate_record(NULL::hexis.documents, hexis.check_fields('the document', p_record, '{
        "scope": "name", "name": "name!", "label": "string!", "origin": "string!", "format": "string!", "digest": "name",
        "ingested_at": "time!", "title": "string", "dated_at": "time", "link_names": "array", "chunks": "array"}'));
    v_document hexis.documents;
    v_is_later boolean;
BEGIN
    -- Advance pass by two. The number in between is for chunks that are superseded, or that an unfinished reading had not reached.
    INSERT INTO hexis.documents AS d (scope, name, label, origin, format, digest, ingested_at, pass, title, dated_at, link_names)
    VALUES (v_file.scope, v_file.name, v_file.label, v_file.origin, v_file.format, v_file.digest, v_file.ingested_at, 2,
            v_file.title, v_file.dated_at, v_file.link_names)
    ON CONFLICT (scope, name) DO UPDATE
    SET label = excluded.label, origin = excluded.origin, format = excluded.format, digest = excluded.digest,
        ingested_at = excluded.ingested_at, pass = d.pass + 2,
        title = excluded.title, dated_at = excluded.dated_at, link_names = excluded.link_names, bookmark = NULL
    WHERE d.ingested_at < excluded.ingested_at;
    v_is_later := FOUND;
    SELECT * INTO v_document FROM hexis.documents WHERE scope = v_file.scope AND name = v_file.name;
    IF v_is_later THEN
        DELETE FROM hexis.chunks WHERE document_key = v_document.key AND memory_key IS NULL;
        UPDATE hexis.chunks SET position = NULL WHERE document_key = v_document.key;
    ELSE
        p_state.outcome := 'kept';
    END IF;

    INSERT INTO hexis.chunks AS c (document_key, memory_key, checksum, pass, position, is_studied, gap)
    SELECT v_document.key, hexis.imported_key(p_state, chunk ->> 'memory', v_document.scope), ('x' || (chunk ->> 'checksum'))::bit(64)::bigint,
           v_document.pass - (NOT v_is_later OR NOT chunk ? 'position' OR chunk @> '{"is_unconfirmed": true}')::int,
           CASE WHEN v_is_later THEN (chunk -> 'position')::int END, chunk @> '{"is_studied": true}', coalesce(chunk ->> 'gap', E'\n\n')
    FROM hexis.checked_items(jsonb_strip_nulls(p_record), 'chunks', '{
        "memory": "id", "position": "count", "gap": "string", "checksum": "string!", "is_studied": "boolean", "is_unconfirmed": "boolean"}') AS chunk
    WHERE v_is_later OR chunk ? 'memory'
    ON CONFLICT (memory_key) DO UPDATE
    SET pass = excluded.pass, position = excluded.position, gap = excluded.gap, is_studied = c.is_studied OR excluded.is_studied
    WHERE v_is_later AND c.document_key = excluded.document_key;

    UPDATE hexis.memories SET valid_until = greatest(v_document.ingested_at, valid_from), updated_at = hexis.now()
    WHERE valid_until IS NULL AND key = ANY (ARRAY(SELECT memory_key FROM hexis.chunks WHERE document_key = v_document.key AND position IS NULL));
END $$;
