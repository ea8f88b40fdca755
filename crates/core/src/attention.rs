//! Which requests are stuck, and why. The inbox's list and the channels' alerts both go by this.

use crate::{
    Period, Timestamp,
    authority::{Grant, Person, Scope},
    cause::Cause,
    continuation::Status,
    delivery::Resolution,
    quorum,
    request::{Request, State, Verdict},
};

/// How long a request that failed or expired asks for attention.
const CLOSED_LASTS: Period = Period::days(7);
/// How long an approved request may wait for its attempt or its claim.
const PATIENCE: Period = Period::seconds(30);
/// Failures that a retry or two cure are listed, but alert nobody.
const BLIP: Period = Period::seconds(5);

/// The causes that stand, whether or not they were dismissed.
pub fn causes(request: &Request, now: Timestamp) -> Vec<Cause> {
    let is_recent = request.closed_at.is_some_and(|closed| now < closed + CLOSED_LASTS);
    let is_late = || ready_since(request).is_some_and(|ready| ready + PATIENCE <= now);
    let paused = request.is_held_back().then_some(Cause::Paused);
    let own = paused.or_else(|| retry_cause(request)).or_else(|| match request.state {
        State::Unknown => Some(Cause::Unknown),
        State::Failed if is_recent && !is_declared_failed(request) => Some(Cause::Failed),
        State::Expired if is_recent && was_approved(request) => Some(Cause::Expired),
        State::Approved if is_late() && request.is_sent_by_gate() => Some(Cause::Delayed),
        State::Approved if is_late() => Some(Cause::Unclaimed),
        State::Pending if !request.attention.unheld.is_empty() => Some(Cause::Unheld),
        _ => None,
    });
    let is_abandoned = request.continuation.as_ref().is_some_and(|flow| flow.status() == Status::Abandoned);
    own.into_iter().chain(is_abandoned.then_some(Cause::Abandoned)).collect()
}

/// The causes that stand and that nobody has dismissed.
pub fn open_causes(request: &Request, now: Timestamp) -> Vec<Cause> {
    let mut causes = causes(request, now);
    causes.retain(|cause| !request.attention.dismissed.contains(cause));
    causes
}

/// Until when this version of the request is listed. It leaves out `approved` ones that only time will make late.
pub fn listed_until(request: &Request) -> Option<Timestamp> {
    let end = |cause| match (cause, request.closed_at) {
        (Cause::Failed | Cause::Expired, Some(closed)) => closed + CLOSED_LASTS,
        _ => Timestamp(i64::MAX),
    };
    open_causes(request, Timestamp(i64::MIN)).into_iter().map(end).max()
}

/// When an approved request that stays as it is calls for an alert.
pub(crate) fn alert_due(request: &Request) -> Option<Timestamp> {
    match retry_cause(request) {
        _ if request.held.is_some() => None,
        Some(Cause::Unchecked) => request.delivery.waits_for_facts_since().map(|since| since + BLIP),
        Some(_) => request.delivery.first_attempt_at.max(request.attention.requeued_at).map(|since| since + BLIP),
        None => ready_since(request).filter(|_| request.state == State::Approved).map(|ready| ready + PATIENCE),
    }
}

/// Rises whenever the same cause can arise anew, so that an old page dismisses nothing that it did not show.
pub fn occurrence(request: &Request) -> u32 {
    request.sealed().revision + request.delivery.resolutions.len() as u32
}

/// Administrators give the grants, so a missing one is their business even where the request is not.
pub fn may_dismiss(request: &Request, person: &Person, cause: Cause) -> bool {
    request.may_be_decided_by(person) || (person.admin && cause == Cause::Unheld)
}

/// The permissions that the request waits for in vain, written as grants in `scope`.
pub fn missing_grants(request: &Request, scope: Option<&Scope>) -> String {
    let grant = |permission: &String| Grant { permission: permission.clone(), scope: scope.cloned() }.to_string();
    let needs = request.attention.unheld.iter().filter_map(|position| request.sealed().needs.get(*position));
    needs.map(|need| need.permissions.iter().map(grant).collect::<Vec<_>>().join(" + ")).collect::<Vec<_>>().join(", ")
}

fn ready_since(request: &Request) -> Option<Timestamp> {
    request.ready_at.max(request.attention.requeued_at).max(request.attention.released_at)
}

fn retry_cause(request: &Request) -> Option<Cause> {
    let delivery = &request.delivery;
    if request.state == State::Approved && delivery.waits_for_facts_since().is_some() {
        return Some(Cause::Unchecked);
    }
    let ended = delivery.attempts.saturating_sub(delivery.in_flight.is_some().into());
    // The answer that a person has resolved stays on the request until the next attempt ends.
    let is_news = delivery.resolutions.last().is_none_or(|resolved| resolved.attempt < ended);
    let is_under_way = matches!(request.state, State::Approved | State::Sending) && request.is_sent_by_gate();
    // The checks end within moments, and `unknown` is told then.
    let is_retried = is_under_way && !delivery.is_confirming();
    (is_retried && is_news && delivery.answer.error.is_some()).then_some(match delivery.answer.status {
        _ if delivery.in_doubt => Cause::Unconfirmed,
        None => Cause::Unreachable,
        Some(401 | 530 | 534 | 535) => Cause::Unauthorized,
        Some(429) => Cause::Throttled,
        Some(_) => Cause::Deferred,
    })
}

/// A failure that a person declared has had its attention.
fn is_declared_failed(request: &Request) -> bool {
    let last = request.delivery.resolutions.last();
    last.is_some_and(|last| last.attempt == request.delivery.attempts && last.resolution == Resolution::NotSent)
}

/// Asking for changes takes an approval back, and leaves `ready_at` as it was.
fn was_approved(request: &Request) -> bool {
    request.ready_at.is_some() && request.decisions.last().is_some_and(|last| last.verdict == Verdict::Approve)
}

/// Everyone who might approve anything.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Roster {
    pub people: Vec<Person>,
    /// The grants that people may bring when they sign in. Absent if those could be any.
    pub unlisted: Option<Vec<Grant>>,
}

impl Roster {
    /// The positions of the requirements that would stay unmet even if everyone approved who could.
    pub fn unheld(&self, request: &Request) -> Vec<usize> {
        // With nobody listed, the gate is still being set up.
        let Some(unlisted) = self.unlisted.as_ref().filter(|_| !self.people.is_empty()) else { return Vec::new() };
        let needs = &request.sealed().needs;
        let needed = quorum::needed(needs) as usize;
        let mut approvers: Vec<_> = request.approvals().map(|given| given.fills.clone()).collect();
        let stranger = request.fills(&Person::listed(String::new(), unlisted.clone()));
        approvers.extend(std::iter::repeat_n(stranger, needed));
        // More holders of a requirement than there are approvals to give change nothing.
        let is_short = |approvers: &[Vec<usize>], position: &usize| {
            approvers.iter().filter(|fills| fills.contains(position)).count() < needed
        };
        for person in &self.people {
            let fills = request.fills(person);
            let is_free = || !request.sealed().bars(person) && !request.has_counted(person);
            if fills.iter().any(|position| is_short(&approvers, position)) && is_free() {
                approvers.push(fills);
                if !(0..needs.len()).any(|position| is_short(&approvers, &position)) {
                    return Vec::new();
                }
            }
        }
        let given_with = |more: &[usize]| {
            quorum::given(needs, &approvers.iter().map(Vec::as_slice).chain([more]).collect::<Vec<_>>())
        };
        (0..needs.len()).filter(|position| given_with(&[*position]) > given_with(&[])).collect()
    }
}
