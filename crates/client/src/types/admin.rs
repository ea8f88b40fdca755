//! People, agents and tokens, and the record of changes to them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Person {
    pub email: String,
    /// Each is `permission` or `permission@scope`.
    pub grants: Vec<String>,
    pub admin: bool,
    /// They were invited, and have not signed in.
    pub invited: bool,
    /// Their link no longer works, so they must be invited again. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invitation_expired: bool,
    /// One for each grant that is probably a mistake. Absent if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Invite {
    pub email: String,
    pub grants: Option<Vec<String>>,
    pub admin: Option<bool>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Invitation {
    pub email: String,
    /// A sign-in link that works once, within a week. Null if it was mailed to them.
    pub url: Option<String>,
    /// One for each grant that is probably a mistake. Absent if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What is absent stays as it is.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ChangePerson {
    pub grant: Option<Vec<String>>,
    pub revoke: Option<Vec<String>>,
    pub admin: Option<bool>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Agent {
    pub name: String,
    /// Empty means all.
    pub actions: Vec<String>,
    /// Empty means all.
    pub scopes: Vec<String>,
    /// The URL prefixes under which its continuations may be pushed.
    pub callbacks: Vec<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AddAgent {
    pub name: String,
    pub actions: Option<Vec<String>>,
    pub scopes: Option<Vec<String>>,
    pub callbacks: Option<Vec<String>>,
}

/// A list that is given replaces the agent's own. What is absent stays as it is.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ChangeAgent {
    /// Empty means all.
    pub actions: Option<Vec<String>>,
    /// Empty means all.
    pub scopes: Option<Vec<String>>,
    pub callbacks: Option<Vec<String>>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct Rotate<S = u32> {
    /// Seconds for which the old key and webhook secret go on working. By default none.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 0, maximum = 2_592_000))]
    pub overlap: Option<S>,
}

/// Given once.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct AgentSecrets {
    pub name: String,
    pub key: String,
    pub webhook_secret: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Token {
    pub id: String,
    pub label: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Timestamp,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AddToken {
    /// What the token is for.
    pub label: String,
}

/// Given once.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TokenSecret {
    pub id: String,
    pub token: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct JournalEntry {
    pub id: String,
    /// Such as `person_changed` or `agent_rotated`.
    #[serde(rename = "type")]
    pub kind: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
    /// A person's email, `command line`, or `oidc:` and a provider's name.
    pub actor: String,
    /// A person's email or an agent's name.
    pub subject: String,
    /// Such as `+offers.approve` for a grant that was given, and `-admin`.
    pub details: Vec<String>,
}
