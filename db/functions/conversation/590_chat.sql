-- The settings and context that chat (internal/agent) reads, and the functions that explain a turn afterwards.

-- Also checks the request before its thread is created, so that a bad request leaves no empty thread behind.
CREATE OR REPLACE FUNCTION hexis.chat_settings(p_scope text, p_message text) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_text('the message', p_message);
    PERFORM hexis.fail('forbidden', format('the scope %s is the agent''s own', hexis.shown(p_scope)), 'Chat in another, such as default.')
    WHERE p_scope IN ('self', 'heartbeat');

    RETURN jsonb_build_object(
        'agent', hexis.setting('agent.name'), 'user', CASE p_scope WHEN 'default' THEN hexis.setting('user.name') END,
        'now', format('%s (%s)', hexis.local_time(hexis.now(), p_scope), hexis.time_zone(p_scope)),
        'max_steps', hexis.setting('chat.max_steps'), 'memory_tokens', hexis.setting('chat.memory_tokens'),
        'history_tokens', hexis.setting('chat.history_tokens'), 'learns', hexis.setting('learning.enabled'),
        'has_heartbeat', p_scope = 'default' AND NOT EXISTS (SELECT FROM hexis.beat_obstacle() WHERE code <> 'chatting'),
        'is_project', EXISTS (SELECT FROM hexis.slots WHERE scope = p_scope AND slot ^@ 'file:')
                      OR p_scope <> 'default' AND EXISTS (SELECT FROM hexis.documents WHERE scope = p_scope),
        'withholds', EXISTS (SELECT FROM hexis.withheld_kinds()));
END $$;

-- The end of the scope's latest other chat, as a prompt section like hydrate's, and the ids of the memories shown uncut.
CREATE OR REPLACE FUNCTION hexis.previous_conversation(p_thread text, p_scope text, p_tokens int, OUT text text, OUT ids uuid[])
LANGUAGE sql STABLE AS $$
    WITH latest AS (
        SELECT name, last_seq FROM hexis.threads
        WHERE scope = p_scope AND name <> p_thread AND chatted_at IS NOT NULL AND last_seq > 0
        ORDER BY chatted_at DESC
        LIMIT 1
    ), lines AS (
        SELECT m.seq, m.memory_id, line, sum(hexis.estimate_tokens(line)) OVER (ORDER BY m.seq DESC) AS tokens
        FROM latest, public.prompt_messages(latest.name, p_scope, latest.last_seq - 7) AS m,
             hexis.entry_line(format('#%s, %s, %s', left(m.memory_id::text, 8), hexis.local_time(m.created_at, p_scope), m.speaker),
                              hexis.excerpt(left(m.content, 4000), '{}', p_tokens / 3)) AS line
        WHERE m.status = 'current' AND m.memory_id IS NOT NULL
    )
    SELECT coalesce(E'## How the previous conversation ended\n' || string_agg(line, '' ORDER BY seq), ''),
           array_agg(memory_id) FILTER (WHERE line NOT LIKE E'%…\n')
    FROM lines
    WHERE tokens <= p_tokens
$$;

CREATE OR REPLACE FUNCTION public.explain_turn(p_thread text, p_scope text DEFAULT 'default', p_turn int DEFAULT NULL)
RETURNS TABLE (
    memory_id uuid, content text, memory_type memory_type, score float, speaker text, occurred_at timestamptz, why jsonb, is_quoted boolean
)
LANGUAGE sql STABLE AS $$
    SELECT hexis.readable_thread(p_thread, p_scope);

    SELECT * FROM (
        SELECT DISTINCT ON (m.key) m.id, coalesce((SELECT v.content FROM hexis.versions AS v WHERE v.id = c.wording_id), m.content), m.type,
               c.score, m.speaker, m.occurred_at, c.why,
               bool_or(c.is_quoted AND message.role = 'assistant') OVER (PARTITION BY m.key)
        FROM hexis.threads AS t
        JOIN hexis.messages AS message ON message.thread_key = t.key AND message.turn = coalesce(p_turn, t.last_turn)
        JOIN hexis.citations AS c ON c.message_key = message.key
        JOIN hexis.memories AS m ON m.key = c.memory_key
        WHERE t.scope = p_scope AND t.name = p_thread AND m.archived_at IS NULL AND hexis.can_read(m.scope)
        ORDER BY m.key, c.score DESC NULLS LAST
    ) AS shown
    ORDER BY score DESC NULLS LAST, occurred_at;
$$;
COMMENT ON FUNCTION public.explain_turn IS
    'Lists the memories that the model was shown in a turn, by default the latest, in the words that they had then. Those that were recalled have a score; is_quoted says that the reply has much of their wording.';

CREATE OR REPLACE FUNCTION public.agent_status() RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT hexis.check_unconfined('read the agent''s status');

    SELECT jsonb_build_object(
        'name', hexis.setting('agent.name'), 'user', hexis.setting('user.name'), 'is_configured', hexis.setting('agent.is_configured'),
        'provider', chat.provider, 'model', chat.model, 'context_window', chat.context_window, 'supports_tools', chat.supports_tools,
        'obstacle', (SELECT to_jsonb(obstacle) FROM hexis.model_obstacle('chat') AS obstacle), 'is_chatting', public.is_chatting())
    FROM hexis.model_for('chat') AS chat;
$$;
COMMENT ON FUNCTION public.agent_status IS 'Who the agent is, which model it chats with, and what keeps it from chatting, if anything does.';
