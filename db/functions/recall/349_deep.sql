-- The option deep: a cross-encoder reads the query together with each of the best candidates, and its opinion becomes a factor.

-- What the cross-encoder is shown of a memory: its file's name and headings, or else the end of the turn before it, and the
-- part that matches the query.
CREATE OR REPLACE FUNCTION hexis.passage(p_key bigint, p_terms text[], p_filter hexis.recall_filter) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_tokens  CONSTANT int := 70;
    c_context CONSTANT int := 100;  -- characters
    v_memory  hexis.memories := (SELECT m FROM hexis.memories AS m WHERE key = p_key);
BEGIN
    IF hexis.estimate_tokens(v_memory.content) > c_tokens OR v_memory.source ? 'searched_with' THEN
        RETURN concat_ws(' ', left(v_memory.source ->> 'searched_with', c_context),
                         hexis.searchable_text(v_memory.speaker, hexis.excerpt(left(v_memory.content, 8000), p_terms, c_tokens)));
    END IF;
    RETURN concat_ws(' ', (
        SELECT CASE WHEN NOT hexis.is_context(t, v_memory) OR NOT hexis.is_eligible(t, p_filter) THEN NULL
                    WHEN length(t.content) <= c_context THEN t.content
                    ELSE regexp_replace(right(t.content, c_context), '^\S{1,20}\s', '') END
        FROM hexis.memories AS t
        WHERE t.scope = v_memory.scope AND t.thread = v_memory.thread AND (t.occurred_at, t.key) < (v_memory.occurred_at, p_key)
        ORDER BY t.occurred_at DESC, t.key DESC LIMIT 1), hexis.searchable_text(v_memory.speaker, v_memory.content));
END $$;

-- The candidates in their new order, or as they were if the cross-encoder gives no answer. Those that it has not read stay behind the rest.
CREATE OR REPLACE FUNCTION hexis.deepen(
    p_query text, p_ranked hexis.candidate[], p_terms text[], p_filter hexis.recall_filter, p_weight float
) RETURNS hexis.candidate[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_count  int := hexis.setting_number('recall.deep_candidates');
    v_deep   int := array_position(hexis.factor_names(), 'deep');
    v_logits real[] := hexis.cross_scores(p_query, ARRAY(SELECT hexis.passage(key, p_terms, p_filter) FROM unnest(p_ranked[:v_count])));
    v_best   real := (SELECT max(logit) FROM unnest(v_logits) AS logit);
    v_worst  real := (SELECT min(logit) FROM unnest(v_logits) AS logit);
    v_one    hexis.candidate;
BEGIN
    IF v_logits IS NULL THEN
        RETURN p_ranked;
    END IF;
    FOR i IN 1 .. cardinality(p_ranked) LOOP
        v_one := p_ranked[i];
        v_one.factors[v_deep] := exp(p_weight * (coalesce(v_logits[i], v_worst) - v_best));
        v_one.fit := v_one.fit * v_one.factors[v_deep];
        v_one.merit := v_one.merit * v_one.factors[v_deep];
        p_ranked[i] := v_one;
    END LOOP;
    RETURN ARRAY(SELECT c FROM unnest(p_ranked) AS c ORDER BY merit DESC, similarity DESC, key DESC);
END $$;
