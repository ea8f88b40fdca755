//! A stage has no tenants. The settings of the one that is rehearsed are put into its configuration instead.

use std::sync::Arc;

use anyhow::{Result, bail};
use visto_connect::mcp;
use visto_gate::{Gate, Options};

use super::Script;
use crate::{
    catalog::FileCatalog,
    config::{Config, Database, OfOperator},
    installation,
};

impl Script {
    /// Looks in the installation's own database, if there is one and the request would have a scope.
    pub async fn find_tenant(&mut self) -> Result<()> {
        let mut config = Config::load(&self.config)?;
        let action = config.actions.get(&self.action);
        let is_the_same_for_all = config.vars.values().is_empty() && action.is_some() && !self.lacks_tenant()?;
        let scope = action.and_then(|action| action.scope_set_by(&self.content)).or(self.scope.clone());
        let is_new =
            !config.secret_key_file.exists() || matches!(&config.database, Database::Sqlite(file) if !file.exists());
        if let Some(scope) = scope.filter(|_| !is_new && !is_the_same_for_all) {
            let store = installation::open_store(&config).await?;
            let gate = Gate::new(store, FileCatalog::new(&mut config, None), Options::default());
            self.tenant = gate.operator().settings_in(&scope).await?;
        }
        Ok(())
    }

    /// Whether the action needs a `per_tenant` destination, for which there is only a stand-in.
    pub fn lacks_tenant(&self) -> Result<bool> {
        let config = Config::load(&self.config)?;
        let is_per_tenant = |name: &str| config.tenants.placeholders.iter().any(|one| one.name == name);
        Ok(self.tenant.is_none()
            && config.actions.get(&self.action).is_some_and(|action| action.destinations().any(is_per_tenant)))
    }

    /// The source of facts that only a tenant has, if there is no tenant.
    pub fn lacking_source(&self) -> Result<Option<String>> {
        let config = Config::load(&self.config)?;
        let is_per_tenant = |name: &&str| config.tenants.placeholders.iter().any(|one| one.name == *name);
        let action = config.actions.get(&self.action).filter(|_| self.tenant.is_none());
        Ok(action.and_then(|action| action.fact_sources().find(is_per_tenant)).map(String::from))
    }

    pub(super) fn add_tenant(&self, config: &mut Config) -> Result<()> {
        let Some((tenant, settings)) = &self.tenant else {
            let tenants = &config.tenants;
            config.destinations.extend(tenants.placeholders.iter().filter_map(|one| tenants.stand_in(&one.name)));
            return Ok(());
        };
        let operator = OfOperator {
            destinations: &config.destinations,
            upstreams: &config.upstreams,
            channels: &config.channels,
            has_action: &|name| config.actions.contains_key(name),
        };
        let own = config.tenants.build(tenant, Some(settings), &operator);
        let tool =
            || mcp::exposing(&config.upstreams, &self.action).and_then(|(server, tool)| server.unlisted_action(&tool));
        let operators = config.actions.get(&self.action).cloned().or_else(tool);
        let adapted = operators.map(|action| own.adapt(&action, false, &config.destinations));
        if let Some(mut action) = adapted.or_else(|| own.actions.get(&self.action).cloned().map(Arc::unwrap_or_clone)) {
            if let Some(why) = &action.unusable {
                bail!("the gate would refuse this: `scope` {why}");
            }
            action.tenancy = None;
            config.actions.insert(self.action.clone(), action);
        }
        config.destinations.extend(own.destinations);
        Ok(())
    }
}
