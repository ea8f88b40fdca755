//! The promises of steps, stand-ins and standing approvals, worked out from `visto.toml`.

use visto_core::{
    Period, Timestamp,
    authority::{Delegation, Person, PersonId},
    id::DelegationId,
    request::{Decision, Request, Verdict, Via},
};
use visto_store::Store;

pub const STAND_IN: &str = "deputy@example.com";
/// They stand in for part of the faulty time.
const MANDATE: Period = Period::seconds(25);
const MOST_COVERED: usize = 2;

pub async fn name_stand_in(store: &Store, giver: &Person) {
    let starts_at = store.now().await.unwrap();
    let delegation = Delegation {
        id: DelegationId::new(1),
        stand_in: PersonId::Email(STAND_IN.into()),
        starts_at,
        ends_at: starts_at + MANDATE,
        grants: giver.grants.clone(),
        is_unconfined: true,
    };
    store.add_person(&Person::listed(STAND_IN.into(), Vec::new())).await.unwrap();
    store.replace_delegations(giver, &Person { delegations: vec![delegation], ..giver.clone() }).await.unwrap();
}

pub fn is_let_through(request: &Request) -> bool {
    request.approvals().any(|given| given.via == Via::Standing)
}

/// What is known as a request commits with a new approval.
pub struct Scene<'a> {
    pub request: &'a Request,
    pub decision: &'a Decision,
    pub now: Timestamp,
    /// When the stand-in was named.
    pub start: Timestamp,
    /// All requests, as last committed.
    pub all: Vec<&'a Request>,
}

impl Scene<'_> {
    /// What this approval shows to have been reached, and whether it keeps the promise about that.
    pub fn judge(&self) -> Option<(&'static str, bool, &'static str)> {
        let Self { request, decision, now, .. } = *self;
        if decision.verdict != Verdict::Approve {
            None
        } else if decision.via == Via::Standing {
            Some(("let through", self.is_covered() == Some(true), "a standing approval covers only what it says"))
        } else if decision.by.name() == STAND_IN {
            let is_named =
                request.action == "contract" && now < self.start + MANDATE && decision.on_behalf_of.is_some();
            Some(("approved by a stand-in", is_named, "a stand-in decides only what and when they may"))
        } else if decision.by.name() == "finance@example.com" {
            Some(("approved in steps", request.approvals().count() == 2, "finance approves only after sales"))
        } else {
            None
        }
    }

    fn is_covered(&self) -> Option<bool> {
        let (id, _) = self.decision.standing.as_ref()?;
        let origin = self.all.iter().find(|origin| origin.id == id.request)?;
        let standing = origin.standing.as_deref()?;
        let decisions = self.all.iter().flat_map(|request| &request.decisions);
        let count = decisions.filter(|made| made.standing.as_ref().is_some_and(|(other, _)| other == id)).count();
        let amount = |request: &Request| request.sealed().content.get("amount").cloned();
        // The agent may have revised the origin since, before it went out.
        let is_alike = origin.sealed().revision != id.revision || amount(origin) == amount(self.request);
        let is_in_force = standing.ended_at.is_none() && self.now < standing.until && count <= MOST_COVERED;
        let is_theirs = standing.by == self.decision.by && origin.agent == self.request.agent;
        Some(is_alike && is_in_force && is_theirs && self.request.action == "restart")
    }
}
