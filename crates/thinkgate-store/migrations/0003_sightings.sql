-- Each time that a call with a review was proposed, and whether the gate let it run.
CREATE TABLE sightings (
    conversation {KEY} NOT NULL,
    call_key {KEY} NOT NULL,
    ordinal BIGINT NOT NULL,
    passed BIGINT NOT NULL,
    PRIMARY KEY (conversation, call_key, ordinal, passed)
) {CLUSTERED};
