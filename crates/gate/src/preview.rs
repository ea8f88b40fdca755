//! Asks the core what a decision or a proposal would come to, and stores nothing.

use visto_core::{
    Refusal, Timestamp,
    action::{Action, Draw, Tally},
    authority::{Agent, Caller, Scope},
    fact::Reply,
    id::{AgentId, RequestId},
    lifecycle::{
        Command, Context, Decide, Proposal, Proposed, {self},
    },
    question::Question,
    request::Request,
    secret::Secret,
};

use crate::{
    budgets::Spent,
    commit::{Snapshot, brace_for},
    facts::Inquiry,
    gate::Gate,
};

impl Gate {
    pub async fn preview(&self, caller: Caller, loaded: &Snapshot, decide: Decide) -> Result<Request, Refusal> {
        let (request, command) = (&loaded.request, Command::Decide(caller, decide, None));
        let catalog = self.catalog_of(request).await?;
        let action = catalog.action_to_seal(&request.action, request.scope.as_ref()).await?;
        let action = action.as_deref();
        brace_for(action, command.content()).await;
        let materials = self.materials(&catalog, action, &request.agent, command.content(), loaded.now).await?;
        let approvers = &self.approvers(request, &command).await?;
        let mut inquiry = Inquiry::default();
        loop {
            let context = Context {
                approvers,
                replies: &inquiry.replies,
                is_preview: true,
                ..self.context(loaded.now, action, &materials)
            };
            let applied = lifecycle::apply(request, &command, context);
            let Some(refusal) = applied.refusal else {
                return Ok(applied.change.map_or_else(|| request.clone(), |change| change.request));
            };
            let questions = inquiry.questions_of(refusal)?;
            inquiry.replies.extend(self.read_facts(&catalog, request.scope.as_ref(), questions, loaded.now).await);
        }
    }
}

/// The request that the proposal would make, by the same code and with today's budgets if there is a gate.
/// `read` gives its facts.
pub async fn dry_run(
    proposal: Proposal,
    action: &Action,
    gate: Option<&Gate>,
    read: impl AsyncFn(Option<&Scope>, Vec<Question>, Timestamp) -> Vec<Reply>,
) -> Result<Request, Refusal> {
    let store = gate.map(|gate| &gate.store);
    let agent = Agent {
        id: AgentId::new(0),
        name: "check".into(),
        actions: vec![],
        scopes: vec![],
        callbacks: vec![],
        is_suspended: false,
        webhook_salt: String::new(),
        retiring_salts: Vec::new(),
        client: None,
        past: Default::default(),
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
    let mut inquiry = Inquiry::default();
    loop {
        let context = Context { replies: &inquiry.replies, ..context };
        let questions = match proposal.propose(RequestId::new(0), &agent, Vec::new(), 0, context) {
            Ok(Proposed::New(change)) => return Ok(change.request),
            Ok(Proposed::Repeat(request)) => return Ok(*request),
            Err(refusal) => inquiry.questions_of(refusal)?,
        };
        inquiry.replies.extend(read(proposal.scope.as_ref(), questions, now).await);
    }
}
