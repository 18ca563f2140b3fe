-- What lets a page answer at once, however many runs are stored.
CREATE INDEX runs_by_end ON runs (ended_at) INCLUDE (id, project_id, status, submitted_at) WHERE ended_at IS NOT NULL;
CREATE INDEX good_runs ON runs (project_id, flow, id) WHERE status = 'SUCCEEDED';
CREATE INDEX bad_runs ON runs (id) WHERE status IN ('FAILED', 'KILLED', 'FAILED_FINISHING');
CREATE INDEX runs_of_projects ON runs (project_id, id);
CREATE INDEX runs_by_submission ON runs (submitted_at) INCLUDE (submitted_by);
CREATE INDEX unstarted_firings ON firings (due_at) WHERE outcome <> 'started';

CREATE FUNCTION is_missed_sla(body bytea) RETURNS boolean LANGUAGE sql IMMUTABLE
RETURN position('"what":{"sla_missed"'::bytea IN body) > 0;
CREATE INDEX missed_slas ON feed (position) WHERE is_missed_sla(body);
