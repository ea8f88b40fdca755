//! When each token was last used. A use is stored at most once a minute.

use std::collections::HashMap;

use parking_lot::Mutex;
use visto_core::{Period, Timestamp};

const PRECISION: Period = Period::minutes(1);

/// The uses that this node has stored lately or is storing, by selector.
#[derive(Default)]
pub(crate) struct TokenUses(Mutex<HashMap<String, Timestamp>>);

impl TokenUses {
    pub fn latest(&self, selector: &str) -> Option<Timestamp> {
        self.0.lock().get(selector).copied()
    }

    /// Notes a use, and gives whether the caller is to store it. `stored` is the last one in the database.
    pub fn note(&self, selector: &str, stored: Option<Timestamp>, now: Timestamp) -> bool {
        let is_recent = |at: &Timestamp| now - *at < PRECISION;
        if stored.as_ref().is_some_and(is_recent) {
            return false;
        }
        let mut uses = self.0.lock();
        uses.retain(|_, at| is_recent(at));
        !uses.contains_key(selector) && uses.insert(selector.into(), now).is_none()
    }
}
