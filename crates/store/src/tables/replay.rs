//! Finds the requests that a replay reads, oldest first. Each comes with its size in bytes.

use visto_core::id::RequestId;

use crate::{Result, Store, driver::Statement};

impl Store {
    pub async fn count_between(&self, after: &RequestId, before: &RequestId) -> Result<i64> {
        let sql = "SELECT count(*) FROM visto.requests WHERE id > ?1 AND id < ?2";
        self.one(Statement::new(sql).bind(after).bind(before).heavy()).await?.next()
    }

    pub async fn ids_between(
        &self,
        after: &RequestId,
        before: &RequestId,
        most: usize,
    ) -> Result<Vec<(RequestId, u32)>> {
        let sql = "SELECT id, size FROM visto.requests WHERE id > ?1 AND id < ?2 ORDER BY id LIMIT ?3";
        let query = Statement::walk(sql.into()).bind(after).bind(before).bind(most);
        self.all(query, |mut row| Ok((row.next()?, row.next()?))).await
    }

    /// Of all time: those of the action that a person may have rejected, edited or sent back.
    pub async fn maybe_refused(&self, action: &str, most: usize) -> Result<Vec<(RequestId, u32)>> {
        let sql = "SELECT id, size FROM visto.requests
            WHERE action = ?1 AND (revision > 1 OR state = 'rejected' OR state = 'changes_requested'
                OR state = 'expired' OR state = 'withdrawn')
            ORDER BY action, id LIMIT ?2";
        self.all(Statement::walk(sql.into()).bind(action).bind(most), |mut row| Ok((row.next()?, row.next()?))).await
    }
}
