//! Attempts at sending. One is repeated only if it surely did not arrive, or if the receiver deduplicates.

use super::Transition;
use crate::{
    Period, Timestamp,
    change::{JobStep, Lease, send_job},
    delivery::{Answer, DESTINATION_CHANGED, Recheck, Report, SendResult, back_off},
    event::Actor,
    id::LeaseToken,
    request::{Request, State},
    revision::DestinationRef,
};

/// A request may be retried thousands of times, so its history keeps less of those answers.
const RETRIED_RESPONSE_BYTES: usize = 2048;

/// A destination as it is configured now.
#[derive(Debug, Clone, PartialEq)]
pub struct SendPolicy {
    pub pin: DestinationRef,
    pub dedupes_for: Option<Period>,
    pub timeout: Period,
}

impl SendPolicy {
    /// From this moment on, nothing of this request may be transmitted.
    pub fn transmit_before(&self, request: &Request) -> Timestamp {
        if !request.delivery.in_doubt {
            return request.last_call();
        }
        let Some((window, first)) = self.dedupes_for.zip(request.delivery.first_attempt_at) else {
            return Timestamp(i64::MIN);
        };
        // A repeat must not only start within the receiver's memory, but arrive within it.
        let margin = self.timeout.min(Period(window.0 / 10));
        request.last_call().min(first + window - margin)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Attempt {
    pub lease: LeaseToken,
    /// Absent if the destination is no longer configured.
    pub policy: Option<SendPolicy>,
}

impl Attempt {
    pub fn fits(&self, request: &Request) -> bool {
        self.policy.as_ref().is_some_and(|policy| Some(&policy.pin) == request.sealed().destination.as_ref())
    }
}

impl Transition<'_> {
    /// Afterwards the worker transmits if, and only if, `delivery.in_flight` is its lease.
    pub(super) fn begin(&mut self, attempt: &Attempt) {
        self.lease = Some(Lease { job: send_job(&self.request.id), token: attempt.lease.clone() });
        let policy = attempt.policy.as_ref().filter(|_| attempt.fits(&self.request));
        if !matches!(self.request.state, State::Approved | State::Sending) {
            return self.set_send_job(JobStep::Remove);
        }
        if let Some(earlier) = &self.request.delivery.in_flight {
            if *earlier != attempt.lease {
                let lost = "The worker stopped during the attempt, so it may or may not have arrived.";
                self.conclude(&Report::error(SendResult::InDoubt, lost), policy);
            }
            return;
        }
        if self.request.delivery.has_check_due() {
            return self.set_send_job(JobStep::Postpone(self.now()));
        }
        if let Some(ready_at) = self.request.ready_at.filter(|ready_at| self.now() < *ready_at) {
            return self.set_send_job(JobStep::Postpone(ready_at));
        }
        let limit = policy.map(|policy| policy.transmit_before(&self.request));
        // A destination that is being mended during the pause fails nothing.
        let held_until = self.request.pause().map(|_| limit.unwrap_or(self.request.last_call()));
        if let Some(until) = held_until.filter(|until| self.now() < *until) {
            return self.park(until);
        }
        match limit {
            None => {
                self.request.delivery.answer = Answer::error(DESTINATION_CHANGED);
                self.give_up(None);
            }
            Some(limit) if limit <= self.now() => self.give_up(policy),
            Some(limit) => match self.recheck() {
                Ok(()) => {
                    self.commit_before(limit);
                    self.start_attempt(attempt);
                }
                Err(refusal) => self.unread = Some(refusal).filter(|refusal| !refusal.questions.is_empty()),
            },
        }
    }

    pub(super) fn start_attempt(&mut self, attempt: &Attempt) {
        self.request.delivery.in_flight = Some(attempt.lease.clone());
        self.count_attempt("attempt_started", Actor::gate());
    }

    pub(super) fn count_attempt(&mut self, event: &str, actor: Actor) {
        self.enter(State::Sending);
        let delivery = &mut self.request.delivery;
        delivery.attempts += 1;
        delivery.confirmation = None;
        delivery.first_attempt_at.get_or_insert(self.context.now);
        let attempt = delivery.attempts;
        let rechecked_at = self.request.delivery.rechecked_at().filter(|_| !self.context.replies.is_empty());
        self.record(event, actor).fact("attempt", attempt).fact("rechecked_at", rechecked_at.map(|at| at.to_string()));
    }

    pub(super) fn finish_attempt(
        &mut self,
        lease: &LeaseToken,
        digest: &str,
        report: &Report,
        policy: Option<&SendPolicy>,
    ) {
        if self.request.delivery.in_flight.as_ref() == Some(lease) {
            self.conclude(report, policy);
        } else if report.result == SendResult::Accepted {
            self.late_success(digest == self.request.digest(), report.answer.clone(), Actor::gate());
        }
    }

    fn conclude(&mut self, report: &Report, policy: Option<&SendPolicy>) {
        let delivery = &mut self.request.delivery;
        (delivery.in_flight, delivery.answer) = (None, report.answer.clone());
        let was_in_doubt = delivery.in_doubt;
        delivery.in_doubt |= matches!(report.result, SendResult::InDoubt | SendResult::Unclear);
        let retry_at = self.now() + back_off(self.request.delivery.attempts, self.context.entropy, report.retry_after);
        match report.result {
            SendResult::Accepted => self.close_delivery(State::Sent, Actor::gate()),
            SendResult::Refused | SendResult::Unclear => self.give_up(policy),
            SendResult::Conflict if !was_in_doubt => self.give_up(policy),
            SendResult::NotDone if !was_in_doubt => {
                self.retry(retry_at);
                self.enter(State::Approved);
            }
            _ if policy.is_some_and(|policy| retry_at < policy.transmit_before(&self.request)) => {
                self.retry(retry_at);
                if report.result == SendResult::InDoubt {
                    self.begin_checks(Some(retry_at));
                }
            }
            _ => self.give_up(policy),
        }
    }

    fn retry(&mut self, at: Timestamp) {
        self.set_send_job(JobStep::Postpone(at));
        let in_doubt = self.request.delivery.in_doubt;
        self.record_answer("attempt_failed", Actor::gate()).fact("in_doubt", in_doubt).fact("retry_at", at.to_string());
    }

    /// Without a policy there is no destination to ask.
    fn give_up(&mut self, policy: Option<&SendPolicy>) {
        if self.request.delivery.in_doubt && policy.is_some() && self.begin_checks(None) {
            self.record_answer("confirming", Actor::gate());
            return;
        }
        self.close_delivery(if self.request.delivery.in_doubt { State::Unknown } else { State::Failed }, Actor::gate());
    }

    /// Enters `sent`, `failed` or `unknown`.
    pub(super) fn close_delivery(&mut self, state: State, actor: Actor) {
        (self.request.delivery.in_flight, self.request.delivery.in_doubt) = (None, state == State::Unknown);
        self.request.delivery.recheck.take_if(|recheck| matches!(recheck, Recheck::Waiting { .. }));
        self.enter(state);
        self.record_answer(state.as_str(), actor);
    }

    /// A worker or claimant that was given up on reports that it did arrive.
    pub(super) fn late_success(&mut self, of_current_revision: bool, answer: Answer, actor: Actor) {
        if of_current_revision && self.would_mislead() {
            self.request.delivery.answer = answer;
            self.close_delivery(State::Sent, actor);
        } else if !of_current_revision || self.request.state != State::Sent {
            self.record("late_success", actor).fact("status", answer.status).words("response", answer.response);
        }
    }

    /// Whether its state would be untrue of a message that has arrived.
    pub(super) fn would_mislead(&self) -> bool {
        matches!(self.request.state, State::Approved | State::Sending | State::Unknown | State::Failed | State::Expired)
    }

    fn record_answer(&mut self, kind: &str, actor: Actor) -> &mut crate::event::Event {
        let (attempt, Answer { status, response, error, whole_hash, .. }) =
            (self.request.delivery.attempts, self.request.delivery.answer.clone());
        let mut response = response.filter(|response| !response.is_empty());
        if let Some(response) = response.as_mut().filter(|_| kind == "attempt_failed") {
            response.truncate(response.floor_char_boundary(RETRIED_RESPONSE_BYTES));
        }
        self.record(kind, actor)
            .fact("attempt", attempt)
            .fact("status", status)
            .words("error", error)
            .words("response", response)
            .words("response_sha256", whole_hash)
    }
}
