-- The agent's messages, out and in, and the channels that carry them.
--
-- An outgoing message is written in the transaction that causes it, and is pending until someone has received it:
--
--   post_message      writes it
--   due_messages      gives a carrier (RabbitMQ, a chat platform) what it should try now
--   fail_delivery     records why it could not, and when to try again
--   mark_delivered    records that it arrived
--   take_messages     returns pending messages and marks them as delivered, for a user who is at the screen
--
-- An incoming message is stored by receive_message. It stays unread until a beat has answered it.

-- Brings the periodic job forward to now. That job relays the outbox, and opens a beat if one is due.
CREATE OR REPLACE FUNCTION hexis.hasten_tick() RETURNS void
LANGUAGE sql AS $$ SELECT hexis.enqueue_job('heartbeat_tick', p_unique_key => 'periodic') $$;

CREATE OR REPLACE FUNCTION public.register_channel(p_name text, p_options jsonb DEFAULT '{}') RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_options jsonb := hexis.check_keys('options', p_options, '{"public": "boolean", "public_address": "string"}');
BEGIN
    PERFORM hexis.check_unconfined('register a channel');
    INSERT INTO hexis.channels (name, is_public, public_address)
    VALUES (hexis.check_name('channel', p_name), coalesce((v_options -> 'public')::boolean, false), v_options ->> 'public_address')
    ON CONFLICT (name) DO UPDATE SET is_public = excluded.is_public, public_address = excluded.public_address;
END $$;
COMMENT ON FUNCTION public.register_channel IS
    'Registers a channel, which is a way of carrying messages, or changes its options. The channel rabbitmq is the queue hexis.outbox. Options: public (the agent may post on it with reach_out_public), public_address (where those posts go).';

CREATE OR REPLACE FUNCTION public.remove_channel(p_name text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.check_unconfined('remove a channel');
    DELETE FROM hexis.channels WHERE name = p_name;
    IF NOT FOUND THEN
        PERFORM hexis.fail('not_found', format('there is no channel named %s', hexis.shown(p_name)), 'The channels view lists them.');
    END IF;
    UPDATE hexis.outbox SET channel = NULL, address = NULL, retry_at = NULL WHERE channel = p_name AND delivered_at IS NULL AND origin <> 'public';
END $$;
COMMENT ON FUNCTION public.remove_channel IS 'Removes a channel. Any other channel may then deliver the private messages that were waiting for it.';

CREATE OR REPLACE VIEW public.channels AS SELECT name, is_public, public_address FROM hexis.channels;
COMMENT ON VIEW public.channels IS 'The ways of carrying messages. Add one with register_channel.';

-- Outgoing messages

CREATE OR REPLACE FUNCTION hexis.post_message(
    p_origin       text,
    p_message      text,
    p_intent       text DEFAULT NULL,
    p_scope        text DEFAULT 'default',
    p_channel      text DEFAULT NULL,
    p_address      text DEFAULT NULL,
    p_beat_id      bigint DEFAULT NULL,
    p_reminder_key bigint DEFAULT NULL
) RETURNS hexis.outbox
LANGUAGE sql AS $$
    SELECT hexis.hasten_tick();

    INSERT INTO hexis.outbox (origin, message, intent, scope, channel, address, beat_id, reminder_key)
    VALUES (p_origin, hexis.check_text('the message', p_message, 65536), left(coalesce(nullif(btrim(p_intent), ''), p_origin), 200),
            p_scope, p_channel, p_address, p_beat_id, p_reminder_key)
    RETURNING *;
$$;

CREATE OR REPLACE VIEW public.outbox AS
SELECT id, CASE origin WHEN 'public' THEN 'public' ELSE 'user' END AS kind, origin, message, intent,
       CASE WHEN delivered_at IS NULL THEN 'pending' ELSE 'delivered' END AS state,
       channel, address, created_at, relayed_at, delivered_at, delivered_via, failures, last_error, retry_at,
       beat_id AS heartbeat_id, scope, key AS position
FROM hexis.outbox;
COMMENT ON VIEW public.outbox IS
    'What the agent has sent, each pending until someone has received it. A message with no channel goes to the scope''s user by whichever way delivers it first. Deliver with take_messages, or due_messages and mark_delivered.';

CREATE OR REPLACE FUNCTION public.due_messages(p_channel text, p_scopes text[] DEFAULT '{default}') RETURNS SETOF public.outbox
LANGUAGE sql STABLE AS $$
    SELECT * FROM public.outbox
    WHERE delivered_at IS NULL AND hexis.can_read(scope) AND coalesce(retry_at <= hexis.now(), true)
      AND (channel = p_channel OR channel IS NULL AND scope = ANY (p_scopes))
      AND NOT hexis.setting_bool('outbox.paused') AND NOT hexis.setting_bool('channels.paused')
    ORDER BY position
$$;
COMMENT ON FUNCTION public.due_messages IS
    'Lists, oldest first, the pending messages that a channel should try now: its own, and those with no channel in p_scopes. It lists none while outbox.paused or channels.paused is set.';

CREATE OR REPLACE FUNCTION hexis.lock_outgoing(p_id uuid) RETURNS hexis.outbox
LANGUAGE plpgsql AS $$
DECLARE
    v_message hexis.outbox;
BEGIN
    SELECT * INTO v_message FROM hexis.outbox WHERE id = p_id AND hexis.can_write(scope) FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        PERFORM hexis.fail('not_found', format('there is no message with the id %s', coalesce(p_id::text, 'NULL')), 'It may have been erased.');
    END IF;
    RETURN v_message;
END $$;

-- Also puts the message in working memory for six hours, so that the agent understands the user's answer in any chat.
CREATE OR REPLACE FUNCTION public.mark_delivered(p_id uuid, p_via text) RETURNS boolean
LANGUAGE plpgsql AS $$
DECLARE
    v_message hexis.outbox := hexis.lock_outgoing(p_id);
    v_note    uuid;
BEGIN
    IF v_message.delivered_at IS NOT NULL THEN
        RETURN false;
    ELSIF v_message.origin IN ('outreach', 'reply', 'reminder') THEN
        v_note := public.remember(CASE v_message.origin WHEN 'reminder' THEN 'A reminder went off: ' ELSE 'You sent this message: ' END
                                  || left(v_message.message, 1000), 'episodic', v_message.scope, p_options => '{"expires_in": "6 hours"}');
    END IF;
    UPDATE hexis.outbox
    SET delivered_at = hexis.now(), delivered_via = hexis.check_name('via', p_via), retry_at = NULL, last_error = NULL,
        note_key = (SELECT key FROM hexis.memories WHERE id = v_note)
    WHERE key = v_message.key;
    RETURN true;
END $$;
COMMENT ON FUNCTION public.mark_delivered IS 'Records that a message was received, and how. It returns false if the message was already marked as delivered.';

CREATE OR REPLACE FUNCTION public.fail_delivery(p_id uuid, p_error text, p_retry_after interval DEFAULT NULL) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_message hexis.outbox := hexis.lock_outgoing(p_id);
BEGIN
    UPDATE hexis.outbox
    SET failures = failures + 1, last_error = left(p_error, 1000),
        -- Delay only a message that is bound to a channel. Another carrier may be able to deliver the others now.
        retry_at = CASE WHEN channel IS NOT NULL THEN
            hexis.now() + coalesce(p_retry_after, least(interval '5 seconds' * 2 ^ least(failures, 20), '1 hour')) END
    WHERE key = v_message.key AND delivered_at IS NULL;
END $$;
COMMENT ON FUNCTION public.fail_delivery IS
    'Records why a message could not be delivered. It stays pending, and if it has a channel waits for p_retry_after, or else twice as long each time.';

-- The keys of the messages to show a scope's user who is at the screen.
CREATE OR REPLACE FUNCTION hexis.waiting_messages(p_scope text) RETURNS SETOF bigint
LANGUAGE sql STABLE AS $$
    SELECT key FROM hexis.outbox
    WHERE delivered_at IS NULL AND scope = p_scope AND origin <> 'public'
      AND (origin <> 'answer' OR last_error IS NOT NULL)  -- leave a channel's chat reply to that channel, unless it failed
$$;

CREATE OR REPLACE FUNCTION public.take_messages(p_via text, p_scope text DEFAULT 'default') RETURNS SETOF public.outbox
LANGUAGE plpgsql AS $$
DECLARE
    v_ids uuid[];
BEGIN
    PERFORM hexis.check_writable(p_scope);
    v_ids := ARRAY(
        SELECT id FROM hexis.outbox WHERE delivered_at IS NULL AND key IN (SELECT hexis.waiting_messages(p_scope))
        ORDER BY key FOR NO KEY UPDATE SKIP LOCKED);
    PERFORM public.mark_delivered(id, p_via) FROM unnest(v_ids) AS id;
    RETURN QUERY SELECT * FROM public.outbox WHERE id = ANY (v_ids) ORDER BY position;
END $$;
COMMENT ON FUNCTION public.take_messages IS
    'Returns the messages that wait for a scope''s user, and marks them as delivered. Commit once they have been shown.';

CREATE OR REPLACE FUNCTION hexis.mark_relayed(p_ids uuid[]) RETURNS void
LANGUAGE sql AS $$ UPDATE hexis.outbox SET relayed_at = hexis.now(), last_error = NULL WHERE id = ANY (p_ids) $$;

-- Incoming messages

CREATE OR REPLACE FUNCTION public.receive_message(p_content text, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}')
RETURNS uuid
LANGUAGE plpgsql AS $$
DECLARE
    v_options jsonb := hexis.check_keys('options', p_options, '{"id": "string", "sender": "string", "channel": "string", "address": "string"}');
    v_channel text := CASE WHEN v_options ? 'channel' THEN hexis.check_name('channel', v_options ->> 'channel') END;
    v_address text := CASE WHEN v_options ? 'address' THEN hexis.check_name('address', v_options ->> 'address') END;
    v_seq     int := public.append_message('inbox', 'user', hexis.withhold(p_content), p_scope, jsonb_build_object(
        'speaker', coalesce(v_options ->> 'sender', CASE WHEN p_scope = 'default' THEN hexis.setting_text('user.name') END),
        'idempotency_key', CASE WHEN v_options ->> 'id' <> '' THEN hexis.text_hash(jsonb_build_array(v_channel, v_address, v_options -> 'id')::text)::text END,
        'learn', true));
    v_key     bigint := (SELECT memory_key FROM hexis.messages WHERE thread_key = hexis.readable_thread('inbox', p_scope) AND seq = v_seq);
BEGIN
    INSERT INTO hexis.inbox (memory_key, channel, address) SELECT v_key, v_channel, v_address WHERE v_key IS NOT NULL ON CONFLICT DO NOTHING;
    PERFORM hexis.hasten_tick() WHERE FOUND;
    RETURN (SELECT id FROM hexis.memories WHERE key = v_key);
END $$;
COMMENT ON FUNCTION public.receive_message IS
    'Stores a message for the agent, and returns the id of its memory. One in the default scope brings the next beat forward. Options: id (a retry adds nothing, and returns NULL if the first was erased), sender, and channel and address (where a reply should go).';

CREATE OR REPLACE VIEW public.inbox AS
SELECT m.id, m.content, m.speaker AS sender, i.channel, i.address, m.created_at AS received_at, i.read_at,
       i.beat_id AS heartbeat_id, m.scope
FROM hexis.inbox AS i JOIN hexis.memories AS m ON m.key = i.memory_key
WHERE m.archived_at IS NULL;
COMMENT ON VIEW public.inbox IS 'What has been sent to the agent, and which beat read it. Add to it with receive_message.';
