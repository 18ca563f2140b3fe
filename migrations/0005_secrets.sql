-- An encrypted value is a zero byte, a nonce and the ciphertext. With no key, a webhook's target and a delivery's
-- payload are plain JSON instead, which never starts with that byte.

CREATE TABLE secrets_key (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    -- Null until a scheduler has started with a key.
    fingerprint text
);
INSERT INTO secrets_key DEFAULT VALUES;

CREATE TABLE secrets (
    project_id integer NOT NULL REFERENCES projects ON DELETE CASCADE,
    name text NOT NULL,
    -- Always encrypted.
    value bytea NOT NULL,
    set_by text NOT NULL,
    set_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, name)
);

CREATE INDEX deliveries_with_payloads ON deliveries (id) WHERE payload IS NOT NULL;
