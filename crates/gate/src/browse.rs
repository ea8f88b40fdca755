//! Fills a page of a list. A page is short only at the list's end, however many rows it has to pass over.

use std::collections::HashMap;

use visto_core::{
    Refusal, Timestamp, attention,
    authority::{AUDIT, Caller, Grant, Person},
    cause::Cause,
    id::RequestId,
    request::{Request, State},
};
use visto_store::{Audience, Browse, Facets, Filter, Found, Place, Shelf, capacity};

use crate::gate::Gate;

/// A page ends early once its requests come to this many bytes.
const PAGE_BYTES: u64 = 8 << 20;
/// A larger request takes room for itself when it is read whole, and is no larger than this when it is outlined.
const SMALL_BYTES: u32 = 32 << 10;
/// Small requests take room only where a page has more than this of them.
const USUAL_PAGE_BYTES: usize = 256 << 10;
/// While rows are being passed over, more are found and loaded at a time, up to these.
const MOST_FOUND: usize = 2000;
const MOST_LOADED: usize = 128;

pub struct Browsed {
    pub requests: Vec<Request>,
    pub next: Option<Place>,
    pub now: Timestamp,
    /// The index is so far behind that older requests may be missing.
    pub is_partial: bool,
}

/// All but `Whole` give requests that are [outlined](Request::outlined).
#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Shelf(&'a [Grant], &'a Browse),
    Filter(Audience<'a>, &'a Filter),
    Whole(Audience<'a>, &'a Filter),
}

impl Gate {
    /// Up to `limit` requests that the person may see and that `keep` accepts. They are
    /// [outlined](Request::outlined), so a page that shows content gets each again.
    pub async fn browse(
        &self,
        person: &Person,
        browse: &Browse,
        after: Option<Place>,
        limit: usize,
        keep: impl Fn(&Request, Timestamp) -> bool,
    ) -> Result<Browsed, Refusal> {
        let grants = person.reach();
        let is_partial = browse.needs_index() && !grants.is_empty() && !self.catch_up_index().await;
        let caller = Caller::Person(person.clone());
        let keep = |request: &Request, now| {
            let is_shelved = match browse.shelf {
                Shelf::Attention => !attention::open_causes(request, now).is_empty(),
                Shelf::Drafts => request.state.is_waiting(),
                Shelf::Waiting | Shelf::All => true,
            };
            let has_state = browse.state.is_none_or(|state| state == request.state);
            is_shelved && has_state && request.may_be_seen_by(&caller) && keep(request, now)
        };
        Ok(Browsed { is_partial, ..self.fill(Source::Shelf(&grants, browse), after, limit, keep).await? })
    }

    /// For an administrator, the requests that wait for a grant that nobody holds, and that they may not see.
    /// The caller must show nothing that these say.
    pub async fn unheld_out_of_sight(
        &self,
        person: &Person,
        browse: &Browse,
        limit: usize,
    ) -> Result<Browsed, Refusal> {
        let everywhere = [Grant { permission: AUDIT.into(), scope: None }];
        // A search would tell what they say.
        let is_allowed = person.admin && !browse.needs_index() && browse.reference.is_none();
        let browse = Browse { shelf: Shelf::Attention, state: Some(State::Pending), ..browse.clone() };
        let caller = Caller::Person(person.clone());
        let keep = |request: &Request, now| {
            !request.may_be_seen_by(&caller) && attention::open_causes(request, now).contains(&Cause::Unheld)
        };
        self.fill(Source::Shelf(if is_allowed { &everywhere } else { &[] }, &browse), None, limit, keep).await
    }

    /// The names that this person's filters can offer.
    pub async fn facets(&self, person: &Person) -> Result<Facets, Refusal> {
        Ok(self.store.facets(person).await?)
    }

    /// `keep` gets each request as it stands now, and is all that guards it.
    pub(crate) async fn fill(
        &self,
        source: Source<'_>,
        mut after: Option<Place>,
        limit: usize,
        keep: impl Fn(&Request, Timestamp) -> bool,
    ) -> Result<Browsed, Refusal> {
        let mut page = Browsed { requests: Vec::new(), next: None, now: self.store.now().await?, is_partial: false };
        let (mut step, mut bytes, mut passed) = (limit.max(50) + 1, 0, 0);
        let is_whole = matches!(source, Source::Whole(..));
        loop {
            let mut found = self.find(source, after.as_ref(), step).await?;
            found.iter_mut().filter(|_| !is_whole).for_each(|row| row.size = row.size.min(SMALL_BYTES));
            let mut loaded = HashMap::new();
            for (index, row) in found.iter().enumerate() {
                if page.requests.len() == limit || bytes >= PAGE_BYTES {
                    return Ok(Browsed { next: after, ..page });
                }
                if loaded.is_empty() {
                    let count = (limit - page.requests.len()).max(MOST_LOADED.min(passed));
                    let ids = ids_within(&found[index..], count, PAGE_BYTES - bytes);
                    let small: usize =
                        found[index..][..ids.len()].iter().map(|row| row.size.min(SMALL_BYTES) as usize).sum();
                    let _room = capacity::take(if small > USUAL_PAGE_BYTES { small * 3 } else { 0 }).await?;
                    let requests =
                        if is_whole { self.store.requests(&ids).await? } else { self.store.outlines(&ids).await? };
                    loaded.extend(ids.into_iter().map(|id| (id, None)));
                    loaded.extend(requests.into_iter().map(|request| (request.id.clone(), Some(request))));
                }
                let request = loaded.remove(&row.place.id).flatten().map(|request| self.project(request, page.now));
                match request.filter(|request| keep(request, page.now)) {
                    Some(request) => {
                        bytes += u64::from(row.size);
                        page.requests.push(request);
                    }
                    None => passed += 1,
                }
                after = Some(row.place.clone());
            }
            if found.len() < step {
                return Ok(page);
            }
            step = MOST_FOUND.min(step * 4);
        }
    }

    async fn find(&self, source: Source<'_>, after: Option<&Place>, limit: usize) -> Result<Vec<Found>, Refusal> {
        match source {
            Source::Shelf(grants, browse) => Ok(self.store.browse(grants, browse, after, limit).await?),
            Source::Filter(audience, filter) | Source::Whole(audience, filter) => {
                let before = after.map(|place| &place.id).or(filter.before.as_ref()).cloned();
                let found = self.store.find(audience, &Filter { before, ..filter.clone() }, limit).await?;
                let place = |id| Place { deadline: Timestamp::default(), id };
                Ok(found.into_iter().map(|(id, size)| Found { place: place(id), size }).collect())
            }
        }
    }
}

/// The first `count`, or as many as it takes to come to `bytes`.
fn ids_within(found: &[Found], count: usize, bytes: u64) -> Vec<RequestId> {
    let mut total = 0;
    let fits = |row: &&Found| {
        total += u64::from(row.size);
        total - u64::from(row.size) < bytes
    };
    found.iter().take(count).take_while(fits).map(|row| row.place.id.clone()).collect()
}
