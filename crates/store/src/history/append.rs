//! Appends a batch. Its number must be free, so nodes take turns without a lock.

use visto_core::{Timestamp, json, secret::sha256};

use super::{
    batch::{Cause, HEAD, Head, Item, Walked},
    marks::Seen,
    memory::Turn,
    status::{PLACE, Status},
};
use crate::{Conflict, Error, RESTORED, Result, Store, driver::Statement, put_setting};

/// Few enough that SQLite's writers hardly wait for the batch.
const MOST_ITEMS: usize = 2048;

impl Store {
    /// Gives whether it had to leave some for another batch.
    pub(super) async fn append_pending(&self, turn: &mut Turn, status: &Status) -> Result<bool> {
        let (taken, has_more): (Vec<_>, _) = {
            let pending = &self.history.memory.lock().pending;
            (pending.values().take(MOST_ITEMS).cloned().collect(), pending.len() > MOST_ITEMS)
        };
        let mut items = Vec::new();
        for item in &taken {
            let Some((key, version)) = item.indexed() else { continue };
            if self.version_or_alarm(status.root(), key).await? < version {
                items.push(item.clone());
            }
        }
        let mut seen = None;
        if !items.is_empty() {
            items.extend(self.subjects_of(&items, status.head.is_none()).await?);
            let mut head = next_head(status);
            if !has_more {
                head.walked = turn.walked.clone();
            }
            seen = Some(self.append(turn, status, head, &items).await?);
        }
        {
            let mut memory = self.history.memory.lock();
            for (key, version) in taken.iter().filter_map(Item::indexed) {
                if memory.pending_version(key) <= version {
                    memory.pending.remove(key);
                }
            }
        }
        if let Some(seen) = seen {
            let seen = turn.seen.insert(seen);
            // The mark lists all that is pending, so rewriting it for each batch of a backlog takes quadratic time.
            if !has_more {
                self.history.mark(seen, None, &self.secret).await;
            }
        }
        Ok(has_more)
    }

    /// For its keyed hash alone, which then vouches for the whole history.
    pub(crate) async fn append_empty_batch(&self) -> Result<()> {
        let mut turn = self.history.turn.lock().await;
        loop {
            let status = self.take_stock(&mut turn).await?;
            let items = self.subjects_of(&[], status.head.is_none()).await?;
            match self.append(&turn, &status, next_head(&status), &items).await {
                Err(Error::Conflict(Conflict::Row | Conflict::Era)) => {}
                appended => return appended.map(drop),
            }
        }
    }

    /// Begins an epoch later than `after`, and marks the database as restored.
    pub(super) async fn begin_epoch(&self, turn: &Turn, status: &Status, cause: Cause, after: Timestamp) -> Result<()> {
        let head = next_head(status);
        let at = head.at.max(Timestamp(after.0 + 1));
        // An index that was altered is built anew, from a walk through all that is stored.
        let walked = if cause == Cause::Altered { Walked::default() } else { head.walked.clone() };
        let head = Head { at, epoch: at, cause: Some(cause), walked, ..head };
        self.history.memory.lock().nodes.clear();
        let items = self.subjects_of(&[], status.last.0 == 0).await?;
        self.append(turn, status, head, &items).await.map(drop)
    }

    /// Leaves a broken index to the next round of upkeep, which puts all that is open in doubt.
    pub(super) async fn version_or_alarm(&self, root: Option<i64>, key: &str) -> Result<u32> {
        self.indexed_version(root, key).await.map_err(|error| match error {
            Error::Corrupt(fault) => {
                self.history.memory.lock().suspect = Some(key.into());
                self.history.wanted.notify_one();
                Error::Unavailable(fault)
            }
            error => error,
        })
    }

    async fn append(&self, turn: &Turn, status: &Status, head: Head, items: &[Item]) -> Result<Seen> {
        let root = status.root().filter(|_| head.cause != Some(Cause::Altered));
        let (nodes, bytes) = (self.index(root, items, head.at.0).await?, json::to_bytes(&items));
        let head = Head { items_hash: sha256(&bytes), ..head };
        let record = self.secret.to_record(HEAD, &head);
        let hash = sha256(&record);

        let era = Statement::new("SELECT 1 FROM visto.era WHERE era = ?1").bind(&*status.era).or(Conflict::Era);
        let sql = "INSERT INTO visto.history (number, record, items) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        let batch = Statement::new(sql).bind(head.number).bind(record).bind(bytes).or(Conflict::Row);
        let mut statements = vec![era, self.key_guard(), batch, self.put_nodes(&nodes)];
        if head.cause.is_some() || status.place.is_none() {
            statements.push(put_setting(PLACE, turn.place.clone().unwrap_or_default()));
        }
        statements.extend(head.cause.map(|_| put_setting(RESTORED, head.epoch.0.to_string())));
        self.driver.write(statements).await?;

        nodes.into_iter().for_each(|node| drop(self.keep_node(node)));
        self.history.memory.lock().root = Some(head.at.0);
        let commits = self.driver.commits();
        Ok(Seen { epoch: head.epoch, number: head.number, hash, era: status.era.clone(), commits })
    }
}

fn next_head(status: &Status) -> Head {
    let (last, (number, previous)) = (status.head.clone().unwrap_or_default(), status.last.clone());
    let at = status.now.max(Timestamp(last.at.0 + 1));
    Head { number: number.saturating_add(1), at, previous, cause: None, ..last }
}
