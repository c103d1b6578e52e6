-- The second half of the finder: the agent's texts that have an erased memory's words but no reference to it, such as a
-- reply that a client appended, an ingested transcript, a paraphrase, a note on a goal or a provider's error.
--
-- 815_authorship.sql says which texts are the agent's, and 821_traces.sql which of them are repeats. What the user wrote is
-- never searched here. Nothing here writes or locks.
--
-- p_origins has the keys of the erased memories, their sources, and the user's messages that quoted them.

-- The memories whose words are searched for in full.
CREATE OR REPLACE FUNCTION hexis.sought(p_plan hexis.erasure, p_erased bigint[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
BEGIN
    RETURN ARRAY(
        SELECT erased FROM unnest(p_erased) AS erased
        -- Of a document or a thread, only what the agent was shown elsewhere. The rest has most of the language's words.
        WHERE p_plan.kind = 'memory'
           OR EXISTS (SELECT FROM hexis.beat_sources WHERE memory_key = erased OFFSET 0)
           OR EXISTS (SELECT FROM hexis.citations
                      WHERE memory_key = erased AND (SELECT thread_key <> ALL (p_plan.threads) FROM hexis.messages WHERE key = message_key)
                      OFFSET 0));
END $$;

-- The agent was shown the memory if the message's turn holds or cites one of p_origins. A system message is an
-- application's own, so it must quote the memory in full.
CREATE OR REPLACE FUNCTION hexis.suspect_messages(p_plan hexis.erasure, p_since timestamptz, p_pattern text, p_origins int8multirange)
RETURNS SETOF hexis.suspect
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_going int8multirange := hexis.key_set(p_plan.messages);
BEGIN
    RETURN QUERY
    WITH likely AS MATERIALIZED (
        SELECT m.*, greatest(m.created_at, (SELECT created_at FROM hexis.memories WHERE key = m.memory_key)) AS written_at
        FROM hexis.threads AS t JOIN hexis.messages AS m ON m.thread_key = t.key
        WHERE t.scope = p_plan.scope AND t.updated_at >= p_since AND m.role <> 'user' AND m.erased_at IS NULL AND NOT v_going @> m.key
          AND hexis.may_repeat(p_pattern, concat(m.content, m.tool_calls, m.metadata, hexis.item_words(m.item)))
    ), turns AS MATERIALIZED (
        SELECT array_agg(ROW(key, written_at, concat_ws(' ', content, tool_calls, nullif(metadata, '{}'), hexis.item_words(item)),
                             NULL, role = 'system', false, false)::hexis.suspect) AS suspects,
               EXISTS (SELECT FROM hexis.messages AS step
                       WHERE step.thread_key = likely.thread_key AND step.turn = likely.turn
                         AND (p_origins @> step.memory_key
                              OR EXISTS (SELECT FROM hexis.citations WHERE message_key = step.key AND p_origins @> memory_key OFFSET 0))) AS was_shown
        FROM likely WHERE written_at >= p_since
        GROUP BY thread_key, turn
    )
    SELECT s.key, s.written_at, s.text, turns.was_shown, s.needs_phrase, false, false FROM turns, unnest(suspects) AS s;
END $$;

CREATE OR REPLACE FUNCTION hexis.suspect_beats(p_plan hexis.erasure, p_since timestamptz, p_pattern text, p_origins int8multirange)
RETURNS SETOF hexis.suspect
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_going int8multirange := hexis.key_set(p_plan.beats);
BEGIN
    RETURN QUERY
    SELECT b.id, coalesce(b.ended_at, hexis.now()), log.text,
           EXISTS (SELECT FROM hexis.beat_sources WHERE beat_id = b.id AND p_origins @> memory_key OFFSET 0), false, false, false
    FROM hexis.beats AS b,
         LATERAL (SELECT concat_ws(' ', b.noticed, b.briefing, b.summary, b.cause, string_agg(concat_ws(' ', arguments, thought, story, result), ' '))
                  FROM hexis.beat_steps WHERE beat_id = b.id) AS log (text)
    WHERE p_plan.scope = 'default' AND b.erased_at IS NULL AND coalesce(b.ended_at >= p_since, true) AND NOT v_going @> b.id
      AND hexis.may_repeat(p_pattern, log.text);
END $$;

-- The index of terms gives the candidates. For each of them:
--   is_child     it was derived from an erased memory, and from something that stays. It counts whoever stored it
--   is_sibling   it shares a source with one, so it is probably another fact from the same turn
--   in_beat      a beat that was shown one of p_origins wrote it
CREATE OR REPLACE FUNCTION hexis.suspect_memories(
    p_plan hexis.erasure, p_traces hexis.trace[], p_since timestamptz, p_pattern text, p_origins int8multirange, p_erased int8multirange
) RETURNS SETOF hexis.suspect
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    v_passed   int8multirange := p_origins + hexis.key_set(p_plan.memories);
    v_messages int8multirange := hexis.key_set(p_plan.messages);
    v_keys     bigint[] := ARRAY(
        SELECT memory_key FROM hexis.postings
        WHERE term = ANY (ARRAY(SELECT DISTINCT hexis.term_key(p_plan.scope, word)
                                FROM unnest(p_traces) AS trace, unnest(trace.rare_words || trace.anchor) AS word))
          AND NOT v_passed @> memory_key
        UNION  -- the index cannot vouch for these
        SELECT memory_key FROM hexis.stale_terms WHERE scope = p_plan.scope AND NOT v_passed @> memory_key);
BEGIN
    RETURN QUERY
    WITH likely AS MATERIALIZED (
        SELECT m FROM hexis.memories AS m
        WHERE key = ANY (v_keys) AND created_at >= p_since AND hexis.may_repeat(p_pattern, content)
    )
    SELECT (m).key, (m).created_at, (m).content,
           is_child OR NOT is_sibling AND (in_beat OR hexis.tool_times((m).key, v_messages, '{}') @> (m).created_at), false,
           -- A fact that was learned from another turn stays, even if it has the whole phrase, unless it has a rare word.
           ((m).source ->> 'kind' = 'learned' AND NOT is_sibling) IS TRUE,
           -- A fact with other sources must have every rare word: "Sam owns a tuba" does not repeat "Sam owns a canoe".
           has_sources AND NOT is_child AND NOT in_beat
    FROM likely,
         LATERAL (SELECT count(*) > 0, bool_or(p_erased @> to_key) IS TRUE, bool_or(p_origins @> to_key) IS TRUE
                  FROM hexis.edges WHERE from_key = (m).key AND type = 'DERIVED_FROM') AS drawn (has_sources, is_child, is_sibling),
         LATERAL (SELECT CASE WHEN (m).source ->> 'kind' = 'heartbeat' AND (m).source ->> 'id' ~ '^\d{1,18}$' THEN EXISTS (
             SELECT FROM hexis.beat_sources WHERE beat_id = ((m).source ->> 'id')::bigint AND p_origins @> memory_key) ELSE false END) AS seen (in_beat)
    WHERE CASE WHEN is_child AND (m).is_derived THEN NOT hexis.is_reworded(m) ELSE hexis.is_agent_written(m) END;
END $$;

-- The notes that the agent wrote on memories that stay. It had been shown the erased memory if the step that wrote one goes.
-- A thread takes all that its own steps wrote.
CREATE OR REPLACE FUNCTION hexis.repeating_notes(p_plan hexis.erasure, p_traces hexis.trace[], p_since timestamptz, p_pattern text)
RETURNS hexis.note[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_messages int8multirange := hexis.key_set(p_plan.messages);
    v_beats    int8multirange := hexis.key_set(p_plan.beats);
    v_own      int8multirange := hexis.key_set(ARRAY(SELECT key FROM hexis.messages WHERE thread_key = ANY (p_plan.threads)));
    v_notes    hexis.note[];
    v_suspects hexis.suspect[];
    v_found    int8multirange;
BEGIN
    WITH noted AS MATERIALIZED (
        SELECT array_agg(note) AS notes, hexis.tool_times(memory_key, NULL, NULL) AS by_agent,
               hexis.tool_times(memory_key, v_messages, v_beats) AS when_shown, hexis.tool_times(memory_key, v_own, '{}') AS in_thread
        FROM hexis.notes_since(p_plan.scope, p_since, hexis.key_set(p_plan.memories)) AS note
        WHERE p_plan.kind = 'thread' OR hexis.may_repeat(p_pattern, text)
        GROUP BY memory_key
    ), numbered AS (
        SELECT row_number() OVER (ORDER BY note) AS number, note, when_shown @> written_at AS was_shown, in_thread @> written_at AS is_own
        FROM noted, unnest(notes) AS note
        WHERE by_agent @> written_at
    )
    SELECT array_agg(note ORDER BY number), hexis.key_set(array_agg(number) FILTER (WHERE is_own)),
           coalesce(array_agg(ROW(number, (note).written_at, (note).text, was_shown, false, false, false)::hexis.suspect), '{}')
    INTO v_notes, v_found, v_suspects
    FROM numbered;
    v_found := v_found + hexis.key_set(hexis.repeats(p_plan.scope, p_traces, v_suspects));
    RETURN ARRAY(SELECT v_notes[number] FROM generate_subscripts(v_notes, 1) AS number WHERE v_found @> number::bigint);
END $$;

-- The user may have linked other memories to the same concept. So a link goes only if the erased tool calls name both the
-- concept and the linked memory, or if the agent derived that memory from one of p_origins.
CREATE OR REPLACE FUNCTION hexis.repeating_concepts(p_plan hexis.erasure, p_traces hexis.trace[], p_origins bigint[])
RETURNS hexis.note[]
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    v_going int8multirange := hexis.key_set(p_plan.memories);
    v_at    timestamptz := (SELECT max(since) FROM unnest(p_traces));  -- a link has no time of its own
    v_found bigint[] := hexis.repeats(p_plan.scope, p_traces, ARRAY(
        WITH calls AS MATERIALIZED (
            SELECT hexis.phrase(hexis.unescaped(text)) COLLATE "C" AS phrase, text
            FROM (SELECT tool_calls::text FROM hexis.messages WHERE key = ANY (p_plan.messages) AND tool_calls IS NOT NULL
                  UNION ALL
                  SELECT arguments FROM hexis.beat_steps WHERE beat_id = ANY (p_plan.beats)) AS call (text)
        ), candidates (memory_key, phrase) AS (
            SELECT named.key, phrase
            FROM calls, regexp_matches(text, '[0-9a-f]{8}', 'g') AS prefix, LATERAL (
                SELECT key FROM hexis.memories
                WHERE id BETWEEN rpad(prefix[1], 32, '0')::uuid AND rpad(prefix[1], 32, 'f')::uuid AND scope = p_plan.scope OFFSET 0) AS named
            UNION ALL
            SELECT key, NULL FROM hexis.memories AS m
            WHERE key = ANY (ARRAY(SELECT from_key FROM hexis.edges WHERE to_key = ANY (p_origins) AND type = 'DERIVED_FROM' AND NOT v_going @> from_key))
              AND hexis.is_agent_written(m)
        )
        SELECT ROW(link.key, v_at, link.name, bool_or(phrase IS NOT NULL), false, false, false)::hexis.suspect
        FROM candidates, LATERAL (
            SELECT l.key, c.name FROM hexis.concept_links AS l JOIN hexis.concepts AS c ON c.key = l.concept_key
            WHERE l.memory_key = candidates.memory_key AND l.spelling IS NULL OFFSET 0) AS link
        WHERE NOT v_going @> memory_key AND coalesce(strpos(phrase, hexis.phrase(link.name)) > 0, true)
        GROUP BY link.key, link.name));
BEGIN
    RETURN ARRAY(
        SELECT ROW('concept', l.key, l.memory_key, NULL, (SELECT name FROM hexis.concepts WHERE key = l.concept_key))::hexis.note
        FROM hexis.concept_links AS l WHERE l.key = ANY (v_found) ORDER BY l.key);
END $$;

-- Adds the repeats to a plan that hexis.with_linked has completed, and completes it again.
CREATE OR REPLACE FUNCTION hexis.with_repeats(p_plan hexis.erasure) RETURNS hexis.erasure
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_erased     bigint[];
    v_origins    bigint[];
    v_origin_set int8multirange;
    v_traceable  bigint[];
    v_sought     bigint[];
    v_traces     hexis.trace[];
    v_since      timestamptz;
    v_pattern    text;
    v_is_working boolean;  -- working memory is in every prompt, so every writer was shown it
    v_messages   bigint[];
    v_beats      bigint[];
    v_found      hexis.erasure;
BEGIN
    IF p_plan.kind = 'scope' THEN
        RETURN p_plan;  -- all of its texts go already
    END IF;
    v_erased := hexis.dependents(p_plan.asked);
    v_origins := v_erased || p_plan.sources || ARRAY(
        SELECT (SELECT memory_key FROM hexis.messages WHERE key = c.message_key AND role = 'user')
        FROM hexis.citations AS c WHERE c.memory_key = ANY (v_erased) AND c.is_quoted);
    v_origin_set := hexis.key_set(v_origins);
    -- The words of summaries, of the heartbeat's log, and of replies that were not themselves asked for are not searched
    -- for. Their stock phrases would spread the erasure to unrelated texts.
    SELECT coalesce(array_agg(key), '{}'), p_plan.kind = 'memory' AND bool_or(expires_at IS NOT NULL) INTO v_traceable, v_is_working
    FROM hexis.memories
    WHERE key = ANY (v_erased) AND scope <> 'heartbeat' AND source ->> 'kind' IS DISTINCT FROM 'summary'
      AND (p_plan.kind = 'memory' AND key = p_plan.asked[1] OR source ->> 'role' IS DISTINCT FROM 'assistant');
    v_sought := hexis.sought(p_plan, v_traceable);
    v_traces := hexis.traces(p_plan.scope, v_sought, ARRAY(SELECT unnest(v_traceable) WHERE p_plan.kind = 'thread' EXCEPT SELECT unnest(v_sought)), v_origin_set);
    v_since := least((SELECT min(since) FROM unnest(v_traces)), (SELECT min(created_at) FROM hexis.threads WHERE key = ANY (p_plan.threads)));
    IF v_since IS NULL THEN
        RETURN p_plan;
    END IF;
    v_pattern := hexis.repeat_pattern(v_traces);

    v_messages := hexis.repeats(p_plan.scope, v_traces, ARRAY(
        SELECT ROW(key, written_at, text, was_shown OR v_is_working, needs_phrase, false, false)::hexis.suspect
        FROM hexis.suspect_messages(p_plan, v_since, v_pattern, v_origin_set)));
    v_beats := hexis.repeats(p_plan.scope, v_traces, ARRAY(
        SELECT ROW(key, written_at, text, was_shown OR v_is_working, false, false, false)::hexis.suspect
        FROM hexis.suspect_beats(p_plan, v_since, v_pattern, v_origin_set)));
    IF v_messages || v_beats <> '{}' THEN
        p_plan.messages := p_plan.messages || v_messages;
        p_plan.beats := p_plan.beats || v_beats;
        p_plan := hexis.with_linked(p_plan);
    END IF;

    v_found := p_plan;
    v_found.memories := p_plan.memories || hexis.repeats(p_plan.scope, v_traces, ARRAY(
        SELECT ROW(key, written_at, text, was_shown OR v_is_working, false, needs_rare_word, needs_every_rare_word)::hexis.suspect
        FROM hexis.suspect_memories(p_plan, v_traces, v_since, v_pattern, v_origin_set, hexis.key_set(v_erased))));
    v_found.reminders := p_plan.reminders || hexis.repeats(p_plan.scope, v_traces, ARRAY(
        SELECT ROW(key, created_at, content, v_is_working OR EXISTS (
                   SELECT FROM hexis.reminder_sources AS s
                   JOIN hexis.messages AS asked USING (memory_key)
                   JOIN hexis.messages AS step ON step.thread_key = asked.thread_key AND step.turn = asked.seq AND step.tool_calls IS NOT NULL
                   WHERE s.reminder_key = r.key AND step.key = ANY (p_plan.messages)
                     AND strpos(hexis.phrase(hexis.unescaped(step.tool_calls::text)) COLLATE "C", hexis.phrase(r.content)) > 0),
                   false, false, false)::hexis.suspect
        FROM hexis.reminders AS r
        WHERE scope = p_plan.scope AND created_at >= v_since AND hexis.may_repeat(v_pattern, content) AND hexis.is_agents_reminder(key)));
    -- A reminder's message follows its reminder, and a pause that no beat made has the user's words.
    v_found.outbox := p_plan.outbox || hexis.repeats(p_plan.scope, v_traces, ARRAY(
        SELECT ROW(key, created_at, message, v_is_working, false, false, false)::hexis.suspect FROM hexis.outbox
        WHERE scope = p_plan.scope AND created_at >= v_since AND origin <> 'reminder' AND (origin <> 'pause' OR beat_id IS NOT NULL)
          AND hexis.may_repeat(v_pattern, message)));
    IF v_found IS DISTINCT FROM p_plan THEN
        p_plan := hexis.with_linked(v_found);
    END IF;

    p_plan.notes := hexis.repeating_notes(p_plan, v_traces, v_since, v_pattern) || hexis.repeating_concepts(p_plan, v_traces, v_origins);
    -- A provider's error may quote the prompt.
    p_plan.jobs := hexis.repeats(p_plan.scope, v_traces, ARRAY(
        SELECT ROW(id, hexis.now(), cause, true, false, false, false)::hexis.suspect FROM hexis.jobs
        WHERE cause IS NOT NULL AND coalesce(scope, 'default') = p_plan.scope AND hexis.may_repeat(v_pattern, cause)));
    RETURN p_plan;
END $$;
