//! Holds every request, and every record of people and agents, to its keyed hashes.

use futures_util::{StreamExt, stream};
use serde::Serialize;
use visto_store::Result;

use super::{AT_ONCE, PAGE};
use crate::gate::Gate;

#[derive(Default, Serialize)]
pub struct Findings {
    pub requests: u64,
    pub events: u64,
    pub faults: Vec<Fault>,
}

#[derive(Serialize)]
pub struct Fault {
    /// A request's id, or the kind and the name of another record.
    pub subject: String,
    pub fault: String,
}

pub async fn verify(gate: &Gate) -> Result<Findings> {
    let store = &gate.store;
    let (mut findings, mut after) = (Findings::default(), String::new());
    while let ids @ [.., last] = store.ids_after(&after, PAGE).await?.as_slice() {
        let mut all = stream::iter(ids).map(|id| async move { (id, store.examine(id).await) }).buffered(AT_ONCE);
        while let Some((id, examined)) = all.next().await {
            let examined = examined?;
            findings.requests += 1;
            findings.events += u64::from(examined.events);
            findings.faults.extend(examined.faults.into_iter().map(|fault| Fault { subject: id.clone(), fault }));
        }
        after.clone_from(last);
    }
    let altered = store.altered_records().await?.into_iter();
    findings.faults.extend(altered.map(|subject| Fault { subject, fault: "its record was altered".into() }));
    Ok(findings)
}
