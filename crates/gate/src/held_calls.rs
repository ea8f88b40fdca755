//! Holds a call while its request is decided, and notes when the outcome has been handed over.

use std::{sync::Arc, time::Duration};

use visto_core::{
    Refusal,
    authority::{Agent, Caller},
    lifecycle::{Command, Proposal, awaits_collection},
    request::State,
};

use crate::{commit::Snapshot, gate::Gate};

impl Gate {
    /// Proposes or joins, and answers as soon as there is an outcome, or else when the time is up.
    pub async fn hold(
        self: &Arc<Self>,
        agent: Agent,
        proposal: Proposal,
        longest: Duration,
    ) -> Result<Snapshot, Refusal> {
        let proposed = self.propose(agent.clone(), proposal).await?;
        // Nobody is asked about a draft, so there is nothing to wait for.
        if proposed.request.outcome.is_some() || proposed.request.state == State::Draft || longest.is_zero() {
            return Ok(proposed);
        }
        // The request is stored, and the caller must hear of it even if this read fails.
        let waited = self.wait(&Caller::Agent(agent), &proposed.request.id, longest).await;
        Ok(match waited {
            Ok(waited) => Snapshot { repeat: proposed.repeat, ..waited },
            Err(_) => proposed,
        })
    }

    /// Comes just before a held call is answered with `told`. If that has closed, the next equal call is a new request.
    pub async fn collect(self: &Arc<Self>, told: &Snapshot) -> Result<(), Refusal> {
        if !awaits_collection(&told.request) {
            return Ok(());
        }
        let (gate, id, command) = (self.clone(), told.request.id.clone(), Command::Collect(told.request.state));
        self.detach(async move { gate.apply(&id, &command).await.map(drop) }).await
    }
}
