//! Finds the standing approvals that may cover a revision, and shows people those that they may see.

use std::sync::Arc;

use visto_client as wire;
use visto_core::{
    Code, Json, Refusal, Timestamp,
    action::Action,
    authority::{Caller, Person, Scope},
    id::{AgentId, RequestId, StandingId},
    json::Object,
    lifecycle::{Candidate, Operation, no_such_standing, oversees},
    request::{Decider, Request},
    revision::Revision,
};
use visto_store::Error;

use crate::{gate::Gate, view};

/// Of those that fit one request. Any one is enough, so more would only cost time.
const MOST_CANDIDATES: usize = 10;
const LOADED_AT_ONCE: usize = 32;

pub struct StandingView {
    pub shown: wire::StandingApproval,
    /// The revision that was approved, if the viewer may read it.
    pub revision: Option<Revision>,
    pub may_revoke: bool,
}

fn person_of(caller: &Caller) -> Result<&Person, Refusal> {
    match caller {
        Caller::Person(person) => Ok(person),
        Caller::Agent(_) => {
            Err(Refusal::new(Code::Forbidden, "Standing approvals are for people. Use a person's token."))
        }
    }
}

/// What was altered lets nothing through, and a person is asked.
fn if_intact<T>(read: visto_store::Result<Option<T>>) -> Result<Option<T>, Refusal> {
    match read {
        Err(Error::Corrupt(_)) => Ok(None),
        read => Ok(read?),
    }
}

impl Gate {
    pub(crate) async fn standing_candidates(
        &self,
        action: Option<&Action>,
        agent: &AgentId,
        scope: Option<&Scope>,
        content: &Json,
    ) -> Result<Vec<Candidate>, Refusal> {
        let Some(Action { name, standing: Some(terms), .. }) = action else { return Ok(Vec::new()) };
        let (key, mut candidates) = (terms.key(name, agent, scope, content, self.secret()), Vec::new());
        for (id, used) in self.store.standing_with_key(&key, MOST_CANDIDATES).await? {
            if let Some((origin, _)) = if_intact(self.store.request(&id).await)?
                && let Some(person) = self.giver_of(&origin).await?
            {
                candidates.push(Candidate { origin, used, person });
            }
        }
        Ok(candidates)
    }

    async fn giver_of(&self, origin: &Request) -> Result<Option<Person>, Refusal> {
        let Some(Decider::Person { id, .. }) = origin.standing.as_ref().map(|standing| &standing.by) else {
            return Ok(None);
        };
        Ok(if_intact(self.store.person(id.listed().unwrap_or("")).await)?.filter(|person| person.id == *id))
    }

    /// Those in force, soonest end first.
    pub async fn standing_approvals(&self, caller: &Caller) -> Result<Vec<StandingView>, Refusal> {
        let (viewer, now, mut found) = (person_of(caller)?, self.store.now().await?, Vec::new());
        for ids in self.store.standing_origins(None).await?.chunks(LOADED_AT_ONCE) {
            for origin in self.store.outlines(ids).await? {
                found.extend(self.view_standing(viewer, &origin, now).await?.filter(|view| view.shown.in_force));
            }
        }
        found.sort_by_key(|view| view.shown.until);
        Ok(found)
    }

    /// Whether or not it is still in force.
    pub async fn standing_approval(&self, caller: &Caller, id: &str) -> Result<StandingView, Refusal> {
        let (viewer, wanted) = (person_of(caller)?, StandingId::parse(id).ok_or_else(no_such_standing)?);
        let (origin, now) = self.store.request(&wanted.request).await?.ok_or_else(no_such_standing)?;
        self.view_standing(viewer, &origin, now).await?.filter(|view| view.shown.id == id).ok_or_else(no_such_standing)
    }

    /// Once this returns, it lets nothing more through.
    pub async fn revoke_standing(self: &Arc<Self>, caller: &Caller, id: &str) -> Result<StandingView, Refusal> {
        self.standing_approval(caller, id).await?;
        let StandingId { request, revision } = StandingId::parse(id).ok_or_else(no_such_standing)?;
        self.operate(caller.clone(), request, Operation::RevokeStanding { revision }).await?;
        self.standing_approval(caller, id).await
    }

    /// The latest `most` of those that it has let through and that the viewer may read, newest first.
    pub async fn let_through(
        &self,
        caller: &Caller,
        view: &StandingView,
        most: usize,
    ) -> Result<Vec<Request>, Refusal> {
        let ids: Vec<_> = view.shown.requests.iter().rev().take(most).filter_map(|id| RequestId::parse(id)).collect();
        let mut found = Vec::new();
        for ids in ids.chunks(LOADED_AT_ONCE) {
            found.extend(self.store.outlines(ids).await?.into_iter().filter(|request| request.may_be_seen_by(caller)));
        }
        Ok(found)
    }

    async fn view_standing(
        &self,
        viewer: &Person,
        origin: &Request,
        now: Timestamp,
    ) -> Result<Option<StandingView>, Refusal> {
        let Some(standing) = origin.standing.as_deref() else { return Ok(None) };
        let may_read = origin.may_be_seen_by(&Caller::Person(viewer.clone()));
        let may_revoke = standing.by.is(viewer) || oversees(viewer, origin);
        if !may_read && !may_revoke {
            return Ok(None);
        }
        let id = StandingId { request: origin.id.clone(), revision: standing.revision };
        let requests = self.store.standing_uses(&id).await?;
        let action = self.catalog_of(origin).await?.action(&origin.action, origin.scope.as_ref());
        let terms = action.as_ref().and_then(|action| action.standing.as_ref());
        let (until, max) = terms.map_or((standing.until, standing.max), |terms| standing.limits(terms));
        // A grant that has only lapsed may come back, so the approval stays listed, and can be revoked.
        let is_held =
            self.giver_of(origin).await?.is_some_and(|giver| origin.fills(&giver.if_confirmed()).contains(&0));
        let revision = if may_read { self.store.revision(origin, standing.revision).await? } else { None };
        let same = revision.as_ref().map(|revision| {
            let compared = visto_core::standing::compared(&standing.same, &revision.sealed().content).into_iter();
            let values = compared.map(|(name, value)| (name.into(), value.cloned().unwrap_or_default()));
            view::json(&values.collect::<Object>().into())
        });
        let shown = wire::StandingApproval {
            id: id.to_string(),
            request: origin.id.to_string(),
            person: standing.by.name().into(),
            action: origin.action.clone(),
            agent: origin.agent_name.clone(),
            scope: origin.scope.as_ref().map(|scope| scope.as_str().into()),
            same,
            given_at: standing.given_at.to_jiff(),
            until: standing.ended_at.map_or(until, |ended| ended.min(until)).to_jiff(),
            max,
            in_force: is_held
                && !origin.tenant_removed
                && terms.is_some_and(|terms| standing.is_in_force(terms, requests.len() as u32, now)),
            requests: requests.iter().map(RequestId::to_string).collect(),
        };
        Ok(Some(StandingView { shown, revision, may_revoke }))
    }
}
