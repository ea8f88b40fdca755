//! The job under which a tenant's channels listen for presses. It exists only while one may come.
//!
//! Its `first_started_at` is the time until which it goes on at the least.

use visto_core::{
    Period,
    change::{Lane, Lease},
    id::RequestId,
};

use crate::{Result, Store, driver::Statement};

impl Store {
    /// Adds the lane's one job, or has it go on, for `period` at the least.
    pub async fn keep_listening(&self, lane: &Lane, period: Period) -> Result<()> {
        let sql = "INSERT INTO visto.jobs AS j (id, request, lane, due_at, attempts, first_started_at)
                   VALUES (?1, ?2, ?1, visto.now_ms(), 0, visto.now_ms() + ?3)
                   ON CONFLICT (id) DO UPDATE SET first_started_at = excluded.first_started_at
                   WHERE j.first_started_at < excluded.first_started_at";
        self.write(vec![Statement::new(sql).bind(lane.to_string()).bind(&RequestId::new(0)).bind(period.0)]).await
    }

    /// Whether the job's time has yet to run out, or any of the channels has a card with buttons. There must be one.
    pub async fn expects_presses(&self, job: &str, channels: &[&str]) -> Result<bool> {
        let sql = "SELECT 1 WHERE EXISTS (SELECT 1 FROM visto.jobs WHERE id = ?1 AND first_started_at > visto.now_ms())
                   OR EXISTS (SELECT 1 FROM visto.cards c WHERE substr(c.face, 1, 7) IN ('pending', 'approve', 'retryin')
                   AND (SELECT state FROM visto.requests WHERE id = c.request) IN ('pending', 'approved', 'sending')
                   AND c.channel IN ";
        let mut query = Statement::new(sql).bind(job).heavy();
        query.push_list(channels.iter().copied()).push(")");
        Ok(self.first(query).await?.is_some())
    }

    /// Ends the job, unless it has just been asked to go on.
    pub async fn stop_listening(&self, lease: &Lease) -> Result<()> {
        let sql = "DELETE FROM visto.jobs WHERE id = ?1 AND lease = ?2 AND first_started_at <= visto.now_ms()";
        self.write(vec![Statement::new(sql).bind(&*lease.job).bind(lease.token.as_str())]).await
    }
}
