//! What people made of a request, as its record tells it.

use crate::{
    Timestamp,
    request::{Decider, Decision, Request, State, Verdict},
    words,
};

words! {
    /// A person's answer to one revision.
    pub enum Was {
        Approved = "approved",
        Rejected = "rejected",
        Edited = "edited",
        ChangesRequested = "changes_requested",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Answer<'a> {
    pub was: Was,
    pub revision: u32,
    pub by: &'a str,
    pub comment: Option<&'a str>,
}

fn answer(decision: &Decision) -> Option<Answer<'_>> {
    let Decider::Person { name, .. } = &decision.by else { return None };
    if !decision.via.is_review() {
        return None;
    }
    let was = match decision.verdict {
        Verdict::Approve => Was::Approved,
        Verdict::Reject => Was::Rejected,
        Verdict::RequestChanges => Was::ChangesRequested,
    };
    Some(Answer { was, revision: decision.revision, by: name, comment: decision.comment.as_deref() })
}

/// By revision. An edit answers the revision before the one that it makes.
pub(super) fn answers(request: &Request) -> Vec<Answer<'_>> {
    let edits = (0..).zip(&request.revisions).filter_map(|(revision, mark)| {
        Some(Answer { was: Was::Edited, revision, by: mark.edited_by.as_deref()?, comment: None })
    });
    let mut answers: Vec<_> = request.decisions.iter().filter_map(answer).chain(edits).collect();
    answers.sort_by_key(|answer| answer.revision);
    answers
}

/// The last revision that a person rejected, edited or sent back.
pub fn last_refused(request: &Request) -> Option<u32> {
    answers(request).iter().rfind(|answer| answer.was != Was::Approved).map(|answer| answer.revision)
}

/// Whether people approved it just as the agent made it, and nothing has gone wrong with it since.
pub fn was_routine(request: &Request) -> bool {
    let is_through = matches!(request.state, State::Approved | State::Sending | State::Sent);
    is_through
        && request.delivery.answer.error.is_none()
        && last_refused(request).is_none()
        && answers(request).iter().any(|answer| answer.revision == request.sealed().revision)
}

/// Whether a restore had put the request in doubt when this revision was made. From then on no rule approves it.
pub(super) fn was_restored(request: &Request, revision: u32, made_at: Timestamp) -> bool {
    request.restored_from.is_some_and(|restored| restored <= made_at) && !was_approved_by_rule_since(request, revision)
}

fn was_approved_by_rule_since(request: &Request, revision: u32) -> bool {
    let is_by_rule = |one: &Decision| one.verdict == Verdict::Approve && matches!(one.by, Decider::Rule(_));
    request.decisions.iter().any(|one| one.revision >= revision && is_by_rule(one))
}

/// The request as the rules found it when this revision was made.
pub(super) fn before(request: &Request, revision: u32) -> Request {
    let mut earlier = request.clone();
    earlier.revisions.truncate(revision.saturating_sub(1) as usize);
    earlier.decisions.retain(|decision| decision.revision < revision);
    // Only what had been approved can have been in doubt, and after a doubt no rule approves.
    if was_approved_by_rule_since(request, revision)
        || earlier.decisions.iter().all(|decision| decision.verdict != Verdict::Approve)
    {
        earlier.delivery.resolutions.clear();
    }
    earlier
}
