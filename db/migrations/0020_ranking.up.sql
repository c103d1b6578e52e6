-- What the ranker knows of a memory before any query, and what keeps copies from hiding other memories.

-- statements/258_traits.sql defines these. They are NULL where a text's language does not show them.
ALTER TABLE hexis.statements
    ADD COLUMN novelty real,
    ADD COLUMN asking real,
    ADD COLUMN first_person real,
    ADD COLUMN has_time boolean,
    ADD COLUMN has_name boolean;

-- Tells whether a word of a query is someone who speaks in the scope.
CREATE INDEX memories_by_speaker ON hexis.memories (scope, (split_part(speaker, ' ', 1) COLLATE "C")) WHERE speaker IS NOT NULL;

ALTER TYPE hexis.question ADD ATTRIBUTE detail text;  -- time or name, if it asks for one

ALTER TYPE hexis.rank_weights
    ADD ATTRIBUTE novelty float,
    ADD ATTRIBUTE asking float,
    ADD ATTRIBUTE first_person float,
    ADD ATTRIBUTE detail float,
    ADD ATTRIBUTE long float,
    ADD ATTRIBUTE deep float;

-- A memory as the ranker has measured it.
CREATE TYPE hexis.candidate AS (
    key bigint,
    merit float,         -- its fit, times its strength
    fit float,           -- the sum of its signals, times its factors
    evidence float,      -- how surely it answers the query by itself, with no help from its surroundings
    similarity float,
    as_successor float,  -- see hexis.successor_odds
    wording bigint,      -- the same for copies
    signals float[],     -- in the order of hexis.signal_names
    factors float[]      -- in the order of hexis.factor_names
);

UPDATE hexis.settings SET default_value = fitted.weight
FROM (VALUES ('vector', '2.6'::jsonb), ('context', '0.2'), ('episode', '0.67'), ('speaker', '0.52'), ('date', '1.7'), ('length', '0.07'),
             ('matter', '0.6')) AS fitted (name, weight)
WHERE key = 'recall.weight_' || fitted.name;

INSERT INTO hexis.settings (key, type, default_value, minimum, maximum, description) VALUES
    ('recall.weight_novelty', 'number', '0.06', 0, 1, 'How far a turn is raised for words that were new in its scope.'),
    ('recall.weight_asking', 'number', '0.06', 0, 1, 'How far a turn that only asks is marked down.'),
    ('recall.weight_first_person', 'number', '0.06', 0, 1, 'How far a turn is raised for being about its speaker, and not the listener.'),
    ('recall.weight_detail', 'number', '0.18', 0, 1, 'How far a memory is raised for having a time or a name, if the query asks for one.'),
    ('recall.weight_long', 'number', '0.11', 0, 1, 'How far a very long turn is marked down, since some part of it matches by chance.'),
    ('recall.weight_deep', 'number', '0.05', 0, 1, 'How far the cross-encoder reorders the best results, with the option deep.'),
    ('recall.deep_candidates', 'integer', '20', 2, 100, 'How many of the best results the cross-encoder reads, with the option deep.');

-- Equal vectors cut the HNSW graph, so only one of each in a scope is indexed (embedding/215_copies.sql).
ALTER TABLE hexis.vectors
    ADD COLUMN fingerprint bigint,  -- the same for equal vectors of one scope and space
    ADD COLUMN is_copy boolean NOT NULL DEFAULT false;
CREATE INDEX vectors_by_fingerprint ON hexis.vectors (fingerprint, is_copy, memory_key) WHERE fingerprint IS NOT NULL;

DO $$
DECLARE
    v_space int := (SELECT id FROM hexis.spaces WHERE state = 'active');
BEGIN
    CREATE TEMP TABLE crowded ON COMMIT DROP AS
    SELECT * FROM (
        SELECT memory_key, window_index, fingerprint, count(*) OVER same AS size, row_number() OVER same > 1 AS is_copy
        FROM (SELECT memory_key, window_index, hashtextextended(scope || encode(halfvec_send(embedding), 'base64'), 0)
              FROM hexis.vectors JOIN hexis.memories ON key = memory_key WHERE space_id = v_space) AS hashed (memory_key, window_index, fingerprint)
        WINDOW same AS (PARTITION BY fingerprint)
    ) AS counted
    WHERE size > 100;
    -- The functions build the index again. That would keep a large brain waiting, so it keeps its index until its model changes.
    IF NOT EXISTS (SELECT FROM hexis.vectors OFFSET 20000) THEN
        EXECUTE format('DROP INDEX IF EXISTS hexis.%I', 'vectors_hnsw_' || v_space);
    END IF;
    UPDATE hexis.vectors AS v SET fingerprint = c.fingerprint, is_copy = c.is_copy
    FROM crowded AS c
    WHERE (v.memory_key, v.space_id, v.window_index) = (c.memory_key, v_space, c.window_index);
END $$;

-- A private function whose arguments have a type from `public`, such as halfvec, can now change its result too.
CREATE OR REPLACE FUNCTION hexis.begin_function_set(p_drop_private boolean) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    v_routine record;
BEGIN
    PERFORM set_config('hexis.routines_before', (
        SELECT coalesce(array_agg(identity), '{}')::text FROM hexis.catalog_routines WHERE schema = 'public'
    ), true);

    FOR v_routine IN
        SELECT * FROM hexis.routines WHERE p_drop_private AND identity !~ '(^| on )public\.' ORDER BY kind DESC
    LOOP
        BEGIN
            EXECUTE format('DROP %s IF EXISTS %s', v_routine.kind, v_routine.identity);
        EXCEPTION WHEN dependent_objects_still_exist THEN
            NULL;  -- A public view needs it, so it can only be replaced in place.
        END;
    END LOOP;
END $$;
