-- Boundaries: worldview memories of the category 'boundary', and their enforcement on what the agent does.
--
-- A text touches a boundary when it contains one of the boundary's trigger patterns, or data that it forbids storing
-- (558_withholding.sql), or is close to it in meaning.

CREATE OR REPLACE FUNCTION hexis.touched_boundaries(p_content text, p_only_enforced boolean DEFAULT false)
RETURNS TABLE (boundary hexis.memories, similarity float)
LANGUAGE plpgsql AS $$
DECLARE
    v_space      hexis.spaces := hexis.active_space();
    v_boundaries hexis.memories[] := ARRAY(
        SELECT m FROM hexis.current_boundaries() AS m WHERE NOT p_only_enforced OR metadata ->> 'response_type' = 'refuse');
    v_phrase     text;
    v_vector     halfvec;
BEGIN
    IF cardinality(v_boundaries) = 0 THEN
        RETURN;
    END IF;
    v_phrase := hexis.phrase(p_content);
    v_vector := hexis.query_vector(hexis.withhold(p_content), v_space, '{}');

    RETURN QUERY
    SELECT b, found.closeness
    FROM unnest(v_boundaries) AS b,
    LATERAL (
        SELECT CASE WHEN EXISTS (
            SELECT FROM jsonb_path_query(b.metadata, '$.trigger_patterns[*]') AS pattern, hexis.phrase(pattern #>> '{}') AS phrase
            WHERE phrase <> ' ' AND strpos(v_phrase COLLATE "C", phrase COLLATE "C") > 0
        ) OR hexis.withhold(p_content, hexis.kinds_withheld_by(b)) <> p_content THEN 1 ELSE (
            SELECT max(1 - (v.embedding <=> v_vector)) FROM hexis.vectors AS v WHERE v.memory_key = b.key AND v.space_id = v_space.id
        ) END
    ) AS found (closeness)
    WHERE found.closeness >= hexis.setting_number('boundaries.min_similarity')
    ORDER BY found.closeness DESC, b.key;
END $$;

CREATE OR REPLACE FUNCTION public.check_boundaries(p_content text)
RETURNS TABLE (boundary_id uuid, boundary_name text, response_type text, similarity float)
LANGUAGE sql AS $$
    SELECT hexis.check_readable('{self}');

    SELECT (boundary).id, (boundary).content, coalesce((boundary).metadata ->> 'response_type', 'flag'), similarity
    FROM hexis.touched_boundaries(hexis.check_text('content', p_content));
$$;
COMMENT ON FUNCTION public.check_boundaries IS
    'Lists the boundaries that a text touches, closest first: by a trigger pattern (a phrase, whatever its case, accents and punctuation) or data that one forbids storing, with similarity 1, or by meaning, from boundaries.min_similarity up.';

-- Refuses an action whose text touches a boundary of the type 'refuse', even if the caller may not read the scope self.
CREATE OR REPLACE FUNCTION hexis.enforce_boundaries(p_content text) RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.fail('refused', format('this crosses a boundary: %s', (boundary).content),
                      coalesce((boundary).metadata ->> 'response_template', 'Do not try it another way. Say that you will not do it.'))
    FROM hexis.touched_boundaries(p_content, p_only_enforced => true)
$$;

-- How far a boundary is enforced, in words for its user.
CREATE OR REPLACE FUNCTION hexis.enforcement(p_boundary hexis.memories) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN p_boundary.metadata ->> 'response_type' IS DISTINCT FROM 'refuse' THEN 'Only an instruction to the model.'
        WHEN kinds = '{}' THEN 'Actions and learned facts that resemble it are refused. In conversation it is only an instruction to the model, and messages are stored as they are.'
        ELSE format('Any %s is removed from chats and notes before they are stored, and an action that has one is refused. The rest is only an instruction to the model, and what you store yourself is not checked.',
                    array_to_string(kinds, ' or '))
    END
    FROM hexis.kinds_withheld_by(p_boundary) AS kinds
$$;

CREATE OR REPLACE VIEW public.boundaries AS
SELECT id, content, coalesce(metadata ->> 'response_type', 'flag') AS response_type, hexis.kinds_withheld_by(b) AS withholds,
       hexis.enforcement(b) AS enforcement, created_at
FROM hexis.current_boundaries() AS b;
COMMENT ON VIEW public.boundaries IS
    'The agent''s boundaries, the kinds of data that each keeps from being stored, and how far it is enforced. Add one with create_worldview_memory.';
