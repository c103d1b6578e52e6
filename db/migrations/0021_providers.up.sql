-- What a model's refusals have taught, and the tokens that a provider read from its cache.

ALTER TABLE hexis.models ADD COLUMN quirks jsonb NOT NULL DEFAULT '{}';
ALTER TABLE hexis.model_calls ADD COLUMN cached_tokens bigint NOT NULL DEFAULT 0;  -- a part of input_tokens
ALTER TYPE hexis.chosen_model ADD ATTRIBUTE cached_input_price float;

INSERT INTO hexis.settings (key, type, default_value, minimum, maximum, description)
SELECT format('llm.%s.cached_input_price', purpose), 'number', '0', 0, 1e6,
       format('US dollars for a million tokens that the model for %s reads from its cache. 0 means the input price.', work)
FROM (VALUES ('chat', 'chat'), ('heartbeat', 'the heartbeat'), ('background', 'background work')) AS purposes (purpose, work);

INSERT INTO hexis.settings (key, type, default_value, description) VALUES
    ('llm.anthropic_workspace', 'text', '""', 'The id of the workspace that calls to Anthropic act in, for a key that spans several.');
