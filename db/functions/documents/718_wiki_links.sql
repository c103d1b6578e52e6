-- Wiki links, such as [[Piet Vandersloot#Health|Piet]], as ASSOCIATED edges from the chunk that has one to the note that it names.
--
-- A chunk's metadata lists the names that it links to. A note that arrives later finds its inbound links by those.

CREATE OR REPLACE FUNCTION hexis.link_name(p_text text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT nullif(left(btrim(regexp_replace(hexis.fold(p_text), '[\s_-]+', ' ', 'g')), 200), '')
$$;

-- The links outside code. `path` is what stands before any heading or alias, and `name` its last part.
CREATE OR REPLACE FUNCTION hexis.wiki_links(p_content text) RETURNS TABLE (name text, path text, heading text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT hexis.link_name(regexp_replace(path, '^.*/', '')), hexis.link_name(path), hexis.link_name(part[2])
    FROM regexp_matches(regexp_replace(p_content COLLATE "C", '```(?:[^`]|`[^`])*(?:```|$)|`[^`\n]*`', '', 'g'),
                        '\[\[([^][|#\n]+)(?:#([^][|\n]*))?(?:\|[^][\n]*)?\]\]', 'g') AS part,
         regexp_replace(rtrim(part[1], ' \'), '\.(md|markdown|txt|pdf|docx|html?)$', '', 'i') AS path  -- in a table, \ escapes the bar
    WHERE hexis.link_name(regexp_replace(path, '^.*/', '')) IS NOT NULL
$$;

-- The chunk that a link leads to: the first of the note, or the first under the heading. Of several notes with the
-- name, it is the one whose path fits, or else the nearest.
CREATE OR REPLACE FUNCTION hexis.link_target(p_from hexis.memories, p_name text, p_path text, p_heading text) RETURNS bigint
LANGUAGE sql STABLE AS $$
    SELECT c.memory_key
    FROM (
        SELECT key, pass FROM hexis.documents AS d
        WHERE d.link_names @> ARRAY[p_name] AND d.scope = p_from.scope AND d.digest IS DISTINCT FROM 'pruned'
        ORDER BY right(hexis.link_name(regexp_replace(d.name, '\.\w+$', '')), length(p_path) + 1) = '/' || p_path DESC,
                 (SELECT count(*) FROM unnest(string_to_array(d.name, '/'), string_to_array(p_from.thread, '/')) AS step (there, here)
                  WHERE there = here) DESC,
                 length(d.name), d.name
        LIMIT 1
    ) AS d
    JOIN hexis.chunks AS c ON c.document_key = d.key AND c.pass = d.pass AND c.memory_key IS NOT NULL
    ORDER BY p_heading IS NOT NULL
             AND (SELECT hexis.link_name(regexp_replace(metadata ->> 'cite', '^.*(, | > )', '')) = p_heading FROM hexis.memories WHERE key = c.memory_key) DESC NULLS LAST,
             c.position
    LIMIT 1
$$;

-- Makes the edges out of a document, and those into it from other documents.
CREATE OR REPLACE FUNCTION hexis.connect_wiki_links(p_document hexis.documents) RETURNS void
LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    c_mark CONSTANT jsonb := '{"is_wiki_link": true}';
    v_keys bigint[] := '{}';
    v_name text;
    v_from record;
BEGIN
    IF p_document.format IN ('markdown', 'text') THEN
        v_keys := ARRAY(SELECT key FROM hexis.memories
                        WHERE scope = p_document.scope AND thread = p_document.name AND metadata ? 'links' AND valid_until IS NULL);
    END IF;
    FOREACH v_name IN ARRAY coalesce(p_document.link_names, '{}') LOOP
        v_keys := v_keys || ARRAY(
            SELECT key FROM hexis.memories
            WHERE metadata <> '{}' AND metadata @> jsonb_build_object('links', ARRAY[v_name])
              AND (scope = p_document.scope AND valid_until IS NULL AND source ->> 'kind' = 'document') IS TRUE);
    END LOOP;
    FOR v_from IN
        SELECT m.key, array_agg(link.name) AS names,
               array_remove(array_remove(array_agg(DISTINCT hexis.link_target(m, link.name, link.path, link.heading)), NULL), m.key) AS targets
        FROM hexis.memories AS m, hexis.wiki_links(m.content) AS link
        WHERE m.key = ANY (v_keys) AND (m.thread = p_document.name OR link.name = ANY (p_document.link_names))
        GROUP BY m.key ORDER BY m.key
    LOOP
        -- A link may have led to another note of the name, until this one came.
        DELETE FROM hexis.edges AS e
        WHERE from_key = v_from.key AND type = 'ASSOCIATED' AND properties = c_mark AND to_key <> ALL (v_from.targets)
          AND (SELECT d.link_names && v_from.names AND c.position IS NOT NULL
               FROM hexis.chunks AS c JOIN hexis.documents AS d ON d.key = c.document_key WHERE c.memory_key = e.to_key);
        PERFORM hexis.connect(v_from.key, target, 'ASSOCIATED', c_mark) FROM unnest(v_from.targets) AS target;
    END LOOP;
END $$;
