//! Feeds stored revisions to the core's replay, in the order in which they were made. It writes nothing.

use std::{collections::BTreeMap, sync::Arc};

use visto_core::{
    Code, Period, Refusal, Timestamp,
    action::Action,
    authority::Scope,
    id::RequestId,
    replay::{Replay, Report, Skip},
    request::Request,
};

use crate::gate::Gate;

/// The bounds of one step: requests, and their bytes.
const LOADED: usize = 256;
const BYTES: u64 = 8 << 20;

/// A request with revisions to come.
struct Unfinished {
    request: Request,
    action: Arc<Action>,
    tenant: Option<Scope>,
    /// When each of its revisions was made.
    times: Vec<Timestamp>,
}

pub(crate) struct Replayer<'a> {
    gate: &'a Gate,
    replay: Replay,
    /// By the time and the number of the next revision.
    waiting: BTreeMap<(Timestamp, RequestId, u32), Unfinished>,
}

impl<'a> Replayer<'a> {
    pub fn new(gate: &'a Gate) -> Self {
        Self { gate, replay: Replay::default(), waiting: BTreeMap::new() }
    }

    /// Requests must come oldest first.
    pub async fn feed(&mut self, request: Request, action: Option<Arc<Action>>) -> Result<(), Refusal> {
        self.feed_of(None, request, action).await
    }

    async fn feed_of(
        &mut self,
        tenant: Option<Scope>,
        request: Request,
        action: Option<Arc<Action>>,
    ) -> Result<(), Refusal> {
        self.replay.enter(tenant.as_ref());
        let (at, is_erased) = (request.created_at, request.erased.is_some());
        match action.filter(|_| !is_erased) {
            None => self.replay.skip(Some(&request), if is_erased { Skip::Erased } else { Skip::ActionGone }),
            Some(action) => {
                let times = self.times_of(&request).await?;
                self.waiting.insert((at, request.id.clone(), 1), Unfinished { request, action, tenant, times });
            }
        }
        self.advance_to(at).await
    }

    pub async fn finish(mut self) -> Result<Report, Refusal> {
        self.advance_to(Timestamp(i64::MAX)).await?;
        Ok(self.replay.finish())
    }

    /// Only the history knows when a later revision was made.
    async fn times_of(&self, request: &Request) -> Result<Vec<Timestamp>, Refusal> {
        let mut times = vec![request.created_at];
        if request.revisions.len() > 1 {
            for event in self.gate.store.bare_events(&[request]).await?.into_iter().flatten() {
                times.extend((event.revision as usize > times.len()).then_some(event.at));
            }
        }
        Ok(times)
    }

    async fn advance_to(&mut self, moment: Timestamp) -> Result<(), Refusal> {
        while let Some(entry) = self.waiting.first_entry().filter(|entry| entry.key().0 <= moment) {
            let ((at, id, number), next) = entry.remove_entry();
            let (request, earlier) = (&next.request, number < next.request.sealed().revision);
            let revision = match earlier {
                false => Ok(Some(request.revision.clone())),
                true => self.gate.revision(request, number).await.map(|revision| revision.map(Arc::new)),
            };
            self.replay.enter(next.tenant.as_ref());
            match revision {
                Ok(Some(revision)) if !self.replay.take(&next.action, request, revision.sealed(), at) => {}
                Ok(Some(_)) => match next.times.get(number as usize) {
                    Some(later) => drop(self.waiting.insert((at.max(*later), id, number + 1), next)),
                    None => self.replay.skip(Some(request), Skip::Altered),
                },
                Ok(None) => self.replay.skip(Some(request), Skip::Erased),
                Err(refusal) if refusal.code == Code::Corrupt => self.replay.skip(Some(request), Skip::Altered),
                Err(refusal) => return Err(refusal),
            }
        }
        Ok(())
    }
}

/// Splits rows into steps that fit in memory.
pub(crate) fn steps(rows: Vec<(RequestId, u32)>) -> Vec<Vec<RequestId>> {
    let (mut steps, mut bytes) = (Vec::<Vec<_>>::new(), 0);
    for (id, size) in rows {
        match steps.last_mut().filter(|step| step.len() < LOADED && bytes < BYTES) {
            Some(step) => step.push(id),
            None => {
                steps.push(vec![id]);
                bytes = 0;
            }
        }
        bytes += u64::from(size);
    }
    steps
}

impl Gate {
    /// Runs the rules in force over the requests of the last `period`, or over those of one action. It is for the
    /// operator, since it reads them all. `progress` hears how many of how many have been read.
    pub async fn replay(
        &self,
        period: Period,
        only: Option<&str>,
        mut progress: impl FnMut(u64, u64),
    ) -> Result<Report, Refusal> {
        let now = self.now().await?;
        let (mut after, before) = (RequestId::first_at(now - period), RequestId::first_at(now + Period(1)));
        let total = self.store.count_between(&after, &before).await?.unsigned_abs();
        let (mut replayer, mut done) = (Replayer::new(self), 0);
        loop {
            progress(done, total);
            let rows = self.store.ids_between(&after, &before, LOADED).await?;
            let Some((last, _)) = rows.last() else { return replayer.finish().await };
            after = last.clone();
            for ids in steps(rows) {
                let requests = self.store.requests(&ids).await?;
                (requests.len()..ids.len()).for_each(|_| replayer.replay.skip(None, Skip::Altered));
                let is_wanted = |one: &Request| !one.is_admin_change() && only.is_none_or(|name| one.action == name);
                for request in requests.into_iter().rev().filter(is_wanted) {
                    let catalog = self.catalog_of(&request).await?;
                    let action = catalog.action(&request.action, request.scope.as_ref());
                    replayer.feed_of(catalog.tenant().map(|tenant| tenant.scope.clone()), request, action).await?;
                }
                done += ids.len() as u64;
            }
        }
    }
}
