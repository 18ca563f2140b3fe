-- While it is held, runs are accepted and none begins.
ALTER TABLE site ADD is_queue_held boolean NOT NULL DEFAULT false;
