//! Notices that the database is a copy, or lacks what this process or an earlier one saw in it.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;
use visto_core::Timestamp;

use super::{
    batch::{Cause, Item, digits, request_id},
    marks::{Seen, Testimony},
    memory::{Standing, Turn},
    status::{PLACE, Status},
};
use crate::{
    Error, Result, Store,
    driver::{Kinship, Statement, kinship},
    put_setting,
};

/// After PostgreSQL has restarted, each node that is up gets this long to miss something before any sends.
const HEARING: Duration = Duration::from_secs(1);
const ROUNDS: usize = 5;
pub(super) const IDS_AT_ONCE: usize = 500;

impl Store {
    /// Sets this process's standing, and begins a restoration if the database needs one.
    pub(super) async fn take_stock(&self, turn: &mut Turn) -> Result<Status> {
        // They are read first, so that none is ahead of the status for being younger.
        let mut found = if turn.seen.is_none() { self.history.files.read_all(&self.secret) } else { Vec::new() };
        for _ in 0..ROUNDS {
            let mut status = self.status().await?;
            let is_new_era = turn.seen.as_ref().is_none_or(|seen| seen.era != status.era);
            if is_new_era || self.driver.file().is_some() {
                let unsettle = |_: &Error| self.history.memory.lock().standing = Standing::Unsettled;
                turn.place = self.driver.place().await.inspect_err(unsettle)?;
            }
            if is_new_era {
                // The first may have met a restore that was still under way.
                let era = std::mem::replace(&mut status, self.status().await?).era;
                if era != status.era {
                    continue;
                }
            }
            if let Some(seen) = turn.seen.clone() {
                let pending = || self.history.memory.lock().pending.values().cloned().collect();
                found = vec![Testimony { seen, items: if is_new_era { pending() } else { Vec::new() }, file: None }];
            }
            let Some(cause) = self.cause(turn, &status, &found).await? else {
                return self.believe(turn, &status, found).await.map(|()| status);
            };
            self.history.memory.lock().standing = Standing::Unsettled;
            let latest = found.iter().map(|testimony| testimony.seen.epoch).max().unwrap_or_default();
            match self.begin_epoch(turn, &status, cause, latest).await {
                Ok(()) => tracing::warn!(%cause, "this database appears to have been restored or copied"),
                Err(Error::Conflict(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Err(Error::Unavailable("the database keeps being replaced".into()))
    }

    async fn cause(&self, turn: &Turn, status: &Status, found: &[Testimony]) -> Result<Option<Cause>> {
        if status.is_damaged() || self.is_index_broken(status).await? {
            return Ok(Some(Cause::Altered));
        }
        if status.restored.is_some_and(|time| status.head.is_none() || time != status.epoch()) {
            return Ok(Some(Cause::Declared));
        }
        // Only a node that saw the replica take over knows that it lacks nothing.
        match status.place.as_deref().zip(turn.place.as_deref()).map(|(then, now)| kinship(then, now)) {
            Some(Kinship::Other) => return Ok(Some(Cause::Copied)),
            Some(Kinship::Promoted) if turn.seen.is_none() => return Ok(Some(Cause::Copied)),
            _ => {}
        }
        for testimony in found {
            if self.went_back(testimony, status).await? {
                return Ok(Some(Cause::WentBack));
            }
        }
        Ok(None)
    }

    async fn is_index_broken(&self, status: &Status) -> Result<bool> {
        let suspect = self.history.memory.lock().suspect.take();
        // With no suspect, any key leads through the root.
        match self.indexed_version(status.root(), suspect.as_deref().unwrap_or("fffff")).await {
            Err(Error::Corrupt(_)) => Ok(true),
            found => found.map(|_| false),
        }
    }

    /// A change that is missing within one era was not lost to a restore: its rows were altered, and it still counts.
    pub(super) async fn went_back(&self, Testimony { seen, items, .. }: &Testimony, status: &Status) -> Result<bool> {
        if seen.epoch != status.epoch() {
            return Ok(seen.epoch > status.epoch());
        }
        let has_batch = seen.number == 0
            || (seen.number == status.last.0 && seen.hash == status.last.1)
            || status.head.as_ref().is_some_and(|head| head.previous == seen.hash)
            || self.batch_hash(seen.number).await?.as_ref() == Some(&seen.hash);
        Ok(!has_batch || seen.commits > status.commits || (seen.era != status.era && self.lacks_any(items).await?))
    }

    async fn lacks_any(&self, items: &[Item]) -> Result<bool> {
        for items in items.chunks(IDS_AT_ONCE) {
            let id = |item: &Item| match item {
                Item::Request(digits, ..) => request_id(digits),
                Item::Entry(id, ..) | Item::Person(id, _) | Item::Agent(id, _) | Item::Tenant(id, _) => id.clone(),
            };
            let mut query = Statement::new("SELECT id, version FROM visto.requests WHERE id IN ").heavy();
            query.push_list(items.iter().map(id)).push(" UNION ALL SELECT id, 1 FROM visto.journal WHERE id IN ");
            query.push_list(items.iter().map(id));
            let rows = self.all(query, |mut row| Ok((row.next::<String>()?, row.next::<u32>()?))).await?;
            let stored: BTreeMap<_, _> = rows.iter().map(|(id, version)| (digits(id), *version)).collect();
            if items.iter().filter_map(Item::indexed).any(|(key, version)| stored.get(key) < Some(&version)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn believe(&self, turn: &mut Turn, status: &Status, found: Vec<Testimony>) -> Result<()> {
        if let Some(place) =
            turn.place.clone().filter(|now| status.head.is_some() && status.place.as_ref() != Some(now))
        {
            self.driver.write(vec![put_setting(PLACE, place)]).await?;
        }
        let (seen, is_first) = (status.seen(), turn.seen.is_none());
        let is_new_epoch = turn.seen.as_ref().is_none_or(|then| then.epoch != seen.epoch);
        let files = found.iter().filter_map(|testimony| testimony.file.clone()).collect();
        let found: Vec<_> = found.into_iter().filter(|testimony| testimony.seen.epoch == seen.epoch).collect();
        let has_restarted = self.driver.file().is_none() && found.iter().any(|then| then.seen.era != seen.era);
        {
            let mut memory = self.history.memory.lock();
            if is_new_epoch && !is_first {
                memory.forget();
            }
            found.into_iter().flat_map(|testimony| testimony.items).for_each(|item| memory.add(item));
            memory.age_hints();
            memory.root = status.root();
            memory.standing = match (status.restored, &memory.standing) {
                (Some(time), _) => Standing::Restoring(time),
                (None, _) if has_restarted => Standing::Sound(seen.era.clone(), Instant::now() + HEARING),
                (None, Standing::Sound(_, from)) => Standing::Sound(seen.era.clone(), *from),
                (None, _) => Standing::Sound(seen.era.clone(), Instant::now()),
            };
        }
        let is_news = |then: &Seen| (&then.hash, &then.era) != (&seen.hash, &seen.era);
        if turn.seen.as_ref().is_none_or(is_news) {
            let walked = status.head.as_ref().map(|head| head.walked.clone()).unwrap_or_default();
            if is_new_epoch {
                turn.walked = walked;
            } else {
                turn.walked.requests = walked.requests.max(turn.walked.requests.clone());
                turn.walked.journal = walked.journal.max(turn.walked.journal.clone());
            }
            self.history.mark(&seen, is_first.then_some(files), &self.secret).await;
        }
        turn.seen = Some(seen);
        Ok(())
    }

    /// Puts the mark on disk under a new name, before the process ends.
    pub async fn leave_mark(&self) {
        if let Some(seen) = &self.history.turn.lock().await.seen {
            self.history.mark(seen, Some(Vec::new()), &self.secret).await;
        }
    }

    /// For the operator's word that the database was restored.
    pub async fn begin_restoration(&self) -> Result<()> {
        self.write(vec![put_setting(crate::RESTORED, "declared".into())]).await
    }

    /// Leaves a later restoration, which another node has begun meanwhile.
    pub async fn end_restoration(&self, time: Timestamp) -> Result<()> {
        let end = Statement::new("DELETE FROM visto.settings WHERE name = ?1 AND value = ?2");
        self.write(vec![end.bind(crate::RESTORED).bind(time.0.to_string())]).await
    }
}
