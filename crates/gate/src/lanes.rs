//! This node's view of the outbox's lanes: which may have work, and which workers are free.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use visto_core::change::{JobChange, JobStep, Lane};

#[derive(Default)]
pub(crate) struct Lanes {
    states: Mutex<BTreeMap<Lane, Arc<LaneState>>>,
    /// Lanes that have no pump yet.
    unserved: Mutex<Vec<Lane>>,
    has_unserved: Notify,
}

#[derive(Default)]
pub(crate) struct LaneState {
    pub has_work: Notify,
    /// How many there are, and the free ones. Its pump sets them.
    workers: Mutex<Option<(usize, Arc<Semaphore>)>>,
}

impl LaneState {
    /// Keeps the workers that it has, unless their number is to change.
    pub fn staff(&self, count: usize) -> Arc<Semaphore> {
        let mut workers = self.workers.lock();
        workers.take_if(|(old, _)| *old != count);
        workers.get_or_insert_with(|| (count, Arc::new(Semaphore::new(count)))).1.clone()
    }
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

impl Lanes {
    pub fn wake(&self, lane: &Lane) {
        self.state(lane).has_work.notify_one();
    }

    /// Ends when the lane may have work. Each wake-up ends one such wait.
    pub async fn woken(&self, lane: &Lane) {
        self.state(lane).has_work.notified().await;
    }

    pub fn free_worker(&self, lane: &Lane) -> Option<OwnedSemaphorePermit> {
        self.state(lane).workers.lock().as_ref()?.1.clone().try_acquire_owned().ok()
    }

    /// Waits for lanes that need a pump.
    pub async fn unserved(&self) -> Vec<Lane> {
        self.has_unserved.notified().await;
        std::mem::take(&mut *self.unserved.lock())
    }

    pub fn state(&self, lane: &Lane) -> Arc<LaneState> {
        let mut states = self.states.lock();
        if let Some(state) = states.get(lane) {
            return state.clone();
        }
        // Agents are the pumps of their own pull lanes.
        if !matches!(lane, Lane::Pull(_)) {
            self.unserved.lock().push(lane.clone());
            self.has_unserved.notify_one();
        }
        states.entry(lane.clone()).or_default().clone()
    }
}
