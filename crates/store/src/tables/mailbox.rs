//! What the built-in test mailbox has received. The messages themselves are in the revisions.

use visto_core::{Timestamp, authority::Grant, id::RequestId};

use super::search::push_grants;
use crate::{Result, Store, driver::Statement};

#[derive(Debug, Clone, PartialEq)]
pub struct Received {
    pub request: RequestId,
    pub revision: u32,
    pub at: Timestamp,
}

impl Store {
    /// Keeps one copy of each revision, like any receiver that deduplicates.
    pub async fn receive(&self, request: &RequestId, revision: u32) -> Result<()> {
        let sql = "INSERT INTO visto.mailbox (request, revision, received_at) VALUES (?1, ?2, visto.now_ms()) ON CONFLICT DO NOTHING";
        self.write(vec![Statement::new(sql).bind(request).bind(revision)]).await
    }

    /// What a holder of `grants` may be allowed to see of the arrivals before `after`, newest first.
    pub async fn mailbox(&self, grants: &[Grant], after: Option<&Received>, limit: usize) -> Result<Vec<Received>> {
        let sql = "SELECT m.request, m.revision, m.received_at FROM visto.mailbox m
            WHERE (SELECT 1 FROM visto.requests r WHERE r.id = m.request AND (1 = 1";
        let mut query = Statement::walk(sql.into());
        push_grants(&mut query, grants);
        query.push(") IS TRUE) = 1");
        if let Some(Received { request, revision, at }) = after {
            query.push(" AND (m.received_at, m.request, m.revision) < (").push_value(*at);
            query.push(", ").push_value(request).push(", ").push_value(*revision).push(")");
        }
        query.push(" ORDER BY m.received_at DESC, m.request DESC, m.revision DESC LIMIT ").push_value(limit);
        self.all(query, |mut row| Ok(Received { request: row.next()?, revision: row.next()?, at: row.next()? })).await
    }
}
