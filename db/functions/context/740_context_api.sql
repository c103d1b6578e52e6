-- What an agent can do with a conversation besides asking for its context: steer what the context holds, and read back
-- what the context leaves out. The lcm_* and rlm_* tools (internal/tools) call these.

-- A range of messages, widened to whole steps.
CREATE OR REPLACE FUNCTION hexis.step_range(p_thread hexis.threads, p_from int, p_to int, OUT first_seq int, OUT last_seq int)
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM hexis.check_range('from', p_from, 1, p_thread.last_seq), hexis.check_range('to', coalesce(p_to, p_from), p_from, p_thread.last_seq);
    SELECT min(m.seq), max(m.seq) INTO first_seq, last_seq
    FROM hexis.messages AS edge JOIN hexis.messages AS m USING (thread_key, turn, step)
    WHERE thread_key = p_thread.key AND edge.seq IN (p_from, p_to);
END $$;

CREATE OR REPLACE FUNCTION public.pin_messages(
    p_thread text, p_from int, p_to int DEFAULT NULL, p_scope text DEFAULT 'default', p_pinned boolean DEFAULT true
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_thread hexis.threads := hexis.held_thread(p_thread, p_scope);
    v_range  record := hexis.step_range(v_thread, p_from, p_to);
BEGIN
    DELETE FROM hexis.pins WHERE thread_key = v_thread.key AND step BETWEEN v_range.first_seq AND v_range.last_seq;
    INSERT INTO hexis.pins (thread_key, step)
    SELECT thread_key, seq FROM hexis.messages
    WHERE p_pinned AND thread_key = v_thread.key AND seq BETWEEN v_range.first_seq AND v_range.last_seq AND seq = step;
    IF (SELECT count(*) FROM hexis.pins WHERE thread_key = v_thread.key AND focus_rank IS NULL) > 200 THEN
        PERFORM hexis.fail('invalid', 'a thread can have 200 pins, and this would make more', 'Pin fewer messages, or unpin some.');
    END IF;
END $$;
COMMENT ON FUNCTION public.pin_messages IS
    'Keeps the messages from one place to another word for word in the thread''s context, even if they have been compacted, or with p_pinned false stops doing so. Pins take at most two fifths of a budget.';

CREATE OR REPLACE FUNCTION public.focus_thread(p_thread text, p_memory_ids uuid[], p_scope text DEFAULT 'default') RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_thread hexis.threads := hexis.held_thread(p_thread, p_scope);
BEGIN
    PERFORM hexis.check_range('the number of ids', coalesce(cardinality(p_memory_ids), 0), 0, 100);
    DELETE FROM hexis.pins WHERE thread_key = v_thread.key AND focus_rank IS NOT NULL;
    INSERT INTO hexis.pins (thread_key, step, focus_rank)
    SELECT m.thread_key, m.step, array_position(p_memory_ids, said.id)
    FROM hexis.memories AS said JOIN hexis.messages AS m ON m.memory_key = said.key
    WHERE said.id = ANY (p_memory_ids) AND m.thread_key = v_thread.key
    ON CONFLICT DO NOTHING;
END $$;
COMMENT ON FUNCTION public.focus_thread IS
    'Keeps the messages that are these memories, as recall finds them in the thread, in its context until the next call, in the room that pins leave. No ids end the focus.';

CREATE OR REPLACE FUNCTION public.compact_messages(p_thread text, p_from int, p_to int DEFAULT NULL, p_scope text DEFAULT 'default')
RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    c_tokens CONSTANT int := 40;
    v_thread hexis.threads := hexis.held_thread(p_thread, p_scope);
    v_range  record := hexis.step_range(v_thread, p_from, p_to);
    v_key    bigint;
BEGIN
    IF v_range.last_seq = v_thread.last_seq THEN
        PERFORM hexis.fail('invalid', 'the newest message cannot be compacted', 'End the range before it.');
    END IF;
    DELETE FROM hexis.pins WHERE thread_key = v_thread.key AND step BETWEEN v_range.first_seq AND v_range.last_seq;

    -- Summaries cannot overlap, so messages that are already in one stay there. Dismiss the smallest that covers the range.
    SELECT key INTO v_key FROM hexis.summaries
    WHERE thread_key = v_thread.key AND first_seq <= v_range.first_seq AND last_seq >= v_range.last_seq
    ORDER BY depth
    LIMIT 1;
    IF NOT FOUND THEN
        SELECT hexis.add_summary(v_thread.key, min(first_seq), max(last_seq), c_tokens) INTO v_key
        FROM hexis.range_parts(v_thread.key, NULL, v_range.first_seq, v_range.last_seq);
    END IF;
    UPDATE hexis.summaries SET is_dismissed = true WHERE key = v_key;
    PERFORM hexis.rebuild_summaries(v_thread.key);
    RETURN v_key;
END $$;
COMMENT ON FUNCTION public.compact_messages IS
    'Unpins the messages from one place to another and puts a short summary in their place in the thread''s context, and returns its id. Nothing is deleted: expand_summary gives them back.';

CREATE OR REPLACE FUNCTION public.context_usage(p_thread text, p_scope text DEFAULT 'default') RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    v_thread hexis.threads := hexis.known_thread(p_thread, p_scope);
    v_budget int := coalesce((SELECT budget FROM hexis.contexts WHERE thread_key = v_thread.key), 8000);
    v_plan   hexis.context_plan := hexis.plan_context(v_thread.key, v_budget, v_thread.last_seq);
BEGIN
    PERFORM hexis.rebuild_summaries(v_thread.key);
    RETURN hexis.describe_context(v_budget, v_plan, hexis.context_entries(v_plan)) - '{messages,memory_ids}'::text[];
END $$;
COMMENT ON FUNCTION public.context_usage IS
    'Returns thread_context''s counts for the budget that was last asked for, without compacting, so tokens may be over it.';

-- The memories that a range of messages depends on. A tool that quotes the range cites them, so that forgetting or
-- erasing one of them also reaches the quotation.
CREATE OR REPLACE FUNCTION hexis.range_memories(p_thread_key bigint, p_from int, p_to int) RETURNS uuid[]
LANGUAGE sql STABLE AS $$
    SELECT coalesce(array_agg(DISTINCT said.id), '{}')
    FROM hexis.messages AS m,
         LATERAL (SELECT m.memory_key
                  UNION ALL SELECT memory_key FROM hexis.messages WHERE thread_key = m.thread_key AND seq = m.turn
                  UNION ALL SELECT memory_key FROM hexis.citations WHERE message_key = m.key AND is_quoted) AS tie (key)
    JOIN hexis.memories AS said USING (key)
    WHERE m.thread_key = p_thread_key AND m.seq BETWEEN p_from AND p_to AND said.archived_at IS NULL
$$;

CREATE OR REPLACE FUNCTION public.expand_summary(p_thread text, p_summary_id bigint DEFAULT NULL, p_scope text DEFAULT 'default')
RETURNS TABLE (summary_id bigint, first_seq int, last_seq int, role text, speaker text, content text, tool_calls jsonb, tool_call_id text)
LANGUAGE plpgsql AS $$
#variable_conflict use_column
DECLARE
    v_thread  hexis.threads := hexis.known_thread(p_thread, p_scope);
    v_summary hexis.summaries;
BEGIN
    PERFORM hexis.rebuild_summaries(v_thread.key);
    SELECT * INTO v_summary FROM hexis.summaries WHERE key = p_summary_id AND thread_key = v_thread.key;
    IF NOT FOUND AND p_summary_id IS NOT NULL THEN
        PERFORM hexis.fail('not_found', format('thread %s has no summary %s', hexis.shown(p_thread), p_summary_id),
                           'Use a number that its context or table of contents gives.');
    END IF;
    RETURN QUERY
    WITH parts AS (
        SELECT * FROM hexis.range_parts(v_thread.key, p_summary_id, coalesce(v_summary.first_seq, 1), coalesce(v_summary.last_seq, v_thread.last_seq))
    )
    SELECT s.key, s.first_seq, s.last_seq, NULL, NULL, s.content, NULL, NULL
    FROM parts JOIN hexis.summaries AS s ON s.key = parts.summary_key
    UNION ALL
    SELECT NULL, (message).seq, (message).seq, (message).role, (message).speaker, (message).content, (message).tool_calls, (message).tool_call_id
    FROM parts, hexis.visible_messages(v_thread.key, parts.first_seq, parts.last_seq)
    WHERE parts.summary_key IS NULL
    ORDER BY 2;
END $$;
COMMENT ON FUNCTION public.expand_summary IS
    'Returns the parts of a summary in order, or with no id the thread''s top level: lower summaries, which have a summary_id, and messages exactly as they were stored, less those that are forgotten or erased.';

-- The messages that hold these recalled memories, in the same order, each cut to the passage that has most of the query.
CREATE OR REPLACE FUNCTION hexis.found_messages(p_thread hexis.threads, p_memory_ids uuid[], p_query text, p_tokens int)
RETURNS TABLE (seq int, speaker text, excerpt text)
LANGUAGE sql STABLE AS $$
    SELECT m.seq, m.speaker, hexis.excerpt(said.content, hexis.term_set(p_query, p_thread.scope), p_tokens)
    FROM hexis.memories AS said JOIN hexis.messages AS m ON m.memory_key = said.key
    WHERE said.id = ANY (p_memory_ids) AND m.thread_key = p_thread.key
    ORDER BY array_position(p_memory_ids, said.id)
$$;

-- A thread as text, in pieces like a document's; or one message of it, bare. A call that is still running is left out,
-- or a search would find itself.
CREATE OR REPLACE FUNCTION hexis.thread_pieces(p_thread hexis.threads, p_seq int) RETURNS TABLE (seq int, starts_at bigint, text text)
LANGUAGE sql STABLE AS $$
    SELECT hexis.check_range('message', p_seq, 1, p_thread.last_seq) WHERE p_seq IS NOT NULL;

    SELECT seq, sum(length(piece)) OVER (ORDER BY seq) - length(piece), piece
    FROM (
        SELECT (message).seq, CASE WHEN p_seq IS NULL THEN format(E'[%s] %s: %s\n', (message).seq, (message).speaker, said) ELSE said END
        FROM hexis.visible_messages(p_thread.key, coalesce(p_seq, 1), coalesce(p_seq, p_thread.last_seq)),
             hexis.message_text((message).content, (message).tool_calls) AS said
        WHERE is_answered OR step_end < p_thread.last_seq
        OFFSET 0
    ) AS listed (seq, piece);
$$;

CREATE OR REPLACE FUNCTION public.read_thread(
    p_thread text, p_start bigint DEFAULT 0, p_length int DEFAULT 1000000, p_scope text DEFAULT 'default', p_message int DEFAULT NULL
) RETURNS TABLE (text text, total_length bigint, memory_ids uuid[])
LANGUAGE plpgsql STABLE ROWS 1 AS $$
DECLARE
    v_thread hexis.threads := hexis.known_thread(p_thread, p_scope);
    v_end    bigint := hexis.check_range('start', p_start, 0, 1e12) + hexis.check_range('length', p_length, 0, 100000000);
BEGIN
    RETURN QUERY
    WITH pieces AS (SELECT * FROM hexis.thread_pieces(v_thread, p_message))
    SELECT coalesce(substr(string_agg(p.text, '' ORDER BY p.seq), (p_start - min(p.starts_at))::int + 1, p_length), ''),
           (SELECT coalesce(sum(length(whole.text)), 0) FROM pieces AS whole),
           hexis.range_memories(v_thread.key, min(p.seq), max(p.seq))
    FROM pieces AS p
    WHERE greatest(p.starts_at, p_start) < least(p.starts_at + length(p.text), v_end);
END $$;
COMMENT ON FUNCTION public.read_thread IS
    'Returns p_length characters of a conversation''s text from p_start, as read_document does of a document''s. With p_message, the text is that one message''s.';

-- A table of contents: the summaries, the top level first and then the widest, each with the first thing that the user
-- said in it.
CREATE OR REPLACE FUNCTION hexis.thread_outline(p_thread hexis.threads, p_limit int)
RETURNS TABLE (summary_id bigint, first_seq int, last_seq int, began text, opening text, memory_ids uuid[])
LANGUAGE sql STABLE AS $$
    SELECT s.key, s.first_seq, s.last_seq, coalesce(hexis.local_time(said.created_at, p_thread.scope), ''),
           coalesce(hexis.cut_to_tokens(said.content, 20), ''), hexis.range_memories(p_thread.key, said.seq, said.seq)
    FROM (
        SELECT *, row_number() OVER (ORDER BY parent_key IS NULL DESC, last_seq - first_seq DESC, key) AS place
        FROM hexis.summaries
        WHERE thread_key = p_thread.key
        ORDER BY place
        LIMIT p_limit
    ) AS s
    LEFT JOIN LATERAL (
        SELECT seq, created_at, content FROM hexis.messages AS m
        WHERE thread_key = p_thread.key AND seq BETWEEN s.first_seq AND s.last_seq AND role = 'user' AND hexis.message_status(m) = 'current'
        ORDER BY seq
        LIMIT 1
    ) AS said ON true
    ORDER BY place
$$;
