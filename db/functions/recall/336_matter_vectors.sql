-- Matters in any language, for a model that was trained on paraphrases.
--
-- Such a model puts "Which car do I have?" as near to "I am saving for a camper" as to "I drive a Skoda". The lexicon's English
-- phrases (statements/240_lexicon.sql) give each matter a direction, which holds in all the model's languages. A query that
-- points to a matter then favours the memories that lie that way.

-- The phrases that hexisd embeds as it opens a space of this model, in order. Other models need none.
CREATE OR REPLACE FUNCTION hexis.matter_phrases(p_provider text, p_model text) RETURNS TABLE (place bigint, matter text, phrase text)
LANGUAGE sql IMMUTABLE AS $$
    SELECT row_number() OVER (ORDER BY name COLLATE "C", number), name, phrase
    FROM hexis.matters(), regexp_split_to_table(phrases, ',\s+') WITH ORDINALITY AS listed (phrase, number)
    WHERE p_provider = 'local' AND hexis.is_paraphrase_model(p_model)
$$;

-- A matter's direction is the mean of its phrases' vectors, less what all matters have in common.
CREATE OR REPLACE FUNCTION hexis.store_matter_vectors(p_space hexis.spaces, p_phrase_vectors jsonb) RETURNS void
LANGUAGE sql AS $$
    INSERT INTO hexis.matter_vectors (space_id, matter, embedding)
    SELECT p_space.id, matter, l2_normalize(mean - avg(mean) OVER ())
    FROM (SELECT matter, avg(numbers::vector) AS mean
          FROM hexis.matter_phrases(p_space.provider, p_space.model)
          JOIN jsonb_array_elements_text(p_phrase_vectors) WITH ORDINALITY AS embedded (numbers, place) USING (place)
          GROUP BY matter) AS means
$$;

-- The direction of the matters that a query is near, or NULL if the space has none. They cancel out if it is near none in particular.
CREATE OR REPLACE FUNCTION hexis.matter_direction(p_space hexis.spaces, p_vector halfvec) RETURNS halfvec
LANGUAGE plpgsql STABLE AS $$
DECLARE
    c_sharpness CONSTANT float := 20;
BEGIN
    RETURN (
        SELECT sum(embedding::vector * array_fill(share::real, ARRAY[p_space.dimension])::vector)
        FROM (SELECT embedding, odds / sum(odds) OVER () AS share
              FROM hexis.matter_vectors, exp(c_sharpness * inner_product(embedding, p_vector)) AS odds
              WHERE space_id = p_space.id) AS near
        WHERE share > 0.002);
END $$;
