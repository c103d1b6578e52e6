-- The one ranker. It works in four steps:
--
--   candidates    the searches propose memories (345_candidates.sql)
--   features      each is measured by the signals and factors (347_features.sql)
--   score         its fit, times its strength, with the latest value first (348_present.sql), after any cross-encoder (349_deep.sql)
--   explanation   each signal's share, for `source` and `why`

-- The strongest signal, and each signal's share and each factor as JSON.
CREATE OR REPLACE FUNCTION hexis.explain_rank(p_signals float[], p_factors float[], OUT strongest text, OUT why jsonb)
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    c_signals CONSTANT text[] := hexis.signal_names();
    c_factors CONSTANT text[] := hexis.factor_names();
    v_total   float := 0;
    v_largest float := 0;
    v_part    float;
    v_shares  text := '';
    v_factors text := '';
BEGIN
    FOREACH v_part IN ARRAY p_signals LOOP
        v_total := v_total + v_part;
    END LOOP;
    strongest := 'vector';
    -- The JSON is written as text, which is several times faster than adding key after key.
    FOR i IN 1 .. cardinality(c_signals) LOOP
        CONTINUE WHEN p_signals[i] <= 1e-9;
        v_shares := v_shares || ',"' || c_signals[i] || '":' || (round(1e4::float * p_signals[i] / v_total) / 1e4::float)::text;
        IF p_signals[i] > v_largest THEN
            v_largest := p_signals[i];
            strongest := c_signals[i];
        END IF;
    END LOOP;
    FOR i IN 1 .. cardinality(c_factors) LOOP
        v_factors := v_factors || ',"' || c_factors[i] || '":' || (round(1e4::float * p_factors[i]) / 1e4::float)::text;
    END LOOP;
    why := ('{"shares":{' || coalesce(nullif(substr(v_shares, 2), ''), '"vector":1') || '}' || v_factors || '}')::jsonb;
END $$;

CREATE OR REPLACE FUNCTION hexis.ids_of(p_keys bigint[]) RETURNS uuid[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN CASE WHEN p_keys <> '{}' THEN ARRAY(SELECT id FROM hexis.memories WHERE key = ANY (p_keys) ORDER BY occurred_at, key) ELSE '{}' END;
END $$;

-- A result's score without what it gets from being in the same episode as a better one.
CREATE OR REPLACE FUNCTION hexis.own_score(p_score float, p_why jsonb) RETURNS float
LANGUAGE sql IMMUTABLE AS $$ SELECT 1 - (1 - p_score) ^ (1 - coalesce((p_why #> '{shares,episode}')::float, 0)) $$;

-- The best fit gets the score of the best evidence that any candidate has, and the others are in proportion. So when
-- nothing answers the query, even the first result scores low.
CREATE OR REPLACE FUNCTION hexis.rank(
    p_query text, p_space hexis.spaces, p_vector halfvec, p_pending hexis.similarities, p_filter hexis.recall_filter, p_limit int,
    p_deep boolean DEFAULT false
) RETURNS TABLE (memory_key bigint, score float, source text, why jsonb)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    w            hexis.rank_weights := hexis.read_weights();
    v_asked      record := hexis.read_question(p_query, p_filter);
    v_question   hexis.question := v_asked.question;
    -- "This year" has been read as a date, and is no word to look for.
    v_keywords   hexis.keyword_query := hexis.parse_keywords(CASE WHEN v_question.span IS NULL THEN p_query
        ELSE regexp_replace(p_query, '\m(this|last) (week|month|year)\M', '', 'gi') END, p_filter.scopes);
    v_proposed   record;
    v_ranked     hexis.candidate[];
    v_pool       record;
    v_judged     bigint[];
    v_lifts      float[];
    v_chances    float[];
    v_marks      text[];  -- each is an array of keys
    v_best       record;
    v_replaced   bigint[];
BEGIN
    w.date := w.date * v_asked.emphasis;
    w.document := CASE WHEN hexis.holds_code(p_filter.scopes) THEN w.document ELSE 0 END;
    v_proposed := hexis.rank_candidates(v_keywords, p_space, p_vector, p_pending, v_question, p_filter, w, p_limit + CASE WHEN p_deep THEN 10 ELSE 0 END);
    -- Whoever quotes a memory wants that one, whoever said it and whatever came later.
    IF hexis.is_quotation(p_query, v_keywords, v_proposed.leaders) THEN
        v_question.is_present := false;
        w.speaker := 0;
    END IF;
    v_ranked := hexis.rank_features(p_query, v_keywords, p_space, p_vector, p_pending, v_question, p_filter, w,
                                    v_proposed.keys, v_proposed.seeds, v_proposed.leaders);
    IF p_deep AND cardinality(v_ranked) > 1 THEN
        v_ranked := hexis.deepen(p_query, v_ranked, v_keywords.words, p_filter, w.deep);
    END IF;

    SELECT array_agg(key) AS keys, array_agg(merit) AS merits, array_agg(as_successor) AS odds, array_agg(wording) AS wordings,
           max(evidence) / nullif(max(fit), 0) AS scale,
           -- As one of these aggregates, DISTINCT would reorder the others.
           count(*) - (SELECT count(DISTINCT wording) FROM unnest(v_ranked)) >= hexis.most_copies() AS has_spares
    INTO v_pool
    FROM unnest(v_ranked);
    IF EXISTS (SELECT FROM hexis.may_be_replaced(v_pool.keys[:3], hexis.weakest_support())) THEN
        SELECT array_agg(key), array_agg(lift), array_agg(chance), array_agg(replaced_by::text) INTO v_judged, v_lifts, v_chances, v_marks
        FROM hexis.judge_successors(v_pool.keys, v_pool.merits, v_pool.odds, p_filter);
    END IF;

    SELECT array_agg(key) AS keys, array_agg(place) AS places, array_agg(merit) AS merits INTO v_best
    FROM (
        SELECT key, place::int,
               CASE WHEN is_spare THEN 0
                    WHEN NOT v_question.is_present OR w.replacement = 0 OR verdict IS NULL THEN v_pool.merits[place]
                    WHEN v_lifts[verdict] IS NOT NULL THEN greatest(v_pool.merits[place], v_lifts[verdict])
                    ELSE v_pool.merits[place] * (1 - w.replacement * v_chances[verdict] ^ 2) END AS merit
        FROM (SELECT key, place, array_position(v_judged, key) AS verdict,
                     v_pool.has_spares AND cardinality(array_positions(v_pool.wordings[:place], v_pool.wordings[place])) > hexis.most_copies() AS is_spare
              FROM unnest(v_pool.keys) WITH ORDINALITY AS ranked (key, place) OFFSET 0) AS ranked
        ORDER BY is_spare, merit DESC, place
        LIMIT p_limit
    ) AS best;
    v_replaced := ARRAY(SELECT key FROM hexis.may_be_replaced(v_best.keys, hexis.likely_support()));

    RETURN QUERY
    SELECT key, 1 - exp(-coalesce(merit * v_pool.scale, 0)), (explained).strongest, (explained).why || jsonb_build_object(
               'replacement', round(coalesce(nullif(merit, 0) / nullif(own_merit, 0), 1)::numeric, 4),
               'similarity', round(similarity::numeric, 3),
               'terms', ARRAY(SELECT word FROM hexis.memory_terms AS own, unnest(v_keywords.words, v_keywords.terms) AS asked (word, term)
                              WHERE own.memory_key = best.key AND asked.term = ANY (own.terms)))
               || CASE WHEN later <> '{}' THEN jsonb_build_object('replaced_by', hexis.ids_of(later)) ELSE '{}' END
    FROM (
        SELECT key, merit, v_ranked[place].merit AS own_merit, v_ranked[place].similarity,
               hexis.explain_rank(v_ranked[place].signals, v_ranked[place].factors) AS explained,
               v_marks[array_position(v_judged, key)]::bigint[] || CASE WHEN key = ANY (v_replaced) THEN hexis.likely_successors(key, p_filter) END AS later
        FROM unnest(v_best.keys, v_best.places, v_best.merits) AS best (key, place, merit)
        OFFSET 0
    ) AS best;
END $$;
