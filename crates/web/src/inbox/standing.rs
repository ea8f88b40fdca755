//! Where a request stands, and what it waits for.

use visto_channels::card;
use visto_core::{
    Timestamp,
    authority::Person,
    event::Event,
    lifecycle::Ability,
    request::{Request, State},
};
use visto_gate::Gate;

use super::visitor::Reviewer;

/// Names the message that says where the request stands for this person.
pub fn standing(request: &Request, person: &Person, can: &[Ability]) -> &'static str {
    let with_mine = request.given_with_approval_of(person);
    let has_later_step = request.sealed().needs.iter().any(|need| Some(need.step) > request.turn());
    match request.state {
        State::Pending if can.contains(&Ability::Approve) && request.approvals_needed() < 2 => "yours-alone",
        State::Pending if can.contains(&Ability::Approve) && with_mine == request.approvals_needed() => "yours-last",
        State::Pending if can.contains(&Ability::Approve) && with_mine == request.approvals_given() => "not-yours",
        State::Pending if can.contains(&Ability::Approve) && has_later_step => "yours-step",
        State::Pending if can.contains(&Ability::Approve) => "yours-too",
        State::Pending if !request.may_be_decided_by(person) => "read-only",
        State::Pending if request.approvals().any(|given| given.by.is(person)) => "given",
        State::Pending if request.sealed().not_by.is_some() && request.sealed().not_by == person.email => "own",
        State::Pending if request.bars(person) && !request.sealed().bars(person) => "givers-own",
        State::Pending if request.seats(person).all(|seat| request.has_counted(seat.holder)) => "counted",
        State::Pending if request.is_out_of_turn(person) => "out-of-turn",
        State::Pending => "too-late",
        State::Sending if request.delivery.is_confirming() => "confirming",
        State::Sending if request.delivery.in_doubt && request.is_sent_by_gate() => "repeating",
        state => card::standing(request, state),
    }
}

/// Says how a retry stands, unless this person's word alone would send it.
pub fn retry_count(request: &Request, Reviewer { person, v, .. }: &Reviewer) -> Option<String> {
    let count = visto_core::lifecycle::retry_count(request, v.now)?;
    let numbers = [("x", count.given.to_string().into()), ("y", count.needed.to_string().into())];
    let so_far = (count.needed > 1).then(|| v.language.say("retry-count", &numbers));
    let has_asked = request.delivery.current_retry_requests().any(|asked| asked.by.is(person));
    let own = if request.sealed().bars(person) { Some("retry-own") } else { has_asked.then_some("retry-given") };
    let sentences: Vec<_> = so_far.into_iter().chain(own.map(|key| v.t(key))).collect();
    (!sentences.is_empty()).then(|| sentences.join(" "))
}

/// Whether it waits to go to a destination that is gone or points elsewhere, so that sending it would fail.
pub async fn destination_has_changed(gate: &Gate, request: &Request) -> bool {
    let Ok(catalog) = gate.catalog_of(request).await else { return false };
    request
        .sealed()
        .destination
        .as_ref()
        .filter(|_| request.state.is_waiting() && !request.is_admin_change())
        .is_some_and(|pin| {
            let current = catalog.destination(&pin.name, request.scope.as_ref());
            current.is_none_or(|current| current.identity.pin(gate.secret()) != *pin)
        })
}

/// When the gate will make another attempt by itself.
pub fn next_try(request: &Request, events: &[Event]) -> Option<Timestamp> {
    let sets_course = |event: &&Event| {
        ["approved", "resolved", "attempt_started", "attempt_failed", "confirming", "recheck_failed"]
            .contains(&&*event.kind)
    };
    let at = events.iter().rfind(sets_course)?.facts.get("retry_at")?.as_str()?.parse().ok()?;
    (matches!(request.state, State::Approved | State::Sending) && at < request.last_call()).then_some(at)
}
