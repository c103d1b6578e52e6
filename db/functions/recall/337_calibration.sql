-- What a model's similarities say about whether a query is answered at all. It changes scores, and never their order.

-- How far above its noise floor a model puts a question and a statement that are merely about the same person's life. A model
-- that was trained on paraphrases does so more than one that was trained for search. The figure leaves about
-- four in five of bench/languages.json's unanswerable questions under 0.25.
CREATE OR REPLACE FUNCTION hexis.chance_meaning(p_model text) RETURNS float
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $$
    SELECT CASE WHEN hexis.is_paraphrase_model(p_model) THEN 0.08 ELSE 0 END::float
$$;
