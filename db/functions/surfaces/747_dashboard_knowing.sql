-- What the dashboard shows of Hexis's guesses about a scope: its profile, its names, and what may have changed.

CREATE OR REPLACE FUNCTION hexis.dashboard_profile(p_scope text) RETURNS jsonb
LANGUAGE sql AS $$
    SELECT jsonb_build_object(
        'entries', ARRAY(SELECT to_jsonb(entry) FROM public.profile(p_scope) AS entry),
        -- Pins that the budget has no room for, and what was dropped, so that either choice can be taken back.
        'choices', ARRAY(
            SELECT hexis.memory_card(m) || jsonb_build_object('is_pinned', c.is_pinned)
            FROM hexis.profile_choices AS c JOIN hexis.memories AS m ON m.key = c.memory_key
            WHERE c.scope = p_scope AND hexis.status(m, hexis.now()) = 'active'
            ORDER BY c.memory_key DESC
            LIMIT 500))
$$;

-- The 200 names that current memories have most often, going by the scope's sample.
CREATE OR REPLACE FUNCTION hexis.dashboard_names(p_scope text) RETURNS jsonb
LANGUAGE sql SET enable_seqscan = off AS $$
    SELECT to_jsonb(ARRAY(
        SELECT (SELECT name FROM hexis.concepts WHERE key = concept_key)
        FROM hexis.dashboard_sample(p_scope) AS sample, LATERAL (SELECT concept_key FROM hexis.concept_links WHERE memory_key = sample.key OFFSET 0) AS link
        WHERE is_current
        GROUP BY concept_key
        ORDER BY count(*) DESC, concept_key
        LIMIT 200))
$$;

-- A name with its latest memories, and the names that those have most often beside it.
CREATE OR REPLACE FUNCTION hexis.dashboard_name(p_scope text, p_name text) RETURNS jsonb
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c_read    CONSTANT int := 200;
    v_filter  hexis.recall_filter := hexis.make_filter(ARRAY[p_scope]);
    v_concept bigint := hexis.concept_called(p_scope, hexis.check_name('name', p_name));
    v_keys    bigint[] := ARRAY(
        SELECT memory_key FROM (SELECT memory_key FROM hexis.concept_links WHERE concept_key = v_concept ORDER BY memory_key DESC OFFSET 0) AS link
        WHERE (SELECT hexis.is_eligible(m, v_filter) FROM hexis.memories AS m WHERE m.key = link.memory_key)
        LIMIT c_read);
BEGIN
    IF v_concept IS NULL THEN
        PERFORM hexis.fail('not_found', format('nobody and nothing is called %s in this scope', hexis.shown(p_name)), 'Choose a name from the list.');
    END IF;
    RETURN jsonb_build_object(
        'name', (SELECT name FROM hexis.concepts WHERE key = v_concept),
        'memories', ARRAY(SELECT hexis.memory_card(m) FROM hexis.memories AS m WHERE key = ANY (v_keys) ORDER BY occurred_at DESC, key DESC LIMIT 30),
        'beside', ARRAY(
            SELECT (SELECT name FROM hexis.concepts WHERE key = concept_key) FROM hexis.concept_links
            WHERE memory_key = ANY (v_keys) AND concept_key <> v_concept
            GROUP BY concept_key
            ORDER BY count(*) DESC, concept_key
            LIMIT 12));
END $$;

-- Adds to the rows of a timeline the later memory that each was replaced by, or most likely was. Only a current one can be confirmed.
CREATE OR REPLACE FUNCTION hexis.dashboard_timeline(p_rows jsonb) RETURNS jsonb
LANGUAGE sql STABLE SET enable_seqscan = off AS $$
    SELECT to_jsonb(ARRAY(
        SELECT entry || jsonb_build_object(
            'content', hexis.clipped(old.content, 1000), 'type', old.type, 'cite', hexis.passage_cite(old), 'successor', (
                SELECT hexis.memory_card(new) || jsonb_build_object('is_confirmed', is_confirmed)
                FROM hexis.memories AS new,
                     LATERAL (SELECT EXISTS (SELECT FROM hexis.edges WHERE from_key = new.key AND type = 'SUPERSEDES' AND to_key = old.key)) AS edge (is_confirmed)
                WHERE new.id = ANY (ARRAY(SELECT jsonb_array_elements_text(entry -> 'replaced_by')::uuid))
                ORDER BY is_confirmed DESC, hexis.status(new, hexis.now()) = 'active' DESC,
                         (SELECT support FROM hexis.replacements WHERE new_key = new.key AND old_key = old.key) DESC NULLS LAST, new.occurred_at
                LIMIT 1))
        FROM jsonb_array_elements(p_rows) WITH ORDINALITY AS listed (entry, place) JOIN hexis.memories AS old ON old.id = (entry ->> 'id')::uuid
        ORDER BY place))
$$;
