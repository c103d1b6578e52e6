-- Keywords in any language.

-- The language whose stemmer made a memory's terms. It is NULL for those that were made before this was recorded.
ALTER TABLE hexis.memory_terms ADD COLUMN language text;
ALTER TYPE hexis.term_vector ADD ATTRIBUTE language text;

-- Memories that maintenance is to index again, and the language that they have until then. With no key or foreign key,
-- queueing a scope waits for nobody.
CREATE TABLE hexis.stale_terms (
    memory_key bigint NOT NULL,
    scope      text COLLATE "C" NOT NULL,
    language   text COLLATE "C" NOT NULL
);

-- The rules for terms have changed.
INSERT INTO hexis.stale_terms (memory_key, scope, language)
SELECT key, scope, (SELECT coalesce(value, default_value) #>> '{}' FROM hexis.settings WHERE key = 'search.language') FROM hexis.memories;
CREATE INDEX stale_terms_of_scope ON hexis.stale_terms (scope, language, memory_key);

-- Filled by db/functions/statements/242_function_words.sql.
CREATE TABLE hexis.function_words (
    word     text COLLATE "C",
    language text COLLATE "C",
    is_sure  boolean NOT NULL,  -- it is no English word or common name, so it shows that a query is in this language
    PRIMARY KEY (word, language)
);

-- A term that a query looks for.
CREATE TYPE hexis.query_term AS (
    word       text COLLATE "C",
    emphasis   float,   -- below 1 if it may be a function word
    is_variant boolean  -- it is another stemmer's form of one of the others, so a full match does not need it
);

UPDATE hexis.settings
SET description = 'The language whose stems and stop words keyword search uses: a Postgres Snowball language, or "simple" for none. '
                  'Changing it indexes every memory again, and writes wait meanwhile. A scope may have its own, which is indexed in the background.'
WHERE key = 'search.language';
