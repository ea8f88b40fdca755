//! A new request, or the earlier one that it repeats.

use std::{collections::BTreeMap, sync::Arc};

use super::{Context, Transition, collect::takes_calls, erase::is_name};
use crate::{
    Code, Json, Period, Refusal, Timestamp,
    action::Action,
    authority::{Agent, Scope, check_name, check_permission, normal_email},
    change::{Change, Fingerprint},
    continuation::{Continuation, Route},
    delivery::Delivery,
    event::Chain,
    id::{AgentId, RequestId},
    join::{Join, Joinable},
    json,
    notify::{Cards, Thread},
    proxy::ProxiedCall,
    refusal::Flaws,
    request::{Request, State},
    secret::Secret,
};

/// How long a closed request without a key still answers for an equal proposal.
pub const REPEAT_WINDOW: Period = Period::minutes(10);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Expiry {
    In(Period),
    At(Timestamp),
}

impl Expiry {
    pub(super) fn deadline(self, action: &Action, now: Timestamp) -> Result<Timestamp, Refusal> {
        let (field, deadline) = match self {
            Self::In(period) => ("expires_in", now + period),
            Self::At(moment) => ("expires_at", moment),
        };
        if now < deadline && deadline <= now + action.max_expires_in {
            return Ok(deadline);
        }
        let most = action.max_expires_in.0 / 1000;
        Err(Refusal::invalid(field, format!("must give a deadline in the future, at most {most} seconds from now")))
    }
}

#[derive(Debug, Default, Clone)]
pub struct Proposal {
    pub action: String,
    pub content: Json,
    pub key: Option<String>,
    /// Counts only where the action has no template for one.
    pub title: Option<String>,
    pub summary: Option<String>,
    pub scope: Option<Scope>,
    pub permission: Option<String>,
    pub requested_by: Option<String>,
    pub expiry: Option<Expiry>,
    pub continuation: Option<Route>,
    pub card_thread: Option<Thread>,
    /// Set for a held call. A `key` comes before it.
    pub join: Option<Join>,
    /// Set if it came through the proxy. `content` is what the action has read from it.
    pub call: Option<Arc<ProxiedCall>>,
}

/// Where the store looks for a request that a proposal may repeat.
#[derive(Debug, Clone, PartialEq)]
pub enum Lookup {
    Key { agent: AgentId, action: String, scope: Option<Scope>, key: String },
    Fingerprint(String),
}

#[derive(Debug)]
pub enum Proposed {
    New(Box<Change>),
    Repeat(Box<Request>),
}

impl Proposal {
    /// Checks what can be checked without the store, and applies the action's own key and scope.
    pub fn admit(mut self, agent: &Agent, action: &Action) -> Result<Self, Refusal> {
        // First, since any other answer would tell of an action that is another scope's.
        if !action.is_within_scopes_of(agent) {
            return Err(super::no_such_action());
        }
        if !agent.may_use(&action.name) {
            return Err(Refusal::new(
                Code::Forbidden,
                format!("This agent may not propose `{}`. See GET /v1/actions.", action.name),
            ));
        }
        action.check_entrance(self.call.is_some()).map_err(|problem| Refusal::invalid("action", problem))?;
        let mut flaws = Flaws::default();
        let content = self.content.as_object().ok_or_else(|| Refusal::invalid("content", "must be a JSON object"))?;
        let (key, scope) = action.key_and_scope(content).map_err(|refusal| flaws.absorb(refusal)).unwrap_or_default();
        flaws.note("key", self.key.as_deref().map_or(Ok(()), check_name));
        flaws.note("title", self.title.as_deref().map_or(Ok(()), check_name));
        flaws.note("permission", self.permission.as_deref().map_or(Ok(()), check_permission));
        if self.requested_by.is_none() && !action.allow_self_approval {
            flaws.add("requested_by", "is required for this action: the email of the person on whose behalf you ask");
        }
        flaws.note("requested_by", self.requested_by.as_deref().map(normal_email).transpose());
        // A moment is checked later, against the database's clock. It may lie in the past by the time of a repeat.
        if let Some(expiry @ Expiry::In(_)) = self.expiry {
            let _ = expiry.deadline(action, Timestamp::default()).map_err(|refusal| flaws.absorb(refusal));
        }
        if let Some(join) = &self.join {
            flaws.note("join.conversation", join.conversation.as_deref().map_or(Ok(()), check_name));
            if action.destination().is_some() && self.call.is_none() {
                flaws.add(
                    "join",
                    "is only for actions that the agent carries out itself. The gate sends this one, so leave it out",
                );
            }
        }
        if let Some(route) = &mut self.continuation {
            flaws.note("continuation.thread", route.thread.as_deref().map_or(Ok(()), check_name));
            route.url = route.url.as_ref().and_then(|url| flaws.note("continuation.url", agent.check_callback(url)));
        }
        flaws.check()?;

        (self.key, self.scope) = (key.or(self.key), scope.or(self.scope));
        self.requested_by = self.requested_by.map(|email| email.to_lowercase());
        if !agent.may_reach(self.scope.as_ref()) {
            return Err(out_of_scope(agent));
        }
        action.check_usable().map(|()| self)
    }

    pub fn lookup(&self, agent: &Agent, secret: &Secret) -> Lookup {
        match self.key.clone() {
            Some(key) => {
                Lookup::Key { agent: agent.id.clone(), action: self.action.clone(), scope: self.scope.clone(), key }
            }
            None => {
                let request = self.start(RequestId::new(0), agent, Timestamp::default(), secret);
                Lookup::Fingerprint(fingerprint(&request, &content_hash(&self.content, secret), secret))
            }
        }
    }

    /// The hash of a held call's own key, which is looked up as a fingerprint is, and before it.
    pub fn call_key(&self, agent: &Agent, secret: &Secret) -> Option<String> {
        let key = self.join.as_ref()?.call_key.as_ref()?;
        Some(secret.short_hash("call key", &[&json::to_bytes(&(&agent.id, &self.action, &self.scope, key))]))
    }

    /// Refuses unless this is a repeat of the request that was found for it.
    pub fn check_repeats(&self, request: &Request, agent: &Agent, secret: &Secret) -> Result<(), Refusal> {
        // It was found by columns that no hash covers. Erasure takes its key away.
        let has_key = self.key.is_none() || request.key == self.key || request.erased.is_some();
        if !(has_key && request.agent == agent.id && request.action == self.action && request.scope == self.scope) {
            return Err(Refusal::new(Code::Corrupt, "The index of earlier requests was altered. Tell the operator."));
        }
        let conversation = |join: &Joinable| join.conversation.clone();
        let own = || self.join.as_ref().and_then(|join| conversation(&join.start(secret)));
        // A proxied call's content has neither its path nor its headers.
        if self.call.is_some()
            && (request.join.as_deref().and_then(conversation) != own() || self.check_repeat(request, secret).is_err())
        {
            let detail = format!("This call's key already names {}, which is another call. Use a new key.", request.id);
            return Err(Refusal::new(Code::KeyConflict, detail));
        }
        self.check_repeat(request, secret)
    }

    /// `earlier` is what the store found for [`Self::lookup`], newest first, and `places` how many there have been.
    pub fn propose(
        &self,
        id: RequestId,
        agent: &Agent,
        earlier: Vec<Request>,
        places: u32,
        context: Context<'_>,
    ) -> Result<Proposed, Refusal> {
        let answers = |request: &Request| {
            if self.key.is_none() && self.join.is_some() {
                return takes_calls(request, context.now, REPEAT_WINDOW);
            }
            // One that has passed its deadline unswept closed then, not now.
            let closed_at = request.closed_at.or(request.deadline());
            self.key.is_some() || closed_at.is_none_or(|closed| context.now < closed + REPEAT_WINDOW)
        };
        if let Some(request) = earlier.into_iter().find(answers) {
            self.check_repeats(&request, agent, context.secret)?;
            return Ok(Proposed::Repeat(Box::new(request)));
        }

        let mut transition = Transition::new(self.start(id, agent, context.now, context.secret), context);
        transition.request.pauses = context.pauses.cloned().unwrap_or_default();
        transition.call = self.call.clone();
        let action = transition.action()?;
        let deadline = self.expiry.unwrap_or(Expiry::In(action.expires_in)).deadline(action, context.now)?;
        let prepared =
            transition.prepare(self.content.clone(), self.title.as_deref(), self.summary.clone(), deadline)?;
        transition.seal(prepared, "proposed", transition.agent(), None);
        transition.use_standing();
        if let Some(Fingerprint { place, .. }) = &mut transition.fingerprint {
            *place = Some(places + 1);
        }
        let change =
            transition.into_change().ok_or_else(|| Refusal::new(Code::Corrupt, "The proposal made no change."))?;
        Ok(Proposed::New(Box::new(Change { call_key: self.call_key(agent, context.secret), ..change })))
    }

    fn check_repeat(&self, request: &Request, secret: &Secret) -> Result<(), Refusal> {
        let hash = content_hash(&self.content, secret);
        let route = self.continuation.as_ref();
        let url = request.continuation.as_ref().and_then(|continuation| continuation.route.url.as_deref());
        let url = url.or_else(|| request.erased.as_ref()?.url.as_deref());
        let is_same = |stored: Option<&str>, given: Option<&String>| match (stored, given) {
            (Some(stored), Some(given)) => is_name(stored, given, secret),
            (stored, given) => stored.is_none() && given.is_none(),
        };
        let has_same_address = is_same(request.indexed_thread(), route.and_then(|route| route.thread.as_ref()))
            && is_same(url, route.and_then(|route| route.url.as_ref()));
        let difference = if !request.revisions.iter().any(|revision| revision.content_hash == hash) {
            "other content"
        } else if !has_same_address {
            "another thread or callback URL"
        } else if self.permission.is_some() && self.permission != request.permission {
            "different permission requirements"
        } else {
            return Ok(());
        };
        let remedy = if request.erased.is_some() { "Use a new key" } else { "Revise that request, or use a new key" };
        let detail = format!("This key already names {}, with {difference}. {remedy}.", request.id);
        Err(Refusal::new(Code::KeyConflict, detail))
    }

    /// The request before its first revision.
    fn start(&self, id: RequestId, agent: &Agent, now: Timestamp, secret: &Secret) -> Request {
        Request {
            id,
            version: 0,
            agent: agent.id.clone(),
            agent_name: agent.name.clone(),
            action: self.action.clone(),
            key: self.key.clone(),
            join: self.join.as_ref().map(|join| Box::new(join.start(secret))),
            scope: self.scope.clone(),
            permission: self.permission.clone(),
            requested_by: self.requested_by.clone(),
            created_at: now,
            state: State::Draft,
            outcome: None,
            ready_at: None,
            closed_at: None,
            revisions: Vec::new(),
            decisions: Vec::new(),
            delivery: Delivery::default(),
            continuation: self.continuation.clone().map(|route| Continuation { route, offers: Vec::new() }),
            cards: Cards { thread: self.card_thread.clone(), ..Cards::default() },
            attention: Default::default(),
            standing: None,
            held: None,
            history: Chain::default(),
            refusals: BTreeMap::new(),
            spent_nonces: Vec::new(),
            erased: None,
            restored_from: None,
            outline: None,
            revision: Arc::default(),
            vintage: Default::default(),
            agent_removed: false,
            tenant: None,
            tenant_removed: false,
            pauses: Arc::default(),
        }
    }
}

fn out_of_scope(agent: &Agent) -> Refusal {
    let allowed: Vec<_> = agent.scopes.iter().map(Scope::as_str).collect();
    Refusal::new(Code::Forbidden, format!("This agent may propose only with a `scope` within: {}.", allowed.join(", ")))
}

/// Keyed, so that it confirms no guess once the content is erased.
pub(super) fn content_hash(content: &Json, secret: &Secret) -> String {
    secret.short_hash("content", &[content.canonical().as_bytes()])
}

/// Equal for proposals that are equal in all but title, summary and deadline.
pub(super) fn fingerprint(request: &Request, content_hash: &str, secret: &Secret) -> String {
    let route = request.continuation.as_ref().map(|Continuation { route, .. }| {
        let branches =
            route.branches.as_ref().map(|all| all.iter().map(|(k, v)| (k.as_str(), v)).collect::<BTreeMap<_, _>>());
        (&route.thread, &route.url, branches, route.data.canonical())
    });
    let Request { agent, action, scope, permission, requested_by, cards, .. } = request;
    let parts = json::to_bytes(&(agent, action, scope, permission, requested_by, route, &cards.thread, content_hash));
    match &request.join {
        Some(join) => secret.short_hash("held call", &[&parts, &json::to_bytes(&join.conversation)]),
        None => secret.short_hash("proposal", &[&parts]),
    }
}
