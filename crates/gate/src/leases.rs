//! The leases that this node holds, and their renewal.
//!
//! Each is counted from before it was asked for, so it always lapses here before it does in the database.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::{sync::OwnedSemaphorePermit, time::Instant};
use visto_core::{Period, change::Lease, id::LeaseToken};
use visto_store::{Error, Store};

/// A lease is renewed this many times in its length. Most jobs end before the first, and cost no renewal.
const RENEWALS: u32 = 8;
const BATCH: usize = 500;

pub(crate) struct Leases {
    /// How long a lease lasts.
    pub time: Period,
    /// When each was last confirmed, by job and token.
    held: Mutex<BTreeMap<(String, LeaseToken), Instant>>,
}

/// A job and a worker. The lease is renewed until this is dropped.
pub struct Holding {
    pub lease: Lease,
    leases: Arc<Leases>,
    _worker: OwnedSemaphorePermit,
}

fn key(lease: &Lease) -> (String, LeaseToken) {
    (lease.job.clone(), lease.token.clone())
}

impl Holding {
    /// Tells at any later moment whether the lease is still surely ours.
    pub fn liveness(&self) -> impl Fn() -> bool + Send + Sync + use<> {
        let (leases, key) = (self.leases.clone(), key(&self.lease));
        move || leases.held.lock().get(&key).is_some_and(|confirmed| !leases.has_lapsed(confirmed))
    }
}

impl Drop for Holding {
    fn drop(&mut self) {
        self.leases.held.lock().remove(&key(&self.lease));
    }
}

impl Leases {
    pub fn new(time: Period) -> Arc<Self> {
        Arc::new(Self { time, held: Mutex::default() })
    }

    fn has_lapsed(&self, confirmed: &Instant) -> bool {
        confirmed.elapsed() >= self.time.to_duration()
    }

    pub fn hold(self: &Arc<Self>, lease: Lease, asked: Instant, worker: OwnedSemaphorePermit) -> Holding {
        self.held.lock().insert(key(&lease), asked);
        Holding { lease, leases: self.clone(), _worker: worker }
    }

    pub fn has_lapsed_holder(&self, job: &str) -> bool {
        let held = self.held.lock();
        held.range((job.to_owned(), LeaseToken::new(0))..=(job.to_owned(), LeaseToken::new(u128::MAX)))
            .any(|(_, confirmed)| self.has_lapsed(confirmed))
    }

    /// Goes on while the node stops, for the attempts that it is finishing.
    pub async fn keep_renewed(self: Arc<Self>, store: Store) {
        let interval = self.time.to_duration() / RENEWALS;
        loop {
            tokio::time::sleep(interval).await;
            let ageing: Vec<_> = {
                let held = self.held.lock();
                let ageing = held.iter().filter(|(_, confirmed)| confirmed.elapsed() >= interval);
                ageing.map(|((job, token), _)| Lease { job: job.clone(), token: token.clone() }).collect()
            };
            for leases in ageing.chunks(BATCH) {
                let asked = Instant::now();
                for (lease, _) in store.renew(leases, self.time).await.inspect_err(Error::log).unwrap_or_default() {
                    self.held.lock().entry(key(&lease)).and_modify(|confirmed| *confirmed = asked);
                }
            }
        }
    }
}
