//! The changes that wait for a second administrator. Each is the content of its request, so what is shown is what is done.

use std::ops::Not;

use serde::{Deserialize, Serialize};
use visto_core::{
    Code, Json, Period, Refusal,
    authority::{Agent, Grant, Person, Scope},
    json,
    request::Request,
};

use crate::journal::EntryKind;

/// The first field of each says whom or what it is about. None holds a secret.
///
/// The message `widening-CHANGE` is its title, and `widening-field-NAME` a field's label.
#[derive(Serialize, Deserialize)]
#[serde(tag = "change", rename_all = "snake_case")]
pub(super) enum Widening {
    Invite {
        person: String,
        #[serde(flatten)]
        roles: Roles,
        language: String,
    },
    Grant {
        person: String,
        #[serde(flatten)]
        roles: Roles,
    },
    Passkey {
        person: String,
        passkey: String,
    },
    AddAgent {
        agent: String,
        #[serde(flatten)]
        limits: Limits,
    },
    ChangeAgent {
        agent: String,
        #[serde(flatten)]
        limits: Limits,
        was: Vec<String>,
    },
    AgentKey {
        agent: String,
        overlap: u32,
    },
    Client {
        agent: String,
        client: String,
        origin: String,
    },
    AddKey {
        management_key: String,
    },
    ReplaceKey {
        management_key: String,
        overlap: u32,
    },
    AddTenant {
        tenant: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        label: Option<String>,
        #[serde(flatten)]
        settings: Settings,
    },
    ChangeTenant {
        tenant: String,
        #[serde(flatten)]
        settings: Settings,
    },
    DeleteTenant {
        tenant: String,
    },
}

/// What a person is given.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Roles {
    #[serde(skip_serializing_if = "Not::not")]
    pub admin: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub admin_of: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub grants: Vec<String>,
}

/// An agent's. An empty list allows all, which the request must say.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Limits {
    #[serde(skip_serializing_if = "Not::not")]
    all_actions: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<String>,
    #[serde(skip_serializing_if = "Not::not")]
    all_scopes: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub callbacks: Vec<String>,
}

/// The parts of a tenant's settings that change, as JSON with their secrets hidden.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Settings {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub new_secrets: Vec<String>,
    /// A keyed hash of them with their secrets, so that another secret makes another request.
    pub fingerprint: String,
}

impl Roles {
    pub fn given(old: &Person, new: &Person) -> Self {
        let tenants = new.admin_of.iter().filter(|scope| !old.admin_of.contains(scope));
        Self {
            admin: new.admin && !old.admin,
            admin_of: tenants.map(|scope| scope.as_str().into()).collect(),
            grants: new.grants.iter().filter(|grant| !old.grants.contains(grant)).map(Grant::to_string).collect(),
        }
    }
}

impl Limits {
    pub fn new(actions: &[String], scopes: &[Scope], callbacks: &[String]) -> Self {
        Self {
            all_actions: actions.is_empty(),
            actions: actions.into(),
            all_scopes: scopes.is_empty(),
            scopes: scopes.iter().map(|scope| scope.as_str().into()).collect(),
            callbacks: callbacks.into(),
        }
    }

    pub fn of(agent: &Agent) -> Self {
        Self::new(&agent.actions, &agent.scopes, &agent.callbacks)
    }
}

pub(super) fn in_seconds(overlap: Period) -> u32 {
    u32::try_from(overlap.0.unsigned_abs().div_ceil(1000)).unwrap_or(u32::MAX)
}

/// For a change whose subject is no longer what its approver saw.
pub(super) fn overtaken() -> Refusal {
    Refusal::new(Code::WrongState, "What this was about has changed since it was asked for. Ask again.")
}

impl Widening {
    pub fn of(request: &Request) -> Result<Self, Refusal> {
        serde_json::from_str(&request.sealed().content.to_string())
            .map_err(|_| Refusal::new(Code::WrongState, "This version of Visto cannot carry out this change."))
    }

    pub fn content(&self) -> Result<Json, Refusal> {
        Json::parse(&json::to_bytes(self))
    }

    /// Whether its approval lets whoever asked have a credential, once.
    pub fn leaves_a_secret(&self) -> bool {
        matches!(
            self,
            Self::AddAgent { .. }
                | Self::AgentKey { .. }
                | Self::Client { .. }
                | Self::AddKey { .. }
                | Self::ReplaceKey { .. }
        )
    }

    /// The entries about its subject after which an approval is for something else: a namesake, or another key.
    pub fn overtaken_by(&self) -> &'static [EntryKind] {
        match self {
            Self::Invite { .. } | Self::Grant { .. } => &[EntryKind::PersonRemoved],
            Self::Passkey { .. } => &[EntryKind::PersonRemoved, EntryKind::PasskeyRemoved],
            Self::ChangeAgent { .. } => &[EntryKind::AgentRemoved],
            Self::AddAgent { .. } | Self::AgentKey { .. } | Self::Client { .. } => {
                &[EntryKind::AgentRemoved, EntryKind::AgentRotated]
            }
            Self::AddKey { .. } | Self::ReplaceKey { .. } => {
                &[EntryKind::ManagementKeyRemoved, EntryKind::ManagementKeyRotated]
            }
            Self::AddTenant { .. } | Self::ChangeTenant { .. } | Self::DeleteTenant { .. } => {
                &[EntryKind::TenantRemoved]
            }
        }
    }
}
