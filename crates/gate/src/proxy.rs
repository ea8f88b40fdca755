//! A call to the proxy: it passes through, or it becomes a request and is held.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::{
    Code, Refusal,
    action::{Action, ReadCall},
    authority::{Agent, Scope, check_name},
    join::Join,
    json::Object,
    lifecycle::Proposal,
    pause::Outgoing,
    proxy::{Head, Route, Upload, bulk_of, check_keeps_method},
    request::Request,
    revision::HttpMessage,
};
use visto_store::capacity;

use crate::{commit::Snapshot, gate::Gate, room::room_for, transport::Relayed};

pub struct Incoming {
    pub destination: String,
    pub head: Head,
    pub body: Vec<u8>,
}

pub enum Proxied {
    /// The answer, or a sentence that says why there is none.
    Passed(Result<Relayed, String>),
    /// The request as it stands after the hold. It has yet to be [collected](Gate::collect).
    Held(Box<Snapshot>),
}

impl Gate {
    pub async fn proxy(self: &Arc<Self>, agent: Agent, incoming: Incoming) -> Result<Proxied, Refusal> {
        let (catalog, Incoming { destination, head, body }) = (self.catalog(), incoming);
        let actions = catalog.declared_actions();
        let calls = actions.iter().find(|action| action.name == destination);
        let (calls, settings) = calls.and_then(|calls| Some((*calls, calls.proxy_settings()?))).ok_or_else(|| {
            Refusal::new(
                Code::NotFound,
                "No destination of this name accepts proxied calls. The base URL must end in /proxy/NAME.",
            )
        })?;
        let message = head.message(&settings.forward_headers)?;
        let scope = head.header("Visto-Scope")?.map(|scope| scope.parse::<Scope>()).transpose();
        let scope = scope.map_err(|problem| Refusal::invalid("Visto-Scope", problem))?;
        let scope = scope.or_else(|| agent.scopes.first().filter(|_| agent.scopes.len() == 1).cloned());
        let key = head.header(&settings.key_header)?.or(head.header("Idempotency-Key")?);
        key.as_deref().map_or(Ok(()), check_name).map_err(|problem| Refusal::invalid("Idempotency-Key", problem))?;

        // A route that has an action stays behind it, whatever passes around it.
        let matching = Action::matching(&actions, &destination, &message);
        let action = matching.unwrap_or(calls);
        if !action.is_open_to(&agent) {
            let detail = format!("This call belongs to the action `{}`, which this agent was not given.", action.name);
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        let room = room_for(bulk_of(&message, &body))?;
        if let Some(route) = settings.passing(&message).filter(|_| matching.is_none()) {
            let scope = calls.key_and_scope(&Object::new())?.1.or(scope);
            let parsing = capacity::take(room).await?;
            self.clear_to_pass(&agent, &destination, scope.as_ref(), route, &message, &body).await?;
            drop(parsing);
            return self.pass(destination, scope, message, body, key).await.map(Proxied::Passed);
        }

        capacity::keep(room).await?;
        let ReadCall { content, call, uploads } = action.read_call(message, &body, &agent.id, self.secret())?;
        for Upload { info, range } in uploads {
            self.check_rate(&agent, scope.as_ref()).await?;
            self.store.add_file(&agent.id, &info, body[range].to_vec()).await?;
        }
        drop(body);
        let proposal = Proposal {
            action: action.name.clone(),
            content,
            scope,
            requested_by: head.header("Visto-Requested-By")?,
            join: Some(Join { conversation: Some(call.identity()), call_key: key }),
            call: Some(Arc::new(call)),
            ..Proposal::default()
        };
        let hold = settings.hold.to_duration();
        // A reload need not wait for the hold.
        drop(actions);
        drop(catalog);
        Ok(Proxied::Held(Box::new(self.hold(agent, proposal, hold).await?)))
    }

    /// The receiver's answer to the last attempt, if all of it was kept.
    pub async fn kept_answer(&self, request: &Request) -> Result<Option<Relayed>, Refusal> {
        let answer = &request.delivery.answer;
        let Some((relay, status)) = answer.relay.as_deref().zip(answer.status) else { return Ok(None) };
        let text = self.response(request).await?.unwrap_or_default();
        let body = if relay.is_base64 { STANDARD.decode(text).ok() } else { Some(text.into()) };
        body.map(|body| Relayed::whole(status, relay.headers.clone(), body)).transpose()
    }

    /// Makes the checks that a proposal would meet, and puts the call on record.
    async fn clear_to_pass(
        &self,
        agent: &Agent,
        name: &str,
        scope: Option<&Scope>,
        route: &Route,
        message: &HttpMessage,
        body: &[u8],
    ) -> Result<(), Refusal> {
        self.check_rate(agent, scope).await?;
        if !agent.may_reach(scope) {
            return Err(Refusal::new(Code::Forbidden, "This call needs one of this agent's scopes in `Visto-Scope`."));
        }
        let calls = self.known_catalog(scope).await?.action(name, scope).ok_or_else(reloaded)?;
        calls.unusable.as_ref().map_or(Ok(()), |problem| Err(Refusal::invalid("scope", problem)))?;
        calls.check_query(message)?;
        check_keeps_method(message, body)?;
        self.check_not_paused(Outgoing { agent: &agent.name, action: name, destination: Some(name), scope }).await?;
        // The record is kept for good, so it has the operator's pattern and not the path, which may name a person.
        self.record_call(agent, &format!("{name} {route}"), scope).await
    }

    async fn pass(
        &self,
        name: String,
        scope: Option<Scope>,
        head: HttpMessage,
        body: Vec<u8>,
        key: Option<String>,
    ) -> Result<Result<Relayed, String>, Refusal> {
        let (catalog, tokens) = (self.known_catalog(scope.as_ref()).await?, self.token_store());
        // As the gate's own work, so that a token which is being renewed is not lost with the caller.
        let passed = self.detach(async move {
            let destination = catalog.destination(&name, scope.as_ref()).ok_or_else(reloaded)?;
            let (passed, mask) =
                (destination.transport.pass(&head, body, key.as_deref(), &tokens).await, &destination.mask);
            Ok::<_, Refusal>(passed.map(|answer| answer.masked(mask.clone())).map_err(|why| mask.text(why)))
        });
        let passed = passed.await?;
        // The body has gone, and the answer may stream for long.
        capacity::release();
        Ok(match passed {
            Ok(answer) => Ok(answer.counted().await?),
            Err(why) => Err(why),
        })
    }
}

fn reloaded() -> Refusal {
    Refusal::unavailable("The configuration changed during this call.")
}
