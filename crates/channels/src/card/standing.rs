//! What became of a request, in words that hold whatever the cause.

use visto_core::{
    delivery::{Finding, Resolution},
    request::{Request, State},
};

/// Names the message, in the family `standing`, for a request that is shown as being in `state`.
pub fn standing(request: &Request, state: State) -> &'static str {
    let (delivery, answer) = (&request.delivery, &request.delivery.answer);
    let last = delivery.resolutions.last().filter(|last| last.attempt == delivery.attempts);
    match state {
        State::Sent if request.is_admin_change() => "change-made",
        State::Failed if request.is_admin_change() => "change-failed",
        State::Withdrawn if request.is_admin_change() => "change-withdrawn",
        State::Withdrawn if request.agent_removed => "agent-removed",
        State::Sending if delivery.is_confirming() => "confirming",
        State::Sent if delivery.last_check().is_some_and(|check| check.finding == Finding::Arrived) => "confirmed",
        State::Withdrawn if request.tenant_removed => "tenant-removed",
        State::Failed if last.is_some_and(|last| last.resolution == Resolution::NotSent) => "not-arrived",
        State::Failed if delivery.is_stopped_by_facts() => "facts-failed",
        State::Approved if delivery.is_stopped_by_facts() => "unchecked",
        State::Failed if !request.is_sent_by_gate() => "agent-failed",
        State::Failed if answer.status.is_some() || answer.response.is_some() => "refused",
        state => state.as_str(),
    }
}
