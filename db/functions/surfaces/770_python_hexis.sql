-- Two habits of the Python project that is also called Hexis: inserting into memories, and reading external_driver_calls.

-- An insert is a call of remember. It runs as the brain's owner, as public functions do, so it needs only a grant on the view.
CREATE OR REPLACE FUNCTION hexis.insert_through_view() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    v_space  hexis.spaces;
    v_vector halfvec;
    v_key    bigint;
    v_given  text := (
        SELECT string_agg(key, ', ')
        FROM jsonb_each(to_jsonb(NEW) - '{type, status, content, importance, trust_level, source_attribution, metadata, created_at, scope,
                                          embedding, confidence, speaker, thread, slot, occurred_at}'::text[])
        WHERE value <> 'null');
BEGIN
    IF v_given IS NOT NULL THEN
        PERFORM hexis.fail('invalid', format('an insert cannot set %s', v_given), 'Leave that out: Hexis fills it in, and RETURNING shows it.');
    ELSIF NEW.status <> 'active' THEN
        PERFORM hexis.fail('invalid', format('a new memory cannot be %s', hexis.shown(NEW.status)), 'Insert it as active, and then call forget or supersede.');
    END IF;
    IF NEW.embedding IS NOT NULL THEN
        v_space := hexis.active_space();
        v_vector := hexis.to_vector(to_jsonb(NEW.embedding::text), v_space);
    END IF;

    NEW.id := public.remember(
        NEW.content, NEW.type, coalesce(NEW.scope, 'default'), NEW.importance, coalesce(NEW.occurred_at, NEW.created_at), NEW.speaker, NEW.thread,
        NEW.slot, p_source => NEW.source_attribution, p_metadata => NEW.metadata,
        p_options => jsonb_strip_nulls(jsonb_build_object('confidence', NEW.confidence, 'trust_level', NEW.trust_level)));
    IF v_vector IS NOT NULL THEN
        SELECT key INTO v_key FROM hexis.memories WHERE id = NEW.id FOR KEY SHARE;
        PERFORM hexis.store_vectors('embed', v_space.id, ARRAY[v_key], ARRAY[NEW.id], '{0}', ARRAY[v_vector]);
    END IF;
    SELECT * INTO NEW FROM public.memories WHERE id = NEW.id;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER insert_row INSTEAD OF INSERT ON public.memories FOR EACH ROW EXECUTE FUNCTION hexis.insert_through_view();

CREATE OR REPLACE VIEW public.external_driver_calls AS
SELECT id, CASE WHEN kind IN ('embed', 'reembed') THEN 'embedding' ELSE 'llm' END AS driver,
       CASE state WHEN 'queued' THEN 'pending' WHEN 'running' THEN 'in_progress' WHEN 'done' THEN 'completed' ELSE 'failed' END AS status,
       args || jsonb_strip_nulls(jsonb_build_object('kind', kind, 'scope', scope, 'memory_id', memory_id)) AS payload,
       cause AS error, attempts, run_at AS next_attempt_at, finished_at AS completed_at, created_at
FROM public.jobs
WHERE kind IN ('embed', 'reembed', 'learn', 'word_summaries', 'heartbeat', 'answer');
COMMENT ON VIEW public.external_driver_calls IS
    'The rows of jobs that call a model, under the Python Hexis''s names. The driver is embedding or llm, and the status pending, in_progress, completed or failed. Use retry_job() to run one again.';
