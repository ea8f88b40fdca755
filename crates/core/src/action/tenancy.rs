//! An action as it is for one tenant.

use super::{Action, Destination};
use crate::{
    Json, Refusal,
    authority::Scope,
    tenant::{Tenancy, Tenant},
};

impl Action {
    /// Makes it the tenant's, with budgets that count the tenant's requests alone.
    pub fn assign_to(&mut self, tenant: &Tenant, is_own: bool) {
        self.tenancy = Some(Tenancy { id: tenant.id.clone(), owns_action: is_own });
        self.tenant_scope = Some(tenant.scope.clone());
        let budgets = self.rules.iter_mut().filter_map(|rule| rule.budget.as_mut());
        budgets.for_each(|budget| budget.assign_to(&tenant.scope, is_own));
    }

    /// Whether a tenant wrote it, and not the operator.
    pub fn is_tenants_own(&self) -> bool {
        self.tenancy.as_ref().is_some_and(|tenancy| tenancy.owns_action)
    }

    /// Puts a tenant's destination in the place of the `per_tenant` one of that name.
    pub fn send_via(&mut self, destination: &Destination) {
        self.send.iter_mut().for_each(|send| send.redirect(destination));
    }

    /// The names of all the destinations that it cannot do without.
    pub fn destinations(&self) -> impl Iterator<Item = &str> {
        self.destination().into_iter().chain(self.fact_sources())
    }

    /// The scope that it gives this content, which then picks the tenant whatever the agent says.
    pub fn scope_set_by(&self, content: &Json) -> Option<Scope> {
        self.scope.as_ref()?;
        self.key_and_scope(content.as_object()?).ok()?.1
    }

    pub(crate) fn check_usable(&self) -> Result<(), Refusal> {
        self.unusable.as_ref().map_or(Ok(()), |problem| Err(Refusal::invalid("scope", problem)))
    }
}
