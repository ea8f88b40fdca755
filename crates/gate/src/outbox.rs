//! The one outbox: a pump for each lane leases its due jobs and hands them to workers.
//!
//! A lane has its own bounded workers, so one that hangs delays no other.

use std::sync::Arc;

use tokio::{sync::OwnedSemaphorePermit, time::Instant};
use tokio_util::sync::CancellationToken;
use visto_core::{Code, Refusal, change::Lane, id::RequestId, lifecycle::Command};
use visto_store::Job;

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

pub(crate) fn start(gate: &Arc<Gate>) {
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
                own.spawn(keep_pumping(own.clone(), lane));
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
    work: impl Future<Output = Result<(), Refusal>> + Send + 'static,
) {
    // Boxed, or spawning would copy its large state several times.
    let (own, work) = (gate.clone(), Box::pin(work));
    gate.spawn(async move {
        if work.await.is_err_and(|refusal| refusal.code == Code::Corrupt) {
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

fn concurrency(catalog: &Edition, lane: &Lane) -> usize {
    let count = match lane {
        Lane::Send(name) => catalog.destination(name, None).map(|destination| destination.concurrency),
        _ => catalog.worker(lane).map(|worker| worker.concurrency(lane)),
    };
    count.unwrap_or(DEFAULT_WORKERS)
}

async fn pump(gate: &Arc<Gate>, lane: &Lane, count: usize, until: &CancellationToken) -> Option<()> {
    let state = gate.lanes.state(lane);
    let workers = state.staff(count);
    loop {
        until.run_until_cancelled(state.has_work.notified()).await?;
        // Jobs are leased only for workers that are free, so none waits on this node while another could take it.
        let first = until.run_until_cancelled(workers.clone().acquire_owned()).await?.ok()?;
        let others = std::iter::from_fn(|| workers.clone().try_acquire_owned().ok());
        let free: Vec<_> = std::iter::once(first).chain(others).take(BATCH.min(count.div_ceil(2))).collect();
        let asked = Instant::now();
        let jobs = gate.store.lease(lane, &gate.new_lease_token(), gate.leases.time, free.len()).await;
        let jobs = jobs.map_err(Refusal::from).unwrap_or_default();
        if jobs.len() == free.len() {
            state.has_work.notify_one();
        }
        jobs.into_iter().zip(free).for_each(|(job, worker)| start_job(gate, lane, job, asked, worker));
    }
}

fn start_job(gate: &Arc<Gate>, lane: &Lane, job: Job, asked: Instant, worker: OwnedSemaphorePermit) {
    // After an outage a worker here may still hold the result of the last attempt, and knows better than a new one.
    if !gate.leases.has_lapsed_holder(&job.lease.job) {
        let holding = gate.leases.hold(job.lease.clone(), asked, worker);
        launch(gate, job.request.clone(), work(gate.clone(), lane.clone(), job, holding));
    }
}

async fn work(gate: Arc<Gate>, lane: Lane, job: Job, holding: Holding) -> Result<(), Refusal> {
    match &lane {
        Lane::Send(destination) => delivery::work(gate, destination, job.request, holding).await,
        Lane::Reminders => {
            remind(&gate, &job).await;
            Ok(())
        }
        _ => {
            let Some(worker) = gate.catalog().worker(&lane) else { return Ok(()) };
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
