//! What the gate keeps beside the requests in which administrators' changes wait.

use visto_core::{Period, authority::Scope, id::RequestId, widening::WAITS};

use crate::{Conflict, Result, Store, driver::Statement};

/// Settings are stored just before their request is.
const UNCLAIMED: Period = Period::minutes(1);

pub(crate) fn drop_unneeded_settings() -> Statement {
    let sql = "DELETE FROM visto.held_settings WHERE at <= (SELECT visto.now_ms()) - ?1 AND NOT EXISTS (
        SELECT 1 FROM visto.requests r WHERE r.id = held_settings.request
            AND r.state IN ('pending', 'approved', 'sending', 'unknown'))";
    Statement::new(sql).bind(UNCLAIMED.0)
}

/// Long after the approval could last have been used.
pub(crate) fn drop_old_marks() -> Statement {
    Statement::new("DELETE FROM visto.spent_approvals WHERE at <= (SELECT visto.now_ms()) - ?1").bind(4 * WAITS.0)
}

impl Store {
    /// This store, for a write that conflicts if another with this mark has been made.
    pub fn spending(mut self, mark: &str) -> Self {
        let sql = "INSERT INTO visto.spent_approvals (id, at) VALUES (?1, visto.now_ms()) ON CONFLICT DO NOTHING";
        self.guards.push(Statement::new(sql).bind(mark).or(Conflict::Spent));
        self
    }

    pub async fn is_spent(&self, mark: &str) -> Result<bool> {
        Ok(self.first(Statement::new("SELECT 1 FROM visto.spent_approvals WHERE id = ?1").bind(mark)).await?.is_some())
    }

    /// Writes nothing but its guards and its entry in the journal.
    pub async fn record(&self) -> Result<()> {
        self.write(Vec::new()).await
    }

    pub async fn hold_settings(&self, request: &RequestId, scope: &Scope, encrypted: String) -> Result<()> {
        let sql = "INSERT INTO visto.held_settings (request, scope, at, settings) VALUES (?1, ?2, visto.now_ms(), ?3)";
        self.write(vec![Statement::new(sql).bind(request).bind(scope.as_str()).bind(encrypted)]).await
    }

    pub async fn held_settings(&self, request: &RequestId) -> Result<Option<String>> {
        let query = Statement::new("SELECT settings FROM visto.held_settings WHERE request = ?1").bind(request);
        self.first(query).await?.map(|mut row| row.next()).transpose()
    }

    pub async fn drop_held_settings(&self, request: &RequestId) -> Result<()> {
        self.write(vec![Statement::new("DELETE FROM visto.held_settings WHERE request = ?1").bind(request)]).await
    }

    pub async fn drop_settings_held_for(&self, scope: &Scope) -> Result<()> {
        self.write(vec![Statement::new("DELETE FROM visto.held_settings WHERE scope = ?1").bind(scope.as_str())]).await
    }
}
