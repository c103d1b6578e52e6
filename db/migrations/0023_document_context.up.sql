-- What a document's chunks are searched with and dated by, what wiki links call it, and where a growing one was left.

ALTER TABLE hexis.documents
    ADD COLUMN title      text,
    ADD COLUMN dated_at   timestamptz,  -- the day or time that its name or front matter gives
    ADD COLUMN link_names text[],       -- folded: its file's name, its title and its aliases
    ADD COLUMN bookmark   text;         -- its writer's note of how far it has read

CREATE INDEX documents_by_link_name ON hexis.documents USING gin (link_names);
