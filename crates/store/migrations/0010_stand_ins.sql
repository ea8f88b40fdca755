-- Finds the people who have named someone as their stand-in. What they lend is in their own records.
CREATE TABLE visto.delegations (
    id {TEXT} PRIMARY KEY,
    giver {TEXT} NOT NULL,
    stand_in {TEXT} NOT NULL,
    ends_at BIGINT NOT NULL,
    -- Null once the stand-in has been told of what waits.
    tell_at BIGINT
) {NO_ROWID};
CREATE INDEX delegations_by_stand_in ON visto.delegations (stand_in, ends_at);

-- Finds the standing approvals that have not ended. Each is kept in the record of the request that gave it.
CREATE TABLE visto.standing (
    request {TEXT} PRIMARY KEY,
    revision BIGINT NOT NULL,
    key {TEXT} NOT NULL,
    person {TEXT} NOT NULL,
    ends_at BIGINT NOT NULL,
    most BIGINT NOT NULL
) {NO_ROWID};
CREATE INDEX standing_by_key ON visto.standing (key, ends_at);

-- The requests that each has let through. A number must be free, which makes racing proposals take turns.
CREATE TABLE visto.standing_uses (
    origin {TEXT} NOT NULL,
    revision BIGINT NOT NULL,
    number BIGINT NOT NULL,
    request {TEXT} NOT NULL,
    PRIMARY KEY (origin, revision, number)
) {NO_ROWID};
