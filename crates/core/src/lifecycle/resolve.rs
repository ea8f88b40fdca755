//! A person ends a doubt about whether a request arrived.

use super::{Transition, decide::check_comment};
use crate::{
    Code, Refusal,
    authority::Person,
    delivery::{Resolution, Resolved},
    event::Actor,
    request::{Decider, Request, State},
};

pub(super) fn is_resolvable(request: &Request) -> bool {
    let between_attempts = request.delivery.in_doubt && request.delivery.in_flight.is_none();
    request.state == State::Unknown || (request.state == State::Sending && between_attempts)
}

impl Transition<'_> {
    pub(super) fn resolve(
        &mut self,
        person: &Person,
        resolution: Resolution,
        attempt: u32,
        comment: Option<&str>,
    ) -> Result<(), Refusal> {
        check_comment("comment", comment)?;
        let delivery = &self.request.delivery;
        if delivery
            .resolutions
            .iter()
            .any(|done| done.by.is(person) && done.attempt == attempt && done.resolution == resolution)
        {
            return self.repeated();
        }
        self.expect(None, is_resolvable(&self.request), "resolved")?;
        if resolution == Resolution::Retry && self.request.last_call() <= self.now() {
            let detail = "The deadline has passed, so it cannot be tried again. Resolve it as `sent` or `not_sent`.";
            return Err(Refusal::new(Code::Expired, detail));
        }
        if attempt != delivery.attempts {
            let detail =
                format!("The last attempt is number {}, not {attempt}. Read the request again.", delivery.attempts);
            return Err(Refusal::new(Code::WrongState, detail));
        }

        self.request.delivery.in_doubt = false;
        self.request.delivery.resolutions.push(Resolved { by: Decider::person(person), attempt, resolution });
        let event = self.record("resolved", Actor::person(person));
        event.fact("resolution", resolution.as_str()).fact("attempt", attempt).words("comment", comment);
        match resolution {
            Resolution::Sent => self.enter(State::Sent),
            Resolution::NotSent => self.enter(State::Failed),
            Resolution::Retry => {
                self.commit_before(self.request.last_call());
                self.enter(State::Approved);
                self.queue_send(self.now(), None);
            }
        }
        Ok(())
    }
}
