//! Queues a continuation with each new outcome, and takes the flow's answers.

use super::Transition;
use crate::{
    Code, Period, Refusal, Timestamp,
    authority::Person,
    change::{JobStep, Lane, Lease},
    continuation::{Completion, Offer, Status},
    delivery::back_off,
    event::Actor,
    id::{ContinuationId, LeaseToken},
    request::{Outcome, Request},
    secret::sha256,
    tenant::qualified,
};

pub const GIVE_UP_AFTER: Period = Period::hours(72);

/// What the holder of a continuation's lease says came of it.
#[derive(Debug, Clone)]
pub struct OfferResult {
    pub number: u32,
    pub lease: LeaseToken,
    pub result: Completion,
    /// What the bot said on resuming.
    pub messages: Vec<String>,
    pub error: Option<String>,
    pub retry_after: Option<Period>,
    /// How often the job has been leased and when first, if this lease still holds it.
    pub held: Option<(u32, Timestamp)>,
}

pub(super) fn is_replayable(request: &Request) -> bool {
    request.continuation.as_ref().is_some_and(|continuation| continuation.status() == Status::Abandoned)
}

impl Transition<'_> {
    /// Overtakes the offer that is waiting, if any, and queues one for `outcome`.
    pub(super) fn continue_with(&mut self, outcome: Option<Outcome>) {
        let revision = self.request.sealed().revision;
        let has_lost_url = self.request.erased.as_ref().is_some_and(|erased| erased.url.is_some());
        let can_be_told = !self.request.agent_removed && !has_lost_url;
        let Some(continuation) = &mut self.request.continuation else { return };
        let number = continuation.offers.len() as u32;
        let overtakes_queued = continuation.status() == Status::Queued;
        continuation.offers.iter_mut().for_each(|offer| offer.overtaken = true);
        let offer = outcome.map(|outcome| {
            let fits = continuation.route.branches.is_none() || continuation.route.enter_at(outcome).is_some();
            let status = if fits && can_be_told { Status::Queued } else { Status::NoBranch };
            Offer { outcome, revision, status, overtaken: false, continued_at: None, last_answer: None, error: None }
        });
        let status = offer.as_ref().map(|offer| offer.status);
        continuation.offers.extend(offer);

        if overtakes_queued {
            self.set_offer_job(number, JobStep::RemoveUnlessLeased);
        }
        match status {
            Some(Status::Queued) => self.queue_offer(number + 1),
            Some(_) => drop(self.record_offer("no_branch", Actor::gate(), number + 1)),
            None => {}
        }
    }

    /// Ends the offers that were still to be pushed, once there is no URL to push them to.
    pub(super) fn drop_offers(&mut self) {
        let offers = self.request.continuation.iter_mut().flat_map(|continuation| &mut continuation.offers);
        let mut dropped = Vec::new();
        for (number, offer) in (1..).zip(offers) {
            if matches!(offer.status, Status::Queued | Status::Abandoned) {
                offer.status = Status::NoBranch;
                dropped.push((number, offer.overtaken));
            }
        }
        for (number, was_overtaken) in dropped {
            self.set_offer_job(number, JobStep::Remove);
            if !was_overtaken {
                self.record_offer("no_branch", Actor::gate(), number);
            }
        }
    }

    pub(super) fn complete(&mut self, said: &OfferResult) -> Result<(), Refusal> {
        let now = self.now();
        let offer = self.request.continuation.as_mut().and_then(|continuation| continuation.offer_mut(said.number));
        let offer = offer.ok_or_else(|| Refusal::new(Code::NotFound, "There is no such continuation."))?;
        let this = Some((said.lease.clone(), said.result));
        if offer.last_answer == this {
            return self.repeated();
        }
        let (attempts, first_attempt_at) = said.held.ok_or_else(super::lease_lost)?;

        (offer.last_answer, offer.error) = (this, said.error.clone());
        offer.status = match said.result {
            Completion::Continued => Status::Continued,
            Completion::NoBranch => Status::NoBranch,
            Completion::Retry if first_attempt_at + GIVE_UP_AFTER <= now => Status::Abandoned,
            Completion::Retry => Status::Queued,
        };
        offer.continued_at = (offer.status == Status::Continued).then_some(now);
        let (event, step) = match offer.status {
            Status::Queued if offer.overtaken => ("continuation_overtaken", JobStep::Remove),
            Status::Queued => (
                "continuation_failed",
                JobStep::Postpone(now + back_off(attempts, self.context.entropy, said.retry_after)),
            ),
            closed => (closed.as_str(), JobStep::Remove),
        };
        self.lease = Some(Lease { job: self.offer_id(said.number), token: said.lease.clone() });
        self.set_offer_job(said.number, step);
        let messages = Some(said.messages.clone()).filter(|messages| !messages.is_empty());
        let event = self.record_offer(event, self.agent(), said.number);
        event.fact("attempt", attempts).words("error", said.error.clone()).words("messages", messages);
        Ok(())
    }

    pub(super) fn replay(&mut self, person: &Person) -> Result<(), Refusal> {
        let continuation = self.request.continuation.as_mut();
        let current = continuation
            .and_then(|c| Some((c.offers.len() as u32, c.offers.last_mut().filter(|offer| !offer.overtaken)?)));
        match current {
            Some((number, offer)) if offer.status == Status::Abandoned => {
                (offer.status, offer.error) = (Status::Queued, None);
                self.record_offer("replayed", Actor::person(person), number);
                self.queue_offer(number);
                Ok(())
            }
            Some((_, offer)) if offer.status == Status::Queued => self.repeated(),
            _ => Err(Refusal::new(Code::WrongState, "Only an abandoned continuation can be replayed.")),
        }
    }

    fn offer_id(&self, number: u32) -> String {
        ContinuationId { request: self.request.id.clone(), number }.to_string()
    }

    fn queue_offer(&mut self, number: u32) {
        let request = &self.request;
        let thread = request.continuation.as_ref().and_then(|continuation| continuation.route.thread.as_ref());
        // Without a thread, a request's own continuations still go out in order.
        // One agent may serve many tenants, whose threads may well have the same names.
        let owner = qualified(request.agent.as_str(), request.tenant_id());
        let queue =
            thread.map_or_else(|| request.id.to_string(), |thread| sha256(format!("{owner}/{thread}").as_bytes()));
        let payload = Some(request.to_record(self.context.secret));
        self.set_offer_job(number, JobStep::Put { due_at: self.now(), queue: Some(queue), payload, lease: None });
    }

    fn set_offer_job(&mut self, number: u32, step: JobStep) {
        let callback = self.request.continuation.as_ref().and_then(|continuation| continuation.route.url.as_deref());
        self.set_job(self.offer_id(number), Lane::of_continuations(self.request.agent.clone(), callback), step);
    }

    fn record_offer(&mut self, kind: &str, actor: Actor, number: u32) -> &mut crate::event::Event {
        let id = self.offer_id(number);
        self.record(kind, actor).fact("continuation", id)
    }
}
