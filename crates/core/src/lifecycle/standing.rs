//! Gives, uses and ends standing approvals.
//!
//! One counts only for a revision that a single approval decides, so it never takes the place of a `require` rule, a
//! quorum or a request's own permission. Rules have had their say by then.

use super::{Transition, revise::why_a_person_must_approve};
use crate::{
    Code, Period, Refusal,
    authority::{Caller, Person},
    event::Actor,
    id::StandingId,
    refusal::Flaws,
    request::{Decider, Decision, Request, State, Verdict, Via},
    revision::Sealed,
    secret::Vintage,
    standing::{ENDED, End, GIVEN, Standing, Wish},
};

/// A standing approval that may cover the revision at hand.
#[derive(Debug, Clone)]
pub struct Candidate {
    /// The request whose approval gave it.
    pub origin: Request,
    pub used: u32,
    /// Its giver, with the grants that they hold now.
    pub person: Person,
}

pub fn no_such_standing() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such standing approval, or you may not see it.")
}

/// Whether this person could have a standing approval in the request's scope revoked, whoever gave it.
pub fn oversees(person: &Person, request: &Request) -> bool {
    person.admin || person.admin_of.iter().any(|tenant| tenant.covers(request.scope.as_ref()))
}

/// Why this person can give none with their approval of this revision.
pub(super) fn obstacle(request: &Request, sealed: &Sealed, person: &Person) -> Option<&'static str> {
    let holds = |permission: &String| person.holds(permission, request.scope.as_ref());
    if sealed.needs_passkey() {
        Some("cannot come with an approval that needs a passkey, which covers one request")
    } else if sealed.standing.is_none() {
        Some("is only for an action that allows it, and a request that needs one approval and no permission of its own")
    } else if person.id.listed().is_none() {
        Some("is only for people who have been added to Visto, because it must be able to check their grants later")
    } else if !sealed.needs.iter().flat_map(|need| &need.permissions).all(holds) {
        Some("needs a grant of your own. A stand-in approves one request at a time")
    } else {
        None
    }
}

impl Transition<'_> {
    /// `sealed` is the revision that is about to be approved.
    pub(super) fn check_wish(&self, sealed: &Sealed, person: &Person, wish: Wish) -> Result<(), Refusal> {
        if let Some(problem) = obstacle(&self.request, sealed, person) {
            return Err(Refusal::invalid("standing", problem));
        }
        let today = self.context.action.and_then(|action| action.standing.as_ref());
        let Some((terms, today)) = sealed.standing.as_ref().zip(today).filter(|(then, now)| then.same == now.same)
        else {
            return Err(Refusal::invalid("standing", "is no longer allowed on these terms. Approve without it"));
        };
        let (longest, most, mut flaws) = (terms.max_for.min(today.max_for), terms.max.min(today.max), Flaws::default());
        if !(Period::seconds(1)..=longest).contains(&wish.period) {
            flaws.add("standing.for", format!("must be from 1 to {} seconds", longest.0 / 1000));
        }
        if wish.max.is_some_and(|max| !(1..=most).contains(&max)) {
            flaws.add("standing.max", format!("must be from 1 to {most}"));
        }
        flaws.check()
    }

    /// A repeated approval must not seem to give a standing one that the first did not.
    pub(super) fn check_wish_repeats(&self, person: &Person, digest: &str, wish: Wish) -> Result<(), Refusal> {
        let is_it = |given: &Standing| {
            let is_alike = given.until - given.given_at == wish.period && wish.max.is_none_or(|max| max == given.max);
            is_alike && given.by.is(person)
        };
        if self.request.standing.as_deref().is_some_and(is_it) {
            return Ok(());
        }
        self.expect(Some(digest), true, "")?;
        let detail =
            "You have approved this before, without this `standing`. That stands, and nothing more is covered.";
        Err(Refusal::new(Code::WrongState, detail))
    }

    /// Follows the person's approval, with a wish that has been checked.
    pub(super) fn give_standing(&mut self, person: &Person, wish: Wish) {
        self.end_standing(End::Replaced, Actor::gate());
        let (request, sealed, now) = (&self.request, self.request.sealed(), self.now());
        let Some(terms) = &sealed.standing else { return };
        let standing = Standing {
            by: Decider::person(person),
            revision: sealed.revision,
            key: terms.key(
                &request.action,
                &request.agent,
                request.scope.as_ref(),
                &sealed.content,
                self.context.secret,
            ),
            same: terms.same.clone(),
            destination: sealed.destination.as_ref().map(|pin| pin.fingerprint.clone()),
            given_at: now,
            until: now + wish.period,
            max: wish.max.unwrap_or(terms.max),
            ended_at: None,
            restored_from: None,
        };
        let id = StandingId { request: request.id.clone(), revision: sealed.revision };
        let event = self.record(GIVEN, Actor::person(person)).fact("standing", id.to_string());
        event.fact("until", standing.until.to_string()).fact("max", standing.max).fact("same", standing.same.clone());
        self.request.standing = Some(Box::new(standing));
    }

    /// Follows the sealing of an agent's revision.
    pub(super) fn use_standing(&mut self) {
        let (request, sealed, now) = (&self.request, self.request.sealed(), self.now());
        let Some(terms) = sealed.standing.as_ref().filter(|_| request.state == State::Pending) else { return };
        if why_a_person_must_approve(request).is_some() || request.restored_from.is_some() || !sealed.undo_fits(now) {
            return;
        }
        let key =
            terms.key(&request.action, &request.agent, request.scope.as_ref(), &sealed.content, self.context.secret);
        let destination = sealed.destination.as_ref().map(|pin| &pin.fingerprint);
        let covering = self.context.standing.iter().find_map(|candidate| {
            let (Candidate { origin, used, person }, standing) = (candidate, candidate.origin.standing.as_deref()?);
            let is_alike =
                standing.key == key && standing.destination.as_ref() == destination && origin.tenant == request.tenant;
            let is_later = origin.id != request.id && standing.given_at <= request.created_at;
            let may_approve = standing.by.is(person) && !request.fills(person).is_empty() && !sealed.bars(person);
            let is_in_force = standing.is_in_force(terms, *used, now) && origin.vintage != Vintage::Leaked;
            (is_alike && is_later && may_approve && is_in_force).then_some((candidate, standing))
        });
        let Some((Candidate { origin, used, person }, standing)) = covering else { return };
        let id = StandingId { request: origin.id.clone(), revision: standing.revision };
        let (digest, (until, _)) = (request.digest().to_owned(), standing.limits(terms));
        let decision = Decision {
            by: Decider::person(person),
            verdict: Verdict::Approve,
            revision: sealed.revision,
            comment: None,
            via: Via::Standing,
            at: now,
            fills: request.fills(person),
            on_behalf_of: None,
            standing: Some((id.clone(), used + 1)),
            passkey: None,
        };
        self.commit_before(until);
        let event = self.record("approved", Actor::person(person));
        event.fact("digest", digest).fact("via", Via::Standing.as_str()).fact("standing", id.to_string());
        self.request.decisions.push(decision);
        self.become_approved(None);
    }

    pub(super) fn revoke_standing(&mut self, caller: &Caller, revision: u32) -> Result<(), Refusal> {
        let standing = self.request.standing.as_deref().filter(|standing| standing.revision == revision);
        let (Caller::Person(person), Some(standing)) = (caller, standing) else { return Err(no_such_standing()) };
        if standing.by.is(person) || oversees(person, &self.request) {
            self.end_standing(End::Revoked, Actor::person(person));
            Ok(())
        } else if self.request.may_be_seen_by(caller) {
            Err(Refusal::new(Code::Forbidden, "Only the person who gave it, or an administrator, can revoke it."))
        } else {
            Err(no_such_standing())
        }
    }

    /// Ends it for good if its giver has lost the grant, so that a grant which comes back does not revive it.
    pub(super) fn recheck_standing(&mut self) {
        let held = self.request.standing.as_ref().and_then(|standing| self.fills_now(&standing.by, None, None));
        if held.is_some_and(|(_, fills)| !fills.contains(&0)) {
            self.end_standing(End::GrantLost, Actor::gate());
        }
    }

    pub(super) fn end_standing(&mut self, end: End, actor: Actor) {
        let now = self.now();
        let Some(standing) = self.request.standing.as_mut().filter(|one| one.ended_at.is_none() && now < one.until)
        else {
            return;
        };
        standing.ended_at = Some(now);
        let id = StandingId { revision: standing.revision, request: self.request.id.clone() };
        self.record(ENDED, actor).fact("standing", id.to_string()).fact("end", end.as_str());
    }
}
