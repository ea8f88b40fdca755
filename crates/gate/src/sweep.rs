//! Finds by the clock whatever hints have missed: deadlines, due jobs, and changes made elsewhere.
//!
//! Every node sweeps, and none leads. The cost is a few indexed queries a second, however much is stored.

use std::{sync::Arc, time::Duration};

use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    authority::{AUDIT, Grant},
    change::Lane,
    id::{AgentId, RequestId},
    lifecycle::Command,
    request::State,
    tenant::Tenant,
};
use visto_store::{Audience, Filter};

use crate::gate::Gate;

const INTERVAL: Duration = Duration::from_millis(250);
const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);
/// How long after its timestamp a change may still become visible.
pub(crate) const COMMIT_LAG: Period = Period::seconds(2);
const INDEX_INTERVAL: Duration = Duration::from_secs(1);
const TIDY_INTERVAL: Duration = Duration::from_secs(600);
const IDLE_INTERVAL: Duration = Duration::from_secs(5);
const UNUSED_UPLOADS_LAST: Period = Period::hours(24);
pub(crate) const BATCH: usize = 256;
/// Enough to share commits, and few enough to leave room for callers.
pub(crate) const AT_ONCE: usize = 8;

pub(crate) fn start(gate: &Arc<Gate>) {
    every(gate, INTERVAL, |gate| async move {
        gate.store.due_lanes().await?.iter().for_each(|lane| gate.lanes.wake(lane));
        Ok(())
    });
    every(gate, INTERVAL, |gate| async move {
        while gate.tick(gate.store.overdue(BATCH).await?).await? == BATCH {}
        Ok(())
    });
    every(gate, INDEX_INTERVAL, |gate| async move { gate.keep_index().await });
    every(gate, TIDY_INTERVAL, |gate| async move { gate.store.tidy(UNUSED_UPLOADS_LAST).await.map_err(Refusal::from) });
    every(gate, TIDY_INTERVAL, |gate| async move { gate.tidy_submissions().await });
    every(gate, IDLE_INTERVAL, |gate| async move {
        gate.tenants.forget_idle();
        gate.lanes.forget_idle();
        gate.limits.forget_idle();
        Ok(())
    });
    gate.spawn_until_stopped(follow_changes(gate.clone()));

    if let Some(peers) = gate.store.driver().peers() {
        let _ = gate.hub.peers.set(peers.outgoing);
        gate.spawn_until_stopped(hear_peers(gate.clone(), peers.incoming));
    }
}

/// A failure has been logged where it arose, and the next round tries again.
fn every<F>(gate: &Arc<Gate>, interval: Duration, work: fn(Arc<Gate>) -> F)
where
    F: Future<Output = Result<(), Refusal>> + Send + 'static,
{
    let own = gate.clone();
    gate.spawn_until_stopped(async move {
        loop {
            let _ = work(own.clone()).await;
            tokio::time::sleep(interval).await;
        }
    });
}

/// One query a node, however many are listening, and none if nobody is.
async fn follow_changes(gate: Arc<Gate>) {
    let mut since: Option<Timestamp> = None;
    loop {
        tokio::time::sleep(FOLLOW_INTERVAL).await;
        gate.hub.forget_older_than(COMMIT_LAG.to_duration() * 2);
        if !gate.hub.has_listeners() {
            since = None;
        } else if let Ok(now) = gate.store.now().await
            && let Ok(changes) = gate.store.changed_since(since.map_or(now, |since| since.min(now)) - COMMIT_LAG).await
        {
            gate.hear_of(changes).await;
            since = Some(now);
        }
    }
}

async fn hear_peers(gate: Arc<Gate>, mut incoming: mpsc::Receiver<String>) {
    let mut hints = Vec::new();
    while incoming.recv_many(&mut hints, BATCH).await > 0 {
        hints.iter().filter_map(|hint| Lane::parse(hint)).for_each(|lane| gate.lanes.wake(&lane));
        let change = |hint: String| {
            hint.split_once('.').and_then(|(id, version)| RequestId::parse(id).zip(version.parse().ok()))
        };
        let changes: Vec<_> = hints.drain(..).filter_map(change).collect();
        gate.store.hear_of(&changes);
        gate.hear_of(changes).await;
    }
}

impl Gate {
    async fn hear_of(&self, changes: Vec<(RequestId, u32)>) {
        let news: Vec<_> =
            changes.into_iter().filter(|(id, version)| self.hub.wake_waiters(id, *version)).map(|(id, _)| id).collect();
        for ids in news.chunks(32).take_while(|_| self.hub.has_watchers()).collect::<Vec<_>>() {
            self.store
                .outlines(ids)
                .await
                .unwrap_or_default()
                .iter()
                .rev()
                .for_each(|request| self.hub.tell_watchers(request));
        }
    }

    /// The next requests that fit `filter`, whoever may see them. It moves the filter on.
    pub(crate) async fn next_page(&self, filter: &mut Filter) -> Result<Option<Vec<RequestId>>, Refusal> {
        let everywhere = [Grant { permission: AUDIT.into(), scope: None }];
        let found = self.store.find(Audience::Holder(&everywhere), filter, BATCH).await?;
        let Some((last, _)) = found.last() else { return Ok(None) };
        filter.before = Some(last.clone());
        Ok(Some(found.into_iter().map(|(id, _)| id).collect()))
    }

    /// Lets time take its course on each request, and gives how many there were.
    pub(crate) async fn tick(&self, ids: Vec<RequestId>) -> Result<usize, Refusal> {
        let tick = |id: RequestId| async move {
            let ticked = self.capacity.for_job("sweep").run(self.apply(&id, &Command::Tick)).await;
            match ticked {
                Err(refusal) if refusal.code == Code::Corrupt => self.store.set_aside(&id).await.map_err(Refusal::from),
                result => result.map(drop),
            }
        };
        let results: Vec<_> = stream::iter(ids).map(tick).buffer_unordered(AT_ONCE).collect().await;
        results.into_iter().try_fold(0, |count, result| result.map(|()| count + 1))
    }

    /// Withdraws what the tenant has waiting, and gives how many requests that was.
    pub(crate) async fn disown(&self, tenant: &Tenant) -> Result<usize, Refusal> {
        let disown = |id: RequestId| async move {
            let loaded = self.load(&id).await?;
            // One that is older than the tenant does not name it.
            let owners =
                [loaded.request.tenant_id().cloned(), self.catalog_of(&loaded.request).await?.tenant_id().cloned()];
            if !owners.contains(&Some(tenant.id.clone())) {
                return Ok(false);
            }
            Ok::<_, Refusal>(self.apply_to(loaded, &Command::Disown).await?.request.state == State::Withdrawn)
        };
        let mut filter =
            Filter { states: State::WAITING.into(), scope: Some(tenant.scope.clone()), ..Filter::default() };
        let mut withdrawn = 0;
        while let Some(ids) = self.next_page(&mut filter).await? {
            for result in stream::iter(ids).map(disown).buffer_unordered(AT_ONCE).collect::<Vec<_>>().await {
                // An altered request is never sent anyway.
                if !result.as_ref().is_err_and(|refusal| refusal.code == Code::Corrupt) {
                    withdrawn += usize::from(result?);
                }
            }
        }
        Ok(withdrawn)
    }

    /// Ends the agent's keys and withdraws what it has open. Gives how many requests that was.
    ///
    /// From the first step on the core treats its requests as withdrawn, so none slips through if this is cut short.
    pub(crate) async fn remove_agent(&self, agent: &AgentId) -> Result<usize, Refusal> {
        self.store.remove_agent(agent).await?;
        let mut filter = Filter { states: State::WAITING.into(), ..Filter::default() };
        let mut withdrawn = 0;
        loop {
            let found = self.store.find(Audience::Agent(agent), &filter, BATCH).await?;
            let Some((last, _)) = found.last() else { return Ok(withdrawn) };
            filter.before = Some(last.clone());
            withdrawn += self.tick(found.into_iter().map(|(id, _)| id).collect()).await?;
        }
    }
}
