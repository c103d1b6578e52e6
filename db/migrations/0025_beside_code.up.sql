-- What keeps a remembered decision from being buried under a repository's chunks (recall/346_beside_code.sql).

ALTER TYPE hexis.rank_weights ADD ATTRIBUTE document float;

INSERT INTO hexis.settings (key, type, default_value, minimum, maximum, description) VALUES
    ('recall.weight_document', 'number', '0.4', 0, 0.9, 'How far the chunks of files give way to what was remembered or said, in a scope that holds ten source files or more.');

CREATE INDEX documents_of_code ON hexis.documents (scope) WHERE format = 'code';
CREATE INDEX memories_outside_threads ON hexis.memories (scope, key) WHERE thread IS NULL;
