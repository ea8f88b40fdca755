//! Turns a tool call into a command for the gate, or passes it on.

use std::time::Duration;

use visto_connect::mcp::wire::text_block;
use visto_core::{
    Code, Json, Period, Refusal,
    id::RequestId,
    json::object,
    lifecycle::{Operation, Proposal, Revise},
    request::{Request, State},
};
use visto_gate::Snapshot;

use super::{
    standing::{
        Occasion, {self},
    },
    tools::{OwnArguments, OwnTool, action_called},
    visit::Visit,
};

/// Clients give up on a call after a minute, so the longest wait ends a little early.
const IN_TIME: Duration = Duration::from_secs(55);
/// For the result of what is already approved, counted from the call's arrival. OpenAI's client gives up after 5 s.
const SHORT_WAIT: Duration = Duration::from_secs(3);

pub enum Reply {
    Result(Json),
    Task(Box<Snapshot>),
    NoSuchTool,
}

impl Visit {
    pub async fn call(&self, name: &str, takes_tasks: bool) -> Reply {
        let own = OwnTool::named(name);
        let catalog = self.catalog().await;
        let called = match &catalog {
            Ok(catalog) if own.is_none() => action_called(catalog, name).await,
            _ => name.into(),
        };
        let name = &called;
        // If the tenant's settings cannot be read, the proposal says so.
        let is_hidden = catalog.is_ok_and(|catalog| !catalog.offers(&self.agent, name));
        let reply = match own {
            Some(tool) => self.call_own(tool, takes_tasks).await,
            None if is_hidden => Ok(Reply::NoSuchTool),
            None if self.gate.catalog().passes(name) => Ok(self.pass(name).await),
            None => match self.gate.propose(self.agent.clone(), self.proposal(name)).await {
                Err(refusal) if refusal == visto_core::lifecycle::no_such_action() => Ok(Reply::NoSuchTool),
                Err(refusal) => Err(refusal),
                Ok(proposed) if proposed.repeat => self.follow(proposed, Occasion::Repeated, takes_tasks).await,
                Ok(proposed) => self.follow(proposed, Occasion::Asked, takes_tasks).await,
            },
        };
        reply.unwrap_or_else(|refusal| Reply::Result(refused(&refusal)))
    }

    async fn pass(&self, name: &str) -> Reply {
        let result = self.gate.pass_through(&self.agent, name, self.scope.as_ref(), &self.arguments).await;
        let Some(mut result) = result.unwrap_or_else(|refusal| Some(refused(&refusal))) else {
            return Reply::NoSuchTool;
        };
        let has_schema = || {
            let tool = self.gate.catalog().passing_tools().into_iter().find(|(passing, _)| passing == name);
            tool.is_some_and(|(_, tool)| tool.definition.get("outputSchema").is_some())
        };
        // The TypeScript client holds even an error to the tool's output schema, and would hide it behind its own.
        if result.get("isError") == Some(&Json::Bool(true))
            && has_schema()
            && let Some(result) = result.as_object_mut()
            && let Some(details) = result.shift_remove("structuredContent")
            && result.get("content").is_none_or(|content| content.items().is_empty())
        {
            result.insert("content".into(), Json::Array(vec![text_block(&details.to_string())]));
        }
        Reply::Result(result)
    }

    fn proposal(&self, action: &str) -> Proposal {
        let (scope, requested_by) = (self.scope.clone(), self.requested_by.clone());
        Proposal { action: action.into(), content: self.arguments.clone(), scope, requested_by, ..Proposal::default() }
    }

    async fn call_own(&self, tool: OwnTool, takes_tasks: bool) -> Result<Reply, Refusal> {
        let OwnArguments { id, wait, reason, content, digest, title, summary, expires_in } =
            tool.read(&self.arguments)?;
        let found = self.gate.get(&self.caller(), &RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?).await?;
        let looked_at = match tool {
            // Nobody is asked about a draft, so there is nothing to wait for.
            OwnTool::Status => match wait.filter(|_| found.request.state != State::Draft) {
                Some(wait) => {
                    let id = found.request.id.clone();
                    drop(found);
                    self.gate.wait(&self.caller(), &id, Period::from(wait).to_duration().min(IN_TIME)).await?
                }
                None => found,
            },
            OwnTool::Withdraw => {
                self.gate.operate(self.caller(), found.request.id, Operation::Withdraw { reason }).await?
            }
            OwnTool::Revise => {
                let expires_in = expires_in.map(Period::from);
                let revise = |digest| Revise {
                    digest,
                    content: content.clone(),
                    title: title.clone(),
                    summary: summary.clone(),
                    expires_in,
                };
                let revised = self.revise(&found.request, digest, revise).await?;
                return self.follow(revised, Occasion::Asked, takes_tasks).await;
            }
            OwnTool::Repeat => {
                let second = self.ask_again(&found.request).await?;
                return self.follow(second, Occasion::Asked, takes_tasks).await;
            }
        };
        standing::result(&self.gate, &looked_at, Occasion::Looked).await.map(Reply::Result)
    }

    async fn revise(
        &self,
        request: &Request,
        digest: Option<String>,
        revise: impl Fn(String) -> Revise,
    ) -> Result<Snapshot, Refusal> {
        let replace = |digest| self.gate.operate(self.caller(), request.id.clone(), Operation::Revise(revise(digest)));
        // A reissued call names no digest either. It is tried as a repeat of the agent's last revision first, or it
        // would undo an approval or an edit that came in between.
        let last_own = request.revisions.windows(2).rfind(|pair| pair[1].edited_by.is_none() && !pair[1].is_refresh);
        let may_be_reissued = digest.is_none() && !matches!(request.state, State::Expired | State::Failed);
        if let Some(pair) = last_own.filter(|_| may_be_reissued) {
            match replace(pair[0].digest.clone()).await {
                Err(refusal) if refusal.code == Code::StaleDigest => {}
                repeated => return repeated,
            }
        }
        replace(digest.unwrap_or_else(|| request.digest().into())).await
    }

    /// The key follows from the first request, so this call too is safe to reissue.
    async fn ask_again(&self, first: &Request) -> Result<Snapshot, Refusal> {
        let refuse = |detail: &str| Refusal { state: Some(first.state), ..Refusal::new(Code::WrongState, detail) };
        match first.state {
            _ if first.erased.is_some() => return Err(refuse("Its arguments were erased, so it cannot be repeated.")),
            State::Rejected => return Err(refuse("This was rejected, so it is not asked for again.")),
            State::Draft | State::ChangesRequested => return Err(refuse("This needs changes. Use visto_revise.")),
            _ if first.delivery.in_doubt => {
                return Err(refuse("This may have happened. A person must settle that first."));
            }
            _ => {}
        }
        let proposal = Proposal {
            action: first.action.clone(),
            content: first.sealed().content.clone(),
            key: Some(format!("after-{}-{}", first.id, first.sealed().revision)),
            title: first.sealed().agents_title().map(String::from),
            summary: Some(format!("Meant as a second one, in addition to {}.", first.id)),
            scope: first.scope.clone(),
            permission: first.permission.clone(),
            requested_by: first.requested_by.clone(),
            ..Proposal::default()
        };
        let second = self.gate.propose(self.agent.clone(), proposal).await?;
        if second.request.id == first.id {
            return Err(Refusal::new(Code::KeyConflict, "The operator allows only one request for this."));
        }
        Ok(second)
    }

    /// Answers a call that asked for something: with a task if the client takes one, else with how things stand.
    async fn follow(&self, mut snapshot: Snapshot, occasion: Occasion, takes_tasks: bool) -> Result<Reply, Refusal> {
        let request = &snapshot.request;
        if takes_tasks && request.outcome.is_none() && request.state != State::Draft {
            return Ok(Reply::Task(Box::new(snapshot)));
        }
        let time_left = SHORT_WAIT.saturating_sub(self.arrived.elapsed());
        let starts_soon = request.ready_at.is_some_and(|ready| (ready - snapshot.now).to_duration() < time_left);
        if request.outcome.is_none() && starts_soon && request.held.is_none() {
            // The request is stored, and the agent must hear of it even if this read fails.
            snapshot = self.wait(request, time_left).await.unwrap_or(snapshot);
        }
        standing::result(&self.gate, &snapshot, occasion).await.map(Reply::Result)
    }

    async fn wait(&self, request: &Request, longest: Duration) -> Result<Snapshot, Refusal> {
        self.gate.wait(&self.caller(), &request.id, longest).await
    }
}

/// A tool error, which a model reads and can act on.
fn refused(refusal: &Refusal) -> Json {
    let flaw = |flaw: &visto_core::refusal::Flaw| {
        object([("field", flaw.field.as_str().into()), ("problem", flaw.problem.as_str().into())])
    };
    let details = object([
        ("code", refusal.code.as_str().into()),
        ("detail", refusal.detail.as_str().into()),
        ("errors", Json::Array(refusal.flaws.iter().map(flaw).collect())),
        ("state", refusal.state.map_or(Json::Null, |state| state.as_str().into())),
    ]);
    let lead = if refusal.code == Code::Unavailable { "" } else { "Nothing was done. " };
    let content = Json::Array(vec![text_block(&format!("{lead}{}", refusal.detail))]);
    object([("content", content), ("structuredContent", details), ("isError", Json::Bool(true))])
}
