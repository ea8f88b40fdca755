//! In whose name a person decides: their own, or that of someone for whom they stand in.
//!
//! An approval by a stand-in spends both people, so that one human, and one grant, counts once.

use crate::{
    authority::{Mandate, Person},
    decision::Decider,
    request::{Request, State},
};

/// A set of grants by which someone may decide a request.
#[derive(Debug, Clone, Copy)]
pub struct Seat<'p> {
    /// Whose grants they are.
    pub holder: &'p Person,
    pub mandate: Option<&'p Mandate>,
}

impl Seat<'_> {
    pub fn on_behalf_of(self) -> Option<Decider> {
        self.mandate.map(|mandate| Decider::person(&mandate.giver))
    }
}

impl Request {
    /// Their own comes first. A stand-in has no part in what had closed before their time.
    pub fn seats<'p>(&self, person: &'p Person) -> impl Iterator<Item = Seat<'p>> {
        let applies = |mandate: &&Mandate| {
            self.sealed().allow_delegation && self.closed_at.is_none_or(|closed| mandate.starts_at <= closed)
        };
        let lent = person.mandates.iter().filter(applies);
        let lent = lent.map(|mandate| Seat { holder: &mandate.giver, mandate: Some(mandate) });
        let all = std::iter::once(Seat { holder: person, mandate: None }).chain(lent);
        all.filter(|seat| !self.fills(seat.holder).is_empty())
    }

    /// Those of their seats that the ban on self-approval leaves them.
    pub(crate) fn unbarred_seats<'p>(&self, person: &'p Person) -> impl Iterator<Item = Seat<'p>> {
        self.seats(person).filter(move |seat| !self.sealed().bars(person) && !self.sealed().bars(seat.holder))
    }

    /// Whether it was requested on this person's behalf, or on that of whoever they would approve for.
    pub fn bars(&self, person: &Person) -> bool {
        self.sealed().bars(person) || (self.may_be_decided_by(person) && self.unbarred_seats(person).next().is_none())
    }

    /// Whether an approval that counts was given by this person, or in their place.
    pub fn has_counted(&self, person: &Person) -> bool {
        self.approvals().any(|given| given.by.is(person) || given.on_behalf_of.iter().any(|giver| giver.is(person)))
    }

    /// Whether it is pending, and this person could approve it, but not in the step that it waits for.
    pub fn is_out_of_turn(&self, person: &Person) -> bool {
        let is_in_turn = |seat: Seat<'_>| !self.fills_in_turn(seat.holder).is_empty();
        self.state == State::Pending
            && self.has_steps()
            && self.unbarred_seats(person).next().is_some()
            && !self.unbarred_seats(person).any(is_in_turn)
    }

    /// The seat in which this person's approval would count now. One that adds an approval comes first.
    pub fn seat_to_approve<'p>(&self, person: &'p Person) -> Option<Seat<'p>> {
        let is_free = |seat: &Seat<'_>| !self.has_counted(person) && !self.has_counted(seat.holder);
        let free = self.unbarred_seats(person).filter(is_free);
        let seats: Vec<_> = free.filter(|seat| !self.fills_in_turn(seat.holder).is_empty()).collect();
        let adds = |seat: &&Seat<'_>| self.given_with(&[&self.fills_in_turn(seat.holder)]) > self.approvals_given();
        seats.iter().find(|seat| seats.len() > 1 && adds(seat)).or(seats.first()).copied()
    }

    /// How many approvals would count if this person approved now.
    pub fn given_with_approval_of(&self, person: &Person) -> u32 {
        let fills = self.seat_to_approve(person).map(|seat| self.fills_in_turn(seat.holder));
        self.given_with(&[&fills.unwrap_or_default()])
    }
}
