-- Tables that the leader writes for every job have few constraints: checking them would cost more than the writes.

CREATE TABLE site (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    -- The default for runs, as an IANA name.
    zone text NOT NULL,
    -- Rises with every new leader. It fences that leader's writes, and is its first ticket.
    epoch bigint NOT NULL DEFAULT 0
);

CREATE FUNCTION refuse_stale_leader() RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN
    RAISE 'another scheduler has taken the lead';
END $$;

-- Project archives, and job specs too large for a message, by their SHA-256.
CREATE TABLE blobs (
    hash bytea NOT NULL,
    piece integer NOT NULL,
    data bytea NOT NULL,
    -- Set for a job spec, which goes when its run ends.
    run_id bigint,
    PRIMARY KEY (hash, piece)
);
ALTER TABLE blobs ALTER data SET STORAGE EXTERNAL;
CREATE INDEX blobs_of_runs ON blobs (run_id) WHERE run_id IS NOT NULL;

CREATE TABLE projects (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL,
    description text NOT NULL,
    live_version integer,
    proxy_users text[] NOT NULL DEFAULT '{}',
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    deleted_at timestamptz
);
CREATE UNIQUE INDEX projects_by_name ON projects (lower(name)) WHERE deleted_at IS NULL;

CREATE TABLE versions (
    project_id integer NOT NULL REFERENCES projects,
    version integer NOT NULL,
    archive_hash bytea NOT NULL,
    archive_length bigint NOT NULL,
    -- The loaded project, as JSON. It is bytea because a property may hold a NUL.
    definition bytea NOT NULL,
    flows text[] NOT NULL,
    -- Set if it was made by editing jobs: the upload that it started from.
    edit_of integer,
    -- The version that was live when this one was made, which a rollback goes back to.
    replaced integer,
    uploaded_by text NOT NULL,
    uploaded_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (project_id, version)
);

CREATE TABLE workers (
    id integer PRIMARY KEY,
    folder uuid NOT NULL UNIQUE,
    starts bigint NOT NULL,
    session uuid NOT NULL,
    name text NOT NULL,
    slots integer NOT NULL,
    -- The longest lease that it may hold, so that a leader with a shorter setting still waits that out.
    lease_ms bigint NOT NULL,
    is_drained boolean NOT NULL,
    is_evicted boolean NOT NULL,
    state text NOT NULL,
    labels text[] NOT NULL,
    busy integer NOT NULL,
    machine jsonb NOT NULL,
    heard_at timestamptz NOT NULL
);

CREATE TABLE runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL,
    version integer NOT NULL,
    flow text NOT NULL,
    -- Options, settings and carried outputs, as JSON.
    spec bytea NOT NULL,
    -- For showing, with passwords masked.
    params jsonb NOT NULL,
    submitted_by text NOT NULL,
    submitted_at timestamptz NOT NULL,
    logical_time timestamptz NOT NULL,
    zone text NOT NULL,
    rerun_of bigint,
    status text NOT NULL DEFAULT 'PREPARING',
    reason text,
    job_counts jsonb NOT NULL,
    started_at timestamptz,
    ended_at timestamptz,
    last_event integer NOT NULL DEFAULT 1,
    -- Where its directory is, whether a job has finished in it, and until when the worker keeps it after the end.
    worker_id integer,
    directory text,
    has_files boolean NOT NULL DEFAULT false,
    files_kept_until timestamptz,
    FOREIGN KEY (project_id, version) REFERENCES versions
);
CREATE INDEX runs_of_flows ON runs (project_id, flow, id);
CREATE INDEX unfinished_runs ON runs (project_id, flow) WHERE ended_at IS NULL;
CREATE INDEX kept_directories ON runs (directory) WHERE files_kept_until IS NOT NULL;
-- A run is continued at most once, so no job that succeeded in a rerun can be repeated by a second one.
CREATE UNIQUE INDEX reruns ON runs (rerun_of) WHERE rerun_of IS NOT NULL;

CREATE TYPE run_change AS (
    id bigint,
    status text,
    reason text,
    job_counts jsonb,
    started_at timestamptz,
    ended_at timestamptz,
    last_event integer,
    worker_id integer,
    directory text,
    has_files boolean,
    files_kept_until timestamptz
);

-- A row for each attempt of a job, and for each embedded flow. A node with no row is READY.
-- An unfinished row with a worker is also the outbox of its assignment, or of its kill.
CREATE TABLE attempts (
    run_id bigint NOT NULL,
    -- The node's position in its flow's plan.
    node integer NOT NULL,
    attempt integer NOT NULL,
    status text NOT NULL,
    queued_at timestamptz,
    started_at timestamptz,
    ended_at timestamptz,
    not_before timestamptz,
    worker_id integer,
    ticket bigint,
    exit_code integer,
    reason text,
    -- JSON.
    outputs bytea,
    log_length bigint,
    log_tail bytea,
    PRIMARY KEY (run_id, node, attempt)
) WITH (fillfactor = 80);

CREATE TABLE events (
    run_id bigint NOT NULL,
    number integer NOT NULL,
    at timestamptz NOT NULL,
    job text,
    attempt integer,
    status text,
    detail text,
    PRIMARY KEY (run_id, number)
);

-- The leader's inbox. Any scheduler may write to it, so none needs to know which one leads.
CREATE TABLE requests (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    run_id bigint,
    -- Both are JSON.
    request bytea NOT NULL,
    answer bytea,
    answered_at timestamptz
);

CREATE TABLE retries (
    run_id bigint PRIMARY KEY
);

-- A chunk that was sent twice is stored twice, and readers skip the overlap.
CREATE TABLE log_chunks (
    run_id bigint NOT NULL,
    node integer NOT NULL,
    attempt integer NOT NULL,
    start bigint NOT NULL,
    data bytea NOT NULL
);
CREATE INDEX log_chunks_in_order ON log_chunks (run_id, node, attempt, start);

-- The default compression is too slow for logs, and not every build of Postgres has lz4.
DO $$ BEGIN
    ALTER TABLE log_chunks ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
    ALTER TABLE log_chunks ALTER data SET STORAGE EXTERNAL;
END $$;
