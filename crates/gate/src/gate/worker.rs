//! The seam for the outbox's lanes that the gate cannot serve by itself.

use std::{any::Any, sync::Arc};

use async_trait::async_trait;
use visto_core::{Refusal, change::Lane};
use visto_store::Job;

use super::Gate;
use crate::leases::Holding;

#[async_trait]
pub trait Worker: Any + Send + Sync {
    /// How many of the lane's jobs a node works on at once.
    fn concurrency(&self, lane: &Lane) -> usize;

    /// A job that this neither ends nor postpones comes back when its lease lapses. If the refusal is `corrupt`, the
    /// gate sets the job's request aside.
    async fn work(self: Arc<Self>, gate: &Arc<Gate>, lane: &Lane, job: &Job, holding: Holding) -> Result<(), Refusal>;
}
