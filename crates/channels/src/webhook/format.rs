//! What goes between the gate and a relay. The OpenAPI document is drawn from these types.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What the gate sends to a relay.
#[derive(Serialize, ToSchema)]
pub struct RelayPush {
    #[serde(rename = "type")]
    pub kind: RelayPushType,
    #[schema(value_type = String, format = DateTime)]
    pub timestamp: Timestamp,
    /// Null for a `check`.
    pub data: Option<RelayNotice>,
}

/// A `card` is posted and later replaced by each `redraw`. A `reminder`, an `alert` and a `group` notice are posted
/// once. For a `check`, the relay posts nothing.
#[derive(Clone, Copy, PartialEq, Serialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RelayPushType {
    Card,
    Redraw,
    Reminder,
    Alert,
    Group,
    Check,
}

/// One message, in the order in which it is shown. Every text is plain, with its hidden characters marked, and any may
/// be an agent's. None may be taken for markup, a link or a mention.
#[derive(Serialize, ToSchema)]
pub struct RelayNotice {
    /// The same as the header `webhook-id`, and the same for each try. A repeat gets the first answer again.
    pub id: String,
    /// The channel's name. A tenant's has `@` and the tenant's id after it.
    pub channel: String,
    /// The request's id. Null for a `group`, as are the next three.
    pub request: Option<String>,
    pub revision: Option<u32>,
    /// Grows with each change to the request, so a redraw with a lower one than the card has is out of date.
    pub version: Option<u32>,
    /// The request's state, or `replaced` on the card of an earlier revision.
    pub state: Option<String>,
    /// `en` or `es`.
    pub language: String,
    /// On a `direct` channel, the linked account that is to get this in private.
    pub account: Option<String>,
    /// The proposal's `card_thread`. The agent chose it, so use it only if it lies in a place that you allow.
    pub thread: Option<String>,
    /// What the relay answered as `posted`: for the card that a `redraw` replaces, or that this message follows.
    pub posted: Option<String>,
    /// What this is, in a few words.
    pub lead: String,
    pub title: Option<String>,
    pub warnings: Vec<String>,
    pub fields: Vec<RelayField>,
    pub facts: Vec<RelaySection>,
    /// Exactly what goes out.
    pub message: Option<RelaySection>,
    /// Who has decided, and how the request stands.
    pub status: Vec<RelayLine>,
    /// Such as the deadline.
    pub moment: Option<RelayMoment>,
    /// Leads to the inbox.
    pub link: RelayLink,
    pub buttons: Vec<RelayButton>,
    /// What to show in place of the fields, the facts and the message if they do not all fit.
    pub too_long: String,
}

#[derive(Serialize, ToSchema)]
pub struct RelayField {
    pub label: String,
    pub text: String,
}

#[derive(Serialize, ToSchema)]
pub struct RelaySection {
    pub heading: String,
    pub fields: Vec<RelayField>,
}

#[derive(Serialize, ToSchema)]
pub struct RelayLine {
    pub text: String,
    /// What somebody wrote, such as a comment.
    pub quote: Option<String>,
}

#[derive(Serialize, ToSchema)]
pub struct RelayMoment {
    pub label: String,
    #[schema(value_type = String, format = DateTime)]
    pub at: Timestamp,
}

#[derive(Serialize, ToSchema)]
pub struct RelayLink {
    pub label: String,
    pub url: String,
}

#[derive(Serialize, ToSchema)]
pub struct RelayButton {
    /// `approve`, `approve_standing`, `reject`, `request_changes` or `undo`.
    pub kind: String,
    pub label: String,
    /// Whether it must be left out of a card that is not whole.
    pub approves: bool,
    /// Good for this button on this card alone. It has at most 90 letters, digits and dots.
    pub token: String,
}

/// A relay's answer to a push. That to a `card` must have `posted` and `whole`, or else `retry_in`.
#[derive(Default, Deserialize, ToSchema)]
pub struct RelayReceipt {
    /// The relay's own name for where the message is, in up to 2,000 bytes. Later pushes bring it back.
    pub posted: Option<String>,
    /// Whether every field, fact and part of the message is shown in full.
    pub whole: Option<bool>,
    /// Nothing was posted, because the reader cannot be reached yet. The gate pushes again in so many seconds.
    pub retry_in: Option<u32>,
    /// For the operator: what a `check` found, or why the status is not 2xx.
    pub detail: Option<String>,
}

/// Someone has pressed a button.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RelayPress {
    pub token: String,
    /// The relay's lasting name for the account that pressed, in up to 255 characters. It must be one that only the
    /// chat service can set, and not a display name.
    pub account: String,
    pub comment: Option<String>,
}

/// Someone has sent the code from their account page.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RelayCode {
    /// The whole word, which starts with `visto-`.
    pub code: String,
    /// As in a press.
    pub account: String,
    /// Whether only the relay could read it. If others could, the code is cancelled.
    pub private: bool,
}

/// The gate's answer to a press or a code.
#[derive(Serialize, Deserialize, ToSchema)]
pub struct RelayReply {
    pub result: RelayResult,
    /// To be shown to that person alone.
    pub text: String,
    /// Of `text`.
    pub language: String,
}

/// After `needs_comment`, ask the question in `text`, and send the press again with the answer as its `comment`.
#[derive(Clone, Copy, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum RelayResult {
    Decided,
    NeedsComment,
    Linked,
    Refused,
}
