-- What Hexis's three roles may call, binding a role to scopes, and taking back what default privileges give.

-- Each of these checks every scope and id that it is given. Nothing that acts on the whole brain belongs here.
CREATE OR REPLACE FUNCTION hexis.roles_that_may_call(p_function text) RETURNS text[]
LANGUAGE sql IMMUTABLE AS $$
    SELECT CASE
        WHEN p_function = ANY ('{confine_to_scopes, recall, fast_recall, search_similar_memories, hydrate, profile, timeline, may_replace,
                                 get_scope_config, client_embedding, text_to_embed}')
        THEN '{hexis_reader, hexis_writer, hexis_scoped}'::text[]
        WHEN p_function = ANY ('{remember, batch_create_memories, create_episodic_memory, create_semantic_memory, create_procedural_memory,
                                 create_strategic_memory, add_to_working_memory, search_working_memory, get_memory, touch_memories,
                                 revise, forget, unforget, list_sources, supersede, unsupersede, set_profile_entry, set_scope_config,
                                 list_scopes, erase_scope, create_memory_relationship, link_memory_to_concept, find_causal_chain,
                                 find_contradictions, add_memory_evidence, record_procedure_outcome, list_clusters, mindmap_search,
                                 reconstruct, resonate, reason, create_goal, list_goals, add_goal_progress, change_goal_priority,
                                 list_threads, list_messages, pop_message,
                                 append_message, append_messages, read_messages, read_thread, thread_context, expand_summary,
                                 begin_document, add_chunks, finish_document, document_is_current, find_documents, list_documents,
                                 append_chunks, document_bookmark, count_erased_chunks, retire_document,
                                 read_document, forget_document, erase_thread, erase, preview_erasure, embedding_dimension,
                                 get_memories, list_memories, update_memory, memory_history, list_scopes_after}')
        THEN '{hexis_writer, hexis_scoped}'
    END
$$;

-- A role that the server lacks is passed over.
CREATE OR REPLACE FUNCTION hexis.grant_to_roles(p_functions text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_grant text;
BEGIN
    FOR v_grant IN
        SELECT format('GRANT EXECUTE ON FUNCTION %s TO %I', string_agg(identity, ', '), role)
        FROM unnest(p_functions) AS identity JOIN pg_proc ON oid = identity::regprocedure, unnest(hexis.roles_that_may_call(proname)) AS role
        WHERE to_regrole(role) IS NOT NULL
        GROUP BY role ORDER BY role
    LOOP
        EXECUTE v_grant;
    END LOOP;
END $$;

-- The rights on Hexis's objects that are held by everyone, or by a role that default privileges favour, such as
-- Supabase's anon. The private schemas stand for all that is in them.
CREATE OR REPLACE FUNCTION hexis.default_grants(p_routines text[]) RETURNS TABLE (role text, object text)
LANGUAGE sql STABLE AS $$
    SELECT DISTINCT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, object
    FROM (
        SELECT 'FUNCTION ' || identity, proowner, coalesce(proacl, acldefault('f', proowner))
        FROM unnest(p_routines) AS identity JOIN pg_proc ON oid = CASE WHEN identity LIKE '%(%' THEN to_regprocedure(identity) END
        UNION ALL
        SELECT 'TABLE ' || identity, relowner, relacl
        FROM unnest(p_routines) AS identity JOIN pg_class ON oid = CASE WHEN identity NOT LIKE '%(%' THEN to_regclass(identity) END
        UNION ALL
        SELECT 'SCHEMA ' || nspname, nspowner, nspacl FROM pg_namespace WHERE nspname IN ('hexis', 'memory_graph')
    ) AS ours (object, owner, rights), aclexplode(rights)
    WHERE grantee <> owner AND (grantee = 0 OR grantee IN (SELECT (aclexplode(defaclacl)).grantee FROM pg_default_acl))
      AND pg_get_userbyid(grantee) NOT IN ('hexis_reader', 'hexis_writer', 'hexis_scoped')
$$;

CREATE OR REPLACE FUNCTION hexis.revoke_default_grants(p_routines text[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_grant record;
BEGIN
    FOR v_grant IN SELECT * FROM hexis.default_grants(p_routines) LOOP
        EXECUTE format('REVOKE ALL ON %s FROM %s CASCADE', v_grant.object, v_grant.role);
    END LOOP;
END $$;

-- The API's functions and views, or only those of one kind.
CREATE OR REPLACE FUNCTION hexis.public_routines(p_kind text DEFAULT NULL) RETURNS text[]
LANGUAGE sql STABLE AS $$
    SELECT ARRAY(SELECT identity FROM hexis.routines WHERE identity LIKE 'public.%' AND kind = coalesce(p_kind, kind) AND kind <> 'TRIGGER')
$$;

CREATE OR REPLACE FUNCTION public.reset_grants() RETURNS void
LANGUAGE sql AS $$
    SELECT hexis.check_unconfined('change who may use the brain');
    SELECT hexis.revoke_default_grants(hexis.public_routines());
    SELECT hexis.grant_to_roles(hexis.public_routines('FUNCTION'));
$$;
COMMENT ON FUNCTION public.reset_grants IS
    'Gives hexis_reader, hexis_writer and hexis_scoped their functions, and takes all of Hexis away from PUBLIC and from the roles that default privileges name. Grants to other roles stay.';

CREATE OR REPLACE FUNCTION public.bind_role(p_role name, p_scopes text[], p_read_scopes text[] DEFAULT '{}') RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_role   oid := (SELECT oid FROM pg_roles WHERE rolname = p_role);
    v_scopes text[] := ARRAY(SELECT hexis.check_name('scope', scope) FROM unnest(p_scopes) AS scope);
    v_read   text[] := ARRAY(SELECT hexis.check_name('scope', scope) FROM unnest(p_read_scopes) AS scope);
    v_view   text;
BEGIN
    PERFORM hexis.check_unconfined('bind a role');
    DELETE FROM hexis.role_scopes WHERE role = p_role;
    IF v_scopes || v_read = '{}' THEN
        RETURN;
    ELSIF v_role IS NULL THEN
        PERFORM hexis.fail('not_found', format('there is no role called %s', hexis.shown(p_role)),
                           format('Create it first: CREATE ROLE %I LOGIN PASSWORD ''...'' IN ROLE hexis_scoped;', coalesce(p_role, 'ann')));
    ELSIF pg_has_role(v_role, current_user, 'MEMBER') THEN
        PERFORM hexis.fail('invalid', format('%s has the rights of the brain''s owner, so it cannot be confined', hexis.shown(p_role)),
                           'Bind another role.');
    ELSIF pg_has_role(v_role, to_regrole('hexis_scoped'), 'USAGE') IS NOT TRUE THEN
        PERFORM hexis.fail('invalid', format('%s is not a member of hexis_scoped, so a binding would not hold it', hexis.shown(p_role)),
                           format('Run: %sGRANT hexis_scoped TO %I;', CASE WHEN to_regrole('hexis_scoped') IS NULL THEN 'CREATE ROLE hexis_scoped; ' END, p_role));
    END IF;
    SELECT view INTO v_view FROM unnest(hexis.public_routines('VIEW')) AS view WHERE has_any_column_privilege(v_role, view, 'SELECT') LIMIT 1;
    IF FOUND THEN
        PERFORM hexis.fail('invalid', format('%s may read the view %s, which shows every scope', hexis.shown(p_role), v_view),
                           'Revoke its rights on Hexis''s views first.');
    END IF;
    INSERT INTO hexis.role_scopes (role, scope, may_write)
    SELECT DISTINCT p_role, scope, scope = ANY (v_scopes) FROM unnest(v_scopes || v_read) AS scope;
    IF NOT has_function_privilege(v_role, 'public.list_scopes()', 'EXECUTE') THEN  -- hexis_scoped is newer than this brain
        PERFORM hexis.grant_to_roles(hexis.public_routines('FUNCTION'));
    END IF;
END $$;
COMMENT ON FUNCTION public.bind_role IS
    'Lets a member of hexis_scoped use p_scopes in this brain, and read p_read_scopes, in place of what it had. Nothing that the role can run widens that. With no scopes, it is left with none.';

CREATE OR REPLACE VIEW public.role_scopes AS SELECT role::text, scope::text COLLATE "default", may_write FROM hexis.role_scopes;
COMMENT ON VIEW public.role_scopes IS 'The scopes that each role is bound to. To change them, use bind_role.';
