-- What well-known models need, so that nobody has to say it.
--
-- A space keeps the preset that it was made with (hexis.spaces.preset), so a change here never touches stored vectors.
--
--   query_prefix, document_prefix   used while the settings give neither
--   pooling                         for a local model whose folder does not say
--   revision, int8                  the weights on the hub that were measured to rank as well when rounded to bytes
--   window                          fewer tokens than the model's files ask for

CREATE OR REPLACE FUNCTION hexis.model_preset(p_provider text, p_model text) RETURNS jsonb
LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    c_search CONSTANT jsonb := '{"query_prefix": "Represent this sentence for searching relevant passages: ", "pooling": "cls"}';
    -- Hubs, folders and endpoints put different things around the same name.
    v_name   text := lower(substring(rtrim(p_model, '/') FROM '[^/]*$'));
BEGIN
    RETURN CASE
        WHEN v_name ~ '\me5-(small|base|large)' AND v_name !~ 'instruct' THEN '{"query_prefix": "query: ", "document_prefix": "passage: "}'
        WHEN v_name ~ 'nomic-embed-text' THEN '{"query_prefix": "search_query: ", "document_prefix": "search_document: "}'
        WHEN v_name ~ 'embeddinggemma' THEN '{"query_prefix": "task: search result | query: ", "document_prefix": "title: none | text: "}'
        WHEN v_name ~ 'arctic-embed(2|.*-v2)' THEN '{"query_prefix": "query: ", "pooling": "cls"}'
        WHEN v_name ~ '\mbge-(small|base|large)-zh' THEN '{"query_prefix": "为这个句子生成表示以用于检索相关文章：", "pooling": "cls"}'
        WHEN v_name ~ '\mbge-(small|base|large)|mxbai-embed-large|arctic-embed' THEN c_search
        WHEN v_name ~ '\mbge-m3' THEN '{"pooling": "cls"}'
        ELSE '{}'
    END || CASE p_provider || ' ' || p_model
        WHEN 'local sentence-transformers/all-MiniLM-L6-v2'
            THEN '{"revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", "int8": true, "window": 128}'
        WHEN 'local sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2'
            THEN '{"revision": "e8f8c211226b894fcb81acc59f3b34ba3efd5f42", "int8": true}'
        WHEN 'local intfloat/e5-small-v2'
            THEN '{"revision": "ffb93f3bd4047442299a41ebb6fa998a38507c52", "int8": true}'
        WHEN 'local cross-encoder/ms-marco-MiniLM-L6-v2'
            THEN '{"revision": "233902d25c440f23af6f7d6e94d2946bac0bee0a", "int8": true}'
        ELSE '{}'::jsonb
    END;
END $$;

-- Whether it is the multilingual model, which was trained to find paraphrases and not answers. Recall makes up for that.
CREATE OR REPLACE FUNCTION hexis.is_paraphrase_model(p_model text) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$ SELECT strpos(lower(p_model COLLATE "C"), 'paraphrase-multilingual-minilm') > 0 $$;
