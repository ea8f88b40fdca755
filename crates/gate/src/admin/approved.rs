//! Does what a second administrator has approved, in the name of whoever asked, and by the checks that hold now.
//!
//! A new key is made only when its asker comes for it, so none is ever stored, or shown to anyone else.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use visto_client as wire;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    authority::{ADMINISTER, Caller},
    delivery::{Answer, Report, SendResult},
    id::RequestId,
    request::{Decider, Request, State},
    widening::WAITS,
};

use super::{
    Approval, Manager,
    invitations::Way,
    tenant_patch::Patch,
    widening::{Limits, Roles, Widening, overtaken},
};
use crate::{gate::Gate, journal::EntryKind};

const DONE: &str = "Done.";
const TO_COLLECT: &str = "Done. Whoever asked can now get the key, once.";

pub enum Collected {
    Agent(wire::AgentSecrets),
    ManagementKey { name: String, key: String },
}

/// An approval allows the change itself, and then the handing over of its key.
fn approval(request: &Request, step: &str) -> Approval {
    let approvers = request.approvals().map(|given| format!("approved by {}", given.by.name()));
    Approval { mark: format!("{} {step}", request.id), details: approvers.chain([request.id.to_string()]).collect() }
}

fn subject(request: &Request) -> &str {
    request.sealed().reference.as_deref().unwrap_or("")
}

impl Gate {
    /// One attempt. Boxed, so that other attempts carry none of its state.
    pub(crate) fn make_approved_change<'a>(self: &'a Arc<Self>, request: &'a Request) -> BoxFuture<'a, Report> {
        Box::pin(async move {
            let approval = approval(request, "change");
            let response = match self.try_change(request, &approval).await {
                Ok(response) => response,
                // An earlier attempt may have committed, whatever this one has met.
                Err(refusal) => match (self.store.is_spent(&approval.mark).await, refusal.code) {
                    (Ok(true), _) => DONE,
                    (Err(_), _) | (_, Code::Unavailable) => return Report::error(SendResult::InDoubt, refusal.detail),
                    (Ok(false), _) => {
                        let _ = self.store.drop_held_settings(&request.id).await;
                        return Report::error(SendResult::Refused, refusal.detail);
                    }
                },
            };
            // If this fails, tidying does it.
            let _ = self.store.drop_held_settings(&request.id).await;
            let answer = Answer { response: Some(response.into()), ..Answer::default() };
            Report { result: SendResult::Accepted, answer, retry_after: None }
        })
    }

    async fn try_change(self: &Arc<Self>, request: &Request, approval: &Approval) -> Result<&'static str, Refusal> {
        if self.store.is_spent(&approval.mark).await? {
            return Ok(DONE);
        }
        let (widening, asker) = (Widening::of(request)?, self.asker_of(request).await?);
        self.check_approvers(request, &asker).await?;
        if self.is_overtaken(request, &widening, request.created_at).await? {
            return Err(overtaken());
        }
        let manager = Manager { approval: Some(approval.clone()), ..asker };
        let response = manager.make(&request.id, widening).await?;
        if !self.store.is_spent(&approval.mark).await? {
            let kind = request.sealed().content.get("change").map(|kind| kind.to_text());
            manager.recording(EntryKind::ChangeApproved, subject(request), Vec::from_iter(kind)).record().await?;
        }
        Ok(response)
    }

    /// As they are now.
    async fn asker_of(self: &Arc<Self>, request: &Request) -> Result<Manager, Refusal> {
        let person = self.store.person(&request.agent_name).await?;
        let person = person.and_then(|person| self.manager(&Caller::Person(person)).ok());
        let keys = self.store.management_keys().await?.into_iter().map(|key| self.holder_of_key(key));
        let is_it = |manager: &Manager| manager.asker().is_ok_and(|asker| asker.id == request.agent);
        let detail = "Whoever asked for this has lost their role or their key since, or the secret key has leaked, so nothing was done.";
        person.into_iter().chain(keys).find(is_it).ok_or_else(|| Refusal::new(Code::Forbidden, detail))
    }

    /// A pause or an outage can come between an approval and this.
    async fn check_approvers(&self, request: &Request, asker: &Manager) -> Result<(), Refusal> {
        for given in request.approvals() {
            if let Decider::Person { id, .. } = &given.by
                && let Some(name) = id.listed().filter(|name| !asker.is(name))
                && self.store.person(name).await?.is_some_and(|now| now.id == *id && now.holds(ADMINISTER, None))
            {
                return Ok(());
            }
        }
        Err(Refusal::new(Code::Forbidden, "Whoever approved this is no longer an administrator, so nothing was done."))
    }

    async fn is_overtaken(&self, request: &Request, widening: &Widening, since: Timestamp) -> Result<bool, Refusal> {
        let entries = self.store.entries_with(subject(request), since).await?;
        Ok(entries.iter().any(|(_, entry)| widening.overtaken_by().iter().any(|kind| kind.as_str() == entry.kind)))
    }
}

impl Manager {
    /// Gives the response for the request's history.
    async fn make(&self, id: &RequestId, widening: Widening) -> Result<&'static str, Refusal> {
        let response = if widening.leaves_a_secret() { TO_COLLECT } else { DONE };
        match widening {
            Widening::Invite { person, roles, language } => {
                return self.send_invitation(person, roles, &language).await;
            }
            Widening::Grant { person, roles } => self.give(&person, roles).await?,
            Widening::Passkey { person, passkey } => drop(self.confirm_passkey(&person, &passkey).await?),
            // Nobody gets the key that these two are added with.
            Widening::AddAgent { agent: name, limits: Limits { actions, scopes, callbacks, .. } } => {
                let (actions, scopes, callbacks) = (Some(actions), Some(scopes), Some(callbacks));
                self.add_agent(wire::AddAgent { name, actions, scopes, callbacks }).await?;
            }
            Widening::AddKey { management_key } => drop(self.admin()?.add_management_key(&management_key).await?),
            Widening::ChangeAgent { agent, limits, was } => self.widen_agent(&agent, limits, &was).await?,
            Widening::AgentKey { agent, .. } | Widening::Client { agent, .. } => drop(self.agent(&agent).await?),
            Widening::ReplaceKey { .. } => drop(self.admin()?),
            Widening::AddTenant { tenant, label, .. } => {
                self.patch_tenant(&Patch::held(&self.gate, id, &tenant).await?, Some(label)).await?;
            }
            Widening::ChangeTenant { tenant, .. } => {
                self.patch_tenant(&Patch::held(&self.gate, id, &tenant).await?, None).await?;
            }
            Widening::DeleteTenant { tenant } => drop(self.delete_tenant(&tenant).await?),
        }
        Ok(response)
    }

    async fn send_invitation(&self, email: String, roles: Roles, language: &str) -> Result<&'static str, Refusal> {
        let (grants, admin, admin_of) = (Some(roles.grants), Some(roles.admin), Some(roles.admin_of));
        let invited = self.invite(wire::Invite { email, grants, admin, admin_of }).await?;
        let (Way::Link(url) | Way::Inbox(url), catalog) = (&invited.way, self.gate.catalog());
        let signs_in = matches!(invited.way, Way::Link(_));
        Ok(match catalog.admin_desk().invite(language, &invited.email, url, signs_in).await {
            true => "Done, and the invitation was mailed.",
            false => "Done, but no mail went out. They sign in through a provider, or with `visto people link`.",
        })
    }

    /// The manager as they may get this request's key, if that is still to be had.
    pub(super) async fn to_collect(&self, request: &Request, now: Timestamp) -> Result<Option<Self>, Refusal> {
        let is_theirs = request.state == State::Sent && request.agent == self.asker()?.id;
        let approved_at = request.ready_at.filter(|at| is_theirs && now < *at + WAITS);
        let widening = Widening::of(request).ok().filter(Widening::leaves_a_secret);
        let Some((approved_at, widening)) = approved_at.zip(widening) else { return Ok(None) };
        let approval = approval(request, "key");
        let is_gone = self.gate.store.is_spent(&approval.mark).await?
            || self.gate.is_overtaken(request, &widening, approved_at).await?;
        Ok((!is_gone).then(|| Self { approval: Some(approval), ..self.clone() }))
    }

    /// The manager as they may get a key for this now: because nothing waits, or because they repeat an approved call.
    pub(super) async fn cleared_for(&self, widening: &Widening) -> Result<Option<Self>, Refusal> {
        if !self.waits() {
            return Ok(Some(self.clone()));
        }
        let lookup = self.proposal(widening).await?.lookup(&self.asker()?, self.gate.secret());
        let (earlier, _, now) = self.gate.store.earlier(&lookup).await?;
        match earlier.first().filter(|last| Ok(&last.sealed().content) == widening.content().as_ref()) {
            Some(last) => self.to_collect(last, now).await,
            None => Ok(None),
        }
    }

    pub async fn collect(&self, id: &RequestId) -> Result<Collected, Refusal> {
        let gone = || {
            Refusal::new(
                Code::NotFound,
                "This request has no key for you to collect. A key can be collected once, within a week.",
            )
        };
        let loaded = self.gate.current(id).await?;
        let manager = self.to_collect(&loaded.request, loaded.now).await?.ok_or_else(gone)?;
        let (is_agent, overlap) = match Widening::of(&loaded.request)? {
            Widening::AddAgent { .. } => (true, 0),
            Widening::AgentKey { overlap, .. } => (true, overlap),
            Widening::AddKey { .. } => (false, 0),
            Widening::ReplaceKey { overlap, .. } => (false, overlap),
            _ => return Err(gone()),
        };
        let (name, overlap) = (subject(&loaded.request), Period::seconds(overlap.into()));
        if is_agent {
            return manager.rotate_agent(name, overlap).await.map(Collected::Agent);
        }
        let key = manager.admin()?.rotate_management_key(name, overlap).await?;
        Ok(Collected::ManagementKey { name: name.into(), key })
    }
}
