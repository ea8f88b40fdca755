//! The bodies and queries of calls.
//!
//! `S` is a number of seconds. The server reads these same types with an `S` that takes a fraction.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{ClaimResult, Completion, Json, Resolution, StandFor, State, Verdict};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct Proposal<S = u32> {
    pub action: String,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub content: Json,
    /// Names one request per agent, action and scope, for good.
    pub key: Option<String>,
    /// One line, shown as the agent's words. The action's own `title`, if it has one, takes its place.
    pub title: Option<String>,
    /// The agent's reasons, for the reviewer.
    pub summary: Option<String>,
    pub scope: Option<String>,
    /// A permission that deciders need as well as the action's.
    pub permission: Option<String>,
    /// The email of the person on whose behalf the agent asks.
    pub requested_by: Option<String>,
    /// In seconds.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 1, maximum = 316_224_000))]
    pub expires_in: Option<S>,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub expires_at: Option<Timestamp>,
    pub continuation: Option<ContinuationRoute>,
    /// The conversation in which to post the card, as the Chat SDK spells `thread.id`. A channel that cannot use it, or
    /// where the operator has not allowed that place, posts in its usual place.
    pub card_thread: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub join: Option<Join>,
}

/// For a call that is told "not yet" and then made again, and that the agent claims. An equal proposal joins its
/// request until that has been claimed, or a proposal has been answered with its end. The next one is a new request.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Join {
    /// Only proposals of the same conversation are equal. Only a keyed hash of it is stored.
    pub conversation: Option<String>,
    /// Seconds to hold the answer until there is an outcome, up to 60; none by default.
    #[cfg_attr(feature = "openapi", schema(minimum = 0, maximum = 60))]
    pub wait: Option<u32>,
}

impl Proposal {
    pub fn new(action: impl Into<String>, content: Json) -> Self {
        Self { action: action.into(), content, ..Self::default() }
    }
}

/// How the outcome re-enters the agent's flow.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct ContinuationRoute {
    pub thread: Option<String>,
    /// The step to enter at, by outcome.
    pub branches: Option<BTreeMap<String, String>>,
    /// Handed back unchanged.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Value>))]
    pub data: Option<Json>,
    /// Where to push continuations. Without it the agent pulls them.
    pub url: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct Revise<S = u32> {
    /// Of the revision that this one replaces.
    pub digest: String,
    /// The whole content.
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub content: Json,
    /// Absent, it stays, as does the summary.
    pub title: Option<String>,
    pub summary: Option<String>,
    /// In seconds. It also reopens an expired or failed request.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 1, maximum = 316_224_000))]
    pub expires_in: Option<S>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Withdraw {
    pub reason: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Decide {
    pub verdict: Verdict,
    /// Of the revision that the person saw.
    pub digest: String,
    /// Required when asking for changes.
    pub comment: Option<String>,
    /// The whole content, to edit and approve. Only editable fields may differ.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Object>))]
    pub content: Option<Json>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<StandFor>,
}

impl Decide {
    pub fn new(verdict: Verdict, digest: impl Into<String>) -> Self {
        Self { verdict, digest: digest.into(), ..Self::default() }
    }
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    pub resolution: Resolution,
    /// The `delivery.attempts` that the person saw.
    pub attempt: u32,
    pub comment: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct Claim<S = u32> {
    pub digest: String,
    /// Random, and new for each attempt.
    pub claim_id: String,
    /// In seconds; 60 by default.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 1, maximum = 86_400))]
    pub lease: Option<S>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Report {
    pub claim_id: String,
    pub result: ClaimResult,
    /// A string, or any JSON. The first 64 KiB are kept.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<Value>))]
    pub response: Option<Json>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct ClaimContinuations<S = u32> {
    /// Seconds to wait for one, up to 60; none by default.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 0, maximum = 60))]
    pub wait: Option<S>,
    /// Up to 100; one by default.
    #[cfg_attr(feature = "openapi", schema(minimum = 1, maximum = 100))]
    pub max: Option<u32>,
    /// In seconds; 60 by default.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 1, maximum = 86_400))]
    pub lease: Option<S>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
pub struct Complete {
    pub lease_token: String,
    pub result: Completion,
    /// What the bot said on resuming.
    pub messages: Option<Vec<String>>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(deny_unknown_fields)]
#[cfg_attr(feature = "openapi", schema(bound = ""))]
pub struct Extend<S = u32> {
    pub lease_token: String,
    /// Seconds from now; 60 by default.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<f64>, minimum = 1, maximum = 86_400))]
    pub lease: Option<S>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::IntoParams), into_params(parameter_in = Query))]
pub struct ListRequests {
    #[cfg_attr(feature = "openapi", param(inline))]
    pub state: Option<State>,
    pub action: Option<String>,
    /// The name of the agent that proposed them.
    pub agent: Option<String>,
    /// This scope and what lies below it.
    pub scope: Option<String>,
    pub thread: Option<String>,
    pub reference: Option<String>,
    pub key: Option<String>,
    /// From 1 to 200; 50 by default.
    #[cfg_attr(feature = "openapi", param(minimum = 1, maximum = 200))]
    pub limit: Option<u32>,
    /// The `next_cursor` of the page before.
    pub cursor: Option<String>,
}
