//! Turns a tool call into a command for the gate, or passes it on.

use std::{sync::Arc, time::Duration};

use visto_core::{
    Code, Json, Period, Refusal,
    authority::Scope,
    id::RequestId,
    json::object,
    lifecycle::{Call, Proposal, Revise},
    request::{Request, State},
};

use super::{
    OwnTool, Upstream, exposing,
    server::Visit,
    standing::{self, Occasion},
    wire::text_block,
};
use crate::{
    api::{EXPIRES_IN, fields, fields::Fields},
    gate::Snapshot,
};

pub const LONGEST_WAIT: Period = Period::seconds(60);
/// Clients give up on a call after a minute, so the longest wait ends a little early.
const IN_TIME: Duration = Duration::from_secs(55);
/// For the result of what is already approved.
const SHORT_WAIT: Duration = Duration::from_secs(5);

pub enum Reply {
    Result(Json),
    Task(Box<Snapshot>),
    NoSuchTool,
}

impl Visit {
    pub async fn call(&self, name: &str, takes_tasks: bool) -> Reply {
        let passing = exposing(&self.gate.destinations, name)
            .filter(|(upstream, tool)| upstream.exposure().is_some_and(|exposure| exposure.passes(tool)));
        let reply = match (OwnTool::named(name), passing) {
            (Some(tool), _) => self.call_own(tool, takes_tasks).await,
            _ if !self.agent.may_use(name) => Ok(Reply::NoSuchTool),
            (None, Some((upstream, tool))) => self.pass(upstream, tool).await,
            (None, None) => match self.gate.propose(self.agent.clone(), self.proposal(name)).await {
                Err(refusal) if refusal == visto_core::lifecycle::no_such_action() => Ok(Reply::NoSuchTool),
                Err(refusal) => Err(refusal),
                Ok(proposed) if proposed.repeat => self.follow(proposed, Occasion::Repeated, takes_tasks).await,
                Ok(proposed) => self.follow(proposed, Occasion::Asked, takes_tasks).await,
            },
        };
        reply.unwrap_or_else(|refusal| Reply::Result(refused(&refusal)))
    }

    fn proposal(&self, action: &str) -> Proposal {
        let (scope, requested_by) = (self.scope.clone(), self.requested_by.clone());
        Proposal { action: action.into(), content: self.arguments.clone(), scope, requested_by, ..Proposal::default() }
    }

    async fn pass(&self, upstream: &Arc<Upstream>, tool: &str) -> Result<Reply, Refusal> {
        self.gate.check_rate(&self.agent)?;
        let own_scope = upstream.exposure().zip(self.arguments.as_object());
        let own_scope =
            own_scope.map(|(exposure, arguments)| exposure.settings.key_and_scope(arguments)).transpose()?;
        self.check_reach(own_scope.and_then(|(_, scope)| scope))?;
        if upstream.tool(tool).is_none() {
            upstream.refresh(&self.gate.store).await;
            upstream.check_listed()?;
        }
        let Some(tool) = upstream.tool(tool) else { return Ok(Reply::NoSuchTool) };
        // As the gate's own work, so that a stop or a reload lets it end before the server does.
        let (upstream, arguments) = (upstream.clone(), self.arguments.clone());
        let pass = async move {
            upstream.pass(&tool, &arguments).await.map_err(|problem| {
                Refusal::new(
                    Code::Unavailable,
                    format!("The MCP server `{}` gave no result. {problem}", upstream.name()),
                )
            })
        };
        self.gate.detach(pass).await.map(Reply::Result)
    }

    /// An agent that could not propose to a server's tools does not get to read through them either.
    fn check_reach(&self, own_scope: Option<Scope>) -> Result<(), Refusal> {
        if self.agent.may_reach(own_scope.as_ref().or(self.scope.as_ref())) {
            return Ok(());
        }
        Err(Refusal::new(Code::Forbidden, "This tool lies outside the scopes that this agent was given."))
    }

    async fn call_own(&self, tool: OwnTool, takes_tasks: bool) -> Result<Reply, Refusal> {
        let mut given = Fields::of_object(self.arguments.as_object().cloned().unwrap_or_default());
        let id = given.required("id", fields::text);
        let find = async |id: String| {
            self.gate.get(&self.caller(), &RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?).await
        };
        let looked_at = match tool {
            OwnTool::Status => {
                let wait = given.seconds("wait", Period::ZERO..=LONGEST_WAIT);
                let found = find(given.finish(id)?).await?;
                // Nobody is asked about a draft, so there is nothing to wait for.
                match wait.filter(|_| found.request.state != State::Draft) {
                    Some(wait) => self.wait(&found.request, wait.to_duration().min(IN_TIME)).await?,
                    None => found,
                }
            }
            OwnTool::Withdraw => {
                let reason = given.optional("reason", fields::text);
                let found = find(given.finish(id)?).await?;
                self.gate.call(self.caller(), found.request.id, Call::Withdraw { reason }).await?
            }
            OwnTool::Revise => {
                let (content, digest) =
                    (given.required("content", fields::object), given.optional("digest", fields::text));
                let (summary, expires_in) =
                    (given.optional("summary", fields::text), given.seconds("expires_in", EXPIRES_IN));
                let (id, content) = given.finish(id.zip(content))?;
                let revise = |digest| Revise { digest, content: content.clone(), summary: summary.clone(), expires_in };
                let revised = self.revise(&find(id).await?.request, digest, revise).await?;
                return self.follow(revised, Occasion::Asked, takes_tasks).await;
            }
            OwnTool::Repeat => {
                let second = self.ask_again(&find(given.finish(id)?).await?.request).await?;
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
        let replace = |digest| self.gate.call(self.caller(), request.id.clone(), Call::Revise(revise(digest)));
        // A reissued call names no digest either. It is tried as a repeat of the agent's last revision first, or it
        // would undo an approval or an edit that came in between.
        let last_own = request.revisions.windows(2).rfind(|pair| pair[1].edited_by.is_none());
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
        let starts_soon = request.ready_at.is_some_and(|ready| (ready - snapshot.now).to_duration() < SHORT_WAIT);
        if request.outcome.is_none() && starts_soon {
            // The request is stored, and the agent must hear of it even if this read fails.
            snapshot = self.wait(request, SHORT_WAIT).await.unwrap_or(snapshot);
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
