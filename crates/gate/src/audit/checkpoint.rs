//! Checkpoints: the history's length and the hash of its end, signed, for an auditor to keep elsewhere.

use serde::{Deserialize, Serialize};
use visto_core::{
    Code, Refusal,
    authority::{AUDIT, Caller},
};
use visto_store::Reach;

use super::signing;
use crate::gate::Gate;

const KIND: &str = "checkpoint";

#[derive(Serialize, Deserialize)]
pub struct Checkpoint {
    format: u32,
    pub at: String,
    /// In batches.
    pub length: i64,
    /// Absent while the history is empty.
    pub head: Option<String>,
}

/// It shows nothing of any request, so an auditor of any scope may have it.
pub async fn sign_for(gate: &Gate, caller: &Caller) -> Result<String, Refusal> {
    match caller {
        Caller::Person(person) if person.admin || person.grants.iter().any(|grant| grant.permission == AUDIT) => {
            sign(gate).await
        }
        _ => Err(Refusal::new(Code::Forbidden, "Only an administrator, or a person who holds `audit`, can do that.")),
    }
}

/// Brings the history up to date first.
pub async fn sign(gate: &Gate) -> Result<String, Refusal> {
    let at = gate.now().await?.to_string();
    while gate.store.keep_up(Reach::All).await?.is_behind {
        if gate.is_stopping() {
            return Err(Refusal::unavailable("This node is stopping."));
        }
    }
    let (length, head) = gate.store.history_head().await?.map_or((0, None), |head| (head.number, Some(head.hash)));
    signing::sign(KIND, &Checkpoint { format: 1, at, length, head }, gate.secret())
}

/// Gives what the checkpoint says, if this installation signed it. A leaked key will do, since what it says is checked.
pub fn read(gate: &Gate, text: &str) -> anyhow::Result<Checkpoint> {
    signing::verify(KIND, text, &signing::public_keys(gate.secret(), true)?)
}
