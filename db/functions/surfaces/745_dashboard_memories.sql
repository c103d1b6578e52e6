-- What the dashboard (internal/api/dashboard) shows of memories: counts, a page of them, one in full, and its links.
--
-- Each function returns one JSON object and reads a bounded number of rows through an index, so that a page takes as
-- long in a large brain as in a small one. As in recall, enable_seqscan keeps a plan made for a young table from scanning.

-- The file and heading that a passage is from. A caller's own metadata may use the key for something else.
CREATE OR REPLACE FUNCTION hexis.passage_cite(p_memory hexis.memories) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE jsonb_typeof(p_memory.metadata -> 'cite') WHEN 'string' THEN hexis.clipped(p_memory.metadata ->> 'cite', 400) END
$$;

CREATE OR REPLACE FUNCTION hexis.memory_card(p_memory hexis.memories) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_build_object(
        'id', p_memory.id, 'type', p_memory.type, 'status', hexis.status(p_memory, hexis.now()),
        'content', hexis.clipped(p_memory.content, 400), 'speaker', p_memory.speaker, 'occurred_at', p_memory.occurred_at,
        'cite', hexis.passage_cite(p_memory))
$$;

-- Only the names, at one index probe each. list_scopes is too slow here, as it reads every memory to count them.
CREATE OR REPLACE FUNCTION hexis.dashboard_scopes() RETURNS jsonb
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    WITH RECURSIVE found (scope) AS (
        SELECT min(scope) FROM hexis.memories
        UNION ALL
        SELECT (SELECT min(m.scope) FROM hexis.memories AS m WHERE m.scope > found.scope) FROM found WHERE found.scope IS NOT NULL
    )
    SELECT jsonb_build_object('scopes', ARRAY(SELECT scope FROM found WHERE scope IS NOT NULL LIMIT 1000))
$$;

-- From this many memories on, a count is an estimate.
CREATE OR REPLACE FUNCTION hexis.dashboard_sample_size() RETURNS int
LANGUAGE sql IMMUTABLE AS $$ SELECT 3000 $$;

-- A fair sample of a scope, or all of a small one. Every count is of what is_current marks, since that is what lists show.
CREATE OR REPLACE FUNCTION hexis.dashboard_sample(p_scope text)
RETURNS TABLE (key bigint, type memory_type, sample_rank int, is_current boolean, is_organisable boolean)
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    v_filter hexis.recall_filter := hexis.make_filter(ARRAY[p_scope]);
BEGIN
    RETURN QUERY
    SELECT m.key, m.type, m.sample_rank, hexis.is_eligible(m, v_filter), hexis.is_organisable(m)
    FROM hexis.memories AS m
    WHERE m.scope = p_scope
    ORDER BY m.sample_rank
    LIMIT hexis.dashboard_sample_size();
END $$;

-- How many memories a scope has of each type.
CREATE OR REPLACE FUNCTION hexis.dashboard_census(p_scope text) RETURNS jsonb
LANGUAGE sql AS $$
    WITH sample AS MATERIALIZED (
        SELECT * FROM hexis.dashboard_sample(p_scope)
    ), scale AS (
        SELECT CASE WHEN count(*) = hexis.dashboard_sample_size() THEN 2 ^ 31 / max(sample_rank) ELSE 1 END AS factor FROM sample
    )
    SELECT jsonb_build_object('is_estimate', factor > 1, 'types', ARRAY(
        SELECT jsonb_build_object('type', type, 'count', round(count(*) * factor)) FROM sample WHERE is_current GROUP BY type ORDER BY type))
    FROM scale
$$;

-- A page of what recall could return, or else of what is forgotten, latest event first. `next` is the following page's p_after.
CREATE OR REPLACE FUNCTION hexis.dashboard_memories(
    p_scope text, p_type text, p_as_of timestamptz, p_forgotten boolean, p_after text,
    p_since timestamptz DEFAULT NULL, p_until timestamptz DEFAULT NULL
) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    c_size   CONSTANT int := 30;
    v_types  memory_type[] := CASE WHEN p_type IS NULL THEN enum_range(NULL::memory_type)
                                   ELSE ARRAY[hexis.to_enum('memory type', p_type, NULL::memory_type)] END;
    v_filter hexis.recall_filter := hexis.make_filter(ARRAY[p_scope], p_as_of => p_as_of,
                                                      p_options => jsonb_strip_nulls(jsonb_build_object('since', p_since, 'until', p_until)));
    v_since  timestamptz := coalesce(p_since, '-infinity');
    v_time   timestamptz := coalesce(split_part(p_after, '/', 1)::timestamptz, least(p_as_of, p_until), 'infinity');
    v_key    bigint := coalesce(split_part(p_after, '/', 2)::bigint, 9223372036854775807);
    v_keys   bigint[];
BEGIN
    IF p_forgotten THEN
        v_keys := ARRAY(
            SELECT key FROM hexis.memories
            WHERE scope = p_scope AND archived_at IS NOT NULL AND type = ANY (v_types)
              AND occurred_at >= v_since AND (occurred_at, key) < (v_time, v_key)
            ORDER BY occurred_at DESC, key DESC
            LIMIT c_size + 1);
    ELSE
        v_keys := ARRAY(
            SELECT latest.key
            FROM unnest(v_types) AS kind (type),
            LATERAL (
                SELECT key, occurred_at FROM hexis.memories AS m
                WHERE scope = p_scope AND m.type = kind.type AND occurred_at >= v_since AND (occurred_at, key) < (v_time, v_key)
                  AND hexis.is_eligible(m, v_filter)
                ORDER BY occurred_at DESC, key DESC
                LIMIT c_size + 1
            ) AS latest
            ORDER BY latest.occurred_at DESC, latest.key DESC
            LIMIT c_size + 1);
    END IF;
    RETURN jsonb_build_object(
        'memories', ARRAY(SELECT hexis.memory_card(m) FROM hexis.memories AS m WHERE key = ANY (v_keys[:c_size]) ORDER BY occurred_at DESC, key DESC),
        'next', (SELECT format('%s/%s', to_jsonb(occurred_at) #>> '{}', key) FROM hexis.memories
                 WHERE key = v_keys[c_size] AND cardinality(v_keys) > c_size));
END $$;

-- One link to each memory that an edge joins it to, to those beside it in its thread, and to its nearest by meaning.
CREATE OR REPLACE FUNCTION hexis.memory_links(p_memory hexis.memories) RETURNS jsonb[]
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    WITH candidates (key, relation, is_outgoing, place) AS (
        (SELECT to_key, type::text, true, 1::float FROM hexis.edges WHERE from_key = p_memory.key LIMIT 20)
        UNION ALL
        (SELECT from_key, type::text, false, 1 FROM hexis.edges WHERE to_key = p_memory.key LIMIT 20)
        UNION ALL
        (SELECT key, 'THEN', false, 2 FROM hexis.memories
         WHERE scope = p_memory.scope AND thread = p_memory.thread AND (occurred_at, key) < (p_memory.occurred_at, p_memory.key)
         ORDER BY occurred_at DESC, key DESC LIMIT 1)
        UNION ALL
        (SELECT key, 'THEN', true, 2 FROM hexis.memories
         WHERE scope = p_memory.scope AND thread = p_memory.thread AND (occurred_at, key) > (p_memory.occurred_at, p_memory.key)
         ORDER BY occurred_at, key LIMIT 1)
        UNION ALL
        SELECT near.key, 'SIMILAR', true, 4 - near.similarity
        FROM hexis.neighborhoods AS n, unnest(n.keys[:4], n.similarities[:4]) AS near (key, similarity)
        WHERE n.memory_key = p_memory.key
    )
    SELECT ARRAY(
        SELECT jsonb_build_object('relation', relation, 'is_outgoing', is_outgoing, 'memory', other.card)
        FROM (SELECT * FROM candidates WHERE place = 1 OR (key, place) IN (SELECT key, min(place) FROM candidates GROUP BY key)) AS link,
             LATERAL (SELECT hexis.memory_card(m) FROM hexis.memories AS m WHERE m.key = link.key AND m.expires_at IS NULL LIMIT 1) AS other (card)
        ORDER BY place, link.key)
$$;

-- The clusters from the root down to one.
CREATE OR REPLACE FUNCTION hexis.topic_trail(p_key bigint) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_trail jsonb := '[]';
BEGIN
    WHILE p_key IS NOT NULL LOOP
        SELECT jsonb_build_object('id', id, 'label', hexis.cluster_label(key)) || v_trail, parent_key INTO v_trail, p_key
        FROM hexis.clusters WHERE key = p_key;
    END LOOP;
    RETURN v_trail;
END $$;

CREATE OR REPLACE FUNCTION hexis.dashboard_memory(p_id uuid) RETURNS jsonb
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    v_key bigint := hexis.readable_key(p_id);
BEGIN
    RETURN (
        SELECT hexis.memory_card(m) || jsonb_build_object(
            'content', m.content, 'scope', m.scope, 'thread', m.thread, 'slot', m.slot, 'source', m.source, 'metadata', m.metadata,
            'importance', m.importance, 'confidence', m.confidence, 'trust', m.trust_level, 'use_count', m.use_count,
            'valid_from', m.valid_from, 'valid_until', m.valid_until, 'created_at', m.created_at,
            'links', hexis.memory_links(m), 'version', hexis.version_number(m.key),
            'is_pinned', EXISTS (SELECT FROM hexis.profile_choices WHERE memory_key = m.key AND is_pinned),
            'source_count', (SELECT count(*) FROM hexis.sources(m.key)),
            'trail', hexis.topic_trail((SELECT cluster_key FROM hexis.cluster_members WHERE memory_key = m.key)),
            'concepts', ARRAY(SELECT c.name FROM hexis.concept_links JOIN hexis.concepts AS c ON c.key = concept_key
                              WHERE memory_key = m.key LIMIT 50),
            'versions', ARRAY(SELECT jsonb_build_object('content', hexis.clipped(content, 4000), 'reason', reason, 'revised_at', revised_at)
                              FROM hexis.versions WHERE memory_key = m.key ORDER BY number DESC LIMIT 50))
        FROM hexis.memories AS m
        WHERE m.key = v_key);
END $$;

-- The first p_limit of a document's passages, in its own order.
CREATE OR REPLACE FUNCTION hexis.dashboard_passages(p_scope text, p_name text, p_limit int) RETURNS jsonb
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    v_document hexis.documents := hexis.readable_document(p_name, ARRAY[p_scope]);
    v_keys     bigint[] := ARRAY(
        SELECT memory_key FROM hexis.chunks WHERE document_key = v_document.key AND pass = v_document.pass AND memory_key IS NOT NULL
        ORDER BY position LIMIT hexis.check_range('limit', p_limit, 1, 100000) + 1);
BEGIN
    RETURN jsonb_build_object('label', v_document.label, 'has_more', cardinality(v_keys) > p_limit, 'passages', ARRAY(
        SELECT (SELECT hexis.memory_card(m) FROM hexis.memories AS m WHERE m.key = shown.key)
        FROM unnest(v_keys[:p_limit]) WITH ORDINALITY AS shown (key, place)
        ORDER BY place));
END $$;
