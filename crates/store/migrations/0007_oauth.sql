-- The tokens that the gate holds for other services.
CREATE TABLE visto.oauth_tokens (
    -- A keyed hash of whose tokens they are.
    id {TEXT} PRIMARY KEY,
    -- Rises each time that the tokens change.
    version BIGINT NOT NULL,
    -- Whose turn it is to renew them, and until when.
    holder {TEXT} NOT NULL,
    held_until BIGINT NOT NULL,
    encrypted {TEXT} NOT NULL
) {NO_ROWID};
