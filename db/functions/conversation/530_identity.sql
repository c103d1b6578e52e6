-- The character that `hexis init` gives the agent: worldview memories in the scope self, marked by their origin.
--
-- Running init again with the same character adds nothing. With another character it archives the beliefs that init
-- gave before, and leaves alone those that the agent has formed since, and those that the user added by themselves.

-- Makes p_beliefs, an array of {category, content, response_type}, the only current beliefs with this origin.
CREATE OR REPLACE FUNCTION hexis.replace_beliefs(p_origin text, p_beliefs jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_given  uuid[] := ARRAY(
        SELECT id FROM hexis.memories
        WHERE scope = 'self' AND type = 'worldview' AND metadata ->> 'origin' = p_origin AND archived_at IS NULL);
    v_kept   uuid[] := '{}';
    v_belief record;
    v_id     uuid;
BEGIN
    FOR v_belief IN SELECT * FROM jsonb_to_recordset(p_beliefs) AS (category text, content text, response_type text) LOOP
        -- Match old versions too, so that a belief which the agent has reworded is not added again.
        SELECT m.id INTO v_id
        FROM hexis.memories AS m
        WHERE m.id = ANY (v_given || v_kept) AND m.metadata ->> 'category' = v_belief.category
          AND v_belief.content IN (SELECT m.content UNION ALL SELECT content FROM hexis.versions WHERE memory_key = m.key);
        v_kept := v_kept || coalesce(v_id, public.create_worldview_memory(
            v_belief.content, v_belief.category, p_confidence => 0.9, p_stability => 0.9, p_importance => 0.9, p_origin => p_origin,
            p_response_type => v_belief.response_type));
    END LOOP;
    PERFORM public.forget(id) FROM unnest(v_given) AS id WHERE id <> ALL (v_kept);
END $$;

-- Adds those of p_beliefs that the agent does not hold already.
CREATE OR REPLACE FUNCTION hexis.add_beliefs(p_beliefs jsonb) RETURNS void
LANGUAGE sql AS $$
    SELECT public.create_worldview_memory(content, category, p_confidence => 0.9, p_stability => 0.9, p_importance => 0.9, p_origin => 'user',
                                          p_response_type => response_type)
    FROM (SELECT DISTINCT * FROM jsonb_to_recordset(p_beliefs) AS (category text, content text, response_type text)) AS given
    WHERE NOT EXISTS (
        SELECT FROM hexis.memories AS m
        WHERE scope = 'self' AND type = 'worldview' AND hexis.status(m, hexis.now()) = 'active' AND m.content = given.content
          AND metadata ->> 'category' = category AND metadata ->> 'response_type' IS NOT DISTINCT FROM response_type)
$$;

-- If p_beliefs is NULL, the present character is kept.
CREATE OR REPLACE FUNCTION hexis.set_identity(p_name text, p_user_name text, p_time_zone text, p_beliefs jsonb) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    -- Setting this locks its row, so two runs of init take turns.
    PERFORM public.set_config('agent.name', to_jsonb(hexis.check_text('the agent''s name', p_name, 200)));
    PERFORM hexis.check_size('the user''s name', octet_length(p_user_name), 200);
    PERFORM public.set_config('user.name', to_jsonb(p_user_name)), public.set_config('user.time_zone', to_jsonb(p_time_zone));
    PERFORM hexis.replace_beliefs('name', jsonb_build_array(jsonb_build_object(
        'category', 'identity', 'content', format('My name is %s.', p_name))));
    IF p_beliefs IS NOT NULL THEN
        PERFORM hexis.replace_beliefs('character', p_beliefs);
    END IF;
    PERFORM public.set_config('agent.is_configured', 'true'::jsonb);
END $$;

-- set_identity and add_beliefs, with what the user should be told: the statements that went, and the boundaries that stand.
CREATE OR REPLACE FUNCTION hexis.settle_identity(p_name text, p_user_name text, p_time_zone text, p_beliefs jsonb, p_additions jsonb) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    v_before bigint[] := ARRAY(
        SELECT key FROM hexis.memories WHERE scope = 'self' AND type = 'worldview' AND metadata ->> 'origin' = 'character' AND archived_at IS NULL);
BEGIN
    PERFORM hexis.set_identity(p_name, p_user_name, p_time_zone, p_beliefs);
    PERFORM hexis.add_beliefs(p_additions);
    RETURN jsonb_build_object(
        'archived', ARRAY(SELECT jsonb_build_object('id', id, 'content', content) FROM hexis.memories
                          WHERE key = ANY (v_before) AND archived_at IS NOT NULL ORDER BY key),
        'boundaries', ARRAY(SELECT jsonb_build_object('content', content, 'enforcement', hexis.enforcement(b)) FROM hexis.current_boundaries() AS b ORDER BY key));
END $$;

-- The character in a few lines, for the model that is asked to take it on.
CREATE OR REPLACE FUNCTION hexis.character_sketch(p_limit int) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT coalesce(CASE WHEN length(sketch) > p_limit THEN left(sketch, p_limit) || '… (cut short)' ELSE sketch END, '')
    FROM (SELECT string_agg('- ' || content, E'\n' ORDER BY key)
          FROM hexis.memories
          WHERE scope = 'self' AND type = 'worldview' AND archived_at IS NULL AND valid_until IS NULL
            AND metadata ->> 'category' IN ('identity', 'value', 'boundary')) AS lines (sketch)
$$;
