//! The one outbox: a pump for each lane leases its due jobs and hands them to workers.
//!
//! A lane has its own bounded workers, so one that hangs delays no other.

use std::{
    sync::{Arc, atomic::Ordering::SeqCst},
    time::Duration,
};

use tokio::{
    sync::{OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use tokio_util::sync::CancellationToken;
use visto_core::{
    Code, Refusal,
    change::Lane,
    id::{RequestId, TenantId},
    lifecycle::Command,
    tenant::unqualified,
};
use visto_store::{Job, capacity::Account};

use crate::{
    cards::pause_after,
    commit::Snapshot,
    delivery,
    gate::{Edition, Gate},
    leases::Holding,
};

const BATCH: usize = 64;
/// For reminders, and for clearing out the jobs of a destination that is gone.
const DEFAULT_WORKERS: usize = 64;
/// For how long the pump of a tenant's lane waits for more work.
const LINGER: Duration = Duration::from_secs(1);

pub(crate) fn start(gate: &Arc<Gate>) {
    gate.lanes.is_open.store(true, SeqCst);
    open_send_lanes(gate);
    let (renewing, tasks) = (gate.leases.clone().keep_renewed(gate.store.clone()), gate.tasks.clone());
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = tasks.wait() => {}
            () = renewing => {}
        }
    });
    let own = gate.clone();
    gate.spawn_until_stopped(async move {
        loop {
            for lane in own.lanes.unserved().await {
                match lane.tenant() {
                    Some(tenant) => drop(own.spawn(pump_while_busy(own.clone(), lane, tenant))),
                    None => drop(own.spawn(keep_pumping(own.clone(), lane))),
                }
            }
        }
    });
}

/// Gives each destination its workers ahead of time, so that the first approval finds one free.
pub(crate) fn open_send_lanes(gate: &Gate) {
    for destination in gate.catalog().destinations() {
        gate.lanes.wake(&Lane::Send(destination.identity.name.clone()));
    }
}

/// Starts the work on a job of this request. Every job starts here.
pub(crate) fn launch(
    gate: &Arc<Gate>,
    request: RequestId,
    account: Account,
    work: impl Future<Output = Result<(), Refusal>> + Send + 'static,
) {
    // Boxed, or spawning would copy its large state several times.
    let (own, work) = (gate.clone(), Box::pin(work));
    gate.spawn(async move {
        if account.run(work).await.is_err_and(|refusal| refusal.code == Code::Corrupt) {
            let _ = own.store.set_aside(&request).await;
        }
    });
}

/// Each reload starts the pump anew, since it may change the number of workers.
async fn keep_pumping(gate: Arc<Gate>, lane: Lane) {
    while !gate.is_stopping() {
        let catalog = gate.catalog();
        let (count, retired) = (concurrency(&catalog, &lane), catalog.retired.clone());
        drop(catalog);
        pump(&gate, &lane, count, &retired).await;
        gate.lanes.wake(&lane);
    }
}

async fn pump_while_busy(gate: Arc<Gate>, lane: Lane, tenant: TenantId) {
    let (state, until) = (gate.lanes.state(&lane), &gate.stopping);
    while let Some(Ok(())) = until.run_until_cancelled(tokio::time::timeout(LINGER, state.has_work.notified())).await {
        let Ok(catalog) = gate.known_tenant(&tenant).await else { continue };
        let (count, workers) = tenants_workers(&gate, &catalog.unwrap_or_else(|| gate.catalog()), &lane);
        hand_out(&gate, &lane, count, &workers, until).await;
    }
    gate.lanes.rest(&lane);
}

/// The tenants' lanes to a destination that they share take turns at its workers, so its `concurrency` holds for all.
fn tenants_workers(gate: &Gate, catalog: &Edition, lane: &Lane) -> (usize, Arc<Semaphore>) {
    let is_shared = |name: &&str| catalog.destinations().iter().any(|shared| shared.identity.name == *name);
    let shared = if let Lane::Send(name) = lane { Some(unqualified(name).0).filter(is_shared) } else { None };
    let count = concurrency(catalog, lane);
    (count, gate.lanes.state(&shared.map_or_else(|| lane.clone(), |name| Lane::Send(name.into()))).staff(count))
}

/// For a job that its committer starts itself.
pub(crate) fn free_worker(gate: &Gate, catalog: &Edition, lane: &Lane) -> Option<OwnedSemaphorePermit> {
    if lane.tenant().is_none() || !gate.lanes.is_open.load(SeqCst) {
        return gate.lanes.free_worker(lane);
    }
    tenants_workers(gate, catalog, lane).1.try_acquire_owned().ok()
}

fn concurrency(catalog: &Edition, lane: &Lane) -> usize {
    let count = match lane {
        Lane::Send(name) => catalog.destination(unqualified(name).0, None).map(|destination| destination.concurrency),
        _ => catalog.worker(lane).map(|worker| worker.concurrency(lane)),
    };
    count.unwrap_or(DEFAULT_WORKERS)
}

async fn pump(gate: &Arc<Gate>, lane: &Lane, count: usize, until: &CancellationToken) -> Option<()> {
    let state = gate.lanes.state(lane);
    let workers = state.staff(count);
    loop {
        until.run_until_cancelled(state.has_work.notified()).await?;
        hand_out(gate, lane, count, &workers, until).await?;
    }
}

async fn hand_out(
    gate: &Arc<Gate>,
    lane: &Lane,
    count: usize,
    workers: &Arc<Semaphore>,
    until: &CancellationToken,
) -> Option<()> {
    // Jobs are leased only for workers that are free, so none waits on this node while another could take it.
    let first = until.run_until_cancelled(workers.clone().acquire_owned()).await?.ok()?;
    let others = std::iter::from_fn(|| workers.clone().try_acquire_owned().ok());
    let free: Vec<_> = std::iter::once(first).chain(others).take(BATCH.min(count.div_ceil(2))).collect();
    let asked = Instant::now();
    let jobs = gate.lease(None, lane, gate.leases.time, free.len()).await;
    let jobs = jobs.map_err(Refusal::from).unwrap_or_default();
    if jobs.len() == free.len() {
        gate.lanes.wake(lane);
    }
    jobs.into_iter().zip(free).for_each(|(job, worker)| start_job(gate, lane, job, asked, worker));
    Some(())
}

fn start_job(gate: &Arc<Gate>, lane: &Lane, job: Job, asked: Instant, worker: OwnedSemaphorePermit) {
    // After an outage a worker here may still hold the result of the last attempt, and knows better than a new one.
    if !gate.leases.has_lapsed_holder(&job.lease.job) {
        let holding = gate.leases.hold(job.lease.clone(), asked, worker);
        // Polling lasts, and handles one press at a time.
        let is_polling = matches!(lane, Lane::Poll(_));
        let account = if is_polling { Account::default() } else { gate.capacity.for_job((lane, &job.party)) };
        launch(gate, job.request.clone(), account, work(gate.clone(), lane.clone(), job, holding));
    }
}

async fn work(gate: Arc<Gate>, lane: Lane, job: Job, holding: Holding) -> Result<(), Refusal> {
    match &lane {
        Lane::Send(destination) => delivery::work(gate, unqualified(destination).0, job.request, holding).await,
        Lane::Reminders => {
            remind(&gate, &job).await;
            Ok(())
        }
        Lane::Retention => gate.erase_when_due(&job).await,
        _ => {
            let catalog = match lane.tenant() {
                Some(tenant) => gate.catalog_of_tenant(&tenant).await?,
                None => Some(gate.catalog()),
            };
            // The channels of a deleted tenant have gone with it.
            let Some(catalog) = catalog else { return Ok(gate.store.release_if_leased(&job.lease, None).await?) };
            let Some(worker) = catalog.worker(&lane) else { return Ok(()) };
            drop(catalog);
            worker.work(&gate, &lane, &job, holding).await
        }
    }
}

/// Lets the core see that a reminder or an escalation is due. Its change ends the job, or sets it anew.
async fn remind(gate: &Gate, job: &Job) {
    let again_in = match gate.apply(&job.request, &Command::Tick).await {
        Ok(Snapshot { request, now, .. }) => request.cards.due_at().map(|due| due - now),
        Err(refusal) => pause_after(refusal.code),
    };
    gate.cards().release(&job.lease, again_in).await;
}
