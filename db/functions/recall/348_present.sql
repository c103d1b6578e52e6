-- Putting the latest value first. Maintenance has guessed what replaces what (statements/265_replacements.sql). The query
-- sharpens those guesses: a change that is also about what was asked is more likely to be the right one.

-- The memories that have superseded this one. A turn that states other things too stays current when its fact is
-- superseded, so what superseded its facts counts as well.
CREATE OR REPLACE FUNCTION hexis.superseders(p_key bigint, p_filter hexis.recall_filter) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
BEGIN
    RETURN ARRAY(
        WITH RECURSIVE line (key) AS (
            SELECT from_key FROM hexis.edges
            WHERE type = 'SUPERSEDES' AND to_key = ANY (p_key || ARRAY(
                SELECT from_key FROM hexis.edges AS e WHERE to_key = p_key AND type = 'DERIVED_FROM'
                  AND (SELECT m.type <> 'episodic' AND m.slot IS DISTINCT FROM 'hexis.summary' FROM hexis.memories AS m WHERE m.key = e.from_key)
                LIMIT 30))
            UNION
            SELECT later.from_key FROM line, LATERAL (SELECT from_key FROM hexis.edges WHERE to_key = line.key AND type = 'SUPERSEDES' OFFSET 0) AS later
            WHERE NOT hexis.key_is_eligible(line.key, p_filter)
        )
        SELECT key FROM line LIMIT 50);
END $$;

-- A cheap test that most memories fail, and that any with a successor passes.
CREATE OR REPLACE FUNCTION hexis.may_be_replaced(p_keys bigint[], p_least_support real) RETURNS TABLE (key bigint)
LANGUAGE sql STABLE AS $$
    SELECT old_key FROM hexis.replacements WHERE old_key = ANY (p_keys) AND support >= p_least_support
    UNION ALL SELECT to_key FROM hexis.edges WHERE to_key = ANY (p_keys) AND (type IN ('SUPERSEDES', 'DERIVED_FROM')) IS TRUE
$$;

-- The support at which hexis.likelihood is 0.35.
CREATE OR REPLACE FUNCTION hexis.likely_support() RETURNS real
LANGUAGE sql IMMUTABLE AS $$ SELECT -1::real $$;

-- A weaker guess is not weighed at all, since any two memories that match one query would then seem to be a change.
CREATE OR REPLACE FUNCTION hexis.weakest_support() RETURNS real
LANGUAGE sql IMMUTABLE AS $$ SELECT -5::real $$;

-- The later memories that replace this one, or are guessed to, with the support for each. Only the filter's scopes,
-- metadata and as-of apply, since a memory is out of date even if the caller has no use for what replaced it.
CREATE OR REPLACE FUNCTION hexis.successors(p_key bigint, p_least_support float, p_filter hexis.recall_filter)
RETURNS TABLE (key bigint, support float)
LANGUAGE plpgsql STABLE ROWS 2 AS $$
DECLARE
    c_most      CONSTANT int := 6;
    c_certain   CONSTANT float := 100;
    v_at        timestamptz := coalesce(p_filter.as_of, p_filter.now);
    v_filter    hexis.recall_filter;
    v_has_edges boolean;
    v_has_guess boolean;
BEGIN
    -- This runs for every result, and most have no successor, so a cheap test comes first.
    SELECT EXISTS (SELECT FROM hexis.edges WHERE to_key = p_key AND type IN ('SUPERSEDES', 'DERIVED_FROM')),
           EXISTS (SELECT FROM hexis.replacements AS r WHERE r.old_key = p_key AND r.support >= p_least_support::real)
    INTO v_has_edges, v_has_guess;
    IF NOT (v_has_edges OR v_has_guess) THEN
        RETURN;
    END IF;
    v_filter.scopes := p_filter.scopes;
    v_filter.metadata := p_filter.metadata;
    v_filter.conditions := p_filter.conditions;
    v_filter.field_conditions := p_filter.field_conditions;
    v_filter.as_of := p_filter.as_of;
    v_filter.now := p_filter.now;
    v_filter.with_superseded := p_filter.with_superseded;

    RETURN QUERY
    SELECT proposed.key, max(proposed.support)
    FROM (
        SELECT unnest(hexis.superseders(p_key, v_filter)), c_certain WHERE v_has_edges
        UNION ALL
        (SELECT r.new_key, r.support FROM hexis.replacements AS r
         WHERE r.old_key = p_key AND r.support >= p_least_support::real
           AND NOT EXISTS (SELECT FROM hexis.rejected_replacements WHERE old_key = p_key AND new_key = r.new_key)
         ORDER BY r.support DESC LIMIT c_most)
    ) AS proposed (key, support),
    LATERAL (SELECT CASE m.use_count WHEN 0 THEN m.occurred_at ELSE hexis.said_at(m.key, m.occurred_at, v_at) END AS said_at
             FROM hexis.memories AS m WHERE m.key = proposed.key AND hexis.is_eligible(m, v_filter) LIMIT 1) AS new
    WHERE proposed.key <> p_key AND new.said_at <= v_at
      AND (proposed.support = c_certain OR (new.said_at, proposed.key) > (
               (SELECT CASE m.use_count WHEN 0 THEN m.occurred_at ELSE hexis.said_at(m.key, m.occurred_at, v_at) END
                FROM hexis.memories AS m WHERE m.key = p_key), p_key))
    GROUP BY proposed.key;
END $$;

-- The memories that probably replace this one, and those that replace them in turn.
CREATE OR REPLACE FUNCTION hexis.likely_successors(p_key bigint, p_filter hexis.recall_filter) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_most  CONSTANT int := 8;
    v_found bigint[] := ARRAY[p_key];
    v_at    int := 1;
BEGIN
    WHILE v_at <= least(cardinality(v_found), c_most) LOOP
        v_found := v_found || ARRAY(SELECT key FROM hexis.successors(v_found[v_at], hexis.likely_support(), p_filter) WHERE key <> ALL (v_found));
        v_at := v_at + 1;
    END LOOP;
    RETURN v_found[2:];
END $$;

-- What a candidate's own match adds to the log odds that it is the value asked for. p_meaning is its similarity above
-- the other candidates'. p_matter is the share of the query's matters that it is on, or -1 if it is only on others.
CREATE OR REPLACE FUNCTION hexis.successor_odds(p_meaning float, p_matter float, p_statement_factor float) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT 7 * coalesce(p_meaning, 0.05::float) + 0.9::float * p_matter - 2.5::float * (1 - p_statement_factor)
$$;

-- For the few best matches, the chance that each later statement replaces them. The arrays describe the candidates, best
-- first, and first_fit is that of the match that a line of successors starts from. The weights are a logistic regression's,
-- fitted on bench/lives/tuning.
CREATE OR REPLACE FUNCTION hexis.weigh_successors(
    p_keys bigint[], p_fits float[], p_odds float[], p_filter hexis.recall_filter
) RETURNS TABLE (old_key bigint, new_key bigint, chance float, first_fit float)
LANGUAGE sql STABLE AS $$
    WITH RECURSIVE line (old_key, new_key, chance, first_fit, depth) AS (
        SELECT NULL::bigint, key, fit / p_fits[1], fit, 0 FROM unnest(p_keys[:3], p_fits[:3]) AS best (key, fit) WHERE fit > 0
        UNION ALL
        -- A likely successor is as good a match as what it replaces, so its own successors are weighed too.
        SELECT line.new_key, later.key, 1 / (1 + exp(least(30, greatest(-30, -odds)))), first_fit, depth + 1
        FROM line, hexis.successors(line.new_key, hexis.weakest_support(), p_filter) AS later,
             LATERAL (SELECT array_position(p_keys, later.key)) AS found (place),
             LATERAL (SELECT -4.7 + 0.4 * support + 3.9 * CASE depth WHEN 0 THEN line.chance ELSE 0.5 + line.chance / 2 END
                             + coalesce(p_odds[place], 0)) AS summed (odds)
        WHERE depth = 0 OR depth < 3 AND line.chance >= 0.17
    )
    SELECT old_key, new_key, max(chance), max(first_fit) FROM line WHERE depth > 0 GROUP BY old_key, new_key
$$;

-- Decides which candidates are lifted, and which are marked as replaced. `lift` is a fit that puts the two likeliest successors
-- just above what they replace, the latest value highest. It goes no higher, or a guess about a weak match would displace the
-- best one. A weaker guess only marks the older memory, so that hydrate shows both.
CREATE OR REPLACE FUNCTION hexis.judge_successors(
    p_keys bigint[], p_fits float[], p_odds float[], p_filter hexis.recall_filter
) RETURNS TABLE (key bigint, lift float, chance float, replaced_by bigint[])
LANGUAGE plpgsql STABLE AS $$
#variable_conflict use_column
DECLARE
    c_to_lift CONSTANT float := 0.17;
    c_to_join CONSTANT float := 0.35;  -- for a second successor to be lifted too
    c_to_mark CONSTANT float := 0.08;
BEGIN
    RETURN QUERY
    WITH guesses AS MATERIALIZED (
        SELECT * FROM hexis.weigh_successors(p_keys, p_fits, p_odds, p_filter) WHERE chance >= c_to_mark
    ), lifted AS (
        SELECT new_key, first_fit * (1 + 0.02 * row_number() OVER (ORDER BY is_outdated DESC, best)) AS lift
        FROM (SELECT new_key, max(chance) AS best, max(first_fit) AS first_fit, row_number() OVER (ORDER BY max(chance) DESC) AS place,
                     new_key IN (SELECT old_key FROM guesses WHERE chance >= c_to_lift) AS is_outdated
              FROM guesses WHERE chance >= c_to_lift AND new_key = ANY (p_keys)
              GROUP BY new_key ORDER BY is_outdated, best DESC LIMIT 2) AS likeliest
        WHERE place = 1 OR best >= c_to_join OR new_key IN (SELECT new_key FROM guesses WHERE old_key IN (SELECT new_key FROM guesses))
    ), marked AS (
        SELECT old_key, max(chance) AS chance, (array_agg(new_key ORDER BY chance DESC))[:2] AS replaced_by
        FROM guesses GROUP BY old_key
    )
    SELECT coalesce(new_key, old_key), lifted.lift, marked.chance, marked.replaced_by FROM lifted FULL JOIN marked ON old_key = new_key;
END $$;

-- When a memory was said. For a fact that became true again after something else was, that is its latest repeat.
CREATE OR REPLACE FUNCTION hexis.shown_time(p_memory hexis.memories, p_filter hexis.recall_filter) RETURNS timestamptz
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_latest timestamptz;
BEGIN
    IF p_memory.use_count = 0 OR p_memory.type <> 'semantic' THEN
        RETURN p_memory.occurred_at;
    END IF;
    v_latest := hexis.said_at(p_memory.key, p_memory.occurred_at, least(p_filter.as_of, p_filter.until - interval '1 microsecond'));
    RETURN CASE WHEN v_latest > p_memory.occurred_at AND EXISTS (
        SELECT FROM hexis.memories
        WHERE key = ANY (ARRAY(SELECT old_key FROM hexis.replacements WHERE new_key = p_memory.key AND hexis.likelihood(support) >= 0.15
                               UNION ALL SELECT to_key FROM hexis.edges WHERE from_key = p_memory.key AND type = 'SUPERSEDES'))
          AND occurred_at BETWEEN p_memory.occurred_at AND v_latest) THEN v_latest ELSE p_memory.occurred_at END;
END $$;
