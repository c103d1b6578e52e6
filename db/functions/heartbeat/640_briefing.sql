-- The briefing: the text that tells the model, as a beat begins, what has happened and what it might do.
--
-- It is written once, so that every step of the beat sees the same text, and dropped when the beat ends. Each section has
-- a fixed share of the token budget, however much the brain holds. It reads only the scopes default, self and heartbeat.

CREATE OR REPLACE FUNCTION hexis.clipped(p_text text, p_length int) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT CASE WHEN length(p_text) > p_length THEN left(p_text, p_length - 1) || '…' ELSE p_text END $$;

-- A text on one line, clipped and in quotation marks, for the log.
CREATE OR REPLACE FUNCTION hexis.quoted(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT '“' || hexis.clipped(btrim(regexp_replace(left(p_text, 1000), '\s+', ' ', 'g')), 200) || '”' $$;

CREATE OR REPLACE FUNCTION hexis.user_name() RETURNS text
LANGUAGE sql STABLE AS $$ SELECT coalesce(nullif(hexis.setting_text('user.name'), ''), 'the user') $$;

-- Packs items into a section, and records that the beat has seen those that fit, and their `sources` if they have any.
CREATE OR REPLACE FUNCTION hexis.brief_section(
    p_beat_id bigint, p_heading text, p_items jsonb, p_tokens int, p_ids boolean DEFAULT false, OUT items jsonb, OUT text text
)
LANGUAGE plpgsql AS $$
DECLARE
    v_packed record := hexis.pack_section(p_heading, p_items, p_tokens, p_ids);
BEGIN
    items := v_packed.items;
    text := v_packed.text || CASE WHEN v_packed.left_out > 0 AND items <> '[]' THEN format(E'(and %s more)\n', v_packed.left_out) ELSE '' END;
    PERFORM hexis.add_sources(p_beat_id, ARRAY(SELECT (id #>> '{}')::uuid FROM jsonb_path_query(items, '$[*].id') AS id
                                               UNION SELECT (id #>> '{}')::uuid FROM jsonb_path_query(items, '$[*].sources[*]') AS id), false);
END $$;

CREATE OR REPLACE FUNCTION hexis.notice(p_beat_id bigint, p_line text, p_quotes uuid[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hexis.beats SET noticed = noticed || p_line WHERE id = p_beat_id;
    PERFORM hexis.add_sources(p_beat_id, p_quotes, true);
END $$;

-- Assigns to the beat as many unread messages and due tasks as fit. Any that are left bring the next beat forward.
CREATE OR REPLACE FUNCTION hexis.take_news(p_beat_id bigint, p_tokens int) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    v_messages record := hexis.brief_section(p_beat_id, 'New messages (answer with reach_out_user)', (
        SELECT jsonb_agg(jsonb_build_object('id', id, 'line', hexis.entry_line(
                   concat_ws(', ', hexis.local_time(created_at, 'default'), left(speaker, 20), CASE WHEN passes > 0 THEN 'still unanswered' END),
                   hexis.excerpt(left(content, 20000), '{}', p_tokens / 3))))
        FROM (SELECT m.*, passes FROM hexis.open_notes() JOIN hexis.memories AS m ON m.key = memory_key
              WHERE beat_id IS NULL ORDER BY passes, m.key LIMIT 50) AS unread
    ), greatest(p_tokens * 2 / 3, p_tokens / 3 + 70), true);
    v_tasks    record := hexis.brief_section(p_beat_id, 'Tasks that are due now', (
        SELECT jsonb_agg(jsonb_build_object('key', key, 'line', hexis.entry_line(NULL, hexis.excerpt(content, '{}', p_tokens / 4))) ORDER BY fired_at)
        FROM hexis.reminders WHERE is_due AND beat_id IS NULL
    ), p_tokens / 4 + 20);
    v_taken    record;
BEGIN
    FOR v_taken IN
        UPDATE hexis.inbox AS i SET beat_id = p_beat_id
        FROM hexis.memories AS m, jsonb_to_recordset(v_messages.items) AS item (id uuid)
        WHERE m.id = item.id AND i.memory_key = m.key
        RETURNING m.*
    LOOP
        PERFORM hexis.notice(p_beat_id, format('%s wrote %s', CASE v_taken.speaker WHEN 'user' THEN hexis.user_name() ELSE v_taken.speaker END,
                                               hexis.quoted(v_taken.content)), ARRAY[v_taken.id]);
    END LOOP;
    PERFORM hexis.feel('heard_from_user') WHERE v_messages.items <> '[]' AND EXISTS (SELECT FROM hexis.open_notes() WHERE beat_id = p_beat_id AND passes = 0);

    FOR v_taken IN
        UPDATE hexis.reminders AS r SET beat_id = p_beat_id FROM jsonb_to_recordset(v_tasks.items) AS item (key bigint) WHERE r.key = item.key
        RETURNING r.*
    LOOP
        PERFORM hexis.notice(p_beat_id, 'a task was due: ' || hexis.quoted(v_taken.content), ARRAY(
            SELECT m.id FROM hexis.reminder_sources AS s JOIN hexis.memories AS m ON m.key = s.memory_key WHERE s.reminder_key = v_taken.key));
    END LOOP;
    RETURN v_messages.text || v_tasks.text;
END $$;

-- The time, the user, the agent's own state, and new messages and tasks. The action `observe` calls this again.
CREATE OR REPLACE FUNCTION hexis.observe(p_beat_id bigint, p_tokens int) RETURNS text
LANGUAGE plpgsql AS $$
DECLARE
    v_news    text := hexis.take_news(p_beat_id, p_tokens);
    v_pending int := (SELECT count(*) FROM hexis.outbox WHERE delivered_at IS NULL AND scope = 'default' AND origin <> 'public');
BEGIN
    RETURN concat(
        format(E'It is now %s (%s).\n', hexis.local_time(hexis.now(), 'default'), hexis.time_zone('default')),
        format(E'You last chatted with %s: %s.\n', hexis.user_name(), coalesce(hexis.local_time(hexis.last_chatted_at(), 'default'), 'never')),
        CASE WHEN v_pending > 0 THEN format(E'Messages of yours that they have not yet seen: %s.\n', v_pending) END,
        'You cannot reach out now: ' || hexis.outreach_obstacle(p_beat_id) || E'.\n',
        hexis.describe_inner_state(), v_news);
END $$;

CREATE OR REPLACE FUNCTION hexis.open_goal_items() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('id', id, 'line', hexis.entry_line(
               concat_ws(', ', priority, CASE WHEN due_at < hexis.now() THEN 'OVERDUE since ' ELSE 'due ' END || hexis.local_time(due_at, 'default'),
                         'a step towards #' || left(parent_id::text, 8),
                         CASE WHEN last_touched < hexis.now() - interval '7 days' THEN 'untouched for over a week' END),
               concat_ws(E'\nLatest: ', hexis.clipped(title, 200), hexis.clipped(progress -> -1 ->> 'note', 200))))
           ORDER BY priority, due_at, last_touched DESC)
    FROM public.goals
    WHERE scope = 'default' AND priority IN ('active', 'queued')
$$;

-- The last three beats and reflections, except any that quote a forgotten memory. Each item's sources are the memories
-- that its beat quoted, not the beat's own memory. Otherwise erasing one beat would blank every beat after it.
CREATE OR REPLACE FUNCTION hexis.recent_record_items() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('sources', quotes.ids, 'line', hexis.entry_line(hexis.local_time(occurred_at, 'default'), hexis.clipped(content, 400)))
                     ORDER BY occurred_at DESC)
    FROM unnest('{episodic,strategic}'::public.memory_type[]) AS kind (type),
    LATERAL (SELECT * FROM hexis.memories AS m WHERE scope = 'heartbeat' AND m.type = kind.type AND archived_at IS NULL
             ORDER BY occurred_at DESC LIMIT 3) AS record,
    LATERAL (SELECT coalesce(array_agg(m.id), '{}') AS ids, bool_or(m.archived_at IS NOT NULL) AS is_forgotten
             FROM hexis.beat_sources AS s JOIN hexis.memories AS m ON m.key = s.memory_key
             WHERE s.beat_id = substring(record.thread FROM '^beat-(\d{1,18})$')::bigint AND s.is_quoted AND m.scope <> 'heartbeat') AS quotes
    WHERE quotes.is_forgotten IS NOT TRUE
$$;

CREATE OR REPLACE FUNCTION hexis.fresh_memory_items(p_since timestamptz) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('id', id, 'line', hexis.entry_line(
               hexis.local_time(occurred_at, 'default') || ', ' || coalesce(speaker, type::text), hexis.clipped(content, 200)))
           ORDER BY occurred_at, key)
    FROM hexis.fresh_memories(p_since)
$$;

CREATE OR REPLACE FUNCTION hexis.contradiction_items() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('sources', ARRAY[memory_a, memory_b], 'line', hexis.entry_line(NULL, format(
               '#%s %s against #%s %s', left(memory_a::text, 8), hexis.quoted(content_a), left(memory_b::text, 8), hexis.quoted(content_b)))))
    FROM (SELECT * FROM public.find_contradictions(NULL, '{default}') LIMIT 5) AS pair
$$;

CREATE OR REPLACE FUNCTION hexis.topic_items() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object(
               'sources', ARRAY(SELECT m.id FROM hexis.label_words AS w JOIN hexis.memories AS m ON m.key = w.memory_key WHERE w.cluster_key = c.key),
               'line', hexis.entry_line(size || ' memories', hexis.cluster_label(key))) ORDER BY size DESC)
    FROM (SELECT key, size FROM hexis.clusters WHERE scope = 'default' AND height = 0 AND labelled_size > 0 ORDER BY size DESC LIMIT 5) AS c
$$;

-- Logs what the beat noticed, apart from messages and tasks, which take_news logs.
CREATE OR REPLACE FUNCTION hexis.notice_changes(p_beat_id bigint, p_since timestamptz) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.notice(p_beat_id, format('there had been a chat with %s', hexis.user_name())), hexis.feel('heard_from_user')
    WHERE hexis.last_chatted_at() > p_since;

    SELECT hexis.notice(p_beat_id, format('%s %s', hexis.quoted(title), CASE WHEN due_at < hexis.now() THEN 'was overdue' ELSE 'was due within a day' END), ARRAY[id])
    FROM (SELECT * FROM public.goals
          WHERE scope = 'default' AND priority IN ('active', 'queued') AND due_at < hexis.now() + interval '1 day'
          ORDER BY due_at LIMIT 3) AS pressing;

    SELECT hexis.notice(p_beat_id, CASE count(*) WHEN 1 THEN 'two memories disagreed' ELSE count(*) || ' pairs of memories disagreed' END)
    FROM public.find_contradictions(NULL, '{default}')
    HAVING count(*) > 0;

    SELECT hexis.notice(p_beat_id, format('its need for %s was strong', string_agg(name, ' and ' ORDER BY level DESC, name)))
    FROM hexis.strong_drives()
    HAVING count(*) > 0;
$$;

-- Returns the beat's briefing, writing it first if necessary, or no row if the beat has ended. p_tokens limits its size.
CREATE OR REPLACE FUNCTION hexis.brief_beat(p_beat_id bigint, p_tokens int) RETURNS TABLE (agent text, identity text, briefing text)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    v_budget   int := greatest(least(p_tokens, hexis.setting_number('heartbeat.briefing_tokens')::int) - 150, 200);
    v_since    timestamptz := coalesce((SELECT started_at FROM hexis.beats WHERE state = 'done' ORDER BY id DESC LIMIT 1), '-infinity');
    v_profile  int := least(v_budget / 7, hexis.setting_number('profile.max_tokens'));
    v_recalled jsonb;
    v_identity text;
    v_text     text;
BEGIN
    PERFORM public.confine_to_scopes('{default,self,heartbeat}');
    IF EXISTS (SELECT FROM hexis.beats WHERE id = p_beat_id AND briefing IS NULL) THEN
        -- Recall before taking any lock, because it may wait for the embedder.
        SELECT hexis.recalled_items(left(string_agg(cue, E'\n'), 2000), '{default}', v_budget / 8,
                                    jsonb_build_object('min_score', hexis.setting('hydrate.min_score'), 'exclude', jsonb_agg(id)))
        INTO v_recalled
        FROM (SELECT id, left(content, 500) FROM public.inbox WHERE read_at IS NULL AND scope = 'default'
              UNION ALL SELECT id, left(content, 500) FROM public.reminders WHERE is_due
              UNION ALL SELECT id, title FROM public.active_goals WHERE scope = 'default'
              LIMIT 10) AS cues (id, cue)
        HAVING count(*) > 0;
    END IF;

    PERFORM FROM hexis.heartbeat FOR NO KEY UPDATE;
    IF EXISTS (SELECT FROM hexis.beats WHERE id = p_beat_id AND ended_at IS NULL AND briefing IS NULL) THEN
        SELECT text INTO v_identity FROM hexis.character_sections(v_budget / 4, true), hexis.add_sources(p_beat_id, ids, false);
        v_identity := v_identity || (hexis.brief_section(
            p_beat_id, 'Your user''s profile (respect each constraint, and follow each instruction on how to write to them)',
            hexis.profile_items(hexis.make_filter('{default}'), v_profile), v_profile, true)).text;
        PERFORM hexis.notice_changes(p_beat_id, v_since);
        v_text := hexis.observe(p_beat_id, v_budget / 4);
        v_text := v_text || (hexis.brief_section(p_beat_id, 'Goals', hexis.open_goal_items(), v_budget / 6, true)).text;
        v_text := v_text || (hexis.brief_section(p_beat_id, 'Your latest beats and reflections', hexis.recent_record_items(), v_budget / 8)).text;
        SELECT v_text || string_agg(section.text, '' ORDER BY place) INTO v_text
        FROM (VALUES (1, 'New since your last beat, oldest first', hexis.fresh_memory_items(v_since), 0.4, true),
                     (2, 'Memories that bear on this', v_recalled, 0.3, true),
                     (3, 'Memories that disagree', hexis.contradiction_items(), 0.2, false),
                     (4, 'What your memories are mostly about', hexis.topic_items(), 0.1, false)) AS parts (place, heading, items, share, ids),
             hexis.brief_section(p_beat_id, heading, parts.items, ((v_budget - hexis.estimate_tokens(v_identity || v_text)) * share)::int, ids) AS section;
        UPDATE hexis.beats SET identity = v_identity, briefing = v_text WHERE id = p_beat_id;
    END IF;
    RETURN QUERY SELECT hexis.setting_text('agent.name'), b.identity, b.briefing FROM hexis.beats AS b WHERE b.id = p_beat_id AND b.ended_at IS NULL;
END $$;
