//! A request, as the API shows it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Ability, ContinuationStatus, File, Finding, Json, Outcome, Pause, RuleEffect, StandingTerms, State, Verdict,
};

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Request {
    pub id: String,
    pub action: String,
    /// The name of the agent that proposed it.
    pub agent: String,
    pub key: Option<String>,
    pub scope: Option<String>,
    pub permission: Option<String>,
    pub requested_by: Option<String>,
    pub state: State,
    pub outcome: Option<Outcome>,
    pub can: Vec<Ability>,
    pub revision: u32,
    pub digest: String,
    pub title: String,
    /// The title is the agent's own words, so show it as such. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub title_by_agent: bool,
    pub reference: Option<String>,
    pub link: Option<String>,
    pub summary: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub content: Json,
    /// What the gate read for itself, as in `facts.order.price`. Empty in a draft.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object, required = true))]
    pub facts: Json,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub fact_sources: Vec<FactSource>,
    /// The required fields that a draft lacks.
    pub missing: Vec<String>,
    /// The person who made this revision, if it was not the agent.
    pub edited_by: Option<String>,
    pub files: Vec<File>,
    /// Null in a draft, and where the agent's own code acts.
    pub message: Option<Message>,
    /// The rules that applied to this revision.
    pub rules: Vec<FiredRule>,
    pub approvals: Approvals,
    /// Each approval must be signed with a passkey, in the inbox. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passkey: bool,
    /// The step whose approvals it waits for. Null unless it is pending and has `steps`.
    pub step: Option<u32>,
    /// In order. Empty unless a rule has added a later step.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required))]
    pub steps: Vec<Step>,
    /// Set if its approval can be a standing one.
    pub standing: Option<StandingTerms>,
    pub decisions: Vec<Decision>,
    /// Until when an approval can still be taken back.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub undo_until: Option<Timestamp>,
    /// The pause that keeps it from going out, or will once it is approved.
    pub held: Option<Pause>,
    pub delivery: Delivery,
    pub continuation: Option<ContinuationState>,
    /// Its page in the inbox.
    pub url: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub created_at: Timestamp,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub expires_at: Timestamp,
    /// Once this is set, `content` is empty, `title` is the action's name, and all other words are null.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub erased_at: Option<Timestamp>,
    /// What a person must know before deciding: that the database was restored while this request was open.
    pub warning: Option<String>,
}

/// One revision, current or earlier.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Revision {
    pub revision: u32,
    pub digest: String,
    pub title: String,
    /// The title is the agent's own words, so show it as such. Absent if false.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub title_by_agent: bool,
    pub summary: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = Object))]
    pub content: Json,
    /// What the gate read for itself, as in `facts.order.price`. Empty in a draft.
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(value_type = Object, required = true))]
    pub facts: Json,
    #[serde(default)]
    #[cfg_attr(feature = "openapi", schema(required = true))]
    pub fact_sources: Vec<FactSource>,
    pub edited_by: Option<String>,
    pub files: Vec<File>,
    pub message: Option<Message>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub expires_at: Timestamp,
    /// The sealed bytes. `digest` is `sha256:` and their hash.
    pub sealed: String,
}

/// Where and when one of the `facts` was read.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FactSource {
    pub name: String,
    pub destination: String,
    pub origin: String,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub read_at: Timestamp,
    /// The fields that the same record gave differently for the revision before.
    pub changed: Vec<String>,
}

/// Exactly what goes out.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Message {
    Http {
        /// The name of the destination.
        destination: String,
        origin: String,
        method: String,
        /// Appended to the destination's base URL.
        path: String,
        content_type: String,
        /// The action's own. Absent if it has none.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        headers: BTreeMap<String, String>,
        body: String,
    },
    Mail {
        destination: String,
        origin: String,
        from: String,
        to: Vec<String>,
        /// This and the next two are absent if they are empty.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        cc: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        bcc: Vec<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reply_to: Vec<String>,
        subject: String,
        text: String,
        html: Option<String>,
        /// Ids of files.
        attachments: Vec<String>,
    },
    Mcp {
        destination: String,
        origin: String,
        tool: String,
        /// A JSON object, as text.
        arguments: String,
    },
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct FiredRule {
    /// Its name, or else its condition.
    pub rule: String,
    pub then: RuleEffect,
    /// Its reason, or why it could not do what it says.
    pub note: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Approvals {
    pub needed: u32,
    pub given: u32,
}

/// The approvals that are asked for together.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Step {
    pub step: u32,
    pub permissions: Vec<String>,
    pub needed: u32,
    pub given: u32,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Decision {
    /// Null where a rule decided.
    pub person: Option<String>,
    /// The person for whom `person` stood in.
    pub on_behalf_of: Option<String>,
    pub rule: Option<String>,
    pub verdict: Verdict,
    pub revision: u32,
    pub comment: Option<String>,
    /// `api`, `inbox`, `rule`, `standing`, or the name of a chat service.
    pub via: String,
    /// The id of the standing approval that this decision gave, or that made it.
    pub standing: Option<String>,
    /// The id of the passkey that signed it. Absent if none did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passkey: Option<String>,
    #[cfg_attr(feature = "openapi", schema(value_type = String, format = DateTime))]
    pub at: Timestamp,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Delivery {
    /// Counted over all revisions.
    pub attempts: u32,
    pub idempotency_key: String,
    /// An attempt may or may not have arrived.
    pub in_doubt: bool,
    /// How many people must ask for a retry, and how many have. Null unless one can be asked for.
    pub retry: Option<Approvals>,
    /// When the facts were read again and found to hold.
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub rechecked_at: Option<Timestamp>,
    pub status: Option<u16>,
    pub response: Option<String>,
    pub error: Option<String>,
    /// Absent unless the gate has asked the receiver about the last attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Confirmation>,
}

/// What the receiver last said when it was asked, by the action's `confirm`, whether the message has arrived.
#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct Confirmation {
    pub finding: Finding,
    /// How often it was asked.
    pub checks: u32,
    pub status: Option<u16>,
    pub response: Option<String>,
    /// Why the finding is `unanswered`.
    pub error: Option<String>,
}

#[derive(Debug, Default, Clone, Serialize, Deserialize)]
#[cfg_attr(feature = "openapi", derive(utoipa::ToSchema))]
pub struct ContinuationState {
    pub thread: Option<String>,
    pub status: ContinuationStatus,
    #[cfg_attr(feature = "openapi", schema(value_type = Option<String>, format = DateTime))]
    pub continued_at: Option<Timestamp>,
    /// Why the last push failed.
    pub error: Option<String>,
}
