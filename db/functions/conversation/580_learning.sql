-- Learning facts from what a user says. Each of their messages is one job, run by internal/agent/learn. Here a "turn" is
-- the memory of that message, or of a document's chunk.
--
--   queue_learning, hasten_learning   the job waits for the reply to end, to see what the agent stored by itself
--   learning_request                  what the model is shown: the user's words, and the known facts that are like them
--   learn                             drops each fact that the model proposes, adds it, or has it corroborate or supersede one

CREATE OR REPLACE FUNCTION hexis.queue_learning(p_thread hexis.threads, p_message hexis.messages) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.enqueue_job('learn', p_thread.scope, p_message.memory_key, p_run_at => p_thread.turn_until)
    WHERE p_message.role = 'user' AND hexis.setting_bool('learning.enabled')
$$;

CREATE OR REPLACE FUNCTION hexis.hasten_learning(p_thread hexis.threads) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.jobs SET run_at = hexis.now()
    WHERE memory_key = (SELECT memory_key FROM hexis.messages WHERE thread_key = p_thread.key AND seq = p_thread.last_turn)
      AND kind = 'learn' AND state = 'queued';

    SELECT hexis.wake_workers();
$$;

CREATE OR REPLACE FUNCTION hexis.facts_from(p_turn_key bigint) RETURNS SETOF hexis.memories
LANGUAGE sql STABLE AS $$
    SELECT m.* FROM hexis.edges AS e JOIN hexis.memories AS m ON m.key = e.from_key
    WHERE e.to_key = p_turn_key AND e.type = 'DERIVED_FROM' AND NOT EXISTS (SELECT FROM hexis.messages WHERE memory_key = m.key)
$$;

-- NULL if the message has been forgotten or outdated. It includes none of the agent's words except a question that the
-- message may answer, so that nothing the agent said or recalled is learned as if the user had said it.
CREATE OR REPLACE FUNCTION hexis.learning_request(p_turn_key bigint) RETURNS jsonb
LANGUAGE sql AS $$
    -- This lock makes an erasure wait, so that it will see and delete the query vector that recall caches below.
    SELECT FROM hexis.memories WHERE key = p_turn_key FOR KEY SHARE;

    SELECT jsonb_build_object(
        'content', said.content, 'speaker', coalesce(said.speaker, 'the document ' || (said.metadata ->> 'cite')),
        'said_at', to_char(said.occurred_at AT TIME ZONE hexis.time_zone(said.scope), 'FMDay YYYY-MM-DD HH24:MI'),
        'calendar', (SELECT string_agg(to_char(said.occurred_at AT TIME ZONE hexis.time_zone(said.scope) + ahead * interval '1 day', 'Dy YYYY-MM-DD'), ', ' ORDER BY ahead)
                     FROM generate_series(-7, 7) AS ahead
                     WHERE hexis.date_text(said.content, (hexis.translate_times(said.content, p_is_query => false)).english) ~ 'day|night|week|tomorrow'),
        'is_open', t.last_turn = message.seq AND t.turn_until > hexis.now(),
        'question', (SELECT btrim(substring(right(reply.content, 300) FROM '[^.!?\n。]+[?？](?=[^?？]*$)'))
                     FROM hexis.messages AS reply
                     WHERE reply.thread_key = t.key AND reply.seq = message.seq - 1 AND reply.role = 'assistant'
                       AND hexis.message_status(reply) = 'current'),
        'known', (
            SELECT jsonb_agg(jsonb_build_object('id', id, 'content', left(content, 300)) ORDER BY score DESC)
            FROM (
                SELECT id, content, max(score) AS score
                FROM (SELECT id, content, 2 FROM hexis.facts_from(said.key) AS fact WHERE hexis.status(fact, hexis.now()) = 'active'
                      UNION ALL
                      -- Leave out documents' chunks, which only a new ingest may replace.
                      (SELECT memory_id, content, score
                       FROM public.recall(hexis.searchable_text(said.speaker, left(said.content, 4000)), 60,
                                          ARRAY[said.scope COLLATE "default"], '{semantic,procedural}')
                       WHERE NOT metadata ? 'cite'
                       LIMIT 12)
                ) AS found (id, content, score)
                GROUP BY id, content
            ) AS known))
    FROM hexis.memories AS said
    LEFT JOIN hexis.messages AS message ON message.memory_key = said.key  -- a chunk of a document has none
    LEFT JOIN hexis.threads AS t ON t.key = message.thread_key
    WHERE said.key = p_turn_key AND hexis.status(said, hexis.now()) = 'active'
$$;

-- A text's terms, without the name of the turn's speaker or the word "user".
CREATE OR REPLACE FUNCTION hexis.claim_terms(p_text text, p_turn hexis.memories) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT term FROM hexis.terms(p_text, hexis.stemmer(p_turn.scope))
                 EXCEPT SELECT unnest(hexis.term_set(concat(p_turn.speaker, ' user'), p_turn.scope)))
$$;

-- Whether to drop a proposal: it shares no term with the user's words, or restates a fact that was forgotten since.
CREATE OR REPLACE FUNCTION hexis.is_unlearnable(p_turn hexis.memories, p_terms text[]) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT NOT p_terms && hexis.claim_terms(left(p_turn.content, 40000), p_turn) OR EXISTS (
        SELECT FROM hexis.memories
        WHERE scope = p_turn.scope AND archived_at >= p_turn.created_at
          AND type <> 'episodic' AND p_terms <@ hexis.claim_terms(content, p_turn))
$$;

-- The known fact that a proposal restates: one that the agent stored in this turn, one with the same words, or the one
-- that the model names. That last must share a term with the proposal. If the model gave a wrong number, the new fact
-- would be lost, and its turn would be forgotten or erased along with an unrelated fact.
CREATE OR REPLACE FUNCTION hexis.repeated_fact(p_turn hexis.memories, p_content text, p_terms text[], p_known uuid[], p_named uuid)
RETURNS uuid
LANGUAGE sql STABLE AS $$
    SELECT id FROM hexis.facts_from(p_turn.key) WHERE id = ANY (p_known) AND p_terms <@ hexis.claim_terms(content, p_turn)
    UNION ALL
    SELECT id FROM hexis.memories WHERE id = ANY (p_known) AND hexis.phrase(content) = hexis.phrase(p_content)
    UNION ALL
    SELECT id FROM hexis.memories WHERE id = p_named AND p_terms && hexis.claim_terms(content, p_turn)
    LIMIT 1
$$;

-- Whether a fact is on the subject of the one that the model says it replaces: the two share a term or a concept, or the
-- turn names the old one. Vectors cannot tell, as any two facts about one person are close.
CREATE OR REPLACE FUNCTION hexis.shares_subject(p_turn hexis.memories, p_fact hexis.memories, p_old hexis.memories) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT terms && hexis.claim_terms(p_fact.content, p_turn) OR hexis.overlaps(terms, hexis.term_set(p_turn.content, p_turn.scope)) OR EXISTS (
        SELECT FROM hexis.concept_links AS one
        JOIN hexis.concept_links AS other USING (concept_key)
        JOIN hexis.concepts AS c ON c.key = concept_key
        WHERE one.memory_key = p_fact.key AND other.memory_key = p_old.key AND hexis.claim_terms(c.name, p_turn) <> '{}')
    FROM hexis.claim_terms(p_old.content, p_turn) AS terms
$$;

-- Locks and returns a memory, or NULL if it has been revised or forgotten since the model was shown it.
CREATE OR REPLACE FUNCTION hexis.lock_known(p_id uuid) RETURNS hexis.memories
LANGUAGE sql AS $$ SELECT * FROM hexis.memories WHERE id = p_id AND archived_at IS NULL FOR NO KEY UPDATE $$;

-- mem0's clients filter facts by the ids and metadata that they gave with the turn.
CREATE OR REPLACE FUNCTION hexis.inherited_metadata(p_turn hexis.memories) RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$ SELECT CASE WHEN p_turn.metadata ? 'mem0' THEN p_turn.metadata ELSE '{}' END $$;

-- Small models copy "next Friday" from a message into its fact, which is wrong a week later. This puts the date after each
-- such phrase. One with a capital, except at the start, is a name, as in "USA Today".
CREATE OR REPLACE FUNCTION hexis.with_real_dates(p_turn hexis.memories, p_content text) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_count  CONSTANT text := '(?:a|\d{1,3}|two|three|four|five|six|seven|eight|nine|ten) (?:day|week|month|year)s?';
    v_text   text COLLATE "C" := p_content;
    v_zone   text := hexis.time_zone(p_turn.scope);
    -- "In two weeks" is a date only in the future tense. Otherwise it is how long something takes.
    v_ahead  boolean := EXISTS (SELECT FROM hexis.sentences(p_content) WHERE 'tense:future' = ANY (tags));
    v_phrase text := '\m((?:the )?day (?:after tomorrow|before yesterday)|yesterday|today|tonight|tomorrow|last night|'
                     '^(?:Yesterday|Today|Tonight|Tomorrow|Last night)|(?:(?<!the )(?:last|this|next)|^(?:Last|This|Next)) '
                     '(?:week|weekend|month|year|(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day)|'
                     || c_count || ' ago' || CASE WHEN v_ahead THEN '|in ' || c_count ELSE '' END || ')\M(''s)?';
BEGIN
    IF v_text ~ '\m(19|20)\d\d\M' THEN
        RETURN p_content;
    END IF;
    RETURN (
        SELECT string_agg(concat(around, phrase[1], phrase[2], ' (' || hexis.shown_days(hexis.in_zone(days, v_zone), 'infinity', v_zone) || ')'), '' ORDER BY place)
        FROM ROWS FROM (regexp_split_to_table(v_text, v_phrase), regexp_matches(v_text, v_phrase, 'g')) WITH ORDINALITY AS cut (around, phrase, place)
        LEFT JOIN hexis.told_days(lower(phrase[1]), (p_turn.occurred_at AT TIME ZONE v_zone)::date, v_ahead) AS days ON phrase IS NOT NULL);
END $$;

-- Each proposal has content, type, lasting, concepts, same_as and replaces. The last two are indexes into p_known, from 1.
-- lasting is its kind in the profile, which hexis.apply_declared_kind reads from the new fact's source.
CREATE OR REPLACE FUNCTION hexis.learn(p_turn_key bigint, p_proposals jsonb, p_known uuid[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_turn     hexis.memories;
    v_proposal record;
    v_terms    text[];
    v_fact     hexis.memories;
    v_replaced hexis.memories;
    v_repeat   hexis.memories;
    v_id       uuid;
    -- This may call the embedder, so it comes before any lock.
    v_refused  text[] := ARRAY(
        SELECT content FROM (SELECT DISTINCT left(btrim(content), 2000) FROM jsonb_to_recordset(p_proposals) AS proposal (content text)) AS proposed (content)
        WHERE EXISTS (SELECT FROM hexis.touched_boundaries(content, p_only_enforced => true)));
BEGIN
    SELECT * INTO v_turn FROM hexis.memories AS m WHERE key = p_turn_key AND hexis.status(m, hexis.now()) = 'active' FOR SHARE;
    IF NOT FOUND THEN
        RETURN;
    ELSIF NOT p_known <@ ARRAY(SELECT id FROM hexis.memories WHERE id = ANY (p_known) FOR KEY SHARE) THEN
        -- The model may have copied words that have since been erased or corrected, so it is asked again.
        PERFORM hexis.enqueue_job('learn', v_turn.scope, v_turn.key);
        RETURN;
    END IF;

    FOR v_proposal IN
        SELECT DISTINCT ON (content) left(btrim(content), 2000) AS content, type, concepts, same_as, replaces,
               substring(lower(lasting) FROM '^(constraint|instruction|preference|fact|none)$') AS lasting
        FROM jsonb_to_recordset(p_proposals) AS proposal (content text, type text, lasting text, concepts text[], same_as int, replaces int)
        LIMIT 30
    LOOP
        v_terms := hexis.claim_terms(v_proposal.content, v_turn);
        CONTINUE WHEN hexis.is_unlearnable(v_turn, v_terms) OR v_proposal.content = ANY (v_refused);
        v_proposal.content := hexis.with_real_dates(v_turn, v_proposal.content);
        v_replaced := hexis.lock_known(p_known[v_proposal.replaces]);
        v_fact := hexis.lock_known(hexis.repeated_fact(
            v_turn, v_proposal.content, v_terms, p_known, p_known[nullif(v_proposal.same_as, v_proposal.replaces)]));

        IF v_fact.key IS NULL THEN
            v_id := public.remember(
                v_proposal.content, CASE v_proposal.type WHEN 'procedure' THEN 'procedural' ELSE 'semantic' END::memory_type,
                v_turn.scope, 0.6, v_turn.occurred_at, p_metadata => hexis.inherited_metadata(v_turn),
                p_source => jsonb_strip_nulls(jsonb_build_object('kind', 'learned', 'lasting', v_proposal.lasting)),
                p_options => jsonb_build_object('derived_from', ARRAY[v_turn.id]));
            v_fact := hexis.lock_known(v_id);
        ELSIF v_fact.key NOT IN (SELECT key FROM hexis.facts_from(v_turn.key)) THEN
            v_repeat := v_turn;
            v_repeat.is_derived := true;
            PERFORM hexis.corroborate(v_fact.key, v_repeat), hexis.connect(v_fact.key, v_turn.key, 'DERIVED_FROM');
        END IF;

        PERFORM hexis.link_concept(v_fact.key, name, 1)
        FROM unnest(v_proposal.concepts[:3]) AS name
        WHERE octet_length(name) <= 256 AND hexis.phrase(name) <> ' '
        ORDER BY hexis.fold(name);
        -- A fact must not replace another that came from the same turn.
        CONTINUE WHEN v_replaced.key IS NULL OR v_replaced.key IN (SELECT key FROM hexis.facts_from(v_turn.key));
        IF hexis.shares_subject(v_turn, v_fact, v_replaced) THEN
            PERFORM hexis.supersede(v_replaced, v_fact.key, v_turn.occurred_at);
        ELSE
            PERFORM hexis.connect(v_fact.key, v_replaced.key, 'CONTRADICTS');  -- both stand, for the heartbeat or the user to settle
        END IF;
    END LOOP;
END $$;
