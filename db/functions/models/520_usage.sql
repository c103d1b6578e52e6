-- The tokens and cost of model calls, and the daily cap on heartbeat and background calls.
--
-- A call reserves its estimated tokens before it starts, and records the real count when it ends, so concurrent workers
-- cannot exceed the cap between them. A day starts at midnight in the user's time zone.

CREATE OR REPLACE FUNCTION hexis.day_start(p_days_ahead int DEFAULT 0) RETURNS timestamptz
LANGUAGE sql STABLE AS $$
    SELECT ((hexis.now() AT TIME ZONE zone)::date + p_days_ahead)::timestamp AT TIME ZONE zone
    FROM hexis.setting_text('user.time_zone') AS zone
$$;

CREATE OR REPLACE FUNCTION hexis.is_capped(p_purpose text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT p_purpose IN ('heartbeat', 'background') $$;

-- The tokens counted against today's cap, for one scope, or for all if p_scope is NULL.
CREATE OR REPLACE FUNCTION hexis.capped_tokens_today(p_scope text DEFAULT NULL) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT coalesce(sum(input_tokens + output_tokens), 0)
    FROM hexis.model_calls
    WHERE started_at >= (SELECT hexis.day_start()) AND hexis.is_capped(purpose) AND scope = coalesce(p_scope, scope)
$$;

-- Returns the call's id, or else why the cap forbids it and the seconds until the cap is renewed.
CREATE OR REPLACE FUNCTION hexis.begin_model_call(
    p_purpose       text,
    p_scope         text,
    p_model         hexis.chosen_model,
    p_input_tokens  bigint,
    p_output_tokens bigint,
    OUT call_id     bigint,
    OUT refusal     text,
    OUT retry_after float
)
LANGUAGE plpgsql AS $$
DECLARE
    v_cap    bigint := hexis.setting_number('llm.daily_token_cap');
    v_share  bigint := v_cap * hexis.setting_number('llm.daily_scope_share');
    v_wanted bigint := p_input_tokens + p_output_tokens;
BEGIN
    PERFORM hexis.check_name('scope', p_scope);
    IF hexis.is_capped(p_purpose) THEN
        PERFORM pg_advisory_xact_lock('hexis.model_calls'::regclass::int, 0);
        refusal := CASE
            WHEN hexis.capped_tokens_today() + v_wanted > v_cap
                THEN format('this call would take background work past its cap of %s tokens a day', v_cap)
            WHEN hexis.capped_tokens_today(p_scope) + v_wanted > v_share
                THEN format('this call would take scope %s past its share of the daily cap, %s tokens', hexis.shown(p_scope), v_share)
        END;
    END IF;
    IF refusal IS NOT NULL THEN
        retry_after := extract(epoch FROM hexis.day_start(1) - hexis.now());
        RETURN;
    END IF;
    INSERT INTO hexis.model_calls (purpose, scope, provider, model, input_tokens, output_tokens)
    VALUES (p_purpose, p_scope, p_model.provider, p_model.model, p_input_tokens, p_output_tokens)
    RETURNING id INTO call_id;
END $$;

-- Uses the provider's figure for the cost if it gave one, or else the configured prices. Without either, the cost is NULL.
CREATE OR REPLACE FUNCTION hexis.finish_model_call(
    p_call_id       bigint,
    p_model         hexis.chosen_model,
    p_outcome       text,
    p_input_tokens  bigint,
    p_output_tokens bigint,
    p_is_estimated  boolean,
    p_cost          float,
    p_cached_tokens bigint DEFAULT 0
) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_purpose text;
BEGIN
    IF p_cost IS NULL AND p_model.input_price + p_model.output_price > 0 THEN
        p_cost := ((p_input_tokens - p_cached_tokens) * p_model.input_price + p_output_tokens * p_model.output_price
                   + p_cached_tokens * coalesce(nullif(p_model.cached_input_price, 0), p_model.input_price)) / 1e6;
    END IF;
    UPDATE hexis.model_calls
    SET outcome = p_outcome, input_tokens = p_input_tokens, output_tokens = p_output_tokens,
        is_estimated = p_is_estimated, cost = p_cost, cached_tokens = p_cached_tokens
    WHERE id = p_call_id
    RETURNING purpose INTO v_purpose;

    -- A proxy's client may be refused over its own tools, which says nothing of the agent's.
    IF p_outcome = 'no_tools' AND v_purpose <> 'proxy' THEN
        p_model.supports_tools := false;
        p_model.context_window := 0;
        PERFORM hexis.describe_model(p_model);
    END IF;
END $$;

-- The last p_days of the user's days, today included, summed by purpose, scope, model or day.
CREATE OR REPLACE FUNCTION hexis.usage_report(p_days int, p_by text) RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    v_since timestamptz := hexis.day_start(1 - hexis.check_range('the number of days', p_days, 1, 36500)::int);
    v_zone  text := hexis.setting_text('user.time_zone');
BEGIN
    IF p_by <> ALL ('{purpose,scope,model,day}') THEN
        PERFORM hexis.fail('invalid', format('usage cannot be summed by %s', hexis.shown(p_by)),
                           'Choose one of: purpose, scope, model, day.');
    END IF;
    RETURN (
        WITH sums AS (
            SELECT name, count(*) AS calls, count(*) FILTER (WHERE outcome <> 'ok') AS failed,
                   coalesce(sum(input_tokens), 0) AS input_tokens, coalesce(sum(output_tokens), 0) AS output_tokens,
                   coalesce(sum(cached_tokens), 0) AS cached_tokens, coalesce(bool_or(is_estimated), false) AS estimated,
                   sum(cost) AS cost, count(*) FILTER (WHERE cost IS NULL AND input_tokens > 0) AS unpriced
            FROM hexis.model_calls,
                 LATERAL (SELECT CASE p_by
                     WHEN 'purpose' THEN purpose
                     WHEN 'scope' THEN scope
                     WHEN 'model' THEN format('%s (%s)', model, provider)
                     ELSE to_char(started_at AT TIME ZONE v_zone, 'YYYY-MM-DD')
                 END) AS named (name)
            WHERE started_at >= v_since
            GROUP BY ROLLUP (name)
        )
        SELECT jsonb_build_object(
            'rows', coalesce(jsonb_agg(sums ORDER BY name) FILTER (WHERE name IS NOT NULL), '[]'),
            'total', jsonb_agg(sums) FILTER (WHERE name IS NULL) -> 0,
            'capped_tokens_today', hexis.capped_tokens_today(), 'daily_token_cap', hexis.setting('llm.daily_token_cap'))
        FROM sums);
END $$;

CREATE OR REPLACE VIEW public.model_usage AS
SELECT id, started_at, purpose, scope, provider, model, outcome, input_tokens, output_tokens, is_estimated, cost, cached_tokens
FROM hexis.model_calls;
COMMENT ON VIEW public.model_usage IS
    'Every call to a language model, with its tokens and its cost in US dollars where that is known. `hexis usage` sums it.';
