//! The record of who changed which person, agent or token.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use visto_core::Timestamp;

use crate::{Result, Store, driver::Statement};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub by: String,
    #[serde(rename = "deed")]
    pub kind: String,
    pub subject: String,
    pub details: Vec<String>,
}

impl Store {
    /// This store, for one write that commits together with `entry` or not at all.
    pub fn recording(&self, entry: &Entry) -> Self {
        let insert = Statement::new("INSERT INTO visto.journal (at, id, record) VALUES (visto.now_ms(), ?1, ?2)");
        let insert = insert.bind(&*entry.id).bind(self.secret.to_record("journal entry", entry));
        Self { entry: Some(Arc::new(insert)), ..self.clone() }
    }

    /// Newest first, from before the entry with the id `before` if given.
    pub async fn journal(&self, before: Option<&str>, limit: usize) -> Result<Vec<(Timestamp, Entry)>> {
        let mut query = Statement::new("SELECT at, record FROM visto.journal").heavy();
        if let Some(id) = before {
            query.push(" WHERE (at, id) < (SELECT at, id FROM visto.journal WHERE id = ").push_value(id).push(")");
        }
        query.push(" ORDER BY at DESC, id DESC LIMIT ").push_value(limit);
        self.all(query, |mut row| Ok((row.next()?, self.read_record("journal entry", &row.next::<Vec<u8>>()?)?))).await
    }
}
