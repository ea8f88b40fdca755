//! Schema migrations. A released one is never edited: a change is a new file at the end of the list.

use crate::{Error, Result};

const MIGRATIONS: &[&str] = &[
    include_str!("../migrations/0001_start.sql"),
    include_str!("../migrations/0002_identity.sql"),
    include_str!("../migrations/0003_history.sql"),
    include_str!("../migrations/0004_submissions.sql"),
    include_str!("../migrations/0005_budgets.sql"),
    include_str!("../migrations/0006_lists.sql"),
    include_str!("../migrations/0007_oauth.sql"),
    include_str!("../migrations/0008_mcp.sql"),
    include_str!("../migrations/0009_tenants.sql"),
    include_str!("../migrations/0010_stand_ins.sql"),
    include_str!("../migrations/0011_refusals.sql"),
    include_str!("../migrations/0012_passkeys.sql"),
    include_str!("../migrations/0013_people_index.sql"),
    include_str!("../migrations/0014_turns.sql"),
    include_str!("../migrations/0015_two_administrators.sql"),
    include_str!("../migrations/0016_old_nodes.sql"),
];

pub const VERSION: i64 = MIGRATIONS.len() as i64;

/// What opening a database does if an earlier version has written it. A new database is set up either way.
#[derive(Clone, Copy, PartialEq)]
pub enum IfEarlier {
    Upgrade,
    /// That version may still be running on it.
    Refuse,
}

impl IfEarlier {
    pub(crate) fn check(self, version: i64) -> Result<()> {
        if self == Self::Refuse && (1..VERSION).contains(&version) { Err(Error::Earlier) } else { Ok(()) }
    }
}

/// The SQL that takes a database from `version` to [`VERSION`], with a driver's types filled in.
pub fn upgrade_from(version: i64, types: &[(&str, &str)]) -> Result<String> {
    let pending = usize::try_from(version).ok().and_then(|version| MIGRATIONS.get(version..)).ok_or_else(|| {
        Error::Unusable(format!(
            "the database has schema version {version}, and this Visto knows versions up to {VERSION}. \
             A newer Visto has upgraded it: run that version or a later one"
        ))
    })?;
    Ok(types.iter().fold(pending.join("\n"), |sql, (name, written)| sql.replace(name, written)))
}

pub struct Table {
    pub name: &'static str,
    pub key: &'static [&'static str],
    pub others: &'static [&'static str],
    /// An expression for the bytes of a row's large columns.
    pub weight: &'static str,
}

/// Every table and column, for copying. A test holds this list to the migrations.
pub const TABLES: &[Table] = &[
    Table { name: "settings", key: &["name"], others: &["value"], weight: "0" },
    Table { name: "agents", key: &["id"], others: &["name", "removed_at", "record"], weight: "0" },
    Table { name: "tenants", key: &["scope"], others: &["id", "record"], weight: "length(record)" },
    Table {
        name: "held_settings",
        key: &["request"],
        others: &["scope", "at", "settings"],
        weight: "length(settings)",
    },
    Table { name: "spent_approvals", key: &["id"], others: &["at"], weight: "0" },
    Table { name: "people", key: &["email"], others: &["invited_at", "record"], weight: "0" },
    Table { name: "people_index", key: &["term", "email", "source"], others: &[], weight: "0" },
    Table {
        name: "credentials",
        key: &["selector"],
        others: &["kind", "owner", "hash", "label", "created_at", "expires_at", "record", "used_at"],
        weight: "0",
    },
    Table {
        name: "requests",
        key: &["id"],
        others: &[
            "version",
            "revision",
            "agent",
            "action",
            "scope",
            "key",
            "thread",
            "reference_hash",
            "permission",
            "own_permission",
            "state",
            "size",
            "wake_at",
            "changed_at",
            "record",
        ],
        weight: "length(record)",
    },
    Table { name: "revisions", key: &["request", "number"], others: &["sealed"], weight: "length(sealed)" },
    Table { name: "events", key: &["request", "number"], others: &["link", "body", "words"], weight: "length(words)" },
    Table { name: "audiences", key: &["permission", "scope", "request"], others: &[], weight: "0" },
    Table { name: "responses", key: &["request"], others: &["content"], weight: "length(content)" },
    Table { name: "fingerprints", key: &["hash", "place"], others: &["request"], weight: "0" },
    Table {
        name: "jobs",
        key: &["position"],
        others: &[
            "id",
            "request",
            "lane",
            "queue",
            "due_at",
            "lease",
            "attempts",
            "first_started_at",
            "payload",
            "credential",
            "party",
        ],
        weight: "length(payload)",
    },
    Table { name: "spending", key: &["budget", "number"], others: &["at", "running_total", "edition"], weight: "0" },
    Table { name: "budgets", key: &["key", "edition"], others: &["per", "record", "owner"], weight: "0" },
    Table {
        name: "files",
        key: &["id"],
        others: &["agent", "unused_since", "uses", "record", "content"],
        weight: "length(content)",
    },
    Table { name: "mailbox", key: &["request", "revision"], others: &["received_at"], weight: "0" },
    Table {
        name: "cards",
        key: &["request", "channel", "occasion", "recipient"],
        others: &["at", "message", "extent", "face"],
        weight: "0",
    },
    Table {
        name: "troubles",
        key: &["channel", "side"],
        others: &["since", "failures", "paused_until", "error"],
        weight: "0",
    },
    Table { name: "accounts", key: &["issuer", "subject"], others: &["email", "record", "due_at"], weight: "0" },
    Table {
        name: "oauth_tokens",
        key: &["id"],
        others: &["version", "holder", "held_until", "encrypted"],
        weight: "0",
    },
    Table { name: "passkeys", key: &["credential"], others: &["email", "counter"], weight: "0" },
    Table { name: "delegations", key: &["id"], others: &["giver", "stand_in", "ends_at", "tell_at"], weight: "0" },
    Table {
        name: "standing",
        key: &["request"],
        others: &["revision", "key", "person", "ends_at", "most"],
        weight: "0",
    },
    Table { name: "standing_uses", key: &["origin", "revision", "number"], others: &["request"], weight: "0" },
    Table { name: "journal", key: &["at", "id"], others: &["record"], weight: "0" },
    Table { name: "calls", key: &["id"], others: &["record"], weight: "0" },
    Table { name: "clients", key: &["id"], others: &["agent", "expires_at", "record"], weight: "0" },
    Table { name: "history", key: &["number"], others: &["record", "items"], weight: "length(items)" },
    Table { name: "history_index", key: &["prefix"], others: &["written_at", "record"], weight: "length(record)" },
    Table { name: "commits", key: &["token"], others: &["number"], weight: "0" },
    Table { name: "submissions", key: &["id"], others: &["at", "answer"], weight: "0" },
    Table { name: "sightings", key: &["request", "person", "revision"], others: &[], weight: "0" },
    Table { name: "attention", key: &["request"], others: &["version", "ends_at"], weight: "0" },
    Table {
        name: "search_words",
        key: &["number"],
        others: &["request", "revision", "words"],
        weight: "length(words)",
    },
    Table { name: "deciders", key: &["name", "request"], others: &[], weight: "0" },
    Table { name: "facets", key: &["permission", "scope", "extra", "kind", "name"], others: &[], weight: "0" },
    Table { name: "indexed", key: &["request"], others: &["version"], weight: "0" },
];

#[cfg(test)]
mod tests {
    use super::*;
    use crate::driver::{Driver, Sqlite, Statement};

    #[tokio::test]
    async fn the_copy_knows_every_column_of_the_schema() {
        let database = Sqlite::in_memory(std::sync::Arc::new(|| 0)).unwrap();
        // Each database builds its own full-text index, from `search_words`.
        let sql = "SELECT t.name || '.' || c.name FROM sqlite_schema t, pragma_table_info(t.name) c
            WHERE t.type = 'table' AND t.name NOT LIKE 'search_index%'";
        let rows = database.read(Statement::new(sql)).await.unwrap();
        let mut stored: Vec<String> = rows.into_iter().map(|mut row| row.next().unwrap()).collect();
        let mut listed: Vec<_> = TABLES
            .iter()
            .flat_map(|t| t.key.iter().chain(t.others).map(|column| format!("{}.{column}", t.name)))
            .collect();
        stored.sort();
        listed.sort();
        assert_eq!(stored, listed);
    }
}
