//! The small revisions that this process has just sealed, while their requests wait.
//!
//! They are still read from the database each time. If the bytes are the same, they need no hashing and no parsing.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use visto_core::{change::Change, id::RequestId, revision::Revision, weight};

const MOST: usize = 256;
const MOST_BYTES_EACH: usize = 4 << 10;

#[derive(Default)]
pub(crate) struct Recent(Mutex<BTreeMap<RequestId, Arc<Revision>>>);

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
            all.insert(request.id.clone(), request.revision.clone());
            if all.len() > MOST {
                all.pop_first();
            }
        }
    }

    pub fn with_bytes(&self, id: &RequestId, bytes: &[u8]) -> Option<Arc<Revision>> {
        self.0.lock().get(id).filter(|revision| revision.bytes() == bytes).cloned()
    }
}
