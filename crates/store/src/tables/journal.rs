//! The record of who changed which person, agent or token.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use visto_core::{Timestamp, authority::Scope, json};

use super::keyed::{Keyed, containing};
use crate::{Result, Store, driver::Statement, history::Item};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub by: String,
    #[serde(rename = "deed")]
    pub kind: String,
    /// A person's address or an agent's name.
    pub subject: String,
    /// The subject's name on record, where that is more than the address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject_on_record: Option<String>,
    pub details: Vec<String>,
    /// Where it took effect, for the administrators of tenants.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<Scope>,
}

impl Keyed for Entry {
    const PURPOSE: &str = "journal entry";
    const TABLE: &str = "journal";
    const COLUMNS: &[&str] = &["id"];

    fn columns(&self) -> Vec<&str> {
        vec![&self.id]
    }
}

impl Store {
    /// This store, for one write that commits together with `entry` or not at all.
    pub fn recording(&self, entry: &Entry) -> Self {
        let insert = Statement::new("INSERT INTO visto.journal (at, id, record) VALUES (visto.now_ms(), ?1, ?2)");
        let record = self.secret.to_record("journal entry", entry);
        let item = Item::entry(&entry.id, &entry.subject, &record, &self.secret);
        Self { entry: Some(Arc::new((insert.bind(&*entry.id).bind(record), item))), ..self.clone() }
    }

    /// The time now, and that of the last entry.
    pub async fn journal_end(&self) -> Result<(Timestamp, Timestamp)> {
        let sql = "SELECT visto.now_ms(), coalesce((SELECT max(at) FROM visto.journal), 0)";
        let mut row = self.one(Statement::new(sql)).await?;
        Ok((row.next()?, row.next()?))
    }

    /// Newest first, from before the entry with the id `before` if given. Scopes in `about` leave out most entries
    /// that name none of them, and no entry that does.
    pub async fn journal(
        &self,
        before: Option<&str>,
        about: &[Scope],
        limit: usize,
    ) -> Result<Vec<(Timestamp, Entry)>> {
        let mut query = Statement::new("SELECT at, id, record FROM visto.journal WHERE (").heavy();
        for scope in about {
            let quoted = json::to_bytes(scope);
            let start = String::from_utf8_lossy(quoted.strip_suffix(b"\"").unwrap_or(&quoted));
            query.push("record LIKE ").push_value(containing(&start)).push(" OR ");
        }
        query.push(if about.is_empty() { "TRUE)" } else { "FALSE)" });
        if let Some(id) = before {
            query.push(" AND (at, id) < (SELECT at, id FROM visto.journal WHERE id = ").push_value(id).push(")");
        }
        query.push(" ORDER BY at DESC, id DESC LIMIT ").push_value(limit);
        self.all(query, |mut row| Ok((row.next()?, self.keyed(&mut row)?))).await
    }

    /// The entries about everyone who has had this address, oldest first.
    pub async fn journal_of(&self, email: &str) -> Result<Vec<Entry>> {
        let sql = "SELECT id, record FROM visto.journal WHERE record LIKE ?1 ORDER BY at, id";
        let query = Statement::new(sql).bind(containing(&format!(r#""subject":"{email}""#))).heavy();
        let entries: Vec<Entry> = self.all(query, |mut row| self.keyed(&mut row)).await?;
        Ok(entries.into_iter().filter(|entry| entry.subject == email).collect())
    }

    /// The entries from `since` on whose kind or subject is `word`, oldest first.
    pub async fn entries_with(&self, word: &str, since: Timestamp) -> Result<Vec<(Timestamp, Entry)>> {
        let sql = "SELECT at, id, record FROM visto.journal WHERE at >= ?1 AND record LIKE ?2 ORDER BY at, id";
        let pattern = containing(&String::from_utf8_lossy(&json::to_bytes(&word)));
        let query = Statement::new(sql).bind(since).bind(pattern).heavy();
        let mut entries: Vec<(_, Entry)> = self.all(query, |mut row| Ok((row.next()?, self.keyed(&mut row)?))).await?;
        entries.retain(|(_, entry)| entry.kind == word || entry.subject == word);
        Ok(entries)
    }

    /// How many people who had this address were removed. An entry that cannot be believed counts, to be safe.
    pub async fn removals_of(&self, email: &str) -> Result<u32> {
        let sql = r#"SELECT id, record FROM visto.journal WHERE record LIKE '%"person_removed"%'"#;
        let is_theirs = |entry: Entry| entry.kind == "person_removed" && entry.subject == email;
        let counts = self.all(Statement::new(sql).heavy(), |mut row| Ok(self.keyed(&mut row).map_or(true, is_theirs)));
        Ok(counts.await?.into_iter().map(u32::from).sum())
    }
}
