-- The feed gives every change of the site one position. Changes come to it in two ways, ordered by one sequence.
CREATE SEQUENCE change_serial;

-- Past its first, a run's events are written through the leader's connection alone. So they become visible in the
-- order of this column, and can be tailed by it without skipping one. No other connection may write them.
ALTER TABLE events ADD serial bigint NOT NULL DEFAULT nextval('change_serial');
CREATE INDEX events_in_order ON events (serial) WHERE number > 1;

CREATE TYPE new_event AS (
    run_id bigint,
    number integer,
    at timestamptz,
    job text,
    attempt integer,
    status text,
    detail text
);

-- All other changes may commit in any order, so each waits here until it is moved to the feed.
CREATE TABLE occurrences (
    serial bigint PRIMARY KEY DEFAULT nextval('change_serial'),
    -- Either a new run, standing for its first event, or JSON.
    run_id bigint,
    body bytea
);

CREATE FUNCTION note_new_run() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO occurrences (run_id) VALUES (new.id);
    RETURN NULL;
END $$;
CREATE TRIGGER new_run AFTER INSERT ON runs FOR EACH ROW EXECUTE FUNCTION note_new_run();

CREATE FUNCTION note_worker_state() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO occurrences (body) VALUES (convert_to(json_build_object('worker', json_build_array(
        now(), json_build_object('worker', new.id, 'name', new.name, 'state', new.state, 'starts', new.starts)
    ))::text, 'UTF8'));
    RETURN NULL;
END $$;
CREATE TRIGGER new_worker AFTER INSERT ON workers FOR EACH ROW EXECUTE FUNCTION note_worker_state();
CREATE TRIGGER worker_state AFTER UPDATE ON workers FOR EACH ROW
    WHEN (old.state <> new.state OR old.starts <> new.starts) EXECUTE FUNCTION note_worker_state();

CREATE TABLE feed (
    -- From 1, without gaps.
    position bigint PRIMARY KEY,
    -- Either a row of `events`, or an occurrence's body.
    run_id bigint,
    number integer,
    body bytea
);

CREATE TABLE feed_state (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    -- Tells this site's events from another's.
    source uuid NOT NULL DEFAULT gen_random_uuid(),
    -- The last of `events` that is in the feed.
    last_serial bigint NOT NULL,
    -- The last position that was given, that the broker has confirmed, and whose alerts are stored.
    head bigint NOT NULL DEFAULT 0,
    published bigint NOT NULL DEFAULT 0,
    alerted bigint NOT NULL DEFAULT 0
);
INSERT INTO feed_state (last_serial) SELECT coalesce(max(serial), 0) FROM events;

CREATE TABLE webhooks (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Null for one that hears of the whole site.
    project_id integer REFERENCES projects ON DELETE CASCADE,
    -- The URL and the signing key, encrypted where there is a key, and the part of the URL that may be shown.
    target bytea NOT NULL,
    origin text NOT NULL,
    format text NOT NULL,
    kinds text[] NOT NULL,
    created_by text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);

-- The outbox of mail, webhooks and job callbacks, and then their record.
CREATE TABLE deliveries (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    -- Names the cause and the recipient, so that neither is told the same thing twice.
    key text NOT NULL UNIQUE,
    channel text NOT NULL,
    project_id integer,
    run_id bigint,
    -- For showing, so free of secrets.
    recipient text NOT NULL,
    subject text NOT NULL,
    -- Each endpoint is sent one delivery at a time. Those of one series wait for the earlier ones to end.
    endpoint text NOT NULL,
    series text,
    -- JSON. It may hold a secret, so it is encrypted where there is a key, and goes once it is delivered.
    payload bytea,
    state text NOT NULL DEFAULT 'pending',
    tries integer NOT NULL DEFAULT 0,
    detail text,
    created_at timestamptz NOT NULL DEFAULT now(),
    tried_at timestamptz,
    due_at timestamptz DEFAULT now()
);
CREATE INDEX deliveries_of_runs ON deliveries (run_id, id);
CREATE INDEX deliveries_of_projects ON deliveries (project_id, id);
CREATE INDEX pending_deliveries ON deliveries (endpoint, due_at, id) WHERE state = 'pending';
CREATE INDEX pending_series ON deliveries (endpoint, series, id) WHERE state = 'pending';

CREATE VIEW sendable_deliveries AS SELECT * FROM deliveries this WHERE state = 'pending' AND NOT EXISTS (
    SELECT FROM deliveries WHERE state = 'pending' AND endpoint = this.endpoint AND series = this.series AND id < this.id
);
