//! Holds every request, and every record of people and agents, to its keyed hashes and to the history.

use std::collections::BTreeSet;

use futures_util::{StreamExt, stream};
use serde::Serialize;
use visto_store::{Cause, Result};

use super::{AT_ONCE, PAGE, checkpoint::Checkpoint};
use crate::gate::Gate;

#[derive(Default, Serialize)]
pub struct Findings {
    pub requests: u64,
    pub events: u64,
    pub faults: Vec<Fault>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub restorations: Vec<Restoration>,
}

/// No fault, but what happened between the backup and this moment is not in the history.
#[derive(Serialize)]
pub struct Restoration {
    pub at: String,
    pub cause: Cause,
}

#[derive(Serialize)]
pub struct Fault {
    /// A request's id, or the kind and the name of another record.
    pub subject: String,
    pub fault: String,
}

pub async fn verify(gate: &Gate, checkpoints: &[Checkpoint]) -> Result<Findings> {
    loop {
        let stage = gate.secret().ring().stage();
        let findings = verify_once(gate, checkpoints).await?;
        gate.store.follow_keys().await?;
        // Rows that a key rotation has moved meanwhile may have looked altered.
        if findings.faults.is_empty() || gate.secret().ring().stage() == stage {
            return Ok(findings);
        }
    }
}

async fn verify_once(gate: &Gate, checkpoints: &[Checkpoint]) -> Result<Findings> {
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
    let history = store.examine_history().await?;
    // The history could only repeat, less exactly, what is known of these.
    let known: BTreeSet<_> = findings.faults.iter().map(|found| found.subject.clone()).collect();
    let faults = history.faults.into_iter().filter(|(subject, _)| !known.contains(subject));
    findings.faults.extend(faults.map(|(subject, fault)| Fault { subject, fault }));
    findings.restorations =
        history.restorations.into_iter().map(|(at, cause)| Restoration { at: at.to_string(), cause }).collect();
    for Checkpoint { length, head, at, .. } in checkpoints {
        if *length > 0 && store.batch_hash(*length).await? != *head {
            let fault = "the history no longer contains it: it was cut short, rewritten or restored".into();
            findings.faults.push(Fault { subject: format!("checkpoint of {at}"), fault });
        }
    }
    Ok(findings)
}
