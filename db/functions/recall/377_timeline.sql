-- What was said of one matter or name, in order of time.

-- The memories that recall finds for a matter, superseded ones included, and the other values of the best of them.
CREATE OR REPLACE FUNCTION hexis.keys_on_matter(p_query text, p_filter hexis.recall_filter, p_options jsonb, p_limit int) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    c_best    CONSTANT int := 3;
    v_space   hexis.spaces := hexis.active_space();
    v_vector  halfvec := hexis.query_vector(p_query, v_space, p_options, p_filter.scopes);
    v_pending hexis.similarities := CASE WHEN v_vector IS NOT NULL THEN
        hexis.score_pending(v_space, v_vector, p_filter, hexis.setting_number('recall.embedder_timeout_ms')::int) END;
    v_keys    bigint[] := ARRAY(
        SELECT memory_key
        FROM (SELECT *, max(score) OVER () AS best FROM hexis.rank(p_query, v_space, v_vector, v_pending, p_filter, p_limit)) AS hit
        WHERE hexis.own_score(score, why) >= greatest(0.6 * best, 0.15) OR why ? 'replaced_by' AND score >= best / 2
        ORDER BY score DESC);
BEGIN
    RETURN v_keys || ARRAY(
        SELECT unnest(hexis.likely_successors(best, p_filter)) FROM unnest(v_keys[:c_best]) AS best
        UNION SELECT old_key FROM hexis.replacements WHERE new_key = ANY (v_keys[:c_best]) AND hexis.likelihood(support) >= 0.35
        UNION SELECT to_key FROM hexis.edges WHERE from_key = ANY (v_keys[:c_best]) AND type = 'SUPERSEDES'
        UNION SELECT line.key FROM hexis.memories AS m,
                     LATERAL (SELECT key FROM hexis.memories WHERE scope = m.scope AND slot = m.slot ORDER BY valid_from DESC LIMIT p_limit) AS line
              WHERE m.key = ANY (v_keys[:c_best]));
END $$;

CREATE OR REPLACE FUNCTION public.timeline(p_query text, p_scope text DEFAULT 'default', p_options jsonb DEFAULT '{}')
RETURNS TABLE (memory_id uuid, content text, speaker text, occurred_at timestamptz, happened text, status text, replaced_by uuid[])
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    v_options jsonb := hexis.check_keys('options', p_options, '{
        "query_vector": "any", "query_space": "number", "keyword_only": "boolean", "limit": "number", "since": "string", "until": "string"}');
    v_scope   text COLLATE "default" := coalesce(p_scope, 'default');
    v_query   text COLLATE "default" := hexis.check_text('the query', p_query);
    v_filter  hexis.recall_filter := hexis.make_filter(ARRAY[v_scope], p_options => v_options);
    v_limit   int := hexis.check_range('limit', coalesce((v_options -> 'limit')::float, 50), 1, 1000);
    v_zone    text := hexis.time_zone(v_scope);
    v_concept bigint := hexis.concept_called(v_scope, left(v_query, 256));
    v_words   hexis.keyword_query;
    v_keys    bigint[];
BEGIN
    v_filter.with_superseded := true;
    IF v_concept IS NULL THEN
        v_keys := hexis.keys_on_matter(v_query, v_filter, v_options, v_limit);
    ELSE
        v_words := hexis.parse_keywords(v_query, v_filter.scopes);
        -- The agent's replies and documents have no names linked, and nor has what was written a moment ago.
        v_keys := ARRAY(SELECT memory_key FROM hexis.concept_links WHERE concept_key = v_concept ORDER BY memory_key DESC LIMIT 10000) || ARRAY(
            SELECT key FROM hexis.keyword_scores(v_words, hexis.search_keywords(v_words, v_filter, NULL, v_limit)) WHERE coverage > 0.99);
    END IF;

    RETURN QUERY
    SELECT m.id, m.content, m.speaker, m.said_at,
           hexis.shown_days((SELECT s.happened FROM hexis.statements AS s WHERE memory_key = m.key), m.occurred_at, v_zone),
           CASE WHEN m.valid_until <= v_filter.now THEN 'superseded'
                WHEN later <> '{}' OR m.said_at < m.shown_at THEN 'outdated' ELSE 'current' END,
           hexis.ids_of(later)
    FROM (
        -- A fact that became true again is listed at both times.
        SELECT m.*, said_at, shown_at
        FROM hexis.memories AS m, hexis.shown_time(m, v_filter) AS shown_at, LATERAL (SELECT m.occurred_at UNION SELECT shown_at) AS said (said_at)
        WHERE m.key = ANY (v_keys) AND hexis.is_eligible(m, v_filter)
        ORDER BY said_at DESC, m.key DESC
        LIMIT v_limit
    ) AS m, hexis.likely_successors(m.key, v_filter) AS later
    ORDER BY m.said_at, m.key;
END $$;
COMMENT ON FUNCTION public.timeline IS
    'Lists what was said of one matter or name, oldest first, superseded memories included. status is current, superseded, or outdated for a guess, with replaced_by. happened is the day that the memory tells of, if that is not when it was said. Options: limit (the latest 50 by default), since, until, query_vector, query_space, keyword_only.';
