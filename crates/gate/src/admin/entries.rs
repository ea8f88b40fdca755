//! The journal, as far as a remit reaches.

use visto_client as wire;
use visto_core::{
    Refusal, Timestamp,
    authority::{Grant, Scope},
    remit::Remit,
};
use visto_store::Entry;

use super::{Manager, admins_only};
use crate::journal::{ADMIN_OF, EntryKind};

pub const JOURNAL_PAGE: usize = 100;

/// The scope of the grant or role that a detail of an entry about a person gives or takes.
pub(super) fn scope_of(detail: &str) -> Option<Scope> {
    let held = detail.strip_prefix(['+', '-'])?;
    held.strip_prefix(ADMIN_OF).map_or_else(|| held.parse::<Grant>().ok()?.scope, |scope| scope.parse().ok())
}

/// What an entry may tell the administrator of a tenant, if anything.
fn part_of(remit: &Remit, mut entry: Entry) -> Option<Entry> {
    if !entry.kind.starts_with("person_") {
        return remit.covers_all(&entry.scopes).then_some(entry);
    }
    entry.details.retain(|detail| remit.covers(scope_of(detail).as_ref()));
    // Whether someone was added or only changed would tell whether another tenant knew them.
    let kind =
        if entry.kind == EntryKind::PersonRemoved.as_str() { entry.kind } else { EntryKind::PersonChanged.to_string() };
    let is_here = entry.scopes.iter().any(|scope| remit.covers(Some(scope)));
    is_here.then_some(Entry { kind, subject_on_record: None, ..entry })
}

fn show((at, entry): (Timestamp, Entry)) -> wire::JournalEntry {
    wire::JournalEntry {
        id: entry.id,
        kind: entry.kind,
        at: at.to_jiff(),
        actor: entry.by,
        subject: entry.subject_on_record.unwrap_or(entry.subject),
        details: entry.details,
    }
}

impl Manager {
    pub async fn journal(&self, before: Option<&str>) -> Result<Vec<wire::JournalEntry>, Refusal> {
        let (store, remit) = (&self.gate.store, &self.remit);
        let tenants = match remit {
            Remit::Installation => {
                return Ok(store.journal(before, &[], JOURNAL_PAGE).await?.into_iter().map(show).collect());
            }
            Remit::ManagementKey => return Err(admins_only()),
            Remit::Tenants(tenants) => tenants,
        };
        let (mut found, mut before) = (Vec::new(), before.map(String::from));
        loop {
            let entries = store.journal(before.as_deref(), tenants, JOURNAL_PAGE).await?;
            before = entries.get(JOURNAL_PAGE - 1).map(|(_, last)| last.id.clone());
            found.extend(entries.into_iter().filter_map(|(at, entry)| Some(show((at, part_of(remit, entry)?)))));
            if before.is_none() || found.len() >= JOURNAL_PAGE {
                found.truncate(JOURNAL_PAGE);
                return Ok(found);
            }
        }
    }
}
