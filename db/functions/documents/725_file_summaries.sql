-- Summaries of a project's files and their symbols, which help a coding agent to choose the files to read.
--
-- Each is a memory in the project's scope, in a slot named for the file or symbol, so a new one supersedes the last. Its
-- metadata has the hash of the file that it describes. Postgres sees no files: the caller compares hashes.

CREATE OR REPLACE FUNCTION hexis.file_slot(p_path text) RETURNS text
LANGUAGE sql AS $$ SELECT 'file:' || hexis.check_text('path', p_path, 1000) $$;

CREATE OR REPLACE FUNCTION public.set_file_summary(
    p_path text, p_summary text, p_hash text, p_symbols text[] DEFAULT '{}', p_scope text DEFAULT 'default'
) RETURNS uuid
LANGUAGE sql AS $$
    SELECT public.remember(
        concat_ws(E'\n', p_path, btrim(hexis.check_text('the summary', p_summary, 32768), E' \r\n'),
                  'Declares: ' || nullif(array_to_string(p_symbols, ', '), '')),
        'semantic', p_scope, p_thread => p_path, p_slot => hexis.file_slot(p_path),
        p_metadata => jsonb_build_object('kind', 'file_summary', 'path', p_path, 'cite', p_path, 'hash', hexis.check_name('hash', p_hash)))
$$;
COMMENT ON FUNCTION public.set_file_summary IS
    'Stores a summary of up to 32 KiB for a file, in place of any that it had. The path and the symbols become part of it, so that their names find it.';

-- A stored summary starts with a line that has its path. Drop it, as callers get the path in a column of its own.
CREATE OR REPLACE FUNCTION hexis.summary_text(p_content text, p_path text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE WHEN starts_with(p_content, p_path || E'\n') THEN substr(p_content, length(p_path) + 2) ELSE p_content END
$$;

CREATE OR REPLACE FUNCTION public.get_file_summary(p_path text, p_scope text DEFAULT 'default')
RETURNS TABLE (memory_id uuid, path text, summary text, hash text)
LANGUAGE plpgsql ROWS 1 AS $$
DECLARE
    v_filter hexis.recall_filter := hexis.make_filter(ARRAY[p_scope]);
    v_slot   text := hexis.file_slot(p_path);
BEGIN
    RETURN QUERY
    SELECT id, p_path, hexis.summary_text(content, p_path), coalesce(metadata ->> 'hash', '')
    FROM hexis.memories AS m
    WHERE scope = p_scope AND slot = v_slot AND hexis.is_eligible(m, v_filter);
    IF NOT FOUND THEN
        PERFORM hexis.fail('not_found', format('%s has no summary', hexis.shown(p_path)), 'get_task_context finds the files that have one. A coding agent can store one with set_file_summary.');
    END IF;
END $$;
COMMENT ON FUNCTION public.get_file_summary IS 'Returns a file''s summary, with the hash that the file had then.';

CREATE OR REPLACE FUNCTION public.delete_file_summary(p_path text, p_scope text DEFAULT 'default') RETURNS uuid
LANGUAGE sql AS $$
    SELECT memory_id FROM public.get_file_summary(p_path, p_scope), public.forget(memory_id)
$$;
COMMENT ON FUNCTION public.delete_file_summary IS 'Archives a file''s summary, and returns its id for unforget.';

CREATE OR REPLACE FUNCTION hexis.symbol_slot(p_path text, p_symbol text) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT 'symbol:' || p_path || '#' || p_symbol $$;

CREATE OR REPLACE FUNCTION public.set_symbol_summary(p_path text, p_symbol text, p_summary text, p_hash text, p_scope text DEFAULT 'default')
RETURNS uuid
LANGUAGE sql AS $$
    SELECT public.remember(
        cite || E'\n' || btrim(hexis.check_text('the summary', p_summary, 32768), E' \r\n'),
        'semantic', p_scope, p_thread => p_path, p_slot => hexis.symbol_slot(p_path, p_symbol),
        p_metadata => jsonb_build_object('kind', 'symbol_summary', 'path', p_path, 'symbol', p_symbol, 'cite', cite, 'hash', hexis.check_name('hash', p_hash)))
    FROM (SELECT hexis.check_text('path', p_path, 800) || ', ' || hexis.check_text('symbol', p_symbol, 200)) AS named (cite)
$$;
COMMENT ON FUNCTION public.set_symbol_summary IS
    'Stores a summary of up to 32 KiB for a function, type or other symbol of a file, in place of any that it had. To archive it, forget it.';

CREATE OR REPLACE FUNCTION public.list_file_summaries(p_path text DEFAULT NULL, p_scope text DEFAULT 'default')
RETURNS TABLE (memory_id uuid, path text, symbol text, summary text, hash text)
LANGUAGE plpgsql AS $$
DECLARE
    v_filter hexis.recall_filter := hexis.make_filter(ARRAY[p_scope]);
BEGIN
    RETURN QUERY
    SELECT id, metadata ->> 'path', coalesce(metadata ->> 'symbol', ''), hexis.summary_text(content, metadata ->> 'cite'), coalesce(metadata ->> 'hash', '')
    FROM hexis.memories AS m
    WHERE scope = p_scope AND slot IS NOT NULL AND metadata ->> 'kind' IN ('file_summary', 'symbol_summary')
      AND metadata ->> 'path' = coalesce(p_path, metadata ->> 'path') AND hexis.is_eligible(m, v_filter)
    ORDER BY slot;
END $$;
COMMENT ON FUNCTION public.list_file_summaries IS
    'Lists the summaries of a file and its symbols, or with no path all of them. symbol is empty for a whole file''s.';
