//! Reading requests. A caller gets only those that they may see, as they stand now whether or not a sweep has run.

use std::time::Duration;

use futures_util::future::BoxFuture;
use tokio::{sync::mpsc, time::Instant};
use visto_core::{
    Code, Refusal, Timestamp,
    authority::{Caller, Person},
    event::Event,
    id::{RequestId, TenantId},
    lifecycle::{
        Command, Context, {self},
    },
    request::{Request, State},
    revision::Revision,
};
use visto_store::{Audience, Filter};

use crate::{browse::Source, commit::Snapshot, gate::Gate, hub::Watch};

pub struct Page {
    pub requests: Vec<Request>,
    pub next: Option<RequestId>,
    pub now: Timestamp,
}

impl Gate {
    pub async fn get(&self, caller: &Caller, id: &RequestId) -> Result<Snapshot, Refusal> {
        let loaded = self.load(id).await?;
        loaded.request.check_seen_by(caller)?;
        Ok(self.settle(loaded).await)
    }

    /// For work that the outbox has called for, which has no caller to check.
    pub async fn current(&self, id: &RequestId) -> Result<Snapshot, Refusal> {
        Ok(self.settle(self.load(id).await?).await)
    }

    /// It reads no large content, so it can be asked before the caller is known.
    pub async fn tenant_of_request(&self, id: RequestId) -> Result<Option<TenantId>, Refusal> {
        Ok(self.store.outlines(&[id]).await?.first().and_then(Request::tenant_id).cloned())
    }

    /// Answers as soon as the request has an outcome, or else when the time is up.
    pub async fn wait(&self, caller: &Caller, id: &RequestId, longest: Duration) -> Result<Snapshot, Refusal> {
        let until = Instant::now() + longest;
        let waiter = self.hub.waiter(id);
        loop {
            // Before the read, so that a change between the two is not missed.
            let changed = waiter.changed();
            let snapshot = self.get(caller, id).await?;
            if snapshot.request.outcome.is_some() || until <= Instant::now() || self.is_stopping() {
                return Ok(snapshot);
            }
            drop(snapshot);
            let _ = tokio::time::timeout_at(until, self.stopping.run_until_cancelled(changed)).await;
        }
    }

    /// Hints about the requests that the caller may see. The channel closes on a watcher that falls behind.
    pub fn watch(&self, caller: Caller) -> (Watch, mpsc::Receiver<(RequestId, State)>) {
        self.hub.watch(caller)
    }

    pub async fn list(&self, caller: &Caller, filter: &Filter, limit: usize) -> Result<Page, Refusal> {
        let grants = if let Caller::Person(person) = caller { person.reach() } else { Vec::new() };
        let audience = match caller {
            Caller::Agent(agent) => Audience::Agent(&agent.id),
            Caller::Person(person) if person.grants.is_empty() && !person.lapsed.is_empty() => {
                return Err(Refusal::unconfirmed());
            }
            Caller::Person(_) => Audience::Holder(&grants),
        };
        let keep = |request: &Request, _| {
            request.may_be_seen_by(caller) && (filter.states.is_empty() || filter.states.contains(&request.state))
        };
        let page = self.fill(Source::Whole(audience, filter), None, limit, keep).await?;
        Ok(Page { requests: page.requests, next: page.next.map(|place| place.id), now: page.now })
    }

    /// The history of a request that the caller has been given, as are the next two.
    pub async fn events(&self, request: &Request) -> Result<Vec<Event>, Refusal> {
        Ok(self.store.events(request).await?)
    }

    pub async fn revision(&self, request: &Request, number: u32) -> Result<Option<Revision>, Refusal> {
        Ok(self.store.revision(request, number).await?)
    }

    /// All that is kept of the destination's last answer.
    pub async fn response(&self, request: &Request) -> Result<Option<String>, Refusal> {
        Ok(self.store.response(request).await?)
    }

    /// Notes that the person has had this revision on screen.
    pub async fn add_view(&self, request: &Request, person: &Person, revision: u32) -> Result<(), Refusal> {
        Ok(self.store.add_view(&request.id, &person.name_on_record(), revision).await?)
    }

    pub async fn viewed_revisions(&self, request: &Request, person: &Person) -> Result<Vec<u32>, Refusal> {
        Ok(self.store.viewed_revisions(&request.id, &person.name_on_record()).await?)
    }

    /// The `latest` arrivals in the test mailbox that the person may see, until they come to `most_bytes`.
    pub async fn mailbox(
        &self,
        person: &Person,
        latest: usize,
        most_bytes: usize,
    ) -> Result<Vec<(Timestamp, Revision)>, Refusal> {
        let (caller, mut revisions, mut bytes, mut after) = (Caller::Person(person.clone()), Vec::new(), 0, None);
        loop {
            let mut arrivals = self.store.mailbox(&person.reach(), after.as_ref(), latest).await?;
            for received in &arrivals {
                if revisions.len() == latest || bytes >= most_bytes {
                    return Ok(revisions);
                }
                let seen = match self.get(&caller, &received.request).await {
                    Err(refusal) if matches!(refusal.code, Code::NotFound | Code::Forbidden | Code::Corrupt) => {
                        continue;
                    }
                    seen => seen?,
                };
                if let Some(revision) = self.revision(&seen.request, received.revision).await? {
                    bytes += revision.bytes().len();
                    revisions.push((received.at, revision));
                }
            }
            if arrivals.len() < latest {
                return Ok(revisions);
            }
            after = arrivals.pop();
        }
    }

    /// Does the sweep's work for one request, or, if that cannot be stored now, shows what it will come to.
    pub(crate) async fn settle(&self, loaded: Snapshot) -> Snapshot {
        if loaded.request.is_overdue(loaded.now) { self.catch_up(loaded).await } else { loaded }
    }

    /// Boxed, since few reads need it.
    fn catch_up(&self, loaded: Snapshot) -> BoxFuture<'_, Snapshot> {
        Box::pin(async move {
            let settled = self.apply_to(loaded.clone(), &Command::Tick).await;
            settled.unwrap_or_else(|_| Snapshot { request: self.project(loaded.request, loaded.now), ..loaded })
        })
    }

    pub(crate) fn project(&self, request: Request, now: Timestamp) -> Request {
        if !request.is_overdue(now) {
            return request;
        }
        let change = lifecycle::apply(&request, &Command::Tick, Context::new(now, self.store.secret(), 0)).change;
        // The history that is stored is still the old one.
        change.map_or_else(|| request.clone(), |change| Request { history: request.history.clone(), ..change.request })
    }
}
