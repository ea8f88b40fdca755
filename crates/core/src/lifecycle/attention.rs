//! Keeps a request's record of what needs attention: what people's grants have done to it, and what was dismissed.

use super::{Transition, decider};
use crate::{
    Refusal,
    attention::{self, Roster},
    authority::Caller,
    cause::{Attention, Cause},
    event::Actor,
    request::State,
};

impl Transition<'_> {
    /// Holds a waiting request against the grants that people have now.
    pub(super) fn survey(&mut self, roster: &Roster) {
        if self.request.state != State::Pending {
            return;
        }
        let before = (self.request.approvals_given(), self.request.attention.unheld.clone());
        self.recheck_approvers();
        self.request.attention.unheld = roster.unheld(&self.request);
        self.is_altered |= before != (self.request.approvals_given(), self.request.attention.unheld.clone());
    }

    /// A cause that has passed meanwhile needs no dismissing, and one that is new is left alone.
    pub(super) fn dismiss(&mut self, caller: &Caller, causes: &[Cause], occurrence: u32) -> Result<(), Refusal> {
        let person = match caller {
            Caller::Person(person) if person.admin && causes == [Cause::Unheld] => person,
            _ => decider(&self.request, caller)?,
        };
        let mut open = attention::open_causes(&self.request, self.now());
        open.retain(|cause| causes.contains(cause) && occurrence == attention::occurrence(&self.request));
        if open.is_empty() {
            return self.repeated();
        }
        for cause in open {
            self.request.attention.dismissed.push(cause);
            self.record("dismissed", Actor::person(person)).fact("cause", cause.as_str());
        }
        Ok(())
    }

    /// So that a cause which comes back is listed and told anew.
    pub(super) fn forget_past_causes(&mut self) {
        if self.request.attention.is_empty() {
            return;
        }
        if self.sealed {
            self.request.attention = Attention::default();
        } else if self.request.state != State::Pending {
            self.request.attention.unheld.clear();
        }
        let standing = attention::causes(&self.request, self.now());
        // A destination that swings between two faults is not news each time.
        let is_retrying = standing.iter().any(|cause| cause.is_retry());
        let stands = |cause: &Cause| standing.contains(cause) || (is_retrying && cause.is_retry());
        self.request.attention.alerted.retain(stands);
        self.request.attention.dismissed.retain(stands);
    }
}
