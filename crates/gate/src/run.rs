//! Starts, reloads and stops a gate's background work.

use std::sync::Arc;

use visto_store::{Error, Reach};

use crate::{
    gate::{Catalog, Edition, Gate},
    history, outbox, pauses, retention, survey, sweep,
};

impl Gate {
    /// Starts the sweep and the outbox. A gate that is not started only changes rows.
    pub fn start(self: &Arc<Self>) {
        history::start(self);
        sweep::start(self);
        self.spawn_until_stopped(retention::finish_erasures(self.clone()));
        self.spawn_until_stopped(retention::keep(self.clone()));
        self.spawn_until_stopped(survey::keep(self.clone()));
        self.spawn_until_stopped(pauses::keep(self.clone()));
        outbox::start(self);
    }

    /// For a node that is sure to be the only one, which need not wait for a dead one's leases to lapse.
    pub async fn take_over_leases(&self) {
        let _ = self.store.end_node_leases().await.inspect_err(Error::log);
    }

    /// Puts `catalog` in force at once. The result ends when the work that began under the old one has.
    pub fn reload(&self, catalog: Arc<dyn Catalog>) -> impl Future<Output = ()> + use<> {
        self.limits.set_requests_per_minute(catalog.requests_per_minute());
        let old = std::mem::replace(&mut *self.edition.write(), Edition::new(catalog, self.stopping.child_token()));
        old.retired.cancel();
        self.tenants.clear();
        outbox::open_send_lanes(self);
        old.released.clone().cancelled_owned()
    }

    /// Starts nothing new, and waits for what is in flight.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.capacity.close();
        self.tasks.close();
        self.tasks.wait().await;
    }

    /// Leaves the database tidy after a stop. Nothing is lost if this is never called.
    pub async fn close(&self) {
        let _ = self.store.keep_up(Reach::Own).await.inspect_err(Error::log);
        self.store.leave_mark().await;
        self.store.driver().close().await;
    }
}
