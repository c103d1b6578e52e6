-- Scores from a cross-encoder, which reads a query and a passage together. hexisd's embed role runs it.

-- The model's logit for each passage, in order. A pair is cut to recall.deep_tokens, at the passage's end. It writes nothing.
-- If there are no scores within recall.deep_timeout_ms, it warns and returns NULL.
CREATE OR REPLACE FUNCTION hexis.cross_scores(p_query text, p_passages text[]) RETURNS real[]
LANGUAGE plpgsql AS $$
DECLARE
    c_lead    CONSTANT text := 'recall is not deep: ';
    v_began   timestamptz := clock_timestamp();
    v_timeout int := hexis.setting_number('recall.deep_timeout_ms');
    v_tokens  int := hexis.setting_number('recall.deep_tokens');
    v_length  int := 16 * v_tokens;  -- more characters than those tokens need
    v_scores  jsonb;
    v_hint    text;
BEGIN
    IF coalesce(cardinality(p_passages), 0) = 0 THEN
        RETURN '{}';
    ELSIF to_regnamespace('hexis_bridge') IS NULL THEN
        PERFORM hexis.warn_degraded(c_lead || 'this Postgres cannot call hexisd, as it lacks Hexis''s pgsql-http bridge',
                                    'Use the Postgres that `hexis up` or compose runs, or leave out deep.');
        RETURN NULL;
    END IF;
    v_scores := hexis.ask_embedder(jsonb_build_object(
        'role', 'pairs', 'model', hexis.setting_text('recall.deep_model'), 'tokens', v_tokens, 'query', left(p_query, v_length),
        'texts', ARRAY(SELECT left(coalesce(passage, ''), v_length) FROM unnest(p_passages) AS passage)), v_timeout) -> 'scores';
    IF (SELECT count(*) FROM jsonb_path_query(v_scores, 'strict $[*] ? (@.type() == "number")', silent => true)) <> cardinality(p_passages) THEN
        PERFORM hexis.fail('embedder_unavailable', 'the embedder gave no scores', 'Run `hexis doctor` to see why.');
    END IF;
    RETURN ARRAY(SELECT score::real FROM jsonb_array_elements(v_scores) AS score);
EXCEPTION WHEN SQLSTATE 'HX005' THEN
    GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
    IF clock_timestamp() - v_began >= v_timeout * interval '1 ms' THEN
        PERFORM hexis.warn_degraded(format('%sthe cross-encoder took more than %s ms', c_lead, v_timeout),
                                    'Ask again, as it may have been loading, or raise recall.deep_timeout_ms.');
    ELSE
        PERFORM hexis.warn_degraded(c_lead || SQLERRM, v_hint);
    END IF;
    RETURN NULL;
END $$;
