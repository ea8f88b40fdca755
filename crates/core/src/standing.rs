//! Standing approvals: one person's approval, which for a time also covers later requests that are like it.

use serde::{Deserialize, Serialize};

use crate::{Json, Period, Timestamp, authority::Scope, decision::Decider, id::AgentId, json, secret::Secret, words};

/// What an action allows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub max_for: Period,
    /// The fields in which a later request must not differ, or JSON Pointers to parts of them.
    pub same: Vec<String>,
    pub max: u32,
}

impl Terms {
    /// Equal for the requests that one standing approval can cover.
    pub fn key(&self, action: &str, agent: &AgentId, scope: Option<&Scope>, content: &Json, secret: &Secret) -> String {
        let values: Vec<_> =
            compared(&self.same, content).into_iter().map(|(name, value)| (name, value.map(Json::canonical))).collect();
        secret.short_hash("standing", &[&json::to_bytes(&(action, agent, scope, values))])
    }
}

/// The field that an entry of `same` names or points into.
pub fn field_of(entry: &str) -> &str {
    entry.strip_prefix('/').and_then(|pointer| pointer.split('/').next()).unwrap_or(entry)
}

/// What `same` holds on to in this content: each field that it names, and each part that it points to and finds.
/// Where it finds no part of a field, that is the whole field, so content of an unforeseen form is not let off.
pub fn compared<'a>(same: &'a [String], content: &'a Json) -> Vec<(&'a str, Option<&'a Json>)> {
    let part = |entry: &str| content.pointer(entry).filter(|_| entry.starts_with('/'));
    let mut found = Vec::new();
    for entry in same {
        let field = field_of(entry);
        if let Some(part) = part(entry) {
            found.push((entry.as_str(), Some(part)));
        } else if field == entry
            || !(found.iter().any(|(name, _)| *name == field)
                || same.iter().any(|other| field_of(other) == field && part(other).is_some()))
        {
            found.push((field, content.get(field)));
        }
    }
    found
}

/// What a person asks for with their approval.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Wish {
    pub period: Period,
    /// Absent, the action's.
    pub max: Option<u32>,
}

/// It is kept on the request whose approval gave it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Standing {
    pub by: Decider,
    pub revision: u32,
    /// See [`Terms::key`].
    pub key: String,
    pub same: Vec<String>,
    /// The fingerprint of the destination that the person saw.
    pub destination: Option<String>,
    pub given_at: Timestamp,
    pub until: Timestamp,
    pub max: u32,
    /// Set if it was ended before its time.
    pub ended_at: Option<Timestamp>,
    /// Set if a restore ended it: the time of that backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restored_from: Option<Timestamp>,
}

impl Standing {
    /// When it ends and how many it covers, under the action as it is now. Terms that were tightened hold at once.
    pub fn limits(&self, terms: &Terms) -> (Timestamp, u32) {
        (self.until.min(self.given_at + terms.max_for), self.max.min(terms.max))
    }

    /// Whether it can cover another request, having covered `used`.
    pub fn is_in_force(&self, terms: &Terms, used: u32, now: Timestamp) -> bool {
        let (until, max) = self.limits(terms);
        self.ended_at.is_none() && self.same == terms.same && now < until && used < max
    }
}

words! {
    /// Why a standing approval ended before its time.
    pub enum End {
        Revoked = "revoked",
        GrantLost = "grant_lost",
        /// The approval that gave it was undone.
        TakenBack = "taken_back",
        /// A later revision's approval gave another.
        Replaced = "replaced",
        /// A fact on which that approval was given changed before the send.
        FactsChanged = "facts_changed",
        Erased = "erased",
        /// A backup cannot know whether it was revoked or used up since.
        Restored = "restored",
        KeyLeaked = "key_leaked",
    }
}

pub const GIVEN: &str = "standing_given";
pub const ENDED: &str = "standing_ended";
