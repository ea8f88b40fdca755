//! The states of a request, and the outcomes that they amount to.

use crate::words;

words! {
    pub enum State {
        Draft = "draft",
        Pending = "pending",
        ChangesRequested = "changes_requested",
        Approved = "approved",
        Sending = "sending",
        Sent = "sent",
        Failed = "failed",
        Unknown = "unknown",
        Rejected = "rejected",
        Expired = "expired",
        Withdrawn = "withdrawn",
    }
}

impl State {
    /// Nothing is on its way out, so the deadline or the agent may still end the request.
    pub const WAITING: [Self; 4] = [Self::Draft, Self::Pending, Self::ChangesRequested, Self::Approved];

    pub fn is_waiting(self) -> bool {
        Self::WAITING.contains(&self)
    }

    pub fn is_closed(self) -> bool {
        matches!(self, Self::Sent | Self::Failed | Self::Rejected | Self::Expired | Self::Withdrawn)
    }
}

words! {
    /// What the agent's flow acts on.
    pub enum Outcome {
        Approved = "approved",
        Rejected = "rejected",
        ChangesRequested = "changes_requested",
        Expired = "expired",
        Withdrawn = "withdrawn",
        Failed = "failed",
        Unknown = "unknown",
    }
}
