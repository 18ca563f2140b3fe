-- A set of permissions is a sum of bits: 1 ADMIN, 2 READ, 4 WRITE, 8 EXECUTE, 16 SCHEDULE, 32 CREATEPROJECTS,
-- 64 UPLOADPROJECTS.

-- A role's permissions hold on every project.
CREATE TABLE roles (
    name text PRIMARY KEY,
    permissions integer NOT NULL
);
INSERT INTO roles VALUES ('admin', 1);

CREATE TABLE groups (
    name text PRIMARY KEY,
    roles text[] NOT NULL DEFAULT '{}'
);

CREATE TABLE users (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    -- Null for one who has only tokens.
    password_hash text,
    email text,
    roles text[] NOT NULL DEFAULT '{}',
    groups text[] NOT NULL DEFAULT '{}',
    -- The accounts that they may add to a project's proxy users.
    proxy_users text[] NOT NULL DEFAULT '{}',
    is_disabled boolean NOT NULL DEFAULT false,
    created_at timestamptz NOT NULL DEFAULT now()
);

CREATE VIEW active_users AS SELECT *, (
    SELECT coalesce(bit_or(permissions), 0) FROM roles
    WHERE name = ANY (users.roles || ARRAY(SELECT unnest(groups.roles) FROM groups WHERE groups.name = ANY (users.groups)))
) AS everywhere FROM users WHERE NOT is_disabled;

-- API tokens, and the sessions of browsers and Ajax clients.
CREATE TABLE tokens (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    user_id integer NOT NULL REFERENCES users ON DELETE CASCADE,
    kind text NOT NULL,
    name text NOT NULL,
    hash bytea NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    -- Right to within a minute.
    used_at timestamptz,
    expires_at timestamptz NOT NULL,
    -- For a session: how far each use moves its expiry.
    renewal interval
);
CREATE INDEX tokens_of_users ON tokens (user_id, kind, expires_at);

-- Recent wrong passwords, by where they came from and the hash of the name that was tried.
CREATE TABLE login_failures (
    address text NOT NULL,
    name_hash bytea NOT NULL,
    count integer NOT NULL,
    at timestamptz NOT NULL,
    PRIMARY KEY (address, name_hash)
);
CREATE INDEX login_failures_by_time ON login_failures (at);

CREATE TABLE grants (
    project_id integer NOT NULL REFERENCES projects,
    is_group boolean NOT NULL,
    name text NOT NULL,
    permissions integer NOT NULL,
    PRIMARY KEY (project_id, is_group, name)
);
CREATE INDEX grants_of_holders ON grants (is_group, name);

-- Each row is written in the transaction that makes its change.
CREATE TABLE audit (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    at timestamptz NOT NULL DEFAULT now(),
    actor text NOT NULL,
    project_id integer,
    kind text NOT NULL,
    message text NOT NULL
);
CREATE INDEX audit_of_projects ON audit (project_id, id) WHERE project_id IS NOT NULL;
CREATE INDEX audit_of_actors ON audit (actor, id);

-- The caller's idempotency key, and the hash of the request that it came with.
ALTER TABLE runs ADD request_key text, ADD request_hash bytea;
CREATE UNIQUE INDEX runs_by_request_key ON runs (submitted_by, request_key) WHERE request_key IS NOT NULL;
