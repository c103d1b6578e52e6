-- Chat platforms, as internal/channels drives them.
--
--   hold_channel, release_channel   give one worker the platform's connection, under a lease
--   hear                            stores a message once, before the platform is told that it arrived
--   next_arrival, settle_arrival    open and close the turn that answers it; the answer goes to the outbox
--   claim_outgoing                  gives a channel the next message of the outbox that it can carry
--   note_part_sent, fail_carrying   record how far it got; mark_delivered (600_mail.sql) ends it
--
-- The owner's private chat is in the scope default. Any other has a scope named CHANNEL:ROOM.

-- Takes or renews the lease, and says whether p_holder has it. Nobody does while channels are paused.
CREATE OR REPLACE FUNCTION hexis.hold_channel(p_channel text, p_holder uuid, p_lease interval) RETURNS boolean
LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO hexis.channel_links AS l (channel, holder, held_until)
    SELECT name, p_holder, hexis.now() + p_lease FROM hexis.channels WHERE name = p_channel AND NOT hexis.setting_bool('channels.paused')
    ON CONFLICT (channel) DO UPDATE
    SET holder = p_holder, held_until = excluded.held_until, is_connected = l.is_connected AND l.holder = p_holder
    WHERE l.holder = p_holder OR l.held_until <= hexis.now();
    RETURN FOUND;
END $$;

CREATE OR REPLACE FUNCTION hexis.release_channel(p_channel text, p_holder uuid) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.channel_links SET held_until = '-infinity', is_connected = false WHERE channel = p_channel AND holder = p_holder
$$;

-- Records that the platform is connected, or with p_error why it is not.
CREATE OR REPLACE FUNCTION hexis.note_connection(p_channel text, p_holder uuid, p_error text) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.channel_links SET is_connected = p_error IS NULL, last_error = left(p_error, 1000)
    WHERE channel = p_channel AND holder = p_holder
$$;

CREATE OR REPLACE FUNCTION hexis.note_bookmark(p_channel text, p_holder uuid, p_bookmark text) RETURNS void
LANGUAGE sql AS $$ UPDATE hexis.channel_links SET bookmark = p_bookmark WHERE channel = p_channel AND holder = p_holder $$;

CREATE OR REPLACE FUNCTION hexis.note_stranger(p_channel text, p_id text, p_name text) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.channel_links SET stranger_id = left(p_id, 100), stranger_name = left(p_name, 100) WHERE channel = p_channel
$$;

CREATE OR REPLACE VIEW public.channel_status AS
SELECT c.name,
       CASE WHEN hexis.setting_bool('channels.paused') THEN 'paused'
            WHEN (l.held_until > hexis.now()) IS NOT TRUE THEN 'stopped'
            WHEN l.is_connected THEN 'connected'
            WHEN l.last_error IS NULL THEN 'connecting'
            ELSE 'failing' END AS state,
       coalesce(l.last_error, waiting.last_error) AS last_error, waiting.pending, l.stranger_id, l.stranger_name
FROM hexis.channels AS c
LEFT JOIN hexis.channel_links AS l ON l.channel = c.name,
LATERAL (SELECT count(*) AS pending, max(last_error) AS last_error FROM hexis.outbox
         WHERE delivered_at IS NULL AND (c.name IN (channel, carrier) OR starts_with(last_error, c.name || ': '))) AS waiting;
COMMENT ON VIEW public.channel_status IS
    'Whether a worker is connected to each chat platform, what waits to go out on it, and the latest sender who was not heard. Change channels with `hexis channels`.';

-- In

-- One job answers a conversation's messages, in order.
CREATE OR REPLACE FUNCTION hexis.enqueue_answer(p_channel text, p_address text, p_scope text) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.enqueue_job('answer', p_scope, p_args => jsonb_build_object('channel', p_channel, 'address', p_address),
                             p_unique_key => p_channel || ':' || p_address)
$$;

-- p_room is NULL for the owner's private chat.
CREATE OR REPLACE FUNCTION hexis.hear(p_channel text, p_id text, p_address text, p_room text, p_sender text, p_content text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_scope text := coalesce(p_channel || ':' || p_room, 'default');
BEGIN
    DELETE FROM hexis.arrivals WHERE received_at < hexis.now() - interval '30 days' AND content IS NULL;
    INSERT INTO hexis.arrivals (channel, external_id, address, scope, sender, content)
    VALUES (p_channel, hexis.check_name('id', p_id), hexis.check_name('address', p_address), v_scope,
            CASE WHEN p_room IS NOT NULL THEN left(p_sender, 100) END, hexis.withhold(hexis.check_text('the message', p_content)))
    ON CONFLICT DO NOTHING;
    PERFORM hexis.enqueue_answer(p_channel, p_address, v_scope) WHERE FOUND;
END $$;

-- A job that found the channels paused has left its messages waiting.
CREATE OR REPLACE FUNCTION hexis.answer_waiting_arrivals(p_paused jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.enqueue_answer(channel, address, scope) FROM hexis.arrivals WHERE content IS NOT NULL AND NOT p_paused::boolean
$$;

-- The oldest message that waits in a job's conversation, with the request that has chat answer it.
CREATE OR REPLACE FUNCTION hexis.next_arrival(p_job jsonb) RETURNS TABLE (key bigint, request jsonb)
LANGUAGE sql STABLE AS $$
    SELECT key, jsonb_build_object('message', content, 'thread', channel || ':' || address, 'scope', scope, 'speaker', sender,
                                   'idempotency_key', external_id)
    FROM hexis.arrivals
    WHERE channel = p_job ->> 'channel' AND address = p_job ->> 'address' AND content IS NOT NULL AND NOT hexis.setting_bool('channels.paused')
    ORDER BY key
    LIMIT 1
$$;

-- Sends the turn's answer, or else says that there is none. Only the owner is told why. A message that chat could not
-- even store goes to the inbox, where the owner's is answered by the next beat that can run.
CREATE OR REPLACE FUNCTION hexis.settle_arrival(p_key bigint, p_failure text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_arrival hexis.arrivals;
    v_asked   hexis.messages;
    v_answer  hexis.messages;
BEGIN
    SELECT * INTO v_arrival FROM hexis.arrivals WHERE key = p_key AND content IS NOT NULL FOR UPDATE;
    IF NOT FOUND THEN
        RETURN;
    END IF;
    UPDATE hexis.arrivals SET content = NULL, sender = NULL WHERE key = p_key;
    SELECT * INTO v_asked FROM hexis.messages
    WHERE thread_key = hexis.readable_thread(v_arrival.channel || ':' || v_arrival.address, v_arrival.scope)
      AND idempotency_key = v_arrival.external_id;

    IF p_failure IS NULL THEN
        SELECT * INTO v_answer FROM hexis.messages
        WHERE thread_key = v_asked.thread_key AND turn = v_asked.seq AND role = 'assistant' AND memory_key IS NOT NULL
        ORDER BY seq DESC LIMIT 1;
    ELSE
        v_answer.content := 'I could not answer that' || CASE v_arrival.scope WHEN 'default' THEN ': ' || p_failure ELSE ' just now.' END;
        PERFORM public.receive_message(v_arrival.content, v_arrival.scope, jsonb_build_object(
            'id', v_arrival.external_id, 'sender', v_arrival.sender, 'channel', v_arrival.channel, 'address', v_arrival.address))
        WHERE v_asked.key IS NULL;
    END IF;
    INSERT INTO hexis.outbox (origin, intent, message, answer_key, scope, channel, address)
    SELECT 'answer', 'answer', v_answer.content, v_answer.memory_key, v_arrival.scope, v_arrival.channel, v_arrival.address
    WHERE v_answer.content IS NOT NULL;  -- unless it has just been erased
END $$;

-- Out

-- A channel carries its own messages, those for its rooms, and, if it can reach the owner, those for any channel.
-- An empty address is the owner. It passes over the addresses in p_resting.
CREATE OR REPLACE FUNCTION hexis.claim_outgoing(p_channel text, p_holder uuid, p_reaches_owner boolean, p_resting text[])
RETURNS TABLE (id uuid, kind text, intent text, message text, address text, parts_sent int)
LANGUAGE sql AS $$
    WITH next AS (
        SELECT o.key, due.kind, destination
        FROM public.due_messages(p_channel, ARRAY(
                 SELECT DISTINCT scope FROM hexis.outbox
                 WHERE delivered_at IS NULL AND (scope = 'default' AND p_reaches_owner OR starts_with(scope, p_channel || ':')))) AS due
        JOIN hexis.outbox AS o ON o.key = due.position,
        LATERAL (SELECT coalesce(o.address, CASE o.scope WHEN 'default' THEN '' ELSE substr(o.scope, length(p_channel) + 2) END)) AS a (destination)
        WHERE o.delivered_at IS NULL AND coalesce(o.carrier, p_channel) = p_channel AND destination <> ALL (p_resting)
          AND EXISTS (SELECT FROM hexis.channel_links WHERE channel = p_channel AND holder = p_holder)
        -- A message that any channel may carry has no retry_at, so after a failure it lets the others go first.
        ORDER BY o.channel IS NULL AND o.carrier IS NULL AND o.failures > 0, o.key
        LIMIT 1
        FOR NO KEY UPDATE OF o SKIP LOCKED
    )
    UPDATE hexis.outbox AS o SET carrier = p_channel, parts_sent = CASE WHEN o.carrier IS NULL THEN 0 ELSE o.parts_sent END
    FROM next WHERE o.key = next.key
    RETURNING o.id, next.kind, o.intent, o.message, next.destination, o.parts_sent
$$;

CREATE OR REPLACE FUNCTION hexis.note_part_sent(p_id uuid, p_channel text, p_parts_sent int, p_parts int) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.outbox SET parts_sent = p_parts_sent WHERE id = p_id;

    SELECT public.mark_delivered(id, p_channel) FROM hexis.outbox WHERE id = p_id AND p_parts_sent >= p_parts;
$$;

-- If no part of a message has been sent, another channel may take it.
CREATE OR REPLACE FUNCTION hexis.fail_carrying(p_id uuid, p_channel text, p_error text, p_retry_after interval) RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.outbox SET carrier = NULL WHERE id = p_id AND parts_sent = 0;

    SELECT public.fail_delivery(id, p_channel || ': ' || p_error, p_retry_after) FROM hexis.outbox WHERE id = p_id;
$$;
