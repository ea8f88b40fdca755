//! What one node's calls and workers share. The other modules add the gate's methods, a subject each.

mod admin_desk;
mod catalog;
mod library;
mod tenant_cache;
mod worker;

use std::sync::{Arc, atomic::AtomicU64};

use parking_lot::{Mutex, RwLock};
use rand::{RngExt, rngs::StdRng};
use tokio_util::{sync::CancellationToken, task::TaskTracker};
use visto_core::{
    Period, Refusal, Timestamp,
    change::{Change, LEASE},
    id::LeaseToken,
    secret::Secret,
};
use visto_store::{
    Store,
    capacity::{Capacity, DEFAULT_MEMORY},
};

use self::tenant_cache::TenantCache;
pub use self::{
    admin_desk::AdminDesk,
    catalog::{Catalog, Edition, split_public_url},
    library::{Library, Offering},
    worker::Worker,
};
use crate::{
    detach::Detached, hub::Hub, lanes::Lanes, leases::Leases, limits::Limits, token_store::TokenStore,
    token_uses::TokenUses,
};

pub struct Gate {
    pub(crate) store: Store,
    pub(crate) edition: RwLock<Arc<Edition>>,
    pub(crate) tenants: TenantCache,
    pub(crate) observers: Vec<Arc<dyn Observer>>,
    pub(crate) hub: Hub,
    pub(crate) lanes: Lanes,
    pub(crate) leases: Arc<Leases>,
    pub(crate) limits: Limits,
    pub capacity: Capacity,
    pub(crate) token_uses: TokenUses,
    /// Once cancelled, no new work starts and long polls answer.
    pub(crate) stopping: CancellationToken,
    /// The calls and attempts that must end before the process does.
    pub(crate) tasks: TaskTracker,
    pub(crate) last_id: Mutex<u64>,
    /// How many changes this node has committed, by which background work paces itself.
    pub(crate) commits: AtomicU64,
    /// Held by the search that is bringing the index up to date.
    pub(crate) indexing: tokio::sync::Mutex<()>,
    random: Mutex<StdRng>,
}

/// Hears of each change that this node has committed. It must not block.
pub trait Observer: Send + Sync {
    fn committed(&self, change: &Change);
}

/// What stays the same for a gate's whole life.
pub struct Options {
    /// How long this node holds a job without renewing it.
    pub lease_time: Period,
    /// The bytes that the process is to stay within.
    pub memory: usize,
    pub observers: Vec<Arc<dyn Observer>>,
    /// The only source of chance in the gate's work, so that a simulation can seed it.
    pub random: StdRng,
}

impl Default for Options {
    fn default() -> Self {
        Self { lease_time: LEASE, memory: DEFAULT_MEMORY, observers: Vec::new(), random: rand::make_rng() }
    }
}

impl Gate {
    pub fn new(store: Store, catalog: Arc<dyn Catalog>, options: Options) -> Arc<Self> {
        let stopping = CancellationToken::new();
        Arc::new(Self {
            store,
            limits: Limits::new(catalog.requests_per_minute()),
            capacity: Capacity::new(options.memory),
            edition: RwLock::new(Edition::new(catalog, stopping.child_token())),
            tenants: TenantCache::default(),
            observers: options.observers,
            hub: Hub::default(),
            token_uses: TokenUses::default(),
            lanes: Lanes::default(),
            leases: Leases::new(options.lease_time),
            stopping,
            tasks: TaskTracker::new(),
            last_id: Mutex::new(0),
            commits: AtomicU64::new(0),
            indexing: Default::default(),
            random: Mutex::new(options.random),
        })
    }

    /// The operator's catalog, which has nothing of any tenant's. Hold it only for one piece of work, since a reload
    /// waits for that to end.
    pub fn catalog(&self) -> Arc<Edition> {
        self.edition.read().clone()
    }

    /// For the keyed hashes in what a surface hands out, such as a button or a form.
    pub fn secret(&self) -> &Secret {
        self.store.secret()
    }

    pub fn token_store(&self) -> TokenStore {
        TokenStore { store: self.store.clone(), tasks: self.tasks.clone(), stopping: self.stopping.clone() }
    }

    /// The database's clock.
    pub async fn now(&self) -> Result<Timestamp, Refusal> {
        Ok(self.store.now().await?)
    }

    pub fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled()
    }

    /// Runs work that a stop waits for.
    pub fn spawn<F: Future<Output: Send> + Send + 'static>(&self, work: F) -> tokio::task::JoinHandle<F::Output> {
        self.tasks.spawn(work)
    }

    /// Runs work that a stop cuts short.
    pub(crate) fn spawn_until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs work to its end even if its caller hangs up.
    pub(crate) fn detach<F: Future<Output: Send> + Send + 'static>(&self, work: F) -> Detached<F::Output> {
        Detached::new(Box::pin(work), self.tasks.token())
    }

    pub fn entropy(&self) -> u128 {
        self.random.lock().random()
    }

    pub(crate) fn new_lease_token(&self) -> LeaseToken {
        LeaseToken::new(self.entropy())
    }
}
