-- The one write path.
--
-- remember checks its input and drafts a row. The draft either repeats a fact that is already there, which it then
-- corroborates, or becomes a memory, indexed by keyword at once and queued for embedding. A write waits only for
-- another with the same external id, slot, fact or new concept. Slots are in 120_supersession.sql.

CREATE OR REPLACE FUNCTION hexis.fingerprint(p_memory hexis.memories) RETURNS uuid
LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN p_memory.type = 'semantic' AND p_memory.expires_at IS NULL THEN
        encode(substr(sha256(convert_to(
            jsonb_build_array(p_memory.scope, p_memory.thread, p_memory.metadata, p_memory.content)::text, 'UTF8'
        )), 1, 16), 'hex')::uuid
    END
$$;

-- The key of the current fact, outside any slot, that has this fingerprint.
CREATE OR REPLACE FUNCTION hexis.current_fact(p_fingerprint uuid) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_key bigint;
BEGIN
    SELECT key INTO v_key
    FROM hexis.memories
    WHERE fingerprint = p_fingerprint AND slot IS NULL AND valid_until IS NULL AND archived_at IS NULL
    FOR KEY SHARE;
    RETURN v_key;
END $$;

-- Returns the new memory's key, or NULL if it would duplicate a current fact.
CREATE OR REPLACE FUNCTION hexis.insert_memory(p_draft hexis.memories) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_terms hexis.term_vector;
    v_key   bigint;
BEGIN
    -- Take the insert's lock early, so that a change of language finishes before the language is read.
    LOCK TABLE hexis.memories IN ROW EXCLUSIVE MODE;
    v_terms := hexis.analyse(p_draft);

    INSERT INTO hexis.memories (
        type, scope, content, speaker, thread, slot, source, metadata, importance, confidence, trust_level,
        occurred_at, valid_from, valid_until, expires_at, archived_at, will_promote, is_derived, fingerprint,
        created_at, updated_at, term_count)
    VALUES (
        p_draft.type, p_draft.scope, p_draft.content, p_draft.speaker, p_draft.thread, p_draft.slot, p_draft.source,
        p_draft.metadata, p_draft.importance, p_draft.confidence, p_draft.trust_level,
        p_draft.occurred_at, p_draft.occurred_at, p_draft.valid_until, p_draft.expires_at, p_draft.archived_at,
        p_draft.will_promote, p_draft.is_derived, p_draft.fingerprint,
        p_draft.created_at, p_draft.created_at, v_terms.term_count)
    ON CONFLICT (fingerprint) WHERE fingerprint IS NOT NULL AND slot IS NULL AND valid_until IS NULL AND archived_at IS NULL
    DO NOTHING
    RETURNING key INTO v_key;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;

    PERFORM hexis.insert_postings(v_key, v_terms), hexis.enqueue_job('embed', p_draft.scope, v_key);
    IF p_draft.type = 'goal' THEN
        INSERT INTO hexis.goals (memory_key) VALUES (v_key);
    END IF;
    RETURN v_key;
END $$;

-- insert_memory for many drafts of one scope, none of them a goal or in a slot. A statement for each table costs far
-- less than one for each row. Returns their keys in order; one that duplicates a current fact gets that fact's.
CREATE OR REPLACE FUNCTION hexis.insert_memories(p_drafts hexis.memories[]) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    v_keys   bigint[] := ARRAY(SELECT nextval('hexis.memories_key_seq') FROM generate_series(1, cardinality(p_drafts)));
    v_stored bigint[];
BEGIN
    LOCK TABLE hexis.memories IN ROW EXCLUSIVE MODE;
    WITH analysed AS MATERIALIZED (
        SELECT v_keys[i] AS key, (vector).*
        FROM (SELECT row_number() OVER (), hexis.analyse(draft) FROM (SELECT unnest(p_drafts)) AS drafts (draft) OFFSET 0) AS numbered (i, vector)
    ), stored AS (
        INSERT INTO hexis.memories (
            key, type, scope, content, speaker, thread, source, metadata, importance, confidence, trust_level,
            occurred_at, valid_from, fingerprint, created_at, updated_at, term_count)
        SELECT a.key, d.type, d.scope, d.content, d.speaker, d.thread, d.source, d.metadata, d.importance, d.confidence, d.trust_level,
               d.occurred_at, d.valid_from, d.fingerprint, d.created_at, d.created_at, a.term_count
        FROM unnest(p_drafts) WITH ORDINALITY AS d JOIN analysed AS a ON a.key = v_keys[d.ordinality]
        ORDER BY a.key
        ON CONFLICT (fingerprint) WHERE fingerprint IS NOT NULL AND slot IS NULL AND valid_until IS NULL AND archived_at IS NULL
        DO NOTHING
        RETURNING key
    ), posted AS (
        INSERT INTO hexis.postings (term, memory_key, frequency, term_count)
        SELECT term, key, least(frequency, 32767), least(term_count, 32767)
        FROM (SELECT key, term_count, unnest(terms) AS term, unnest(frequencies) AS frequency FROM analysed JOIN stored USING (key)) AS found
        ORDER BY term, key  -- neighbours share pages of the index
    ), listed AS (
        INSERT INTO hexis.memory_terms (memory_key, terms, language) SELECT key, terms, language FROM analysed JOIN stored USING (key)
    )
    SELECT coalesce(array_agg(key), '{}') INTO v_stored FROM stored;

    PERFORM hexis.enqueue_jobs('embed', (p_drafts[1]).scope, v_stored);
    RETURN CASE WHEN cardinality(v_stored) = cardinality(v_keys) THEN v_keys ELSE ARRAY(
        SELECT CASE WHEN v_keys[i] = ANY (v_stored) THEN v_keys[i] ELSE hexis.current_fact((p_drafts[i]).fingerprint) END
        FROM generate_subscripts(v_keys, 1) AS i ORDER BY i) END;
END $$;

-- Storing a fact again counts as a use. Only independent evidence changes its confidence.
CREATE OR REPLACE FUNCTION hexis.corroborate(p_key bigint, p_draft hexis.memories) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hexis.corroborations (memory_key, occurred_at, speaker, source)
    VALUES (p_key, p_draft.occurred_at, p_draft.speaker, p_draft.source);

    UPDATE hexis.memories
    SET importance = greatest(importance, p_draft.importance),
        valid_from = least(valid_from, p_draft.occurred_at),
        is_derived = is_derived AND p_draft.is_derived,
        use_count = use_count + 1,
        last_used_at = greatest(last_used_at, p_draft.occurred_at),
        updated_at = p_draft.created_at
    WHERE key = p_key;
$$;

CREATE OR REPLACE FUNCTION hexis.store_draft(p_draft hexis.memories) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_key bigint;
BEGIN
    IF p_draft.slot IS NOT NULL THEN
        RETURN hexis.splice_into_slot(p_draft);
    END IF;
    -- The duplicate can be erased between the two steps.
    LOOP
        v_key := hexis.insert_memory(p_draft);
        EXIT WHEN v_key IS NOT NULL;
        v_key := hexis.current_fact(p_draft.fingerprint);
        IF v_key IS NOT NULL THEN
            PERFORM hexis.corroborate(v_key, p_draft);
            EXIT;
        END IF;
    END LOOP;
    RETURN v_key;
END $$;

-- Returns the memory that the id was used for. If there is none, this transaction now holds the id.
CREATE OR REPLACE FUNCTION hexis.claim_external_id(p_scope text, p_external_id text) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_key bigint;
BEGIN
    LOOP
        INSERT INTO hexis.external_ids (scope, external_id) VALUES (p_scope, p_external_id) ON CONFLICT DO NOTHING;
        EXIT WHEN FOUND;
        SELECT m.key INTO v_key
        FROM hexis.external_ids AS e JOIN hexis.memories AS m ON m.key = e.memory_key
        WHERE e.scope = p_scope AND e.external_id = p_external_id
        FOR KEY SHARE OF m;
        EXIT WHEN FOUND;
    END LOOP;
    RETURN v_key;
END $$;

CREATE OR REPLACE FUNCTION hexis.apply_links(p_key bigint, p_draft hexis.memories, p_options jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.connect(p_key, source.key, 'DERIVED_FROM')
    FROM jsonb_array_elements_text(p_options -> 'derived_from') AS id, hexis.writable_key(id::uuid) AS source (key)
    WHERE source.key <> p_key;

    PERFORM hexis.link_concept(p_key, name, 1)
    FROM jsonb_array_elements_text(p_options -> 'concepts') AS name
    ORDER BY hexis.fold(name);  -- one order for all writers, so that none deadlock

    IF p_options ? 'supersedes' THEN
        PERFORM hexis.supersede_as_told(hexis.lock_memory((p_options ->> 'supersedes')::uuid, p_exclusive => false), p_key, p_draft);
    END IF;
END $$;

CREATE OR REPLACE FUNCTION public.remember(
    p_content     text,
    p_type        memory_type DEFAULT 'semantic',
    p_scope       text DEFAULT 'default',
    p_importance  float DEFAULT 0.5,
    p_occurred_at timestamptz DEFAULT NULL,
    p_speaker     text DEFAULT NULL,
    p_thread      text DEFAULT NULL,
    p_slot        text DEFAULT NULL,
    p_external_id text DEFAULT NULL,
    p_source      jsonb DEFAULT NULL,
    p_metadata    jsonb DEFAULT '{}',
    p_options     jsonb DEFAULT '{}'
) RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    v_options jsonb := hexis.check_keys('options', p_options, '{
        "confidence": "number", "trust_level": "number", "supersedes": "id", "derived_from": "ids",
        "concepts": "array", "expires_in": "interval", "promote": "boolean"}');
    v_draft   hexis.memories;
    v_key     bigint;
    -- The arguments carry the collation of the caller's columns, which would clash with that of Hexis's own.
    v_external_id text COLLATE "C" := nullif(p_external_id, '');
BEGIN
    v_draft.content := hexis.check_text('content', p_content);
    v_draft.type := coalesce(p_type, 'semantic');
    v_draft.scope := hexis.check_writable(p_scope);
    v_draft.importance := hexis.check_range('importance', coalesce(p_importance, 0.5), 0, 1);
    v_draft.confidence := hexis.check_range('confidence', coalesce((v_options -> 'confidence')::float, 0.8), 0, 1);
    v_draft.trust_level := hexis.check_range('trust_level', coalesce((v_options -> 'trust_level')::float, 0.5), 0, 1);
    v_draft.created_at := hexis.now();
    v_draft.occurred_at := hexis.check_time('occurred_at', coalesce(p_occurred_at, v_draft.created_at));
    v_draft.speaker := CASE WHEN p_speaker <> '' THEN hexis.check_name('speaker', p_speaker) END;
    v_draft.thread := CASE WHEN p_thread <> '' THEN hexis.check_name('thread', p_thread) END;
    v_draft.slot := CASE WHEN p_slot <> '' THEN hexis.check_name('slot', p_slot) END;
    v_draft.metadata := hexis.check_object('metadata', p_metadata);
    v_draft.source := nullif(p_source, 'null');
    v_draft.is_derived := coalesce(jsonb_array_length(v_options -> 'derived_from') > 0, false);
    v_draft.will_promote := coalesce((v_options -> 'promote')::boolean, false);
    IF p_source IS NOT NULL THEN
        PERFORM hexis.check_json('source', p_source);
    END IF;
    IF v_options ? 'expires_in' THEN
        v_draft.expires_at := hexis.working_memory_expiry(v_draft, (v_options ->> 'expires_in')::interval);
    END IF;
    v_draft.fingerprint := hexis.fingerprint(v_draft);

    IF v_external_id IS NOT NULL THEN
        v_key := hexis.claim_external_id(v_draft.scope, hexis.check_name('external_id', v_external_id));
    END IF;
    IF v_key IS NULL THEN
        v_key := hexis.store_draft(v_draft);
        IF v_external_id IS NOT NULL THEN
            UPDATE hexis.external_ids SET memory_key = v_key WHERE scope = v_draft.scope AND external_id = v_external_id;
        END IF;
        IF v_options ?| '{derived_from, concepts, supersedes}' THEN
            PERFORM hexis.apply_links(v_key, v_draft, v_options);
        END IF;
    END IF;
    RETURN (SELECT id FROM hexis.memories WHERE key = v_key);
END $$;
COMMENT ON FUNCTION public.remember IS
    'Stores a memory of up to 1 MiB and returns its id. It calls no model, and keywords find it at commit. In a slot, the latest by event time supersedes the rest. A retry with the same external id, or a current semantic fact repeated word for word, returns the memory that is already there. Options: confidence, trust_level, supersedes (an id), derived_from (ids), concepts (names), and for working memory expires_in (an interval) and promote.';

CREATE OR REPLACE FUNCTION public.batch_create_memories(p_items jsonb) RETURNS uuid[]
LANGUAGE plpgsql AS $$
DECLARE
    v_ids  uuid[] := '{}';
    v_item jsonb;
    v_hint text;
BEGIN
    IF jsonb_typeof(p_items) IS DISTINCT FROM 'array' THEN
        PERFORM hexis.fail('invalid', 'the batch is not a JSON array', 'Give an array such as [{"content": "..."}].');
    END IF;
    PERFORM hexis.check_range('the number of items', jsonb_array_length(p_items), 0, 100000);

    BEGIN
        FOR v_item IN SELECT * FROM jsonb_array_elements(p_items) LOOP
            v_item := hexis.check_keys('the item', v_item, '{
                "content": "string", "type": "string", "scope": "string", "importance": "number", "occurred_at": "time",
                "speaker": "string", "thread": "string", "slot": "string", "external_id": "string", "source": "any",
                "metadata": "object", "options": "object"}');
            v_ids := v_ids || public.remember(
                v_item ->> 'content', hexis.to_enum('memory type', coalesce(v_item ->> 'type', 'semantic'), NULL::memory_type),
                coalesce(v_item ->> 'scope', 'default'), (v_item -> 'importance')::float, (v_item ->> 'occurred_at')::timestamptz,
                v_item ->> 'speaker', v_item ->> 'thread', v_item ->> 'slot', v_item ->> 'external_id',
                v_item -> 'source', v_item -> 'metadata', v_item -> 'options');
        END LOOP;
    EXCEPTION WHEN SQLSTATE 'HX000' OR data_exception THEN  -- HX000 matches all of Hexis's own
        GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
        RAISE EXCEPTION USING ERRCODE = SQLSTATE, MESSAGE = format('item %s: %s', cardinality(v_ids) + 1, SQLERRM),
                              HINT = ltrim(v_hint || ' Nothing in the batch was stored.');
    END;
    RETURN v_ids;
END $$;
COMMENT ON FUNCTION public.batch_create_memories IS
    'Stores up to 100,000 memories, all or none, and returns their ids in order. Each item is an object keyed like remember''s arguments, less "p_".';
