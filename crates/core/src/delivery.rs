//! What is known about sending a request: attempts, claims and doubt.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Period, Timestamp, decision::Decider, id::LeaseToken, secret::sha256, words};

/// How much of a receiver's answer is kept.
pub const MAX_RESPONSE_BYTES: usize = 64 * 1024;

/// The error of a request whose destination is gone or points elsewhere.
pub const DESTINATION_CHANGED: &str = "destination_changed";

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    /// Counted over all revisions, so that a number names one attempt for good.
    pub attempts: u32,
    /// Of the current revision.
    pub first_attempt_at: Option<Timestamp>,
    /// The lease of the attempt that is under way.
    pub in_flight: Option<LeaseToken>,
    /// An attempt may have arrived. Only a success or a person ends this.
    pub in_doubt: bool,
    /// A pause has put its send job off, so the end of the pause must make that due again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_parked: bool,
    pub answer: Answer,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub claims: Vec<Claim>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolutions: Vec<Resolved>,
    /// Those that are not yet enough to send it again.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retry_requests: Vec<RetryRequest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmation: Option<Box<Confirmation>>,
    /// Of the current revision's facts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub recheck: Option<Recheck>,
}

/// What came of reading the facts again.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Recheck {
    Passed {
        at: Timestamp,
    },
    /// A source does not answer.
    Waiting {
        since: Timestamp,
        tries: u32,
    },
    /// They no longer hold, and no revision could be made of the new ones.
    Failed,
}

impl Delivery {
    /// How often people have had it sent again.
    pub fn resends(&self) -> usize {
        self.resolutions.iter().filter(|resolved| resolved.resolution == Resolution::Retry).count()
    }

    /// When the facts were last found to hold.
    pub fn rechecked_at(&self) -> Option<Timestamp> {
        if let Some(Recheck::Passed { at }) = self.recheck { Some(at) } else { None }
    }

    pub fn waits_for_facts_since(&self) -> Option<Timestamp> {
        if let Some(Recheck::Waiting { since, .. }) = self.recheck { Some(since) } else { None }
    }

    /// Whether the answer's error is of the facts, and not of an attempt.
    pub fn is_stopped_by_facts(&self) -> bool {
        self.recheck.is_some() && self.rechecked_at().is_none()
    }

    /// Whether the send job's next step is to ask the receiver, and not to send.
    pub fn has_check_due(&self) -> bool {
        self.confirmation.as_ref().is_some_and(|confirmation| confirmation.checks_left > 0)
    }

    /// Whether the gate has given up on sending, and is only asking the receiver.
    pub fn is_confirming(&self) -> bool {
        self.has_check_due() && self.confirmation.as_ref().is_some_and(|confirmation| confirmation.repeat_at.is_none())
    }

    /// What the receiver said when it was last asked about the last attempt.
    pub fn last_check(&self) -> Option<&Check> {
        self.confirmation.as_ref()?.last.as_ref()
    }

    /// Those that count, because they are about the last attempt.
    pub fn current_retry_requests(&self) -> impl Iterator<Item = &RetryRequest> {
        self.retry_requests.iter().filter(|asked| asked.attempt == self.attempts)
    }
}

/// The gate's asking of the receiver, by an action's `confirm`, about the last attempt.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Confirmation {
    pub checks: u32,
    pub checks_left: u32,
    /// When the message goes again if it is not found. Only a receiver that deduplicates allows that.
    pub repeat_at: Option<Timestamp>,
    pub last: Option<Check>,
}

words! {
    pub enum Finding {
        Arrived = "arrived",
        /// It may still be on its way, so this proves nothing.
        Absent = "absent",
        Unanswered = "unanswered",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub finding: Finding,
    pub answer: Answer,
}

/// What the last attempt brought back.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    pub status: Option<u16>,
    pub response: Option<String>,
    pub error: Option<String>,
    /// Set where `response` is only the start of an answer that is kept whole, apart from the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub whole_hash: Option<String>,
    /// That answer, on its way to the store. It is never loaded with the request.
    #[serde(skip)]
    pub whole: Option<Arc<String>>,
    /// Set if all of it is kept for a caller of the proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relay: Option<Box<Relay>>,
}

/// What it takes, besides the status and the response, to give an answer again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Relay {
    pub headers: Vec<(String, String)>,
    /// The body is not UTF-8, so the response holds it in base64.
    pub is_base64: bool,
}

impl Answer {
    /// An answer of which nothing may be cut off.
    pub fn whole(text: String) -> Self {
        let start = text[..text.floor_char_boundary(MAX_RESPONSE_BYTES)].to_owned();
        let whole = (start.len() < text.len()).then(|| Arc::new(text));
        let whole_hash = whole.as_ref().map(|whole| sha256(whole.as_bytes()));
        Self { response: Some(start), whole, whole_hash, ..Self::default() }
    }

    pub fn error(error: impl Into<String>) -> Self {
        Self { error: Some(error.into()), ..Self::default() }
    }
}

/// Whether an attempt did its work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SendResult {
    Accepted,
    /// Surely not done, so it is safe to try again.
    NotDone,
    /// The receiver said no.
    Refused,
    /// The receiver said no, or is still busy with an earlier attempt under the same key.
    Conflict,
    InDoubt,
    /// The receiver answered, but not with a plain yes or no. A repeat under the same key would get the same answer.
    Unclear,
}

/// What the headers of an HTTP answer say about trying again.
#[derive(Debug, Default, Clone, Copy)]
pub struct RetryAdvice {
    /// `Stripe-Should-Retry`
    pub should_retry: Option<bool>,
    /// `Retry-After`
    pub names_a_time: bool,
}

impl SendResult {
    pub fn of_http_status(status: u16) -> Self {
        match status {
            200..=299 => Self::Accepted,
            401 | 407 | 408 | 425 | 429 => Self::NotDone,
            409 => Self::Conflict,
            400..=499 => Self::Refused,
            _ => Self::InDoubt,
        }
    }

    /// The same, with what the answer's headers advise. No advice takes the doubt out of a server's error.
    pub fn of_http_answer(status: u16, advice: RetryAdvice) -> Self {
        match (status, advice.should_retry) {
            // A credential that is put right mends this one, which the receiver cannot know.
            (401, _) | (400..=499, Some(true)) => Self::NotDone,
            (400..=499, Some(false)) => Self::Refused,
            (403, None) if advice.names_a_time => Self::NotDone,
            (500.., Some(false)) => Self::Unclear,
            _ => Self::of_http_status(status),
        }
    }

    /// For a negative reply at any stage of the dialogue. Some ask for a sign-in, as HTTP's 401 does: 530, and
    /// Microsoft's 5.7.30, which wants OAuth.
    pub fn of_smtp_refusal(code: u16, text: &str) -> Self {
        if code >= 500 && code != 530 && !text.split_whitespace().any(|word| word == "5.7.30") {
            Self::Refused
        } else {
            Self::NotDone
        }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub result: SendResult,
    pub answer: Answer,
    pub retry_after: Option<Period>,
}

impl Report {
    pub fn error(result: SendResult, error: impl Into<String>) -> Self {
        Self { result, answer: Answer::error(error), retry_after: None }
    }
}

words! {
    pub enum ClaimResult {
        Sent = "sent",
        Failed = "failed",
        Unknown = "unknown",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    pub revision: u32,
    pub until: Timestamp,
    pub result: Option<ClaimResult>,
}

words! {
    pub enum Resolution {
        Sent = "sent",
        NotSent = "not_sent",
        Retry = "retry",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Resolved {
    pub by: Decider,
    pub attempt: u32,
    pub resolution: Resolution,
    /// The others who asked for this retry.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub with: Vec<Decider>,
}

/// One person's part in a retry, which is counted like an approval.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RetryRequest {
    pub by: Decider,
    pub attempt: u32,
    /// The requirements that it counts towards.
    pub fills: Vec<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_behalf_of: Option<Decider>,
    /// The id of the passkey that signed it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passkey: Option<String>,
}

/// The wait after the n-th failure of any job: from 1 s, doubling up to 5 min, with jitter.
pub fn back_off(failures: u32, entropy: u128, retry_after: Option<Period>) -> Period {
    let step = (1000_i64 << failures.saturating_sub(1).min(8)).min(200_000);
    let jitter = i64::from(entropy as u32) % (step / 2);
    Period(step + jitter).max(retry_after.unwrap_or_default())
}
