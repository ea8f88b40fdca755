//! A tenant's channels. They know only the tenant's own people and requests.

use std::{any::Any, sync::Arc};

use visto_core::{
    Refusal,
    authority::Person,
    change::Lane,
    id::TenantId,
    tenant::{Tenant, qualified},
};
use visto_gate::{Edition, Gate};

use super::{Channel, Channels, Context};

impl Channel {
    /// The person as this channel knows them, if it does.
    pub(crate) fn knows(&self, person: Person) -> Option<Person> {
        match &self.tenant {
            Some(tenant) => tenant.member(person),
            None => Some(person),
        }
    }
}

impl Channels {
    /// A tenant's, which stop with these.
    pub fn for_tenant(&self, tenant: &Tenant, mut all: Vec<Channel>) -> Self {
        all.iter_mut().for_each(|channel| channel.tenant = Some(tenant.clone()));
        let (services, public_url) = (self.services.clone(), self.public_url.clone());
        Self { all, services, public_url, stopping: self.stopping.clone(), tenant: Some(tenant.clone()) }
    }

    /// Those of the tenants that the person has grants in.
    pub async fn of_tenants_of(gate: &Gate, person: &Person) -> Result<Vec<Arc<Self>>, Refusal> {
        let scopes: Vec<_> = person.grants.iter().filter_map(|grant| grant.scope.as_ref()).collect();
        Ok(gate.catalogs_in(&scopes).await?.iter().filter_map(|catalog| Self::of_tenant(catalog)).collect())
    }

    /// Those of the tenant whose catalog this is.
    pub fn of_tenant(catalog: &Edition) -> Option<Arc<Self>> {
        let worker = catalog.worker(&Lane::Poll(qualified("", Some(catalog.tenant_id()?))))?;
        (worker as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn tenant_id(&self) -> Option<&TenantId> {
        self.tenant.as_ref().map(|tenant| &tenant.id)
    }
}

impl Context {
    /// For a call that says it is for this tenant, and has yet to prove that. One that is gone has no channels.
    pub async fn of_tenant(self, tenant: Option<TenantId>) -> Result<Self, Refusal> {
        let Some(tenant) = tenant else { return Ok(self) };
        let channels = self.gate.catalog_of_tenant(&tenant).await?.and_then(|catalog| Channels::of_tenant(&catalog));
        let none = || Arc::new(Channels::new(Vec::new(), Default::default(), String::new()));
        Ok(Self { channels: channels.unwrap_or_else(none), ..self })
    }
}
