CREATE TABLE occurrences (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- JSON.
    body bytea NOT NULL
);
