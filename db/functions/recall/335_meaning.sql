-- The text whose vector stands for a query.
--
-- A turn is embedded with its speaker's name, so a query with that name is near all that the speaker ever said. The name is
-- left to the keywords and to the speaker factor, and the vector is of the rest.

CREATE OR REPLACE FUNCTION hexis.without_speakers(p_query text, p_scopes text[]) RETURNS text
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_rest text COLLATE pg_c_utf8 := p_query;
    v_name text;
BEGIN
    IF length(p_query) > 500 THEN
        RETURN p_query;  -- a name counts for little among so many words
    END IF;
    FOR v_name IN
        SELECT word[1] FROM regexp_matches(v_rest, '\m[[:upper:]][[:alpha:]]+', 'g') AS word
        WHERE word[1] NOT IN ('User', 'Assistant', 'System', 'Tool')
          AND EXISTS (SELECT FROM hexis.memories WHERE scope = ANY (p_scopes) AND speaker IS NOT NULL
                                                   AND split_part(speaker, ' ', 1) COLLATE "C" = word[1] COLLATE "C" OFFSET 0)
    LOOP
        v_rest := regexp_replace(v_rest, '\m' || v_name || '\M([''’]s\M)? ?', '', 'g');
    END LOOP;
    -- "Who is Ada?" asks about nothing else.
    RETURN CASE WHEN v_rest = p_query THEN p_query
                WHEN EXISTS (SELECT FROM regexp_matches(v_rest, '[[:alnum:]]{2,}', 'g') AS word WHERE ts_lexize('english_stem', word[1]) <> '{}')
                THEN v_rest COLLATE "default" ELSE p_query END;
END $$;

CREATE OR REPLACE FUNCTION public.text_to_embed(p_query text, p_scopes text[] DEFAULT '{default}') RETURNS text
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN hexis.without_speakers(hexis.check_text('the query', p_query) COLLATE "default", hexis.check_readable(coalesce(p_scopes, '{default}')));
END $$;
COMMENT ON FUNCTION public.text_to_embed IS
    'For clients that pass query_vector: returns the text that recall would embed, which is the query without the names of those who speak in the scopes.';
