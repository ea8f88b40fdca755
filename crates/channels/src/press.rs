//! A press of a card's button, on any service. It becomes an ordinary decision, and meets the one check that all do.

use std::sync::Arc;

use visto_core::{
    Code, Refusal,
    authority::{Caller, Person, PersonId},
    lifecycle::{Ability, Decide, MAX_COMMENT, abilities},
    request::{State, Verdict, Via},
    standing::Wish,
};
use visto_gate::{Decided, DecisionEffect, Gate, Snapshot, capacity};

use crate::{
    channel::{Channel, Presser},
    cover::NEXT_HOUR,
    notice::Button,
    ticket::Ticket,
};

pub struct Press<'a> {
    pub channel: &'a Channel,
    /// The service must vouch that this account pressed.
    pub account: &'a str,
    pub button: Button,
    pub ticket: &'a str,
    pub comment: Option<String>,
}

pub enum Pressed {
    /// The decision is stored. The card follows through the outbox.
    Decided,
    /// They may ask for changes, once they have said which.
    NeedsComment,
    /// Nothing changed, and this tells them why.
    Refused(String),
}

impl Press<'_> {
    pub async fn carry_out(self, gate: &Arc<Gate>) -> Pressed {
        let refused = |key: &str| Pressed::Refused(self.channel.language.say(key, &[("n", MAX_COMMENT.into())]));
        let presser = match self.channel.service.identify(gate, self.account).await {
            Ok(presser) if self.channel.tenant.is_none() => presser,
            // One answer for all strangers, so that a tenant cannot tell whom the gate knows from elsewhere.
            Ok(Presser::Known(person)) if let Some(member) = self.channel.knows(person.clone()) => {
                Presser::Known(member)
            }
            Ok(_) => Presser::Stranger("press-not-member"),
            Err(fault) => {
                tracing::warn!(
                    channel = self.channel.name(),
                    "a button press was not accepted: {}",
                    self.channel.describe(&fault)
                );
                return refused("press-failed");
            }
        };
        if let Presser::Known(person) = &presser {
            capacity::identify_person(person);
        }
        let (ticket, Snapshot { request, now, .. }) = match Ticket::read(gate, self.channel, self.ticket).await {
            Ok(read) => read,
            Err(refusal) => {
                return refused(if refusal.code == Code::NotFound { "press-unknown" } else { "press-failed" });
            }
        };
        if self.button.verdict() == Verdict::Approve && !ticket.is_whole {
            return refused("press-not-whole");
        }
        // A stranger holds no grants, so the core refuses them and keeps the record of it.
        let service = self.channel.kind.name;
        let (person, why) = match presser {
            Presser::Known(person) if request.may_be_decided_by(&person.if_confirmed()) => {
                (person, "press-unconfirmed")
            }
            Presser::Known(person) => (person, "press-forbidden"),
            Presser::Stranger(why) => {
                let id = PersonId::Subject { issuer: service.into(), subject: format!("{service}:{}", self.account) };
                (Person { id, email: None, ..Person::listed(String::new(), Vec::new()) }, why)
            }
        };
        let (may_decide, is_current) = (request.may_be_decided_by(&person), ticket.digest == request.digest());
        let is_requester = request.sealed().bars(&person);
        let caller = Caller::Person(person);
        let too_late = |state: State| match state {
            State::Expired => refused("press-expired"),
            _ if !is_current => refused("press-stale"),
            state => self.with_state("press-moved-on", state),
        };
        if self.button == Button::RequestChanges && self.comment.is_none() && may_decide {
            let is_open = is_current && abilities(&request, &caller, now).contains(&Ability::RequestChanges);
            return if is_open { Pressed::NeedsComment } else { too_late(request.state) };
        }

        let (verdict, comment) = (self.button.verdict(), self.comment.clone());
        let standing = (self.button == Button::ApproveStanding).then_some(Wish { period: NEXT_HOUR, max: None });
        let decide =
            Decide { verdict, digest: ticket.digest, comment, content: None, standing, via: Via::Chat(service.into()) };
        match gate.decide(caller, request.id.clone(), decide).await {
            Ok(Decided { effect: DecisionEffect::New, .. }) => Pressed::Decided,
            Ok(Decided { effect: DecisionEffect::Repeat, snapshot }) => {
                self.with_state("press-repeat", snapshot.request.state)
            }
            Ok(_) => refused("press-stale"),
            Err(refusal) if refusal == Refusal::out_of_turn() => refused("press-out-of-turn"),
            Err(refusal) if refusal == Refusal::passkey_needed() => refused("press-passkey"),
            Err(refusal) => match (refusal.code, refusal.state) {
                (Code::Forbidden, _) if may_decide && !is_requester => refused("standing-givers-own"),
                (Code::Forbidden, _) if may_decide => refused("standing-own"),
                (Code::Forbidden | Code::NotFound, _) => refused(why),
                (Code::Expired, Some(State::Pending)) => refused("standing-too-late"),
                (Code::StaleDigest, _) => refused("press-stale"),
                (Code::Expired | Code::WrongState, Some(state)) => too_late(state),
                (Code::Invalid, _) if standing.is_some() => refused("press-no-standing"),
                (Code::Invalid, _) => refused("press-comment"),
                _ => refused("press-failed"),
            },
        }
    }

    fn with_state(&self, key: &str, state: State) -> Pressed {
        let state = self.channel.language.say(&format!("state-{state}"), &[]);
        Pressed::Refused(self.channel.language.say(key, &[("x", state.into())]))
    }
}
