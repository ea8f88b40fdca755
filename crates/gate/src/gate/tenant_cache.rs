//! The catalogs of the tenants that this node has lately worked for. One that is idle takes no memory.

use std::{collections::HashMap, hash::Hash, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;
use visto_core::{authority::Scope, id::TenantId, tenant::Tenant};

use super::catalog::Edition;

const MOST_ENTRIES: usize = 2048;
const IDLE: Duration = Duration::from_secs(20);

#[derive(Default)]
pub(crate) struct TenantCache(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    /// The tenant that a scope belongs to, if any.
    scopes: HashMap<String, Entry<Option<TenantId>>>,
    catalogs: HashMap<TenantId, Entry<Arc<Edition>>>,
}

struct Entry<T> {
    value: T,
    /// The store's, from before the value was read. In any other, the value must be read again.
    epoch: u64,
    used: Instant,
}

impl<T: Clone> Entry<T> {
    fn in_epoch(&mut self, epoch: u64) -> Option<T> {
        self.used = Instant::now();
        (self.epoch == epoch).then(|| self.value.clone())
    }
}

/// When it is full, the half that has been idle the longest makes room.
fn insert<K: Hash + Eq, T>(map: &mut HashMap<K, Entry<T>>, key: K, value: T, epoch: u64) {
    if map.len() >= MOST_ENTRIES {
        let mut times: Vec<_> = map.values().map(|entry| entry.used).collect();
        let median = *times.select_nth_unstable(MOST_ENTRIES / 2).1;
        map.retain(|_, entry| entry.used > median);
    }
    map.insert(key, Entry { value, epoch, used: Instant::now() });
}

impl TenantCache {
    /// Nothing if it is not known, and otherwise the catalog of the scope's tenant, if it has one.
    pub fn of_scope(&self, scope: &Scope, epoch: u64) -> Option<Option<Arc<Edition>>> {
        let Entries { scopes, catalogs } = &mut *self.0.lock();
        match scopes.get_mut(scope.as_str())?.in_epoch(epoch)? {
            Some(id) => catalogs.get_mut(&id)?.in_epoch(epoch).map(Some),
            None => Some(None),
        }
    }

    pub fn of_tenant(&self, id: &TenantId, epoch: u64) -> Option<Arc<Edition>> {
        self.0.lock().catalogs.get_mut(id)?.in_epoch(epoch)
    }

    /// One of any epoch, so that a change to one tenant does not have all others' built again.
    pub fn of_version(&self, tenant: &Tenant) -> Option<Arc<Edition>> {
        let catalog = self.0.lock().catalogs.get(&tenant.id)?.value.clone();
        (catalog.tenant() == Some(tenant)).then_some(catalog)
    }

    pub fn keep_scope(&self, scope: &Scope, tenant: Option<TenantId>, epoch: u64) {
        insert(&mut self.0.lock().scopes, scope.as_str().into(), tenant, epoch);
    }

    pub fn keep_catalog(&self, id: TenantId, catalog: Arc<Edition>, epoch: u64) {
        let mut entries = self.0.lock();
        // Asked under the lock, so that none slips in behind a reload's `clear`.
        if !catalog.retired.is_cancelled() {
            insert(&mut entries.catalogs, id, catalog, epoch);
        }
    }

    pub fn forget(&self, id: &TenantId) {
        self.0.lock().catalogs.remove(id);
    }

    pub fn clear(&self) {
        *self.0.lock() = Entries::default();
    }

    pub fn forget_idle(&self) {
        let Entries { scopes, catalogs } = &mut *self.0.lock();
        scopes.retain(|_, entry| entry.used.elapsed() < IDLE);
        catalogs.retain(|_, entry| entry.used.elapsed() < IDLE);
    }
}
