//! People, agents, tenants and the journal in the history. A batch that has a journal entry also has its subject as it
//! then stood.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use visto_core::{
    json,
    secret::{body_of, sha256},
    tenant::Tenant,
};

use super::batch::{Deed, Item, entry_hash};
use crate::{Result, Store, driver::Statement};

/// A subject, and what is wrong with it.
pub(super) type Fault = (String, String);

/// Each change gives a tenant a new version. Its settings are left out, since a key rotation encrypts them anew.
#[derive(Deserialize)]
struct TenantState {
    tenant: Tenant,
}

/// What the history says of them.
#[derive(Default)]
pub(super) struct Roster {
    /// The hash of each entry that must exist, and whether a batch has it.
    entries: BTreeMap<String, (String, bool)>,
    /// Each one's hashes, oldest first.
    states: BTreeMap<String, Vec<String>>,
}

impl Roster {
    pub fn add(&mut self, item: &Item, is_in_batch: bool) {
        if let Item::Entry(id, hash, _) = item {
            self.entries.entry(id.clone()).or_insert((hash.clone(), is_in_batch));
        } else if let Some((kind, id, hash)) = state_of(item) {
            self.states.entry(format!("{kind} {id}")).or_default().push(hash.into());
        }
    }
}

/// What kind of thing it is, which one, and its hash.
fn state_of(item: &Item) -> Option<(&'static str, &str, &str)> {
    match item {
        Item::Person(email, hash) => Some(("person", email, hash)),
        Item::Agent(id, hash) => Some(("agent", id, hash)),
        Item::Tenant(scope, hash) => Some(("tenant", scope, hash)),
        Item::Request(..) | Item::Entry(..) => None,
    }
}

impl Store {
    /// The people, agents and tenants that the entries among `items` are about, or else all.
    pub(super) async fn subjects_of(&self, items: &[Item], all: bool) -> Result<Vec<Item>> {
        let subject = |item: &Item| if let Item::Entry(_, _, subject) = item { Some(subject.clone()) } else { None };
        let names: BTreeSet<_> = items.iter().filter_map(subject).collect();
        if names.is_empty() && !all {
            return Ok(Vec::new());
        }
        Ok(self.named((!all).then_some(&names)).await?.into_iter().map(|(_, item)| item).collect())
    }

    /// Each with the name by which the journal knows them.
    async fn named(&self, names: Option<&BTreeSet<String>>) -> Result<Vec<(String, Item)>> {
        let select = |sql: &'static str, column: &str| {
            let mut query = Statement::new(sql).heavy();
            if let Some(names) = names {
                query.push(&format!(" WHERE {column} IN ")).push_list(names.iter().map(String::as_str));
            }
            query
        };
        let mut found = Vec::new();
        for mut row in self.read(select("SELECT email, record FROM visto.people", "email")).await? {
            let (email, record): (String, Vec<u8>) = (row.next()?, row.next().unwrap_or_default());
            found.push((email.clone(), Item::Person(email, sha256(&self.secret.as_under_first("person", &record)))));
        }
        for mut row in self.read(select("SELECT name, id, removed_at, record FROM visto.agents", "name")).await? {
            let (name, id, removed_at): (_, _, Option<i64>) = (row.next()?, row.next()?, row.next()?);
            let mut record = self.secret.as_under_first("agent", &row.next::<Vec<u8>>().unwrap_or_default());
            record.push(removed_at.is_some().into());
            found.push((name, Item::Agent(id, sha256(&record))));
        }
        for mut row in self.read(select("SELECT scope, record FROM visto.tenants", "scope")).await? {
            let (scope, record): (String, Vec<u8>) = (row.next()?, row.next().unwrap_or_default());
            let state = body_of(&record).map_or(record, |TenantState { tenant }| json::to_bytes(&tenant));
            found.push((scope.clone(), Item::Tenant(scope, sha256(&state))));
        }
        Ok(found)
    }

    /// The reads are no snapshot, so a fault counts only if it stays.
    pub(super) async fn examine_roster(&self, roster: &Roster) -> Result<BTreeSet<Fault>> {
        let mut faults = self.roster_faults(roster).await?;
        for _ in 0..2 {
            if !faults.is_empty() {
                faults = &faults & &self.roster_faults(roster).await?;
            }
        }
        Ok(faults)
    }

    async fn roster_faults(&self, roster: &Roster) -> Result<BTreeSet<Fault>> {
        let rows = self.named(None).await?;
        let (mut stored, mut unrecorded, mut last) = (BTreeMap::new(), BTreeSet::new(), BTreeMap::new());
        let journal = Statement::new("SELECT id, record FROM visto.journal ORDER BY at, id").heavy();
        for mut row in self.read(journal).await? {
            let (id, record): (String, Vec<u8>) = (row.next()?, row.next().unwrap_or_default());
            if let Some(Deed { deed, subject, .. }) = Deed::read(&record, &self.secret) {
                if !roster.entries.get(&id).is_some_and(|(_, is_in_batch)| *is_in_batch) {
                    unrecorded.insert(subject.clone());
                }
                if let Some((kind @ ("person" | "agent" | "tenant"), deed)) = deed.split_once('_') {
                    last.insert((kind.to_owned(), subject), deed == "removed");
                }
            }
            stored.insert(id, entry_hash(&record, &self.secret));
        }

        let mut faults = BTreeSet::new();
        let mut fault = |subject: String, fault: &str| faults.insert((subject, fault.to_owned()));
        for (id, (hash, _)) in roster.entries.iter().filter(|(id, (hash, _))| stored.get(*id) != Some(hash)) {
            let is_elsewhere = stored.values().any(|stored| stored == hash);
            let what = if stored.contains_key(id) || is_elsewhere { "it was altered" } else { "it was removed" };
            fault(format!("journal entry {id}"), what);
        }
        let (mut present, mut names) = (BTreeSet::new(), BTreeSet::new());
        for (name, item) in &rows {
            let Some((kind, id, hash)) = state_of(item) else { continue };
            let (subject, key) = (format!("{kind} {id}"), (kind.to_owned(), name.clone()));
            let earlier = roster.states.get(&subject).and_then(|hashes| hashes.split_last());
            let is_old = earlier.is_some_and(|(latest, older)| latest != hash && older.iter().any(|old| old == hash));
            if (is_old && !unrecorded.contains(name)) || (kind != "agent" && last.get(&key) == Some(&true)) {
                fault(subject.clone(), "its record was put back to an earlier state");
            }
            present.insert(subject);
            names.insert(key);
        }
        // A removed agent keeps its row, and a removed person or tenant does not.
        let mut expected: BTreeSet<_> = roster.states.keys().filter(|one| !present.contains(*one)).cloned().collect();
        for (key @ (kind, name), is_removed) in &last {
            let subject = format!("{kind} {name}");
            if kind != "agent" && *is_removed {
                expected.remove(&subject);
            } else if !names.contains(key) {
                expected.insert(subject);
            }
        }
        for subject in expected {
            fault(subject, "its record was removed");
        }
        Ok(faults)
    }
}
