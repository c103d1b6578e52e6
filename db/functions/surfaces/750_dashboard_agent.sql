-- What the dashboard (internal/api/dashboard) shows of the agent: the overview, chats, the heartbeat and its identity.
-- Like those of 745_dashboard_memories.sql, each function returns one JSON object of bounded size.

-- The tokens of each of the user's last p_days days, by purpose.
CREATE OR REPLACE FUNCTION hexis.daily_tokens(p_days int) RETURNS jsonb[]
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT ARRAY(
        SELECT jsonb_build_object(
            'day', (day.began AT TIME ZONE hexis.setting_text('user.time_zone'))::date,
            'chat', coalesce(used.chat, 0), 'heartbeat', coalesce(used.heartbeat, 0), 'other', coalesce(used.other, 0), 'cost', used.cost)
        FROM (SELECT hexis.day_start(ahead), hexis.day_start(ahead + 1) FROM generate_series(1 - p_days, 0) AS ahead OFFSET 0) AS day (began, ended),
        LATERAL (
            SELECT sum(input_tokens + output_tokens) FILTER (WHERE purpose = 'chat') AS chat,
                   sum(input_tokens + output_tokens) FILTER (WHERE purpose = 'heartbeat') AS heartbeat,
                   sum(input_tokens + output_tokens) FILTER (WHERE purpose NOT IN ('chat', 'heartbeat')) AS other, sum(cost) AS cost
            FROM hexis.model_calls
            WHERE started_at >= day.began AND started_at < day.ended
        ) AS used
        ORDER BY day.began)
$$;

CREATE OR REPLACE FUNCTION hexis.dashboard_overview(p_scope text) RETURNS jsonb
LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    RETURN jsonb_build_object(
        'agent', public.agent_status(),
        'pulse', (SELECT to_jsonb(pulse) FROM public.heartbeat_state AS pulse),
        'waiting', (SELECT count(*) FROM hexis.waiting_messages('default')),
        'census', hexis.dashboard_census(p_scope),
        'latest', jsonb_path_query_array(hexis.dashboard_memories(p_scope, NULL, NULL, false, NULL), '$.memories[0 to 3]'),
        'backlog', ARRAY(SELECT to_jsonb(b) || jsonb_build_object('oldest_age', extract(epoch FROM oldest_age)) FROM public.job_backlog AS b ORDER BY kind),
        'tokens', hexis.daily_tokens(30));
END $$;

-- Chat

CREATE OR REPLACE FUNCTION hexis.dashboard_threads(p_scope text) RETURNS jsonb
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT jsonb_build_object('agent', public.agent_status(), 'model_timeout', hexis.setting('llm.timeout_seconds'), 'threads', ARRAY(
        SELECT jsonb_build_object('name', t.name, 'chatted_at', t.chatted_at, 'opening', (
            SELECT hexis.clipped(m.content, 120) FROM hexis.messages AS m
            WHERE m.thread_key = t.key AND m.seq = 1 AND hexis.message_status(m) IN ('current', 'outdated')))
        FROM (SELECT * FROM hexis.threads WHERE scope = p_scope AND chatted_at IS NOT NULL AND last_seq > 0 ORDER BY chatted_at DESC LIMIT 50) AS t
        ORDER BY t.chatted_at DESC))
$$;

-- The last 20 turns before p_before, oldest first, each with the memories that the model was shown. A message that is
-- forgotten or erased has only its place. While is_answering, the last turn may still grow.
CREATE OR REPLACE FUNCTION hexis.dashboard_turns(p_scope text, p_thread text, p_before int) RETURNS jsonb
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    c_size   CONSTANT int := 20;
    v_thread bigint := hexis.readable_thread(p_thread, p_scope);
    v_turns  int[] := ARRAY(
        SELECT DISTINCT turn FROM hexis.messages WHERE thread_key = v_thread AND turn < coalesce(p_before, 2147483647)
        ORDER BY turn DESC LIMIT c_size + 1);
BEGIN
    RETURN jsonb_build_object('next', CASE WHEN cardinality(v_turns) > c_size THEN v_turns[c_size] END,
                              'is_answering', EXISTS (SELECT FROM hexis.threads WHERE key = v_thread AND turn_until > hexis.now()), 'turns', ARRAY(
        SELECT jsonb_build_object(
            'seq', shown.turn, 'key', (SELECT idempotency_key FROM hexis.messages WHERE thread_key = v_thread AND seq = shown.turn),
            'messages', ARRAY(
                SELECT jsonb_build_object('role', role, 'status', status, 'tool_call_id', tool_call_id, 'is_partial', metadata @> '{"partial": true}')
                       || CASE WHEN status IN ('forgotten', 'erased') THEN '{}' ELSE jsonb_build_object(
                              'content', hexis.clipped(content, CASE role WHEN 'tool' THEN 4000 ELSE 100000 END), 'tool_calls', tool_calls) END
                FROM hexis.messages AS m, hexis.message_status(m) AS status
                WHERE m.thread_key = v_thread AND m.turn = shown.turn
                  AND (item IS NULL OR role = 'user' OR content <> '' OR tool_calls IS NOT NULL OR tool_call_id IS NOT NULL)  -- not reasoning
                ORDER BY seq),
            'forgotten', (SELECT count(DISTINCT c.memory_key) FROM hexis.messages AS said JOIN hexis.citations AS c ON c.message_key = said.key
                          WHERE said.thread_key = v_thread AND said.turn = shown.turn
                            AND (SELECT archived_at IS NOT NULL FROM hexis.memories WHERE key = c.memory_key)),
            'memories', ARRAY(
                SELECT hexis.memory_card(m) || jsonb_build_object(
                           'content', hexis.clipped(seen.content, 400), 'is_corrected', seen.content <> m.content,
                           'score', seen.score, 'why', seen.why, 'is_quoted', seen.is_quoted)
                FROM public.explain_turn(p_thread, p_scope, shown.turn) WITH ORDINALITY AS seen JOIN hexis.memories AS m ON m.id = seen.memory_id
                ORDER BY seen.ordinality))
        FROM unnest(v_turns[:c_size]) AS shown (turn)
        ORDER BY shown.turn));
END $$;

-- The heartbeat, which works in the owner's scope

-- The latest p_beats beats, and the first p_goals of the open goals or else of the finished ones. Each list has one more
-- than was asked for if there is more.
CREATE OR REPLACE FUNCTION hexis.dashboard_heartbeat(p_beats int, p_goals int, p_finished boolean) RETURNS jsonb
LANGUAGE plpgsql SET jit = off AS $$
BEGIN
    PERFORM hexis.check_range('beats', p_beats, 0, 100000), hexis.check_range('goals', p_goals, 0, 100000);
    RETURN jsonb_build_object(
        'pulse', (SELECT to_jsonb(pulse) FROM public.heartbeat_state AS pulse),
        'beats', ARRAY(SELECT to_jsonb(beat) FROM (SELECT * FROM public.heartbeats ORDER BY id DESC LIMIT p_beats + 1) AS beat ORDER BY id DESC),
        'goals', ARRAY(
            SELECT (SELECT to_jsonb(goal) - 'progress' || jsonb_build_object('note', progress -> -1 -> 'note') FROM public.goals AS goal WHERE goal.id = first.id)
            FROM (SELECT m.id FROM hexis.goals AS g JOIN hexis.memories AS m ON m.key = g.memory_key
                  WHERE m.scope = 'default' AND m.type = 'goal' AND m.archived_at IS NULL AND hexis.is_open(g.priority) <> p_finished
                  ORDER BY CASE WHEN NOT p_finished THEN g.priority END, m.key DESC LIMIT p_goals + 1) AS first),
        'mail', ARRAY(
            SELECT to_jsonb(letter)
            FROM (
                (SELECT id, true AS is_from_agent, origin, message AS content, created_at AS at, true AS is_waiting
                 FROM public.outbox WHERE position = ANY (ARRAY(SELECT hexis.waiting_messages('default'))) ORDER BY position LIMIT 50)
                UNION ALL
                (SELECT id, true, origin, message, created_at, false
                 FROM public.outbox
                 WHERE scope = 'default' AND kind = 'user' AND delivered_at IS NOT NULL
                   AND (origin <> 'answer' OR delivered_via IS DISTINCT FROM channel)  -- a channel's chat is not mail
                 ORDER BY position DESC LIMIT 20)
                UNION ALL
                (SELECT m.id, false, NULL, hexis.clipped(m.content, 4000), m.created_at, i.read_at IS NULL
                 FROM hexis.inbox AS i, LATERAL (SELECT * FROM hexis.memories WHERE key = i.memory_key LIMIT 1) AS m
                 WHERE m.scope = 'default' AND m.archived_at IS NULL ORDER BY i.memory_key DESC LIMIT 20)
            ) AS letter
            ORDER BY at DESC));
END $$;

-- Identity

CREATE OR REPLACE FUNCTION hexis.dashboard_identity() RETURNS jsonb
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT jsonb_build_object(
        'agent', public.agent_status(),
        'beliefs', ARRAY(
            SELECT jsonb_build_object('id', id, 'content', hexis.clipped(content, 1000), 'category', coalesce(metadata ->> 'category', 'belief'),
                                      'origin', metadata ->> 'origin', 'confidence', confidence,
                                      'enforcement', CASE WHEN hexis.is_boundary(m) THEN hexis.enforcement(m) END)
            FROM hexis.memories AS m
            WHERE scope = 'self' AND type = 'worldview' AND expires_at IS NULL AND hexis.status(m, (SELECT hexis.now())) = 'active'
            ORDER BY metadata ->> 'category' = 'boundary' DESC NULLS LAST, importance DESC, key
            LIMIT 200),
        'consents', ARRAY(
            SELECT to_jsonb(answer) || jsonb_build_object('is_former_agent', agent_id IS DISTINCT FROM hexis.current_agent())
            FROM public.consent_log AS answer ORDER BY id DESC LIMIT 20))
$$;
