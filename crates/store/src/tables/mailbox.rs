//! What the built-in test mailbox has received. The messages themselves are in the revisions.

use visto_core::{Timestamp, id::RequestId};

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

    /// Newest first.
    pub async fn mailbox(&self, limit: usize) -> Result<Vec<Received>> {
        let sql = "SELECT request, revision, received_at FROM visto.mailbox ORDER BY received_at DESC LIMIT ?1";
        self.all(Statement::new(sql).bind(limit), |mut row| {
            Ok(Received { request: row.next()?, revision: row.next()?, at: row.next()? })
        })
        .await
    }
}
