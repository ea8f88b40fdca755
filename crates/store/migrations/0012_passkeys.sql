-- Finds the owner of a passkey at sign-in. The key itself is in the person's record, which alone is believed.
CREATE TABLE visto.passkeys (
    credential {TEXT} PRIMARY KEY,
    email {TEXT} NOT NULL,
    -- The highest that its authenticator has given.
    counter BIGINT NOT NULL
) {NO_ROWID};
CREATE INDEX passkeys_by_email ON visto.passkeys (email);
