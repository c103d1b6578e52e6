-- Saying what an erasure takes, and what resembles it but stays. Nothing here writes or locks.

-- The texts that resemble the erased memories and stay. A copy has the same words in the same order.
-- A similar text shares half of the terms of the shorter of the two.
CREATE OR REPLACE FUNCTION hexis.resembling(p_plan hexis.erasure)
RETURNS TABLE (kind text, key bigint, text text, is_copy boolean, closeness float)
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
#variable_conflict use_column
DECLARE
    c_postings   CONSTANT int := 20000;  -- read in all, newest first, and shared among the terms
    c_candidates CONSTANT int := 200;    -- of each kind
    -- One word in common says little where there are many short texts to have it.
    v_least      int := CASE p_plan.kind WHEN 'memory' THEN 1 ELSE 2 END;
    v_going      int8multirange := hexis.key_set(p_plan.memories);
    v_reminders  int8multirange := hexis.key_set(p_plan.reminders);
    v_noise      text[] := hexis.term_set(concat_ws(' ', 'user', hexis.setting_text('user.name'), hexis.filler_words()), p_plan.scope);
    v_keys       bigint[];
    v_since      timestamptz;
    v_wordings   text[];
    v_copies     jsonb;
    v_index      jsonb;  -- for each term, the wordings that have it and their sizes
    v_terms      bigint[];
BEGIN
    SELECT array_agg(key), min(created_at) INTO v_keys, v_since FROM hexis.memories
    WHERE key = ANY (hexis.dependents(p_plan.asked)) AND source ->> 'kind' IS DISTINCT FROM 'summary'
      AND (p_plan.kind = 'memory' AND key = p_plan.asked[1] OR source ->> 'role' IS DISTINCT FROM 'assistant');
    v_wordings := ARRAY(SELECT content FROM hexis.memories WHERE key = ANY (v_keys) UNION SELECT content FROM hexis.versions WHERE memory_key = ANY (v_keys));
    v_copies := (SELECT jsonb_object_agg(hexis.text_hash(hexis.phrase(wording))::text, true) FROM unnest(v_wordings) AS wording);
    SELECT jsonb_object_agg(term, holders), array_agg(hexis.term_key(p_plan.scope, term)) INTO v_index, v_terms
    FROM (
        -- A term that very many wordings have is followed to the shortest of them, which it makes up most of.
        SELECT term, to_jsonb((array_agg(ARRAY[number, size] ORDER BY size, number))[:50]) AS holders
        FROM (SELECT number, term, count(*) OVER (PARTITION BY number) AS size
              FROM unnest(v_wordings) WITH ORDINALITY AS wording (text, number), unnest(hexis.term_set(text, p_plan.scope)) AS term
              WHERE term <> ALL (v_noise)) AS used
        GROUP BY term
    ) AS terms;

    RETURN QUERY
    WITH candidates (kind, key, text) AS MATERIALIZED (
        SELECT 'memory', key, content FROM hexis.memories
        WHERE key = ANY (ARRAY(
            (SELECT memory_key
             FROM unnest(v_terms) AS sought, LATERAL (
                 SELECT memory_key, term_count FROM hexis.postings WHERE term = sought AND NOT v_going @> memory_key
                 ORDER BY memory_key DESC LIMIT greatest(c_postings / cardinality(v_terms), 20)) AS p
             GROUP BY memory_key
             ORDER BY count(*) ^ 2 / greatest(max(term_count), 1) DESC, memory_key DESC
             LIMIT c_candidates)
            UNION
            -- Recall does not show a forgotten copy, so it is found however old it is, and even if it has no terms.
            (SELECT key FROM hexis.memories
             WHERE scope = p_plan.scope AND archived_at IS NOT NULL AND NOT v_going @> key AND v_copies ? hexis.text_hash(hexis.phrase(content))::text)))
        UNION ALL
        (SELECT 'reminder', key, content FROM hexis.reminders WHERE scope = p_plan.scope AND NOT v_reminders @> key ORDER BY key DESC LIMIT c_candidates)
        UNION ALL
        (SELECT 'note', memory_key, text FROM (SELECT * FROM hexis.notes_since(p_plan.scope, v_since, v_going) EXCEPT SELECT * FROM unnest(p_plan.notes)) AS note
         ORDER BY written_at DESC LIMIT c_candidates)
    ), judged AS MATERIALIZED (
        SELECT *, v_copies ? hexis.text_hash(hexis.phrase(text))::text AS is_copy, (
            SELECT max(shared::float / greatest(size, own_size))
            FROM (SELECT count(*) AS shared, (holder -> 1)::int AS size, own_size
                  FROM (SELECT term, count(*) OVER () AS own_size FROM unnest(hexis.term_set(text, p_plan.scope)) AS term WHERE term <> ALL (v_noise)) AS own,
                       jsonb_array_elements(v_index -> term) AS holder
                  GROUP BY holder, own_size) AS compared
            WHERE shared >= v_least AND 2 * shared >= least(size, own_size)) AS closeness
        FROM candidates
    )
    SELECT kind, key, text, is_copy, closeness FROM judged WHERE is_copy OR closeness IS NOT NULL;
END $$;

-- One line of a report. Its text is left out if the caller may not read its scope.
CREATE OR REPLACE FUNCTION hexis.erasure_item(p_kind text, p_id text, p_why text, p_scope text, p_text text, p_more jsonb DEFAULT '{}') RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object('kind', p_kind, 'why', p_why) || CASE WHEN hexis.can_read(p_scope) THEN
        jsonb_strip_nulls(jsonb_build_object('id', p_id, 'text', hexis.clipped(p_text, 300)) || p_more) ELSE '{}' END
$$;

CREATE OR REPLACE FUNCTION hexis.reported_memory(p_key bigint, p_why text) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (
        SELECT hexis.erasure_item('memory', id::text, p_why, scope, hexis.searchable_text(speaker, content), jsonb_build_object(
            'status', CASE WHEN expires_at IS NOT NULL AND archived_at IS NULL THEN 'working' ELSE hexis.status(m, hexis.now()) END))
        FROM hexis.memories AS m WHERE key = p_key);
END $$;

-- What goes, with the least expected first, since the list may be cut short. A message is listed as its memory if it has one.
-- p_linked is the plan as it was before the search for repeats.
CREATE OR REPLACE FUNCTION hexis.going(p_plan hexis.erasure, p_linked hexis.erasure, p_limit int, OUT items jsonb, OUT total int)
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    v_asked   int8multirange := hexis.key_set(p_plan.asked);
    v_sources int8multirange := hexis.key_set(p_plan.sources);
    v_derived int8multirange := hexis.key_set(hexis.dependents(p_plan.asked));
    v_order   text[] := CASE WHEN p_plan.kind IN ('memory', 'reminder') THEN '{asked,source,repeats,linked,derived}' ELSE '{repeats,linked,derived,asked}' END;
BEGIN
    WITH found (kind, key, is_linked) AS (
        SELECT kind, key, bool_or(is_linked)
        FROM (VALUES (p_plan, false), (p_linked, true)) AS plans (plan, is_linked), LATERAL (
            SELECT 'memory', unnest((plan).memories)
            UNION ALL SELECT 'message', key FROM hexis.messages WHERE key = ANY ((plan).messages) AND memory_key IS NULL
            UNION ALL SELECT 'beat', unnest((plan).beats)
            UNION ALL SELECT 'reminder', unnest((plan).reminders)
            UNION ALL SELECT 'outbox', unnest((plan).outbox)
            UNION ALL SELECT 'note', generate_subscripts((plan).notes, 1)) AS item (kind, key)
        GROUP BY kind, key
    ), explained AS (
        SELECT kind, key, count(*) OVER () AS total, CASE
            WHEN NOT is_linked THEN 'repeats'
            WHEN kind = 'memory' AND v_asked @> key THEN 'asked'
            WHEN kind = 'memory' AND v_sources @> key THEN 'source'
            WHEN kind = 'memory' AND v_derived @> key THEN 'derived'
            WHEN kind = 'reminder' AND p_plan.kind IN ('reminder', 'scope') THEN 'asked'
            WHEN kind = 'message' AND (SELECT thread_key = ANY (p_plan.threads) FROM hexis.messages AS m WHERE m.key = found.key) THEN 'asked'
            ELSE 'linked' END AS why
        FROM found
    )
    SELECT coalesce(max(listed.total), 0), coalesce(jsonb_agg(CASE kind
        WHEN 'memory' THEN hexis.reported_memory(listed.key, why)
        WHEN 'message' THEN (
            SELECT hexis.erasure_item(kind, m.seq::text, why, t.scope, m.role || ': ' || hexis.message_text(m.content, m.tool_calls), jsonb_build_object('thread', t.name))
            FROM hexis.messages AS m JOIN hexis.threads AS t ON t.key = m.thread_key WHERE m.key = listed.key)
        WHEN 'beat' THEN (
            SELECT hexis.erasure_item(kind, id::text, why, 'heartbeat', coalesce(summary, (
                SELECT string_agg(story, '; ' ORDER BY number) FROM hexis.beat_steps WHERE beat_id = b.id)))
            FROM hexis.beats AS b WHERE id = listed.key)
        WHEN 'reminder' THEN (SELECT hexis.erasure_item(kind, id::text, why, scope, content) FROM hexis.reminders AS r WHERE r.key = listed.key)
        WHEN 'outbox' THEN (SELECT hexis.erasure_item(kind, id::text, why, scope, message) FROM hexis.outbox AS o WHERE o.key = listed.key)
        WHEN 'note' THEN (
            SELECT hexis.erasure_item(kind, id::text, why, scope, (p_plan.notes[listed.key]).text)
            FROM hexis.memories AS m WHERE m.key = (p_plan.notes[listed.key]).memory_key)
        END ORDER BY array_position(v_order, why), kind, listed.key), '[]')
    INTO total, items
    FROM (SELECT * FROM explained ORDER BY array_position(v_order, why), kind, key LIMIT p_limit) AS listed;
END $$;

-- What stays although the user may want it gone: copies, sources, facts that have another source, and similar texts.
-- A scope leaves none of its own, and other scopes are other people's.
CREATE OR REPLACE FUNCTION hexis.staying(p_plan hexis.erasure, p_limit int, OUT items jsonb, OUT total int)
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    c_order CONSTANT text[] := '{source,copy,derived,similar}';
    v_going int8multirange := hexis.key_set(p_plan.memories);
BEGIN
    IF p_plan.kind IN ('scope', 'reminder') THEN
        items := '[]';
        total := 0;
        RETURN;
    END IF;
    WITH found AS (
        SELECT DISTINCT ON (kind, key, CASE kind WHEN 'note' THEN text END) *
        FROM (
            SELECT 'memory', key, NULL, 'source', NULL::float FROM unnest(p_plan.sources) AS key WHERE NOT v_going @> key
            UNION ALL
            SELECT 'memory', from_key, NULL, 'derived', NULL FROM hexis.edges
            WHERE to_key = ANY (hexis.dependents(p_plan.asked)) AND type = 'DERIVED_FROM' AND NOT v_going @> from_key
            UNION ALL
            SELECT kind, key, text, CASE WHEN is_copy THEN 'copy' ELSE 'similar' END, closeness FROM hexis.resembling(p_plan)
        ) AS reasons (kind, key, text, why, closeness)
        ORDER BY kind, key, CASE kind WHEN 'note' THEN text END, array_position(c_order, why)
    ), ranked AS (
        SELECT *, row_number() OVER (ORDER BY array_position(c_order, why), closeness DESC, kind, key, text) AS place, count(*) OVER () AS total
        FROM found
    )
    SELECT coalesce(max(ranked.total), 0), coalesce(jsonb_agg(CASE kind
        WHEN 'memory' THEN hexis.reported_memory(ranked.key, why)
        WHEN 'reminder' THEN (SELECT hexis.erasure_item(kind, id::text, why, scope, text) FROM hexis.reminders AS r WHERE r.key = ranked.key)
        WHEN 'note' THEN (SELECT hexis.erasure_item(kind, id::text, why, scope, text) FROM hexis.memories AS m WHERE m.key = ranked.key)
        END ORDER BY place), '[]')
    INTO total, items
    FROM ranked WHERE place <= p_limit;
END $$;

CREATE OR REPLACE FUNCTION hexis.erasure_counts(p_plan hexis.erasure) RETURNS jsonb
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN jsonb_build_object(
        'memories', cardinality(p_plan.memories), 'versions', (SELECT count(*) FROM hexis.versions WHERE memory_key = ANY (p_plan.memories)),
        'messages', cardinality(p_plan.messages), 'threads', cardinality(p_plan.threads), 'documents', cardinality(p_plan.documents),
        'beats', cardinality(p_plan.beats), 'reminders', cardinality(p_plan.reminders), 'outbox', cardinality(p_plan.outbox),
        'notes', cardinality(p_plan.notes));
END $$;

-- Names a plan by the rows that it takes, and the memories' versions. It holds no words, so it cannot confirm a guess at them.
CREATE OR REPLACE FUNCTION hexis.erasure_digest(p_plan hexis.erasure) RETURNS text
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN encode(substr(hexis.text_hash(ROW(
        ARRAY(SELECT id FROM hexis.memories WHERE key = ANY (p_plan.memories) ORDER BY key),
        p_plan.threads, p_plan.documents, p_plan.messages, p_plan.beats, p_plan.reminders, p_plan.outbox,
        ARRAY(SELECT (kind, key, memory_key) FROM unnest(p_plan.notes)))::text), 1, 12), 'hex');
END $$;

CREATE OR REPLACE FUNCTION hexis.erasure_report(p_plan hexis.erasure, p_linked hexis.erasure, p_limit int) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'kind', p_plan.kind, 'scope', p_plan.scope, 'is_done', false, 'digest', hexis.erasure_digest(p_plan), 'counts', hexis.erasure_counts(p_plan),
        'goes', going.items, 'goes_left_out', going.total - jsonb_array_length(going.items),
        'stays', staying.items, 'stays_left_out', staying.total - jsonb_array_length(staying.items))
    FROM hexis.going(p_plan, p_linked, p_limit) AS going, hexis.staying(p_plan, p_limit) AS staying
$$;
