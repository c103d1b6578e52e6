-- The second step of ranking (350_rank.sql): measuring each candidate. A new signal or factor goes here.
--
-- A signal adds to a memory's fit, and a factor multiplies it. What each search knows of the candidates is gathered in
-- parallel arrays and looked up by position: for so few rows, setting up a join costs more than the search.

CREATE OR REPLACE FUNCTION hexis.signal_names() RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT '{keyword, vector, date, context, episode, graph, neighborhood, matter, name, history}'::text[] $$;

CREATE OR REPLACE FUNCTION hexis.factor_names() RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$ SELECT '{strength, speaker, length, statement, novelty, asking, first_person, detail, document, deep}'::text[] $$;

-- The candidates and their surroundings, best first.
CREATE OR REPLACE FUNCTION hexis.rank_features(
    p_query text, p_keywords hexis.keyword_query, p_space hexis.spaces, p_vector halfvec, p_pending hexis.similarities,
    p_question hexis.question, p_filter hexis.recall_filter, w hexis.rank_weights, p_keys bigint[], p_seeds bigint[], p_leaders bigint[]
) RETURNS hexis.candidate[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_long_turn   CONSTANT float := 30;  -- in terms; a longer turn explains itself, and gains less from the turns around it
    c_rare_matter CONSTANT float := 10;  -- in memories
    c_by_vector   CONSTANT float := 4;   -- what a unit in a matter's direction is worth, against being on the matter by one's words
    v_at          timestamptz := coalesce(p_filter.as_of, p_filter.now);
    v_chance      float := hexis.chance_meaning(p_space.model);
    v_memories    float := greatest(p_keywords.memories, 1);
    v_toward      hexis.similarities;
    v_links       record;
    v_words       record;
    v_vectors     record;
    v_unembedded  float;
    v_passed      record;
BEGIN
    SELECT array_agg(seed) AS seeds, array_agg(key) AS keys, array_agg(signal) AS signals, array_agg(share) AS shares INTO v_links
    FROM (SELECT * FROM hexis.surroundings(p_seeds, w) UNION ALL SELECT * FROM hexis.second_steps(p_leaders, p_query, w)) AS links
    WHERE key IS NOT NULL;
    p_keys := p_keys || v_links.keys;

    SELECT array_agg(key) AS keys, array_agg(score) AS scores, array_agg(coverage) AS coverages INTO v_words
    FROM hexis.keyword_scores(p_keywords, p_keys);

    SELECT array_agg(key) || p_pending.keys AS keys, array_agg(similarity) || p_pending.similarities AS similarities,
           max(similarity) AS best
    INTO v_vectors
    FROM hexis.vector_scores(p_space.id, p_vector, CASE WHEN p_vector IS NOT NULL THEN p_keys END);
    -- A memory that awaits its vector would lose to any that is vaguely like the query. So its words stand in: if it has all of the
    -- query's, it counts as being as near as the nearest.
    v_unembedded := sign(w.keyword) * w.vector * greatest(0, hexis.meaning(v_vectors.best, p_space));

    -- The lexicon cannot tell the matter of a short query in another language.
    IF hexis.is_paraphrase_model(p_space.model) AND p_vector IS NOT NULL AND p_question.matters = '{}' AND length(p_query) <= 100 THEN
        SELECT array_agg(key), array_agg(c_by_vector * w.matter * similarity) INTO v_toward
        FROM hexis.matter_direction(p_space, p_vector) AS direction, hexis.vector_scores(p_space.id, direction, p_keys)
        WHERE similarity > 0;
    END IF;

    -- What the seeds pass on to their surroundings.
    SELECT array_agg(key) AS keys, array_agg(context) AS context, array_agg(graph) AS graph, array_agg(neighborhood) AS neighborhood,
           array_agg(name) AS name, array_agg(history) AS history
    INTO v_passed
    FROM (
        SELECT key, sum(part) FILTER (WHERE signal = 'context') AS context, max(part) FILTER (WHERE signal = 'graph') AS graph,
               max(part) FILTER (WHERE signal = 'neighborhood') AS neighborhood, max(part) FILTER (WHERE signal = 'name') AS name,
               max(part) FILTER (WHERE signal = 'history') AS history
        FROM (SELECT key, signal, share * (
                         w.keyword * coalesce(v_words.scores[array_position(v_words.keys, seed)], 0) +
                         w.vector * greatest(0, hexis.meaning(v_vectors.similarities[array_position(v_vectors.keys, seed)], p_space))) AS part
              FROM (SELECT unnest(v_links.seeds), unnest(v_links.keys), unnest(v_links.signals), unnest(v_links.shares)) AS link (seed, key, signal, share)
              OFFSET 0) AS parts
        GROUP BY key
    ) AS passed;

    RETURN ARRAY(
        WITH own AS MATERIALIZED (
            -- How well each memory matches by itself.
            SELECT key, m.scope, m.thread, m.speaker, m.occurred_at, term_count, wording, strength, by_document, passed_at, coverage, similarity, meaning,
                   score, w.keyword * score + CASE WHEN similarity IS NULL THEN v_unembedded * coverage ELSE 0 END AS keyword,
                   w.vector * greatest(0, meaning) AS vector,
                   CASE WHEN w.date = 0 THEN 0
                        WHEN p_question.span IS NOT NULL THEN w.date * hexis.date_fit(m.occurred_at, s.happened, p_question.span, p_question.fade_days)
                        WHEN s.happened IS NOT NULL THEN w.date * (score + greatest(0, meaning)) ELSE 0 END AS date,
                   on_matter, cardinality(s.matters) AS matters,
                   hexis.statement_factor(s.unreal, s.subject, s.is_about_speaker, p_question, w.statement) AS as_statement,
                   CASE WHEN is_turn THEN hexis.length_factor(term_count, coverage, w) ELSE 1 END AS by_length,
                   CASE WHEN is_turn AND novelty IS NOT NULL THEN exp(w.novelty * novelty) ELSE 1 END AS by_novelty,
                   CASE WHEN is_turn AND asking > 0 THEN exp(-w.asking * asking) ELSE 1 END AS by_asking,
                   CASE WHEN is_turn AND first_person IS NOT NULL THEN exp(w.first_person * first_person) ELSE 1 END AS by_person,
                   CASE has_detail WHEN true THEN exp(w.detail) WHEN false THEN exp(-w.detail) ELSE 1 END AS by_detail
            FROM (
                SELECT *, coalesce(v_words.scores[words_at], 0) AS score, coalesce(v_words.coverages[words_at], 0) AS coverage,
                       hexis.meaning(similarity, p_space)
                FROM (SELECT key, scope, thread, speaker, occurred_at, term_count, type = 'episodic' AND thread IS NOT NULL AS is_turn,
                             CASE WHEN w.document > 0 AND type = 'semantic' AND metadata ? 'part' THEN 1 - w.document ELSE 1 END AS by_document,
                             hexis.wording(m), hexis.strength(m, v_at, w), array_position(v_passed.keys, key) AS passed_at,
                             array_position(v_words.keys, key) AS words_at, v_vectors.similarities[array_position(v_vectors.keys, key)] AS similarity
                      FROM hexis.memories AS m
                      WHERE key = ANY (p_keys) AND hexis.is_eligible(m, p_filter)
                      OFFSET 0) AS found
                OFFSET 0
            ) AS m
            LEFT JOIN LATERAL (
                SELECT happened, matters, unreal, subject, speaker = ANY (people) AS is_about_speaker, novelty, asking, first_person,
                       CASE p_question.detail WHEN 'time' THEN has_time WHEN 'name' THEN has_name END AS has_detail,
                       CASE WHEN matters && p_question.matters THEN hexis.share_among(p_question.matters, matters) END AS on_matter
                FROM hexis.statements WHERE memory_key = m.key OFFSET 0
            ) AS s ON true
        ), pool AS MATERIALIZED (
            SELECT hexis.named_speakers(p_query, array_agg(DISTINCT speaker COLLATE "C") FILTER (WHERE speaker IS NOT NULL) COLLATE "default") AS speakers,
                   -- Like a word, a matter counts for less the more memories have it.
                   w.matter * least(1, c_rare_matter / greatest(1, count(on_matter))) ^ 2 AS per_matter,
                   greatest(0, sum(meaning) / (count(*) + 20)) AS usual_meaning
            FROM own
        ), measured AS (
            SELECT own.*,
                   w.context * coalesce(v_passed.context[passed_at], 0) * least(1, c_long_turn / (term_count + 1)) AS context,
                   w.graph * coalesce(v_passed.graph[passed_at], 0) AS graph,
                   w.neighborhood * coalesce(v_passed.neighborhood[passed_at], 0) AS neighborhood,
                   w.name * coalesce(v_passed.name[passed_at], 0) AS name,
                   w.history * coalesce(v_passed.history[passed_at], 0) AS history,
                   -- A memory on many matters says little about each.
                   coalesce(on_matter * least(1, 3::float / nullif(matters, 0)) * (SELECT per_matter FROM pool), 0) AS matter,
                   coalesce(v_toward.similarities[array_position(v_toward.keys, key)], 0) AS toward_matter,
                   -- A memory outside any thread is an episode by itself.
                   w.episode * max(keyword + vector) OVER (
                       PARTITION BY scope, thread, CASE WHEN thread IS NULL THEN key END ORDER BY occurred_at
                       RANGE BETWEEN hexis.episode_gap() PRECEDING AND hexis.episode_gap() FOLLOWING) AS episode,
                   CASE WHEN speaker <> ALL ((SELECT speakers FROM pool)::text[]) THEN 1 / (1 + w.speaker) ELSE 1 END AS by_speaker
            FROM own
        ), summed AS (
            SELECT measured.*, (keyword + vector + date + context + episode + graph + neighborhood + matter + toward_matter + name + history)
                               * by_speaker * by_length * by_novelty * by_asking * by_person * by_detail * by_document AS fit
            FROM measured
            OFFSET 0
        ), weighed AS (
            -- A memory is marked down for what it states only as far as second place, because that guess is often wrong.
            -- Nor does it go below a repository's chunks for that: a decision is often worded as a plan is.
            SELECT *, greatest(as_statement, least(1, greatest(0.9 * max(fit * as_statement) OVER (), 1.05 * max(fit) FILTER (WHERE by_document < 1) OVER ())
                                                      / nullif(fit, 0))) AS by_statement
            FROM summed
            WHERE fit > 0 OR similarity IS NOT NULL
        )
        SELECT ROW(
            key, fit * by_statement * strength, fit * by_statement,
            hexis.evidence(w.keyword * score, coverage, meaning - v_chance, v_memories, w)
                + date + matter * least(1, 4 * greatest(0, coalesce(meaning, 0.25))),
            similarity,
            hexis.successor_odds(meaning - (SELECT usual_meaning FROM pool),
                                 coalesce(on_matter, CASE WHEN p_question.matters <> '{}' AND matters > 0 THEN -1 ELSE 0 END), as_statement),
            wording,
            -- The episode signal includes the memory's own match. That part is credited to its keywords and its vector.
            ARRAY[keyword * (1 + w.episode), vector * (1 + w.episode), date, context, episode - w.episode * (keyword + vector),
                  graph, neighborhood, matter + toward_matter, name, history],
            ARRAY[strength, by_speaker, by_length, by_statement, by_novelty, by_asking, by_person, by_detail, by_document, 1])::hexis.candidate
        FROM weighed
        ORDER BY fit * by_statement * strength DESC, similarity DESC, key DESC);
END $$;
