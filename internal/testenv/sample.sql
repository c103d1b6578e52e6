-- A small life with a row in every table, for the tests of export and of upgrades. A new table needs a row here.
-- It goes through the functions that the product calls, with the model's part written out.
-- Each heading begins a transaction.

SELECT hexis.set_identity('Iris', 'Ana', 'Europe/Lisbon', '[
    {"category": "value", "content": "I tell the truth, kindly."},
    {"category": "boundary", "content": "I do not share secrets.", "response_type": "refuse"}]'),
       set_config('recall.weight_graph', '0.3'::jsonb), set_config('heartbeat.interval_minutes', '90'::jsonb);

SELECT hexis.choose_model('chat', chosen), hexis.record_consent(chosen, 'Will you?', 'consent', 'sample', 'Gladly.', '{I chose to be Iris.}'),
       hexis.begin_model_call('chat', 'default', chosen, 100, 10)
FROM hexis.to_model('{"provider": "custom", "base_url": "http://127.0.0.1:9/v1", "model": "sample", "api_key_env": "SAMPLE_KEY",
                      "context_window": 8192, "supports_tools": true}') AS chosen;

-- Memories
DO $$
DECLARE
    v_tea  uuid := remember('Ana drinks black tea', p_occurred_at => '2024-01-05Z', p_external_id => 'note-1', p_source => '{"ref": "diary"}',
                            p_metadata => '{"topic": "drink", "unset": null, "big": 12345678901234567890.10}', p_options => '{"concepts": ["Tea"]}');
    v_rain uuid := create_episodic_memory(E'It rained "hard" on\tTuesday \\ 雨 🌧\nand all night', p_event_time => '2024-03-05Z');
    v_leak uuid := create_episodic_memory('The roof leaked', p_event_time => '2024-03-06Z');
    v_how  uuid := create_procedural_memory('Patch a roof with tar', '["dry it", "spread tar"]');
    v_goal uuid := create_goal('Mend the house', 'Before winter', 'user_request', 'active', p_due_at => '2124-11-01Z');
BEGIN
    v_tea := revise(v_tea, 'Ana drinks green tea', 'misheard');
    PERFORM add_memory_evidence(v_tea, 'supports', '{"ref": "receipt", "trust": 0.9}', 'She bought sencha'),
            remember('Ana keeps bees', p_occurred_at => '2024-01-01Z'), remember('Ana keeps bees', p_speaker => 'Ben'),
            remember('Ana works at Acme', p_slot => 'employer', p_occurred_at => '2020-01-01Z'),
            remember('Ana works at Globex', p_slot => 'employer', p_occurred_at => '2023-01-01Z'),
            remember('The roof is weak', p_options => jsonb_build_object('derived_from', ARRAY[v_leak])),
            create_memory_relationship(v_rain, v_leak, 'CAUSES', '{"strength": 0.9}'), link_memory_to_concept(v_leak, 'House', 0.7),
            record_procedure_outcome(v_how, true), create_strategic_memory('Small repairs prevent large ones', 'act early', 0.7),
            forget(remember('Ana once smoked')), add_to_working_memory('The kettle is on', '99 years', p_promote_to_long_term => true),
            add_goal_progress(create_goal('Buy tar', p_parent_id => v_goal), 'Found a shop'), change_goal_priority(v_goal, 'queued', 'No rush'),
            set_file_summary('hive.go', 'Weighs the hives', 'abc123', '{weighHive}', 'project:garden'),
            hexis.store_summary('default', 'Rain came through the roof', ARRAY[v_rain, v_leak]),
            create_reminder('Check the roof', '2124-01-03 09:00Z', p_options => jsonb_build_object('weekdays', '{mon,thu}'::text[], 'cites', ARRAY[v_leak])),
            create_reminder('Review the year', '2124-12-30 09:00Z', p_options => '{"task": true, "every": "year"}');
END $$;

-- What users decided about Hexis's guesses
DO $$
DECLARE
    v_car uuid := remember('Ana drives a Volvo', p_occurred_at => '2022-02-01Z');
    v_van uuid := remember('Ana bought a van from Rui Matos', p_occurred_at => '2024-02-01Z');
BEGIN
    PERFORM supersede(v_car, v_van), unsupersede(v_car), set_profile_entry(v_car, 'pin'), set_profile_entry(v_van, 'drop'),
            remember('I live in Porto', p_scope => 'ben', p_occurred_at => '2023-05-01Z'),
            remember('I moved to Madrid yesterday', p_scope => 'ben', p_occurred_at => '2024-05-01Z'),
            set_scope_config('ben', 'user.time_zone', '"Europe/Madrid"');
END $$;

-- Conversations, one of them long enough for summaries of summaries
DO $$
DECLARE
    v_cites jsonb := (SELECT jsonb_agg(jsonb_build_object('id', id, 'score', 0.8, 'why', '{"keyword": 1}'::jsonb)) FROM memories WHERE content = 'Ana keeps bees');
    v_token uuid := begin_turn('chat');
BEGIN
    PERFORM append_message('chat', 'user', 'What do I keep?', p_options => '{"idempotency_key": "k1", "speaker": "Ana", "metadata": {"via": "test"}}');
    PERFORM append_message('chat', 'assistant', '', p_options => '{"tool_calls": [{"id": "c1", "name": "recall", "arguments": "{}"}]}');
    PERFORM append_message('chat', 'tool', 'Ana keeps bees', p_options => jsonb_build_object('tool_call_id', 'c1', 'cites', v_cites));
    PERFORM append_message('chat', 'assistant', 'You keep bees.', p_options => jsonb_build_object('cites', v_cites));
    PERFORM append_message('chat', 'user', 'My door code is 4821');
    PERFORM forget(memory_id, true) FROM messages WHERE thread = 'chat' AND seq = 5;
    PERFORM end_turn('chat', 'default', v_token);
    UPDATE hexis.threads SET chatted_at = chatted_at - interval '1 hour';

    FOR v_turn IN 1..6 LOOP
        PERFORM append_message('trip', 'user', format('On day %s we walk to %s.', v_turn, ('{Sintra,Porto,Faro,Braga,Evora,Tomar}'::text[])[v_turn]), 'ben');
        PERFORM append_message('trip', 'assistant', format('Noted, stage %s.', v_turn), 'ben');
    END LOOP;
    PERFORM compact_messages('trip', 1, 4, 'ben');
    PERFORM compact_messages('trip', 5, 8, 'ben');
    PERFORM compact_messages('trip', 1, 10, 'ben');
    PERFORM pin_messages('trip', 11, 11, 'ben');
    PERFORM append_messages('agent', '[
        {"role": "developer", "content": "Be brief."},
        {"type": "reasoning", "id": "rs_1", "summary": []},
        {"type": "function_call", "call_id": "a", "name": "map", "arguments": "{}"},
        {"type": "function_call", "call_id": "b", "name": "map", "arguments": "{}"},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": "north"}, {"type": "tool_result", "tool_use_id": "b"}]},
        {"type": "function_call_output", "call_id": "late", "output": "south"}]', 'ben');
    PERFORM hexis.word_summary(key, edition, 'They plan to reach Sintra, then Porto.') FROM hexis.summaries WHERE last_seq = 4;
    PERFORM hexis.append_proxied('proxy-1', 'ben', 'user', 'Hello from an app', '{}', md5('history')::uuid, md5('reply')::uuid, false);
END $$;

-- A document, read twice, with one chunk superseded and one erased
SELECT add_chunks('/notes/bees.md', begin_document('/notes/bees.md'), '[
    {"position": 1, "content": "Hives face south."}, {"position": 2, "content": "Feed them in March."},
    {"position": 3, "content": "The shed key is under the pot."}]');
SELECT finish_document('/notes/bees.md', 1, 'first');
SELECT add_chunks('/notes/bees.md', begin_document('/notes/bees.md'), '[
    {"position": 1, "content": "Hives face south."}, {"position": 2, "content": "Feed them in April."},
    {"position": 3, "content": "The shed key is under the pot."}]');
SELECT finish_document('/notes/bees.md', 2, 'second');
SELECT forget(id, true) FROM memories WHERE content LIKE 'The shed key%';

-- A beat, and mail
DO $$
DECLARE
    v_beat     bigint;
    v_evidence uuid[] := ARRAY(SELECT id FROM memories WHERE content = 'Ana drinks green tea');
BEGIN
    PERFORM receive_message('Are you there?'), register_channel('telegram');
    v_beat := hexis.open_beat('deciding');
    PERFORM hexis.record_reply(v_beat, 'Honesty served me well.', 'reflect', '{"insight": "Ana likes plain talk over green tea"}', '[]');
    PERFORM hexis.reflect('Ana likes plain talk over green tea', id, v_evidence) FROM memories WHERE content LIKE 'I tell the truth%';
    PERFORM hexis.record_action(v_beat, NULL, false, 'done', '{}', NULL, v_evidence);
    PERFORM hexis.post_message('outreach', 'How is the roof?', p_beat_id => v_beat);
    PERFORM hexis.end_beat(v_beat, 'done', 'A quiet hour.');
END $$;

-- A role belongs to the server, and not to the brain, so this one need not exist
INSERT INTO hexis.role_scopes VALUES ('ana', 'default', true);

-- What is under way
INSERT INTO hexis.replays VALUES (gen_random_uuid(), gen_random_uuid(), hexis.now(), NULL, '{"seqs": [1]}');
SELECT hexis.hold_channel('telegram', gen_random_uuid(), '1 second'), hexis.hear('telegram', '1', '42', NULL, 'Ana', 'Good morning');
SELECT pause_heartbeat('Resting.'), hexis.schedule_job('maintenance', '1 hour');

-- Vectors, made up from each memory's words, and what maintenance derives from them
INSERT INTO hexis.vectors (memory_key, space_id, window_index, embedding)
SELECT m.key, space.id, 0, l2_normalize(ARRAY(SELECT 0.01 + (n = ANY (places))::int FROM generate_series(1, space.dimension) AS n)::halfvec)
FROM hexis.memories AS m, hexis.active_space() AS space,
     LATERAL (SELECT array_agg(get_byte(hexis.text_hash(word), 0)) FROM hexis.words(m.content) AS word) AS hashed (places)
ON CONFLICT DO NOTHING;
DELETE FROM hexis.jobs WHERE kind = 'embed';
INSERT INTO hexis.matter_vectors SELECT space_id, 'drink', embedding FROM hexis.vectors ORDER BY memory_key LIMIT 1;
SELECT hexis.cache_embedding(space_id, 'query', hexis.text_hash('a question'), embedding) FROM hexis.vectors ORDER BY memory_key LIMIT 1;
SELECT run_subconscious_maintenance();
SELECT remember('A swarm left the north hive', 'episodic');  -- which still awaits both
INSERT INTO hexis.stale_terms SELECT max(key), 'default', 'english' FROM hexis.memories;
