//! The one outbox: a pump for each lane leases its due jobs and hands them to workers.
//!
//! A lane has its own bounded workers, so one that hangs delays no other.

mod leases;

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{
    sync::{Notify, OwnedSemaphorePermit, Semaphore},
    time::Instant,
};
use visto_core::{
    Code, Refusal,
    change::{JobChange, JobStep, LEASE, Lane, Lease},
};
use visto_store::Job;

pub use self::leases::Holding;
use self::leases::Leases;
use crate::{
    channels, continuation, delivery,
    gate::{Gate, refuse},
};

const BATCH: usize = 64;
/// For an agent's pushes to one host, and for clearing out the jobs of a destination that is gone.
const DEFAULT_WORKERS: usize = 64;

#[derive(Default)]
pub struct Outbox {
    lanes: Mutex<BTreeMap<Lane, Arc<LaneState>>>,
    /// Lanes that have no pump yet.
    unserved: Mutex<Vec<Lane>>,
    has_unserved: Notify,
    leases: Arc<Leases>,
}

#[derive(Default)]
struct LaneState {
    has_work: Notify,
    /// Set by its pump.
    workers: std::sync::OnceLock<Arc<Semaphore>>,
}

/// The lane that a committed change gives something to do, now or soon.
pub fn lane_to_wake(change: &JobChange) -> Option<&Lane> {
    let is_send = matches!(change.lane, Lane::Send(_));
    match change.step {
        JobStep::Put { lease: None, .. } => Some(&change.lane),
        // The next continuation of its thread is free to go.
        JobStep::Remove | JobStep::RemoveUnlessLeased if !is_send => Some(&change.lane),
        _ => None,
    }
}

impl Outbox {
    pub fn wake(&self, lane: &Lane) {
        self.lane(lane).has_work.notify_one();
    }

    /// Ends when the lane may have work. Each wake-up ends one such wait.
    pub async fn woken(&self, lane: &Lane) {
        self.lane(lane).has_work.notified().await;
    }

    /// Takes a free worker for a job that is about to be committed with this lease.
    pub fn reserve(&self, lane: &Lane, lease: Lease) -> Option<Holding> {
        let worker = self.lane(lane).workers.get()?.clone().try_acquire_owned().ok()?;
        Some(self.leases.hold(lease, Instant::now(), worker))
    }

    fn lane(&self, lane: &Lane) -> Arc<LaneState> {
        let mut lanes = self.lanes.lock();
        if let Some(state) = lanes.get(lane) {
            return state.clone();
        }
        // Agents are the pumps of their own pull lanes.
        if !matches!(lane, Lane::Pull(_)) {
            self.unserved.lock().push(lane.clone());
            self.has_unserved.notify_one();
        }
        lanes.entry(lane.clone()).or_default().clone()
    }
}

pub(crate) fn start(gate: &Arc<Gate>) {
    for destination in &gate.destinations {
        gate.outbox.wake(&Lane::Send(destination.identity.name.clone()));
    }
    let (renewing, tasks) = (gate.outbox.leases.clone().keep_renewed(gate.store.clone()), gate.tasks.clone());
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = tasks.wait() => {}
            () = renewing => {}
        }
    });
    let gate = gate.clone();
    tokio::spawn(async move {
        while gate.stopping.run_until_cancelled(gate.outbox.has_unserved.notified()).await.is_some() {
            for lane in std::mem::take(&mut *gate.outbox.unserved.lock()) {
                gate.tasks.spawn(pump(gate.clone(), lane));
            }
        }
    });
}

async fn pump(gate: Arc<Gate>, lane: Lane) -> Option<()> {
    let state = gate.outbox.lane(&lane);
    let count = match lane {
        // Chat services want one call at a time, and readers want the cards in order.
        Lane::Cards(_) => 1,
        _ => delivery::destination(&gate, &lane).map_or(DEFAULT_WORKERS, |destination| destination.concurrency),
    };
    let workers = state.workers.get_or_init(|| Arc::new(Semaphore::new(count)));
    loop {
        gate.stopping.run_until_cancelled(state.has_work.notified()).await?;
        // Jobs are leased only for workers that are free, so none waits on this node while another could take it.
        let first = gate.stopping.run_until_cancelled(workers.clone().acquire_owned()).await?.ok()?;
        let others = std::iter::from_fn(|| workers.clone().try_acquire_owned().ok());
        let free: Vec<_> = std::iter::once(first).chain(others).take(BATCH.min(count.div_ceil(2))).collect();
        let asked = Instant::now();
        let jobs = gate
            .store
            .lease(&lane, &gate.new_lease_token(), LEASE, free.len())
            .await
            .map_err(refuse)
            .unwrap_or_default();
        if jobs.len() == free.len() {
            state.has_work.notify_one();
        }
        jobs.into_iter().zip(free).for_each(|(job, worker)| start_job(&gate, &lane, job, asked, worker));
    }
}

fn start_job(gate: &Arc<Gate>, lane: &Lane, job: Job, asked: Instant, worker: OwnedSemaphorePermit) {
    // After an outage a worker here may still hold the result of the last attempt, and knows better than a new one.
    if gate.outbox.leases.has_lapsed_holder(&job.lease.job) {
        return;
    }
    let holding = gate.outbox.leases.hold(job.lease.clone(), asked, worker);
    let (own, lane) = (gate.clone(), lane.clone());
    gate.tasks.spawn(async move {
        let done: Result<(), Refusal> = match &lane {
            Lane::Send(_) => delivery::work(&own, &lane, &job.request, holding).await,
            Lane::Push(agent, _) | Lane::Pull(agent) => continuation::push(&own, agent, &job, holding).await,
            // These end or postpone their own jobs, and never set a request aside.
            Lane::Cards(channel) => return channels::work(&own, channel, &job, holding).await,
            Lane::Poll(channel) => return channels::telegram::poll(&own, channel, holding).await,
            Lane::Reminders => return channels::remind(&own, &job, holding).await,
        };
        if done.is_err_and(|refusal| refusal.code == Code::Corrupt) {
            let _ = own.store.set_aside(&job.request).await;
        }
    });
}
