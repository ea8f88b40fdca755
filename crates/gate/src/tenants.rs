//! Finds the catalog that is in force in a scope: that of its tenant, or else the operator's.
//!
//! Every read of a request tells the store whether any tenant has changed. So a change holds on all nodes as soon as it
//! is committed, and a tenant that is in use costs no query.

use std::sync::Arc;

use visto_core::{
    Json, Refusal,
    action::Action,
    authority::{Caller, Scope},
    id::TenantId,
    request::Request,
    tenant::Tenant,
};
use visto_store::TenantRow;

use crate::{
    cipher,
    gate::{Edition, Gate},
};

/// How many of one caller's scopes are looked at for a list. Someone with more names the one that they mean.
pub(crate) const MOST_SCOPES: usize = 32;
const PURPOSE: &str = "tenant settings";

impl Gate {
    /// For a request that has just been read.
    pub async fn catalog_of(&self, request: &Request) -> Result<Arc<Edition>, Refusal> {
        self.known_catalog(request.scope.as_ref()).await
    }

    pub async fn catalog_in(&self, scope: Option<&Scope>) -> Result<Arc<Edition>, Refusal> {
        if scope.is_some() {
            self.store.look_for_tenant_changes().await?;
        }
        self.known_catalog(scope).await
    }

    /// Nothing if the tenant was deleted.
    pub async fn catalog_of_tenant(&self, id: &TenantId) -> Result<Option<Arc<Edition>>, Refusal> {
        self.store.look_for_tenant_changes().await?;
        self.known_tenant(id).await
    }

    /// Whether these are still the tenant's settings, as of this node's last read of a request.
    pub async fn is_current(&self, tenant: &Tenant) -> Result<bool, Refusal> {
        Ok(self.known_tenant(&tenant.id).await?.is_some_and(|catalog| catalog.tenant() == Some(tenant)))
    }

    /// Those of the tenants that these scopes belong to, each once.
    pub async fn catalogs_in(&self, scopes: &[&Scope]) -> Result<Vec<Arc<Edition>>, Refusal> {
        if !scopes.is_empty() {
            self.store.look_for_tenant_changes().await?;
        }
        let mut catalogs: Vec<Arc<Edition>> = Vec::new();
        for scope in scopes.iter().take(MOST_SCOPES) {
            let catalog = self.known_catalog(Some(scope)).await?;
            if catalog.tenant().is_some() && catalogs.iter().all(|other| other.tenant_id() != catalog.tenant_id()) {
                catalogs.push(catalog);
            }
        }
        Ok(catalogs)
    }

    /// The operator's actions, and then those of the tenant at `scope`, or else of the tenants that the caller's own
    /// scopes lie in. Nobody gets those of a tenant that they have nothing to do with.
    pub async fn actions_for(&self, caller: &Caller, scope: Option<&Scope>) -> Result<Vec<Arc<Action>>, Refusal> {
        let own: Vec<_> = match caller {
            Caller::Agent(agent) => agent.scopes.iter().collect(),
            Caller::Person(person) => person.grants.iter().filter_map(|grant| grant.scope.as_ref()).collect(),
        };
        let may_reach = |scope: &&Scope| match caller {
            Caller::Agent(agent) => agent.may_reach(Some(scope)),
            Caller::Person(person) => {
                person.admin || person.grants.iter().any(|grant| person.holds(&grant.permission, Some(scope)))
            }
        };
        let scopes = if scope.is_some() { Vec::from_iter(scope.filter(may_reach)) } else { own };
        let mut actions = self.catalog().known_actions();
        for catalog in self.catalogs_in(&scopes).await? {
            for action in catalog.known_actions() {
                if actions.iter().all(|other| other.name != action.name) {
                    actions.push(action);
                }
            }
        }
        Ok(actions)
    }

    /// As of this node's last read of a request.
    pub(crate) async fn known_catalog(&self, scope: Option<&Scope>) -> Result<Arc<Edition>, Refusal> {
        let epoch = self.store.tenant_epoch();
        let Some(scope) = scope.filter(|_| epoch > 0) else { return Ok(self.catalog()) };
        let found = match self.tenants.of_scope(scope, epoch) {
            Some(known) => known,
            None => {
                let found = Box::pin(self.store.tenant_of(scope)).await?.map(|row| self.build_catalog(row, epoch));
                self.tenants.keep_scope(scope, found.as_ref().and_then(|found| found.tenant_id().cloned()), epoch);
                found
            }
        };
        Ok(found.unwrap_or_else(|| self.catalog()))
    }

    pub(crate) async fn known_tenant(&self, id: &TenantId) -> Result<Option<Arc<Edition>>, Refusal> {
        let epoch = self.store.tenant_epoch();
        match self.tenants.of_tenant(id, epoch) {
            Some(known) => Ok(Some(known)),
            None => Ok(Box::pin(self.store.tenant(id)).await?.map(|row| self.build_catalog(row, epoch))),
        }
    }

    fn build_catalog(&self, row: TenantRow, epoch: u64) -> Arc<Edition> {
        let build = || self.catalog().with_tenant(row.tenant.clone(), self.settings_of(&row).as_ref());
        let catalog = self.tenants.of_version(&row.tenant).unwrap_or_else(build);
        self.tenants.keep_catalog(row.tenant.id, catalog.clone(), epoch);
        catalog
    }

    /// With their secrets. Nothing if the record was altered.
    pub(crate) fn settings_of(&self, row: &TenantRow) -> Option<Json> {
        let text = cipher::decrypt(self.secret(), &[PURPOSE, row.tenant.id.as_str()], &row.record.as_ref()?.settings)?;
        Json::parse(text.as_bytes()).ok()
    }

    pub(crate) fn encrypt_settings(&self, tenant: &TenantId, settings: &Json) -> Result<String, Refusal> {
        let encrypted = cipher::encrypt(self.secret(), &[PURPOSE, tenant.as_str()], &settings.to_string());
        encrypted.ok_or_else(|| Refusal::unavailable("The settings could not be encrypted."))
    }
}
