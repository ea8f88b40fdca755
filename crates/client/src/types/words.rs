//! The API's fixed vocabularies.

use serde::{Deserialize, Serialize};

macro_rules! words {
    ($($(#[$meta:meta])* $name:ident { $($variant:ident = $word:literal),+ $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum $name {
            $(#[serde(rename = $word)] $variant,)+
            /// A word of a later server. No server accepts it, so it is also a safe default.
            #[default]
            #[serde(other, rename = "unrecognised")]
            Unrecognised,
        }

        impl $name {
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                    Self::Unrecognised => "unrecognised",
                }
            }
        }

        impl From<&str> for $name {
            fn from(word: &str) -> Self {
                match word {
                    $($word => Self::$variant,)+
                    _ => Self::Unrecognised,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                let text = utoipa::openapi::ObjectBuilder::new().schema_type(utoipa::openapi::Type::String);
                text.enum_values(Some([$($word),+])).into()
            }
        }

        #[cfg(feature = "openapi")]
        impl utoipa::ToSchema for $name {}
    )+};
}

words! {
    State {
        Draft = "draft", Pending = "pending", ChangesRequested = "changes_requested", Approved = "approved",
        Sending = "sending", Sent = "sent", Failed = "failed", Unknown = "unknown", Rejected = "rejected",
        Expired = "expired", Withdrawn = "withdrawn",
    }
    /// What the agent's flow acts on.
    Outcome {
        Approved = "approved", Rejected = "rejected", ChangesRequested = "changes_requested", Expired = "expired",
        Withdrawn = "withdrawn", Failed = "failed", Unknown = "unknown",
    }
    Verdict { Approve = "approve", Reject = "reject", RequestChanges = "request_changes" }
    /// What a call that decides came to. The answer's `Visto-Decision` header gives it.
    DecisionEffect { New = "new", Repeat = "repeat", RepeatOnOlderRevision = "repeat_on_older_revision" }
    /// Something that the caller may do to a request now.
    Ability {
        Approve = "approve", ApproveStanding = "approve_standing", Edit = "edit",
        Reject = "reject", RequestChanges = "request_changes", Resolve = "resolve",
        Retry = "retry", Replay = "replay", Revise = "revise", Withdraw = "withdraw", Claim = "claim", Result = "result",
    }
    Resolution { Sent = "sent", NotSent = "not_sent", Retry = "retry" }
    /// What the receiver said when it was asked whether a message has arrived.
    Finding { Arrived = "arrived", Absent = "absent", Unanswered = "unanswered" }
    ClaimResult { Sent = "sent", Failed = "failed", Unknown = "unknown" }
    Completion { Continued = "continued", NoBranch = "no_branch", Retry = "retry" }
    ContinuationStatus {
        Waiting = "waiting", Queued = "queued", Continued = "continued", NoBranch = "no_branch", Abandoned = "abandoned",
    }
    RuleEffect { Reject = "reject", Require = "require", Approve = "approve" }
    /// How much of a giver's part their stand-in takes, as far as the giver may know.
    Coverage { Full = "full", Partial = "partial", Unknown = "unknown" }
    /// The stable code of a problem.
    Code {
        Malformed = "malformed", Unauthenticated = "unauthenticated", Forbidden = "forbidden", NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed", Expired = "expired", StaleDigest = "stale_digest",
        WrongState = "wrong_state", KeyConflict = "key_conflict", LeaseLost = "lease_lost", Paused = "paused",
        AwaitingApproval = "awaiting_approval", TooLarge = "too_large",
        Invalid = "invalid", RateLimited = "rate_limited", Unavailable = "unavailable", Corrupt = "corrupt",
    }
}
