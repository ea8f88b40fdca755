//! A change in the making. Commands check first and alter afterwards, so a refusal leaves nothing half done.

use std::sync::Arc;

use super::Context;
use crate::{
    Code, Json, Refusal, Timestamp,
    authority::Person,
    cards::CardState,
    change::{Change, Fingerprint, JobChange, JobStep, Lane, Lease, News, Spending, send_job},
    delivery::DESTINATION_CHANGED,
    event::{Actor, ActorType, Event},
    id::LeaseToken,
    passkey::Assertion,
    proxy::ProxiedCall,
    request::{Decider, Outcome, Request, State},
    seat::Seat,
    tenant::qualified,
};

/// The events that carry the assertion with which a person brought them about.
const SIGNED: [&str; 5] = ["edited", "approval_given", "approved", "retry_requested", "resolved"];

pub(super) struct Transition<'a> {
    pub request: Request,
    pub context: Context<'a>,
    /// What its cards showed before.
    pub card: CardState,
    pub repeat: bool,
    pub sealed: bool,
    pub erases: bool,
    /// The request is to be stored even with no event and no job.
    pub is_altered: bool,
    pub lease: Option<Lease>,
    pub fingerprint: Option<Fingerprint>,
    pub spending: Option<Spending>,
    /// What a proposal through the proxy came with.
    pub call: Option<Arc<ProxiedCall>>,
    /// The questions without whose replies no attempt can begin.
    pub unread: Option<Refusal>,
    /// The assertion that was taken and, for an edit, the salt of its hash.
    pub signed: Option<(Assertion, Option<String>)>,
    /// The stand-in who acts, and for whom.
    stand_in: Option<(Actor, Decider)>,
    before: Option<Timestamp>,
    events: Vec<Event>,
    jobs: Vec<JobChange>,
}

impl<'a> Transition<'a> {
    pub fn new(request: Request, context: Context<'a>) -> Self {
        Self {
            card: CardState::of(&request),
            request,
            context,
            repeat: false,
            sealed: false,
            erases: false,
            is_altered: false,
            lease: None,
            fingerprint: None,
            spending: None,
            call: None,
            unread: None,
            signed: None,
            stand_in: None,
            before: None,
            events: Vec::new(),
            jobs: Vec::new(),
        }
    }

    pub fn now(&self) -> Timestamp {
        self.context.now
    }

    pub fn agent(&self) -> Actor {
        Actor(ActorType::Agent, self.request.agent_name.clone())
    }

    pub fn record(&mut self, kind: &str, actor: Actor) -> &mut Event {
        let giver = self.stand_in.as_ref().filter(|(stand_in, _)| *stand_in == actor).map(|(_, giver)| giver.name());
        let event = Event::new(kind, self.context.now, actor, self.request.sealed().revision);
        let event = self.events.push_mut(event).fact("on_behalf_of", giver);
        if let Some((assertion, salt)) = &self.signed
            && event.actor_type == ActorType::Person
            && SIGNED.contains(&kind)
        {
            // The salt goes with an erasure, after which the edit's hash confirms no guess.
            event.fact("passkey", serde_json::json!(assertion)).words("edit_salt", salt.clone());
        }
        event
    }

    /// From here on, what this person does goes on record with the name of whoever they stand in for.
    pub fn act_in(&mut self, person: &Person, seat: Option<Seat<'_>>) {
        self.stand_in = seat.and_then(Seat::on_behalf_of).map(|giver| (Actor::person(person), giver));
        if let Some(mandate) = seat.and_then(|seat| seat.mandate) {
            self.commit_before(mandate.ends_at);
        }
    }

    pub fn act_in_first_seat(&mut self, person: &Person) {
        let seat = self.request.unbarred_seats(person).chain(self.request.seats(person)).next();
        self.act_in(person, seat);
    }

    pub fn on_behalf_of(&self) -> Option<Decider> {
        self.stand_in.as_ref().map(|(_, giver)| giver.clone())
    }

    pub fn has_recorded(&self, kind: &str) -> bool {
        self.events.iter().any(|event| event.kind == kind)
    }

    /// The call was carried out before, so it succeeds and does nothing.
    pub fn repeated(&mut self) -> Result<(), Refusal> {
        self.repeat = true;
        Ok(())
    }

    /// Has the store check the clock again when it commits.
    pub fn commit_before(&mut self, moment: Timestamp) {
        self.before = Some(self.before.map_or(moment, |earlier| earlier.min(moment)));
    }

    pub fn set_job(&mut self, job: String, lane: Lane, step: JobStep) {
        self.jobs.retain(|change| change.job != job);
        self.jobs.push(JobChange { job, lane, step });
    }

    pub fn set_send_job(&mut self, step: JobStep) {
        if let Some(destination) = &self.request.sealed().destination {
            let lane = Lane::Send(qualified(&destination.name, self.request.tenant_id()));
            self.set_job(send_job(&self.request.id), lane, step);
        }
    }

    pub fn has_set_send_job(&self) -> bool {
        self.jobs.iter().any(|change| change.job == send_job(&self.request.id))
    }

    pub fn queue_send(&mut self, due_at: Timestamp, lease: Option<LeaseToken>) {
        self.set_send_job(JobStep::Put { due_at, queue: None, payload: None, lease });
    }

    /// Moves to `state`. The send job exists exactly while the request is `approved` or `sending`.
    pub fn enter(&mut self, state: State) {
        let has_job = |state| matches!(state, State::Approved | State::Sending);
        if has_job(self.request.state) && !has_job(state) {
            self.set_send_job(JobStep::Remove);
        }
        if let Some(confirmation) = self.request.delivery.confirmation.as_mut().filter(|_| state != State::Sending) {
            confirmation.checks_left = 0;
        }
        if let Some(join) = &mut self.request.join {
            join.collected_at = None;
        }
        self.request.state = state;
        self.request.closed_at = state.is_closed().then_some(self.now());
        // The operator's actions are few, and each has a walk instead.
        let own = self.context.action.filter(|action| action.is_tenants_own() && state.is_closed());
        if let Some(retain) = own.and_then(|action| action.retain) {
            let put = JobStep::Put { due_at: self.now() + retain, queue: None, payload: None, lease: None };
            self.set_job(format!("retain:{}", self.request.id), Lane::Retention, put);
        }
    }

    /// Applies what is due whether or not a sweep has run. Every command starts and ends with this.
    pub fn settle(&mut self) {
        self.leave_old_key();
        self.lapse_claim();
        if self.request.deadline().is_some_and(|deadline| deadline <= self.now()) {
            self.enter(State::Expired);
            self.record("expired", Actor::gate());
        } else if self.request.agent_removed && self.request.state.is_waiting() {
            self.enter(State::Withdrawn);
            self.record("withdrawn", Actor::gate()).fact("reason", "Its agent was removed.");
        } else if self.request.tenant_removed && self.request.state.is_waiting() {
            self.enter(State::Withdrawn);
            self.record("withdrawn", Actor::gate()).fact("reason", "Its tenant was deleted.").fact("removed", "tenant");
        }
        self.follow_pauses();
    }

    /// Refuses in the order that the API promises: expired, then a stale digest, then the wrong state.
    pub fn expect(&self, digest: Option<&str>, state_allows: bool, verb: &str) -> Result<(), Refusal> {
        let state = self.request.state;
        if state == State::Expired && !state_allows {
            let detail = "This request has expired. Only a revision with a new `expires_in` can open it again.";
            return Err(Refusal::new(Code::Expired, detail));
        }
        if digest.is_some_and(|digest| digest != self.request.digest()) {
            let revision = self.request.sealed().revision;
            let detail =
                format!("That digest does not match the current revision, {revision}. Read the request again.");
            return Err(Refusal::new(Code::StaleDigest, detail));
        }
        if !state_allows {
            return Err(Refusal::new(Code::WrongState, format!("This request is `{state}`, so it cannot be {verb}.")));
        }
        Ok(())
    }

    fn outcome(&self) -> Option<Outcome> {
        let agent_acts = !self.request.is_sent_by_gate();
        let undo_is_over = self.request.ready_at.is_some_and(|ready| ready <= self.now());
        match self.request.state {
            State::Draft | State::Pending => None,
            // A flow that was told to go ahead and then refused its claim is told anew when the pause ends.
            State::Approved if self.request.held.is_some() => None,
            // Once announced it stands, even if the clock steps back.
            State::Approved if !self.sealed && self.request.outcome == Some(Outcome::Approved) => self.request.outcome,
            State::Approved => (agent_acts && undo_is_over).then_some(Outcome::Approved),
            State::Sending => agent_acts.then_some(Outcome::Approved),
            State::Sent => Some(Outcome::Approved),
            State::ChangesRequested => Some(Outcome::ChangesRequested),
            State::Failed => Some(Outcome::Failed),
            State::Unknown => Some(Outcome::Unknown),
            State::Rejected => Some(Outcome::Rejected),
            State::Expired => Some(Outcome::Expired),
            State::Withdrawn => Some(Outcome::Withdrawn),
        }
    }

    pub fn into_change(mut self) -> Option<Change> {
        self.settle();
        self.unpark();
        if self.request.erased.is_some() {
            forget_words(&mut self.request);
            self.events.iter_mut().for_each(|event| event.words.clear());
        }
        let outcome = self.outcome();
        let outcome_is_new = outcome != self.request.outcome || self.sealed;
        if outcome_is_new {
            if self.events.is_empty() {
                self.record("claimable", Actor::gate());
            }
            self.request.outcome = outcome;
            self.continue_with(outcome);
        }
        self.forget_past_causes();
        self.tell_channels();
        if self.events.is_empty() && self.jobs.is_empty() && !self.erases && !self.is_altered {
            return None;
        }
        let Self { mut request, context, sealed, erases, before, lease, fingerprint, spending, events, jobs, .. } =
            self;
        request.version += 1;
        if sealed || erases {
            request.outline = crate::outline::of(&request.revision);
        }
        let heeds_pauses = matches!(request.state, State::Pending | State::Approved | State::Sending);
        let pauses = heeds_pauses.then(|| request.pauses.edition.clone());
        let kinds = events.iter().map(|event| event.kind.clone()).collect();
        let news = News { events: kinds, outcome: outcome.filter(|_| outcome_is_new) };
        let link = |event| request.history.append(&request.id, event, context.entropy, context.secret);
        let events = events.into_iter().map(link).collect();
        Some(Change {
            request,
            sealed,
            erases,
            news,
            events,
            jobs,
            before,
            pauses,
            lease,
            fingerprint,
            call_key: None,
            spending,
        })
    }
}

/// Runs on every change to an erased request, so that a late answer leaves nothing behind either.
fn forget_words(request: &mut Request) {
    request.decisions.iter_mut().for_each(|decision| decision.comment = None);
    let answer = &mut request.delivery.answer;
    (answer.response, answer.whole, answer.whole_hash, answer.relay) = (None, None, None, None);
    // A mail server's refusal quotes the recipient.
    answer.error.take_if(|error| error != DESTINATION_CHANGED);
    if let Some(check) = request.delivery.confirmation.as_mut().and_then(|confirmation| confirmation.last.as_mut()) {
        (check.answer.response, check.answer.error) = (None, None);
    }
    if let Some(continuation) = &mut request.continuation {
        continuation.route.data = Json::Null;
        continuation.offers.iter_mut().for_each(|offer| offer.error = None);
    }
}
