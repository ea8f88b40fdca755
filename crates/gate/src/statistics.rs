//! Figures about all requests and jobs, for monitoring.

use visto_core::{Period, Refusal, request::State};

use crate::gate::Gate;

impl Gate {
    /// Counts no further than `most`.
    pub async fn count_in(&self, state: State, most: usize) -> Result<i64, Refusal> {
        Ok(self.store.count_in(state, most).await?)
    }

    /// Whether the sweep is behind with any request.
    pub async fn has_overdue(&self) -> Result<bool, Refusal> {
        Ok(!self.store.overdue(1).await?.is_empty())
    }

    /// For each lane, how long its oldest job has been due.
    pub async fn lags(&self) -> Result<Vec<(String, Period)>, Refusal> {
        Ok(self.store.lags().await?)
    }
}
