-- Keeping equal vectors out of the HNSW index. Hundreds of them link only to each other there, and hide the memories around them.
--
-- The first in a scope is the original, and is indexed. A search that finds it goes on to its copies (recall/320_vector_search.sql).

CREATE OR REPLACE FUNCTION hexis.mark_copy() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    NEW.fingerprint := hexis.term_key((SELECT scope FROM hexis.memories WHERE key = NEW.memory_key),
                                      NEW.space_id || encode(halfvec_send(NEW.embedding), 'base64'));
    -- The lock makes whoever deletes the original see this copy. One that is being deleted already does not count.
    PERFORM FROM hexis.vectors WHERE fingerprint = NEW.fingerprint AND NOT is_copy LIMIT 1 FOR KEY SHARE SKIP LOCKED;
    NEW.is_copy := FOUND;
    RETURN NEW;
END $$;

CREATE OR REPLACE TRIGGER mark_copy BEFORE INSERT ON hexis.vectors FOR EACH ROW EXECUTE FUNCTION hexis.mark_copy();

-- The newest copy takes a deleted original's place.
CREATE OR REPLACE FUNCTION hexis.promote_copy() RETURNS trigger
LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE hexis.vectors SET is_copy = false
    WHERE ctid = (SELECT ctid FROM hexis.vectors AS v
                  WHERE fingerprint = OLD.fingerprint AND is_copy AND EXISTS (SELECT FROM hexis.memories WHERE key = v.memory_key OFFSET 0)
                  ORDER BY memory_key DESC LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED);
    RETURN NULL;
END $$;

CREATE OR REPLACE TRIGGER promote_copy AFTER DELETE ON hexis.vectors
FOR EACH ROW WHEN (NOT OLD.is_copy AND OLD.fingerprint IS NOT NULL) EXECUTE FUNCTION hexis.promote_copy();
