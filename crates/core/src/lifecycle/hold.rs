//! What a pause does to a request: it is held, and then let go or rejected.

use super::{Transition, decide::check_comment};
use crate::{
    Code, Refusal, Timestamp,
    change::JobStep,
    delivery::Answer,
    event::Actor,
    request::{Decider, Decision, State, Verdict, Via},
    standing::End,
};

/// Rejects what a pause holds. Whoever gives this has been found to be allowed to end that pause.
#[derive(Debug, Clone)]
pub struct RejectHeld {
    pub by: Decider,
    pub actor: Actor,
    pub via: Via,
    pub digest: String,
    pub comment: Option<String>,
}

impl Transition<'_> {
    /// Puts on record that a pause has begun or ceased to hold the request.
    pub(super) fn follow_pauses(&mut self) {
        if self.request.follows_pauses() {
            return;
        }
        let can_be_held = self.request.can_be_held();
        let pause = self.request.pause().filter(|_| can_be_held).cloned();
        self.is_altered = true;
        match (self.request.held.take(), pause) {
            (_, Some(pause)) => {
                let event = self.record("held", Actor(pause.by_type, pause.by.clone()));
                event.fact("pause", pause.id.as_str()).words("reason", pause.reason.clone());
                self.request.held = Some(Box::new(pause));
            }
            (Some(ended), None) if can_be_held => {
                self.record("released", Actor::gate()).fact("pause", ended.id.as_str());
                // The time for which it was held does not make it late.
                if self.request.state != State::Pending {
                    self.request.attention.released_at = Some(self.now());
                }
            }
            _ => {}
        }
    }

    /// Puts the send job off to the moment at which it would be given up, so that a held request costs no work.
    pub(super) fn park(&mut self, until: Timestamp) {
        self.request.delivery.is_parked = true;
        self.set_send_job(JobStep::Postpone(until));
    }

    /// A job that was not parked keeps its time, which may be one that the receiver asked for.
    pub(super) fn unpark(&mut self) {
        if self.request.held.is_some() || !std::mem::take(&mut self.request.delivery.is_parked) {
            return;
        }
        self.is_altered = true;
        let is_waiting = self.request.can_be_held() && self.request.state != State::Pending;
        if is_waiting && !self.has_set_send_job() {
            self.queue_send(self.now(), None);
        }
    }

    pub(super) fn reject_held(&mut self, reject: &RejectHeld) -> Result<(), Refusal> {
        check_comment("comment", reject.comment.as_deref())?;
        self.expect(Some(&reject.digest), self.request.can_be_held(), "rejected")?;
        if !self.request.is_held_back() {
            return Err(Refusal::new(Code::WrongState, "No pause keeps this request from going out."));
        }
        self.end_standing(End::TakenBack, reject.actor.clone());
        // It may have arrived, so it cannot be said that nothing was sent.
        if self.request.delivery.in_doubt {
            self.request.delivery.answer =
                Answer::error("It was stopped during a pause, after an attempt that may have arrived.");
            self.close_delivery(State::Unknown, reject.actor.clone());
            return Ok(());
        }
        let RejectHeld { by, actor, via, digest, comment } = reject.clone();
        let event = self.record("rejected", actor);
        event.fact("digest", digest).fact("via", via.as_str()).words("comment", comment.clone());
        let (revision, at) = (self.request.sealed().revision, self.now());
        let decision = Decision {
            by,
            verdict: Verdict::Reject,
            revision,
            comment,
            via,
            at,
            fills: Vec::new(),
            on_behalf_of: None,
            standing: None,
            passkey: None,
        };
        self.request.decisions.push(decision);
        self.enter(State::Rejected);
        Ok(())
    }
}
