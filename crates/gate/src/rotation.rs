//! Replaces the secret key while nodes serve. The database says how far that has come, so it can stop at any point.

use std::time::Duration;

use anyhow::Context;
use futures_util::{StreamExt, stream};
use tokio::time::{Instant, sleep};
use visto_core::{Code, Refusal, id::RequestId, lifecycle::Command, secret::Vintage};
use visto_store::{Move, Reach};

use crate::{
    admin::COMMAND_LINE,
    gate::Gate,
    journal::{EntryKind, recording},
    sweep::AT_ONCE,
};

/// Nodes look at the keys four times a second. These waits only spare them refusals: what is stored is safe without.
const ROLL_CALL: Duration = Duration::from_millis(1500);
const CHANGEOVER: Duration = Duration::from_secs(2);
const LAST_LOOK: Duration = Duration::from_millis(750);

/// What a rotation is about to do.
pub enum Step<'a> {
    Announce,
    ChangeOver,
    Move(&'a Move),
    Retire,
    Tidy,
}

#[derive(serde::Serialize)]
pub struct Rotated {
    pub leaked: bool,
    /// Rows, by this run.
    pub moved: u64,
    /// Rows that did not match their hashes, and were left as they are.
    pub altered: u64,
}

/// For the command line alone.
pub struct Rotation<'a>(pub &'a Gate);

impl Rotation<'_> {
    /// Whether the key has been changed, and [`Self::finish`] has yet to end.
    pub fn is_under_way(&self) -> bool {
        self.0.secret().ring().retiring().is_some()
    }

    pub fn current_key(&self) -> String {
        self.0.store.current_key()
    }

    pub fn has_had(&self, key: &str) -> bool {
        self.0.store.has_had_key(key)
    }

    /// Makes `next`, which is in the key file, the current key. If other nodes' files lack it, it gives those instead.
    pub async fn begin(
        &self,
        next: &str,
        is_leaked: bool,
        mut report: impl FnMut(Step<'_>),
    ) -> anyhow::Result<Vec<String>> {
        let store = &self.0.store;
        let is_leaked = store.announce_key(next, is_leaked).await?;
        report(Step::Announce);
        sleep(ROLL_CALL).await;
        let lacking = store.files_lacking_key().await?;
        if lacking.is_empty() {
            let details = Vec::from_iter(is_leaked.then(|| "leaked".into()));
            let store = recording(self.0, COMMAND_LINE, EntryKind::KeyRotated, "secret_key", details);
            store.switch_key(next, is_leaked).await?;
        }
        Ok(lacking)
    }

    /// Moves all stored data to the current key, and retires the old one.
    pub async fn finish(&self, mut report: impl FnMut(Step<'_>)) -> anyhow::Result<Rotated> {
        let (gate, store) = (self.0, &self.0.store);
        let leaked = gate.secret().ring().retiring().is_some_and(|old| old.is_leaked);
        if store.is_old_key_open().await? {
            report(Step::ChangeOver);
            sleep(CHANGEOVER).await;
        }
        store.close_old_key().await?;

        let (mut walk, mut started) = (store.begin_move().await?, Instant::now());
        while let Some(open) = store.move_page(&mut walk).await? {
            let has_open = !open.is_empty();
            for is_moved in
                stream::iter(open).map(|id| self.move_request(id)).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await
            {
                *(if is_moved? { &mut walk.moved } else { &mut walk.altered }) += 1;
            }
            if has_open {
                store.keep_up(Reach::Own).await?;
            }
            report(Step::Move(&walk));
            // The nodes' own writes get their turn.
            sleep(started.elapsed() / 2).await;
            started = Instant::now();
        }

        if leaked {
            self.clear_people().await?;
        }

        report(Step::Retire);
        // SQLite's files still hold what was encrypted under the old key. A server does this if the command is killed.
        gate.owe_scrub().await?;
        store.retire_old_key().await?;
        report(Step::Tidy);
        tokio::join!(gate.scrub(), sleep(LAST_LOOK)).0?;
        Ok(Rotated { leaked, moved: walk.moved, altered: walk.altered })
    }

    /// Takes the passkeys and the delegations out of people's records. They stopped working when the key changed, but a
    /// row in their index, which takes no key to write, would bring them back.
    async fn clear_people(&self) -> anyhow::Result<()> {
        for listing in self.0.store.listings().await? {
            let person = listing.stored;
            let clear = async {
                for passkey in &person.passkeys {
                    self.0.discard_passkey(person.name(), passkey, COMMAND_LINE, "").await?;
                }
                for delegation in &person.delegations {
                    self.0.end_delegation(person.name(), &delegation.id, COMMAND_LINE).await?;
                }
                Ok::<_, Refusal>(())
            };
            clear.await.with_context(|| {
                format!(
                    "the passkeys and stand-ins of {:?} could not be removed. If that persists, remove this person",
                    person.name()
                )
            })?;
        }
        Ok(())
    }

    /// The core stores it as a new version, so a commit that a frozen node prepared under the old key can never land.
    async fn move_request(&self, id: RequestId) -> anyhow::Result<bool> {
        match self.0.apply(&id, &Command::Tick).await {
            Err(refusal) if refusal.code == Code::Corrupt => Ok(false),
            moved => Ok(moved?.request.vintage == Vintage::Current),
        }
    }
}
