//! Fills a page of one of the inbox's lists.

use visto_core::{
    Refusal, Timestamp,
    authority::{Caller, Person},
    request::Request,
};
use visto_store::{Browse, Place};

use crate::{gate::Gate, read::PAGE_BYTES};

/// How many rows a search for text reads at a time.
const SEARCH_STEP: usize = 2000;
/// A page ends early after this many steps, and the next goes on from there.
const MOST_STEPS: usize = 10;

pub struct Browsed {
    pub requests: Vec<Request>,
    pub next: Option<Place>,
    pub now: Timestamp,
}

impl Gate {
    /// Up to `limit` requests that the person may see and that `keep` accepts.
    pub async fn browse(
        &self,
        person: &Person,
        browse: &Browse,
        mut after: Option<Place>,
        limit: usize,
        keep: impl Fn(&Request, Timestamp) -> bool,
    ) -> Result<Browsed, Refusal> {
        let (caller, now) = (Caller::Person(person.clone()), self.store.now().await?);
        let step = if browse.text.is_some() { SEARCH_STEP } else { limit.max(50) + 1 };
        let (mut requests, mut bytes) = (Vec::new(), 0);
        for _ in 0..MOST_STEPS {
            let found = self.store.browse(&person.grants, browse, after.as_ref(), step).await?;
            let matching: Vec<_> = found.iter().filter(|row| row.matches).collect();
            let mut rest = matching.into_iter().peekable();
            while rest.peek().is_some() {
                if requests.len() == limit || bytes >= PAGE_BYTES {
                    return Ok(Browsed { requests, next: after, now });
                }
                let mut ids = Vec::new();
                while let Some(row) = rest.next_if(|_| requests.len() + ids.len() < limit && bytes < PAGE_BYTES) {
                    bytes += u64::from(row.size);
                    ids.push(row.place.id.clone());
                    after = Some(row.place.clone());
                }
                let mut loaded = self.store.requests(&ids).await?;
                loaded.sort_by_cached_key(|request| ids.iter().position(|id| *id == request.id));
                let seen = loaded.into_iter().filter(|request| request.may_be_seen_by(&caller));
                requests.extend(seen.map(|request| self.project(request, now)).filter(|request| keep(request, now)));
            }
            if found.len() < step {
                return Ok(Browsed { requests, next: None, now });
            }
            after = found.last().map(|row| row.place.clone());
        }
        Ok(Browsed { requests, next: after, now })
    }
}
