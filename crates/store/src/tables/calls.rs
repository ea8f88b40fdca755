//! The calls that passed through with no approval.

use serde::{Deserialize, Serialize};
use visto_core::{Timestamp, authority::Scope};

use super::keyed::Keyed;
use crate::{Result, Store, driver::Statement};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub at: Timestamp,
    /// Its name.
    pub agent: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client: Option<String>,
    pub tool: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
}

impl Keyed for Call {
    const PURPOSE: &str = "call";
    const TABLE: &str = "calls";
    const COLUMNS: &[&str] = &["id"];

    fn columns(&self) -> Vec<&str> {
        vec![&self.id]
    }
}

impl Store {
    pub async fn add_call(&self, call: &Call) -> Result<()> {
        let insert = Statement::new("INSERT INTO visto.calls (id, record) VALUES (?1, ?2)").bind(&*call.id);
        self.write(vec![insert.bind(self.secret.to_record(Call::PURPOSE, call))]).await
    }

    /// Newest first, from before the one with the id `before` if given.
    pub async fn calls(&self, before: Option<&str>, limit: usize) -> Result<Vec<Call>> {
        let mut query = Statement::new("SELECT id, record FROM visto.calls").heavy();
        if let Some(id) = before {
            query.push(" WHERE id < ").push_value(id);
        }
        query.push(" ORDER BY id DESC LIMIT ").push_value(limit);
        self.all(query, |mut row| self.keyed(&mut row)).await
    }
}
