-- Version 0.1.0 reads the schema's version only when it starts, so a node that is left running would go on sending, in
-- spite of pauses. It names these columns whenever it changes a request or takes a job, so now it can do neither.
ALTER TABLE visto.events RENAME COLUMN hash TO link;
ALTER TABLE visto.jobs RENAME COLUMN first_attempt_at TO first_started_at;
