-- One schema for both databases. The driver fills in the {TYPES}, and SQLite drops the prefix `visto.`.
-- Times are milliseconds since 1970. A `record` is JSON led by a keyed hash; the other columns of its row only index it.

CREATE TABLE visto.settings (
    name {TEXT} PRIMARY KEY,
    value {TEXT} NOT NULL
) {NO_ROWID};

CREATE TABLE visto.agents (
    id {TEXT} PRIMARY KEY,
    name {TEXT} NOT NULL,
    removed_at BIGINT,
    record {BYTES} NOT NULL
) {NO_ROWID};
CREATE UNIQUE INDEX agents_by_name ON visto.agents (name) WHERE removed_at IS NULL;

CREATE TABLE visto.people (
    email {TEXT} PRIMARY KEY,
    -- Set from an invitation until the first sign-in.
    invited_at BIGINT,
    record {BYTES} NOT NULL
) {NO_ROWID};

CREATE TABLE visto.credentials (
    selector {TEXT} PRIMARY KEY,
    kind {TEXT} NOT NULL,
    owner {TEXT} NOT NULL,
    hash {TEXT} NOT NULL,
    label {TEXT},
    created_at BIGINT NOT NULL,
    expires_at BIGINT
) {NO_ROWID};
CREATE INDEX credentials_by_owner ON visto.credentials (owner);
CREATE INDEX credentials_by_expiry ON visto.credentials (expires_at) WHERE expires_at IS NOT NULL;

CREATE TABLE visto.requests (
    id {TEXT} PRIMARY KEY,
    version BIGINT NOT NULL,
    revision BIGINT NOT NULL,
    agent {TEXT} NOT NULL,
    action {TEXT} NOT NULL,
    -- Empty for none, so that the unique index below covers requests without a scope.
    scope {TEXT} NOT NULL,
    key {TEXT},
    thread {TEXT},
    reference_hash {TEXT},
    permission {TEXT} NOT NULL,
    own_permission {TEXT},
    state {TEXT} NOT NULL,
    -- What loading it costs, in bytes.
    size BIGINT NOT NULL,
    wake_at BIGINT,
    changed_at BIGINT NOT NULL,
    record {BYTES} NOT NULL
);
CREATE UNIQUE INDEX requests_by_key ON visto.requests (key, agent, action, scope) WHERE key IS NOT NULL;
CREATE INDEX requests_by_state ON visto.requests (state, id);
CREATE INDEX requests_by_agent ON visto.requests (agent, id);
CREATE INDEX requests_by_permission ON visto.requests (permission, scope, id);
-- Spelt so that a query which names this condition cannot use the index of states instead.
CREATE INDEX pending_by_permission ON visto.requests (permission, scope, wake_at, id) WHERE state || '' = 'pending';
CREATE INDEX requests_by_thread ON visto.requests (thread, id) WHERE thread IS NOT NULL;
CREATE INDEX requests_by_reference ON visto.requests (reference_hash, id) WHERE reference_hash IS NOT NULL;
CREATE INDEX requests_by_wake ON visto.requests (wake_at, id) WHERE wake_at IS NOT NULL;
CREATE INDEX requests_by_change ON visto.requests (changed_at);

CREATE TABLE visto.revisions (
    request {TEXT} NOT NULL,
    number BIGINT NOT NULL,
    sealed {BYTES} NOT NULL,
    PRIMARY KEY (request, number)
) {WHOLE_ROWS};

CREATE TABLE visto.events (
    request {TEXT} NOT NULL,
    number BIGINT NOT NULL,
    hash {TEXT} NOT NULL,
    body {BYTES} NOT NULL,
    words {BYTES},
    PRIMARY KEY (request, number)
) {NO_ROWID};

-- An answer that is too long for its request's record, which holds its start and its hash.
CREATE TABLE visto.responses (
    request {TEXT} PRIMARY KEY,
    content {BYTES} NOT NULL
);

-- The permissions that rules have called on, whose holders may see the request too.
CREATE TABLE visto.audiences (
    permission {TEXT} NOT NULL,
    scope {TEXT} NOT NULL,
    request {TEXT} NOT NULL,
    PRIMARY KEY (permission, scope, request)
) {NO_ROWID};

CREATE TABLE visto.fingerprints (
    hash {TEXT} NOT NULL,
    place BIGINT NOT NULL,
    request {TEXT} NOT NULL,
    PRIMARY KEY (hash, place)
) {NO_ROWID};

-- The outbox. A leased job is due when its lease ends, so one index finds both new and lapsed work.
CREATE TABLE visto.jobs (
    position {SERIAL},
    id {TEXT} NOT NULL UNIQUE,
    request {TEXT} NOT NULL,
    lane {TEXT} NOT NULL,
    queue {TEXT},
    due_at BIGINT NOT NULL,
    lease {TEXT},
    attempts BIGINT NOT NULL,
    first_attempt_at BIGINT,
    payload {BYTES}
);
CREATE INDEX jobs_by_lane ON visto.jobs (lane, due_at);
CREATE INDEX jobs_by_queue ON visto.jobs (queue, position) WHERE queue IS NOT NULL;
CREATE UNIQUE INDEX jobs_holding_queue ON visto.jobs (queue) WHERE queue IS NOT NULL AND lease IS NOT NULL;

CREATE TABLE visto.spending (
    budget {TEXT} NOT NULL,
    number BIGINT NOT NULL,
    at BIGINT NOT NULL,
    running_total {TEXT} NOT NULL,
    PRIMARY KEY (budget, number)
) {NO_ROWID};
CREATE INDEX spending_by_time ON visto.spending (budget, at, number);

CREATE TABLE visto.files (
    id {TEXT} PRIMARY KEY,
    agent {TEXT} NOT NULL,
    -- Null once a revision names the file.
    unused_since BIGINT,
    -- How many revisions name it and have not been erased.
    uses BIGINT NOT NULL DEFAULT 0,
    record {BYTES} NOT NULL,
    content {BYTES} NOT NULL
);
CREATE INDEX files_by_disuse ON visto.files (unused_since) WHERE unused_since IS NOT NULL;

CREATE TABLE visto.mailbox (
    request {TEXT} NOT NULL,
    revision BIGINT NOT NULL,
    received_at BIGINT NOT NULL,
    PRIMARY KEY (request, revision)
) {NO_ROWID};
CREATE INDEX mailbox_by_time ON visto.mailbox (received_at);

-- What each recipient was told of a request, and which message that is.
CREATE TABLE visto.cards (
    request {TEXT} NOT NULL,
    channel {TEXT} NOT NULL,
    occasion {TEXT} NOT NULL,
    recipient {TEXT} NOT NULL,
    at BIGINT NOT NULL,
    -- Null while it waits for a grouped notice.
    message {TEXT},
    extent {TEXT} NOT NULL,
    face {TEXT} NOT NULL,
    PRIMARY KEY (request, channel, occasion, recipient)
) {NO_ROWID};
CREATE INDEX cards_by_time ON visto.cards (channel, at);
CREATE INDEX cards_held ON visto.cards (channel, recipient, request) WHERE message IS NULL;

-- The channels that are paused or failing.
CREATE TABLE visto.troubles (
    channel {TEXT} NOT NULL,
    side {TEXT} NOT NULL,
    since BIGINT NOT NULL,
    failures BIGINT NOT NULL,
    paused_until BIGINT NOT NULL,
    error {TEXT},
    PRIMARY KEY (channel, side)
) {NO_ROWID};

-- A person's account at an OpenID provider, or at Telegram.
CREATE TABLE visto.accounts (
    issuer {TEXT} NOT NULL,
    subject {TEXT} NOT NULL,
    email {TEXT} NOT NULL,
    record {BYTES} NOT NULL,
    PRIMARY KEY (issuer, subject)
) {NO_ROWID};
CREATE UNIQUE INDEX accounts_by_person ON visto.accounts (email, issuer);

-- Who changed which person, agent or token.
CREATE TABLE visto.journal (
    at BIGINT NOT NULL,
    id {TEXT} NOT NULL,
    record {BYTES} NOT NULL,
    PRIMARY KEY (at, id)
) {NO_ROWID};

-- The revisions that a person has had on screen.
CREATE TABLE visto.sightings (
    request {TEXT} NOT NULL,
    person {TEXT} NOT NULL,
    revision BIGINT NOT NULL,
    PRIMARY KEY (request, person, revision)
) {NO_ROWID};

-- A request's continuation is abandoned while the request is still at this version.
CREATE TABLE visto.abandoned (
    request {TEXT} PRIMARY KEY,
    version BIGINT NOT NULL
) {NO_ROWID};
