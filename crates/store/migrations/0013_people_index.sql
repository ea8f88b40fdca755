-- Finds people by a grant, a role or a chat account. Their records are what counts, so a row here gives nothing by itself.
CREATE TABLE visto.people_index (
    term {TEXT} NOT NULL,
    email {TEXT} NOT NULL,
    -- The issuer of the account that it comes from, or empty for the person's own record.
    source {TEXT} NOT NULL,
    PRIMARY KEY (term, email, source)
) {NO_ROWID};
CREATE INDEX people_index_by_person ON visto.people_index (email);
-- An empty term marks someone whose record has yet to be read.
INSERT INTO visto.people_index (term, email, source) SELECT '', email, '' FROM visto.people;

CREATE INDEX delegations_by_giver ON visto.delegations (giver);
