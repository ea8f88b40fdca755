//! The seam through which the gate learns what is configured.
//!
//! There is the operator's catalog, and one for each tenant that is in use, which has the tenant's settings besides.

use std::{num::NonZeroU32, ops::Deref, sync::Arc};

use async_trait::async_trait;
use tokio_util::sync::{CancellationToken, DropGuard};
use visto_core::{
    Json, Refusal,
    action::{Action, Tool},
    authority::{Agent, Grant, Scope},
    change::Lane,
    id::TenantId,
    notify::ChannelScopes,
    refusal::Flaw,
    tenant::Tenant,
};

use super::{admin_desk::AdminDesk, library::Library, worker::Worker};
use crate::transport::Destination;

/// Answers which action, destination or channel a name stands for in a scope.
#[async_trait]
pub trait Catalog: Send + Sync {
    /// Where people reach the gate.
    fn public_url(&self) -> &str;

    /// The operator's catalog with a tenant's settings, and the flaws of those that had to be left out. It calls
    /// nobody. Without `settings`, which were altered, nothing can be proposed.
    fn for_tenant(&self, tenant: &Tenant, settings: Option<&Json>) -> (Arc<dyn Catalog>, Vec<Flaw>);

    /// What the file has of the `vars`, `destinations` and `channels` that each tenant may fill in.
    fn left_to_tenants(&self) -> Json;

    fn admin_desk(&self) -> &dyn AdminDesk;

    /// For each agent in each tenant.
    fn requests_per_minute(&self) -> Option<NonZeroU32>;

    /// By what is known now. For a tool that its server has not listed, it has the settings but no schema.
    fn action(&self, name: &str, scope: Option<&Scope>) -> Option<Arc<Action>>;

    /// The action under which to seal a revision. A tool's server is first asked for today's schema.
    async fn action_to_seal(&self, name: &str, scope: Option<&Scope>) -> Result<Option<Arc<Action>>, Refusal>;

    fn destination(&self, name: &str, scope: Option<&Scope>) -> Option<&Destination>;

    /// The channels that an action may name in this scope.
    fn channels(&self, scope: Option<&Scope>) -> &[ChannelScopes];

    /// The grants that people may bring from outside the gate's list. None if those could be any.
    fn unlisted_grants(&self) -> Option<&[Grant]>;

    /// For a lane of pushes, cards or polls.
    fn worker(&self, lane: &Lane) -> Option<Arc<dyn Worker>>;

    /// Those that all scopes share.
    fn destinations(&self) -> &[Destination];

    /// Those that the configuration declares.
    fn declared_actions(&self) -> Vec<&Action>;

    /// The declared actions, and those of the tools that are known now.
    fn known_actions(&self) -> Vec<Arc<Action>>;

    /// Asks every tool server for its tools, and waits only briefly for any.
    async fn refresh_tools(&self);

    /// Asks the tool servers whose lists may be stale, without waiting. Gives a count that grows with each change.
    fn poll_tools(&self) -> u64;

    /// The resources and prompts that pass through.
    fn libraries(&self) -> &[Arc<dyn Library>];

    /// For each tool server, the settings that its tools share. They bear the server's name.
    fn tool_settings(&self) -> Vec<&Action>;

    /// Those of the server to which this name belongs.
    fn tool_settings_of(&self, name: &str) -> Option<&Action>;

    /// The known tools that need no approval, by the names that agents see.
    fn passing_tools(&self) -> Vec<(String, Arc<Tool>)>;

    /// Whether the operator lets calls of this tool through with no approval.
    fn passes(&self, name: &str) -> bool;

    /// Calls such a tool. Gives nothing if its server does not list it.
    async fn pass(&self, name: &str, arguments: &Json) -> Result<Option<Json>, Refusal>;

    /// Whether the agent's limits leave it the action or tool of this name.
    fn offers(&self, agent: &Agent, name: &str) -> bool {
        let is_within = |action: &Action| action.is_within_scopes_of(agent);
        let of_tool = || self.tool_settings_of(name).is_some_and(is_within);
        agent.may_use(name)
            && (agent.scopes.is_empty()
                || of_tool()
                || self.action(name, None).is_some_and(|action| is_within(&action)))
    }

    /// The names of the destinations that each tenant fills in.
    fn per_tenant_destinations(&self) -> Vec<String> {
        let left = self.left_to_tenants();
        let tables = left.get("destinations").and_then(Json::as_object);
        tables.map(|tables| tables.keys().cloned().collect()).unwrap_or_default()
    }

    /// The declared actions and the tool settings, which between them name every permission and channel in use.
    fn all_settings(&self) -> Vec<&Action> {
        [self.declared_actions(), self.tool_settings()].concat()
    }
}

/// The origin and the path of a [`Catalog::public_url`].
pub fn split_public_url(url: &str) -> (&str, &str) {
    url.split_at(url.match_indices('/').nth(2).map_or(url.len(), |(at, _)| at))
}

/// A catalog for the time that it is in force, and for the work that began then.
pub struct Edition {
    catalog: Arc<dyn Catalog>,
    /// Cancelled by a reload or a stop.
    pub(crate) retired: CancellationToken,
    /// Cancelled once no work holds this edition any more.
    pub(crate) released: CancellationToken,
    _release: DropGuard,
    /// With the operator's edition that it was made from, whose tool servers it needs.
    tenant: Option<(Tenant, Arc<Edition>)>,
}

impl Edition {
    pub(crate) fn new(catalog: Arc<dyn Catalog>, retired: CancellationToken) -> Arc<Self> {
        let released = CancellationToken::new();
        Arc::new(Self { catalog, retired, _release: released.clone().drop_guard(), released, tenant: None })
    }

    pub(crate) fn with_tenant(self: &Arc<Self>, tenant: Tenant, settings: Option<&Json>) -> Arc<Self> {
        let ((catalog, _), released) = (self.for_tenant(&tenant, settings), CancellationToken::new());
        let (retired, tenant) = (self.retired.clone(), Some((tenant, self.clone())));
        Arc::new(Self { catalog, retired, _release: released.clone().drop_guard(), released, tenant })
    }

    /// The tenant whose settings it has.
    pub fn tenant(&self) -> Option<&Tenant> {
        self.tenant.as_ref().map(|(tenant, _)| tenant)
    }

    pub fn tenant_id(&self) -> Option<&TenantId> {
        self.tenant().map(|tenant| &tenant.id)
    }
}

impl Deref for Edition {
    type Target = dyn Catalog;

    fn deref(&self) -> &Self::Target {
        &*self.catalog
    }
}
