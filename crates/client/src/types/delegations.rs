//! Stand-ins.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Coverage;

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AddDelegation {
    /// Their email.
    pub stand_in: String,
    /// An RFC 3339 time, or the first day in UTC, such as 2027-01-08. By default, now.
    pub starts_at: Option<String>,
    /// An RFC 3339 time, or the last day in UTC. It lies within a year.
    pub ends_at: String,
}

/// One person's word that another may decide in their place.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Delegation {
    pub id: String,
    pub giver: String,
    pub stand_in: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub starts_at: Timestamp,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub ends_at: Timestamp,
    pub coverage: Coverage,
}
