//! Pauses. While one is in force, nothing that it covers is attempted, claimed or passed through.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Code, Refusal, Timestamp, authority::Scope, event::ActorType, id::PauseId};

/// In characters.
pub const MAX_REASON: usize = 500;
/// How many can be in force at once. A pause of everything always has room.
pub const MAX_PAUSES: usize = 1000;
/// How many the administrators of one tenant can have in force. Tenants' pauses take no room from the operator's.
pub const MAX_OF_TENANT: usize = 20;

/// What a pause covers: whatever fits every part that is set. With none set, that is everything.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cover {
    /// By name, so that removing the agent and adding it again lifts nothing.
    pub agent: Option<String>,
    pub action: Option<String>,
    pub destination: Option<String>,
    /// This scope and what lies below it.
    pub scope: Option<Scope>,
}

/// A request, or a call that passes through, as far as pauses tell one from another.
#[derive(Debug, Clone, Copy)]
pub struct Outgoing<'a> {
    pub agent: &'a str,
    pub action: &'a str,
    pub destination: Option<&'a str>,
    pub scope: Option<&'a Scope>,
}

impl Cover {
    pub fn is_everything(&self) -> bool {
        *self == Self::default()
    }

    pub fn covers(&self, outgoing: Outgoing<'_>) -> bool {
        let fits = |wanted: &Option<String>, name| wanted.is_none() || wanted.as_deref() == name;
        fits(&self.agent, Some(outgoing.agent))
            && fits(&self.action, Some(outgoing.action))
            && fits(&self.destination, outgoing.destination)
            && self.scope.as_ref().is_none_or(|scope| scope.covers(outgoing.scope))
    }

    /// Those that are set, each with its kind.
    pub fn parts(&self) -> Vec<(&'static str, &str)> {
        let parts = [
            ("agent", self.agent.as_deref()),
            ("action", self.action.as_deref()),
            ("destination", self.destination.as_deref()),
            ("scope", self.scope.as_ref().map(Scope::as_str)),
        ];
        parts.into_iter().filter_map(|(kind, name)| Some((kind, name?))).collect()
    }
}

/// Such as `agent:sales action:refund`, or `all`.
impl fmt::Display for Cover {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<_> = self.parts().iter().map(|(kind, name)| format!("{kind}:{name}")).collect();
        f.pad(&if parts.is_empty() { "all".into() } else { parts.join(" ") })
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pause {
    pub id: PauseId,
    pub cover: Cover,
    pub reason: Option<String>,
    pub by: String,
    pub by_type: ActorType,
    /// A tenant's administrator made it. They can end no other.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub by_tenant: bool,
    pub at: Timestamp,
}

impl Pause {
    /// Says who paused and why, in a sentence or two.
    pub fn explain(&self) -> String {
        let reason = self.reason.as_ref().map(|reason| format!(" The reason given: {reason}")).unwrap_or_default();
        format!("This is held by a pause (since {}, by {}).{reason}", self.at, self.by)
    }

    pub fn refusal(&self, advice: &str) -> Refusal {
        Refusal::new(Code::Paused, format!("{advice} {}", self.explain()))
    }
}

pub fn check_reason(reason: &str) -> Result<(), String> {
    if reason.chars().count() > MAX_REASON || reason.contains(char::is_control) {
        return Err(format!("must be one line of at most {MAX_REASON} characters"));
    }
    Ok(())
}

/// All that are in force, oldest first.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pauses {
    /// Changes with every pause and every resumption. It is empty before the first.
    pub edition: String,
    pub all: Vec<Pause>,
}

impl Pauses {
    pub fn covering<'a>(&self, outgoing: Outgoing<'a>) -> impl Iterator<Item = &Pause> {
        self.all.iter().filter(move |pause| pause.cover.covers(outgoing))
    }

    pub fn get(&self, id: &PauseId) -> Option<&Pause> {
        self.all.iter().find(|pause| pause.id == *id)
    }

    /// The operator's one that covers exactly this.
    pub fn of(&self, cover: &Cover) -> Option<&Pause> {
        self.made(cover, false)
    }

    /// The operator's and a tenant's stand apart, so that neither ends with the other.
    pub fn made(&self, cover: &Cover, by_tenant: bool) -> Option<&Pause> {
        self.all.iter().find(|pause| pause.cover == *cover && pause.by_tenant == by_tenant)
    }

    pub fn with(&self, pause: Pause) -> Result<Self, Refusal> {
        let alike = self.all.iter().filter(|other| other.by_tenant == pause.by_tenant);
        if alike.count() >= MAX_PAUSES && !pause.cover.is_everything() {
            let detail = format!("{MAX_PAUSES} pauses are in force already. End one, or pause everything.");
            return Err(Refusal::new(Code::WrongState, detail));
        }
        Ok(Self { edition: format!("+{}", pause.id), all: [self.all.clone(), vec![pause]].concat() })
    }

    pub fn without(&self, id: &PauseId) -> Self {
        Self { edition: format!("-{id}"), all: self.all.iter().filter(|pause| pause.id != *id).cloned().collect() }
    }
}
