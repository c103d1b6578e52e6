-- Storing a document, over several transactions if it is large. One ingest of it is a "reading" (the column `pass`).
--
--   document_is_current    tells whether the document is unchanged, and can be skipped
--   begin_document         opens a reading
--   add_chunks             keeps each chunk that an earlier reading stored, and stores the new ones as memories
--   finish_document        supersedes the chunks that this reading did not have
--   append_chunks          adds to the end of a finished reading, for a transcript that grows
--   retire_document        is a reading with no chunks, for a file that is gone
--   learn_from_documents   queues the chunks for 580_learning.sql
--
-- Nothing is superseded before the end, so an interrupted reading loses nothing, and the next one reuses its chunks.

CREATE OR REPLACE FUNCTION hexis.draft_document(p_name text, p_scope text, p_options jsonb) RETURNS hexis.documents
LANGUAGE plpgsql AS $$
DECLARE
    v_options jsonb := hexis.check_keys('options', p_options, '{
        "label": "string", "origin": "string", "format": "string", "title": "string", "date": "string", "aliases": "array"}');
    v_draft   hexis.documents;
BEGIN
    v_draft.scope := hexis.check_writable(p_scope);
    v_draft.name := hexis.check_name('the document''s name', p_name);
    v_draft.label := hexis.check_name('label', coalesce(v_options ->> 'label', p_name));
    v_draft.origin := hexis.check_name('origin', coalesce(v_options ->> 'origin', p_name));
    v_draft.format := hexis.check_name('format', coalesce(v_options ->> 'format', 'text'));
    v_draft.title := nullif(left(btrim(v_options ->> 'title'), 200), '');
    v_draft.dated_at := hexis.document_date(v_draft, v_options ->> 'date');
    v_draft.link_names := ARRAY(
        SELECT DISTINCT name
        FROM unnest(ARRAY[hexis.file_stem(p_name), v_draft.title] || ARRAY(SELECT jsonb_array_elements_text(v_options -> 'aliases') LIMIT 100)) AS given,
             hexis.link_name(given) AS name
        WHERE name IS NOT NULL AND v_draft.format <> 'code'
        ORDER BY name);
    RETURN v_draft;
END $$;

CREATE OR REPLACE FUNCTION public.document_is_current(p_name text, p_digest text, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}')
RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_draft hexis.documents := hexis.draft_document(p_name, p_scope, p_options);
BEGIN
    RETURN (SELECT (digest, label, origin, title) IS NOT DISTINCT FROM (hexis.check_name('digest', p_digest), v_draft.label, v_draft.origin, v_draft.title)
            FROM hexis.documents WHERE scope = p_scope AND name = p_name);
END $$;
COMMENT ON FUNCTION public.document_is_current IS
    'Whether a document''s last reading finished with this digest, label, origin and title, or NULL if there is no such document. The options are begin_document''s.';

CREATE OR REPLACE FUNCTION public.begin_document(p_name text, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}') RETURNS int
LANGUAGE sql AS $$
    INSERT INTO hexis.documents AS d (scope, name, label, origin, format, title, dated_at, link_names)
    SELECT scope, name, label, origin, format, title, dated_at, link_names FROM hexis.draft_document(p_name, p_scope, p_options)
    ON CONFLICT (scope, name) DO UPDATE
    SET pass = d.pass + 1, digest = NULL, ingested_at = hexis.now(), label = excluded.label, origin = excluded.origin, format = excluded.format,
        title = excluded.title, dated_at = excluded.dated_at, link_names = excluded.link_names, bookmark = NULL
    RETURNING pass
$$;
COMMENT ON FUNCTION public.begin_document IS
    'Opens a reading of a document, and returns its number for add_chunks and finish_document. Options: label (what citations call it), origin (its file), format, title, date (of its chunks; if it names no day, the one in the name is used), aliases (what wiki links may call it, besides its file''s name and its title).';

CREATE OR REPLACE FUNCTION hexis.lock_reading(p_name text, p_scope text, p_reading int, p_is_shared boolean DEFAULT false) RETURNS hexis.documents
LANGUAGE plpgsql AS $$
DECLARE
    v_document hexis.documents;
BEGIN
    PERFORM hexis.check_writable(p_scope);
    IF p_is_shared THEN
        SELECT * INTO v_document FROM hexis.documents WHERE scope = p_scope AND name = p_name AND pass = p_reading AND digest IS NULL FOR SHARE;
    ELSE
        SELECT * INTO v_document FROM hexis.documents WHERE scope = p_scope AND name = p_name AND pass = p_reading AND digest IS NULL FOR NO KEY UPDATE;
    END IF;
    IF NOT FOUND THEN
        PERFORM hexis.fail('refused', format('another run has taken over %s, or it was forgotten', hexis.shown(p_name)),
                           'Ingest it again if it is missing.');
    END IF;
    RETURN v_document;
END $$;

-- Forces index lookups, because a brain's first document is written while the statistics still show empty tables.
-- A first reading has no earlier chunks to share out, so its batches need not take turns.
CREATE OR REPLACE FUNCTION public.add_chunks(p_name text, p_reading int, p_chunks jsonb, p_scope text DEFAULT 'default') RETURNS int
LANGUAGE sql SET enable_seqscan = off AS $$
    SELECT hexis.store_chunks(hexis.lock_reading(p_name, p_scope, p_reading, p_is_shared => p_reading = 1), p_chunks)
$$;
COMMENT ON FUNCTION public.add_chunks IS
    'Adds chunks to a reading, and returns how many were new. Each has position (from 1) and content, and may have gap (the white space after it), place (a heading or page, for citations), symbols (the name and line of each thing that it declares), and speaker and occurred_at, which make it a turn of a conversation. A chunk is searched with its document''s label and title, its heading and its symbols; a turn only with the title and its place, such as an email''s subject. other_checksums, in hex as in an export, are those of other wordings in which it may have been erased, and then it is not stored.';

CREATE OR REPLACE FUNCTION public.count_erased_chunks(p_scope text DEFAULT 'default', p_name text DEFAULT NULL)
RETURNS TABLE (name text, format text, chunks bigint, unmatched bigint)
LANGUAGE sql STABLE AS $$
    SELECT hexis.check_readable(ARRAY[p_scope]);

    SELECT d.name, d.format, count(*), count(*) FILTER (WHERE c.pass < d.pass)
    FROM hexis.chunks AS c JOIN hexis.documents AS d ON d.key = c.document_key
    WHERE c.memory_key IS NULL AND c.position IS NOT NULL AND d.scope = p_scope AND d.name = coalesce(p_name, d.name)
    GROUP BY d.key;
$$;
COMMENT ON FUNCTION public.count_erased_chunks IS
    'Counts the erased chunks of each document that has any, or of the one with this name. unmatched are those that an open reading has not met; finish_document drops their checksums.';

CREATE OR REPLACE FUNCTION public.document_bookmark(p_name text, p_scope text DEFAULT 'default') RETURNS TABLE (digest text, bookmark text)
LANGUAGE sql STABLE ROWS 1 AS $$
    SELECT hexis.check_readable(ARRAY[p_scope]);

    SELECT digest, bookmark FROM hexis.documents WHERE scope = p_scope AND name = p_name AND digest IS NOT NULL AND bookmark IS NOT NULL;
$$;
COMMENT ON FUNCTION public.document_bookmark IS
    'Returns a document''s digest, and the bookmark that append_chunks last gave it. There is no row if it has none, as after begin_document.';

CREATE OR REPLACE FUNCTION public.append_chunks(
    p_name text, p_digest text, p_chunks jsonb, p_new_digest text, p_bookmark text, p_scope text DEFAULT 'default'
) RETURNS int
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    v_document hexis.documents;
BEGIN
    PERFORM hexis.check_writable(p_scope), hexis.check_name('the new digest', p_new_digest), hexis.check_name('bookmark', p_bookmark);
    UPDATE hexis.documents SET digest = p_new_digest, bookmark = p_bookmark, ingested_at = hexis.now()
    WHERE scope = p_scope AND name = p_name AND digest = p_digest
    RETURNING * INTO v_document;
    RETURN CASE WHEN FOUND THEN hexis.store_chunks(v_document, p_chunks) END;
END $$;
COMMENT ON FUNCTION public.append_chunks IS
    'Adds chunks, as add_chunks takes them, to the end of a document whose digest is p_digest, and returns how many were new. It then has p_new_digest, and keeps p_bookmark for the caller. If its digest is another, nothing changes and the result is NULL.';

CREATE OR REPLACE FUNCTION public.finish_document(p_name text, p_reading int, p_digest text, p_scope text DEFAULT 'default') RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_document hexis.documents := hexis.lock_reading(p_name, p_scope, p_reading);
    v_keys     bigint[];
BEGIN
    UPDATE hexis.documents SET digest = hexis.check_name('digest', p_digest) WHERE key = v_document.key;
    DELETE FROM hexis.chunks WHERE document_key = v_document.key AND pass < p_reading AND memory_key IS NULL;
    WITH gone AS (
        UPDATE hexis.chunks SET position = NULL WHERE document_key = v_document.key AND pass < p_reading AND position IS NOT NULL
        RETURNING memory_key
    )
    SELECT coalesce(array_agg(memory_key), '{}') INTO v_keys FROM gone;

    UPDATE hexis.memories SET valid_until = greatest(hexis.now(), valid_from), updated_at = hexis.now()
    WHERE key IN (SELECT unnest(hexis.with_dependents(v_keys))) AND valid_until IS NULL;
    -- What replaces a passage of a dated note holds from now, or recall as of an earlier time would find both.
    IF v_keys <> '{}' AND v_document.dated_at IS NOT NULL THEN
        UPDATE hexis.memories SET valid_from = created_at
        WHERE scope = p_scope AND thread = p_name AND occurred_at = v_document.dated_at AND created_at >= v_document.ingested_at
          AND valid_until IS NULL;
    END IF;
    PERFORM hexis.connect_wiki_links(v_document);
    RETURN cardinality(v_keys);
END $$;
COMMENT ON FUNCTION public.finish_document IS
    'Ends a reading, and returns how many chunks it superseded: those that the document no longer has. Facts that were learned from them alone end too. Recall as of an earlier time still finds both. Wiki links to and from the document become edges.';

CREATE OR REPLACE FUNCTION public.retire_document(p_name text, p_scope text DEFAULT 'default') RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_document hexis.documents := hexis.readable_document(p_name, ARRAY[hexis.check_writable(p_scope)]);
BEGIN
    UPDATE hexis.documents SET pass = pass + 1, digest = NULL, bookmark = NULL, ingested_at = hexis.now() WHERE key = v_document.key
    RETURNING pass INTO v_document.pass;
    RETURN public.finish_document(v_document.name, v_document.pass, 'pruned', p_scope);
END $$;
COMMENT ON FUNCTION public.retire_document IS
    'Supersedes all of a document''s chunks, as for a file that was deleted, and returns how many. Recall as of an earlier time still finds them.';

-- In a transcript, skip the assistant's turns, so that its words never become facts about the user.
CREATE OR REPLACE FUNCTION public.learn_from_documents(p_names text[], p_scope text DEFAULT 'default', p_only_estimate boolean DEFAULT false)
RETURNS TABLE (chunks int, tokens bigint, obstacle text)
LANGUAGE plpgsql ROWS 1 AS $$
DECLARE
    -- An estimate of a call's instructions, known facts and answer, on top of the chunk itself.
    c_call_tokens CONSTANT int := 800;
    v_keys        bigint[];
BEGIN
    PERFORM hexis.check_writable(p_scope);
    SELECT count(*), coalesce(sum(hexis.estimate_tokens(m.content) + c_call_tokens), 0), array_agg(c.key) INTO chunks, tokens, v_keys
    FROM hexis.documents AS d
    JOIN hexis.chunks AS c ON c.document_key = d.key
    JOIN hexis.memories AS m ON m.key = c.memory_key
    WHERE d.scope = p_scope AND d.name = ANY (p_names) AND NOT c.is_studied
      AND hexis.status(m, hexis.now()) = 'active' AND m.speaker IS DISTINCT FROM 'assistant';
    SELECT message || '. ' || hint INTO obstacle FROM hexis.model_obstacle('background');

    IF NOT p_only_estimate THEN
        WITH queued AS (UPDATE hexis.chunks SET is_studied = true WHERE key = ANY (v_keys) AND NOT is_studied RETURNING memory_key)
        SELECT count(hexis.enqueue_job('learn', p_scope, memory_key)) INTO chunks FROM (SELECT * FROM queued ORDER BY memory_key) AS in_order;
    END IF;
    RETURN NEXT;
END $$;
COMMENT ON FUNCTION public.learn_from_documents IS
    'Queues fact extraction from each chunk of these documents that has not had it, or with p_only_estimate queues nothing. Returns how many chunks that is, about how many tokens it takes, and what the jobs will wait for, if anything.';
