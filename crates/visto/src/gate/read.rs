//! Reading requests. A caller gets only those that they may see, as they stand now whether or not a sweep has run.

use std::time::Duration;

use tokio::{sync::mpsc, time::Instant};
use visto_core::{
    Refusal, Timestamp,
    authority::Caller,
    id::RequestId,
    lifecycle::{self, Command, Context},
    request::{Request, State},
};
use visto_store::{Audience, Filter};

use super::{Gate, Snapshot, hub::Watch, refuse};

/// A page ends early once its requests come to this many bytes.
pub(super) const PAGE_BYTES: u64 = 16 << 20;

pub struct Page {
    pub requests: Vec<Request>,
    pub next: Option<RequestId>,
    pub now: Timestamp,
}

impl Gate {
    pub async fn get(&self, caller: &Caller, id: &RequestId) -> Result<Snapshot, Refusal> {
        let loaded = self.load(id).await?;
        if !loaded.request.may_be_seen_by(caller) {
            return Err(Refusal::no_such_request());
        }
        Ok(self.settle(loaded).await)
    }

    /// For the gate's own use, with no caller to check.
    pub(crate) async fn current(&self, id: &RequestId) -> Result<Snapshot, Refusal> {
        Ok(self.settle(self.load(id).await?).await)
    }

    /// Answers as soon as the request has an outcome, or else when the time is up.
    pub async fn wait(&self, caller: &Caller, id: &RequestId, longest: Duration) -> Result<Snapshot, Refusal> {
        let until = Instant::now() + longest;
        let waiter = self.hub.waiter(id);
        loop {
            // Before the read, so that a change between the two is not missed.
            let changed = waiter.changed();
            let snapshot = self.get(caller, id).await?;
            if snapshot.request.outcome.is_some() || until <= Instant::now() || self.is_node_stopping() {
                return Ok(snapshot);
            }
            if let Some(next) = self.successor() {
                return Box::pin(next.wait(caller, id, until - Instant::now())).await;
            }
            let _ = tokio::time::timeout_at(until, self.stopping.run_until_cancelled(changed)).await;
        }
    }

    /// Hints about the requests that the caller may see. The channel closes on a watcher that falls behind.
    pub fn watch(&self, caller: Caller) -> (Watch, mpsc::Receiver<(RequestId, State)>) {
        self.hub.watch(caller)
    }

    pub async fn list(&self, caller: &Caller, filter: &Filter, limit: usize) -> Result<Page, Refusal> {
        let audience = match caller {
            Caller::Agent(agent) => Audience::Agent(&agent.id),
            Caller::Person(person) => Audience::Holder(&person.grants),
        };
        let found = self.store.find(audience, filter, limit + 1).await.map_err(refuse)?;
        let mut bytes = 0;
        let fits = |(_, size): &&(RequestId, u32)| {
            bytes += u64::from(*size);
            bytes - u64::from(*size) < PAGE_BYTES
        };
        let ids: Vec<_> = found.iter().take(limit).take_while(fits).map(|(id, _)| id.clone()).collect();
        let (requests, now) =
            (self.store.requests(&ids).await.map_err(refuse)?, self.store.now().await.map_err(refuse)?);
        let requests = requests
            .into_iter()
            .filter(|request| request.may_be_seen_by(caller))
            .map(|request| self.project(request, now));
        let requests =
            requests.filter(|request| filter.states.is_empty() || filter.states.contains(&request.state)).collect();
        Ok(Page { requests, next: ids.last().filter(|_| ids.len() < found.len()).cloned(), now })
    }

    /// Does the sweep's work for one request, or, if that cannot be stored now, shows what it will come to.
    pub(super) async fn settle(&self, loaded: Snapshot) -> Snapshot {
        if !loaded.request.is_overdue(loaded.now) {
            return loaded;
        }
        let settled = self.apply_to(loaded.clone(), &Command::Tick).await;
        settled.unwrap_or_else(|_| Snapshot { request: self.project(loaded.request, loaded.now), ..loaded })
    }

    pub(super) fn project(&self, request: Request, now: Timestamp) -> Request {
        if !request.is_overdue(now) {
            return request;
        }
        let change = lifecycle::apply(&request, &Command::Tick, Context::new(now, self.store.secret(), 0)).change;
        // The history that is stored is still the old one.
        change.map_or_else(|| request.clone(), |change| Request { history: request.history.clone(), ..change.request })
    }
}
