-- Noticing memories in other languages under a model that knows only English.

-- The well-known English models, by name. Nothing is said about a model that is not known.
CREATE OR REPLACE FUNCTION hexis.is_english_model(p_model text) RETURNS boolean
LANGUAGE sql IMMUTABLE AS $$
    SELECT p_model !~* 'multilingual|v2-moe|arctic-embed(2|.*-v2)'
       AND p_model ~* ('all-(minilm|mpnet|distilroberta)|paraphrase-(minilm|mpnet)|multi-qa-|msmarco-|\m(e5|gte)-(small|base|large)|-en\M|'
                       'nomic-embed-text|mxbai-embed|arctic-embed')
$$;

-- Whether a text is plainly not English: by its script, by its function words, or as prose with few English words.
CREATE OR REPLACE FUNCTION hexis.is_foreign(p_text text) RETURNS boolean
LANGUAGE plpgsql STABLE AS $$
DECLARE
    v_text     text COLLATE pg_c_utf8 := left(p_text, 300);
    v_language text;
BEGIN
    IF 2 * regexp_count(v_text, '[\u0370-\u1dff\u3041-\ud7af]') > regexp_count(v_text, '[A-Za-z]') THEN
        RETURN true;
    END IF;
    v_language := (hexis.read_language(v_text COLLATE "default")).language;
    RETURN coalesce(v_language <> 'en', v_text ~ '^[[:upper:]¿¡][[:alpha:] ,''’]+ [[:lower:]]+[.!?]$' AND NOT hexis.is_english(v_text));
END $$;

CREATE OR REPLACE FUNCTION public.check_languages() RETURNS jsonb
LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $$
DECLARE
    c_scopes     CONSTANT int := 100;  -- from the first by name, and as many of those written to last
    c_texts      CONSTANT int := 1000;
    v_is_english boolean := hexis.setting_text('embedding.provider') <> 'off' AND hexis.is_english_model(hexis.setting_text('embedding.model'));
    v_scopes     text[];
BEGIN
    PERFORM hexis.check_unconfined('check the languages of every scope');
    v_scopes := ARRAY(
        WITH RECURSIVE named (scope) AS (
            SELECT min(scope) FROM hexis.memories
            UNION ALL SELECT (SELECT min(scope) FROM hexis.memories WHERE scope > named.scope) FROM named WHERE scope IS NOT NULL
        )
        (SELECT scope FROM named WHERE scope IS NOT NULL LIMIT c_scopes)
        UNION (SELECT scope FROM hexis.memories ORDER BY key DESC LIMIT c_scopes));
    RETURN jsonb_build_object('is_english_model', v_is_english, 'scopes', ARRAY(
        SELECT asked FROM unnest(v_scopes) AS asked
        WHERE v_is_english AND (
            SELECT count(*) FILTER (WHERE hexis.is_foreign(content)) >= greatest(1, count(*) / 5.0)
            FROM (SELECT content FROM hexis.memories WHERE scope = asked COLLATE "C" ORDER BY sample_rank
                  LIMIT least(50, c_texts / greatest(1, cardinality(v_scopes)))) AS sample)
        ORDER BY asked));
END $$;
COMMENT ON FUNCTION public.check_languages IS
    'Says whether the chosen embedding model is one that knows only English (is_english_model), and if so, in which scopes a fifth or more of the memories are in other languages (scopes). It reads a sample of up to 200 scopes.';
