-- Export: a brain, or some of its scopes, as JSON Lines. docs/export.md defines the format, which is public.
--
-- Every field is listed here, so that no private column can leak into an export. A record refers only to earlier ones, by
-- ids and names that mean the same in any brain. The functions are all STABLE, so they read one snapshot.

CREATE OR REPLACE FUNCTION hexis.export_version() RETURNS int
LANGUAGE sql IMMUTABLE AS $$ SELECT 2 $$;

-- The settings that an export carries: those that shape recall. None names an endpoint or a key, or causes a model call.
CREATE OR REPLACE FUNCTION hexis.is_portable_setting(p_key text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_key IN ('search.language', 'user.time_zone', 'memory.half_life_days', 'memory.evidence_rate', 'hydrate.min_score', 'profile.max_tokens')
        OR starts_with(p_key, 'recall.weight_')
$$;

-- Escapes what JSON may hold as it is, though it would control a terminal or reorder the text around it: DEL, the C1
-- controls, and bidirectional embeddings, overrides and isolates. It is text.PrintableJSON in Go.
CREATE OR REPLACE FUNCTION hexis.printable_json(p_json text) RETURNS text
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_found text;
BEGIN
    LOOP
        v_found := regexp_substr(p_json COLLATE "C", '[\u007f-\u009f\u202a-\u202e\u2066-\u2069]');
        EXIT WHEN v_found IS NULL;
        p_json := replace(p_json, v_found, '\u' || lpad(to_hex(ascii(v_found)), 4, '0'));
    END LOOP;
    RETURN p_json;
END $$;

CREATE OR REPLACE FUNCTION hexis.export_line(p_kind text, p_fields jsonb) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT '{"record": "' || p_kind || '", ' || hexis.printable_json(substr(hexis.present(p_fields)::text, 2)) $$;

CREATE OR REPLACE FUNCTION hexis.next_checksum(p_checksum bytea, p_line text) RETURNS bytea
LANGUAGE sql STABLE AS $$ SELECT sha256(p_checksum || convert_to(p_line, 'UTF8')) $$;

-- The beliefs that `hexis init` gave the agent, and that it still holds.
CREATE OR REPLACE FUNCTION hexis.character_keys() RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT key FROM hexis.memories
    WHERE scope = 'self' AND type = 'worldview' AND metadata ->> 'origin' IN ('name', 'character') AND archived_at IS NULL
$$;

-- A beat that is still running is exported as interrupted.
CREATE OR REPLACE FUNCTION hexis.export_beats() RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT hexis.export_line('beat', jsonb_build_object(
        'started_at', started_at, 'ended_at', coalesce(ended_at, started_at), 'erased_at', erased_at,
        'state', CASE WHEN ended_at IS NULL THEN 'interrupted' ELSE state END, 'noticed', noticed, 'summary', summary,
        'cause', CASE WHEN ended_at IS NULL THEN 'it was exported while it ran' ELSE cause END,
        'energy_before', energy_before, 'energy_after', energy_after, 'valence', valence, 'arousal', arousal, 'drives', drives,
        'steps', (SELECT jsonb_agg(hexis.present(jsonb_build_object(
                      'created_at', created_at, 'outcome', replace(outcome, 'pending', 'dropped'), 'cost', cost, 'action', action,
                      'thought', thought, 'arguments', arguments, 'story', story)) ORDER BY number)
                  FROM hexis.beat_steps WHERE beat_id = b.id)))
    FROM hexis.beats AS b
    ORDER BY id
$$;

CREATE OR REPLACE FUNCTION hexis.export_goal(p_key bigint) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT hexis.present(jsonb_build_object(
        'priority', priority, 'source', source, 'due_at', due_at, 'parent', (SELECT id FROM hexis.memories WHERE key = parent_key),
        'events', (SELECT jsonb_agg(hexis.present(jsonb_build_object('created_at', created_at, 'priority', new_priority, 'note', note)) ORDER BY key)
                   FROM hexis.goal_events WHERE memory_key = p_key)))
    FROM hexis.goals
    WHERE memory_key = p_key
$$;

-- The beat that wrote a memory. Beats are renumbered on import, so the number in its thread or source must be rewritten.
CREATE OR REPLACE FUNCTION hexis.writing_beat(p_memory hexis.memories) RETURNS bigint
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN p_memory.scope = 'heartbeat' AND p_memory.thread ~ '^beat-\d{1,18}$' THEN substr(p_memory.thread, 6)::bigint
                WHEN p_memory.source ->> 'kind' = 'heartbeat' AND p_memory.source ->> 'id' ~ '^\d{1,18}$' THEN (p_memory.source ->> 'id')::bigint END
$$;

-- Keeps the order in which they were stored, because it breaks ties in recall and in slots.
CREATE OR REPLACE FUNCTION hexis.export_memories(p_scopes text[]) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT hexis.export_line('memory', jsonb_build_object(
        'id', id, 'scope', scope, 'type', type, 'content', content, 'speaker', speaker, 'thread', thread, 'slot', slot,
        'source', source, 'metadata', nullif(metadata, '{}'), 'importance', importance, 'confidence', confidence, 'trust_level', trust_level,
        'occurred_at', occurred_at, 'valid_from', nullif(valid_from, occurred_at), 'valid_until', valid_until,
        'created_at', created_at, 'updated_at', nullif(updated_at, created_at), 'archived_at', archived_at,
        'expires_at', expires_at, 'will_promote', nullif(will_promote, false), 'is_derived', nullif(is_derived, false),
        'last_used_at', last_used_at, 'use_count', nullif(use_count, 0),
        'success_count', nullif(success_count, 0), 'failure_count', nullif(failure_count, 0),
        'beat', (SELECT started_at FROM hexis.beats AS b WHERE b.id = hexis.writing_beat(m) AND 'heartbeat' = ANY (p_scopes)),
        'goal', CASE WHEN type = 'goal' THEN hexis.export_goal(key) END,
        'external_ids', (SELECT jsonb_agg(external_id ORDER BY external_id) FROM hexis.external_ids WHERE memory_key = m.key),
        'profile', (SELECT CASE WHEN is_pinned THEN 'pin' ELSE 'drop' END FROM hexis.profile_choices WHERE memory_key = m.key),
        -- A link with a spelling comes from a name in the text, which the importing brain finds for itself.
        'concepts', (SELECT jsonb_agg(jsonb_build_object('name', c.name, 'strength', l.strength) ORDER BY l.key)
                     FROM hexis.concept_links AS l JOIN hexis.concepts AS c ON c.key = l.concept_key
                     WHERE l.memory_key = m.key AND l.spelling IS NULL),
        'versions', (SELECT jsonb_agg(hexis.present(jsonb_build_object(
                         'id', v.id, 'content', v.content, 'metadata', nullif(v.metadata, '{}'), 'importance', v.importance,
                         'revised_at', v.revised_at, 'reason', v.reason)) ORDER BY v.number)
                     FROM hexis.versions AS v WHERE v.memory_key = m.key),
        'repeats', (SELECT jsonb_agg(hexis.present(jsonb_build_object(
                        'occurred_at', c.occurred_at, 'speaker', c.speaker, 'source', c.source)) ORDER BY c.key)
                    FROM hexis.corroborations AS c WHERE c.memory_key = m.key),
        'evidence', (SELECT jsonb_agg(hexis.present(jsonb_build_object(
                         'created_at', e.created_at, 'stance', e.stance, 'source', e.source, 'note', e.note, 'counted', e.counted,
                         'confidence_before', e.confidence_before, 'confidence_after', e.confidence_after,
                         'trust_before', e.trust_before, 'trust_after', e.trust_after)) ORDER BY e.key)
                     FROM hexis.evidence AS e WHERE e.memory_key = m.key)))
    FROM hexis.memories AS m
    WHERE scope = ANY (p_scopes)
    ORDER BY key
$$;

CREATE OR REPLACE FUNCTION hexis.export_links(p_scopes text[]) RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN QUERY
    SELECT hexis.export_line('edge', jsonb_build_object(
        'from', origin.id, 'to', target.id, 'type', e.type, 'properties', nullif(e.properties, '{}'), 'created_at', e.created_at))
    FROM hexis.edges AS e
    JOIN hexis.memories AS origin ON origin.key = e.from_key
    JOIN hexis.memories AS target ON target.key = e.to_key
    WHERE origin.scope = ANY (p_scopes)
    ORDER BY e.key;

    RETURN QUERY
    SELECT hexis.export_line('rejected_replacement', jsonb_build_object('old', older.id, 'new', newer.id, 'rejected_at', r.rejected_at))
    FROM hexis.rejected_replacements AS r
    JOIN hexis.memories AS older ON older.key = r.old_key
    JOIN hexis.memories AS newer ON newer.key = r.new_key
    WHERE older.scope = ANY (p_scopes)
    ORDER BY older.key, newer.key;

    RETURN QUERY
    SELECT hexis.export_line('summary_source', jsonb_build_object('summary', summary.id, 'memory', source.id))
    FROM hexis.summarized_memories AS s
    JOIN hexis.memories AS summary ON summary.key = s.summary_key
    JOIN hexis.memories AS source ON source.key = s.source_key
    WHERE summary.scope = ANY (p_scopes) AND source.scope = ANY (p_scopes)
    ORDER BY summary.key, source.key;

    RETURN QUERY
    SELECT hexis.export_line('beat_source', jsonb_build_object('beat', b.started_at, 'memory', m.id))
    FROM hexis.beat_sources AS s JOIN hexis.beats AS b ON b.id = s.beat_id JOIN hexis.memories AS m ON m.key = s.memory_key
    WHERE s.is_quoted AND ARRAY['heartbeat', m.scope] <@ p_scopes
    ORDER BY b.id, m.key;

    RETURN QUERY
    SELECT hexis.export_line('reflection', jsonb_build_object(
        'beat', b.started_at, 'belief', belief.id, 'evidence', evidence.id, 'reflected_at', r.reflected_at))
    FROM hexis.belief_reflections AS r
    JOIN hexis.beats AS b ON b.id = r.beat_id
    JOIN hexis.memories AS belief ON belief.key = r.belief_key
    JOIN hexis.memories AS evidence ON evidence.key = r.evidence_key
    WHERE ARRAY['heartbeat', belief.scope, evidence.scope] <@ p_scopes
    ORDER BY belief.key, evidence.key;
END $$;

CREATE OR REPLACE FUNCTION hexis.export_thread(p_thread hexis.threads, p_scopes text[]) RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NEXT hexis.export_line('thread', jsonb_build_object(
        'scope', p_thread.scope, 'name', p_thread.name,
        'created_at', p_thread.created_at, 'updated_at', p_thread.updated_at, 'chatted_at', p_thread.chatted_at));

    RETURN QUERY
    SELECT hexis.export_line('message', jsonb_build_object(
        'seq', m.seq, 'role', m.role, 'speaker', m.speaker, 'content', m.content, 'tool_calls', m.tool_calls, 'tool_call_id', m.tool_call_id,
        'metadata', nullif(m.metadata, '{}'), 'idempotency_key', m.idempotency_key, 'created_at', m.created_at, 'erased_at', m.erased_at,
        'item', m.item, 'piece', m.piece, 'continues_step', nullif(m.step <> m.seq, m.role = 'tool'),
        'memory', (SELECT id FROM hexis.memories WHERE key = m.memory_key),
        'is_pinned', nullif(pin.step IS NOT NULL, false), 'focus_rank', pin.focus_rank,
        'history_mark', proxied.history_mark, 'reply_mark', proxied.reply_mark,
        'cites', (SELECT jsonb_agg(hexis.present(jsonb_build_object(
                      'id', c.wording_id, 'is_quoted', c.is_quoted, 'score', c.score, 'why', c.why)) ORDER BY cited.key)
                  FROM hexis.citations AS c JOIN hexis.memories AS cited ON cited.key = c.memory_key
                  WHERE c.message_key = m.key AND cited.scope = ANY (p_scopes))))
    FROM hexis.messages AS m
    LEFT JOIN hexis.pins AS pin ON pin.thread_key = m.thread_key AND pin.step = m.seq
    LEFT JOIN hexis.proxied_messages AS proxied ON proxied.message_key = m.key
    WHERE m.thread_key = p_thread.key
    ORDER BY m.seq;

    -- A summary comes before the summaries that it contains, so an import can nest them by their ranges alone.
    RETURN QUERY
    SELECT hexis.export_line('summary', jsonb_build_object(
        'first_seq', first_seq, 'last_seq', last_seq, 'depth', depth, 'max_tokens', max_tokens, 'content', content,
        'wording', wording, 'is_dismissed', nullif(is_dismissed, false)))
    FROM hexis.summaries
    WHERE thread_key = p_thread.key
    ORDER BY depth DESC, first_seq;
END $$;

CREATE OR REPLACE FUNCTION hexis.export_documents(p_scopes text[]) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT hexis.export_line('document', jsonb_build_object(
        'scope', scope, 'name', name, 'label', label, 'origin', origin, 'format', format, 'digest', digest, 'ingested_at', ingested_at,
        'title', title, 'dated_at', dated_at, 'link_names', link_names,
        'chunks', (SELECT jsonb_agg(hexis.present(jsonb_build_object(
                       'memory', (SELECT id FROM hexis.memories WHERE key = c.memory_key), 'position', c.position, 'gap', c.gap,
                       'checksum', lpad(to_hex(c.checksum), 16, '0'), 'is_studied', nullif(c.is_studied, false),
                       'is_unconfirmed', nullif(c.pass < d.pass AND c.position IS NOT NULL, false))) ORDER BY c.key)
                   FROM hexis.chunks AS c WHERE c.document_key = d.key)))
    FROM hexis.documents AS d
    WHERE scope = ANY (p_scopes)
    ORDER BY key
$$;

CREATE OR REPLACE FUNCTION hexis.export_reminders(p_scopes text[]) RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT hexis.export_line('reminder', jsonb_build_object(
        'id', id, 'scope', scope, 'content', content, 'created_at', created_at, 'first_at', anchor, 'time_zone', zone,
        'every', every, 'weekdays', (SELECT jsonb_agg((hexis.weekday_names())[day]) FROM unnest(weekdays) AS day),
        'next_at', next_at, 'fired_at', fired_at, 'is_task', nullif(is_task, false), 'is_due', nullif(is_due, false),
        'cites', (SELECT jsonb_agg(m.id ORDER BY m.key) FROM hexis.reminder_sources AS s JOIN hexis.memories AS m ON m.key = s.memory_key
                  WHERE s.reminder_key = r.key AND m.scope = ANY (p_scopes))))
    FROM hexis.reminders AS r
    WHERE scope = ANY (p_scopes)
    ORDER BY key
$$;

-- An agent that has ended is not exported.
CREATE OR REPLACE FUNCTION hexis.export_agent() RETURNS SETOF text
LANGUAGE sql STABLE AS $$
    SELECT hexis.export_line('agent', jsonb_build_object(
        'name', hexis.setting('agent.name'), 'user_name', hexis.setting('user.name'), 'time_zone', hexis.setting('user.time_zone'),
        'character', (SELECT jsonb_agg(id ORDER BY key) FROM hexis.memories WHERE key IN (SELECT hexis.character_keys())),
        'valence', valence, 'arousal', arousal, 'mood_at', mood_at, 'paused_at', paused_at,
        'drives', (SELECT jsonb_agg(hexis.present(jsonb_build_object('name', name, 'level', level, 'level_at', level_at)) ORDER BY name)
                   FROM hexis.drives)))
    FROM hexis.heartbeat
    WHERE hexis.setting_bool('agent.is_configured') AND hexis.current_agent() IS NOT NULL
$$;

CREATE OR REPLACE FUNCTION hexis.export_records(p_scopes text[], p_is_whole boolean) RETURNS SETOF text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_thread hexis.threads;
BEGIN
    RETURN QUERY
    SELECT hexis.export_line('setting', jsonb_build_object('key', key, 'value', value))
    FROM hexis.settings
    WHERE p_is_whole AND value IS NOT NULL AND hexis.is_portable_setting(key)
    ORDER BY key COLLATE "C";
    RETURN QUERY
    SELECT hexis.export_line('scope_setting', jsonb_build_object('scope', scope, 'key', key, 'value', value))
    FROM hexis.scope_settings
    WHERE scope = ANY (p_scopes)
    ORDER BY scope, key COLLATE "C";
    RETURN QUERY SELECT * FROM hexis.export_beats() WHERE 'heartbeat' = ANY (p_scopes);
    RETURN QUERY SELECT * FROM hexis.export_memories(p_scopes);
    RETURN QUERY SELECT * FROM hexis.export_links(p_scopes);
    FOR v_thread IN SELECT * FROM hexis.threads WHERE scope = ANY (p_scopes) ORDER BY key LOOP
        RETURN QUERY SELECT * FROM hexis.export_thread(v_thread, p_scopes);
    END LOOP;
    RETURN QUERY SELECT * FROM hexis.export_documents(p_scopes);
    RETURN QUERY SELECT * FROM hexis.export_reminders(p_scopes);
    RETURN QUERY SELECT * FROM hexis.export_agent() WHERE p_is_whole;
END $$;

CREATE OR REPLACE FUNCTION public.export_lines(p_scopes text[] DEFAULT NULL, p_options jsonb DEFAULT '{}') RETURNS SETOF text
LANGUAGE plpgsql STABLE SET TimeZone = 'UTC' SET IntervalStyle = 'iso_8601' SET extra_float_digits = 1 AS $$
DECLARE
    v_held     text[] := ARRAY(
        SELECT scope FROM hexis.memories UNION SELECT scope FROM hexis.threads UNION SELECT scope FROM hexis.documents
        UNION SELECT scope FROM hexis.reminders UNION SELECT scope FROM hexis.scope_settings UNION SELECT 'heartbeat' FROM hexis.beats
        ORDER BY 1);
    v_scopes   text[] := v_held;
    v_line     text;
    v_records  int := 0;
    v_checksum bytea := '';
BEGIN
    PERFORM hexis.check_keys('options', p_options, '{}');
    IF p_scopes IS NULL THEN
        PERFORM hexis.check_unconfined('export the whole brain');
    ELSE
        v_scopes := hexis.check_readable(p_scopes);
        PERFORM hexis.fail('not_found', format('scope %s holds nothing', hexis.shown(scope)), '`hexis scopes` lists those that hold memories.')
        FROM unnest(v_scopes) AS scope
        WHERE array_position(v_held, scope COLLATE "C") IS NULL;
        -- The heartbeat's log quotes other scopes, which a confined caller must not read.
        PERFORM hexis.check_unconfined('export the heartbeat''s log') WHERE 'heartbeat' = ANY (v_scopes);
    END IF;

    RETURN NEXT hexis.export_line('hexis_export', jsonb_build_object(
        'version', hexis.export_version(), 'release', (SELECT release FROM hexis.function_set), 'exported_at', hexis.now(), 'scopes', v_scopes));
    FOR v_line IN SELECT * FROM hexis.export_records(v_scopes, p_scopes IS NULL) LOOP
        v_records := v_records + 1;
        v_checksum := hexis.next_checksum(v_checksum, v_line);
        RETURN NEXT v_line;
    END LOOP;
    RETURN NEXT hexis.export_line('end', jsonb_build_object('records', v_records, 'checksum', encode(v_checksum, 'hex')));
END $$;
COMMENT ON FUNCTION public.export_lines IS
    'Returns the given scopes, or with NULL the whole brain, as the lines of an export, from one snapshot. They hold no vectors, keys or consent. import_lines reads them. It has no options yet.';
