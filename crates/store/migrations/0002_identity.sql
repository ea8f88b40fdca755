-- Ties a credential's hash to its kind, its owner and its end. Those that 0.1.0 made have none.
ALTER TABLE visto.credentials ADD COLUMN record {BYTES};
-- Of a token, to within a minute.
ALTER TABLE visto.credentials ADD COLUMN used_at BIGINT;

-- The selector of the agent's key under which a continuation is leased.
ALTER TABLE visto.jobs ADD COLUMN credential {TEXT};

-- When its provider is next to be asked. 0 marks an account whose grants are still in its person's record.
ALTER TABLE visto.accounts ADD COLUMN due_at BIGINT;
UPDATE visto.accounts SET due_at = 0;
CREATE INDEX accounts_by_due ON visto.accounts (due_at) WHERE due_at IS NOT NULL;
