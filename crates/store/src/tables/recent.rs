//! The small revisions that this process has just sealed, while their requests wait.
//!
//! They are still read from the database each time. If the bytes are the same, they need no hashing and no parsing.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use visto_core::{change::Change, id::RequestId, revision::Revision, weight};

const MOST: usize = 256;
const MOST_BYTES_EACH: usize = 4 << 10;
/// This process may never hear that another has closed a request, or erased it.
const KEPT_FOR: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(crate) struct Recent(Mutex<BTreeMap<RequestId, (Arc<Revision>, Instant)>>);

impl Recent {
    /// Follows a commit. Ids sort by time, so the oldest request makes room.
    pub fn note(&self, Change { request, sealed, .. }: &Change) {
        let is_small = |revision: &Revision| {
            revision.bytes().len() <= MOST_BYTES_EACH && weight::of(&revision.sealed().content) <= MOST_BYTES_EACH
        };
        if !request.state.is_waiting() {
            self.0.lock().remove(&request.id);
        } else if *sealed && is_small(&request.revision) {
            let mut all = self.0.lock();
            all.insert(request.id.clone(), (request.revision.clone(), Instant::now()));
            if all.len() > MOST {
                all.pop_first();
            }
        }
    }

    pub fn forget_old(&self) {
        let now = Instant::now();
        self.0.lock().retain(|_, (_, sealed_at)| now < *sealed_at + KEPT_FOR);
    }

    pub fn with_bytes(&self, id: &RequestId, bytes: &[u8]) -> Option<Arc<Revision>> {
        self.0.lock().get(id).map(|(revision, _)| revision).filter(|revision| revision.bytes() == bytes).cloned()
    }
}
