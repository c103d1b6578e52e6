-- Recall as callers see it. It checks the request, gets the query's vector if it can, and calls the ranker.
-- It takes no row locks and stores nothing but the query's vector, so it runs read-only and waits for nobody.

-- A month, or a date or time with no offset, is read in the scopes' time zone. Any other time that Postgres reads is taken too.
CREATE OR REPLACE FUNCTION hexis.option_time(p_options jsonb, p_key text, p_scopes text[]) RETURNS timestamptz
LANGUAGE plpgsql AS $$
DECLARE
    v_text text := p_options ->> p_key;
BEGIN
    IF v_text IS NULL THEN
        RETURN NULL;
    ELSIF v_text !~ '^\d{4}-\d\d$' THEN
        PERFORM hexis.check_literal(p_key || ' in options', p_options -> p_key, 'time');
        IF v_text !~ '^[-\d]{10}([T ]\d\d:[\d:.]+)?$' THEN
            RETURN hexis.check_time(p_key, v_text::timestamptz);
        END IF;
    END IF;
    RETURN CASE p_key WHEN 'as_of' THEN hexis.user_as_of(v_text, hexis.leading_scope(p_scopes))
                      ELSE hexis.user_time(v_text, hexis.leading_scope(p_scopes)) END;
END $$;

CREATE OR REPLACE FUNCTION hexis.make_filter(
    p_scopes text[], p_types memory_type[] DEFAULT NULL, p_metadata jsonb DEFAULT NULL, p_as_of timestamptz DEFAULT NULL,
    p_options jsonb DEFAULT '{}'
) RETURNS hexis.recall_filter
LANGUAGE plpgsql AS $$
DECLARE
    v_scopes text[] := hexis.check_readable(p_scopes);
    v_since  timestamptz;
    v_until  timestamptz;
    v_where  jsonpath;
BEGIN
    p_metadata := hexis.check_object('filter', p_metadata);
    IF p_options ? 'where' THEN
        v_where := hexis.compile_where(p_options -> 'where');
        p_metadata := hexis.required_values(p_options -> 'where') || p_metadata;
    END IF;
    IF p_options ?| '{as_of, since, until}' THEN
        IF p_as_of IS NOT NULL AND p_options ? 'as_of' THEN
            PERFORM hexis.fail('invalid', 'as-of is given twice', 'Give either p_as_of or the option as_of.');
        END IF;
        p_as_of := coalesce(p_as_of, hexis.option_time(p_options, 'as_of', v_scopes));
        v_since := hexis.option_time(p_options, 'since', v_scopes);
        v_until := hexis.option_time(p_options, 'until', v_scopes);
        IF v_since > v_until THEN
            PERFORM hexis.fail('invalid', 'since is later than until', 'Give the earlier time as since.');
        END IF;
    END IF;
    RETURN ROW(
        v_scopes, nullif(p_types, '{}'), nullif(p_metadata, '{}'),
        p_options ->> 'thread', nullif(hexis.check_range('min_importance', coalesce((p_options -> 'min_importance')::float, 0), 0, 1), 0),
        CASE WHEN p_options ? 'exclude' THEN ARRAY(SELECT id::uuid FROM jsonb_array_elements_text(p_options -> 'exclude') AS id WHERE id IS NOT NULL) END,
        coalesce((p_options -> 'working')::boolean, false), hexis.check_time('as_of', p_as_of), hexis.now(), v_since, v_until, false, v_where,
        CASE WHEN p_options ? 'where_fields' THEN hexis.compile_where(p_options -> 'where_fields') END
    )::hexis.recall_filter;
END $$;

-- The vector to search with, honouring the options query_vector, query_space and keyword_only. NULL means keywords
-- alone, and comes with a warning unless that was asked for.
CREATE OR REPLACE FUNCTION hexis.query_vector(p_query text, p_space hexis.spaces, p_options jsonb, p_scopes text[] DEFAULT NULL) RETURNS halfvec
LANGUAGE plpgsql AS $$
DECLARE
    v_hint text;
BEGIN
    IF (p_options -> 'keyword_only')::boolean THEN
        RETURN NULL;
    ELSIF (p_options -> 'query_space')::numeric <> p_space.id THEN
        PERFORM hexis.warn_degraded('recall is degraded to keywords: the query''s vector is not of the embedding model now in use',
                                    'The model has changed. Embed the query again.');
        RETURN NULL;
    ELSIF p_options ? 'query_vector' THEN
        RETURN hexis.to_vector(p_options -> 'query_vector', p_space);
    ELSIF hexis.setting_text('embedding.provider') = 'off' THEN
        RETURN NULL;
    END IF;
    RETURN (hexis.embed(p_space, 'query', ARRAY[hexis.without_speakers(left(p_query, 8000), p_scopes)],
                        hexis.setting_number('recall.embedder_timeout_ms')::int))[1];
EXCEPTION WHEN SQLSTATE 'HX005' THEN
    GET STACKED DIAGNOSTICS v_hint = PG_EXCEPTION_HINT;
    PERFORM hexis.warn_degraded('recall is degraded to keywords: ' || SQLERRM, v_hint);
    RETURN NULL;
END $$;

CREATE OR REPLACE FUNCTION hexis.recall_options() RETURNS jsonb
LANGUAGE sql IMMUTABLE AS $$
    SELECT '{
        "query_vector": "any", "query_space": "number", "keyword_only": "boolean", "min_score": "number",
        "min_importance": "number", "thread": "string", "exclude": "ids", "working": "boolean", "deep": "boolean",
        "as_of": "string", "since": "string", "until": "string", "where": "object", "where_fields": "object"}'::jsonb
$$;

-- Sequential scans are off because plans are cached: one that was made for a new, empty table would still be used
-- after the table had grown.
CREATE OR REPLACE FUNCTION public.recall(
    p_query        text,
    p_limit        int DEFAULT 10,
    p_scopes       text[] DEFAULT '{default}',
    p_types        memory_type[] DEFAULT NULL,
    p_filter       jsonb DEFAULT NULL,
    p_as_of        timestamptz DEFAULT NULL,
    p_token_budget int DEFAULT NULL,
    p_options      jsonb DEFAULT '{}'
) RETURNS TABLE (
    memory_id uuid, content text, memory_type memory_type, score float, source text,
    speaker text, occurred_at timestamptz, metadata jsonb, why jsonb
)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    v_began     timestamptz := clock_timestamp();
    v_options   jsonb := hexis.check_keys('options', p_options, hexis.recall_options());
    v_filter    hexis.recall_filter := hexis.make_filter(coalesce(p_scopes, '{default}'), p_types, p_filter, p_as_of, v_options);
    v_limit     int := hexis.check_range('limit', coalesce(p_limit, 10), 0, 1000);
    v_min_score float := hexis.check_range('min_score', coalesce((v_options -> 'min_score')::float, 0), 0, 1);
    v_budget    int := hexis.check_range('token_budget', coalesce(p_token_budget, 2147483647), 0, 2147483647);
    v_space     hexis.spaces := hexis.active_space();
    v_query     text COLLATE "default" := hexis.check_text('the query', p_query);  -- whatever the caller's column had
    v_vector    halfvec := hexis.query_vector(v_query, v_space, v_options, v_filter.scopes);
    v_pending   hexis.similarities;
BEGIN
    IF p_filter @? 'strict $.** ? (@.type() == "object").keyvalue() ? (@.key like_regex "^[$](eq|ne|gte?|lte?|n?in|exists|and|or|not)$")' THEN
        PERFORM hexis.warn_degraded('the filter has an operator, but a filter only tests what the metadata contains',
                                    'For operators such as $gt, use where.');
    END IF;
    IF v_vector IS NOT NULL THEN
        v_pending := hexis.score_pending(v_space, v_vector, v_filter,
            (hexis.setting_number('recall.embedder_timeout_ms') - 1000 * date_part('epoch', clock_timestamp() - v_began))::int);
    END IF;

    FOR memory_id, content, memory_type, score, source, speaker, occurred_at, metadata, why IN
        SELECT * FROM hexis.ranked_memories(v_query, v_space, v_vector, v_pending, v_filter, v_limit, v_options @> '{"deep": true}')
    LOOP
        EXIT WHEN score < v_min_score;
        -- A memory that does not fit leaves its room to shorter ones.
        CONTINUE WHEN hexis.estimate_tokens(content) > v_budget;
        v_budget := v_budget - hexis.estimate_tokens(content);
        RETURN NEXT;
    END LOOP;
END $$;
COMMENT ON FUNCTION public.recall IS
    'Finds the memories that best answer a query, by keyword and meaning, best first. Scopes, types, the metadata filter and as-of all apply before the limit (at most 1,000). The score runs from 0 to 1 and is comparable between queries; source names the strongest signal, and why gives each one''s share. Without the embedder it answers by keyword, with a WARNING of SQLSTATE 01HX0. Options: query_vector, query_space (the embedding_status.space that the vector was made for), keyword_only, deep (a cross-encoder reorders the best results, which is slower), min_score, min_importance, where (conditions on metadata, such as {"cost": {"$gt": 100}}), where_fields (the same, with the keys memory:id, memory:scope, memory:occurred_at and memory:updated_at beside the metadata''s; times are Unix seconds), thread, exclude (ids), working (search working memory instead), since and until (on occurred_at, from inclusive and until exclusive), as_of (like p_as_of, but a date with no time means the end of that day). For a question about the present, a later statement that probably replaces a match comes before it, and why.replaced_by marks the match.';

CREATE OR REPLACE FUNCTION hexis.ranked_memories(
    p_query text, p_space hexis.spaces, p_vector halfvec, p_pending hexis.similarities, p_filter hexis.recall_filter, p_limit int,
    p_deep boolean DEFAULT false
) RETURNS TABLE (
    memory_id uuid, content text, memory_type memory_type, score float, source text,
    speaker text, occurred_at timestamptz, metadata jsonb, why jsonb
)
LANGUAGE sql STABLE AS $$
    SELECT m.id, m.content, m.type, r.score, r.source, m.speaker, hexis.shown_time(m, p_filter), m.metadata,
           r.why || jsonb_build_object('scope', m.scope)
    FROM hexis.rank(p_query, p_space, p_vector, p_pending, p_filter, p_limit, p_deep) WITH ORDINALITY AS r,
         LATERAL (SELECT * FROM hexis.memories WHERE key = r.memory_key LIMIT 1) AS m
    ORDER BY r.ordinality
$$;

CREATE OR REPLACE FUNCTION public.fast_recall(p_query_text text, p_limit int DEFAULT 10)
RETURNS TABLE (memory_id uuid, content text, memory_type memory_type, score float, source text)
LANGUAGE sql AS $$
    SELECT memory_id, content, memory_type, score, source FROM public.recall(p_query_text, p_limit, hexis.owner_scopes())
$$;
COMMENT ON FUNCTION public.fast_recall IS 'Recalls from the scopes default and self.';

CREATE OR REPLACE FUNCTION public.search_similar_memories(
    p_query_text text, p_limit int DEFAULT 10, p_memory_types memory_type[] DEFAULT NULL, p_min_importance float DEFAULT 0
) RETURNS TABLE (memory_id uuid, content text, type memory_type, similarity float, importance float)
LANGUAGE sql AS $$
    SELECT r.memory_id, r.content, r.memory_type, coalesce((r.why ->> 'similarity')::float, r.score) AS similarity, m.importance
    FROM public.recall(p_query_text, p_limit, hexis.owner_scopes(), p_memory_types,
                       p_options => jsonb_build_object('min_importance', p_min_importance)) AS r,
         LATERAL (SELECT importance FROM hexis.memories WHERE id = r.memory_id LIMIT 1) AS m
    ORDER BY similarity DESC
$$;
COMMENT ON FUNCTION public.search_similar_memories IS
    'Recalls from the scopes default and self, ordered by cosine similarity. A memory with no vector gives its score instead.';

CREATE OR REPLACE FUNCTION public.search_working_memory(p_query_text text, p_limit int DEFAULT 5, p_scope text DEFAULT 'default')
RETURNS TABLE (memory_id uuid, content text, similarity float, created_at timestamptz)
LANGUAGE sql AS $$
    SELECT memory_id, content, coalesce((why ->> 'similarity')::float, score), occurred_at
    FROM public.recall(p_query_text, p_limit, ARRAY[p_scope], p_options => '{"working": true}')
$$;
COMMENT ON FUNCTION public.search_working_memory IS 'Recalls from the working memory that has not expired.';
