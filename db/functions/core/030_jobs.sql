-- The life of a job, as package worker drives it. What people see of it is in 040_jobs_api.sql.
--
--   enqueue_job, schedule_job   write a queued job
--   job_is_due, announce_jobs   tell a worker, or the broker, that there is work
--   claim_jobs                  queued -> running, under a lease and a fencing token; counts the attempt
--   renew_jobs                  extends the lease
--   hold_jobs, complete_jobs    open and close the transaction that holds the effect: running -> done
--   fail_jobs                   running -> queued after a backoff, or parked
--   postpone_jobs               running -> queued, and gives the attempt back
--   prune_jobs                  deletes old finished jobs
--
-- Everything after the claim names the token, so a worker whose lease was taken over changes nothing.

-- NOTIFY serialises commits, so of concurrent writers only one sends it. Workers look again soon after a wake-up, and
-- every few seconds besides, which finds the jobs of the writers that sent nothing.
CREATE OR REPLACE FUNCTION hexis.wake_workers() RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF pg_try_advisory_xact_lock(hashtext('hexis.jobs'), 0) THEN
        PERFORM pg_notify('hexis_jobs', '');
    END IF;
END;
$$;

-- With a unique key, a kind has at most one live job for it. If one exists, it keeps its arguments and is returned. It
-- stays locked until the caller commits, and runs once more if it had begun, so it always sees the caller's writes.
CREATE OR REPLACE FUNCTION hexis.enqueue_job(
    p_kind text,
    p_scope text DEFAULT NULL,
    p_memory_key bigint DEFAULT NULL,
    p_args jsonb DEFAULT '{}',
    p_run_at timestamptz DEFAULT NULL,
    p_unique_key text DEFAULT NULL
) RETURNS bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := hexis.now();
    v_id bigint;
BEGIN
    IF p_unique_key IS NULL THEN
        INSERT INTO hexis.jobs (kind, scope, memory_key, args, created_at, run_at)
        VALUES (p_kind, p_scope, p_memory_key, p_args, v_now, coalesce(p_run_at, v_now))
        RETURNING id INTO v_id;
    ELSE
        INSERT INTO hexis.jobs AS j (kind, scope, memory_key, args, created_at, run_at, unique_key)
        VALUES (p_kind, p_scope, p_memory_key, p_args, v_now, coalesce(p_run_at, v_now), p_unique_key)
        ON CONFLICT (kind, unique_key) WHERE unique_key IS NOT NULL AND state IN ('queued', 'running')
        DO UPDATE SET rerun = j.state = 'running',
                      -- A job that is backing off or postponed keeps its wait.
                      run_at = CASE WHEN j.cause IS NULL THEN least(j.run_at, excluded.run_at) ELSE j.run_at END
        RETURNING j.id INTO v_id;
    END IF;
    PERFORM hexis.wake_workers();
    RETURN v_id;
END;
$$;

-- Queues a job for each of a scope's memories.
CREATE OR REPLACE FUNCTION hexis.enqueue_jobs(p_kind text, p_scope text, p_memory_keys bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := hexis.now();
BEGIN
    INSERT INTO hexis.jobs (kind, scope, memory_key, created_at, run_at) SELECT p_kind, p_scope, unnest(p_memory_keys), v_now, v_now;
    PERFORM hexis.wake_workers();
END;
$$;

-- Queues a periodic job if its period has passed, once however many workers ask and however long they were away.
-- A NULL period never passes.
CREATE OR REPLACE FUNCTION hexis.schedule_job(p_kind text, p_period interval) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := hexis.now();
BEGIN
    -- The usual answer writes nothing. The upper bound lets a schedule recover from a clock that was set back.
    IF p_period IS NULL
       OR EXISTS (SELECT FROM hexis.job_schedules s
                  WHERE s.kind = p_kind AND s.queued_at > v_now - p_period AND s.queued_at < v_now + p_period)
       OR EXISTS (SELECT FROM hexis.jobs j
                  WHERE j.kind = p_kind AND j.unique_key = 'periodic' AND j.state IN ('queued', 'running')) THEN
        RETURN;
    END IF;

    INSERT INTO hexis.job_schedules AS s (kind, queued_at) VALUES (p_kind, v_now)
    ON CONFLICT (kind) DO UPDATE SET queued_at = v_now
    WHERE s.queued_at <= v_now - p_period OR s.queued_at >= v_now + p_period;
    IF FOUND THEN
        -- The new job replaces a parked one. Otherwise a lasting fault would park one more each period.
        DELETE FROM hexis.jobs j WHERE j.state = 'parked' AND j.kind = p_kind AND j.unique_key = 'periodic';
        PERFORM hexis.enqueue_job(p_kind, p_unique_key => 'periodic');
    END IF;
END;
$$;

-- Whether a job can be claimed: its time has come, and nobody holds a lease on it. Inlined, so that jobs_live serves it.
CREATE OR REPLACE FUNCTION hexis.is_claimable(p_job hexis.jobs, p_now timestamptz) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_job.state IN ('queued', 'running') AND p_job.run_at <= p_now
       AND (p_job.state = 'queued' OR p_job.lease_until <= p_now);
$$;

CREATE OR REPLACE FUNCTION hexis.job_is_due(p_kind text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_now timestamptz := hexis.now();
BEGIN
    PERFORM FROM hexis.jobs j WHERE j.kind = p_kind AND hexis.is_claimable(j, v_now) ORDER BY j.run_at, j.id LIMIT 1;
    RETURN FOUND;
END;
$$;

-- Picks the jobs to tell the broker of. A worker that hears of one goes on to the later ones, so only the first
-- p_limit are ever announced, and a long backlog neither floods the broker nor is rewritten here.
CREATE OR REPLACE FUNCTION hexis.announce_jobs(p_kind text, p_limit int, p_repeat_after interval) RETURNS SETOF bigint
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := hexis.now();
BEGIN
    RETURN QUERY
    UPDATE hexis.jobs j SET announced_at = v_now
    WHERE j.id = ANY (ARRAY(
        SELECT u.id FROM hexis.jobs u
        WHERE u.id = ANY (ARRAY(
                  SELECT h.id FROM hexis.jobs h WHERE h.kind = p_kind AND hexis.is_claimable(h, v_now)
                  ORDER BY h.run_at, h.id LIMIT p_limit))
          AND (u.announced_at IS NULL OR u.announced_at <= v_now - p_repeat_after)
        FOR UPDATE SKIP LOCKED))
    RETURNING j.id;
END;
$$;

-- Up to p_limit new `embed` jobs, in equal parts from the scopes that have any, so that a scope's backlog delays only itself.
-- It steps through jobs_unembedded from scope to scope, and reads no backlog.
CREATE OR REPLACE FUNCTION hexis.fair_embed_jobs(p_limit int, p_now timestamptz) RETURNS bigint[]
LANGUAGE plpgsql AS $$
DECLARE
    c_max_scopes CONSTANT int := 1000;
    v_scopes text[] := ARRAY(
        WITH RECURSIVE waiting (scope) AS (
            SELECT min(scope) FROM hexis.jobs WHERE kind = 'embed' AND state <> 'done'
            UNION ALL
            SELECT (SELECT min(j.scope) FROM hexis.jobs j WHERE j.kind = 'embed' AND j.state <> 'done' AND j.scope > waiting.scope)
            FROM waiting WHERE waiting.scope IS NOT NULL
        )
        SELECT scope FROM waiting WHERE scope IS NOT NULL LIMIT c_max_scopes);
BEGIN
    IF cardinality(v_scopes) < 2 THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT found.id
        FROM unnest(array_shuffle(v_scopes)) AS waiting (scope), LATERAL (
            -- IS TRUE keeps the planner to jobs_unembedded.
            SELECT j.id FROM hexis.jobs j
            WHERE j.kind = 'embed' AND j.state <> 'done' AND j.scope = waiting.scope
              AND (hexis.is_claimable(j, p_now) AND j.attempts = 0) IS TRUE
            LIMIT greatest(1, p_limit / cardinality(v_scopes))
            FOR UPDATE SKIP LOCKED) AS found
        LIMIT p_limit);
END;
$$;

-- Claims up to p_limit jobs under one token, beginning with p_first if that can still be had, or else the oldest.
-- A job that has failed before is claimed alone, so that it takes no others down with it. A job whose lease once ran
-- out is claimed only if p_take_lapsed: a worker runs one of those at a time, for the same reason.
CREATE OR REPLACE FUNCTION hexis.claim_jobs(
    p_kind text,
    p_limit int,
    p_lease interval,
    p_max_attempts int,
    p_worker text,
    p_take_lapsed boolean DEFAULT true,
    p_first bigint DEFAULT NULL
) RETURNS SETOF hexis.jobs
LANGUAGE plpgsql AS $$
DECLARE
    c_lapse CONSTANT text := 'worker %s died or lost the database while running it';
    v_now timestamptz := hexis.now();
    v_token uuid := gen_random_uuid();
    v_head hexis.jobs;
    v_ids bigint[];
BEGIN
    LOOP
        -- IS TRUE keeps the planner to the primary key.
        SELECT * INTO v_head FROM hexis.jobs j
        WHERE j.id = p_first AND (j.kind = p_kind AND hexis.is_claimable(j, v_now)) IS TRUE
          AND (p_take_lapsed OR NOT (j.lapsed OR j.state = 'running'))
        FOR UPDATE SKIP LOCKED;
        IF NOT FOUND THEN
            SELECT * INTO v_head FROM hexis.jobs j
            WHERE j.kind = p_kind AND hexis.is_claimable(j, v_now)
              AND (p_take_lapsed OR NOT (j.lapsed OR j.state = 'running'))
            ORDER BY j.run_at, j.id LIMIT 1
            FOR UPDATE SKIP LOCKED;
        END IF;
        IF NOT FOUND THEN
            RETURN;
        END IF;
        EXIT WHEN v_head.state = 'queued' OR v_head.attempts < p_max_attempts;

        UPDATE hexis.jobs j
        SET state = 'parked', lapsed = true, cause = format(c_lapse, j.worker), finished_at = v_now,
            lease_token = NULL, lease_until = NULL
        WHERE j.id = v_head.id;
    END LOOP;

    v_ids := ARRAY[v_head.id];
    IF v_head.attempts = 0 AND p_limit > 1 THEN
        IF p_kind = 'embed' THEN
            -- A quarter is left to the oldest jobs, so that every scope is reached however many there are.
            v_ids := v_ids || array_remove(hexis.fair_embed_jobs(p_limit * 3 / 4, v_now), v_head.id);
        END IF;
        v_ids := v_ids || ARRAY(
            SELECT j.id FROM hexis.jobs j
            WHERE j.kind = p_kind AND hexis.is_claimable(j, v_now) AND j.attempts = 0 AND j.id <> ALL (v_ids)
            ORDER BY j.run_at, j.id LIMIT p_limit - cardinality(v_ids)
            FOR UPDATE SKIP LOCKED);
    END IF;

    RETURN QUERY
    UPDATE hexis.jobs j
    SET state = 'running', attempts = j.attempts + 1, rerun = false, announced_at = NULL,
        lapsed = j.lapsed OR j.state = 'running',
        cause = CASE WHEN j.state = 'running' THEN format(c_lapse, j.worker) ELSE j.cause END,
        worker = p_worker, lease_token = v_token, lease_until = v_now + p_lease
    WHERE j.id = ANY (v_ids)
    RETURNING j.*;
END;
$$;

-- Extends the lease and returns how many of the jobs the token still holds. A locked job cannot be claimed either, so
-- it is skipped.
CREATE OR REPLACE FUNCTION hexis.renew_jobs(p_ids bigint[], p_token uuid, p_lease interval) RETURNS int
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hexis.jobs j SET lease_until = hexis.now() + p_lease
    WHERE j.id = ANY (ARRAY(
        SELECT h.id FROM hexis.jobs h WHERE h.id = ANY (p_ids) AND h.lease_token = p_token FOR UPDATE SKIP LOCKED));
    RETURN (SELECT count(*) FROM hexis.jobs j WHERE j.id = ANY (p_ids) AND j.lease_token = p_token);
END;
$$;

-- Locks and returns those of the jobs that the token still holds. It gives up (55P03) well inside deadlock_timeout, so
-- that in a clash with a user's erase it is the worker who tries again.
CREATE OR REPLACE FUNCTION hexis.lock_jobs(p_ids bigint[], p_token uuid) RETURNS bigint[]
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
BEGIN
    RETURN ARRAY(SELECT j.id FROM hexis.jobs j WHERE j.id = ANY (p_ids) AND j.lease_token = p_token FOR UPDATE);
END;
$$;

-- Opens the transaction of an effect: returns the jobs whose effect may be written, and keeps them and their memories
-- from being erased until it ends. A job whose memory is being erased right now is left out.
CREATE OR REPLACE FUNCTION hexis.hold_jobs(p_ids bigint[], p_token uuid) RETURNS bigint[]
LANGUAGE plpgsql AS $$
BEGIN
    RETURN hexis.lock_jobs(ARRAY(
        SELECT j.id FROM hexis.jobs j
        WHERE j.id = ANY (p_ids)
          AND (j.memory_key IS NULL
               OR j.memory_key = (SELECT m.key FROM hexis.memories m WHERE m.key = j.memory_key
                                  FOR KEY SHARE SKIP LOCKED))), p_token);
END;
$$;

-- Closes the transaction of an effect. With p_again, or if a job was asked for while it ran, it goes to the back of
-- the queue with all its attempts.
CREATE OR REPLACE FUNCTION hexis.complete_jobs(p_ids bigint[], p_token uuid, p_again boolean DEFAULT false) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := hexis.now();
BEGIN
    UPDATE hexis.jobs j
    SET state = 'queued', attempts = 0, rerun = false, lapsed = false, cause = NULL, created_at = v_now, run_at = v_now,
        lease_token = NULL, lease_until = NULL
    WHERE j.id = ANY (p_ids) AND j.lease_token = p_token AND (p_again OR j.rerun);

    UPDATE hexis.jobs j
    SET state = 'done', cause = NULL, finished_at = v_now, lease_token = NULL, lease_until = NULL
    WHERE j.id = ANY (p_ids) AND j.lease_token = p_token;
END;
$$;

-- Records a failed attempt and returns each job's new state. The wait doubles from p_backoff up to an hour, and is
-- spread so that jobs that failed together do not return together.
CREATE OR REPLACE FUNCTION hexis.fail_jobs(
    p_ids bigint[], p_token uuid, p_cause text, p_max_attempts int, p_backoff interval
) RETURNS SETOF text
LANGUAGE plpgsql AS $$
DECLARE
    v_now timestamptz := hexis.now();
    v_ids bigint[] := hexis.lock_jobs(p_ids, p_token);
BEGIN
    RETURN QUERY
    UPDATE hexis.jobs j
    SET state = CASE WHEN j.attempts < p_max_attempts THEN 'queued' ELSE 'parked' END,
        finished_at = CASE WHEN j.attempts >= p_max_attempts THEN v_now END,
        run_at = v_now + least(p_backoff * 2 ^ least(j.attempts - 1, 20), '1 hour') * (1 + random() / 4),
        cause = left(p_cause, 1000), lease_token = NULL, lease_until = NULL
    WHERE j.id = ANY (v_ids)
    RETURNING j.state;
END;
$$;

-- Gives jobs back without using an attempt, and returns how many. With no delay they keep their place in the queue.
CREATE OR REPLACE FUNCTION hexis.postpone_jobs(p_ids bigint[], p_token uuid, p_cause text, p_delay interval) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_ids bigint[] := hexis.lock_jobs(p_ids, p_token);
BEGIN
    UPDATE hexis.jobs j
    SET state = 'queued', attempts = j.attempts - 1, lapsed = j.lapsed AND j.attempts > 1,
        run_at = CASE WHEN p_delay > '0' THEN hexis.now() + p_delay ELSE j.run_at END,
        cause = coalesce(left(p_cause, 1000), j.cause), lease_token = NULL, lease_until = NULL
    WHERE j.id = ANY (v_ids);
    RETURN cardinality(v_ids);
END;
$$;

-- Deletes up to p_limit jobs that were done over an hour ago, and returns how many. Parked jobs stay until retried.
CREATE OR REPLACE FUNCTION hexis.prune_jobs(p_limit int) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    v_before timestamptz := hexis.now() - interval '1 hour';
    v_count int;
BEGIN
    DELETE FROM hexis.jobs j
    WHERE j.id = ANY (ARRAY(
        SELECT d.id FROM hexis.jobs d WHERE d.state = 'done' AND d.finished_at < v_before
        LIMIT p_limit FOR UPDATE SKIP LOCKED));
    GET DIAGNOSTICS v_count = ROW_COUNT;
    RETURN v_count;
END;
$$;

-- Statistics lag far behind a queue. A plan made while it was empty would read or sort the whole backlog for each job
-- of the next burst, so these functions are forced to use indexes. That inflates their costs, so JIT is off too.
DO $$
DECLARE
    v_name text;
BEGIN
    FOREACH v_name IN ARRAY '{schedule_job, job_is_due, announce_jobs, fair_embed_jobs, claim_jobs, renew_jobs, hold_jobs,
                              complete_jobs, fail_jobs, postpone_jobs}'::text[] LOOP
        EXECUTE format('ALTER FUNCTION hexis.%I SET enable_seqscan = off SET enable_sort = off SET jit = off', v_name);
    END LOOP;
    ALTER FUNCTION hexis.fair_embed_jobs SET enable_bitmapscan = off;
END;
$$;
