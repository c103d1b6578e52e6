-- Changing the embedding model. The old model answers recall until the new one has embedded everything.
--
--   a change of embedding.*   queues the one `switch_model` job, which waits, showing why, until the switch is done
--   wanted_space              what the settings ask for, and whether hexisd has yet to try that model
--   open_space                once the model has answered: makes the filling space
--   advance_switch            queues `reembed` jobs, and makes a full space the active one
--   clear_retired_space       removes the old vectors, index and cache
--
-- The last three may be repeated. They give up at once on a lock (55P03), so that no user waits on them.

CREATE OR REPLACE FUNCTION hexis.queue_model_switch() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    -- Replace a waiting job, because its delay and its reason belong to the earlier settings.
    DELETE FROM hexis.jobs WHERE kind = 'switch_model' AND unique_key = 'switch' AND state IN ('queued', 'running');
    PERFORM hexis.enqueue_job('switch_model', p_unique_key => 'switch');
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER queue_model_switch AFTER UPDATE OF value, default_value ON hexis.settings
FOR EACH ROW
WHEN (new.key IN ('embedding.provider', 'embedding.model', 'embedding.base_url', 'embedding.api_key_env',
                  'embedding.query_prefix', 'embedding.document_prefix')
      AND coalesce(new.value, new.default_value) <> coalesce(old.value, old.default_value))
EXECUTE FUNCTION hexis.queue_model_switch();

-- The space that the settings describe. If a live space has the same vectors, its id, state, dimension and preset are
-- filled in; the key's name may still differ from that space's.
CREATE OR REPLACE FUNCTION hexis.wanted_space() RETURNS hexis.spaces
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_wanted hexis.spaces;
    v_remote boolean := hexis.setting_text('embedding.provider') = 'openai';
BEGIN
    v_wanted.provider := hexis.setting_text('embedding.provider');
    v_wanted.model := hexis.setting_text('embedding.model');
    v_wanted.base_url := CASE WHEN v_remote THEN rtrim(hexis.setting_text('embedding.base_url'), '/') ELSE '' END;
    v_wanted.api_key_env := CASE WHEN v_remote THEN hexis.setting_text('embedding.api_key_env') ELSE '' END;
    v_wanted.query_prefix := hexis.setting_text('embedding.query_prefix');
    v_wanted.document_prefix := hexis.setting_text('embedding.document_prefix');

    SELECT s.id, s.state, s.dimension, s.preset INTO v_wanted.id, v_wanted.state, v_wanted.dimension, v_wanted.preset
    FROM hexis.spaces AS s
    WHERE s.state <> 'retired'
      AND (s.provider, s.model, s.base_url, s.query_prefix, s.document_prefix)
        = (v_wanted.provider, v_wanted.model, v_wanted.base_url, v_wanted.query_prefix, v_wanted.document_prefix);
    v_wanted.preset := coalesce(v_wanted.preset, hexis.model_preset(v_wanted.provider, v_wanted.model));
    RETURN v_wanted;
END $$;

CREATE OR REPLACE FUNCTION hexis.is_untried(p_wanted hexis.spaces) RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT p_wanted.provider <> 'off'
       AND NOT EXISTS (SELECT FROM hexis.spaces AS s WHERE s.id = p_wanted.id AND s.api_key_env = p_wanted.api_key_env)
$$;

CREATE OR REPLACE FUNCTION hexis.abandon_filling_space() RETURNS void
LANGUAGE sql AS $$
    UPDATE hexis.spaces SET state = 'retired' WHERE state = 'filling';
    -- A running job finds by itself that its space has gone.
    DELETE FROM hexis.jobs WHERE kind = 'reembed' AND state IN ('queued', 'parked');
$$;

-- p_tried is the JSON of the wanted_space() that hexisd tried. Nothing happens if the settings have moved on.
-- p_phrase_vectors has those of hexis.matter_phrases.
CREATE OR REPLACE FUNCTION hexis.open_space(p_tried jsonb, p_dimension int, p_noise_floor float, p_phrase_vectors jsonb) RETURNS void
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    v_wanted hexis.spaces;
BEGIN
    IF p_dimension > 16000 THEN
        PERFORM hexis.fail('invalid', format('the model has %s dimensions, and pgvector can store 16000', p_dimension),
                           'Choose a smaller model.');
    END IF;
    PERFORM hexis.lock_spaces(p_to_change => true);
    v_wanted := hexis.wanted_space();
    IF NOT to_jsonb(v_wanted) @> p_tried THEN
        RETURN;
    ELSIF v_wanted.id IS NOT NULL THEN
        UPDATE hexis.spaces SET api_key_env = v_wanted.api_key_env WHERE id = v_wanted.id;
        RETURN;
    END IF;

    PERFORM hexis.abandon_filling_space();
    -- hexisd remembers spaces by brain name and id. A random id stays right when a brain is dropped and made again.
    INSERT INTO hexis.spaces (id, state, provider, model, base_url, api_key_env, query_prefix, document_prefix,
                              preset, dimension, noise_floor, queue_after_key)
    VALUES (random(1000, 2147483647), 'filling', v_wanted.provider, v_wanted.model, v_wanted.base_url,
            v_wanted.api_key_env, v_wanted.query_prefix, v_wanted.document_prefix, v_wanted.preset, p_dimension, p_noise_floor, 0)
    RETURNING id INTO v_wanted.id;
    PERFORM hexis.index_space(v_wanted.id), hexis.store_matter_vectors(v_wanted, p_phrase_vectors);
END $$;

-- Queues the next memories for the filling space: a few at a time, since they cannot be revised or erased meanwhile.
CREATE OR REPLACE FUNCTION hexis.queue_reembedding(p_limit int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_after  bigint := (SELECT queue_after_key FROM hexis.spaces WHERE state = 'filling' FOR NO KEY UPDATE);
    v_active int := (hexis.active_space()).id;
    v_keys   bigint[];
BEGIN
    IF v_after IS NULL THEN
        RETURN;
    END IF;
    v_keys := ARRAY(SELECT key FROM hexis.memories WHERE key > v_after ORDER BY key LIMIT p_limit FOR KEY SHARE);
    -- A memory with no vectors still has its `embed` job, and store_vectors passes it on.
    PERFORM hexis.enqueue_job('reembed', m.scope, m.key)
    FROM hexis.memories AS m
    WHERE m.key = ANY (v_keys) AND EXISTS (SELECT FROM hexis.vectors WHERE memory_key = m.key AND space_id = v_active);
    UPDATE hexis.spaces SET queue_after_key = v_keys[p_limit] WHERE state = 'filling';
END $$;

CREATE OR REPLACE FUNCTION hexis.is_reembedding() RETURNS boolean
LANGUAGE sql STABLE AS $$
    SELECT EXISTS (SELECT FROM hexis.spaces WHERE state = 'filling' AND queue_after_key IS NOT NULL)
        OR EXISTS (SELECT FROM hexis.jobs WHERE kind = 'reembed' AND state IN ('queued', 'running'))
$$;

-- A few texts that the new model refuses must not hold the rest back, but many mean that it is the wrong model.
CREATE OR REPLACE FUNCTION hexis.too_many_refusals() RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT format('the new model refused %s memories, so the old one stays: see `hexis jobs list`', count(*))
    FROM hexis.jobs
    WHERE kind = 'reembed' AND state = 'parked'
    HAVING count(*) > 0 AND count(*) * 10 > (SELECT count(*) FROM hexis.memories)
$$;

-- Why the brain cannot move to the wanted space, or NULL if that only takes time.
CREATE OR REPLACE FUNCTION hexis.switch_obstacle(p_wanted hexis.spaces) RETURNS text
LANGUAGE sql STABLE AS $$
    SELECT CASE
        WHEN hexis.is_untried(p_wanted) THEN (
            SELECT cause FROM hexis.jobs WHERE kind = 'switch_model' AND unique_key = 'switch' AND state = 'queued')
        WHEN p_wanted.state = 'filling' THEN hexis.too_many_refusals()
    END
$$;

CREATE OR REPLACE FUNCTION hexis.activate_space(p_space int) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    UPDATE hexis.spaces SET state = 'retired' WHERE state = 'active';
    UPDATE hexis.spaces SET state = 'active' WHERE id = p_space;
    -- Retry the memories that the old model refused. Those that the new model refused now count as failed.
    PERFORM hexis.requeue_job(j) FROM hexis.jobs AS j WHERE j.kind = 'embed' AND j.state = 'parked';
    UPDATE hexis.jobs SET kind = 'embed' WHERE kind = 'reembed' AND state = 'parked';
END $$;

-- Returns what the switch is waiting for, or NULL if nothing. Settings that name no live space change nothing.
CREATE OR REPLACE FUNCTION hexis.advance_switch() RETURNS text
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    v_wanted hexis.spaces;
BEGIN
    IF (hexis.wanted_space()).state = 'filling' THEN
        PERFORM hexis.queue_reembedding(1000);
    END IF;
    -- Check first without the lock, so that workers are not blocked while the space is filling.
    IF (hexis.wanted_space()).state = 'active' OR NOT hexis.is_reembedding() THEN
        PERFORM hexis.lock_spaces(p_to_change => true);
        v_wanted := hexis.wanted_space();
        IF v_wanted.state = 'active' THEN
            PERFORM hexis.abandon_filling_space();
        ELSIF v_wanted.state = 'filling' AND NOT hexis.is_reembedding() AND hexis.too_many_refusals() IS NULL THEN
            PERFORM hexis.activate_space(v_wanted.id);
        END IF;
    END IF;
    IF (hexis.wanted_space()).state = 'filling' THEN
        RETURN coalesce(hexis.too_many_refusals(), 'the new model is still embedding the memories');
    END IF;
    RETURN NULL;
END $$;

-- Does one short step of removing retired spaces, and returns whether there was one to do.
CREATE OR REPLACE FUNCTION hexis.clear_retired_space() RETURNS boolean
LANGUAGE plpgsql SET lock_timeout = '100ms' AS $$
DECLARE
    v_space int := (SELECT min(id) FROM hexis.spaces WHERE state = 'retired');
BEGIN
    IF v_space IS NULL THEN
        RETURN false;
    END IF;
    DELETE FROM hexis.vectors WHERE ctid = ANY (ARRAY(SELECT ctid FROM hexis.vectors WHERE space_id = v_space LIMIT 20000));
    IF NOT FOUND THEN
        DELETE FROM hexis.embedding_cache WHERE space_id = v_space;
        DELETE FROM hexis.spaces WHERE id = v_space;
        -- Do this last, as it locks recall out until the commit. Even waiting for that lock would hold recall up.
        LOCK TABLE hexis.vectors IN ACCESS EXCLUSIVE MODE NOWAIT;
        EXECUTE format('DROP INDEX IF EXISTS hexis.%I', 'vectors_hnsw_' || v_space);
    END IF;
    RETURN true;
END $$;
