//! The one history of all requests, people, agents and journal entries, and how a node notices that it went back.
//!
//! A commit only notes its change, in memory and in the node's [mark](marks), a file outside the database. Behind it,
//! any node appends what it has noted as one batch, and a walk by time finds what a dead node could not append.

mod append;
mod batch;
mod clearance;
mod examine;
mod index;
mod marks;
mod memory;
mod roster;
mod status;
mod walk;
mod witness;

use futures_util::future::BoxFuture;
use visto_core::Timestamp;

pub(crate) use self::{batch::Item, memory::History, status::PLACE};
pub use self::{
    batch::{Cause, Head},
    examine::HistoryFindings,
    marks::MarkFiles,
    walk::Reach,
};
use crate::{Conflict, Error, Result, Store};

/// How often an append is tried while other nodes get in first.
const ROUNDS: usize = 8;

/// What a round of upkeep has left to do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Upkeep {
    /// Set while the open requests have yet to be put in doubt, for the restoration of this time.
    pub restoration: Option<Timestamp>,
    pub is_behind: bool,
}

impl Store {
    /// Notices a restore, and appends what has changed. Until its first call, a store neither guards nor marks.
    pub fn keep_up(&self, reach: Reach) -> BoxFuture<'_, Result<Upkeep>> {
        Box::pin(async move {
            self.recent.forget_old();
            let mut turn = self.history.turn.lock().await;
            let mut status = self.take_stock(&mut turn).await?;
            let is_behind = self.walk(&mut turn, &status, reach).await?;
            let mut conflicts = 0;
            while conflicts < ROUNDS {
                match self.append_pending(&mut turn, &status).await {
                    Ok(false) => return Ok(Upkeep { restoration: status.restored, is_behind }),
                    Ok(true) => {}
                    Err(Error::Conflict(Conflict::Row | Conflict::Era)) => conflicts += 1,
                    Err(error) => return Err(error),
                }
                status = self.take_stock(&mut turn).await?;
            }
            Ok(Upkeep { restoration: status.restored, is_behind: true })
        })
    }

    /// As much of [`Self::keep_up`] as notices a restore. It writes nothing otherwise, so a full disk does not stop it.
    pub async fn restoration(&self) -> Result<Option<Timestamp>> {
        Ok(self.take_stock(&mut *self.history.turn.lock().await).await?.restored)
    }

    /// Ends when a call has met something that [`Self::keep_up`] should look at now.
    pub async fn upkeep_wanted(&self) {
        self.history.wanted.notified().await;
    }

    /// Says that a task calls [`Self::keep_up`] from now on, so that no writer has to.
    pub fn leave_upkeep_to_task(&self) {
        self.history.memory.lock().has_keeper = true;
    }

    pub(crate) fn has_keeper(&self) -> bool {
        self.history.memory.lock().has_keeper
    }

    /// The newest batch, if there is one.
    pub async fn history_head(&self) -> Result<Option<Head>> {
        let status = self.status().await?;
        if status.is_damaged() {
            return Err(Error::Corrupt("the history was altered".into()));
        }
        Ok(status.head)
    }
}
