//! The gate's catalog, as the configuration file fills it. What the file declares holds in every scope.
//!
//! A tenant's catalog shares all of that, and has the tenant's own settings besides.

use std::{mem::take, num::NonZeroU32, sync::Arc};

use async_trait::async_trait;
use futures_util::future::join_all;
use indexmap::IndexMap;
use visto_channels::Channels;
use visto_connect::{
    mcp::{self, Upstream},
    webhook::Webhooks,
};
use visto_core::{
    Code, Json, Refusal,
    action::{Action, Tool},
    authority::{Grant, Scope},
    change::Lane,
    notify::ChannelScopes,
    refusal::Flaw,
    tenant::Tenant,
};
use visto_gate::{AdminDesk, Catalog, Destination, Gate, Library, Worker};
use visto_web::Desk;

use crate::config::{Config, OfOperator, TenantConfig, Tenants};

#[derive(Clone)]
pub struct FileCatalog {
    pub channels: Arc<Channels>,
    webhooks: Arc<Webhooks>,
    desk: Arc<Desk>,
    actions: Arc<IndexMap<String, Arc<Action>>>,
    destinations: Arc<[Destination]>,
    upstreams: Vec<Arc<Upstream>>,
    libraries: Vec<Arc<dyn Library>>,
    channel_scopes: Vec<ChannelScopes>,
    requests_per_minute: Option<NonZeroU32>,
    unlisted_grants: Option<Arc<[Grant]>>,
    tenants: Arc<Tenants>,
    /// Set in a tenant's catalog.
    tenant: Option<(Arc<TenantConfig>, Arc<Channels>)>,
}

impl FileCatalog {
    /// Takes its parts out of `config`. On a reload, `earlier` is the catalog that it replaces.
    pub fn new(config: &mut Config, earlier: Option<&Self>) -> Arc<Self> {
        let mut channels = Channels::new(take(&mut config.channels), config.services.clone(), config.public_url());
        earlier.inspect(|earlier| channels.keep_pace_of(&earlier.channels));
        let by_groups = config.providers.iter().flat_map(|provider| provider.settings.groups.values().flatten());
        for action in config.actions.values_mut() {
            let is_shared = |name: &str| config.destinations.iter().any(|shared| shared.identity.name == name);
            let per_tenant = action.destinations().find(|name| !is_shared(name));
            action.unusable = per_tenant
                .map(|name| format!("must be within a tenant, since this action needs the tenant's own `{name}`"));
        }
        Arc::new(Self {
            // A JWT may carry any grant.
            unlisted_grants: config.issuers.is_empty().then(|| by_groups.cloned().collect()),
            channel_scopes: channels.all().iter().map(|channel| channel.scopes.clone()).collect(),
            channels: Arc::new(channels),
            webhooks: Arc::new(Webhooks::new(&config.outbound)),
            desk: Arc::new(Desk {
                takes_two: config.takes_two_admins,
                notify: take(&mut config.admin_notify),
                mailer: config.mailer.clone(),
            }),
            actions: Arc::new(
                take(&mut config.actions).into_iter().map(|(name, action)| (name, Arc::new(action))).collect(),
            ),
            destinations: take(&mut config.destinations).into(),
            libraries: config.upstreams.iter().flat_map(Upstream::libraries).collect(),
            upstreams: take(&mut config.upstreams),
            requests_per_minute: config.requests_per_minute,
            tenants: Arc::new(take(&mut config.tenants)),
            tenant: None,
        })
    }

    pub fn start_tool_servers(&self, gate: &Gate) {
        self.upstreams.iter().for_each(|upstream| upstream.start(gate.tool_cache(), gate.token_store()));
    }

    /// Starts only the tool servers that this action's facts come from.
    pub fn start_sources_of(&self, action: &Action) {
        let is_source = |upstream: &&Arc<Upstream>| action.fact_sources().any(|source| source == upstream.name());
        self.upstreams.iter().filter(is_source).for_each(Upstream::start_alone);
    }

    pub async fn stop_tool_servers(&self) {
        join_all(self.upstreams.iter().map(|upstream| upstream.stop())).await;
    }

    fn called_by<'a>(&self, action: &'a Action) -> Option<(&Arc<Upstream>, &'a str)> {
        let (destination, tool) = action.tool()?;
        let mut upstreams = self.upstreams.iter().chain(self.own().into_iter().flat_map(|own| &own.upstreams));
        Some((upstreams.find(|upstream| upstream.name() == destination)?, tool))
    }

    fn own(&self) -> Option<&TenantConfig> {
        self.tenant.as_ref().map(|(own, _)| &**own)
    }

    fn declared(&self, name: &str) -> Option<&Arc<Action>> {
        self.actions.get(name).or_else(|| self.own()?.actions.get(name))
    }

    fn all_declared(&self) -> impl Iterator<Item = &Arc<Action>> {
        self.actions.values().chain(self.own().into_iter().flat_map(|own| own.actions.values()))
    }

    /// One of the operator's actions is adapted as it is asked for, so that a tenant costs the same however many there are.
    fn in_force(&self, action: impl Into<Arc<Action>>) -> Arc<Action> {
        let action = action.into();
        match self.own().filter(|_| action.tenancy.is_none()) {
            Some(own) => Arc::new(own.adapt(&action, false, &self.destinations)),
            None => action,
        }
    }

    /// A declared action, with what is known of the tool that it calls.
    fn informed(&self, declared: &Arc<Action>) -> Arc<Action> {
        let mut action = self.in_force(declared.clone());
        if let Some(tool) = self.called_by(declared).and_then(|(upstream, tool)| upstream.tool(tool)) {
            Arc::make_mut(&mut action).learn(&tool);
        }
        action
    }

    fn passing(&self, name: &str) -> Option<(&Arc<Upstream>, String)> {
        let passes = |(upstream, tool): &(&Arc<Upstream>, String)| {
            upstream.exposure().is_some_and(|exposure| exposure.passes(tool))
        };
        mcp::exposing(&self.upstreams, name).filter(passes)
    }
}

#[async_trait]
impl Catalog for FileCatalog {
    fn public_url(&self) -> &str {
        &self.channels.public_url
    }

    fn for_tenant(&self, tenant: &Tenant, settings: Option<&Json>) -> (Arc<dyn Catalog>, Vec<Flaw>) {
        let operator = OfOperator {
            destinations: &self.destinations,
            upstreams: &self.upstreams,
            channels: self.channels.all(),
            has_action: &|name| self.actions.contains_key(name),
        };
        let mut own = self.tenants.build(tenant, settings, &operator);
        let (channels, flaws) = (self.channels.for_tenant(tenant, take(&mut own.channels)), take(&mut own.flaws));
        let channel_scopes =
            self.channels.all().iter().chain(channels.all()).map(|channel| channel.scopes.clone()).collect();
        (Arc::new(Self { channel_scopes, tenant: Some((Arc::new(own), Arc::new(channels))), ..self.clone() }), flaws)
    }

    fn left_to_tenants(&self) -> Json {
        self.tenants.templates()
    }

    fn admin_desk(&self) -> &dyn AdminDesk {
        &*self.desk
    }

    fn requests_per_minute(&self) -> Option<NonZeroU32> {
        self.requests_per_minute
    }

    fn action(&self, name: &str, _: Option<&Scope>) -> Option<Arc<Action>> {
        if let Some(declared) = self.declared(name) {
            return Some(self.informed(declared));
        }
        let (upstream, tool) = mcp::exposing(&self.upstreams, name)?;
        upstream.action(&tool).or_else(|| upstream.unlisted_action(&tool)).map(|action| self.in_force(action))
    }

    async fn action_to_seal(&self, name: &str, _: Option<&Scope>) -> Result<Option<Arc<Action>>, Refusal> {
        if let Some(declared) = self.declared(name) {
            if let Some((upstream, _)) = self.called_by(declared) {
                upstream.refresh().await;
            }
            return Ok(Some(self.informed(declared)));
        }
        let Some((upstream, _)) = mcp::exposing(&self.upstreams, name) else { return Ok(None) };
        upstream.refresh().await;
        upstream.check_listed()?;
        Ok(upstream.tool_behind(name).and_then(|tool| upstream.action(&tool)).map(|action| self.in_force(action)))
    }

    fn destination(&self, name: &str, _: Option<&Scope>) -> Option<&Destination> {
        let own = self.own().into_iter().flat_map(|own| &own.destinations);
        self.destinations.iter().chain(own).find(|destination| destination.identity.name == name)
    }

    fn channels(&self, _: Option<&Scope>) -> &[ChannelScopes] {
        &self.channel_scopes
    }

    fn unlisted_grants(&self) -> Option<&[Grant]> {
        self.unlisted_grants.as_deref()
    }

    fn worker(&self, lane: &Lane) -> Option<Arc<dyn Worker>> {
        match lane {
            Lane::Push(..) => Some(self.webhooks.clone()),
            Lane::Cards(_) | Lane::Poll(_) if lane.tenant().is_some() => Some(self.tenant.as_ref()?.1.clone()),
            Lane::Cards(_) | Lane::Poll(_) => Some(self.channels.clone()),
            Lane::Send(_) | Lane::Pull(_) | Lane::Reminders | Lane::Retention => None,
        }
    }

    fn destinations(&self) -> &[Destination] {
        &self.destinations
    }

    fn declared_actions(&self) -> Vec<&Action> {
        self.all_declared().map(AsRef::as_ref).collect()
    }

    fn known_actions(&self) -> Vec<Arc<Action>> {
        let tools = self.upstreams.iter().flat_map(|upstream| upstream.actions()).map(|tool| self.in_force(tool));
        self.all_declared().map(|declared| self.informed(declared)).chain(tools).collect()
    }

    async fn refresh_tools(&self) {
        join_all(self.upstreams.iter().map(|upstream| upstream.refresh())).await;
    }

    fn poll_tools(&self) -> u64 {
        self.upstreams.iter().map(Upstream::poll_tools).sum()
    }

    fn libraries(&self) -> &[Arc<dyn Library>] {
        &self.libraries
    }

    fn tool_settings(&self) -> Vec<&Action> {
        mcp::tool_settings(&self.upstreams).collect()
    }

    fn tool_settings_of(&self, name: &str) -> Option<&Action> {
        Some(&mcp::exposing(&self.upstreams, name)?.0.exposure()?.settings)
    }

    fn passing_tools(&self) -> Vec<(String, Arc<Tool>)> {
        self.upstreams.iter().flat_map(|upstream| upstream.passing()).collect()
    }

    fn passes(&self, name: &str) -> bool {
        self.passing(name).is_some()
    }

    async fn pass(&self, name: &str, arguments: &Json) -> Result<Option<Json>, Refusal> {
        let Some((upstream, tool)) = self.passing(name) else { return Ok(None) };
        if upstream.tool(&tool).is_none() {
            upstream.refresh().await;
            upstream.check_listed()?;
        }
        let Some(tool) = upstream.tool(&tool) else { return Ok(None) };
        upstream.pass(&tool, arguments).await.map(Some).map_err(|problem| {
            Refusal::new(Code::Unavailable, format!("The MCP server `{}` gave no result. {problem}", upstream.name()))
        })
    }
}
