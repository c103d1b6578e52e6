-- Presets for well-known models, a faster default model for new brains, and the cross-encoder of deep recall.

-- What hexis.model_preset gave when the space was made. Older spaces have none, and so keep making the same vectors.
ALTER TABLE hexis.spaces ADD COLUMN preset jsonb NOT NULL DEFAULT '{}';

-- A brain that has never had its functions is new. Any other keeps the model that it has.
UPDATE hexis.settings
SET default_value = '"sentence-transformers/all-MiniLM-L6-v2"',
    value = CASE WHEN (SELECT checksum FROM hexis.function_set) <> '' THEN coalesce(value, default_value) END
WHERE key = 'embedding.model';

UPDATE hexis.spaces
SET model = 'sentence-transformers/all-MiniLM-L6-v2',
    preset = '{"revision": "1110a243fdf4706b3f48f1d95db1a4f5529b4d41", "int8": true, "window": 128}'
WHERE (SELECT checksum FROM hexis.function_set) = '';

UPDATE hexis.settings SET description = 'Who makes vectors: a model inside hexisd, an OpenAI-compatible endpoint, or nobody.'
WHERE key = 'embedding.provider';
UPDATE hexis.settings SET description = description || ' While both prefixes are empty, a well-known model gets its own.'
WHERE key IN ('embedding.query_prefix', 'embedding.document_prefix');

INSERT INTO hexis.settings (key, type, default_value, minimum, maximum, description) VALUES
    ('recall.deep_model', 'text', '"cross-encoder/ms-marco-MiniLM-L6-v2"', NULL, NULL,
     'The cross-encoder of deep recall: a Hugging Face name, or a folder on hexisd''s machine. It is fetched on first use.'),
    ('recall.deep_timeout_ms', 'integer', '3000', 1, 60000,
     'How long deep recall waits for the cross-encoder before it answers as usual.'),
    ('recall.deep_tokens', 'integer', '128', 32, 512,
     'How many tokens of a query and a memory together the cross-encoder reads. More is slower.');
