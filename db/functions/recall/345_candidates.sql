-- The first step of ranking (350_rank.sql): choosing the hundred or so memories that are worth scoring.

-- Keyword search, vector search and the query's date and matters each propose candidates. `seeds` are the best of them,
-- whose surroundings are scored too, and `leaders` the very best, from which a second step is taken.
CREATE OR REPLACE FUNCTION hexis.rank_candidates(
    p_keywords hexis.keyword_query, p_space hexis.spaces, p_vector halfvec, p_pending hexis.similarities, p_question hexis.question,
    p_filter hexis.recall_filter, w hexis.rank_weights, p_limit int,
    OUT keys bigint[], OUT seeds bigint[], OUT leaders bigint[]
)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    -- How many more than the caller's limit each search proposes, since scoring reorders them.
    c_spare_by_keyword CONSTANT int := 12;
    c_spare_by_vector  CONSTANT int := 8;
    c_spare_by_date    CONSTANT int := 30;
    c_on_matter        CONSTANT int := 15;
    c_leaders          CONSTANT int := 4;
    c_keyword_seeds    CONSTANT int := 8;
    c_vector_seeds     CONSTANT int := 6;
    v_by_meaning  boolean := w.vector > 0 AND p_vector IS NOT NULL;
    v_alone       int := CASE WHEN v_by_meaning THEN 1 ELSE 2 END;  -- keywords alone must propose twice as many
    -- Up to this many memories are searched exactly. It grows with the brain, because the vector index must step over
    -- every nearer memory that is not eligible.
    v_exact_limit int := greatest(1000, 10 * sqrt((SELECT max(key) FROM hexis.memories)));
    v_few         bigint[];
    v_by_keyword  bigint[] := '{}';
    v_by_vector   bigint[] := '{}';
BEGIN
    IF hexis.is_selective(p_filter) THEN
        v_few := hexis.few_eligible(p_filter, v_exact_limit);
    END IF;
    IF w.keyword > 0 THEN
        v_by_keyword := hexis.search_keywords(p_keywords, p_filter, v_few, p_limit + c_spare_by_keyword * v_alone);
    END IF;
    IF v_by_meaning THEN
        IF v_few IS NULL AND p_keywords.memories <= v_exact_limit THEN
            v_few := ARRAY(SELECT key FROM hexis.memories WHERE scope = ANY (p_filter.scopes) ORDER BY scope, sample_rank);
        END IF;
        v_by_vector := hexis.search_vectors(p_space, p_vector, p_filter, v_few, p_keywords.memories, p_limit + c_spare_by_vector);
    END IF;
    SELECT array_agg(DISTINCT key), array_agg(DISTINCT key) FILTER (WHERE key = ANY (v_by_keyword[:c_leaders] || v_by_vector[:c_leaders]))
    INTO seeds, leaders
    FROM unnest(v_by_keyword[:c_keyword_seeds * v_alone] || v_by_vector[:c_vector_seeds] || (p_pending.keys)[:c_vector_seeds]) AS key;
    keys := v_by_keyword || v_by_vector || p_pending.keys;
    IF w.document > 0 THEN
        keys := keys || hexis.best_beside_code(p_keywords, p_space, p_vector, p_filter);
    END IF;
    IF w.date > 0 AND p_question.span IS NOT NULL THEN
        keys := keys || ARRAY(SELECT key FROM hexis.newest_between(p_filter, enum_range(NULL::memory_type), p_question.span, p_limit + c_spare_by_date))
                     || ARRAY(SELECT told.memory_key FROM unnest(p_filter.scopes) AS asked (scope),
                              LATERAL (SELECT memory_key FROM hexis.statements
                                       WHERE scope = asked.scope AND happened IS NOT NULL
                                         AND lower(happened) >= lower(p_question.span) - interval '6 days' AND lower(happened) < upper(p_question.span)
                                       ORDER BY lower(happened) DESC LIMIT c_spare_by_date) AS told);
    END IF;
    IF w.matter > 0 AND p_question.matters <> '{}' THEN
        keys := keys || ARRAY(
            SELECT latest.memory_key
            FROM unnest(p_filter.scopes) AS scope, unnest(p_question.matters) AS matter,
                 LATERAL (SELECT memory_key FROM hexis.statement_terms
                          WHERE term = hexis.term_key(scope, matter) AND occurred_at <= coalesce(p_filter.as_of, 'infinity')
                          ORDER BY occurred_at DESC LIMIT c_on_matter) AS latest);
    END IF;
END $$;
