-- A tenant's new settings, encrypted, while the request that shows them without their secrets is open.
CREATE TABLE visto.held_settings (
    request {TEXT} PRIMARY KEY,
    scope {TEXT} NOT NULL,
    at BIGINT NOT NULL,
    settings {TEXT} NOT NULL
);

-- Each commits with what a second administrator's approval allowed, so that happens once.
CREATE TABLE visto.spent_approvals (
    id {TEXT} PRIMARY KEY,
    at BIGINT NOT NULL
) {NO_ROWID};
