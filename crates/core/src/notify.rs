//! Which channels are told of a request, and when.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Period, Timestamp, authority::Scope};

/// What the rules know of a configured channel.
#[derive(Debug, Clone, PartialEq)]
pub struct ChannelScopes {
    pub name: String,
    /// With none, the channel hears of every request, but is shown only those that have no scope.
    pub scopes: Vec<Scope>,
}

impl ChannelScopes {
    /// In a channel's `scopes`, this stands for every scope.
    const ALL: &str = "*";

    /// Whether the channel is told of a request in this scope.
    pub fn covers(&self, scope: Option<&Scope>) -> bool {
        self.scopes.is_empty() || self.names(scope)
    }

    /// Whether the operator has said that this scope belongs here.
    pub fn names(&self, scope: Option<&Scope>) -> bool {
        self.scopes.iter().any(|named| named.as_str() == Self::ALL || named.covers(scope))
    }
}

#[derive(Debug, Default, Clone, PartialEq)]
pub struct Notify {
    pub channels: Vec<String>,
    pub remind_after: Option<Period>,
    pub escalate: Option<Escalation>,
    /// The channels of each rule that has its own, with the rule's index.
    pub of_rules: Vec<(usize, Vec<String>)>,
}

impl Notify {
    /// Those that escalation adds.
    pub fn later_channels(&self) -> &[String] {
        self.escalate.as_ref().map_or(&[], |escalation| &escalation.notify)
    }

    pub fn every_channel(&self) -> impl Iterator<Item = &String> {
        self.channels.iter().chain(self.later_channels()).chain(self.of_rules.iter().flat_map(|(_, own)| own))
    }
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Escalation {
    #[serde(deserialize_with = "required_period")]
    pub after: Period,
    pub notify: Vec<String>,
}

fn required_period<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Period, D::Error> {
    Period::setting(deserializer).map(Option::unwrap_or_default)
}

/// A thread in a chat service, in that service's own keys. Only the service reads them.
pub type Thread = BTreeMap<String, String>;

/// What a request keeps about its cards.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cards {
    pub thread: Option<Thread>,
    /// Those that were asked. They follow the request to its end, whatever the action says by then.
    pub channels: Vec<String>,
    /// Those of them that were asked only for a rule, and so are asked again only in that rule's turn.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub of_rules: Vec<String>,
    pub remind_at: Option<Timestamp>,
    pub escalate_at: Option<Timestamp>,
    /// When it counts as stuck, if it has not gone out by then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alert_at: Option<Timestamp>,
}

impl Cards {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    /// When time alone next calls for a notice.
    pub fn due_at(&self) -> Option<Timestamp> {
        self.remind_at.into_iter().chain(self.escalate_at).chain(self.alert_at).min()
    }
}
