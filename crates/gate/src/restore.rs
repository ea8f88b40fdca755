//! Puts the open requests of a restored database in doubt, before anything else is done with them.

use futures_util::{StreamExt, stream};
use visto_core::{Code, Refusal, id::RequestId, lifecycle::Command, request::State};
use visto_store::Filter;

use crate::{gate::Gate, sweep::AT_ONCE};

#[derive(Default, serde::Serialize)]
pub struct Restored {
    /// Now `unknown`.
    pub unknown: u32,
    /// Waiting, with a warning.
    pub waiting: u32,
}

impl Gate {
    /// For a database that was restored by other means than from a backup of Visto's own.
    pub async fn mark_restored(&self) -> Result<Restored, Refusal> {
        self.store.begin_restoration(self.now().await?).await?;
        Ok(self.finish_restoration().await?.unwrap_or_default())
    }

    /// Does nothing unless the database is marked as restored. The mark goes last, so a crash only means a repeat.
    pub async fn finish_restoration(&self) -> Result<Option<Restored>, Refusal> {
        let Some(backup) = self.store.restoration().await? else { return Ok(None) };
        let mut restored = Restored::default();
        // `unknown` comes first, so that those which become so are not met twice.
        for state in [State::Unknown, State::Sending].into_iter().chain(State::WAITING) {
            let mut filter = Filter { states: vec![state], ..Filter::default() };
            while let Some(ids) = self.next_page(&mut filter).await? {
                let restore = |id: RequestId| async move { self.apply(&id, &Command::Restore(backup)).await };
                for result in stream::iter(ids).map(restore).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
                    // An altered request is never sent anyway.
                    if !result.as_ref().is_err_and(|refusal| refusal.code == Code::Corrupt) {
                        let state = result?.request.state;
                        restored.unknown += u32::from(state == State::Unknown);
                        restored.waiting += u32::from(state.is_waiting());
                    }
                }
            }
        }
        self.store.end_restoration().await?;
        Ok(Some(restored))
    }
}
