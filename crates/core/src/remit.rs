//! Who may administer what. No remit reads or decides a request.

use crate::{
    Code, Refusal,
    authority::{Agent, Grant, Person, Scope},
    pause::Pause,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Remit {
    /// An administrator's, and the operator's.
    Installation,
    /// All tenants, people and agents, but nothing that would let its holder in as one of them.
    ManagementKey,
    /// What lies at or below these scopes. Everything else is as if it were not there.
    Tenants(Vec<Scope>),
}

impl Remit {
    pub fn of(person: &Person) -> Option<Self> {
        match person {
            Person { admin: true, .. } => Some(Self::Installation),
            _ => (!person.admin_of.is_empty()).then(|| Self::Tenants(person.admin_of.clone())),
        }
    }

    /// The scopes to which it is confined, if it is.
    pub fn tenants(&self) -> Option<&[Scope]> {
        if let Self::Tenants(scopes) = self { Some(scopes) } else { None }
    }

    /// With no scope, the question is about everywhere.
    pub fn covers(&self, scope: Option<&Scope>) -> bool {
        self.tenants().is_none_or(|own| own.iter().any(|own| own.covers(scope)))
    }

    /// An empty list means everywhere, as an agent's does.
    pub fn covers_all(&self, scopes: &[Scope]) -> bool {
        if scopes.is_empty() { self.covers(None) } else { scopes.iter().all(|scope| self.covers(Some(scope))) }
    }

    pub fn covers_grant(&self, grant: &Grant) -> bool {
        self.covers(grant.scope.as_ref())
    }

    /// One that has ever reached further is not a tenant's own: its key still reads what it proposed there.
    pub fn covers_agent(&self, agent: &Agent) -> bool {
        self.covers_all(&agent.scopes_ever())
    }

    /// A tenant's administrator sees the operator's pauses of their scope, and cannot end them.
    pub fn may_end(&self, pause: &Pause) -> bool {
        *self == Self::Installation
            || (pause.by_tenant && self.tenants().is_some() && self.covers(pause.cover.scope.as_ref()))
    }

    /// The problem continues a sentence that starts with a field's name.
    pub fn check(&self, scope: Option<&Scope>) -> Result<(), String> {
        let own = self.tenants().unwrap_or_default().iter().map(Scope::as_str);
        match self.covers(scope) {
            true => Ok(()),
            false => Err(format!("must have a scope within {}", own.collect::<Vec<_>>().join(" or "))),
        }
    }

    /// The person without what lies outside.
    pub fn part_of(&self, mut person: Person) -> Person {
        if self.tenants().is_some() {
            person.grants.retain(|grant| self.covers_grant(grant));
            person.lapsed.retain(|lapsed| self.covers_grant(&lapsed.grant));
            person.admin_of.retain(|scope| self.covers(Some(scope)));
            person.chat_accounts.clear();
            person.passkeys.clear();
            person.admin = false;
        }
        person
    }

    /// Whoever holds an invitation's link can sign in as that person, and so gets all that anyone gives them later.
    pub fn may_hold_links(&self) -> bool {
        *self == Self::Installation
    }

    /// For giving or taking the admin role, and for shutting out someone who has it.
    pub fn check_may_touch_admins(&self) -> Result<(), Refusal> {
        let detail = "Only an administrator of the whole installation can make, demote or remove another.";
        if *self == Self::Installation { Ok(()) } else { Err(Refusal::new(Code::Forbidden, detail)) }
    }

    /// Each tenant has budgets and limits of its own, so whoever could add one could multiply them.
    pub fn check_may_add_and_delete_tenants(&self) -> Result<(), Refusal> {
        let detail = "A tenant's administrator can change its settings, but cannot add or delete a tenant.";
        if self.tenants().is_none() { Ok(()) } else { Err(Refusal::new(Code::Forbidden, detail)) }
    }

    pub fn check_may_rotate(&self, agent: &Agent) -> Result<(), Refusal> {
        if *self == Self::ManagementKey && !agent.past.added_by_management_key {
            let detail = "A management key can replace the key only of an agent that a management key added, \
                since the new key would read that agent's requests. Ask an administrator.";
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        Ok(())
    }
}
