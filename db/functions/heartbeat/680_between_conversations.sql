-- What the owner's chat is shown of the heartbeat: the mood, reflections, messages and work. It all draws on the owner's
-- memories, so no other scope's chat is shown any of it.

-- Whether a beat's words may be shown: none of the memories that they quote has since been forgotten or replaced.
CREATE OR REPLACE FUNCTION hexis.is_beat_current(p_beat_id bigint) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT EXISTS (
        SELECT FROM hexis.beat_sources AS s, LATERAL (SELECT * FROM hexis.memories WHERE key = s.memory_key LIMIT 1) AS m
        WHERE s.beat_id = p_beat_id AND s.is_quoted AND (m.archived_at IS NOT NULL OR m.valid_until <= hexis.now()))
$$;

CREATE OR REPLACE FUNCTION hexis.beat_memory(p_beat_id bigint) RETURNS uuid
LANGUAGE sql STABLE AS $$
    SELECT m.id FROM hexis.beat_sources AS s, LATERAL (SELECT * FROM hexis.memories WHERE key = s.memory_key LIMIT 1) AS m
    WHERE s.beat_id = p_beat_id AND m.scope = 'heartbeat' AND m.thread = 'beat-' || p_beat_id AND m.type = 'episodic'
$$;

-- Two reflections of any age that share words with the query, and the latest three.
CREATE OR REPLACE FUNCTION hexis.reflection_items(p_query text, p_since timestamptz) RETURNS jsonb
LANGUAGE sql AS $$
    SELECT jsonb_agg(jsonb_build_object('source', id, 'line', hexis.entry_line(hexis.local_time(occurred_at, 'default') || ', you reflected', hexis.clipped(content, 400)))
                     ORDER BY is_relevant DESC, occurred_at DESC)
    FROM (
        SELECT id, bool_or(is_relevant) AS is_relevant
        FROM (SELECT memory_id, true FROM public.recall(p_query, 2, '{heartbeat}', '{strategic}', p_options => '{"keyword_only": true}')
              UNION ALL
              (SELECT id, false FROM hexis.memories WHERE scope = 'heartbeat' AND type = 'strategic' AND occurred_at > p_since AND archived_at IS NULL
               ORDER BY occurred_at DESC LIMIT 3)) AS found (id, is_relevant)
        GROUP BY id
    ) AS chosen
    JOIN hexis.memories AS m USING (id)
    WHERE hexis.status(m, hexis.now()) = 'active' AND hexis.is_beat_current(substring(thread FROM '^beat-(\d{1,18})$')::bigint)
$$;

-- The latest three messages, less those that working memory still holds.
CREATE OR REPLACE FUNCTION hexis.sent_message_items(p_since timestamptz) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('source', hexis.beat_memory(beat_id), 'line', hexis.entry_line(
               concat_ws(', ', hexis.local_time(created_at, 'default'), 'you sent', CASE WHEN delivered_at IS NULL THEN 'not yet seen' END),
               hexis.clipped(message, 400))) ORDER BY key DESC)
    FROM (SELECT o.* FROM hexis.beats AS b JOIN hexis.outbox AS o ON o.beat_id = b.id
          WHERE b.started_at > p_since AND o.scope = 'default' AND origin IN ('outreach', 'reply') ORDER BY o.key DESC LIMIT 3) AS sent
    WHERE hexis.is_beat_current(beat_id)
      AND NOT EXISTS (SELECT FROM hexis.memories WHERE key = note_key AND (expires_at > hexis.now() OR archived_at IS NOT NULL))
$$;

-- What the latest two beats that worked on something did, apart from reflecting and writing.
CREATE OR REPLACE FUNCTION hexis.work_items(p_since timestamptz) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT jsonb_agg(jsonb_build_object('source', hexis.beat_memory(id), 'line', hexis.entry_line(
               hexis.local_time(started_at, 'default'), hexis.clipped('You ' || story || '.', 400))) ORDER BY id DESC)
    FROM (SELECT b.id, b.started_at, string_agg(story, '; ' ORDER BY number) AS story
          FROM hexis.beats AS b JOIN hexis.beat_steps AS s ON s.beat_id = b.id
          WHERE b.started_at > p_since AND b.state = 'done' AND outcome = 'done' AND story IS NOT NULL
            AND action NOT IN ('rest', 'observe', 'review_goals', 'list_reminders', 'reflect', 'reach_out_user')
          GROUP BY b.id ORDER BY b.id DESC LIMIT 2) AS worked
    WHERE hexis.is_beat_current(id)
$$;

-- The section of a chat's prompt, and the heartbeat's memories that a reply should cite, so that erasure follows them.
CREATE OR REPLACE FUNCTION hexis.between_conversations(p_scope text, p_query text, p_tokens int, OUT text text, OUT ids uuid[])
LANGUAGE plpgsql AS $$
DECLARE
    v_since  timestamptz := hexis.now() - interval '7 days';
    v_packed record;
BEGIN
    text := '';
    IF p_scope <> 'default' OR NOT EXISTS (SELECT FROM hexis.beats) THEN
        RETURN;
    END IF;
    v_packed := hexis.pack_section('Between conversations',
        (SELECT jsonb_build_array(jsonb_build_object('line', hexis.entry_line(NULL, format('Your mood now: %s.', hexis.mood_name(valence, arousal)))))
         FROM hexis.mood())
        || coalesce(hexis.reflection_items(p_query, v_since), '[]') || coalesce(hexis.sent_message_items(v_since), '[]')
        || coalesce(hexis.work_items(v_since), '[]'), p_tokens);
    text := v_packed.text;
    ids := ARRAY(SELECT DISTINCT source FROM jsonb_to_recordset(v_packed.items) AS item (source uuid) WHERE source IS NOT NULL);
END $$;
