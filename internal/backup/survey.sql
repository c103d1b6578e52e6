-- The manifest of a backup, and what pg_dump is to take. It runs before migrations, so it must read every released schema.
WITH RECURSIVE graphs AS (
    SELECT relnamespace AS oid FROM pg_class WHERE relname = '_ag_label_vertex'
), schemas AS (
    SELECT oid, nspname FROM pg_namespace
    WHERE (nspname IN ('public', 'hexis') OR pg_has_role(nspowner, 'USAGE'))
      AND nspname !~ '^pg_' AND nspname NOT IN ('information_schema', 'ag_catalog', 'hexis_bridge', 'hexis_http')
      AND oid NOT IN (TABLE graphs)
), left_out AS (
    -- A view of a graph holds that graph's OID, so one in the archive would make every restore fail.
    SELECT oid FROM pg_class
    WHERE relnamespace IN (TABLE graphs)
       OR relnamespace IN (SELECT oid FROM schemas) AND relkind IN ('r', 'p', 'S', 'v', 'm') AND NOT has_table_privilege(oid, 'SELECT')
    UNION
    SELECT rule.ev_class
    FROM left_out
    JOIN pg_depend AS d ON d.refclassid = 'pg_class'::regclass AND d.refobjid = left_out.oid AND d.classid = 'pg_rewrite'::regclass
    JOIN pg_rewrite AS rule ON rule.oid = d.objid AND rule.rulename = '_RETURN'
)
SELECT jsonb_build_object(
    'snapshot', pg_export_snapshot(),
    'brain', current_database(),
    'release', (SELECT release FROM hexis.function_set),
    'schema', (SELECT version - dirty::int FROM hexis.schema_migrations),
    'postgres', current_setting('server_version_num')::int / 10000,
    'vector_schema', (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'vector'),
    'counts', jsonb_build_object(
        'memories', (SELECT count(*) FROM hexis.memories WHERE archived_at IS NULL),
        'edges', (SELECT count(*) FROM hexis.edges),
        'messages', (SELECT count(*) FROM hexis.messages)),
    'schemas', ARRAY(SELECT '"' || replace(nspname, '"', '""') || '"' FROM schemas),
    'extensions', ARRAY(
        SELECT quote_ident(extname) FROM pg_extension
        WHERE extnamespace IN (SELECT oid FROM schemas) AND extname NOT IN ('vector', 'age', 'http')),
    'left_out', ARRAY(
        SELECT oid::regclass::text FROM left_out JOIN pg_class USING (oid) WHERE relnamespace IN (SELECT oid FROM schemas) ORDER BY 1))
