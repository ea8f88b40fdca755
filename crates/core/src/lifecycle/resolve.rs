//! People end a doubt about whether a request arrived. One can say that it did or did not, but sending it again takes
//! the people that approving it took.

use super::{Transition, decide::check_comment, touch::act_to_retry};
use crate::{
    Code, Refusal, Timestamp,
    authority::Person,
    delivery::{Resolution, Resolved, RetryRequest},
    event::Actor,
    quorum,
    request::{Decider, Request, State},
    seat::Seat,
};

pub(super) fn is_resolvable(request: &Request) -> bool {
    let between_attempts = request.delivery.in_doubt && request.delivery.in_flight.is_none();
    request.state == State::Unknown || (request.state == State::Sending && between_attempts)
}

pub(super) fn may_ask_for_retry(request: &Request, person: &Person, now: Timestamp) -> bool {
    retry_count(request, now).is_some() && seat_to_retry(request, person).is_some()
}

/// As with an approval, a stand-in and their giver count once, and a seat that adds to the count comes first.
fn seat_to_retry<'p>(request: &Request, person: &'p Person) -> Option<Seat<'p>> {
    let asked = || request.delivery.current_retry_requests();
    let has_asked =
        |who: &Person| asked().any(|one| one.by.is(who) || one.on_behalf_of.iter().any(|giver| giver.is(who)));
    let given_with = |seat: &Seat<'_>| {
        let own = request.fills(seat.holder);
        let askers: Vec<_> = asked().map(|one| one.fills.as_slice()).chain([own.as_slice()]).collect();
        std::cmp::Reverse(quorum::given(&request.sealed().needs, &askers))
    };
    request.unbarred_seats(person).filter(|seat| !has_asked(person) && !has_asked(seat.holder)).min_by_key(given_with)
}

/// How many people have asked to send a request again, and how many must.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RetryCount {
    pub given: u32,
    /// Never zero: a rule's approval covers one send.
    pub needed: u32,
}

/// Nothing, unless a retry can be asked for now.
pub fn retry_count(request: &Request, now: Timestamp) -> Option<RetryCount> {
    (is_resolvable(request) && now < request.last_call()).then(|| {
        let askers: Vec<_> = request.delivery.current_retry_requests().map(|asked| asked.fills.as_slice()).collect();
        let needs = &request.sealed().needs;
        RetryCount { given: quorum::given(needs, &askers), needed: quorum::needed(needs) }
    })
}

fn has_said(request: &Request, person: &Person, resolution: Resolution, attempt: u32) -> bool {
    let delivery = &request.delivery;
    let done = delivery.resolutions.iter().filter(|done| done.attempt == attempt && done.resolution == resolution);
    let asked =
        delivery.retry_requests.iter().filter(|asked| asked.attempt == attempt && resolution == Resolution::Retry);
    let mut people = done.flat_map(|done| done.with.iter().chain([&done.by])).chain(asked.map(|asked| &asked.by));
    people.any(|by| by.is(person))
}

impl Transition<'_> {
    pub(super) fn resolve(
        &mut self,
        person: &Person,
        resolution: Resolution,
        attempt: u32,
        comment: Option<&str>,
    ) -> Result<(), Refusal> {
        let is_retry = resolution == Resolution::Retry;
        if is_retry && self.request.bars(person) {
            let detail = "This was requested on your behalf, so someone else must have it sent again.";
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        check_comment("comment", comment)?;
        if has_said(&self.request, person, resolution, attempt) {
            return self.repeated();
        }
        self.expect(None, is_resolvable(&self.request), "resolved")?;
        if is_retry && self.request.last_call() <= self.now() {
            let detail = "The deadline has passed, so it cannot be tried again. Resolve it as `sent` or `not_sent`.";
            return Err(Refusal::new(Code::Expired, detail));
        }
        let last = self.request.delivery.attempts;
        if attempt != last {
            let detail = format!("The last attempt is number {last}, not {attempt}. Read the request again.");
            return Err(Refusal::new(Code::WrongState, detail));
        }

        let mut with = Vec::new();
        if is_retry {
            let Some(seat) = seat_to_retry(&self.request, person) else { return self.repeated() };
            self.take_touch(person, act_to_retry(&self.request))?;
            if !self.ask_for_retry(person, seat) {
                let event = self.record("retry_requested", Actor::person(person));
                event.fact("attempt", attempt).words("comment", comment);
                return Ok(());
            }
            let asked = self.request.delivery.retry_requests.extract_if(.., |asked| asked.attempt == attempt);
            with.extend(asked.map(|asked| asked.by).filter(|by| !by.is(person)));
        }
        self.request.delivery.in_doubt = false;
        self.request.delivery.resolutions.push(Resolved { by: Decider::person(person), attempt, resolution, with });
        let event = self.record("resolved", Actor::person(person));
        event.fact("resolution", resolution.as_str()).fact("attempt", attempt).words("comment", comment);
        match resolution {
            Resolution::Sent => self.enter(State::Sent),
            Resolution::NotSent => self.enter(State::Failed),
            Resolution::Retry => {
                self.request.attention.requeued_at = Some(self.now());
                self.enter(State::Approved);
                self.queue_send(self.now(), None);
            }
        }
        Ok(())
    }

    /// Counts this person, and those before by the grants that they hold now. Gives whether that is enough.
    fn ask_for_retry(&mut self, person: &Person, seat: Seat<'_>) -> bool {
        self.act_in(person, Some(seat));
        self.commit_before(self.request.last_call());
        let attempt = self.request.delivery.attempts;
        for mut asked in std::mem::take(&mut self.request.delivery.retry_requests) {
            if let Some((name, fills)) = self
                .fills_now(&asked.by, asked.on_behalf_of.as_ref(), asked.passkey.as_deref())
                .filter(|_| asked.attempt == attempt)
            {
                if fills.is_empty() {
                    self.record("retry_voided", Actor::gate()).fact("person", name).fact("attempt", attempt);
                    continue;
                }
                asked.fills = fills;
            }
            self.request.delivery.retry_requests.push(asked);
        }
        let (fills, on_behalf_of) = (self.request.fills(seat.holder), seat.on_behalf_of());
        let own = RetryRequest { by: Decider::person(person), attempt, fills, on_behalf_of, passkey: self.passkey() };
        self.request.delivery.retry_requests.push(own);
        retry_count(&self.request, self.now()).is_some_and(|count| count.given == count.needed)
    }
}
