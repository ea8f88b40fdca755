//! Changes to people, agents and tenants, for the inbox, the API and the command line alike.
//!
//! A [`Manager`] does what its remit allows. What is for the whole installation's administrators is on [`Admin`].

mod agents;
mod approved;
mod asking;
mod clients;
mod entries;
mod grants;
mod invitations;
mod keys;
mod operator;
mod passkeys;
mod pause;
mod people;
mod resume;
mod tenant_patch;
mod tenants;
mod widening;

use std::sync::Arc;

use visto_client as wire;
use visto_core::{
    Code, Refusal, Timestamp,
    authority::{Caller, Scope},
    event::{Actor, ActorType},
    pause::Cover,
    refusal::Flaws,
    remit::Remit,
};
use visto_store::{Conflict, Entry, Store};

pub use self::{
    agents::{MAX_OVERLAP, parse_prefix},
    approved::Collected,
    asking::Asked,
    clients::ClientRequest,
    entries::JOURNAL_PAGE,
    grants::{Doubt, Permissions, parse_scope},
    invitations::{Invited, Way},
    keys::ManagementKey,
    pause::read_cover,
};
use crate::{
    erase::Target,
    gate::Gate,
    journal::{EntryKind, entry},
};

/// Whoever can run the commands has the database, and no name that the gate could verify.
pub const COMMAND_LINE: &str = "command line";
const MOST_ITEMS: usize = 1000;

/// Whoever was found to administer something. Each change goes on record under their name.
#[derive(Clone)]
pub struct Manager {
    gate: Arc<Gate>,
    actor: Actor,
    holder: Holder,
    remit: Remit,
    /// For what they may read. The operator, who has the database, is none.
    caller: Option<Caller>,
    /// In which what they ask of a second administrator is worded.
    language: &'static str,
    /// Set while they do what a second administrator has approved.
    approval: Option<Approval>,
}

/// It is good for one write.
#[derive(Clone)]
struct Approval {
    mark: String,
    /// For the journal.
    details: Vec<String>,
}

#[derive(Clone)]
enum Holder {
    Operator,
    /// By the name under which they are listed.
    Person(String),
    /// By its selector.
    Key(String),
}

/// Someone who was found to be an administrator of the whole installation, or the operator.
pub struct Admin(Manager);

/// An administrator who can also make credentials in other people's names.
pub struct Operator(Admin);

impl std::ops::Deref for Admin {
    type Target = Manager;

    fn deref(&self) -> &Manager {
        &self.0
    }
}

impl std::ops::Deref for Operator {
    type Target = Admin;

    fn deref(&self) -> &Admin {
        &self.0
    }
}

fn admins_only() -> Refusal {
    Refusal::new(Code::Forbidden, "Only an administrator can do that.")
}

impl Gate {
    /// For an administrator of the installation, or of a tenant.
    pub fn manager(self: &Arc<Self>, caller: &Caller) -> Result<Manager, Refusal> {
        let Caller::Person(person) = caller else { return Err(admins_only()) };
        let (actor, remit) = (Actor::person(person), Remit::of(person).ok_or_else(admins_only)?);
        Ok(Manager::new(self, actor, Holder::Person(person.name().into()), remit, Some(caller.clone())))
    }

    pub fn admin(self: &Arc<Self>, caller: &Caller) -> Result<Admin, Refusal> {
        self.manager(caller)?.admin()
    }

    /// For the command line alone.
    pub fn operator(self: &Arc<Self>) -> Operator {
        let actor = Actor(ActorType::Gate, COMMAND_LINE.into());
        Operator(Admin(Manager::new(self, actor, Holder::Operator, Remit::Installation, None)))
    }
}

impl Manager {
    fn new(gate: &Arc<Gate>, actor: Actor, holder: Holder, remit: Remit, caller: Option<Caller>) -> Self {
        Self { gate: gate.clone(), actor, holder, remit, caller, language: "en", approval: None }
    }

    pub fn speaking(self, language: &'static str) -> Self {
        Self { language, ..self }
    }

    /// Whether what they give needs a second administrator first. The operator, who holds the key, needs nobody.
    fn waits(&self) -> bool {
        self.approval.is_none()
            && !matches!(self.holder, Holder::Operator)
            && self.gate.catalog().admin_desk().takes_two()
    }

    pub fn remit(&self) -> &Remit {
        &self.remit
    }

    /// Neither a management key nor a tenant's administrator is one.
    pub fn admin(&self) -> Result<Admin, Refusal> {
        (self.remit == Remit::Installation).then(|| Admin(self.clone())).ok_or_else(admins_only)
    }

    fn is(&self, name: &str) -> bool {
        matches!(&self.holder, Holder::Person(own) if own == name)
    }

    fn recording(&self, kind: EntryKind, subject: &str, details: Vec<String>) -> Store {
        self.recording_in(Vec::new(), kind, subject, details)
    }

    /// For a change that the administrators of these scopes are to find in the journal.
    fn recording_in(&self, scopes: Vec<Scope>, kind: EntryKind, subject: &str, details: Vec<String>) -> Store {
        let entry = entry(&self.gate, jiff::Timestamp::now(), &self.actor.1, kind, subject, details);
        self.guarded(&Entry { scopes, ..entry })
    }

    /// By the database's clock, so that a simulation which pauses and resumes repeats exactly.
    fn recording_at(&self, now: Timestamp, kind: EntryKind, cover: &Cover, details: Vec<String>) -> Store {
        let entry = entry(&self.gate, now.to_jiff(), &self.actor.1, kind, &cover.to_string(), details);
        self.guarded(&Entry { scopes: Vec::from_iter(cover.scope.clone()), ..entry })
    }

    /// The write fails if the holder's role has ended meanwhile.
    fn guarded(&self, entry: &Entry) -> Store {
        let mut entry = entry.clone();
        entry.details.extend(self.approval.iter().flat_map(|approval| approval.details.clone()));
        let store = self.gate.store.recording(&entry);
        let store = match (&self.holder, self.remit.tenants()) {
            (Holder::Operator, _) => store,
            (Holder::Person(name), None) => store.while_admin(name),
            (Holder::Person(name), Some(tenants)) => store.while_admin_of(name, tenants),
            (Holder::Key(selector), _) => store.while_key_lasts(selector),
        };
        self.approval.iter().fold(store, |store, approval| store.spending(&approval.mark))
    }
}

impl Admin {
    /// It runs to its end even if the caller hangs up. Each request's history says who erased it.
    pub async fn erase(&self, target: Target) -> Result<wire::Erasure, Refusal> {
        let (gate, by) = (self.gate.clone(), self.actor.clone());
        self.gate.detach(async move { gate.erase(target, Some(&by)).await }).await
    }

    /// What [`Self::erase`] would come to.
    pub async fn count_erasable(&self, target: Target) -> Result<wire::Erasure, Refusal> {
        self.gate.erase(target, None).await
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
