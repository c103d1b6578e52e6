-- Beats that the user asks for, notes that wait for an answer, and a chat history that follows the model's window.

ALTER TABLE hexis.beats ADD COLUMN is_asked boolean NOT NULL DEFAULT false;  -- by the user, so it does not wait for a chat to end
ALTER TABLE hexis.inbox ADD COLUMN passes int NOT NULL DEFAULT 0;            -- how many beats have read it and not answered

INSERT INTO hexis.settings (key, type, default_value, minimum, maximum, description) VALUES
    ('heartbeat.idle_hours', 'number', '24', 0, 8760,
     'How long an active goal may wait for a beat when nothing is new. With 0, every beat calls the model, new or not.'),
    ('heartbeat.cost_set_reminder', 'number', '2', 0, 1e6, 'The energy that the action set_reminder costs.'),
    ('heartbeat.cost_list_reminders', 'number', '0', 0, 1e6, 'The energy that the action list_reminders costs.'),
    ('heartbeat.cost_cancel_reminder', 'number', '0', 0, 1e6, 'The energy that the action cancel_reminder costs.'),
    ('llm.reply_tokens', 'integer', '8192', 256, 1000000,
     'The most tokens of one reply in a chat or a beat, with the model''s thinking. A small window lowers it.');

UPDATE hexis.settings
SET default_value = '100000',
    description = 'The most tokens of earlier turns and their summaries in a chat prompt. They take what the model''s window has left, up to this.'
WHERE key = 'chat.history_tokens';
