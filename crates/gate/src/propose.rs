//! Takes a proposal: a new request, or the one that it repeats.

use std::sync::Arc;

use tokio::time::Instant;
use visto_core::{
    Refusal, Timestamp,
    authority::Agent,
    id::RequestId,
    lifecycle::{
        Context, Proposal, Proposed, {self},
    },
};

use crate::{
    commit::{Rounds, Snapshot},
    gate::Gate,
};

impl Gate {
    pub async fn propose(self: &Arc<Self>, agent: Agent, proposal: Proposal) -> Result<Snapshot, Refusal> {
        self.limits.check_agent(&agent)?;
        let gate = self.clone();
        self.detach(async move { gate.store_proposal(&agent, proposal).await }).await
    }

    async fn store_proposal(&self, agent: &Agent, proposal: Proposal) -> Result<Snapshot, Refusal> {
        let catalog = self.catalog();
        let (name, scope) = (&proposal.action, proposal.scope.as_ref());
        // What is about to be refused asks no tool server, whose trouble the agent would be told of.
        let action = match catalog.offers(agent, name) {
            true => catalog.action_to_seal(name, scope).await?,
            false => catalog.action(name, scope),
        };
        let action = action.as_deref().ok_or_else(lifecycle::no_such_action)?;
        let proposal = proposal.admit(agent, action)?;
        let lookup = proposal.lookup(agent, self.store.secret());
        let mut rounds = Rounds::new();
        loop {
            let taken = Instant::now();
            let (earlier, places, now) = self.store.earlier(&lookup).await?;
            let materials = self.materials(&catalog, Some(action), &agent.id, Some(&proposal.content), now).await?;
            let channels = catalog.channels(proposal.scope.as_ref());
            let context = Context { channels, ..self.context(now, Some(action), &materials) };
            match proposal.propose(self.new_request_id(now), agent, earlier, places, context)? {
                Proposed::Repeat(request) => {
                    return Ok(Snapshot {
                        repeat: true,
                        ..self.settle(Snapshot { request: *request, now, taken, repeat: true }).await
                    });
                }
                Proposed::New(change) => match self.commit(&change).await {
                    Ok(()) => return Ok(Snapshot { request: change.request, now, taken, repeat: false }),
                    Err(error) => rounds.again(error, self.entropy()).await?,
                },
            }
        }
    }

    /// The time and a counter, then 68 random bits: ids sort by creation, and new rows land at the end of each index.
    fn new_request_id(&self, now: Timestamp) -> RequestId {
        let mut last = self.last_id.lock();
        *last = (*last + 1).max(now.0.unsigned_abs() << 12);
        RequestId::new(u128::from(*last) << 68 | self.entropy() >> 60)
    }
}
