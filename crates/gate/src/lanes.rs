//! This node's view of the outbox's lanes: which may have work, and which workers are free.
//!
//! A tenant's lane has a pump only while it has work, and is forgotten soon after.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use visto_core::change::{JobChange, JobStep, Lane};

#[derive(Default)]
pub(crate) struct Lanes {
    states: Mutex<BTreeMap<Lane, Arc<LaneState>>>,
    /// Lanes that have no pump yet.
    unserved: Mutex<Vec<Lane>>,
    has_unserved: Notify,
    /// Set once the outbox has started.
    pub is_open: AtomicBool,
}

#[derive(Default)]
pub(crate) struct LaneState {
    pub has_work: Notify,
    pub round: Mutex<Round>,
    has_pump: AtomicBool,
    /// How many there are, and the free ones. Its pump sets them.
    workers: Mutex<Option<(usize, Arc<Semaphore>)>>,
}

/// Whose turn it is in a lane that is behind.
#[derive(Default)]
pub(crate) struct Round {
    /// Set when the oldest jobs have taken every free worker: to their party, which has had its turn.
    pub after_oldest: Option<Option<String>>,
    pub waiting: VecDeque<String>,
    /// The last party that the round has looked at, if there may be more.
    pub looked_to: String,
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
        let state = self.state(lane);
        state.has_work.notify_one();
        // Agents are the pumps of their own pull lanes.
        if !matches!(lane, Lane::Pull(_)) && !state.has_pump.swap(true, SeqCst) {
            self.unserved.lock().push(lane.clone());
            self.has_unserved.notify_one();
        }
    }

    /// Says that the lane's pump has ended. The next wake-up calls for a new one.
    pub fn rest(&self, lane: &Lane) {
        let state = self.state(lane);
        state.has_pump.store(false, SeqCst);
        if state.has_work.notified().now_or_never().is_some() {
            self.wake(lane);
        }
    }

    pub fn forget_idle(&self) {
        self.states.lock().retain(|lane, state| {
            let is_at_work = state.workers.lock().as_ref().is_some_and(|(_, free)| Arc::strong_count(free) > 1);
            is_at_work || Arc::strong_count(state) > 1 || state.has_pump.load(SeqCst) || lane.tenant().is_none()
        });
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
        states.entry(lane.clone()).or_default().clone()
    }
}

#[cfg(test)]
mod tests {
    use visto_core::{id::TenantId, tenant::qualified};

    use super::*;

    #[test]
    fn a_tenants_lane_is_forgotten_once_it_has_no_pump_and_no_work_under_way() {
        let (lanes, shared) = (Lanes::default(), Lane::Send("booking".into()));
        let own = Lane::Send(qualified("booking", Some(&TenantId::new(1))));
        let is_kept = |lane: &Lane| {
            lanes.forget_idle();
            lanes.states.lock().contains_key(lane)
        };
        for lane in [&shared, &own] {
            lanes.wake(lane);
            lanes.woken(lane).now_or_never().unwrap();
            assert!(is_kept(lane));
        }
        let worker = lanes.state(&own).staff(1).try_acquire_owned().unwrap();
        lanes.rest(&own);
        lanes.rest(&shared);
        assert!(is_kept(&own));
        drop(worker);
        assert_eq!((is_kept(&own), is_kept(&shared)), (false, true));

        lanes.unserved().now_or_never().unwrap();
        lanes.wake(&own);
        assert_eq!(lanes.unserved().now_or_never(), Some(vec![own]));
    }
}
