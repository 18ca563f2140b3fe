-- Each locked flow's name, with the message of whoever locked it.
ALTER TABLE projects ADD locked_flows jsonb NOT NULL DEFAULT '{}';

CREATE TABLE schedules (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    flow text NOT NULL,
    -- JSON.
    definition bytea NOT NULL,
    -- Its runs are submitted in this name.
    owner text NOT NULL,
    -- It comes from the flow's own `trigger`, and follows each upload.
    is_from_trigger boolean NOT NULL,
    is_paused boolean NOT NULL DEFAULT false,
    -- The firing whose missed deadline has alerted during this pause.
    pause_told_for timestamptz,
    -- Moved on in the transaction that records the firing. Null once there are no more.
    next_due timestamptz
);
CREATE INDEX schedules_by_due ON schedules (next_due);
CREATE INDEX schedules_of_flows ON schedules (project_id, flow);
CREATE UNIQUE INDEX schedules_from_triggers ON schedules (project_id, flow) WHERE is_from_trigger;

CREATE TABLE firings (
    schedule_id integer NOT NULL REFERENCES schedules ON DELETE CASCADE,
    due_at timestamptz NOT NULL,
    count integer NOT NULL,
    outcome text NOT NULL,
    run_id bigint,
    reason text,
    PRIMARY KEY (schedule_id, due_at)
);

-- When a firing's work has to be done by. A row goes when it has been judged.
CREATE TABLE deadlines (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    schedule_id integer NOT NULL REFERENCES schedules ON DELETE CASCADE,
    due_at timestamptz NOT NULL,
    deadline timestamptz NOT NULL,
    -- JSON.
    rule bytea NOT NULL,
    has_run boolean NOT NULL
);
CREATE INDEX deadlines_by_time ON deadlines (deadline);
CREATE INDEX deadlines_of_schedules ON deadlines (schedule_id, has_run, deadline);

CREATE TABLE backfills (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    project_id integer NOT NULL REFERENCES projects,
    flow text NOT NULL,
    -- JSON.
    options bytea NOT NULL,
    zone text NOT NULL,
    parallel integer NOT NULL,
    owner text NOT NULL,
    is_cancelled boolean NOT NULL DEFAULT false,
    -- Why its next date cannot be started.
    obstacle text
);

CREATE TABLE backfill_dates (
    backfill_id integer NOT NULL REFERENCES backfills ON DELETE CASCADE,
    time timestamptz NOT NULL,
    -- It waits for a run, or for another one.
    is_pending boolean NOT NULL DEFAULT true,
    PRIMARY KEY (backfill_id, time)
);
CREATE INDEX pending_dates ON backfill_dates (backfill_id, time) WHERE is_pending;

ALTER TABLE runs
    ADD schedule_id integer,
    ADD backfill_id integer,
    -- It makes up for the past, and so never makes another start skip.
    ADD is_backlog boolean NOT NULL DEFAULT false,
    -- It did not ask to run alongside others.
    ADD is_exclusive boolean NOT NULL DEFAULT false;
CREATE INDEX runs_by_logical_time ON runs (project_id, flow, logical_time);
CREATE INDEX runs_of_backfills ON runs (backfill_id, logical_time, id) WHERE backfill_id IS NOT NULL;
