-- Whom a job is for, by which a lane takes turns. A job that its committer starts at once has none, and no entry here.
ALTER TABLE visto.jobs ADD COLUMN party {TEXT};
CREATE INDEX jobs_by_party ON visto.jobs (lane, party, due_at) WHERE party IS NOT NULL;

-- One index for the lists by agent and by action. The condition always holds, and keeps other queries from choosing it.
DROP INDEX visto.requests_by_agent;
CREATE INDEX requests_by_origin ON visto.requests (agent, action, id) WHERE agent || '' <> '';
