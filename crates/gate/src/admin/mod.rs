//! Changes to people, agents and tenants, for the inbox, the API and the command line alike.

mod agents;
mod clients;
mod grants;
mod pause;
mod people;
mod tenants;
mod resume;

use std::sync::Arc;

use visto_client as wire;
use visto_core::{
    Code, Refusal, Timestamp,
    authority::Caller,
    event::{Actor, ActorType},
    refusal::Flaws,
};
use visto_store::{Conflict, Entry, Store};

pub use self::{
    agents::{MAX_OVERLAP, parse_prefix},
    clients::ClientRequest,
    grants::{Doubt, Permissions, parse_scope},
    pause::read_cover,
};
use crate::{
    erase::Target,
    gate::Gate,
    journal::{EntryKind, recording, recording_at},
};

/// Whoever can run the commands has the database, and no name that the gate could verify.
pub const COMMAND_LINE: &str = "command line";
pub const JOURNAL_PAGE: usize = 100;
const MOST_ITEMS: usize = 1000;

/// Someone who was found to be an administrator, or the operator. Each change goes on record under their name.
pub struct Admin {
    gate: Arc<Gate>,
    actor: Actor,
    /// The operator has none.
    email: Option<String>,
    /// For what they may read. The operator, who has the database, is none.
    caller: Option<Caller>,
}

impl Gate {
    pub fn admin(self: &Arc<Self>, caller: &Caller) -> Result<Admin, Refusal> {
        match caller {
            Caller::Person(person) if person.admin => Ok(Admin {
                gate: self.clone(),
                actor: Actor::person(person),
                email: Some(person.name().into()),
                caller: Some(caller.clone()),
            }),
            _ => Err(Refusal::new(Code::Forbidden, "Only an administrator can do that.")),
        }
    }

    /// For the command line alone.
    pub fn operator(self: &Arc<Self>) -> Operator {
        Operator(Admin {
            gate: self.clone(),
            actor: Actor(ActorType::Gate, COMMAND_LINE.into()),
            email: None,
            caller: None,
        })
    }
}

/// An administrator who can also make credentials in other people's names.
pub struct Operator(Admin);

impl std::ops::Deref for Operator {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.0
    }
}

impl Admin {
    pub async fn journal(&self, before: Option<&str>) -> Result<Vec<wire::JournalEntry>, Refusal> {
        let entries = self.gate.store.journal(before, JOURNAL_PAGE).await?;
        let show = |(at, entry): (visto_core::Timestamp, Entry)| wire::JournalEntry {
            id: entry.id,
            kind: entry.kind,
            at: at.to_jiff(),
            actor: entry.by,
            subject: entry.subject_on_record.unwrap_or(entry.subject),
            details: entry.details,
        };
        Ok(entries.into_iter().map(show).collect())
    }

    /// It runs to its end even if the caller hangs up. Each request's history says who erased it.
    pub async fn erase(&self, target: Target) -> Result<wire::Erasure, Refusal> {
        let (gate, by) = (self.gate.clone(), self.actor.clone());
        self.gate.detach(async move { gate.erase(target, Some(&by)).await }).await
    }

    /// What [`Self::erase`] would come to.
    pub async fn count_erasable(&self, target: Target) -> Result<wire::Erasure, Refusal> {
        self.gate.erase(target, None).await
    }

    fn recording(&self, kind: EntryKind, subject: &str, details: Vec<String>) -> Store {
        self.guarded(recording(&self.gate, &self.actor.1, kind, subject, details))
    }

    /// By the database's clock, so that a simulation which pauses and resumes repeats exactly.
    fn recording_at(&self, now: Timestamp, kind: EntryKind, subject: &str, details: Vec<String>) -> Store {
        self.guarded(recording_at(&self.gate, now.to_jiff(), &self.actor.1, kind, subject, details))
    }

    fn guarded(&self, store: Store) -> Store {
        if let Some(email) = &self.email { store.while_admin(email) } else { store }
    }
}

/// Reads each item of a list, noting those that are bad and dropping repeats.
fn each<T: PartialEq>(
    field: &str,
    items: Option<Vec<String>>,
    flaws: &mut Flaws,
    read: impl Fn(&str) -> Result<T, String>,
) -> Vec<T> {
    let (items, mut all) = (items.unwrap_or_default(), Vec::new());
    if items.len() > MOST_ITEMS {
        flaws.add(field, format!("must have at most {MOST_ITEMS} items"));
        return all;
    }
    for (index, item) in items.iter().enumerate() {
        let item = flaws.note(&format!("{field}[{index}]"), read(item)).filter(|item| !all.contains(item));
        all.extend(item);
    }
    all
}

/// Turns a conflict into `refusal`.
fn or_else(refusal: Refusal) -> impl FnOnce(visto_store::Error) -> Refusal {
    |error| if error == visto_store::Error::Conflict(Conflict::Row) { refusal } else { Refusal::from(error) }
}
