-- The formulas behind the ranker's signals. 347_features.sql applies them, and docs/benchmarks.md has what each is worth.

-- What a memory's importance, trust, age, use and outcomes multiply its score by. A fresh, ordinary memory has 1.
CREATE OR REPLACE FUNCTION hexis.strength(p_memory hexis.memories, p_at timestamptz, p_weights hexis.rank_weights) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (1 + p_weights.importance * (p_memory.importance - 0.5::float))
         * (1 + p_weights.trust * (p_memory.trust_level - 0.5::float))
         * (1 + p_weights.reinforcement * p_memory.use_count / (p_memory.use_count + 5::float))
         * (1 + 0.3::float * (p_memory.success_count - p_memory.failure_count) / (p_memory.success_count + p_memory.failure_count + 2))
         * (1 - p_weights.decay * (1 - 0.5::float ^ least(100, greatest(0,
                date_part('epoch', p_at - greatest(p_memory.occurred_at, p_memory.last_used_at)) / 86400 / p_weights.half_life_days))))
$$;

CREATE OR REPLACE FUNCTION hexis.read_weights() RETURNS hexis.rank_weights
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN jsonb_populate_record(NULL::hexis.rank_weights, (
        SELECT jsonb_object_agg(replace(replace(key, 'recall.weight_', ''), 'memory.', ''), coalesce(value, default_value))
        FROM hexis.settings
        WHERE key LIKE 'recall.weight%' OR key = 'memory.half_life_days'));
END $$;

-- A similarity on a scale from 0, which unrelated texts reach, to 1.
CREATE OR REPLACE FUNCTION hexis.meaning(p_similarity float, p_space hexis.spaces) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT (p_similarity - p_space.noise_floor) / (1 - p_space.noise_floor) $$;

-- The share of the asked that are among the others.
CREATE OR REPLACE FUNCTION hexis.share_among(p_asked text[], p_others text[]) RETURNS float
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
DECLARE
    v_found float := 0;
BEGIN
    FOR i IN 1 .. cardinality(p_asked) LOOP
        v_found := v_found + (p_asked[i] = ANY (p_others))::int;
    END LOOP;
    RETURN v_found / cardinality(p_asked);
END $$;

-- A nearby turn explains another unless the same person said both, hours apart. A reply may come at any time.
CREATE OR REPLACE FUNCTION hexis.is_context(p_turn hexis.memories, p_other hexis.memories) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_turn.speaker IS DISTINCT FROM p_other.speaker OR p_turn.speaker IS NULL
        OR abs(date_part('epoch', p_turn.occurred_at - p_other.occurred_at)) < 3 * 3600
$$;

-- The memories that the best matches lead to, and the share of a match that each gets: by a rare name that both have, or as
-- an earlier or later value. A name that the query has is no second step.
CREATE OR REPLACE FUNCTION hexis.second_steps(p_seeds bigint[], p_query text, p_weights hexis.rank_weights)
RETURNS TABLE (seed bigint, key bigint, signal text, share float)
LANGUAGE sql STABLE AS $$
    SELECT seed, step.*
    FROM unnest(p_seeds) AS seed,
    LATERAL (
        SELECT other, 'name', 1 / sqrt(cardinality(others) - 1)
        FROM (SELECT concept_key, spelling FROM hexis.concept_links WHERE memory_key = seed AND spelling IS NOT NULL LIMIT 5) AS own,
             LATERAL (SELECT ARRAY(SELECT memory_key FROM hexis.concept_links WHERE concept_key = own.concept_key LIMIT 9) OFFSET 0) AS found (others),
             unnest(others) AS other
        WHERE p_weights.name > 0 AND cardinality(others) <= 8 AND other <> seed AND strpos(lower(left(p_query, 2000)), lower(own.spelling)) = 0
        UNION ALL
        (SELECT old_key, 'history', hexis.likelihood(support) FROM hexis.replacements WHERE new_key = seed)
        UNION ALL
        SELECT later.key, 'history', later.share
        FROM (SELECT new_key, support FROM hexis.replacements WHERE old_key = seed ORDER BY support DESC LIMIT 6) AS next,
             LATERAL (SELECT next.new_key, hexis.likelihood(next.support)
                      UNION ALL (SELECT new_key, 0 FROM hexis.replacements WHERE old_key = next.new_key ORDER BY support DESC LIMIT 2)) AS later (key, share)
    ) AS step
$$;

-- In a question about the present, a wish or a passing thing is no answer, and nor is a relative's fact if the question is
-- about the speaker. A fact that opens with a name may be the speaker's ("Priya took over the team"), so it loses less.
CREATE OR REPLACE FUNCTION hexis.statement_factor(
    p_unreal float, p_subject text, p_is_about_speaker boolean, p_question hexis.question, p_weight float
) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN p_question.is_present AND p_unreal IS NOT NULL
                THEN (1 - p_weight * least(1, greatest(0, 2 * p_unreal - 0.4::float)))
                     * (1 - p_weight * CASE WHEN NOT p_question.is_own THEN 0 WHEN p_subject LIKE 'person:%' THEN 0.7::float
                                            WHEN NOT p_is_about_speaker THEN 0.4::float ELSE 0 END)
                ELSE 1 END
$$;

-- The memories around each seed, and the share of the seed's match that each one gets, before its weight. The turn
-- after a question gets twice as much, because it is probably the answer.
CREATE OR REPLACE FUNCTION hexis.surroundings(p_seeds bigint[], p_weights hexis.rank_weights)
RETURNS TABLE (seed bigint, key bigint, signal text, share float)
LANGUAGE sql STABLE AS $$
    SELECT key, unnest(ARRAY[later[1], later[2], earlier[1], earlier[2]]), 'context', unnest(ARRAY[1 + asks::int, 1, 1, 2 / 3::float])
    FROM (
        SELECT m.key, strpos(right(m.content, 200), '?') + strpos(right(m.content, 200), '？') > 0 AS asks,
               ARRAY(SELECT CASE WHEN hexis.is_context(t, m) THEN t.key END FROM hexis.memories AS t
                     WHERE t.scope = m.scope AND t.thread = m.thread AND (t.occurred_at, t.key) > (m.occurred_at, m.key)
                     ORDER BY t.occurred_at, t.key LIMIT 2) AS later,
               ARRAY(SELECT CASE WHEN hexis.is_context(t, m) THEN t.key END FROM hexis.memories AS t
                     WHERE t.scope = m.scope AND t.thread = m.thread AND (t.occurred_at, t.key) < (m.occurred_at, m.key)
                     ORDER BY t.occurred_at DESC, t.key DESC LIMIT 2) AS earlier
        FROM hexis.memories AS m
        WHERE m.key = ANY (p_seeds) AND (m.thread IS NOT NULL AND p_weights.context > 0) IS TRUE
        OFFSET 0
    ) AS turns
    UNION ALL
    SELECT seed, near.*
    FROM unnest(p_seeds) AS seed,
    LATERAL (
        (SELECT to_key, 'graph', 1 FROM hexis.edges WHERE from_key = seed AND p_weights.graph > 0 LIMIT 5)
        UNION ALL
        (SELECT from_key, 'graph', 1 FROM hexis.edges WHERE to_key = seed AND p_weights.graph > 0 LIMIT 5)
        UNION ALL
        SELECT unnest(keys[:3]), 'neighborhood', unnest(similarities[:3])
        FROM hexis.neighborhoods WHERE memory_key = seed AND p_weights.neighborhood > 0
    ) AS near
$$;

-- A turn of a few words ("Sounds good!") seldom answers anything, unless they are the query's words. A very long one has many
-- chances to match.
CREATE OR REPLACE FUNCTION hexis.length_factor(p_terms int, p_coverage float, p_weights hexis.rank_weights) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN p_terms > 40 THEN (40::float / p_terms) ^ p_weights.long
                WHEN p_terms < 20 THEN 1 - (1 - ((p_terms + 1) / 21::float) ^ p_weights.length) * greatest(0, 1 - p_coverage)
                ELSE 1 END
$$;

-- Which of the speakers a query is about: those it names, in full or by first name. Failing that, "I" is the
-- speaker called user.
CREATE OR REPLACE FUNCTION hexis.named_speakers(p_query text, p_speakers text[]) RETURNS text[]
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    v_query text COLLATE pg_c_utf8 := hexis.fold(left(p_query, 2000));
    v_words text;
    v_name  text;
    v_named text[];
    v_user  text[];
BEGIN
    FOR i IN 1 .. coalesce(cardinality(p_speakers), 0) LOOP
        v_name := split_part(btrim(p_speakers[i]), ' ', 1);
        -- Most speakers are not named, and this test is much cheaper than making phrases.
        CONTINUE WHEN v_name COLLATE "C" ~ '^[A-Za-z]+$' AND lower(v_name) <> 'user' AND strpos(v_query, lower(v_name COLLATE pg_c_utf8)) = 0;
        v_name := hexis.phrase(v_name);
        v_words := coalesce(v_words, hexis.phrase(left(p_query, 2000)));
        IF v_name <> ' ' AND strpos(v_words, v_name) > 0 THEN
            v_named := v_named || p_speakers[i];
        ELSIF v_name = ' user ' AND v_words ~ ' (i|me|my|we|our) ' THEN
            v_user := v_user || p_speakers[i];
        END IF;
    END LOOP;
    RETURN coalesce(v_named, v_user);
END $$;

-- How surely a memory is about the query, on a scale that holds between queries and between stores. Both matches are
-- discounted for chance. Words count only if they cover the query, or if the meaning matches too. Similarity counts
-- only above what the nearest unrelated memory reaches, which is higher in a larger store.
CREATE OR REPLACE FUNCTION hexis.evidence(
    p_keyword float, p_coverage float, p_meaning float, p_memories float, p_weights hexis.rank_weights
) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT p_keyword * least(1, p_coverage + CASE WHEN p_meaning IS NULL THEN 0.5 ELSE 2 * greatest(0, p_meaning) END)
         + 1.5::float * sign(p_weights.vector) * greatest(0, p_meaning - 0.015::float * ln(p_memories))
$$;
