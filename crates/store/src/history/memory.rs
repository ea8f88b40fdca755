//! What a process knows of the history, shared by all of its calls.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::{sync::Notify, time::Instant};
use visto_core::{Timestamp, secret::Secret};

use super::{
    batch::{Item, Walked},
    marks::{self, Mark, MarkFiles, Seen},
};

/// By then the node that made a change has appended it.
const HINTS_LAST: Duration = Duration::from_secs(5);
const MARK_LASTS: Duration = Duration::from_secs(600);

#[derive(Default)]
pub(crate) struct History {
    pub(super) files: MarkFiles,
    pub(super) memory: Mutex<Memory>,
    /// Taken before `memory`.
    pub(super) mark: Mutex<Option<Mark>>,
    /// One round of upkeep at a time.
    pub(super) turn: tokio::sync::Mutex<Turn>,
    pub(super) wanted: Notify,
}

#[derive(Default)]
pub(super) struct Turn {
    pub seen: Option<Seen>,
    pub place: Option<String>,
    pub walked: Walked,
    pub last_walk: Option<Instant>,
}

/// Whether the database may be believed.
#[derive(Debug, Default, Clone, PartialEq)]
pub(super) enum Standing {
    #[default]
    Unchecked,
    /// For as long as the era stays. Attempts wait until the given moment.
    Sound(String, Instant),
    Restoring(Timestamp),
    /// It is being replaced, or has been.
    Unsettled,
}

/// A node of the index. Above the leaves it gives when each child was written, and in a leaf each item's version.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
pub(super) struct Node {
    pub prefix: String,
    pub written_at: i64,
    pub children: BTreeMap<String, i64>,
}

#[derive(Default)]
pub(super) struct Memory {
    pub standing: Standing,
    pub has_keeper: bool,
    /// When the index's root was written.
    pub root: Option<i64>,
    pub nodes: HashMap<String, Arc<Node>>,
    /// A key whose way through the index was broken.
    pub suspect: Option<String>,
    /// Committed, and not yet known to be in the history.
    pub pending: BTreeMap<String, Item>,
    /// The versions that other nodes have told of, lately and before that.
    heard: [HashMap<String, u32>; 2],
    heard_since: Option<Instant>,
    pub forgotten_at: Option<Instant>,
}

impl Memory {
    pub fn add(&mut self, item: Item) {
        let Some((key, version)) = item.indexed() else { return };
        if self.pending_version(key) < version {
            self.pending.insert(key.into(), item);
        }
    }

    pub fn pending_version(&self, key: &str) -> u32 {
        self.pending.get(key).and_then(Item::indexed).map_or(0, |(_, version)| version)
    }

    /// The newest version that the index may not have yet.
    pub fn recent_version(&self, key: &str) -> u32 {
        self.heard.iter().filter_map(|heard| heard.get(key).copied()).fold(self.pending_version(key), u32::max)
    }

    pub fn hear(&mut self, key: &str, version: u32) {
        let known = self.heard[0].entry(key.into()).or_default();
        *known = version.max(*known);
    }

    pub fn age_hints(&mut self) {
        if self.heard_since.is_none_or(|since| since.elapsed() > HINTS_LAST) {
            self.heard = [HashMap::new(), std::mem::take(&mut self.heard[0])];
            self.heard_since = Some(Instant::now());
        }
    }

    /// All of it was of a database that is no more.
    pub fn forget(&mut self) {
        let (standing, has_keeper) = (self.standing.clone(), self.has_keeper);
        *self = Self { standing, has_keeper, forgotten_at: Some(Instant::now()), ..Self::default() };
    }
}

impl History {
    pub fn new(files: MarkFiles) -> Self {
        Self { files, ..Self::default() }
    }

    pub(super) fn note(&self, item: Item, commits: i64, secret: &Secret) -> std::io::Result<()> {
        let mut mark = self.mark.lock();
        let marked = mark.as_mut().map_or(Ok(()), |mark| mark.add(commits, &item, secret));
        self.memory.lock().add(item);
        marked
    }

    /// Brings the mark up to date. With `old` marks to supersede, or when it is time, that is under a new name.
    pub(super) async fn mark(&self, seen: &Seen, old: Option<Vec<PathBuf>>, secret: &Secret) {
        if self.files.folders.is_empty() {
            return;
        }
        let is_due = self.mark.lock().as_ref().is_some_and(|mark| mark.made.elapsed() > MARK_LASTS);
        let mut old = old.or(is_due.then(Vec::new));
        let warn = |error: &std::io::Error| {
            let folders = &self.files.folders;
            tracing::warn!(%error, ?folders, "cannot write the mark by which this node notices a restored database");
        };
        let new = old.as_ref().and_then(|_| self.files.create().inspect_err(warn).ok());
        let written = {
            let mut mark = self.mark.lock();
            let replaced = new.and_then(|new| mark.replace(new)).map(|replaced| replaced.path);
            old.iter_mut().for_each(|old| old.extend(replaced.clone()));
            let pending: Vec<_> = self.memory.lock().pending.values().cloned().collect();
            let rewrite = |mark: &mut Mark| mark.rewrite(seen, pending.iter(), secret).map(|()| mark.path.clone());
            mark.as_mut().map(rewrite).and_then(|written| written.inspect_err(warn).ok())
        };
        if let Some((old, new)) = old.zip(written) {
            let _ = tokio::task::spawn_blocking(move || marks::supersede(&old, &new)).await;
        }
    }
}
