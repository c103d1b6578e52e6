-- Guessing which earlier memories a statement replaces. A guess lowers and marks a memory (recall/348_present.sql), and
-- never ends or hides it: only a supersession does that.
--
-- A statement that reports a change, or gives an attribute a value, is weighed against a bounded number of earlier ones.
-- The weights are a logistic regression's, fitted on bench/lives/tuning.

-- The last time, up to p_until, that a memory was stated. A fact that is repeated word for word stays one memory.
CREATE OR REPLACE FUNCTION hexis.said_at(p_key bigint, p_occurred_at timestamptz, p_until timestamptz DEFAULT NULL) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN greatest(p_occurred_at, (SELECT max(occurred_at) FROM hexis.corroborations
                                    WHERE memory_key = p_key AND occurred_at <= coalesce(p_until, 'infinity')));
END $$;

CREATE OR REPLACE FUNCTION hexis.can_replace(p_new hexis.statements) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$ SELECT p_new.change >= 0.08 OR p_new.attributes <> '{}' $$;

-- The chance that a guess is right, when there is no question to judge it by.
CREATE OR REPLACE FUNCTION hexis.likelihood(p_support float) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT 1 / (1 + exp(least(30, greatest(-30, 0.1 - 0.5 * p_support)))) $$;

-- What whose facts they are adds to the log odds, or NULL if one cannot replace the other. A name at the start of a
-- sentence may be a product's and not a person's, so it only counts against.
CREATE OR REPLACE FUNCTION hexis.subject_odds(p_old hexis.statements, p_new hexis.statements) RETURNS float
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN p_new.subject = p_old.subject THEN 0
        WHEN p_new.speaker <> p_old.speaker OR p_new.attributes && p_old.attributes AND NOT p_old.subject = ANY (p_new.people) THEN NULL
        WHEN p_new.subject = ANY (p_old.people) THEN 0
        WHEN p_old.subject = ANY (p_new.people) THEN -0.5
        WHEN p_new.subject LIKE 'person:%' THEN NULL
        WHEN p_new.subject <> p_new.speaker THEN -2.3
        WHEN 'person:unnamed' = ANY (p_new.people) THEN -0.5
        WHEN p_old.subject NOT LIKE 'person:%' THEN -1
    END::float
$$;

-- Whether the newer statement gives another value to an attribute of the older one. It is the same value if they share
-- a name, or if the newer has all of the older's terms.
CREATE OR REPLACE FUNCTION hexis.gives_new_value(p_old hexis.statements, p_new hexis.statements) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN NOT array_remove(array_remove(array_remove(p_old.people, p_old.subject), p_old.speaker), 'person:unnamed') && p_new.people
       AND NOT (SELECT terms FROM hexis.memory_terms WHERE memory_key = p_old.memory_key)
               <@ (SELECT terms || hexis.term_key(p_old.scope, 'user') FROM hexis.memory_terms WHERE memory_key = p_new.memory_key);
END $$;

-- The memories that share rare terms with one, and how rare those are, from 0 to 2. Who is speaking does not count.
CREATE OR REPLACE FUNCTION hexis.sharing_rare_terms(p_new hexis.statements) RETURNS TABLE (key bigint, rarity float)
LANGUAGE sql STABLE AS $$
    SELECT holder, least(2, sum(ln(75::float / cardinality(holders)) / 4.3::float))
    FROM hexis.memory_terms AS own, unnest(own.terms[:60]) AS own_term,
         LATERAL (SELECT ARRAY(SELECT memory_key FROM hexis.postings WHERE term = own_term LIMIT 21) OFFSET 0) AS found (holders),
         unnest(holders) AS holder
    WHERE own.memory_key = p_new.memory_key AND cardinality(holders) <= 20
      AND own_term NOT IN (hexis.term_key(p_new.scope, p_new.speaker), hexis.term_key(p_new.scope, p_new.subject))
    GROUP BY holder
$$;

-- The earlier facts that are worth weighing: the latest, the latest on the same matters, the nearest in meaning, and those
-- with the same rare words.
CREATE OR REPLACE FUNCTION hexis.earlier_facts(p_new hexis.statements, p_said_at timestamptz) RETURNS hexis.statements[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_latest    CONSTANT int := 100;
    c_on_matter CONSTANT int := 25;
    v_keys      bigint[] := ARRAY(
        (SELECT memory_key FROM hexis.statements WHERE scope = p_new.scope AND fact >= 0.1 AND occurred_at <= p_said_at
         ORDER BY occurred_at DESC LIMIT c_latest)
        UNION
        SELECT found.memory_key
        FROM hexis.statement_term_keys(p_new.scope, p_new.matters[:6], p_new.attributes[:6]) AS wanted,
             LATERAL (SELECT memory_key FROM hexis.statement_terms WHERE term = wanted AND occurred_at <= p_said_at
                      ORDER BY occurred_at DESC LIMIT c_on_matter) AS found
        UNION SELECT unnest(keys) FROM hexis.neighborhoods WHERE memory_key = p_new.memory_key
        UNION (SELECT key FROM hexis.sharing_rare_terms(p_new) ORDER BY rarity DESC LIMIT c_on_matter));
BEGIN
    RETURN ARRAY(SELECT s FROM hexis.statements AS s WHERE memory_key = ANY (v_keys));
END $$;

-- The best guesses at which of p_olds a statement replaces. p_vector is its own vector, if it has one, and p_pending has its
-- similarity to memories whose vectors are not stored yet.
--
-- Similarity is measured around the scope's mean vector, because all that one person says is somewhat alike. Each guess
-- loses support by how far it is behind the best, because a change usually replaces one thing.
CREATE OR REPLACE FUNCTION hexis.weigh_replacements(
    p_new hexis.statements, p_said_at timestamptz, p_olds hexis.statements[], p_vector halfvec, p_pending hexis.similarities
) RETURNS TABLE (old_key bigint, support float)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_most          CONSTANT int := 5;
    c_least_support CONSTANT float := -9;
    v_space   hexis.spaces := hexis.active_space();
    v_root    hexis.clusters := hexis.tree_root(p_new.scope);
    -- A small scope has no usable mean, so a typical one's similarity stands in.
    v_mean    halfvec := CASE WHEN v_root.size >= 20 AND v_root.space_id = v_space.id AND p_vector IS NOT NULL THEN
                             v_root.total * array_fill(1::real / v_root.size, ARRAY[v_space.dimension])::vector END;
    v_usual   float := coalesce(inner_product(v_mean, v_mean), v_space.noise_floor + 0.1 * (1 - v_space.noise_floor));
    v_new_usual float := coalesce(inner_product(p_vector, v_mean), v_usual);
    -- A fact, its source and the other facts from that source are one statement.
    v_sources bigint[] := ARRAY(SELECT to_key FROM hexis.edges WHERE from_key = p_new.memory_key AND type = 'DERIVED_FROM' LIMIT 20) || p_new.memory_key;
    v_kin     bigint[] := v_sources || ARRAY(SELECT from_key FROM hexis.edges WHERE to_key = ANY (v_sources) AND type = 'DERIVED_FROM' LIMIT 200);
    v_is_event boolean := (SELECT type = 'episodic' FROM hexis.memories WHERE key = p_new.memory_key);
    v_shared  hexis.similarities := (SELECT ROW(array_agg(key), array_agg(rarity))::hexis.similarities FROM hexis.sharing_rare_terms(p_new));
BEGIN
    RETURN QUERY
    WITH pairs AS MATERIALIZED (
        SELECT old.memory_key, old.fact, old.change, old.matters && p_new.matters AS same_matter, old.has_number AND p_new.has_number AS numbers,
               hexis.subject_odds(old, p_new) AS whose,
               CASE WHEN old.subject = p_new.subject AND old.attributes && p_new.attributes THEN hexis.gives_new_value(old, p_new) END AS new_value,
               coalesce(v_shared.similarities[array_position(v_shared.keys, old.memory_key)], 0) AS rarity,
               (coalesce(v.similarity, p_pending.similarities[array_position(p_pending.keys, old.memory_key)]) - v_new_usual - usual + v_usual)
                   / sqrt(greatest(0.01, (1 - 2 * v_new_usual + v_usual) * (1 - 2 * usual + v_usual))) AS similarity
        FROM unnest(p_olds) AS old
        LEFT JOIN LATERAL (SELECT inner_product(embedding, p_vector) AS similarity, inner_product(embedding, v_mean) AS to_mean
                           FROM hexis.vectors WHERE memory_key = old.memory_key AND space_id = v_space.id AND window_index = 0 LIMIT 1) AS v ON true,
        LATERAL (SELECT coalesce(to_mean, v_usual)) AS known (usual)
        WHERE (old.fact >= 0.1 OR old.attributes && p_new.attributes) AND old.memory_key <> ALL (v_kin)
          AND ((old.occurred_at, old.memory_key) < (p_said_at, p_new.memory_key) OR old.occurred_at < p_said_at)
          -- "I moved in 2015" does not replace what was said since then.
          AND coalesce(upper(p_new.happened) > old.occurred_at - interval '1 day', true)
    ), weighed AS (
        SELECT memory_key, sureness,
               -3.7 + 11.5 * coalesce(similarity, 0.1) + 1.3 * rarity + 1.4 * same_matter::int + 0.9 * numbers::int + whose + 1.4 * sureness
               + CASE WHEN new_value THEN 3 ELSE 1.5 * ln(greatest(fact, 0.1)) - 2.1 * change END AS odds
        FROM pairs, LATERAL (SELECT ln(greatest(p_new.change, CASE WHEN new_value THEN 1 - p_new.unreal END, 0.001))) AS sure (sureness)
        WHERE whose IS NOT NULL AND (new_value OR p_new.change >= 0.08)
    )
    SELECT * FROM (SELECT memory_key, odds + 0.75 * (odds - max(odds) OVER ()) + 2.2 * sureness FROM weighed) AS guess (key, support)
    WHERE guess.support >= c_least_support
      -- That something happened does not change how a thing is done. This comes last, or the runner-up would gain by it.
      AND NOT (v_is_event AND (SELECT m.type IN ('procedural', 'strategic') FROM hexis.memories AS m WHERE m.key = guess.key))
    ORDER BY guess.support DESC
    LIMIT c_most;
END $$;

CREATE OR REPLACE FUNCTION hexis.first_vector(p_key bigint) RETURNS halfvec
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN (SELECT embedding FROM hexis.vectors WHERE memory_key = p_key AND space_id = (SELECT (hexis.active_space()).id) AND window_index = 0);
END $$;

CREATE OR REPLACE FUNCTION hexis.guess_replacements(p_new hexis.statements) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_said_at timestamptz := hexis.said_at(p_new.memory_key, p_new.occurred_at);
BEGIN
    DELETE FROM hexis.replacements WHERE new_key = p_new.memory_key;
    IF hexis.can_replace(p_new) THEN
        INSERT INTO hexis.replacements (old_key, new_key, support)
        SELECT old_key, p_new.memory_key, support
        FROM hexis.weigh_replacements(p_new, v_said_at, hexis.earlier_facts(p_new, v_said_at), hexis.first_vector(p_new.memory_key), NULL);
    END IF;
    -- A fact that is stated again replaces whatever had replaced it meanwhile.
    IF v_said_at > p_new.occurred_at THEN
        INSERT INTO hexis.replacements AS r (old_key, new_key, support)
        SELECT new_key, old_key, support FROM hexis.replacements AS earlier
        WHERE old_key = p_new.memory_key AND (SELECT occurred_at FROM hexis.statements WHERE memory_key = earlier.new_key) < v_said_at
        ON CONFLICT (new_key, old_key) DO UPDATE SET support = greatest(r.support, excluded.support);
    END IF;
END $$;

-- Guesses afresh for the given memories, and for the later changes that may replace them, since memories can arrive in any
-- order. The caller holds the scope's lock.
CREATE OR REPLACE FUNCTION hexis.update_replacements(p_scope text, p_keys bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    c_next      CONSTANT int := 60;
    c_on_matter CONSTANT int := 8;
    v_keys      bigint[] := p_keys || ARRAY(
        SELECT later.memory_key
        FROM hexis.statements AS own,
        LATERAL (
            (SELECT memory_key FROM hexis.statements
             WHERE scope = p_scope AND fact >= 0.1 AND (occurred_at, memory_key) > (own.occurred_at, own.memory_key)
             ORDER BY occurred_at, memory_key LIMIT c_next)
            UNION ALL
            SELECT found.memory_key
            FROM hexis.statement_terms AS shared,
                 LATERAL (SELECT memory_key FROM hexis.statement_terms
                          WHERE term = shared.term AND (occurred_at, memory_key) > (own.occurred_at, own.memory_key)
                          ORDER BY occurred_at, memory_key LIMIT c_on_matter) AS found
            WHERE shared.memory_key = own.memory_key
        ) AS later
        WHERE own.memory_key = ANY (p_keys) AND own.fact >= 0.1
        -- Those that are still in the queue get their turn anyway.
        EXCEPT (SELECT memory_key FROM hexis.changes WHERE scope = p_scope ORDER BY scope, key LIMIT 1000));
BEGIN
    PERFORM hexis.guess_replacements(s)
    FROM (SELECT * FROM hexis.statements WHERE memory_key = ANY (v_keys) ORDER BY occurred_at, memory_key) AS s
    WHERE hexis.can_replace(s) OR s.memory_key = ANY (p_keys) AND hexis.said_at(s.memory_key, s.occurred_at) > s.occurred_at;
END $$;

-- It reads the newest memories on the spot, so that it can follow remember at once.
CREATE OR REPLACE FUNCTION public.may_replace(p_id uuid, p_options jsonb DEFAULT '{}')
RETURNS TABLE (memory_id uuid, content text, occurred_at timestamptz, likelihood float)
LANGUAGE plpgsql SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    c_least   CONSTANT float := 0.15;
    c_unread  CONSTANT int := 30;
    v_options jsonb := hexis.check_keys('options', p_options, '{"query_vector": "any", "query_space": "number", "keyword_only": "boolean"}');
    v_key     bigint := hexis.readable_key(p_id);
    v_memory  hexis.memories := (SELECT m FROM hexis.memories AS m WHERE key = v_key);
    v_filter  hexis.recall_filter := hexis.make_filter(ARRAY[v_memory.scope COLLATE "default"]);
    v_new     hexis.statements := hexis.read_statement(v_memory);
    v_said_at timestamptz := hexis.said_at(v_key, v_memory.occurred_at);
    v_space   hexis.spaces := hexis.active_space();
    v_vector  halfvec;
    v_pending hexis.similarities;
    v_olds    hexis.statements[];
BEGIN
    IF NOT hexis.is_personal(v_memory) OR NOT hexis.can_replace(v_new) THEN
        RETURN;
    END IF;
    v_vector := coalesce(hexis.first_vector(v_key), hexis.query_vector(hexis.searchable_text(v_memory.speaker, v_memory.content), v_space, v_options));
    IF v_vector IS NOT NULL THEN
        v_pending := hexis.score_pending(v_space, v_vector, v_filter, hexis.setting_number('recall.embedder_timeout_ms')::int);
    END IF;
    v_olds := hexis.earlier_facts(v_new, v_said_at) || ARRAY(
        SELECT hexis.read_statement(m) FROM hexis.memories AS m
        WHERE key = ANY (ARRAY(SELECT memory_key FROM hexis.changes WHERE scope = v_memory.scope ORDER BY scope DESC, key DESC LIMIT c_unread))
          AND hexis.is_personal(m) AND NOT EXISTS (SELECT FROM hexis.statements WHERE memory_key = m.key OFFSET 0));
    v_olds := ARRAY(SELECT old FROM unnest(v_olds) AS old WHERE hexis.key_is_eligible(old.memory_key, v_filter));

    RETURN QUERY
    SELECT m.id, m.content, m.occurred_at, hexis.likelihood(guess.support)
    FROM hexis.weigh_replacements(v_new, v_said_at, v_olds, v_vector, v_pending) AS guess,
         LATERAL (SELECT * FROM hexis.memories WHERE key = guess.old_key LIMIT 1) AS m
    WHERE hexis.likelihood(guess.support) >= c_least
      AND NOT EXISTS (SELECT FROM hexis.rejected_replacements WHERE old_key = m.key AND new_key = v_key)
    ORDER BY guess.support DESC;
END $$;
COMMENT ON FUNCTION public.may_replace IS
    'Guesses which current memories a memory makes out of date, likeliest first, with no language model. It changes nothing: confirm a guess with supersede. Options: query_vector (of the memory''s text), query_space, keyword_only.';
