//! Tenants: scopes with settings of their own.

use serde::{Deserialize, Serialize};

use super::Json;

/// Stands for a secret in a tenant's settings. Sent back in the same place, it keeps that secret.
pub const HIDDEN: &str = "********";

/// All of a tenant's settings. What is absent is removed. The tables have the keys of the configuration file.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct TenantSettings {
    /// The tenant's name, for people.
    pub label: Option<String>,
    /// Values for what the file declares under `[vars]`.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub vars: Option<Json>,
    /// By name: the file's `per_tenant` ones, filled in, and the tenant's own.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub destinations: Option<Json>,
    /// By name: the file's `per_tenant` ones, filled in, and the tenant's own.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub channels: Option<Json>,
    /// The tenant's own, by name.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub actions: Option<Json>,
    /// Lets a tenant be sent back as it was read. If given, it must be the one in the path.
    pub scope: Option<String>,
    /// Lets a tenant be sent back as it was read. It is ignored.
    pub warnings: Option<Vec<String>>,
}

/// Each secret is `********`.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Tenant {
    pub scope: String,
    pub label: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub vars: Json,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub destinations: Json,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub channels: Json,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub actions: Json,
    /// One for each setting that no longer fits the configuration file, and so is not in force. Absent if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl From<Tenant> for TenantSettings {
    fn from(Tenant { label, vars, destinations, channels, actions, .. }: Tenant) -> Self {
        let [vars, destinations, channels, actions] = [vars, destinations, channels, actions].map(Some);
        Self { label, vars, destinations, channels, actions, ..Self::default() }
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TenantSummary {
    pub scope: String,
    pub label: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TenantPage {
    /// In the order of their scopes.
    pub items: Vec<TenantSummary>,
    /// Null on the last page.
    pub next_cursor: Option<String>,
}
