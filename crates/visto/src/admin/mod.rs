//! Changes to people, agents and tokens, for the inbox and the API alike. Each commits with the record of who made it.

mod agents;
mod people;
pub mod tokens;

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Caller, Person},
    event::{Actor, ActorType},
    refusal::Flaws,
    words,
};
use visto_store::{Entry, Store};

pub use self::agents::{MAX_OVERLAP, parse_prefix, reach, remove_agent, rotate_agent};
use crate::{
    gate::{Gate, Target, refuse},
    server::App,
};

/// Whoever can run the commands has the database, and no name that the gate could verify.
pub const COMMAND_LINE: &str = "command line";
/// How often a change to a person is tried while others are changing them too.
pub const ROUNDS: usize = 20;
pub const JOURNAL_PAGE: usize = 100;
const MOST_ITEMS: usize = 1000;

words! {
    pub enum Deed {
        PersonAdded = "person_added",
        PersonInvited = "person_invited",
        PersonChanged = "person_changed",
        PersonRemoved = "person_removed",
        LinkMade = "link_made",
        AccountConnected = "account_connected",
        AccountDisconnected = "account_disconnected",
        AgentAdded = "agent_added",
        AgentRotated = "agent_rotated",
        AgentRemoved = "agent_removed",
        TokenAdded = "token_added",
        TokenRevoked = "token_revoked",
    }
}

/// The store, for one write that goes on record.
pub fn recording(gate: &Gate, by: &str, deed: Deed, subject: &str, details: Vec<String>) -> Store {
    // The clock leads, so that entries of one millisecond keep their order.
    let id = format!("chg_{:016x}{:016x}", jiff::Timestamp::now().as_microsecond(), rand::random::<u64>());
    gate.store.recording(&Entry { id, by: by.into(), deed: deed.to_string(), subject: subject.into(), details })
}

pub fn holdings(person: &Person) -> Vec<String> {
    difference(&Person::listed(String::new(), Vec::new()), person)
}

/// What was given, as `+grant`, and taken, as `-grant`.
pub fn difference(old: &Person, new: &Person) -> Vec<String> {
    let only_in = |one: &Person, other: &Person, sign: char| {
        let grants =
            one.grants.iter().filter(|grant| !other.grants.contains(grant)).map(|grant| format!("{sign}{grant}"));
        let slack =
            one.slack.iter().filter(|_| one.slack != other.slack).map(|account| format!("{sign}slack:{account}"));
        grants.chain(slack).chain((one.admin && !other.admin).then(|| format!("{sign}admin"))).collect::<Vec<_>>()
    };
    [only_in(new, old, '+'), only_in(old, new, '-')].concat()
}

/// A caller who was found to be an administrator.
pub struct Admin {
    app: App,
    name: String,
}

impl Admin {
    pub fn new(app: &App, caller: &Caller) -> Result<Self, Refusal> {
        match caller {
            Caller::Person(person) if person.admin => Ok(Self { app: app.clone(), name: person.name().into() }),
            _ => Err(Refusal::new(Code::Forbidden, "Only an administrator can do that.")),
        }
    }

    pub async fn journal(&self, before: Option<&str>) -> Result<Vec<wire::JournalEntry>, Refusal> {
        let entries = self.app.gate.store.journal(before, JOURNAL_PAGE).await.map_err(refuse)?;
        let show = |(at, Entry { id, by, deed, subject, details }): (visto_core::Timestamp, _)| wire::JournalEntry {
            id,
            kind: deed,
            at: at.to_jiff(),
            actor: by,
            subject,
            details,
        };
        Ok(entries.into_iter().map(show).collect())
    }

    /// It runs to its end even if the caller hangs up. Each request's history says who erased it.
    pub async fn erase(&self, target: Target) -> Result<wire::Erasure, Refusal> {
        let (gate, by) = (self.app.gate.clone(), Actor(ActorType::Person, self.name.clone()));
        self.app.gate.detach(async move { gate.erase(target, Some(&by)).await }).await
    }

    fn recording(&self, deed: Deed, subject: &str, details: Vec<String>) -> Store {
        recording(&self.app.gate, &self.name, deed, subject, details)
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
    |error| if matches!(error, visto_store::Error::Conflict(_)) { refusal } else { refuse(error) }
}
