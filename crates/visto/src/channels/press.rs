//! A press of a card's button, on any service. It becomes an ordinary decision, and meets the one check that all do.

use std::sync::Arc;

use visto_core::{
    Code, Refusal,
    authority::{Caller, Person, PersonId},
    id::RequestId,
    lifecycle::{Ability, Call, Decide, MAX_COMMENT, abilities},
    request::{Request, State, Verdict, Via},
    secret::{Secret, equal_in_constant_time},
    words,
};

use crate::{
    gate::{Gate, Snapshot},
    language::Language,
};

words! {
    pub enum Button {
        Approve = "approve",
        Reject = "reject",
        RequestChanges = "request_changes",
        Undo = "undo",
    }
}

impl Button {
    pub fn label(self, language: Language) -> String {
        language.say(&self.as_str().replace('_', "-"), &[])
    }

    fn verdict(self) -> Verdict {
        match self {
            Self::Approve => Verdict::Approve,
            Self::Reject | Self::Undo => Verdict::Reject,
            Self::RequestChanges => Verdict::RequestChanges,
        }
    }
}

/// What a button carries: a request, a revision, and a keyed hash of that revision's digest and of whether the card
/// showed all of it. It grants nothing, but keeps a made-up press from approving what was never shown.
pub struct Ticket {
    pub revision: u32,
    pub is_whole: bool,
    digest: String,
}

impl Ticket {
    /// At most 53 bytes, since Telegram allows a button 64.
    pub fn write(secret: &Secret, request: &Request, is_whole: bool) -> String {
        let id = request.id.as_str().trim_start_matches("req_");
        format!("{id}.{}.{}", request.sealed().revision, Self::seal(secret, request.digest(), is_whole))
    }

    fn seal(secret: &Secret, digest: &str, is_whole: bool) -> String {
        secret.short_hash("ticket", &[digest.as_bytes(), &[is_whole.into()]])[..16].into()
    }

    pub async fn read(gate: &Gate, text: &str) -> Result<(Self, Snapshot), Refusal> {
        let parts = text.split_once('.').and_then(|(id, rest)| {
            let (revision, seal) = rest.split_once('.')?;
            Some((RequestId::parse(&format!("req_{id}"))?, revision.parse::<usize>().ok()?.checked_sub(1)?, seal))
        });
        let (id, index, seal) = parts.ok_or_else(Refusal::no_such_request)?;
        let snapshot = gate.current(&id).await?;
        let digest = &snapshot.request.revisions.get(index).ok_or_else(Refusal::no_such_request)?.digest;
        let is_sealed =
            |is_whole: &bool| equal_in_constant_time(seal, Self::seal(gate.store.secret(), digest, *is_whole));
        let is_whole = [true, false].into_iter().find(is_sealed).ok_or_else(Refusal::no_such_request)?;
        Ok((Self { revision: index as u32 + 1, is_whole, digest: digest.clone() }, snapshot))
    }
}

/// Whose account the service vouches for.
pub enum Presser {
    Known(Person),
    /// With the key of the message that tells them why they are not known.
    Stranger {
        account: String,
        why: &'static str,
    },
}

pub struct Press<'a> {
    pub via: Via,
    pub language: Language,
    pub presser: Presser,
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
        let refused = |key: &str| Pressed::Refused(self.language.say(key, &[("n", MAX_COMMENT.into())]));
        let (ticket, Snapshot { request, now, .. }) = match Ticket::read(gate, self.ticket).await {
            Ok(read) => read,
            Err(refusal) => {
                return refused(if refusal.code == Code::NotFound { "press-unknown" } else { "press-failed" });
            }
        };
        if self.button == Button::Approve && !ticket.is_whole {
            return refused("press-not-whole");
        }
        // A stranger holds no grants, so the core refuses them and keeps the record of it.
        let (person, why) = match &self.presser {
            Presser::Known(person) => (person.clone(), "press-forbidden"),
            Presser::Stranger { account, why } => {
                let id = PersonId::Subject { issuer: self.via.to_string(), subject: format!("{}:{account}", self.via) };
                (Person { id, email: None, ..Person::listed(String::new(), Vec::new()) }, *why)
            }
        };
        let (may_decide, is_current) = (request.may_be_decided_by(&person), ticket.digest == request.digest());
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
        let decide = Decide { verdict, digest: ticket.digest, comment, content: None, via: self.via, attempt: None };
        match gate.call(caller, request.id.clone(), Call::Decide(decide)).await {
            Ok(decided) if !decided.repeat => Pressed::Decided,
            Ok(_) if !is_current => refused("press-stale"),
            Ok(decided) => self.with_state("press-repeat", decided.request.state),
            Err(refusal) => match (refusal.code, refusal.state) {
                (Code::Forbidden, _) if may_decide => refused("standing-own"),
                (Code::Forbidden | Code::NotFound, _) => refused(why),
                (Code::Expired, Some(State::Pending)) => refused("standing-too-late"),
                (Code::StaleDigest, _) => refused("press-stale"),
                (Code::Expired | Code::WrongState, Some(state)) => too_late(state),
                (Code::Invalid, _) => refused("press-comment"),
                _ => refused("press-failed"),
            },
        }
    }

    fn with_state(&self, key: &str, state: State) -> Pressed {
        let state = self.language.say(&format!("state-{state}"), &[]);
        Pressed::Refused(self.language.say(key, &[("x", state.into())]))
    }
}
