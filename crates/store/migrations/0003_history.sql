-- The one history: batches of changes, each naming the hash of the one before.
CREATE TABLE visto.history (
    number BIGINT PRIMARY KEY,
    record {BYTES} NOT NULL,
    items {BYTES} NOT NULL
);

-- The version that the history has of each request, as a tree over the digits of their ids.
CREATE TABLE visto.history_index (
    prefix {TEXT} PRIMARY KEY,
    written_at BIGINT NOT NULL,
    record {BYTES} NOT NULL
);

-- Counts SQLite's commits, in its one row.
CREATE TABLE visto.commits (
    token {TEXT} PRIMARY KEY,
    number BIGINT NOT NULL
) {NO_ROWID};

-- A value that no restore leaves as it was. Harmless events change it too.
CREATE VIEW visto.era AS {ERA};

-- What was erased before must be erased again, since more goes now.
INSERT INTO visto.settings (name, value) SELECT 'erase again after', '' WHERE EXISTS (SELECT 1 FROM visto.requests);
