//! Who decided what, and through which surface.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{
    Timestamp,
    authority::{Person, PersonId},
    id::StandingId,
    words,
};

words! {
    pub enum Verdict {
        Approve = "approve",
        Reject = "reject",
        RequestChanges = "request_changes",
    }
}

/// The surface that a decision came through.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Via {
    Api,
    Inbox,
    /// Only a rejection of what a pause holds comes this way.
    CommandLine,
    Rule,
    /// A person's standing approval covered it.
    Standing,
    /// A chat service, by its name.
    #[serde(untagged)]
    Chat(String),
}

impl Via {
    /// Whether a person looked at this very request.
    pub fn is_review(&self) -> bool {
        !matches!(self, Self::Rule | Self::Standing)
    }

    pub fn as_str(&self) -> &str {
        match self {
            Self::Api => "api",
            Self::Inbox => "inbox",
            Self::CommandLine => "command_line",
            Self::Rule => "rule",
            Self::Standing => "standing",
            Self::Chat(service) => service,
        }
    }
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Decider {
    Person { id: PersonId, name: String },
    Rule(String),
}

impl Decider {
    pub fn name(&self) -> &str {
        let (Self::Person { name, .. } | Self::Rule(name)) = self;
        name
    }

    pub fn person(person: &Person) -> Self {
        Self::Person { id: person.id.clone(), name: person.name_in_history() }
    }

    /// One human may have both a token and a sign-in at the operator's application. The address joins the two, but it
    /// never joins two people who were listed under it in turn.
    pub fn is(&self, person: &Person) -> bool {
        let Self::Person { id, name } = self else { return false };
        match (id.subject(), person.id.subject()) {
            (None, None) => *id == person.id,
            (None, Some(_)) => person.email.as_deref() == id.listed(),
            (earlier, now) => earlier == now || person.email.as_ref() == Some(name),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Decision {
    pub by: Decider,
    pub verdict: Verdict,
    pub revision: u32,
    pub comment: Option<String>,
    pub via: Via,
    pub at: Timestamp,
    /// The requirements that an approval counts towards. Empty once its giver has lost the grants.
    pub fills: Vec<usize>,
    /// The person for whom a stand-in decided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<Decider>,
    /// The standing approval that let the request through, and its number among those.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<(StandingId, u32)>,
    /// The id of the passkey that signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passkey: Option<String>,
}
