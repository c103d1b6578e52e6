-- Which memories a recall may return. Every search applies this before its limit.

-- What the option where_fields tests: the metadata, with the memory's own fields laid over it. Times are Unix seconds.
CREATE OR REPLACE FUNCTION hexis.fields(p_memory hexis.memories) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    RETURN p_memory.metadata || jsonb_build_object(
        'memory:id', p_memory.id, 'memory:scope', p_memory.scope,
        'memory:occurred_at', extract(epoch FROM p_memory.occurred_at), 'memory:updated_at', extract(epoch FROM p_memory.updated_at));
END $$;

-- IS TRUE hides the conditions from the planner, which might otherwise scan the scope where a lookup by key would do.
CREATE OR REPLACE FUNCTION hexis.is_eligible(p_memory hexis.memories, p_filter hexis.recall_filter) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT (p_memory.scope = ANY (p_filter.scopes)
       AND p_memory.archived_at IS NULL
       AND CASE WHEN p_filter.working THEN p_memory.expires_at > p_filter.now ELSE p_memory.expires_at IS NULL END
       AND (p_memory.valid_until IS NULL OR p_memory.valid_until > coalesce(p_filter.as_of, p_filter.now) OR p_filter.with_superseded)
       -- Something dated ahead, like an appointment, is known already. A slot's next value is not true yet.
       AND (p_memory.valid_from <= coalesce(p_filter.as_of, p_filter.now) OR (p_filter.as_of IS NULL AND p_memory.slot IS NULL))
       AND (p_filter.since IS NULL OR p_memory.occurred_at >= p_filter.since)
       AND (p_filter.until IS NULL OR p_memory.occurred_at < p_filter.until)
       AND (p_filter.types IS NULL OR p_memory.type = ANY (p_filter.types))
       AND (p_filter.metadata IS NULL OR p_memory.metadata @> p_filter.metadata)
       AND (p_filter.conditions IS NULL OR p_memory.metadata @? p_filter.conditions)
       AND (p_filter.field_conditions IS NULL OR hexis.fields(p_memory) @? p_filter.field_conditions)
       AND (p_filter.thread IS NULL OR p_memory.thread = p_filter.thread)
       AND (p_filter.min_importance IS NULL OR p_memory.importance >= p_filter.min_importance)
       AND (p_filter.excluded_ids IS NULL OR p_memory.id <> ALL (p_filter.excluded_ids))) IS TRUE
$$;

CREATE OR REPLACE FUNCTION hexis.is_selective(p_filter hexis.recall_filter) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT p_filter.working
        OR num_nonnulls(p_filter.types, p_filter.metadata, p_filter.thread, p_filter.min_importance, p_filter.as_of,
                        p_filter.since, p_filter.until, p_filter.conditions, p_filter.field_conditions) > 0
$$;

-- The keys of the eligible memories, or NULL if there are more than p_limit. Few memories are searched exactly.
CREATE OR REPLACE FUNCTION hexis.few_eligible(p_filter hexis.recall_filter, p_limit int) RETURNS bigint[]
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_keys bigint[];
BEGIN
    IF hexis.is_selective(p_filter) THEN
        -- Planned for this filter, with its conditions spelled out for the indexes.
        EXECUTE concat(
            'SELECT ARRAY(SELECT key FROM hexis.memories AS m WHERE scope = ANY ($3) AND hexis.is_eligible(m, $1)',
            CASE WHEN p_filter.working THEN ' AND expires_at IS NOT NULL' END,
            CASE WHEN num_nonnulls(p_filter.types, p_filter.since, p_filter.until) > 0 THEN ' AND type = ANY ($4)' END,
            CASE WHEN p_filter.since IS NOT NULL THEN ' AND occurred_at >= $7' END,
            CASE WHEN p_filter.until IS NOT NULL THEN ' AND occurred_at < $8' END,
            CASE WHEN p_filter.metadata IS NOT NULL THEN ' AND metadata <> ''{}'' AND metadata @> $5' END,
            CASE WHEN p_filter.thread IS NOT NULL THEN ' AND thread = $6' END,
            ' LIMIT $2 + 1)')
        INTO v_keys
        USING p_filter, p_limit, p_filter.scopes, coalesce(p_filter.types, enum_range(NULL::memory_type)), p_filter.metadata,
              p_filter.thread, p_filter.since, p_filter.until;
    ELSE
        v_keys := ARRAY(
            SELECT key FROM hexis.memories AS m WHERE scope = ANY (p_filter.scopes) AND hexis.is_eligible(m, p_filter)
            LIMIT p_limit + 1);
    END IF;
    RETURN CASE WHEN cardinality(v_keys) <= p_limit THEN v_keys END;
END $$;

-- The same for memories with one speaker and the same words. Hashing a long text would cost too much.
CREATE OR REPLACE FUNCTION hexis.wording(p_memory hexis.memories) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN octet_length(p_memory.content) > 4000 THEN p_memory.key
                ELSE hashtextextended(p_memory.content COLLATE "C", coalesce(hashtext(p_memory.speaker COLLATE "C"), 0)) END
$$;

-- How many copies of one wording keep their place. The rest go after every other memory.
CREATE OR REPLACE FUNCTION hexis.most_copies() RETURNS int
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT 3 $$;

-- The first p_limit eligible memories of a search's hits. is_full says that there were enough without spare copies.
CREATE OR REPLACE FUNCTION hexis.first_eligible(
    p_hits bigint[], p_filter hexis.recall_filter, p_limit int, OUT keys bigint[], OUT is_full boolean
)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_read int := 2 * p_limit;
BEGIN
    -- Usually the first hits will do, and it is cheaper to check that than to pick them out.
    keys := p_hits[:p_limit];
    is_full := (SELECT count(DISTINCT hexis.wording(m)) = p_limit FROM hexis.memories AS m WHERE m.key = ANY (keys) AND hexis.is_eligible(m, p_filter));
    WHILE NOT is_full LOOP
        SELECT coalesce(array_agg(key), '{}'), count(*) FILTER (WHERE NOT is_spare) = p_limit INTO keys, is_full
        FROM (
            SELECT hit.key, row_number() OVER (PARTITION BY wording ORDER BY place) > hexis.most_copies() AS is_spare
            FROM unnest(p_hits[:v_read]) WITH ORDINALITY AS hit (key, place),
                 LATERAL (SELECT hexis.wording(m) FROM hexis.memories AS m WHERE m.key = hit.key AND hexis.is_eligible(m, p_filter) OFFSET 0) AS m
            ORDER BY is_spare, place
            LIMIT p_limit
        ) AS kept;
        EXIT WHEN v_read >= coalesce(cardinality(p_hits), 0);
        v_read := v_read * 8;
    END LOOP;
END $$;
