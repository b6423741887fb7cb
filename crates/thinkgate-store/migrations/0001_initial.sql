-- {KEY} is text that sorts by its bytes, and {CLUSTERED} stores a table in its key's order.
-- Text from callers appears only inside JSON or as a digest. Times are Unix milliseconds.

-- A run of messages that follows `parent`, or a tool list.
CREATE TABLE runs (
    day BIGINT NOT NULL,
    hash {KEY} NOT NULL,
    parent {KEY} NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (day, hash)
);

CREATE TABLE decisions (
    id {KEY} NOT NULL PRIMARY KEY,
    summary TEXT NOT NULL,
    detail TEXT NOT NULL
);

-- A row for every filter that a decision matches.
CREATE TABLE tags (
    tag {KEY} NOT NULL,
    id {KEY} NOT NULL,
    PRIMARY KEY (tag, id)
) {CLUSTERED};

CREATE TABLE conversations (
    id {KEY} NOT NULL PRIMARY KEY,
    updated_at BIGINT NOT NULL,
    claims BIGINT NOT NULL DEFAULT 0,
    progress TEXT,
    snapshot TEXT
);
CREATE INDEX conversations_by_age ON conversations (updated_at);
CREATE INDEX conversations_with_snapshot ON conversations (id) WHERE snapshot IS NOT NULL;

CREATE TABLE reviews (
    id {KEY} NOT NULL PRIMARY KEY,
    conversation {KEY} NOT NULL,
    fingerprint {KEY} NOT NULL,
    agent {KEY} NOT NULL,
    status {KEY} NOT NULL,
    expires_at BIGINT NOT NULL,
    told BIGINT NOT NULL DEFAULT 0,
    body TEXT NOT NULL
);
CREATE UNIQUE INDEX one_review_for_a_call ON reviews (conversation, fingerprint)
    WHERE status NOT IN ('expired', 'withdrawn');
CREATE INDEX reviews_by_conversation ON reviews (conversation);
CREATE INDEX reviews_by_status ON reviews (status, id);
CREATE INDEX open_reviews_by_expiry ON reviews (expires_at) WHERE status IN ('pending', 'approved');

-- A review reaches each status at most once.
CREATE TABLE review_events (
    review {KEY} NOT NULL,
    status {KEY} NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (review, status)
);

CREATE TABLE outbox (
    id {KEY} NOT NULL PRIMARY KEY,
    due_at BIGINT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    body TEXT NOT NULL
);
CREATE INDEX outbox_by_due_time ON outbox (due_at);

CREATE TABLE rollups (
    span BIGINT NOT NULL,
    start BIGINT NOT NULL,
    metric {KEY} NOT NULL,
    name {KEY} NOT NULL,
    count BIGINT NOT NULL,
    PRIMARY KEY (span, start, metric, name)
) {CLUSTERED};

CREATE TABLE memos (
    id {KEY} NOT NULL PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX memos_by_expiry ON memos (expires_at);
