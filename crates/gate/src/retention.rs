//! Erases the closed requests whose action's `retain` is over.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use visto_client::Erasure;
use visto_core::{Period, Refusal, event::Actor, lifecycle::GIVE_UP_AFTER};
use visto_store::Job;

use crate::{
    gate::{Edition, Gate},
    sweep::{BATCH, COMMIT_LAG},
};

const RETENTION_INTERVAL: Duration = Duration::from_secs(1);
const SCRUB_INTERVAL: Duration = Duration::from_secs(60);
/// Between two looks at whether a flow has heard its outcome.
const UNTOLD_INTERVAL: Period = Period::minutes(1);

/// The requests that one `retain` covers.
#[derive(Clone, Copy)]
enum Whose<'a> {
    Action(&'a str),
    /// Those for the tools of this MCP destination, whether or not it still lists them.
    Tools(&'a str),
}

pub(crate) async fn keep(gate: Arc<Gate>) {
    while !gate.is_stopping() {
        let catalog = gate.catalog();
        catalog.retired.run_until_cancelled(keep_under(&gate, &catalog)).await;
    }
}

/// Finishes what other processes have left: an earlier release's erasures, and a scrub that failed or was cut short.
pub(crate) async fn finish_erasures(gate: Arc<Gate>) {
    while gate.erase_again().await.is_err() {
        tokio::time::sleep(RETENTION_INTERVAL).await;
    }
    while gate.store.driver().file().is_some() {
        let started = Instant::now();
        if gate.store.owed_scrub().await.is_ok_and(|ticket| ticket.is_some()) {
            let _ = gate.scrub().await;
        }
        tokio::time::sleep(rest_after(started)).await;
    }
}

/// A scrub reads the whole file, so a large one gets it less often.
fn rest_after(scrub: Instant) -> Duration {
    SCRUB_INTERVAL.max(scrub.elapsed() * 20)
}

/// Never ends, and costs nothing where no action has a `retain`.
///
/// A flow that has yet to hear its outcome still needs the data, so the first walk spares its request. Hearing it is a
/// change, which brings the request before that walk again; a second walk, far behind, takes those that nobody fetched.
async fn keep_under(gate: &Gate, catalog: &Edition) {
    let mut walks = Vec::new();
    let declared = catalog
        .declared_actions()
        .into_iter()
        .map(|action| (action.name.clone(), Whose::Action(&action.name), action.retain));
    let tools = catalog
        .tool_settings()
        .into_iter()
        .map(|settings| (format!("tools of {}", settings.name), Whose::Tools(&settings.name), settings.retain));
    for (name, whose, retain) in declared.chain(tools) {
        let Some(retain) = retain else { continue };
        walks.push((format!("retain {name}"), whose, retain, true));
        walks.push((format!("retain untold {name}"), whose, Period(retain.0 + GIVE_UP_AFTER.0), false));
    }
    if walks.is_empty() {
        return std::future::pending().await;
    }
    let (mut is_dirty, mut next_scrub) = (false, Instant::now());
    loop {
        for (walk, whose, age, spares_untold) in &walks {
            is_dirty |= gate.erase_aged(walk, *whose, *age, *spares_untold).await.unwrap_or(true);
        }
        if is_dirty && next_scrub <= Instant::now() {
            let started = Instant::now();
            is_dirty = gate.scrub().await.is_err();
            next_scrub = Instant::now() + rest_after(started);
        }
        tokio::time::sleep(RETENTION_INTERVAL).await;
    }
}

impl Gate {
    /// Works on the job that a request of a tenant's own action got when it closed. It goes by today's `retain`.
    pub(crate) async fn erase_when_due(&self, job: &Job) -> Result<(), Refusal> {
        let loaded = self.load(&job.request).await?;
        let (request, now) = (&loaded.request, loaded.now);
        let action = self.catalog_of(request).await?.action(&request.action, request.scope.as_ref());
        // An action that is gone can no longer take back what it had promised.
        let retain = action.filter(|_| !request.tenant_removed).map_or(Some(Period::ZERO), |action| action.retain);
        let again_in = match request.closed_at.zip(retain).map(|(closed, retain)| closed + retain) {
            Some(due) if now < due => Some(due - now),
            Some(due) => {
                let (mut erasure, spares_untold) = (Erasure::default(), now < due + GIVE_UP_AFTER);
                self.erase_all(vec![request.id.clone()], Some(&Actor::gate()), spares_untold, &mut erasure).await?;
                (erasure.open > 0).then_some(UNTOLD_INTERVAL)
            }
            None => None,
        };
        Ok(self.store.release_if_leased(&job.lease, again_in).await?)
    }

    /// Goes on with one walk through the requests that have not changed for `age`. Gives whether it erased any.
    async fn erase_aged(
        &self,
        walk: &str,
        whose: Whose<'_>,
        age: Period,
        spares_untold: bool,
    ) -> Result<bool, Refusal> {
        let before = self.store.now().await? - age.max(COMMIT_LAG);
        let (mut cursor, mut erasure) = (self.store.cursor(walk).await?, Erasure::default());
        let action = if let Whose::Action(name) = whose { Some(name) } else { None };
        let belongs = |action: &str| match whose {
            Whose::Action(_) => true,
            Whose::Tools(destination) => {
                self.catalog().tool_settings_of(action).is_some_and(|settings| settings.name == destination)
            }
        };
        while let (aged, Some(next)) = self.store.aged(action, &cursor, before, BATCH * 8).await? {
            let ids = aged.into_iter().filter(|(_, action)| belongs(action)).map(|(id, _)| id).collect();
            self.erase_all(ids, Some(&Actor::gate()), spares_untold, &mut erasure).await?;
            self.store.save_cursor(walk, &next).await?;
            cursor = next;
        }
        Ok(erasure.erased > 0)
    }
}
