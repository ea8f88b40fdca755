//! Holds a call while its request is decided, and notes when the outcome has been handed over.

use std::{sync::Arc, time::Duration};

use visto_core::{
    Refusal,
    authority::{Agent, Caller},
    lifecycle::{Command, Proposal, awaits_collection},
    request::{Request, State},
    weight,
};
use visto_store::capacity::{self, SMALL_BYTES};

use crate::{commit::Snapshot, delivery::room_to_send, gate::Gate};

impl Gate {
    /// Proposes or joins, and answers as soon as there is an outcome, or else when the time is up.
    ///
    /// The call's room in the memory budget is given back for the wait, so the caller must hold nothing large.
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
        let (id, repeat) = (proposed.request.id.clone(), proposed.repeat);
        let proposed = Some(proposed).filter(|proposed| is_small(&proposed.request));
        capacity::release();
        match self.wait(&Caller::Agent(agent), &id, longest).await {
            Ok(waited) => Ok(Snapshot { repeat, ..waited }),
            // The request is stored. A caller who cannot be shown it is told to try again, and then joins it.
            Err(refusal) => proposed.ok_or(refusal),
        }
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

fn is_small(request: &Request) -> bool {
    let data = request.continuation.as_ref().map_or(0, |continuation| weight::of(&continuation.route.data));
    room_to_send(request) + weight::of(&request.sealed().content) + data <= SMALL_BYTES
}
