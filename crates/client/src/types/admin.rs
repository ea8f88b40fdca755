//! People, agents and tokens, and the record of changes to them.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Person {
    /// For a guest from your application, it is followed by `:` and a code.
    pub email: String,
    /// Each is `permission` or `permission@scope`.
    pub grants: Vec<String>,
    /// Of the whole installation.
    pub admin: bool,
    /// The tenants that they administer. Absent if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub admin_of: Vec<String>,
    /// They were invited, and have not signed in.
    pub invited: bool,
    /// How decisions and the journal name them, if an earlier holder of the address was removed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name_on_record: Option<String>,
    /// Their accounts at sign-in providers. Absent if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accounts: Vec<ProviderAccount>,
    /// Absent if they have none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub passkeys: Vec<Passkey>,
    /// Those of `grants` that no provider can take away. Absent if they have no account, and so all were given by hand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub given_by_hand: Option<Vec<String>>,
    /// Their link no longer works, so they must be invited again. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub invitation_expired: bool,
    /// One for each grant that is probably a mistake. Absent if there is none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Passkey {
    /// Its owner sees the same id on their account page. Ask them for it before you confirm.
    pub id: String,
    pub label: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub added_at: Timestamp,
    /// An administrator, `command line`, or `passkey` and the id of the one that it was added with. While it is null,
    /// the passkey approves nothing.
    pub confirmed_by: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ProviderAccount {
    /// The provider's name in the configuration, or else its issuer.
    pub provider: String,
    pub issuer: String,
    pub subject: String,
    /// The address that the provider has for it.
    pub email: Option<String>,
    /// What its groups give.
    pub grants: Vec<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub confirmed_until: Option<Timestamp>,
    /// Its grants do not count until the person signs in again.
    pub lapsed: bool,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Disconnect {
    /// The account's `provider` or `issuer`.
    pub provider: String,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Invite {
    pub email: String,
    pub grants: Option<Vec<String>>,
    pub admin: Option<bool>,
    /// The scopes of the tenants that they are to administer.
    pub admin_of: Option<Vec<String>>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Invitation {
    pub email: String,
    /// A sign-in link that works once, within a week. Null if it was mailed to them, and always for a management key
    /// or a tenant's administrator.
    pub url: Option<String>,
    /// No mail went out, and there is no `url` to pass on. They sign in in another way. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub undelivered: bool,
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
    /// Replaces the list of the tenants that they administer.
    pub admin_of: Option<Vec<String>>,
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
    /// It may propose nothing until a second administrator has approved its new limits. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspended: bool,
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
    /// First pause the agent, so that nothing that was proposed with the old key goes out unseen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause: Option<bool>,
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
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub expires_at: Option<Timestamp>,
    /// To within a minute. Null if no use is on record.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub last_used_at: Option<Timestamp>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct AddToken<S = u32> {
    /// What the token is for.
    pub label: String,
    /// In seconds.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 1, maximum = 316_224_000))]
    pub expires_in: Option<S>,
    /// With neither, it ends when the token that makes it does, if ever.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub expires_at: Option<Timestamp>,
}

/// Given once.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct TokenSecret {
    pub id: String,
    pub token: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub expires_at: Option<Timestamp>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct AskForLink {
    /// The path of the inbox's page to go on to, such as `/requests/req_…`.
    pub next: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct SignInLink {
    /// It works once, within five minutes.
    pub url: String,
    /// The name under which the gate lists this person.
    pub person: String,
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
    /// A person's email, `command line`, `key:` and a management key's name, `oidc:` and a provider's, or `jwt:` and an issuer.
    pub actor: String,
    /// A person's email, a tenant's scope, or the name of an agent or a management key.
    pub subject: String,
    /// Such as `+offers.approve` for a grant that was given, and `-admin`.
    pub details: Vec<String>,
}
