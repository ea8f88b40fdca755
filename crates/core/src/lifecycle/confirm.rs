//! The gate settles its own doubt by asking the receiver. What it finds can make a request `sent`, and nothing else:
//! a message that is not there may still be on its way.

use super::Transition;
use crate::{
    Period, Timestamp,
    change::{JobStep, Lease, send_job},
    delivery::{Answer, Check, Confirmation, Finding},
    event::Actor,
    id::LeaseToken,
    request::State,
};

/// Before each check but the first, of those that precede `unknown`.
const PAUSES: [Period; 3] = [Period::seconds(1), Period::seconds(2), Period::seconds(5)];

impl Transition<'_> {
    /// Makes checks the send job's next steps: one before a repeat, and otherwise all of them. Gives whether it has.
    pub(super) fn begin_checks(&mut self, repeat_at: Option<Timestamp>) -> bool {
        if self.request.sealed().confirm().is_none() {
            return false;
        }
        let checks_left = if repeat_at.is_some() { 1 } else { PAUSES.len() as u32 + 1 };
        let so_far = *self.request.delivery.confirmation.take().unwrap_or_default();
        self.request.delivery.confirmation = Some(Box::new(Confirmation { checks_left, repeat_at, ..so_far }));
        self.set_send_job(JobStep::Postpone(self.now()));
        true
    }

    pub(super) fn finish_check(&mut self, lease: &LeaseToken, digest: &str, check: &Check) {
        if check.finding == Finding::Arrived {
            return self.confirm(digest == self.request.digest(), check);
        }
        let now = self.now();
        let Some(confirmation) =
            self.request.delivery.confirmation.as_deref_mut().filter(|so_far| so_far.checks_left > 0)
        else {
            return;
        };
        (confirmation.checks, confirmation.checks_left) = (confirmation.checks + 1, confirmation.checks_left - 1);
        confirmation.last = Some(check.clone());
        let pause = PAUSES.len().checked_sub(confirmation.checks_left as usize).and_then(|index| PAUSES.get(index));
        let next = confirmation.repeat_at.or(pause.map(|pause| now + *pause));
        self.lease = Some(Lease { job: send_job(&self.request.id), token: lease.clone() });
        match next {
            Some(at) => self.set_send_job(JobStep::Postpone(at)),
            None => {
                self.record_check("not_confirmed");
                self.close_delivery(State::Unknown, Actor::gate());
            }
        }
    }

    /// It is true whoever holds the lease by now, and whatever a person has said meanwhile.
    fn confirm(&mut self, of_current_revision: bool, check: &Check) {
        if !of_current_revision || !self.would_mislead() {
            return self.late_success(of_current_revision, check.answer.clone(), Actor::gate());
        }
        let confirmation = self.request.delivery.confirmation.get_or_insert_default();
        (confirmation.checks, confirmation.last) = (confirmation.checks + 1, Some(check.clone()));
        self.record_check("confirmed");
        // The message itself got no answer, and programs would take the check's for one.
        self.request.delivery.answer = Answer::default();
        self.close_delivery(State::Sent, Actor::gate());
    }

    fn record_check(&mut self, kind: &str) {
        let delivery = &self.request.delivery;
        let (attempt, checks) = (delivery.attempts, delivery.confirmation.as_ref().map(|all| all.checks));
        let Some(Check { finding, answer }) = delivery.last_check().cloned() else { return };
        self.record(kind, Actor::gate())
            .fact("attempt", attempt)
            .fact("checks", checks)
            .fact("finding", finding.as_str())
            .fact("status", answer.status)
            .words("error", answer.error)
            .words("response", answer.response);
    }
}
