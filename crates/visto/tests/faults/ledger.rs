//! The books of a run: what people meant, what the gate acknowledged, and what arrived.
//!
//! A request takes a few dozen bytes here, and nothing else in the run grows with its size.

use std::{
    collections::BTreeMap,
    hash::{DefaultHasher, Hash, Hasher},
};

use visto_client::Request;

use crate::plan::{HELD, Kind, Plan};

const FAULTS_SHOWN: usize = 30;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Breach {
    Lost,
    Doubled,
    Unapproved,
    Other,
}

/// How far a request has come.
#[derive(Debug, Default, Clone, Copy, PartialEq)]
pub struct Stage {
    pub revision: u8,
    pub decisions: u8,
}

#[derive(Debug, Default, Clone)]
pub struct Entry {
    /// The hash of the id that was acknowledged, or 0.
    pub id: u64,
    /// The last that was acknowledged.
    pub told: Stage,
    /// The same, without what a restore may forget.
    pub kept: Stage,
    /// All calls of its plan were acknowledged, and no restore may forget any.
    pub is_whole: bool,
    /// Set before the call that gives its last approval.
    pub is_approved: bool,
    pub has_record_changed: bool,
    /// The pause that was in force when it was approved, or 0.
    pause: u32,
    pub arrivals: u32,
    /// The hash of the idempotency key under which it first arrived.
    pub key: u64,
    pub is_listed: bool,
}

/// From the answer to the call that paused, until the first call that resumes.
#[derive(Clone, Copy)]
pub struct Pause {
    pub number: u32,
    /// Absent if it covers everything.
    pub tenant: Option<usize>,
    /// Approvals that were given and acknowledged under it.
    pub held: usize,
}

pub struct Ledger {
    pub kinds: Vec<Kind>,
    /// By number.
    pub entries: Vec<Entry>,
    /// Cycles that ended, apart from those that a restore may forget.
    pub done: usize,
    /// The same, with those.
    pub cycles: usize,
    pub arrivals: usize,
    /// From the start of the backup until it has been restored.
    pub is_forgetful: bool,
    pub pause: Option<Pause>,
    /// The latest pause of which a held request, whose approval no restore may forget, has arrived.
    pub released: u32,
    pub breaches: BTreeMap<Breach, usize>,
    /// The first of them.
    pub shown: Vec<String>,
}

pub fn hash(text: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    text.hash(&mut hasher);
    hasher.finish()
}

impl Stage {
    pub fn of(request: &Request) -> Self {
        Self { revision: request.revision as u8, decisions: request.decisions.len() as u8 }
    }

    pub fn includes(self, other: Self) -> bool {
        self.revision >= other.revision && self.decisions >= other.decisions
    }
}

impl Ledger {
    pub fn new(kinds: &[Kind]) -> Self {
        Self {
            kinds: kinds.into(),
            entries: vec![Entry::default(); HELD + 1],
            done: 0,
            cycles: 0,
            arrivals: 0,
            is_forgetful: false,
            pause: None,
            released: 0,
            breaches: BTreeMap::new(),
            shown: Vec::new(),
        }
    }

    pub fn plan(&self, number: usize) -> Plan {
        Plan::of(number, &self.kinds)
    }

    pub fn begin(&mut self) -> Plan {
        self.entries.push(Entry::default());
        self.plan(self.entries.len() - 1)
    }

    /// The plan of a request that has been begun.
    pub fn find(&self, name: &str) -> Option<Plan> {
        Plan::number_in(name).filter(|number| *number < self.entries.len()).map(|number| self.plan(number))
    }

    /// A long run goes on, so that it counts them all.
    pub fn breach(&mut self, breach: Breach, what: String) {
        *self.breaches.entry(breach).or_default() += 1;
        if self.shown.len() < FAULTS_SHOWN {
            println!("{breach:?}: {what}");
            self.shown.push(format!("{breach:?}: {what}"));
        }
    }

    pub fn note_answer(&mut self, plan: &Plan, request: &Request) {
        let entry = &mut self.entries[plan.number];
        (entry.id, entry.told) = (hash(&request.id), Stage::of(request));
        if !self.is_forgetful {
            entry.kept = entry.told;
        }
    }

    pub fn note_intent_to_approve(&mut self, plan: &Plan) {
        let pause = self.pause.filter(|pause| pause.tenant.is_none() || pause.tenant == plan.tenant);
        let entry = &mut self.entries[plan.number];
        (entry.is_approved, entry.pause) = (true, pause.map_or(0, |pause| pause.number));
    }

    pub fn note_end(&mut self, plan: &Plan) {
        let entry = &mut self.entries[plan.number];
        entry.is_whole = !self.is_forgetful;
        self.done += usize::from(entry.is_whole);
        self.cycles += 1;
        if let Some(pause) = self.pause.as_mut().filter(|pause| pause.number == entry.pause) {
            pause.held += 1;
        }
    }

    /// `tenant` is the one whose credential it carries. Gives how often it has now arrived.
    pub fn note_arrival(&mut self, plan: &Plan, body: &str, key: &str, tenant: Option<usize>) -> u32 {
        self.arrivals += 1;
        let entry = &mut self.entries[plan.number];
        entry.arrivals += 1;
        if entry.arrivals == 1 {
            entry.key = hash(key);
        }
        let (entry, name) = (entry.clone(), plan.name());
        if entry.is_whole {
            self.released = self.released.max(entry.pause);
        }
        if !entry.is_approved || body != plan.text(plan.is_revised) {
            self.breach(Breach::Unapproved, format!("nobody approved {body}"));
        } else if tenant != plan.tenant {
            self.breach(Breach::Unapproved, format!("{name} arrived with the credential of tenant {tenant:?}"));
        } else if self.pause.is_some_and(|pause| pause.number == entry.pause) {
            self.breach(Breach::Unapproved, format!("{name} arrived while a pause held it"));
        }
        if entry.arrivals > 1 && (plan.kind != Kind::Deduplicating || entry.key != hash(key)) {
            self.breach(Breach::Doubled, format!("{name} arrived again at a {} receiver", plan.kind.name()));
        }
        entry.arrivals
    }
}
