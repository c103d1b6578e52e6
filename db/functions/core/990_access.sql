-- The rules that hold for the whole public API, applied last to everything that the earlier files wrote.
--
-- Functions run as the brain's owner on a fixed search_path, so they work for any caller's path and callers need
-- no rights on private tables. Nobody may call them without a grant. Views refuse writes, except inserts into memories.

-- The view's comment ends with the function to use.
CREATE OR REPLACE FUNCTION hexis.refuse_view_write() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    PERFORM hexis.fail('invalid', format('%s is a view, and cannot be written to', TG_TABLE_NAME),
                       obj_description(TG_RELID, 'pg_class'));
    RETURN NULL;
END $$;

DO $$
DECLARE
    v_fresh   text[] := ARRAY(SELECT identity FROM hexis.catalog_routines WHERE is_fresh AND schema = 'public' AND kind <> 'TRIGGER');
    v_routine record;
    v_writes  text;
BEGIN
    FOR v_routine IN SELECT * FROM hexis.catalog_routines WHERE is_fresh AND schema = 'public' LOOP
        IF v_routine.kind = 'FUNCTION' THEN
            -- JIT compilation never pays for queries this short.
            EXECUTE format('ALTER FUNCTION %s SECURITY DEFINER SET search_path FROM CURRENT SET jit = off', v_routine.identity);
            EXECUTE format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', v_routine.identity);
        ELSIF v_routine.kind = 'VIEW' THEN
            v_writes := CASE v_routine.identity WHEN 'public.memories' THEN 'UPDATE OR DELETE' ELSE 'INSERT OR UPDATE OR DELETE' END;
            -- Only a row trigger stops Postgres from writing through the view; the other also fires when no row matches.
            EXECUTE format('CREATE OR REPLACE TRIGGER refuse_row INSTEAD OF %s ON %s
                            FOR EACH ROW EXECUTE FUNCTION hexis.refuse_view_write()', v_writes, v_routine.identity);
            EXECUTE format('CREATE OR REPLACE TRIGGER refuse_statement BEFORE %s ON %s
                            FOR EACH STATEMENT EXECUTE FUNCTION hexis.refuse_view_write()', v_writes, v_routine.identity);
        END IF;
    END LOOP;
    PERFORM hexis.grant_to_roles(ARRAY(SELECT identity FROM unnest(v_fresh) AS identity WHERE identity LIKE '%(%'));
    -- Default privileges act when an object is created, so a later grant is the owner's own choice. But 0.1.0 left them in
    -- place, and a restore has just created everything.
    PERFORM hexis.revoke_default_grants(CASE WHEN release = '0.1.0' OR checksum = 'restored' THEN v_fresh
                                             ELSE ARRAY(SELECT unnest(v_fresh) EXCEPT SELECT identity FROM hexis.routines) END)
    FROM hexis.function_set;
END $$;
