//! What the history asks of each read and each commit of a request. As a rule, all of it is answered from memory.

use tokio::time::Instant;
use visto_core::{
    id::RequestId,
    request::{Request, State},
};

use super::{
    batch::{Item, digits},
    memory::Standing,
    walk::Reach,
};
use crate::{Conflict, Error, Result, Store, driver::Statement};

fn in_doubt() -> Error {
    Error::Unavailable("it was restored or replaced, and Visto has not finished checking its open requests".into())
}

impl Store {
    /// Lets a process that never keeps the history up, such as an export, consult it.
    pub(crate) async fn find_root(&self) -> Result<()> {
        let status = self.status().await?;
        self.history.memory.lock().root = status.root().filter(|_| !status.is_damaged());
        Ok(())
    }

    /// The newest version that the request is known to have had. A row that is read afterwards must not be older.
    pub(crate) async fn known_version(&self, id: &RequestId) -> Result<u32> {
        let key = digits(id.as_str());
        let (root, recent) = {
            let memory = self.history.memory.lock();
            (memory.root, memory.recent_version(key))
        };
        Ok(recent.max(self.version_or_alarm(root, key).await?))
    }

    /// `known` was looked up at `asked`, and does not count if a restore has been noticed since.
    pub(crate) async fn check_is_current(&self, request: &Request, known: u32, asked: Instant) -> Result<()> {
        // The answer to its commit may have been lost, and a repeated claim goes ahead on this read alone.
        if request.version > known && request.state == State::Sending && !request.is_sent_by_gate() {
            return self.note_change(request);
        }
        if request.version >= known {
            return Ok(());
        }
        let standing = self.history.memory.lock().standing.clone();
        let is_whole_database = match standing {
            Standing::Sound(era, _) => self.status().await?.era != era,
            standing => standing == Standing::Unsettled,
        };
        if is_whole_database || self.was_restored_since(asked) {
            self.history.wanted.notify_one();
            return Err(in_doubt());
        }
        Err(Error::Corrupt(format!("the stored request {} was put back to an earlier state", request.id)))
    }

    /// The guard that a commit needs if it leads to `request`. In a restored database, no attempt may begin, and no
    /// approval expire that may well have been sent.
    pub(crate) async fn clearance(&self, request: &Request) -> Result<Option<Statement>> {
        let standing = self.history.memory.lock().standing.clone();
        match standing {
            Standing::Sound(era, from) if matches!(request.state, State::Sending | State::Expired) => {
                if from > Instant::now() {
                    tokio::time::sleep_until(from).await;
                }
                let sql = "SELECT 1 WHERE (SELECT era FROM visto.era) = ?1
                    AND NOT EXISTS (SELECT 1 FROM visto.settings WHERE name = 'restored')";
                Ok(Some(Statement::shared(sql).bind(era).or(Conflict::Era)))
            }
            Standing::Sound(..) | Standing::Unchecked => Ok(None),
            Standing::Restoring(time) if request.has_taken_in_restore(time) && request.state != State::Sending => {
                Ok(None)
            }
            Standing::Restoring(_) | Standing::Unsettled => Err(in_doubt()),
        }
    }

    /// Follows a request's commit. Nothing may leave that the mark does not know of.
    pub(crate) fn note_commit(&self, request: &Request, committed: Result<()>) -> Result<()> {
        if committed == Err(Error::Conflict(Conflict::Era)) {
            self.history.wanted.notify_one();
        }
        committed.and_then(|()| self.note_change(request))
    }

    fn note_change(&self, request: &Request) -> Result<()> {
        match self.history.note(Item::request(request), self.driver.commits(), &self.secret) {
            Err(error) if request.state == State::Sending => {
                Err(Error::Unavailable(format!("cannot write this node's mark: {error}")))
            }
            _ => Ok(()),
        }
    }

    /// Follows a journal entry's commit. A command appends it at once, as no task of its own will.
    pub(crate) async fn note_entry(&self, entry: Item) {
        let _ = self.history.note(entry, self.driver.commits(), &self.secret);
        let is_command = {
            let memory = self.history.memory.lock();
            !memory.has_keeper && memory.standing != Standing::Unchecked
        };
        if is_command {
            let _ = self.keep_up(Reach::Own).await.inspect_err(Error::log);
        }
    }

    /// If so, a version that was read by then may since have come to name another state.
    pub fn was_restored_since(&self, moment: Instant) -> bool {
        self.history.memory.lock().forgotten_at.is_some_and(|at| at >= moment)
    }

    /// Takes other nodes' word for the versions that they have committed, until the history has them.
    pub fn hear_of(&self, changes: &[(RequestId, u32)]) {
        let mut memory = self.history.memory.lock();
        changes.iter().for_each(|(id, version)| memory.hear(digits(id.as_str()), *version));
    }
}
