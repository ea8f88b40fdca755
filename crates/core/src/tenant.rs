//! A tenant is a scope with settings of its own.

use serde::{Deserialize, Serialize};

use crate::{
    authority::{Grant, Person, Scope},
    id::TenantId,
};

/// A tenant, as of one version of its settings.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tenant {
    /// One that is deleted and added again gets a new id, and so inherits no request, lane or card.
    pub id: TenantId,
    pub scope: Scope,
    /// Drawn anew with each change, so that not even a restore makes one name two things.
    pub version: String,
}

impl Tenant {
    /// The person as the tenant's own channels know them: with their grants within it, and only if they have any.
    ///
    /// Whoever holds a channel's secrets can make up a press, so it must not count for anyone else.
    pub fn member(&self, mut person: Person) -> Option<Person> {
        let is_within = |grant: &Grant| self.scope.covers(grant.scope.as_ref());
        person.grants.retain(is_within);
        person.lapsed.retain(|lapsed| is_within(&lapsed.grant));
        person.mandates.iter_mut().for_each(|mandate| mandate.giver.grants.retain(is_within));
        person.mandates.retain(|mandate| !mandate.giver.grants.is_empty());
        (person.admin, person.admin_of) = (false, Vec::new());
        (!person.grants.is_empty() || !person.lapsed.is_empty() || !person.mandates.is_empty()).then_some(person)
    }
}

/// The tenant under whose settings a request's revision was sealed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tenancy {
    pub id: TenantId,
    /// The action is the tenant's own, and not the operator's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owns_action: bool,
}

/// The name under which a tenant's destination or channel is stored, apart from every other's of that name.
pub fn qualified(name: &str, tenant: Option<&TenantId>) -> String {
    tenant.map_or_else(|| name.into(), |tenant| format!("{name}@{tenant}"))
}

/// Undoes [`qualified`]. No name in a configuration has an `@`.
pub fn unqualified(name: &str) -> (&str, Option<TenantId>) {
    name.split_once('@').map_or((name, None), |(name, tenant)| (name, TenantId::parse(tenant)))
}
