-- A scope with settings of its own. They are encrypted within the record.
CREATE TABLE visto.tenants (
    scope {TEXT} PRIMARY KEY,
    id {TEXT} NOT NULL UNIQUE,
    record {BYTES} NOT NULL
);

-- The scope of the tenant whose own action has the budget. Empty for the operator's.
ALTER TABLE visto.budgets ADD COLUMN owner {TEXT} NOT NULL DEFAULT '';
CREATE INDEX budgets_by_owner ON visto.budgets (owner);
