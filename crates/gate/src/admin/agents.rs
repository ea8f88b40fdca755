//! Agents, their limits and their keys.

use std::collections::{BTreeMap, BTreeSet};

use visto_client as wire;
use visto_core::{
    Code, Period, Refusal,
    action::{Action, check_identifier},
    authority::{Agent, Past, Scope, parse_callback},
    id::AgentId,
    refusal::Flaws,
    remit::Remit,
    widening::agent_within,
};

use super::{
    Manager, each, or_else,
    widening::{Limits, Widening, in_seconds, overtaken},
};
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

/// An empty list allows all, which the record must say.
fn in_words(agent: &Agent) -> Vec<String> {
    let all = [
        (agent.is_suspended, "(suspended)"),
        (agent.actions.is_empty(), "all actions"),
        (agent.scopes.is_empty(), "all scopes"),
    ];
    let all = all.into_iter().filter(|(is_so, _)| *is_so).map(|(_, words)| String::from(words));
    all.chain(limits(&agent.actions, &agent.scopes, &agent.callbacks)).collect()
}

/// What was allowed, as `+limit`, and taken away, as `-limit`.
fn difference(old: &Agent, new: &Agent) -> Vec<String> {
    let [old, new] = [old, new].map(in_words);
    let added = new.iter().filter(|limit| !old.contains(limit)).map(|limit| format!("+{limit}"));
    added.chain(old.iter().filter(|limit| !new.contains(limit)).map(|limit| format!("-{limit}"))).collect()
}

fn show(Agent { name, actions, scopes, callbacks, is_suspended, .. }: Agent) -> wire::Agent {
    let scopes = scopes.iter().map(|scope| scope.as_str().into()).collect();
    wire::Agent { name, actions, scopes, callbacks, suspended: is_suspended }
}

fn no_such_agent() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such agent.")
}

impl Manager {
    pub async fn agents(&self) -> Result<Vec<wire::Agent>, Refusal> {
        let agents = self.gate.store.agents().await?.into_iter();
        Ok(agents.filter(|agent| self.remit.covers_agent(agent)).map(show).collect())
    }

    /// How many requests would be withdrawn with each agent that has any, by its name.
    pub async fn open_requests(&self) -> Result<BTreeMap<String, i64>, Refusal> {
        let mut open: BTreeMap<_, _> = self.gate.store.open_requests_by_agent().await?.into_iter().collect();
        Ok(self.agents().await?.into_iter().filter_map(|agent| open.remove_entry(&agent.name)).collect())
    }

    /// All that an agent with these scopes could be allowed, as far as that is known now.
    pub async fn actions(&self, scopes: &[String]) -> Result<BTreeSet<String>, Refusal> {
        let mut names = self.own_actions(scopes).await?;
        let catalog = self.gate.catalog();
        let passing = catalog.passing_tools().into_iter().map(|(name, _)| name);
        let known = catalog.known_actions().into_iter().map(|action| action.name.clone());
        let libraries = catalog.libraries().iter().map(|library| library.name().to_owned());
        names.extend(
            known.chain(passing).chain(libraries).filter(|name| self.parse_action(name, &BTreeSet::new()).is_ok()),
        );
        Ok(names)
    }

    /// The destinations that the actions in these scopes use, apart from those that all scopes share.
    pub async fn own_destinations(&self, scopes: &[String]) -> Result<BTreeSet<String>, Refusal> {
        let mut names = self.named_in(scopes, |action| action.destinations().map(String::from).collect()).await?;
        let catalog = self.gate.catalog();
        names.retain(|name| catalog.destination(name, None).is_none());
        Ok(names)
    }

    async fn own_actions(&self, scopes: &[String]) -> Result<BTreeSet<String>, Refusal> {
        self.named_in(scopes, |action| vec![action.name.clone()]).await
    }

    /// Gathers names from the actions in the tenants that these scopes lie in.
    async fn named_in(
        &self,
        scopes: &[String],
        names: fn(&Action) -> Vec<String>,
    ) -> Result<BTreeSet<String>, Refusal> {
        let scopes = scopes.iter().filter_map(|scope| scope.parse::<Scope>().ok());
        let scopes: Vec<_> = scopes.filter(|scope| self.remit.covers(Some(scope))).collect();
        let catalogs = self.gate.catalogs_in(&Vec::from_iter(&scopes)).await?;
        let actions = catalogs.iter().flat_map(|catalog| catalog.declared_actions());
        Ok(actions.filter(|action| self.meets(action)).flat_map(names).collect())
    }

    fn parse_action(&self, name: &str, of_tenants: &BTreeSet<String>) -> Result<String, String> {
        let catalog = self.gate.catalog();
        let is_known = match catalog.action(name, None) {
            Some(action) => self.meets(&action),
            None if let Some(library) = catalog.libraries().iter().find(|library| library.name() == name) => {
                library.settings().is_none_or(|tools| self.meets(tools))
            }
            None => catalog.passes(name) && catalog.tool_settings_of(name).is_none_or(|tools| self.meets(tools)),
        };
        (is_known || of_tenants.contains(name)).then(|| name.to_owned()).ok_or("is not in the configuration".into())
    }

    /// The gate would call a callback from inside the operator's network, so a tenant can only keep one that it was given.
    fn parse_callback(&self, text: &str, held: &[String]) -> Result<String, String> {
        let prefix = parse_prefix(text)?;
        let is_allowed = self.remit.tenants().is_none() || held.contains(&prefix);
        is_allowed.then_some(prefix).ok_or("can be added only by an administrator of the whole installation".into())
    }

    fn parse_scopes(&self, list: Option<Vec<String>>, held: &[Scope], flaws: &mut Flaws) -> Vec<Scope> {
        if list.as_ref().is_none_or(Vec::is_empty) {
            flaws.note("scopes", self.remit.check(None));
        }
        each("scopes", list, flaws, |text| self.new_scope(text, held))
    }

    /// All tenants' agents share one set of names, so a code of the tenant's ends each that its administrators choose.
    /// No name that they try can then be another's.
    fn own_name(&self, name: String, scopes: &[Scope]) -> Result<String, String> {
        let tenant = self.remit.tenants().into_iter().flatten().find(|tenant| tenant.covers(scopes.first()));
        // An approved name has its code.
        let Some(tenant) = tenant.filter(|_| self.approval.is_none()) else { return Ok(name) };
        let code = self.gate.secret().short_hash("agent name", &[tenant.as_str().as_bytes()]);
        let name = format!("{name}.{}", &code[..8]);
        check_identifier(&name).map(|()| name).map_err(|_| "must be at most 55 characters".into())
    }

    pub async fn add_agent(&self, agent: wire::AddAgent) -> Result<wire::AgentSecrets, Refusal> {
        let (wire::AddAgent { name, actions, scopes, callbacks }, mut flaws) = (agent, Flaws::default());
        flaws.note("name", check_identifier(&name));
        let of_tenants = self.own_actions(scopes.as_deref().unwrap_or_default()).await?;
        let actions = each("actions", actions, &mut flaws, |action| self.parse_action(action, &of_tenants));
        let scopes = self.parse_scopes(scopes, &[], &mut flaws);
        let callbacks = each("callbacks", callbacks, &mut flaws, |text| self.parse_callback(text, &[]));
        flaws.check()?;
        let name = self.own_name(name, &scopes).map_err(|problem| Refusal::invalid("name", problem))?;
        let store =
            self.recording_in(scopes.clone(), EntryKind::AgentAdded, &name, limits(&actions, &scopes, &callbacks));
        let past = Past { added_by_management_key: self.remit == Remit::ManagementKey, ..Past::default() };
        let taken =
            Refusal::new(Code::KeyConflict, "There is already an agent of this name. For a new key, rotate it.");
        if self.waits() {
            let limits = Limits::new(&actions, &scopes, &callbacks);
            let widening = Widening::AddAgent { agent: name.clone(), limits };
            return match self.cleared_for(&widening).await? {
                Some(cleared) => cleared.rotate_agent(&name, Period::ZERO).await,
                None if self.gate.store.agent_named(&name).await?.is_some() => Err(taken),
                None => Err(self.ask(&widening).await),
            };
        }
        let added = credential::new_agent(&store, name, actions, scopes, callbacks, past).await;
        Ok(self.secrets(added.map_err(or_else(taken))?))
    }

    /// Its keys stay, and so do the requests that it has open.
    pub async fn change_agent(&self, name: &str, change: wire::ChangeAgent) -> Result<wire::Agent, Refusal> {
        self.change_agent_from(name, change, None).await
    }

    /// Gives it the limits that a second administrator has approved, if it still has those that they saw.
    pub(super) async fn widen_agent(&self, name: &str, limits: Limits, was: &[String]) -> Result<(), Refusal> {
        let [actions, scopes, callbacks] = [limits.actions, limits.scopes, limits.callbacks].map(Some);
        self.change_agent_from(name, wire::ChangeAgent { actions, scopes, callbacks }, Some(was)).await.map(drop)
    }

    async fn change_agent_from(
        &self,
        name: &str,
        change: wire::ChangeAgent,
        was: Option<&[String]>,
    ) -> Result<wire::Agent, Refusal> {
        for _ in 0..ROUNDS {
            let old = self.agent(name).await?;
            if was.is_some_and(|was| was != in_words(&old)) {
                return Err(overtaken());
            }
            let scopes = change.scopes.clone().unwrap_or_else(|| show(old.clone()).scopes);
            let wanted = self.changed(&old, change.clone(), &self.own_actions(&scopes).await?)?;
            let new = if self.waits() { agent_within(&old, &wanted) } else { wanted.clone() };
            let (details, rest) = (difference(&old, &new), difference(&new, &wanted));
            let stored = if details.is_empty() { old.clone() } else { new };
            if !details.is_empty() {
                let store = self.recording_in(stored.scopes_ever(), EntryKind::AgentChanged, name, details);
                match store.replace_agent(&old, &stored).await {
                    Err(visto_store::Error::Conflict(visto_store::Conflict::Row)) => continue,
                    replaced => replaced?,
                }
            }
            if rest.is_empty() {
                return Ok(show(stored));
            }
            let (agent, limits, was) = (name.into(), Limits::of(&wanted), in_words(&stored));
            return Err(self.ask(&Widening::ChangeAgent { agent, limits, was }).await);
        }
        Err(Refusal::unavailable("Other calls are changing this agent at the same time."))
    }

    /// An action or scope that it has already is not judged again, so that it can stay while the rest changes.
    fn changed(&self, old: &Agent, change: wire::ChangeAgent, of_tenants: &BTreeSet<String>) -> Result<Agent, Refusal> {
        let (mut new, mut flaws) = (Agent { is_suspended: false, ..old.clone() }, Flaws::default());
        if change.actions.is_some() {
            new.actions = each("actions", change.actions, &mut flaws, |text| {
                old.actions
                    .iter()
                    .find(|action| *action == text)
                    .cloned()
                    .map_or_else(|| self.parse_action(text, of_tenants), Ok)
            });
        }
        if change.scopes.is_some() {
            new.move_to(self.parse_scopes(change.scopes, &old.scopes, &mut flaws));
        }
        if change.callbacks.is_some() {
            new.callbacks =
                each("callbacks", change.callbacks, &mut flaws, |text| self.parse_callback(text, &old.callbacks));
        }
        flaws.check().map(|()| new)
    }

    pub async fn rotate_agent(&self, name: &str, overlap: Period) -> Result<wire::AgentSecrets, Refusal> {
        let old = self.agent(name).await?;
        self.remit.check_may_rotate(&old)?;
        let widening = Widening::AgentKey { agent: name.into(), overlap: in_seconds(overlap) };
        if let Some(cleared) = self.cleared_for(&widening).await? {
            return cleared.replace_keys(EntryKind::AgentRotated, old, overlap).await;
        }
        // The old key may have leaked, so it ends now, and nobody gets the one in its place.
        if overlap == Period::ZERO {
            self.replace_keys(EntryKind::AgentKeysEnded, old, overlap).await?;
        }
        Err(self.ask(&widening).await)
    }

    async fn replace_keys(&self, kind: EntryKind, old: Agent, overlap: Period) -> Result<wire::AgentSecrets, Refusal> {
        let details = (overlap > Period::ZERO).then(|| format!("overlap {overlap}")).into_iter().collect();
        let (gate, store) = (self.gate.clone(), self.recording_in(old.scopes_ever(), kind, &old.name, details));
        let rotate = async move {
            let (agent, key, until) = credential::rotate_agent(&store, old, overlap).await?;
            // Nobody has the new key yet, so whatever is held now was taken under an earlier one.
            gate.end_holdings(&agent.id, until).await.map(|()| (agent, key))
        };
        Ok(self.secrets(self.gate.detach(rotate).await?))
    }

    /// Gives how many of its requests were withdrawn.
    pub async fn remove_agent(&self, name: &str) -> Result<usize, Refusal> {
        let (id, scopes) = match self.agent(name).await {
            Err(refusal) if refusal.code == Code::Corrupt && self.remit.covers(None) => {
                (self.agent_id(name).await?, Vec::new())
            }
            agent => agent.map(|agent| (agent.id.clone(), agent.scopes_ever()))?,
        };
        self.recording_in(scopes, EntryKind::AgentRemoved, name, Vec::new()).remove_agent(&id).await?;
        self.gate.end_holdings(&id, None).await?;
        self.gate.remove_agent(&id).await
    }

    pub(super) async fn agent(&self, name: &str) -> Result<Agent, Refusal> {
        let agent = self.gate.store.agent(&self.agent_id(name).await?).await?;
        agent.filter(|agent| self.remit.covers_agent(agent)).ok_or_else(no_such_agent)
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
