//! The leases that this node holds, and their renewal.
//!
//! Each is counted from before it was asked for, so it always lapses here before it does in the database.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{sync::OwnedSemaphorePermit, time::Instant};
use visto_core::{
    change::{LEASE, Lease},
    id::LeaseToken,
};
use visto_store::Store;

use crate::gate::warn_of_outage;

const RENEW_INTERVAL: Duration = Duration::from_secs(1);
/// Most jobs end sooner than this, and cost no renewal.
const RENEW_AFTER: Duration = Duration::from_secs(1);
const BATCH: usize = 500;

/// When each lease was last confirmed, by job and token.
#[derive(Default)]
pub(super) struct Leases(Mutex<BTreeMap<(String, LeaseToken), Instant>>);

/// A job and a worker. The lease is renewed until this is dropped.
pub struct Holding {
    pub lease: Lease,
    leases: Arc<Leases>,
    _worker: OwnedSemaphorePermit,
}

fn key(lease: &Lease) -> (String, LeaseToken) {
    (lease.job.clone(), lease.token.clone())
}

fn has_lapsed(confirmed: &Instant) -> bool {
    confirmed.elapsed() >= LEASE.to_duration()
}

impl Holding {
    /// Tells at any later moment whether the lease is still surely ours.
    pub fn liveness(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let (leases, key) = (self.leases.clone(), key(&self.lease));
        move || leases.0.lock().get(&key).is_some_and(|confirmed| !has_lapsed(confirmed))
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.leases.0.lock().remove(&key(&self.lease));
    }
}

impl Leases {
    pub fn hold(self: &Arc<Self>, lease: Lease, asked: Instant, worker: OwnedSemaphorePermit) -> Holding {
        self.0.lock().insert(key(&lease), asked);
        Holding { lease, leases: self.clone(), _worker: worker }
    }

    pub fn has_lapsed_holder(&self, job: &str) -> bool {
        let held = self.0.lock();
        held.range((job.to_owned(), LeaseToken::new(0))..=(job.to_owned(), LeaseToken::new(u128::MAX)))
            .any(|(_, confirmed)| has_lapsed(confirmed))
    }

    /// Goes on while the node stops, for the attempts that it is finishing.
    pub async fn keep_renewed(self: Arc<Self>, store: Store) {
        loop {
            tokio::time::sleep(RENEW_INTERVAL).await;
            let ageing: Vec<_> = {
                let held = self.0.lock();
                let ageing = held.iter().filter(|(_, confirmed)| confirmed.elapsed() >= RENEW_AFTER);
                ageing.map(|((job, token), _)| Lease { job: job.clone(), token: token.clone() }).collect()
            };
            for leases in ageing.chunks(BATCH) {
                let asked = Instant::now();
                for (lease, _) in store.renew(leases, LEASE).await.inspect_err(warn_of_outage).unwrap_or_default() {
                    self.0.lock().entry(key(&lease)).and_modify(|confirmed| *confirmed = asked);
                }
            }
        }
    }
}
