-- Each budget as it was configured when something was spent, so that its spending can be found after an edit.
CREATE TABLE visto.budgets (
    key {TEXT} NOT NULL,
    edition {TEXT} NOT NULL,
    per BIGINT NOT NULL,
    record {BYTES} NOT NULL,
    PRIMARY KEY (key, edition)
);

-- Empty for the entries of version 0.1.
ALTER TABLE visto.spending ADD COLUMN edition {TEXT} NOT NULL DEFAULT '';
CREATE INDEX spending_by_edition ON visto.spending (edition, at);
