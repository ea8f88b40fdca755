//! Collecting the outcome of a [joinable](crate::join) request, which ends the joining.

use super::Transition;
use crate::{
    Period, Timestamp,
    request::{Request, State},
};

/// Where the agent's own code acts, the claim is the collection.
fn is_claimed(request: &Request) -> bool {
    !request.is_sent_by_gate() && matches!(request.state, State::Sending | State::Sent | State::Failed | State::Unknown)
}

/// Whether it has closed, and no caller has been told yet.
pub fn awaits_collection(request: &Request) -> bool {
    let is_uncollected = request.join.as_ref().is_some_and(|join| join.collected_at.is_none());
    is_uncollected && request.state.is_closed() && !is_claimed(request)
}

/// Whether an equal call joins it. A rejection is repeated for `window` after it was collected, so that a model
/// which insists asks nobody again.
pub(super) fn takes_calls(request: &Request, now: Timestamp, window: Period) -> bool {
    match request.join.as_ref().and_then(|join| join.collected_at) {
        Some(collected_at) => request.state == State::Rejected && now < collected_at + window,
        None => !is_claimed(request),
    }
}

impl Transition<'_> {
    /// `told` is the state that the caller is given. If the request has left it, that is news for the next caller.
    pub(super) fn collect(&mut self, told: State) {
        if self.request.state == told
            && awaits_collection(&self.request)
            && let Some(join) = &mut self.request.join
        {
            (join.collected_at, self.is_altered) = (Some(self.context.now), true);
        }
    }
}
