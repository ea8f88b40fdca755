-- The calls of tools that passed through with no approval. Ids sort by time.
CREATE TABLE visto.calls (
    id {TEXT} PRIMARY KEY,
    record {BYTES} NOT NULL
) {NO_ROWID};

-- The MCP clients that an administrator has allowed to act as an agent.
CREATE TABLE visto.clients (
    id {TEXT} PRIMARY KEY,
    agent {TEXT} NOT NULL,
    expires_at BIGINT NOT NULL,
    record {BYTES} NOT NULL
) {NO_ROWID};
