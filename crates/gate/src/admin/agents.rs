//! Agents, their limits and their keys.

use std::collections::BTreeMap;

use visto_client as wire;
use visto_core::{
    Code, Period, Refusal,
    action::check_identifier,
    authority::{Agent, Scope, parse_callback},
    id::AgentId,
    refusal::Flaws,
};

use super::{Admin, each, grants::parse_scope, or_else};
use crate::{
    credential,
    journal::{EntryKind, ROUNDS},
};

/// The longest time for which a replaced key may go on working.
pub const MAX_OVERLAP: Period = Period::days(30);

pub fn parse_prefix(text: &str) -> Result<String, String> {
    let url = parse_callback(text)?;
    if url.query().or(url.fragment()).is_some() {
        Err("must end with its path, with no ? or #".into())
    } else {
        Ok(url.into())
    }
}

/// What an agent is limited to, for the record.
fn limits(actions: &[String], scopes: &[Scope], callbacks: &[String]) -> Vec<String> {
    let scopes = scopes.iter().map(|scope| format!("@{}", scope.as_str()));
    actions.iter().cloned().chain(scopes).chain(callbacks.iter().cloned()).collect()
}

/// What was allowed, as `+limit`, and taken away, as `-limit`. An empty list allows all, which the record must say.
fn difference(old: &Agent, new: &Agent) -> Vec<String> {
    let [old, new] = [old, new].map(|agent| {
        let all = [(agent.actions.is_empty(), "all actions"), (agent.scopes.is_empty(), "all scopes")];
        let all = all.into_iter().filter(|(is_empty, _)| *is_empty).map(|(_, words)| String::from(words));
        all.chain(limits(&agent.actions, &agent.scopes, &agent.callbacks)).collect::<Vec<_>>()
    });
    let added = new.iter().filter(|limit| !old.contains(limit)).map(|limit| format!("+{limit}"));
    added.chain(old.iter().filter(|limit| !new.contains(limit)).map(|limit| format!("-{limit}"))).collect()
}

fn show(Agent { name, actions, scopes, callbacks, .. }: Agent) -> wire::Agent {
    wire::Agent { name, actions, scopes: scopes.iter().map(|scope| scope.as_str().into()).collect(), callbacks }
}

fn no_such_agent() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such agent.")
}

impl Admin {
    pub async fn agents(&self) -> Result<Vec<wire::Agent>, Refusal> {
        Ok(self.gate.store.agents().await?.into_iter().map(show).collect())
    }

    /// How many requests would be withdrawn with each agent that has any, by its name.
    pub async fn open_requests(&self) -> Result<BTreeMap<String, i64>, Refusal> {
        Ok(self.gate.store.open_requests_by_agent().await?.into_iter().collect())
    }

    fn parse_action(&self, action: &str) -> Result<String, String> {
        let catalog = self.gate.catalog();
        let is_known = catalog.action(action, None).is_some()
            || catalog.passes(action)
            || catalog.libraries().iter().any(|library| library.name() == action);
        is_known.then(|| action.to_owned()).ok_or("is not in the configuration".into())
    }

    pub async fn add_agent(&self, agent: wire::AddAgent) -> Result<wire::AgentSecrets, Refusal> {
        let (wire::AddAgent { name, actions, scopes, callbacks }, mut flaws) = (agent, Flaws::default());
        flaws.note("name", check_identifier(&name));
        let actions = each("actions", actions, &mut flaws, |action| self.parse_action(action));
        let scopes = each("scopes", scopes, &mut flaws, parse_scope);
        let callbacks = each("callbacks", callbacks, &mut flaws, parse_prefix);
        flaws.check()?;
        let store = self.recording(EntryKind::AgentAdded, &name, limits(&actions, &scopes, &callbacks));
        let taken =
            Refusal::new(Code::KeyConflict, "There is already an agent of this name. For a new key, rotate it.");
        Ok(self.secrets(credential::new_agent(&store, name, actions, scopes, callbacks).await.map_err(or_else(taken))?))
    }

    /// Its keys stay, and so do the requests that it has open.
    pub async fn change_agent(&self, name: &str, change: wire::ChangeAgent) -> Result<wire::Agent, Refusal> {
        for _ in 0..ROUNDS {
            let old = self.agent(name).await?;
            let new = self.changed(&old, change.clone())?;
            let details = difference(&old, &new);
            if details.is_empty() {
                return Ok(show(old));
            }
            match self.recording(EntryKind::AgentChanged, name, details).replace_agent(&old, &new).await {
                Err(visto_store::Error::Conflict(visto_store::Conflict::Row)) => {}
                replaced => return Ok(replaced.map(|()| show(new))?),
            }
        }
        Err(Refusal::unavailable("Others keep changing this agent."))
    }

    /// An action or scope that it has already is not judged again, so that it can stay while the rest changes.
    fn changed(&self, old: &Agent, change: wire::ChangeAgent) -> Result<Agent, Refusal> {
        let (mut new, mut flaws) = (old.clone(), Flaws::default());
        if change.actions.is_some() {
            new.actions = each("actions", change.actions, &mut flaws, |text| {
                old.actions.iter().find(|action| *action == text).cloned().map_or_else(|| self.parse_action(text), Ok)
            });
        }
        if change.scopes.is_some() {
            new.scopes = each("scopes", change.scopes, &mut flaws, |text| {
                old.scopes.iter().find(|scope| scope.as_str() == text).cloned().map_or_else(|| parse_scope(text), Ok)
            });
        }
        if change.callbacks.is_some() {
            new.callbacks = each("callbacks", change.callbacks, &mut flaws, parse_prefix);
        }
        flaws.check().map(|()| new)
    }

    /// For a key that has leaked. It comes before [`Self::rotate_agent`].
    pub async fn pause_agent(&self, name: &str) -> Result<wire::Pause, Refusal> {
        self.agent_id(name).await?;
        let (agent, reason) = (Some(name.into()), Some("The agent's key was replaced.".into()));
        Ok(self.pause(wire::AddPause { agent, reason, ..wire::AddPause::default() }).await?.0)
    }

    pub async fn rotate_agent(&self, name: &str, overlap: Period) -> Result<wire::AgentSecrets, Refusal> {
        let details = (overlap > Period::ZERO).then(|| format!("overlap {overlap}")).into_iter().collect();
        let store = self.recording(EntryKind::AgentRotated, name, details);
        let (gate, old) = (self.gate.clone(), self.agent(name).await?);
        let rotate = async move {
            let (agent, key, until) = credential::rotate_agent(&store, old, overlap).await?;
            // Nobody has the new key yet, so whatever is held now was taken under an earlier one.
            gate.end_holdings(&agent.id, until).await.map(|()| (agent, key))
        };
        Ok(self.secrets(self.gate.detach(rotate).await?))
    }

    /// Gives how many of its requests were withdrawn.
    pub async fn remove_agent(&self, name: &str) -> Result<usize, Refusal> {
        let id = self.agent_id(name).await?;
        self.recording(EntryKind::AgentRemoved, name, Vec::new()).remove_agent(&id).await?;
        self.gate.end_holdings(&id, None).await?;
        self.gate.remove_agent(&id).await
    }

    pub(super) async fn agent(&self, name: &str) -> Result<Agent, Refusal> {
        self.gate.store.agent(&self.agent_id(name).await?).await?.ok_or_else(no_such_agent)
    }

    async fn agent_id(&self, name: &str) -> Result<AgentId, Refusal> {
        check_identifier(name).map_err(|_| no_such_agent())?;
        self.gate.store.agent_named(name).await?.ok_or_else(no_such_agent)
    }

    fn secrets(&self, (agent, key): (Agent, String)) -> wire::AgentSecrets {
        let webhook_secret = credential::webhook_secret(&agent, self.gate.store.secret());
        wire::AgentSecrets { name: agent.name, key, webhook_secret }
    }
}
