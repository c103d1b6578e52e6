-- Which model serves each purpose: chat, heartbeat or background.
--
-- The settings llm.PURPOSE.* name it. A purpose with no model of its own uses chat's, and one with no provider of its
-- own uses chat's endpoint. hexis.models has what was found by trying a model: its window, whether it can call tools,
-- and its quirks.

CREATE OR REPLACE FUNCTION hexis.model_setting(p_purpose text, p_name text) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT hexis.setting_text(format('llm.%s.%s', p_purpose, p_name)) $$;

-- NULL while no model has been chosen. It is PL/pgSQL because every model call asks, and Postgres 17 would plan a
-- function in plain SQL again each time.
CREATE OR REPLACE FUNCTION hexis.model_for(p_purpose text) RETURNS hexis.chosen_model
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_named_by  text := CASE WHEN hexis.model_setting(p_purpose, 'model') = '' THEN 'chat' ELSE p_purpose END;
    v_served_by text := CASE WHEN hexis.model_setting(v_named_by, 'provider') = '' THEN 'chat' ELSE v_named_by END;
BEGIN
    RETURN (
        SELECT ROW(chosen.*,
                   coalesce(nullif(hexis.model_setting(v_named_by, 'context_window')::int, 0), tried.context_window, 4096),
                   coalesce(tried.supports_tools, true), hexis.model_setting(v_named_by, 'input_price')::float,
                   hexis.model_setting(v_named_by, 'output_price')::float,
                   hexis.model_setting(v_named_by, 'cached_input_price')::float)::hexis.chosen_model
        FROM (SELECT hexis.model_setting(v_served_by, 'provider'), rtrim(hexis.model_setting(v_served_by, 'base_url'), '/'),
                     hexis.model_setting(v_named_by, 'model'), hexis.model_setting(v_served_by, 'api_key_env')
        ) AS chosen (provider, base_url, model, api_key_env)
        LEFT JOIN hexis.models AS tried USING (provider, base_url, model)
        WHERE provider <> '' AND model <> '');
END $$;

-- Reads a model as Go sends it.
CREATE OR REPLACE FUNCTION hexis.to_model(p_model jsonb) RETURNS hexis.chosen_model
LANGUAGE plpgsql AS $$
DECLARE
    v_model hexis.chosen_model := jsonb_populate_record(NULL::hexis.chosen_model, p_model);
BEGIN
    PERFORM hexis.check_name('provider', v_model.provider), hexis.check_name('model', v_model.model);
    v_model.base_url := rtrim(coalesce(v_model.base_url, ''), '/');
    PERFORM hexis.check_endpoint(to_jsonb(v_model.base_url));
    RETURN v_model;
END $$;

-- Records a model's window and its support for tools. A window of 0 means unknown, and keeps the recorded one.
CREATE OR REPLACE FUNCTION hexis.describe_model(p_model hexis.chosen_model) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hexis.models AS known (provider, base_url, model, context_window, supports_tools)
    VALUES (p_model.provider, p_model.base_url, p_model.model, nullif(p_model.context_window, 0), p_model.supports_tools)
    ON CONFLICT (provider, base_url, model) DO UPDATE
    SET context_window = coalesce(excluded.context_window, known.context_window), supports_tools = excluded.supports_tools
$$;

-- The ways in which a model must be called, as internal/llm has learned them from its refusals.
CREATE OR REPLACE FUNCTION hexis.model_quirks(p_model hexis.chosen_model) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce((SELECT quirks FROM hexis.models WHERE (provider, base_url, model) = (p_model.provider, p_model.base_url, p_model.model)), '{}')
$$;

-- Records what a call has shown. A window of 0 keeps the recorded one.
CREATE OR REPLACE FUNCTION hexis.learn_of_model(p_model hexis.chosen_model, p_quirks jsonb, p_window int) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hexis.models AS known (provider, base_url, model, context_window, supports_tools, quirks)
    VALUES (p_model.provider, p_model.base_url, p_model.model, nullif(p_window, 0), true, p_quirks)
    ON CONFLICT (provider, base_url, model) DO UPDATE
    SET context_window = coalesce(excluded.context_window, known.context_window), quirks = excluded.quirks
$$;

-- Sets a purpose's model. A window that differs from the recorded one is the user's override, and is kept as a setting.
CREATE OR REPLACE FUNCTION hexis.choose_model(p_purpose text, p_model hexis.chosen_model) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_prefix text := format('llm.%s.', p_purpose);
    v_before hexis.chosen_model := hexis.model_for(p_purpose);
    v_wanted int := hexis.check_range('the window', p_model.context_window, 1024, 1e8);
BEGIN
    PERFORM public.set_config(v_prefix || name, to_jsonb(p_model) -> name)
    FROM unnest('{provider,base_url,model,api_key_env}'::text[]) AS name;

    p_model.context_window := coalesce((
        SELECT context_window FROM hexis.models WHERE (provider, base_url, model) = (p_model.provider, p_model.base_url, p_model.model)
    ), v_wanted);
    PERFORM hexis.describe_model(p_model),
            public.set_config(v_prefix || 'context_window', to_jsonb(nullif(v_wanted, p_model.context_window)));

    IF (v_before.provider, v_before.model) IS DISTINCT FROM (p_model.provider, p_model.model) THEN
        PERFORM public.set_config(v_prefix || name, NULL) FROM unnest('{input_price,output_price,cached_input_price}'::text[]) AS name;
    END IF;
END $$;
