//! Asks the core what a decision or a proposal would come to, and stores nothing.

use visto_core::{
    Refusal, Timestamp,
    action::{Action, Draw, Tally},
    authority::{Agent, Caller},
    id::{AgentId, RequestId},
    lifecycle::{
        Command, Context, Decide, Proposal, Proposed, {self},
    },
    request::Request,
    secret::Secret,
};

use crate::{budgets::Spent, commit::Snapshot, gate::Gate};

impl Gate {
    pub async fn preview(&self, caller: Caller, loaded: &Snapshot, decide: Decide) -> Result<Request, Refusal> {
        let (request, command) = (&loaded.request, Command::Decide(caller, decide, None));
        let catalog = self.catalog_of(request).await?;
        let action = catalog.action_to_seal(&request.action, request.scope.as_ref()).await?;
        let action = action.as_deref();
        let materials = self.materials(&catalog, action, &request.agent, command.content(), loaded.now).await?;
        let approvers = &self.approvers(request, &command).await?;
        let context = Context { approvers, ..self.context(loaded.now, action, &materials) };
        let applied = lifecycle::apply(request, &command, context);
        applied.refusal.map_or_else(|| Ok(applied.change.map_or_else(|| request.clone(), |change| change.request)), Err)
    }
}

/// The request that the proposal would make, by the same code and with today's budgets if there is a gate.
pub async fn dry_run(proposal: Proposal, action: &Action, gate: Option<&Gate>) -> Result<Request, Refusal> {
    let store = gate.map(|gate| &gate.store);
    let agent = Agent {
        id: AgentId::new(0),
        name: "check".into(),
        actions: vec![],
        scopes: vec![],
        callbacks: vec![],
        webhook_salt: String::new(),
        retiring_salts: Vec::new(),
        client: None,
        key: None,
    };
    let proposal = proposal.admit(&agent, action)?;
    let (now, content) = (
        Timestamp::from(jiff::Timestamp::now()),
        proposal.content.as_object().ok_or_else(|| Refusal::invalid("content", "must be a JSON object"))?,
    );
    let (secret, mut files) = (Secret::new(&[]), Vec::new());
    let Spent { draws, tallies } = match gate {
        Some(gate) => {
            let catalog = gate.catalog_in(proposal.scope.as_ref()).await?;
            let former = if action.is_tenants_own() { Vec::new() } else { gate.unadopted(&gate.catalog()).await? };
            gate.spent(&catalog, action, content, former, now).await?
        }
        None => {
            let draws = action.draws(content, &[], &[], &secret, now);
            Spent { tallies: draws.iter().flat_map(Draw::queries).cloned().map(Tally::empty).collect(), draws }
        }
    };
    if let Some(store) = store {
        for owner in store.agents().await? {
            files.extend(store.files(&owner.id, &action.files_in(content)).await?);
        }
    }
    let context = Context {
        action: Some(action),
        files: &files,
        draws: &draws,
        tallies: &tallies,
        ..Context::new(now, &secret, 0)
    };
    Ok(match proposal.propose(RequestId::new(0), &agent, Vec::new(), 0, context)? {
        Proposed::New(change) => change.request,
        Proposed::Repeat(request) => *request,
    })
}
