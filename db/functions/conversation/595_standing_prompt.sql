-- The part of the agent's prompts that stays the same from call to call: its character, and its user's profile.

-- The character under headings. If it does not all fit, boundaries are the last thing to be left out.
CREATE OR REPLACE FUNCTION hexis.character_sections(p_tokens int, p_ids boolean, OUT text text, OUT ids uuid[])
LANGUAGE sql STABLE AS $$
    WITH headings (place, categories, heading) AS (VALUES
        (1, '{identity,self}'::text[], 'Who you are'), (2, '{value}', 'What you value'), (3, '{}', 'What you believe'),
        (4, '{boundary}', 'Your boundaries'), (5, '{voice}', 'How you sound (samples of your voice, which were never really said)')
    ), packed AS (
        SELECT id, number, coalesce((SELECT place FROM headings WHERE category = ANY (categories)), 3) AS place,
               hexis.entry_line(CASE WHEN p_ids THEN '#' || left(id::text, 8) END, content) AS line
        FROM hexis.pack_section('', hexis.identity_items(), p_tokens - 20, p_ids) AS section,
             ROWS FROM (jsonb_to_recordset(section.items) AS (id uuid, category text, content text)) WITH ORDINALITY AS item (id, category, content, number)
    )
    SELECT coalesce(string_agg(section, '' ORDER BY place), ''), ARRAY(SELECT id FROM packed)
    FROM (SELECT place, '## ' || heading || E'\n' || string_agg(line, '' ORDER BY number)
          FROM packed JOIN headings USING (place) GROUP BY place, heading) AS sections (place, section)
$$;

-- When the present stretch of a thread began: at its latest message that came after an hour's silence. A thread that is
-- never silent begins a new one every 500 messages.
CREATE OR REPLACE FUNCTION hexis.sitting_start(p_thread_key bigint) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT created_at FROM hexis.messages AS m
    WHERE thread_key = p_thread_key
      AND (seq % 500 = 1 OR (SELECT created_at FROM hexis.messages WHERE thread_key = p_thread_key AND seq = m.seq - 1) < created_at - interval '1 hour')
    ORDER BY seq DESC
    LIMIT 1
$$;

-- Maintenance brings a memory into the profile a moment after it is stored. A turn that begins sooner must know of it too,
-- so this reads the scope's newest memories at once. It waits only briefly for a pass that is under way.
CREATE OR REPLACE FUNCTION hexis.catch_up_profile(p_scope text) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '3s' SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    v_unread bigint[] := ARRAY(
        SELECT m.key
        FROM (SELECT memory_key FROM hexis.changes WHERE scope = p_scope ORDER BY scope DESC, key DESC LIMIT 40) AS newest
        JOIN hexis.memories AS m ON m.key = newest.memory_key
        WHERE hexis.is_personal(m) AND NOT EXISTS (SELECT FROM hexis.statements WHERE memory_key = m.key));
BEGIN
    IF v_unread <> '{}' THEN
        PERFORM pg_advisory_xact_lock(hexis.scope_lock(p_scope));
        PERFORM hexis.update_statements(ARRAY(
            SELECT key FROM hexis.memories AS m WHERE key = ANY (v_unread) AND hexis.is_organisable(m) FOR KEY SHARE SKIP LOCKED));
    END IF;
EXCEPTION WHEN lock_not_available THEN
    RETURN;  -- the turn goes on with the profile as it is
END $$;

-- A scope's profile in two parts. A change to the system message would cost the provider's cache of the whole history,
-- so what was stored during this sitting is kept apart, for the latest message. p_quoted are in the prompt already.
CREATE OR REPLACE FUNCTION hexis.chat_profile(
    p_thread text, p_scope text, p_tokens int, p_ids boolean, p_quoted uuid[], OUT settled text, OUT added text, OUT ids uuid[]
)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    v_tokens  int := least(p_tokens, hexis.setting_number('profile.max_tokens'));
    v_start   timestamptz := hexis.sitting_start(hexis.readable_thread(p_thread, p_scope));
    v_items   record;
    v_settled record;
    v_added   record;
BEGIN
    SELECT jsonb_agg(item ORDER BY number) FILTER (WHERE created_at < v_start) AS settled,
           jsonb_agg(item ORDER BY number) FILTER (WHERE created_at >= v_start AND id <> ALL (p_quoted)) AS added
    INTO v_items
    FROM jsonb_array_elements(hexis.profile_items(hexis.make_filter(ARRAY[p_scope]), 2 * v_tokens)) WITH ORDINALITY AS listed (item, number),
         LATERAL (SELECT id, created_at FROM hexis.memories WHERE id = (item ->> 'id')::uuid LIMIT 1) AS m;
    v_settled := hexis.pack_section('Profile', v_items.settled, v_tokens, p_ids);
    v_added := hexis.pack_section('New in the profile', v_items.added, v_tokens, p_ids, v_settled.items);
    settled := v_settled.text;
    added := v_added.text;
    ids := ARRAY(SELECT DISTINCT (item ->> 'id')::uuid FROM jsonb_array_elements(v_settled.items || v_added.items) AS item);
END $$;
