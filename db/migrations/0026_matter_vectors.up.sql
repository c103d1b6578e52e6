-- Each matter's direction in a space of the multilingual model (recall/336_matter_vectors.sql).
CREATE TABLE hexis.matter_vectors (
    space_id  int REFERENCES hexis.spaces ON DELETE CASCADE,
    matter    text COLLATE "C",
    embedding halfvec NOT NULL,
    PRIMARY KEY (space_id, matter)
);
