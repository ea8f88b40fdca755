//! Figures about all requests and jobs, for monitoring.

use visto_core::{Period, Refusal, Timestamp, request::State};
use visto_store::Wanted;

use crate::gate::Gate;

impl Gate {
    /// Counts no further than `most`.
    pub async fn count_in(&self, state: State, most: usize) -> Result<i64, Refusal> {
        Ok(self.store.count_in(state, most).await?)
    }

    /// Refuses while the database cannot be read, has a key that this node lacks, or has refused a write and still does.
    pub async fn check_is_ready(&self) -> Result<(), Refusal> {
        self.store.follow_keys().await?;
        self.store.check_takes_writes().await.map_err(|error| {
            error.log();
            Refusal::unavailable("The database is refusing writes. Its disk may be full.")
        })
    }

    /// Whether the sweep is behind with any request.
    pub async fn has_overdue(&self) -> Result<bool, Refusal> {
        Ok(!self.store.overdue(1).await?.is_empty())
    }

    /// When any request last changed.
    pub async fn last_change(&self) -> Result<Option<Timestamp>, Refusal> {
        Ok(self.store.latest_changes(Wanted::Pending, 1).await?.first().map(|changed| changed.cursor.changed_at))
    }

    /// Only a node with this installation's key gives the same answer to a challenge.
    pub fn answer_challenge(&self, challenge: &[u8]) -> String {
        self.secret().short_hash("challenge", &[challenge])
    }

    /// For each lane, how long its oldest job has been due.
    pub async fn lags(&self) -> Result<Vec<(String, Period)>, Refusal> {
        Ok(self.store.lags().await?)
    }
}
