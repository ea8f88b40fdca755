-- The forms that have been submitted, so that a second copy of one gets the first one's answer.
CREATE TABLE visto.submissions (
    id {TEXT} PRIMARY KEY,
    at BIGINT NOT NULL,
    -- Encrypted with a key that takes the browser's own credential. Null until there is one, and empty once it is old.
    answer {BYTES}
) {NO_ROWID};
CREATE INDEX submissions_by_time ON visto.submissions (at);
