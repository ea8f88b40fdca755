-- The words of each revision, folded and between spaces. Erasure empties them, and leaves the row in the way.
CREATE TABLE visto.search_words (
    number {SERIAL},
    request {TEXT} NOT NULL,
    revision BIGINT NOT NULL,
    words {TEXT} NOT NULL,
    UNIQUE (request, revision)
);

-- On both databases, `search_index('"whole" "start"*')` gives the numbers of the rows that have these words.
{IF_SQLITE}
CREATE VIRTUAL TABLE search_index USING fts5 (
    words, content = search_words, content_rowid = number, tokenize = ascii, detail = none, columnsize = 0
);
INSERT INTO search_index (search_index, rank) VALUES ('secure-delete', 1);
CREATE TRIGGER search_words_added AFTER INSERT ON search_words BEGIN
    INSERT INTO search_index (rowid, words) VALUES (new.number, new.words);
END;
CREATE TRIGGER search_words_changed AFTER UPDATE ON search_words BEGIN
    INSERT INTO search_index (search_index, rowid, words) VALUES ('delete', old.number, old.words);
    INSERT INTO search_index (rowid, words) VALUES (new.number, new.words);
END;
CREATE TRIGGER search_words_removed AFTER DELETE ON search_words BEGIN
    INSERT INTO search_index (search_index, rowid, words) VALUES ('delete', old.number, old.words);
END;
{END_SQLITE}
{IF_POSTGRES}
CREATE INDEX search_words_by_word ON visto.search_words USING gin (array_to_tsvector(string_to_array(btrim(words), ' ')));
CREATE FUNCTION visto.search_index(terms TEXT) RETURNS TABLE (rowid BIGINT) LANGUAGE sql STABLE ROWS 10
    SET enable_seqscan = off SET enable_bitmapscan = on AS $$
    SELECT number FROM visto.search_words
    WHERE array_to_tsvector(string_to_array(btrim(words), ' '))
        @@ CAST(replace(replace(replace(terms, '"', ''''), '*', ':*'), ' ', ' & ') AS tsquery)
    LIMIT 10000 $$;
{END_POSTGRES}

-- The people who have decided a request, in lower case.
CREATE TABLE visto.deciders (
    name {TEXT} NOT NULL,
    request {TEXT} NOT NULL,
    PRIMARY KEY (name, request)
) {NO_ROWID};

-- The agents and deciders that filters offer to those who hold `permission` and each of `extra` in a scope.
CREATE TABLE visto.facets (
    permission {TEXT} NOT NULL,
    scope {TEXT} NOT NULL,
    extra {TEXT} NOT NULL,
    kind {TEXT} NOT NULL,
    name {TEXT} NOT NULL,
    PRIMARY KEY (permission, scope, extra, kind, name)
) {NO_ROWID};

-- The version of each request that the three tables above have taken in.
CREATE TABLE visto.indexed (
    request {TEXT} PRIMARY KEY,
    version BIGINT NOT NULL
) {NO_ROWID};

-- A request may need attention while it is still at this version, and until this time.
CREATE TABLE visto.attention (
    request {TEXT} PRIMARY KEY,
    version BIGINT NOT NULL,
    ends_at BIGINT NOT NULL
) {NO_ROWID};
INSERT INTO visto.attention (request, version, ends_at)
    SELECT a.request, a.version, 9223372036854775807 FROM visto.abandoned a, visto.requests r
    WHERE r.id = a.request AND r.version = a.version;
INSERT INTO visto.attention (request, version, ends_at)
    SELECT id, version, 9223372036854775807 FROM visto.requests WHERE state IN ('sending', 'unknown')
    ON CONFLICT DO NOTHING;
INSERT INTO visto.attention (request, version, ends_at)
    SELECT id, version, changed_at + 604800000 FROM visto.requests r
    WHERE state IN ('failed', 'expired') AND changed_at > (SELECT visto.now_ms()) - 604800000 AND EXISTS (
        SELECT 1 FROM visto.events e WHERE e.request = r.id AND substr(e.body, 1, 18) = CAST('{"type":"approved"' AS {BYTES}))
    ON CONFLICT DO NOTHING;
DROP TABLE visto.abandoned;
