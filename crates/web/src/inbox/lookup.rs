//! What several pages need to find out about requests.

use visto_core::{
    Refusal, Timestamp,
    authority::{AUDIT, Caller, Person},
    id::RequestId,
    lifecycle::{Ability, abilities},
    request::{Request, State},
};
use visto_gate::{Browse, Browsed, Gate, Place, Shelf, Snapshot};

use super::visitor::Reviewer;
use crate::app::App;

const MOST_RELATED: usize = 5;
/// A page of several whole requests ends once they come to this.
pub const MOST_BYTES: usize = 1 << 20;

/// The request that a path names, if this person may see it. Their page then goes by the database's clock.
pub async fn load(app: &App, reviewer: &mut Reviewer, id: &str) -> Result<Snapshot, Refusal> {
    let snapshot =
        app.gate.get(&reviewer.caller(), &RequestId::parse(id).ok_or_else(Refusal::no_such_request)?).await?;
    reviewer.v.now = snapshot.now;
    Ok(snapshot)
}

/// The other requests about the same thing, newest first.
pub async fn related(gate: &Gate, person: &Person, request: &Request) -> Result<Vec<Request>, Refusal> {
    let Some(reference) = request.sealed().reference.clone() else { return Ok(Vec::new()) };
    let browse = Browse { reference: Some(reference), ..Browse::shelf(Shelf::All) };
    Ok(gate.browse(person, &browse, None, MOST_RELATED, |other, _| other.id != request.id).await?.requests)
}

/// What still needs an approval that this person can give, soonest deadline first.
pub async fn waiting(
    gate: &Gate,
    person: &Person,
    browse: &Browse,
    after: Option<Place>,
    limit: usize,
) -> Result<Browsed, Refusal> {
    let mut person = person.clone();
    person.grants.retain(|grant| grant.permission != AUDIT);
    let caller = Caller::Person(person.clone());
    gate.browse(&person, browse, after, limit, |request, now| {
        abilities(request, &caller, now).contains(&Ability::Approve)
            && request.given_with_approval_of(&person) > request.approvals_given()
    })
    .await
}

/// The one to open after `request`. It goes round the list, so that what was skipped comes last.
pub async fn next_waiting(
    gate: &Gate,
    person: &Person,
    request: &Request,
    browse: &Browse,
) -> Result<Option<RequestId>, Refusal> {
    let place = Place { deadline: request.sealed().expires_at, id: request.id.clone() };
    for after in [Some(place), None] {
        let found = waiting(gate, person, browse, after, 1).await?.requests.pop();
        if let Some(next) = found.filter(|next| next.id != request.id) {
            return Ok(Some(next.id));
        }
    }
    Ok(None)
}

/// The end of the undo window, while this person can still use it.
pub fn undo_until(request: &Request, person: &Person, now: Timestamp) -> Option<Timestamp> {
    request
        .ready_at
        .filter(|ready| request.state == State::Approved && now < *ready && request.may_be_decided_by(person))
}
