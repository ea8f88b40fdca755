//! The pauses in force: one keyed record, and its edition in a row of its own.
//!
//! Each read of a request brings the edition along, and a commit that a pause could concern is guarded by it. The record
//! is read only when the edition has changed, so heeding pauses takes no round trip.

use std::{collections::BTreeSet, sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use visto_core::{
    Timestamp,
    event::Actor,
    id::PauseId,
    pause::{Cover, Outgoing, Pause, Pauses},
    request::Request,
};

use super::journal::Entry;
use crate::{Conflict, Error, Result, Store, driver::Statement, put_setting};

const PURPOSE: &str = "pauses";
const LONGEST_WRITE: Duration = Duration::from_secs(10);

/// An expression for the edition.
macro_rules! pause_edition {
    () => {
        "coalesce((SELECT value FROM visto.settings WHERE name = 'pause edition'), '')"
    };
}
pub(super) use pause_edition;

pub(super) fn guard(edition: &str) -> Statement {
    Statement::shared(concat!("SELECT 1 WHERE ", pause_edition!(), " = ?1")).bind(edition).or(Conflict::Pauses)
}

/// There is no telling what an altered record held, so it holds everything until someone resumes.
fn in_place_of_altered(edition: String) -> Pauses {
    let (Actor(by_type, by), reason) = (Actor::gate(), Some("The stored pauses were altered.".into()));
    let pause = Pause {
        id: PauseId::new(0),
        cover: Cover::default(),
        reason,
        by,
        by_type,
        by_tenant: false,
        at: Timestamp::default(),
    };
    Pauses { edition, all: vec![pause] }
}

impl Store {
    /// As this process last read them.
    pub fn known_pauses(&self) -> Arc<Pauses> {
        self.pauses.read().clone()
    }

    /// Tells at any later moment whether this process has heard of a pause that covers the request.
    pub fn pause_watch(&self, request: &Request) -> impl Fn() -> bool + Clone + Send + Sync + use<> {
        let (known, Outgoing { agent, action, destination, scope }) = (self.pauses.clone(), request.outgoing());
        let names = Arc::new((agent.to_owned(), action.to_owned(), destination.map(String::from), scope.cloned()));
        move || {
            let (agent, action, destination, scope) = &*names;
            let outgoing = Outgoing { agent, action, destination: destination.as_deref(), scope: scope.as_ref() };
            known.read().covering(outgoing).next().is_some()
        }
    }

    /// As they are now.
    pub async fn pauses(&self) -> Result<Arc<Pauses>> {
        Ok(self.pauses_to_apply().await?.0)
    }

    /// The same, and whether some requests may not yet have them on record.
    pub async fn pauses_to_apply(&self) -> Result<(Arc<Pauses>, bool)> {
        let sql = concat!(
            "SELECT ",
            pause_edition!(),
            ", coalesce((SELECT value FROM visto.settings WHERE name = 'pause edition applied'), '')"
        );
        let mut row = self.one(Statement::new(sql)).await?;
        let (pauses, applied) = (self.pauses_since(&row.next::<String>()?).await?, row.next::<String>()?);
        let is_new = pauses.edition != applied;
        Ok((pauses, is_new))
    }

    pub async fn note_pauses_applied(&self, pauses: &Pauses) -> Result<()> {
        self.write(vec![put_setting("pause edition applied", pauses.edition.clone())]).await
    }

    /// Those of an edition that has just been read, or later ones.
    pub(super) async fn pauses_since(&self, edition: &str) -> Result<Arc<Pauses>> {
        let known = self.known_pauses();
        if known.edition == edition {
            return Ok(known);
        }
        let pauses = Arc::new(self.read_pauses().await?);
        *self.pauses.write() = pauses.clone();
        Ok(pauses)
    }

    fn read_pauses(&self) -> BoxFuture<'_, Result<Pauses>> {
        Box::pin(async move {
            let sql =
                concat!("SELECT ", pause_edition!(), ", (SELECT value FROM visto.settings WHERE name = 'pauses')");
            let (edition, record): (String, Option<String>) = loop {
                let retired = self.secret.ring().retired();
                let mut row = self.one(Statement::new(sql)).await?;
                // Whoever knows an edition must know the keys that go with it.
                self.follow_keys().await?;
                // Otherwise the record may be under a key that has been retired since.
                if self.secret.ring().retired() == retired {
                    break (row.next()?, row.next()?);
                }
            };
            let pauses = match record {
                Some(record) => self.secret.read_record(PURPOSE, record.as_bytes()),
                None => Some(Pauses::default()),
            };
            Ok(match pauses.filter(|pauses| pauses.edition == edition.trim_end_matches('+')) {
                Some(pauses) => Pauses { edition, ..pauses },
                None => in_place_of_altered(edition),
            })
        })
    }

    /// Joins a change of keys. No process then reads a request, or leaves one waiting, before it has followed that.
    pub(crate) fn renew_pause_edition() -> Statement {
        Statement::new(
            "INSERT INTO visto.settings AS s (name, value) VALUES ('pause edition', '+')
             ON CONFLICT (name) DO UPDATE SET value = s.value || '+'",
        )
    }

    /// Conflicts if they are no longer as `old`.
    pub async fn replace_pauses(&self, old: &Pauses, new: &Pauses) -> Result<()> {
        let sql = "INSERT INTO visto.settings AS s (name, value) VALUES ('pause edition', ?1)
            ON CONFLICT (name) DO UPDATE SET value = ?1 WHERE s.value = ?2";
        let edition = Statement::new(sql).bind(&*new.edition).bind(&*old.edition).or(Conflict::Row);
        let record = String::from_utf8_lossy(&self.secret.to_record(PURPOSE, new)).into_owned();
        self.write(vec![edition, put_setting("pauses", record)]).await
    }

    /// Waits for the writes that are under way. On PostgreSQL their guards see the database as it was when they began.
    pub async fn await_earlier_writes(&self) -> Result<()> {
        let (now, started) = (self.now().await?, tokio::time::Instant::now());
        while self.driver.settled().await? <= now {
            if started.elapsed() > LONGEST_WRITE {
                return Err(Error::Unavailable("an earlier write has not ended".into()));
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Ok(())
    }

    /// How many approved requests are on record as held, among up to `most`.
    pub async fn count_held(&self, most: usize) -> Result<i64> {
        let sql = r#"SELECT count(*) FROM (SELECT record FROM visto.requests WHERE state IN ('approved', 'sending') LIMIT ?1) r
            WHERE record LIKE '%"held":{"id":"pause_%'"#;
        self.one(Statement::walk(sql.into()).bind(most)).await?.next()
    }

    /// Whether the stored pauses are other than those that the journal leaves in force.
    pub(super) async fn pauses_were_altered(&self) -> Result<bool> {
        let sql = r#"SELECT id, record FROM visto.journal WHERE record LIKE '%"paused"%' OR record LIKE '%"resumed"%'"#;
        let stored = self.read_pauses().await?;
        let entries = self.all(Statement::new(sql).heavy(), |mut row| Ok(self.keyed::<Entry>(&mut row).ok())).await?;
        let ids = |kind: &str| -> BTreeSet<_> {
            let of_kind = entries.iter().flatten().filter(|entry| entry.kind == kind);
            of_kind.filter_map(|entry| entry.details.first().map(String::as_str)).collect()
        };
        let in_force: BTreeSet<_> = stored.all.iter().map(|pause| pause.id.as_str()).collect();
        // The two reads are no snapshot.
        Ok(in_force != &ids("paused") - &ids("resumed") && self.read_pauses().await? == stored)
    }
}
