//! Standing approvals.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Json;

/// Has an approval cover later requests too.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct StandFor {
    /// In seconds, up to the action's `max_for`.
    #[serde(rename = "for")]
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 2_592_000))]
    pub seconds: f64,
    /// How many requests it covers: the action's `max`, or fewer.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 1000))]
    pub max: Option<u32>,
}

/// The most that a standing approval may cover.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StandingTerms {
    /// In seconds.
    pub max_for: u32,
    /// The fields in which a later request must not differ.
    pub same: Vec<String>,
    pub max: u32,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct StandingApproval {
    pub id: String,
    /// The id of the request whose approval gave it.
    pub request: String,
    pub person: String,
    pub action: String,
    pub agent: String,
    pub scope: Option<String>,
    /// The values that a request must have. Null if the caller may not read the request, or it was erased.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub same: Option<Json>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub given_at: Timestamp,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub until: Timestamp,
    pub max: u32,
    /// The ids of the requests that it has let through, oldest first.
    pub requests: Vec<String>,
    /// Whether it can let another through.
    pub in_force: bool,
}
