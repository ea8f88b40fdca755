//! What became of a request, by its record alone.

use visto_core::{
    delivery::Answer,
    request::{Request, State, Verdict, Via},
    words,
};

words! {
    pub enum Category {
        Unchanged = "unchanged",
        Changed = "changed",
        ByRule = "by-rule",
        ByStanding = "by-standing",
        /// Approved, and it failed or its last attempt did.
        Failed = "failed",
        /// Approved, and it may or may not have arrived.
        Unconfirmed = "unconfirmed",
        /// Approved, and its time ran out before it was sent or claimed.
        Unsent = "unsent",
        Rejected = "rejected",
        /// It expired while people were being asked.
        Expired = "expired",
        /// It expired as a draft, or while the agent owed the changes that were asked for.
        Unfinished = "unfinished",
        Withdrawn = "withdrawn",
        Open = "open",
    }
}

impl Category {
    pub(super) fn of(request: &Request) -> Self {
        let decisions = || request.decisions.iter();
        let last = decisions().rfind(|decision| decision.revision as usize == request.revisions.len());
        let is_with_agent = request.revisions.last().is_some_and(|revision| revision.is_draft)
            || last.is_some_and(|decision| decision.verdict == Verdict::RequestChanges);
        let was_changed = request.revisions.iter().any(|revision| revision.edited_by.is_some())
            || decisions().any(|decision| decision.verdict == Verdict::RequestChanges);
        match request.state {
            State::Draft | State::Pending | State::ChangesRequested => Self::Open,
            State::Rejected => Self::Rejected,
            State::Withdrawn => Self::Withdrawn,
            State::Expired if is_with_agent => Self::Unfinished,
            State::Expired if request.ready_at.is_some() => Self::Unsent,
            State::Expired => Self::Expired,
            State::Failed => Self::Failed,
            State::Unknown => Self::Unconfirmed,
            State::Sending if request.delivery.in_doubt => Self::Unconfirmed,
            State::Approved | State::Sending if request.delivery.answer != Answer::default() => Self::Failed,
            _ if was_changed => Self::Changed,
            _ if last.is_some_and(|decision| decision.via == Via::Rule) => Self::ByRule,
            _ if last.is_some_and(|decision| decision.via == Via::Standing) => Self::ByStanding,
            _ => Self::Unchanged,
        }
    }
}
