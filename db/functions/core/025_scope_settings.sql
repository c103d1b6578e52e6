-- Settings that a scope may have for itself, in place of the brain's.

CREATE OR REPLACE FUNCTION hexis.check_scope_setting(p_key text) RETURNS hexis.settings
LANGUAGE plpgsql STABLE AS $$
BEGIN
    PERFORM hexis.setting(p_key);
    IF p_key NOT IN ('user.time_zone', 'search.language') THEN
        PERFORM hexis.fail('invalid', format('%s is a setting of the whole brain', p_key),
                           'Leave out the scope. Only user.time_zone and search.language can differ between scopes.');
    END IF;
    RETURN (SELECT s FROM hexis.settings AS s WHERE key = p_key);
END $$;

CREATE OR REPLACE FUNCTION hexis.scope_setting(p_scope text, p_key text) RETURNS jsonb
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN coalesce((SELECT value FROM hexis.scope_settings WHERE scope = p_scope COLLATE "C" AND key = p_key COLLATE "default"), hexis.setting(p_key));
END $$;

CREATE OR REPLACE FUNCTION hexis.time_zone(p_scope text) RETURNS text
LANGUAGE sql STABLE AS $$ SELECT hexis.scope_setting(p_scope, 'user.time_zone') #>> '{}' $$;

-- The scope whose time applies to a request over several: the first, by name, that has a time zone of its own.
CREATE OR REPLACE FUNCTION hexis.leading_scope(p_scopes text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN cardinality(p_scopes) = 1 THEN p_scopes[1]
                ELSE (SELECT min(scope) FROM hexis.scope_settings WHERE scope = ANY (p_scopes COLLATE "C") AND key = 'user.time_zone') END;
END $$;

CREATE OR REPLACE FUNCTION public.set_scope_config(p_scope text, p_key text, p_value jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_scope   text COLLATE "C" := hexis.check_writable(p_scope);
    v_setting hexis.settings := hexis.check_scope_setting(p_key COLLATE "default");
    v_before  text := hexis.scope_setting(v_scope, v_setting.key) #>> '{}';
BEGIN
    IF p_value <> 'null' THEN
        PERFORM hexis.check_setting(v_setting, p_value),
                CASE v_setting.key WHEN 'user.time_zone' THEN hexis.check_time_zone(p_value) ELSE hexis.check_language(p_value) END;
        INSERT INTO hexis.scope_settings (scope, key, value) VALUES (v_scope, v_setting.key, p_value)
        ON CONFLICT (scope, key) DO UPDATE SET value = excluded.value;
    ELSE
        DELETE FROM hexis.scope_settings WHERE scope = v_scope AND key = v_setting.key;
    END IF;
    PERFORM CASE v_setting.key WHEN 'user.time_zone' THEN hexis.redate_statements(v_scope) ELSE hexis.queue_scope_terms(v_scope, v_before) END;
END $$;
COMMENT ON FUNCTION public.set_scope_config IS
    'Gives a scope its own value for a setting, which only user.time_zone and search.language allow. NULL makes it follow the brain''s again. After a change of language, maintenance indexes the scope again, and it can be searched meanwhile.';

CREATE OR REPLACE FUNCTION public.get_scope_config(p_scope text, p_key text) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT hexis.scope_setting((hexis.check_readable(ARRAY[p_scope]))[1], (hexis.check_scope_setting(p_key COLLATE "default")).key)
$$;
COMMENT ON FUNCTION public.get_scope_config IS 'Returns a setting''s value in a scope: its own, or else the brain''s. Only user.time_zone and search.language can differ between scopes.';
