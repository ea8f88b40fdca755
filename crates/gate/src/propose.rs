//! Takes a proposal: a new request, or the one that it repeats.

use std::sync::Arc;

use tokio::time::Instant;
use visto_core::{
    Code, Refusal, Timestamp,
    authority::Agent,
    id::RequestId,
    lifecycle::{
        Context, Lookup, Proposal, Proposed, {self},
    },
};

use crate::{
    commit::{Rounds, Snapshot, brace_for},
    detach::Detached,
    facts::Inquiry,
    gate::{Edition, Gate},
    journal::ROUNDS,
};

impl Gate {
    pub fn propose(self: &Arc<Self>, agent: Agent, proposal: Proposal) -> Detached<Result<Snapshot, Refusal>> {
        let gate = self.clone();
        self.detach(async move { gate.propose_in_tenant(&agent, proposal).await })
    }

    /// Goes by what is known of tenants, and starts again if that turns out to be old.
    async fn propose_in_tenant(&self, agent: &Agent, proposal: Proposal) -> Result<Snapshot, Refusal> {
        let mut catalog = self.catalog_to_propose(agent, &proposal).await?;
        self.limits.check_agent(agent, catalog.tenant_id())?;
        for _ in 0..ROUNDS {
            let refusal = match self.store_proposal(&catalog, agent, proposal.clone()).await {
                Err(refusal) if matches!(refusal.code, Code::Invalid | Code::Forbidden) => refusal,
                answer => return answer,
            };
            self.store.look_for_tenant_changes().await?;
            let tried = std::mem::replace(&mut catalog, self.catalog_to_propose(agent, &proposal).await?);
            if catalog.tenant() == tried.tenant() {
                return Err(refusal);
            }
        }
        Err(Refusal::too_busy())
    }

    /// That of the scope which the request will have. A tenant that the agent cannot reach shows it nothing.
    async fn catalog_to_propose(&self, agent: &Agent, proposal: &Proposal) -> Result<Arc<Edition>, Refusal> {
        let operators = self.catalog();
        if self.store.tenant_epoch() == 0 {
            return Ok(operators);
        }
        let set = operators.action(&proposal.action, None).and_then(|action| action.scope_set_by(&proposal.content));
        self.known_catalog(set.as_ref().or(proposal.scope.as_ref()).filter(|scope| agent.may_reach(Some(scope)))).await
    }

    async fn store_proposal(&self, catalog: &Edition, agent: &Agent, proposal: Proposal) -> Result<Snapshot, Refusal> {
        let (name, scope) = (&proposal.action, proposal.scope.as_ref());
        // What is about to be refused asks no tool server, whose trouble the agent would be told of.
        let action = match catalog.offers(agent, name) {
            true => catalog.action_to_seal(name, scope).await?,
            false => catalog.action(name, scope),
        };
        let action = action.as_deref().ok_or_else(lifecycle::no_such_action)?;
        brace_for(Some(action), Some(&proposal.content)).await;
        let proposal = proposal.admit(agent, action)?;
        let lookup = proposal.lookup(agent, self.store.secret());
        let call_key = proposal.call_key(agent, self.store.secret());
        let (mut rounds, mut inquiry) = (Rounds::new(), Inquiry::default());
        loop {
            let taken = Instant::now();
            if let Some(hash) = &call_key
                && let Some(named) = Box::pin(self.named_by(hash, agent, &proposal)).await?
            {
                return Ok(named);
            }
            let (earlier, places, now) = self.store.earlier(&lookup).await?;
            // That read may have shown a change, or a tenant's own action may have set a scope that is not its tenant's.
            if self.known_catalog(proposal.scope.as_ref()).await?.tenant() != catalog.tenant() {
                return Err(Refusal::invalid("scope", "lies outside the tenant whose action this is"));
            }
            let materials = self.materials(catalog, Some(action), &agent.id, Some(&proposal.content), now).await?;
            let (scope, content) = (proposal.scope.as_ref(), &proposal.content);
            let standing = &self.standing_candidates(Some(action), &agent.id, scope, content).await?;
            let channels = catalog.channels(proposal.scope.as_ref());
            let pauses = self.store.known_pauses();
            let context = Context {
                standing,
                channels,
                pauses: Some(&pauses),
                replies: &inquiry.replies,
                ..self.context(now, Some(action), &materials)
            };
            let proposed = match proposal.propose(self.new_request_id(now), agent, earlier, places, context) {
                Ok(proposed) => proposed,
                Err(refusal) => {
                    let questions = inquiry.questions_of(refusal)?;
                    inquiry.replies.extend(self.read_facts(catalog, proposal.scope.as_ref(), questions, now).await);
                    continue;
                }
            };
            match proposed {
                Proposed::Repeat(request) => {
                    if let Some(hash) = &call_key
                        && let Err(error) = Box::pin(self.store.add_call_key(&request, hash)).await
                    {
                        rounds.again(error, self.entropy()).await?;
                        continue;
                    }
                    let settled = self.settle(Snapshot { request: *request, now, taken, repeat: true }).await;
                    return Ok(Snapshot { repeat: true, ..settled });
                }
                Proposed::New(change) => match self.commit(&change).await {
                    Ok(()) => return Ok(Snapshot { request: change.request, now, taken, repeat: false }),
                    Err(error) => rounds.again(error, self.entropy()).await?,
                },
            }
        }
    }

    /// The request that a held call with this key has made or joined.
    async fn named_by(&self, call_key: &str, agent: &Agent, proposal: &Proposal) -> Result<Option<Snapshot>, Refusal> {
        let taken = Instant::now();
        let (mut named, _, now) = self.store.earlier(&Lookup::Fingerprint(call_key.into())).await?;
        let Some(request) = named.pop() else { return Ok(None) };
        proposal.check_repeats(&request, agent, self.store.secret())?;
        Ok(Some(Snapshot { repeat: true, ..self.settle(Snapshot { request, now, taken, repeat: true }).await }))
    }

    /// The time and a counter, then 68 random bits: ids sort by creation, and new rows land at the end of each index.
    pub(crate) fn new_request_id(&self, now: Timestamp) -> RequestId {
        let mut last = self.last_id.lock();
        *last = (*last + 1).max(now.0.unsigned_abs() << 12);
        RequestId::new(u128::from(*last) << 68 | self.entropy() >> 60)
    }
}
