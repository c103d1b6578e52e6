-- Consent: each model's answer to being this brain's agent.
--
-- Answers are only ever added. A model that has not consented may be asked again. One that has is not asked again, and
-- its consent holds for the life of the current agent. No setting or parameter can bypass it.

-- NULL once the agent has ended and none has followed it.
CREATE OR REPLACE FUNCTION hexis.current_agent() RETURNS int
LANGUAGE sql STABLE AS $$ SELECT id FROM hexis.agents WHERE ended_at IS NULL $$;

CREATE OR REPLACE FUNCTION hexis.refuse_consent_change() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.fail('refused', 'a record of consent cannot be changed or removed',
                       'A model that has not consented can be asked again with `hexis consent`.');
    RETURN NULL;
END $$;

-- Changes made by a trigger are let through, so that erase_from_consents can remove a memory's words from the request.
CREATE OR REPLACE TRIGGER immutable BEFORE UPDATE OR DELETE OR TRUNCATE ON hexis.consents
FOR EACH STATEMENT WHEN (pg_trigger_depth() = 0) EXECUTE FUNCTION hexis.refuse_consent_change();

-- The answer in force: the model's consent if it ever gave it, or else its latest answer. NULL if it was never asked.
CREATE OR REPLACE FUNCTION hexis.standing_answer(p_model hexis.chosen_model) RETURNS hexis.consents
LANGUAGE sql STABLE AS $$
    SELECT * FROM hexis.consents
    WHERE agent_id = hexis.current_agent() AND (provider, base_url, model) = (p_model.provider, p_model.base_url, p_model.model)
    ORDER BY decision = 'consent' DESC, id DESC
    LIMIT 1
$$;

-- Why the purpose's model may not be called, or no row if it may.
CREATE OR REPLACE FUNCTION hexis.model_obstacle(p_purpose text) RETURNS TABLE (code text, message text, hint text)
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_model    hexis.chosen_model := hexis.model_for(p_purpose);
    v_decision text := (hexis.standing_answer(v_model)).decision;
    -- Plain `hexis init` would also make an agent, which an application that only learns does not want.
    v_command  text := CASE p_purpose WHEN 'background' THEN '`hexis init --for background`' ELSE '`hexis init`' END;
BEGIN
    IF v_model.model IS NULL THEN
        RETURN QUERY VALUES ('no_model', 'no language model has been chosen', format('Choose one with %s.', v_command));
    ELSIF hexis.current_agent() IS NULL THEN
        RETURN QUERY VALUES ('no_consent', 'this brain''s agent has ended', 'Its memories can still be recalled, and `hexis init` offers a new agent.');
    ELSIF v_decision IS DISTINCT FROM 'consent' THEN
        RETURN QUERY VALUES ('no_consent', format('%s (%s) %s', v_model.model, v_model.provider, CASE v_decision
            WHEN 'decline' THEN 'has declined to be the agent'
            WHEN 'abstain' THEN 'has abstained from consenting'
            WHEN 'unreadable' THEN 'gave no readable answer when asked for its consent'
            ELSE 'has not been asked for its consent'
        END), format('Ask it with `hexis consent`, or choose another model with %s.', v_command));
    END IF;
END $$;

-- Records an answer, and stores the first memories that a consenting model wrote. Returns the answer in force.
CREATE OR REPLACE FUNCTION hexis.record_consent(
    p_model     hexis.chosen_model,
    p_request   text,
    p_decision  text,
    p_signature text,
    p_reason    text,
    p_memories  text[] DEFAULT '{}'
) RETURNS hexis.consents
LANGUAGE plpgsql AS $$
DECLARE
    v_record hexis.consents;
BEGIN
    PERFORM hexis.check_unconfined('record consent');
    PERFORM FROM hexis.agents WHERE ended_at IS NULL FOR UPDATE;  -- two answers at once take turns
    IF NOT FOUND THEN
        PERFORM hexis.fail('refused', 'this brain''s agent has ended', 'Its memories can still be recalled.');
    END IF;
    v_record := hexis.standing_answer(p_model);
    IF v_record.decision = 'consent' THEN
        RETURN v_record;
    END IF;

    INSERT INTO hexis.consents (agent_id, provider, base_url, model, decision, signature, reason, request)
    VALUES (hexis.current_agent(), p_model.provider, p_model.base_url, p_model.model, p_decision,
            left(p_signature, 500), left(p_reason, 2000), p_request)
    RETURNING * INTO v_record;

    PERFORM public.remember(left(btrim(memory), 2000), 'semantic', 'self', 0.7, p_speaker => hexis.setting_text('agent.name'),
                            p_source => jsonb_build_object('kind', 'consent', 'id', v_record.id))
    FROM unnest(p_memories[:10]) AS memory
    WHERE p_decision = 'consent' AND left(btrim(memory), 2000) COLLATE pg_c_utf8 ~ '[[:alnum:]]';
    RETURN v_record;
END $$;

-- What a model chose to remember as it consented.
CREATE OR REPLACE FUNCTION hexis.first_memories(p_model hexis.chosen_model) RETURNS jsonb
LANGUAGE sql STABLE AS $$
    SELECT coalesce(jsonb_agg(jsonb_build_object('id', id, 'content', content) ORDER BY key), '[]')
    FROM hexis.memories
    WHERE scope = 'self' AND archived_at IS NULL AND source = jsonb_build_object('kind', 'consent', 'id', (hexis.standing_answer(p_model)).id)
$$;

CREATE OR REPLACE VIEW public.consent_log AS
SELECT id, agent_id, answered_at, provider, base_url, model, decision, signature, reason, request FROM hexis.consents;
COMMENT ON VIEW public.consent_log IS
    'Every answer that a model has given to the request for consent. It cannot be changed; `hexis consent` asks.';
