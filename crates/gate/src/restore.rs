//! Puts the open requests of a restored database in doubt, before anything else is done with them.

use futures_util::{StreamExt, stream};
use visto_core::{Code, Refusal, Timestamp, id::RequestId, lifecycle::Command, request::State};
use visto_store::{Error, Filter, Reach};

use crate::{gate::Gate, sweep::AT_ONCE};

#[derive(Default, serde::Serialize)]
pub struct Restored {
    /// Now `unknown`.
    pub unknown: u32,
    /// Waiting, with a warning.
    pub waiting: u32,
}

impl Gate {
    /// For a restore that the gate cannot notice by itself.
    pub async fn mark_restored(&self) -> Result<Restored, Refusal> {
        self.store.begin_restoration().await?;
        Ok(self.take_up().await?.unwrap_or_default())
    }

    /// Comes before a process changes anything. It looks whether the database was restored, and deals with that.
    pub async fn take_up(&self) -> Result<Option<Restored>, Refusal> {
        let _ = self.store.keep_up(Reach::All).await.inspect_err(Error::log);
        let Some(time) = self.store.restoration().await? else { return Ok(None) };
        self.finish_restoration(time).await.map(Some)
    }

    /// The database stops being marked as restored last, so a crash only means a repeat.
    pub(crate) async fn finish_restoration(&self, backup: Timestamp) -> Result<Restored, Refusal> {
        let mut restored = Restored::default();
        let origins = self.store.standing_origins(None).await?;
        let command = self.command_for_listed(backup).await?;
        for origin in origins {
            self.apply_unless_altered(&origin, &command).await?;
        }
        // `unknown` comes first, so that those which become so are not met twice.
        for state in [State::Unknown, State::Sending].into_iter().chain(State::WAITING) {
            let mut filter = Filter { states: vec![state], ..Filter::default() };
            while let Some(ids) = self.next_page(&mut filter).await? {
                let command = &self.command_for_listed(backup).await?;
                let restore = |id: RequestId| async move { self.apply(&id, command).await };
                for result in stream::iter(ids).map(restore).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
                    // An altered request is never sent anyway.
                    if !result.as_ref().is_err_and(|refusal| refusal.code == Code::Corrupt) {
                        let request = result?.request;
                        let is_in_doubt = request.has_taken_in_restore(backup);
                        restored.unknown += u32::from(is_in_doubt && request.state == State::Unknown);
                        restored.waiting += u32::from(is_in_doubt && request.state.is_waiting());
                    }
                }
                self.store.keep_up(Reach::Own).await?;
            }
        }
        self.store.end_restoration(backup).await?;
        self.store.keep_up(Reach::Own).await?;
        let Restored { unknown, waiting } = restored;
        tracing::warn!(unknown, waiting, "this database is a restored backup, so its open requests are in doubt");
        Ok(restored)
    }

    /// For requests that have just been listed. If another process has finished the restoration by now, they may be
    /// newer than the backup, and are only counted.
    async fn command_for_listed(&self, backup: Timestamp) -> Result<Command, Refusal> {
        let is_under_way = self.store.restoration().await? == Some(backup);
        Ok(if is_under_way { Command::Restore(backup) } else { Command::Tick })
    }
}
