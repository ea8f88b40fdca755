//! Pauses, and what they hold.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// It covers whatever fits each of `agent`, `action`, `destination` and `scope` that is set.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Pause {
    pub id: String,
    pub agent: Option<String>,
    pub action: Option<String>,
    pub destination: Option<String>,
    /// This scope and what lies below it.
    pub scope: Option<String>,
    /// It covers everything.
    pub all: bool,
    pub reason: Option<String>,
    /// A person's email, or `command line`.
    pub by: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
    /// Only in the answer to the call that pauses: how many attempts and claims had begun before, and have not ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub under_way: Option<u32>,
    /// Only in that answer too: its scope is one in which the gate knows nothing, and so may be misspelt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub warning: Option<String>,
}

/// Give `all`, or at least one of `agent`, `action`, `destination` and `scope`.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AddPause {
    pub agent: Option<String>,
    pub action: Option<String>,
    pub destination: Option<String>,
    pub scope: Option<String>,
    pub all: Option<bool>,
    /// One line of up to 500 characters. Whoever may see a held request reads it, as does its agent.
    pub reason: Option<String>,
}

/// What ending a pause would let out.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct PausePreview {
    pub pause: Pause,
    /// How many approved requests would go out.
    pub count: u32,
    /// The oldest 200 of them.
    pub requests: Vec<HeldRequest>,
    /// How many more another pause would go on holding.
    pub still_held: u32,
    /// Names exactly what would go out. Give it back when you resume.
    pub seen: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct HeldRequest {
    pub id: String,
    pub agent: String,
    pub action: String,
    /// Null where the agent's own code acts.
    pub destination: Option<String>,
    /// This and `scope` are null for an administrator who may not read the request.
    pub title: Option<String>,
    pub scope: Option<String>,
    /// Who approved it, or which rule.
    pub approved_by: Vec<String>,
    /// An earlier attempt may have arrived, so rejecting it makes it `unknown`.
    pub in_doubt: bool,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub expires_at: Timestamp,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Resume {
    /// The ids of requests to reject first.
    pub reject: Option<Vec<String>>,
    /// First reject everything that would go out.
    pub reject_all: Option<bool>,
    /// Goes with each rejection.
    pub comment: Option<String>,
    /// From the preview. If what would go out has changed since, nothing is done, and the answer is `stale_digest`.
    pub seen: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Resumed {
    pub pause: Pause,
    /// How many approved requests may now go out.
    pub released: u32,
    pub rejected: u32,
    /// How many another pause goes on holding.
    pub still_held: u32,
}
