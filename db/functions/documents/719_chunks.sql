-- Turning a batch of chunks into memories, for add_chunks and append_chunks (720_ingestion.sql).

-- It is the same in any brain, as an export carries it. internal/ingest/erased.go works it out too.
CREATE OR REPLACE FUNCTION hexis.chunk_checksum(p_name text, p_item jsonb) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT ('x' || encode(hexis.text_hash(
        jsonb_build_array(p_name, p_item -> 'content', p_item -> 'speaker', p_item -> 'occurred_at')::text), 'hex'))::bit(64)::bigint
$$;

-- The memory that a checked chunk would become. p_heading is hexis.document_heading's.
CREATE OR REPLACE FUNCTION hexis.draft_chunk(p_document hexis.documents, p_heading text, p_item jsonb, p_position int, p_now timestamptz)
RETURNS hexis.memories
LANGUAGE plpgsql AS $$
DECLARE
    v_draft hexis.memories;
    v_links text[];
BEGIN
    v_draft.content := hexis.check_text('content', p_item ->> 'content');
    v_draft.scope := p_document.scope;
    v_draft.thread := p_document.name;
    v_draft.confidence := 0.8;
    v_draft.trust_level := 0.5;
    v_draft.created_at := p_now;
    v_draft.metadata := jsonb_build_object('document', p_document.name, 'part', p_position,
                                           'cite', concat_ws(', ', p_document.label, nullif(p_item ->> 'place', '')));
    IF p_item ? 'speaker' THEN
        v_draft.type := 'episodic';
        v_draft.speaker := CASE WHEN p_item ->> 'speaker' <> '' THEN hexis.check_name('speaker', p_item ->> 'speaker') END;
        v_draft.source := hexis.chunk_source(p_document.name, p_document.title, p_item ->> 'place', NULL);
    ELSE
        v_draft.type := 'semantic';
        v_draft.source := hexis.chunk_source(p_document.name, p_heading, p_item ->> 'place', p_item -> 'symbols');
    END IF;
    v_draft.importance := CASE WHEN v_draft.speaker = 'assistant' THEN 0.3 ELSE 0.5 END;

    IF p_item ? 'occurred_at' THEN
        v_draft.occurred_at := hexis.check_time('occurred_at', (p_item ->> 'occurred_at')::timestamptz);
        v_draft.valid_from := v_draft.occurred_at;
    ELSE
        v_draft.occurred_at := coalesce(p_document.dated_at, p_now);
        v_draft.valid_from := least(v_draft.occurred_at, p_now);  -- or a note on a day to come could not be superseded before it
    END IF;

    IF p_document.format IN ('markdown', 'text') AND strpos(v_draft.content, '[[') > 0 THEN
        v_links := ARRAY(SELECT DISTINCT name FROM hexis.wiki_links(v_draft.content) ORDER BY name);
        v_draft.metadata := v_draft.metadata || jsonb_strip_nulls(jsonb_build_object('links', nullif(v_links, '{}')));
    END IF;
    v_draft.fingerprint := hexis.fingerprint(v_draft);
    RETURN v_draft;
END $$;

-- Moves a chunk of an earlier reading into this one, and says whether there was one to move. Its memory takes the
-- draft's citation and surroundings, and with p_is_dated its date.
CREATE OR REPLACE FUNCTION hexis.keep_chunk(p_chunk hexis.chunks, p_draft hexis.memories, p_is_dated boolean) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_key bigint;
    v_old hexis.memories;
    v_new hexis.memories;
BEGIN
    UPDATE hexis.chunks SET pass = p_chunk.pass, position = p_chunk.position, gap = p_chunk.gap
    WHERE key = (SELECT key FROM hexis.chunks
                 WHERE document_key = p_chunk.document_key AND checksum = p_chunk.checksum AND pass < p_chunk.pass AND position IS NOT NULL
                 ORDER BY pass, position
                 LIMIT 1)
    RETURNING memory_key INTO v_key;
    IF NOT FOUND THEN
        RETURN false;
    END IF;
    SELECT * INTO v_old FROM hexis.memories WHERE key = v_key;
    p_is_dated := p_is_dated AND v_old.occurred_at <> p_draft.occurred_at AND v_old.valid_until IS NULL;
    IF NOT FOUND OR v_old.metadata @> p_draft.metadata AND v_old.source = p_draft.source AND NOT p_is_dated THEN
        RETURN true;
    END IF;

    -- Clear the fingerprint, which covers the old position. A new chunk with the same words there would count as this one.
    UPDATE hexis.memories
    SET metadata = metadata || p_draft.metadata, source = p_draft.source, fingerprint = NULL,
        occurred_at = CASE WHEN p_is_dated THEN p_draft.occurred_at ELSE occurred_at END,
        valid_from = CASE WHEN p_is_dated THEN least(p_draft.valid_from, created_at) ELSE valid_from END
    WHERE key = v_key
    RETURNING * INTO v_new;
    IF FOUND AND hexis.indexed_text(v_new) <> hexis.indexed_text(v_old) THEN
        PERFORM hexis.reindex_terms(v_new);
        DELETE FROM hexis.vectors WHERE memory_key = v_key;
        PERFORM hexis.enqueue_job('embed', v_new.scope, v_key);
    END IF;
    RETURN true;
END $$;

-- Whether a stored chunk is this one with its secrets redacted, or with them left in. Only the caller knows that wording.
CREATE OR REPLACE FUNCTION hexis.is_other_wording(p_checksum bigint, p_item jsonb) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT coalesce(p_item -> 'other_checksums' ? lpad(to_hex(p_checksum), 16, '0'), false) $$;

-- Moves a chunk that was erased in its other wording into this reading, and says whether there was one to move.
CREATE OR REPLACE FUNCTION hexis.keep_erased_chunk(p_chunk hexis.chunks, p_item jsonb) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hexis.chunks SET pass = p_chunk.pass, position = p_chunk.position, gap = p_chunk.gap
    WHERE key = (SELECT key FROM hexis.chunks
                 WHERE document_key = p_chunk.document_key AND memory_key IS NULL AND pass < p_chunk.pass AND position IS NOT NULL
                   AND hexis.is_other_wording(checksum, p_item)
                 ORDER BY pass, position
                 LIMIT 1);
    RETURN FOUND;
END $$;

-- A forked session of Claude Code starts with a copy of its parent's turns. These are the other sessions that have one
-- of these turns, to the millisecond.
CREATE OR REPLACE FUNCTION hexis.kindred_sessions(p_document hexis.documents, p_chunks jsonb) RETURNS hexis.documents[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(
        SELECT d FROM hexis.documents AS d
        WHERE d.scope = p_document.scope AND d.format = p_document.format AND d.key <> p_document.key AND d.name = ANY (ARRAY(
            SELECT DISTINCT twin.thread
            FROM jsonb_array_elements(p_chunks) AS item,
                 LATERAL (SELECT thread FROM hexis.memories
                          WHERE scope = p_document.scope AND type = 'episodic' AND content = item ->> 'content'
                            AND occurred_at = CASE WHEN pg_input_is_valid(item ->> 'occurred_at', 'timestamptz') THEN (item ->> 'occurred_at')::timestamptz END
                          OFFSET 0) AS twin)))
$$;

-- Returns how many of the chunks were new.
CREATE OR REPLACE FUNCTION hexis.store_chunks(p_document hexis.documents, p_chunks jsonb) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_heading text := hexis.document_heading(p_document);
    v_now     timestamptz := hexis.now();
    v_kindred hexis.documents[];
    v_item    jsonb;
    v_chunk   hexis.chunks;
    v_draft   hexis.memories;
    v_chunks  hexis.chunks[] := '{}';
    v_drafts  hexis.memories[] := '{}';
    v_keys    bigint[];
    v_added   int;
BEGIN
    IF jsonb_typeof(p_chunks) IS DISTINCT FROM 'array' THEN
        PERFORM hexis.fail('invalid', 'the chunks are not a JSON array', 'Give an array such as [{"position": 1, "content": "..."}].');
    ELSIF p_document.format = 'claude-code' THEN
        v_kindred := hexis.kindred_sessions(p_document, p_chunks);
    END IF;
    v_chunk.document_key := p_document.key;
    v_chunk.pass := p_document.pass;
    FOR v_item IN SELECT * FROM jsonb_array_elements(p_chunks) LOOP
        v_item := hexis.check_keys('the chunk', v_item, '{
            "position": "number", "content": "string", "gap": "string", "place": "string", "symbols": "array",
            "speaker": "string", "occurred_at": "time", "other_checksums": "array"}');
        v_chunk.position := hexis.check_range('position', (v_item -> 'position')::float, 1, 2147483647);
        v_chunk.gap := coalesce(v_item ->> 'gap', E'\n\n');
        IF v_chunk.gap COLLATE pg_c_utf8 ~ '[^[:space:]\u200b\ufeff]' THEN
            PERFORM hexis.fail('invalid', 'a chunk''s gap is not white space', 'Put its words in content.');
        END IF;
        v_chunk.checksum := hexis.chunk_checksum(p_document.name, v_item);
        v_draft := hexis.draft_chunk(p_document, v_heading, v_item, v_chunk.position, v_now);
        CONTINUE WHEN p_document.pass > 1 AND hexis.keep_chunk(v_chunk, v_draft, p_document.dated_at IS NOT NULL);
        CONTINUE WHEN v_item ? 'other_checksums' AND hexis.keep_erased_chunk(v_chunk, v_item);
        IF v_kindred <> '{}' THEN  -- by checksum, so that a turn that was erased there does not come back here
            CONTINUE WHEN EXISTS (
                SELECT FROM unnest(v_kindred) AS d JOIN hexis.chunks AS c ON c.document_key = d.key AND c.checksum = hexis.chunk_checksum(d.name, v_item)
                WHERE c.position IS NOT NULL);
            CONTINUE WHEN v_item ? 'other_checksums' AND EXISTS (
                SELECT FROM unnest(v_kindred) AS d JOIN hexis.chunks AS c ON c.document_key = d.key
                WHERE c.memory_key IS NULL AND c.position IS NOT NULL AND hexis.is_other_wording(c.checksum, v_item));
        END IF;
        v_chunks := array_append(v_chunks, v_chunk);
        v_drafts := array_append(v_drafts, v_draft);
    END LOOP;
    IF cardinality(v_drafts) = 0 THEN
        RETURN 0;
    END IF;

    v_keys := hexis.insert_memories(v_drafts);
    INSERT INTO hexis.chunks (document_key, memory_key, checksum, pass, position, gap)
    SELECT c.document_key, v_keys[c.ordinality], c.checksum, c.pass, c.position, c.gap FROM unnest(v_chunks) WITH ORDINALITY AS c
    ON CONFLICT (memory_key) DO NOTHING;
    GET DIAGNOSTICS v_added = ROW_COUNT;
    RETURN v_added;
END $$;
