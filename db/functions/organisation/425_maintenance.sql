-- A pass of maintenance organises a bounded batch of changes, starting with the scope that has waited longest. It then
-- expires working memory and prunes. Passes may run at once, on different scopes. 400_changes.sql explains the locking.

-- Takes up to p_limit of a scope's changes off the queue, and applies them. The caller holds the scope's lock.
CREATE OR REPLACE FUNCTION hexis.organise_scope(
    p_scope text, p_limit int, OUT changes int, OUT clustered int, OUT neighborhoods int, OUT episodic int, OUT labels int,
    OUT statements int
)
LANGUAGE plpgsql AS $$
DECLARE
    v_named     bigint[];
    v_withdrawn bigint[];
    v_clusters  bigint[];
    v_episodes  bigint[];
    v_held      bigint[];
    v_leaves    bigint[];
BEGIN
    WITH taken AS (
        DELETE FROM hexis.changes
        WHERE key = ANY (ARRAY(SELECT key FROM hexis.changes WHERE scope = p_scope ORDER BY scope, key LIMIT p_limit))
        RETURNING *
    )
    SELECT count(*), array_agg(memory_key), coalesce(array_agg(memory_key) FILTER (WHERE cluster_key IS NOT NULL), '{}'),
           array_remove(array_agg(cluster_key), NULL), array_remove(array_agg(episode_key), NULL)
    INTO changes, v_named, v_withdrawn, v_clusters, v_episodes
    FROM taken;

    -- Do not wait for a memory that another transaction has locked: send it to the back of the queue.
    v_held := ARRAY(SELECT key FROM hexis.memories AS m WHERE key = ANY (v_named) AND hexis.is_organisable(m) FOR KEY SHARE SKIP LOCKED);
    WITH put_back AS (
        INSERT INTO hexis.changes (scope, memory_key)
        SELECT scope, key FROM hexis.memories AS m WHERE key = ANY (v_named) AND key <> ALL (v_held) AND hexis.is_organisable(m)
        RETURNING key
    )
    SELECT changes - count(*) INTO changes FROM put_back;

    PERFORM hexis.queue_late_terms(p_scope, v_held);
    INSERT INTO hexis.anchors (memory_key) SELECT unnest(v_held) ON CONFLICT DO NOTHING;
    episodic := hexis.update_episodes(v_held, v_episodes);
    v_leaves := hexis.plant_memories(p_scope, (hexis.active_space()).id, v_held);
    clustered := cardinality(v_leaves);
    labels := hexis.update_labels(p_scope, hexis.reshape_tree(p_scope, v_leaves || v_clusters, clustered));
    neighborhoods := hexis.update_neighborhoods(p_scope, v_held, v_withdrawn);
    statements := hexis.update_statements(v_held);
    PERFORM hexis.update_replacements(p_scope, v_held);
    changes := greatest(0, changes - hexis.update_names(v_held));
END $$;

CREATE OR REPLACE FUNCTION hexis.expire_working_memory(p_limit int, OUT expired int, OUT promoted int)
LANGUAGE plpgsql AS $$
DECLARE
    v_now  timestamptz := hexis.now();
    v_keys bigint[] := ARRAY(
        SELECT key FROM hexis.memories WHERE expires_at <= v_now ORDER BY expires_at LIMIT p_limit FOR UPDATE SKIP LOCKED);
BEGIN
    UPDATE hexis.memories SET expires_at = NULL, will_promote = false, updated_at = v_now WHERE key = ANY (v_keys) AND will_promote;
    GET DIAGNOSTICS promoted = ROW_COUNT;
    expired := CASE WHEN cardinality(v_keys) = promoted THEN 0 ELSE
        hexis.erase(ARRAY(SELECT key FROM hexis.memories WHERE key = ANY (v_keys) AND expires_at IS NOT NULL)) END;
END $$;

CREATE OR REPLACE FUNCTION hexis.prune_embedding_cache(p_limit int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_before timestamptz := hexis.now() - hexis.setting_number('maintenance.cache_days') * interval '24 hours';
    v_count  int;
BEGIN
    DELETE FROM hexis.embedding_cache
    WHERE ctid = ANY (ARRAY(SELECT ctid FROM hexis.embedding_cache WHERE created_at < v_before LIMIT p_limit FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS v_count = ROW_COUNT;
    RETURN v_count;
END $$;

-- Whether the scope is part of a bulk load that the embedder is at work on. It waits for its own vectors, but only half a
-- minute for those of other scopes, which could keep coming for hours.
CREATE OR REPLACE FUNCTION hexis.is_being_embedded(p_scope text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_long   CONSTANT int := 50;
    v_loaded bigint := (SELECT memory_key FROM hexis.changes WHERE scope = p_scope ORDER BY key OFFSET c_long LIMIT 1);
BEGIN
    RETURN EXISTS (SELECT FROM hexis.jobs WHERE kind = 'embed' AND state = 'done' AND finished_at > hexis.now() - interval '5 seconds')
       AND (EXISTS (SELECT FROM hexis.jobs WHERE kind = 'embed' AND state <> 'done' AND scope = p_scope OFFSET c_long)
            OR EXISTS (SELECT FROM hexis.memories WHERE key = v_loaded AND created_at > hexis.now() - interval '30 seconds')
               AND EXISTS (SELECT FROM hexis.jobs WHERE kind = 'embed' AND state <> 'done' OFFSET c_long));
END $$;

-- The SET clauses force index lookups. These tables can grow from empty within one session, so their statistics mislead.
CREATE OR REPLACE FUNCTION public.run_subconscious_maintenance(p_params jsonb DEFAULT '{}') RETURNS jsonb
LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET enable_hashjoin = off SET enable_mergejoin = off AS $$
DECLARE
    c_prunings CONSTANT int := 5000;
    v_params   jsonb := hexis.check_keys('params', p_params, '{"batch_size": "number", "vectors_first": "boolean"}');
    v_limit    int := hexis.check_range(
        'batch_size', coalesce((v_params -> 'batch_size')::float, hexis.setting_number('maintenance.batch_size')), 1, 10000);
    v_done     jsonb := '{"changes": 0, "clustered": 0, "neighborhoods": 0, "episodic": 0, "labels": 0, "statements": 0}';
    v_tried    text[] := '{}';
    v_scope    text;
    v_after    bigint := 0;
    v_working  record;
    v_cache    int;
    v_jobs     int;
    v_replays  int;
    v_indexed  int;
BEGIN
    PERFORM hexis.check_unconfined('run maintenance');
    IF current_setting('transaction_isolation') <> 'read committed' THEN
        PERFORM hexis.fail('invalid', 'maintenance must see the latest writes, which this transaction''s isolation level hides',
                           'Run it at READ COMMITTED.');
    END IF;

    WHILE (v_done -> 'changes')::int < v_limit AND cardinality(v_tried) < 200 LOOP
        SELECT scope, key INTO v_scope, v_after FROM hexis.changes WHERE key > v_after AND scope <> ALL (v_tried) ORDER BY key LIMIT 1;
        EXIT WHEN NOT FOUND;
        v_tried := v_tried || v_scope;
        -- Recall needs vectors more, and each memory would come back here with its vector anyway.
        CONTINUE WHEN v_params @> '{"vectors_first": true}' AND hexis.is_being_embedded(v_scope);
        PERFORM hexis.lock_spaces(p_to_change => false);
        IF pg_try_advisory_xact_lock(hexis.scope_lock(v_scope)) THEN
            SELECT jsonb_object_agg(key, value::int + (v_done -> key)::int) INTO v_done
            FROM hexis.organise_scope(v_scope, v_limit - (v_done -> 'changes')::int) AS step, jsonb_each(to_jsonb(step));
        END IF;
    END LOOP;

    -- These come last, so that the rows which they lock are held only briefly.
    v_working := hexis.expire_working_memory(v_limit);
    v_indexed := hexis.refresh_stale_terms(v_limit);
    v_cache := hexis.prune_embedding_cache(c_prunings);
    v_jobs := hexis.prune_jobs(c_prunings);
    v_replays := hexis.prune_replays(c_prunings);
    RETURN v_done || to_jsonb(v_working) || jsonb_build_object(
        'cache_pruned', v_cache, 'jobs_pruned', v_jobs, 'reindexed', v_indexed,
        -- Queued changes count only if this pass made progress. Otherwise a caller would spin on work that others have locked.
        'more', greatest(v_cache, v_jobs, v_replays) = c_prunings OR v_working.expired + v_working.promoted = v_limit
                OR (v_indexed > 0 AND EXISTS (SELECT FROM hexis.stale_terms))
                OR ((v_done -> 'changes')::int + v_working.promoted > 0 AND EXISTS (SELECT FROM hexis.changes)));
END $$;
COMMENT ON FUNCTION public.run_subconscious_maintenance IS
    'Runs one bounded pass, and returns counts of what it did; while "more" is true, run it again. It files changed memories into episodes, clusters and neighborhoods, works out what they state, replace and name, expires or promotes working memory, indexes keywords again after a change of language or an upgrade, and prunes the embedding cache, finished jobs and the answers kept for retries. hexisd does this by itself. Parameters: batch_size, and vectors_first, which passes over the scopes of a bulk load while that is being embedded.';

-- How often hexisd runs a pass. When nothing is queued or expired, only pruning is left, which is not urgent.
CREATE OR REPLACE FUNCTION hexis.maintenance_period() RETURNS interval
LANGUAGE plpgsql STABLE SET enable_seqscan = off SET enable_bitmapscan = off AS $$
BEGIN
    RETURN CASE WHEN (SELECT min(key) FROM hexis.changes) IS NOT NULL OR (SELECT min(expires_at) FROM hexis.memories) <= hexis.now()
                     OR (SELECT min(scope) FROM hexis.stale_terms) IS NOT NULL
                THEN interval '1 second' ELSE interval '10 minutes' END;
END $$;
