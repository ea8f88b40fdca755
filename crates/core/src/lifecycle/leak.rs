//! Whoever has a leaked key can have written any approval, so none that was stored under it is acted on.

use super::Transition;
use crate::{
    delivery::Answer,
    event::Actor,
    request::{Decision, State, Verdict, Via},
    secret::Vintage,
    standing::End,
};

pub(super) const KEY_LEAKED: &str = "key_leaked";

impl Transition<'_> {
    /// A request that was read under an earlier key is stored again, so each one passes through here exactly once.
    pub(super) fn leave_old_key(&mut self) {
        let vintage = std::mem::take(&mut self.request.vintage);
        self.is_altered |= vintage != Vintage::Current;
        if vintage == Vintage::Leaked {
            self.end_standing(End::KeyLeaked, Actor::gate());
            self.distrust();
        }
    }

    fn distrust(&mut self) {
        let request = &self.request;
        let is_retry = request.state == State::Approved && request.attention.requeued_at.is_some();
        match request.state {
            // Who asked for it, and the settings that are held for it, can be forged too.
            state if request.is_admin_change() && state.is_waiting() && !is_retry => {
                self.enter(State::Withdrawn);
                let event = self.record("withdrawn", Actor::gate());
                event.fact("reason", "The secret key leaked.").fact("removed", "secret_key");
            }
            State::Pending if request.approvals().next().is_some() => self.void_approvals(),
            State::Approved if !is_retry => self.void_approvals(),
            // It may have arrived, so nobody may be told that it is unsent.
            State::Approved | State::Sending => {
                self.record(KEY_LEAKED, Actor::gate());
                self.void_retry_requests();
                let delivery = &mut self.request.delivery;
                delivery.answer = Answer::error("The secret key leaked while this was on its way, so it was stopped.");
                // This doubt may be a new one under an old attempt's number, and its resolution is no repeat.
                delivery.resolutions.clear();
                self.close_delivery(State::Unknown, Actor::gate());
            }
            State::Unknown if request.delivery.current_retry_requests().next().is_some() => {
                self.record(KEY_LEAKED, Actor::gate());
                self.void_retry_requests();
            }
            _ => {}
        }
    }

    fn void_approvals(&mut self) {
        self.record(KEY_LEAKED, Actor::gate());
        let revision = self.request.sealed().revision;
        let names: Vec<_> = self.request.approvals().map(|approval| approval.by.name().to_owned()).collect();
        for name in names {
            self.record("approval_voided", Actor::gate()).fact("person", name);
        }
        let is_approval = |one: &Decision| one.revision == revision && one.verdict == Verdict::Approve;
        let request = &mut self.request;
        request.decisions.retain(|one| !(is_approval(one) && one.via == Via::Rule));
        request.decisions.iter_mut().filter(|one| is_approval(one)).for_each(|one| one.fills.clear());
        (request.ready_at, request.delivery.answer, request.delivery.recheck) = (None, Answer::default(), None);
        self.enter(State::Pending);
    }

    fn void_retry_requests(&mut self) {
        let attempt = self.request.delivery.attempts;
        for asked in std::mem::take(&mut self.request.delivery.retry_requests) {
            if asked.attempt == attempt {
                self.record("retry_voided", Actor::gate()).fact("person", asked.by.name()).fact("attempt", attempt);
            }
        }
    }
}
