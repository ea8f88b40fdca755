//! The journal, as far as a remit reaches.

use visto_client as wire;
use visto_core::{
    Period, Refusal, Timestamp,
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
    /// From when the entries about this scope are of the customer who has it now, and not of one that was deleted.
    async fn tenure_of(&self, scope: &Scope, removals: &[(Timestamp, Scope)]) -> Result<Timestamp, Refusal> {
        let tenant = self.gate.store.tenant_of(scope).await?.map(|row| row.tenant.scope);
        let is_inside = |gone: &Scope| tenant.as_ref().is_none_or(|tenant| tenant.covers(Some(gone)));
        let removals: Vec<_> = removals.iter().filter(|(_, gone)| is_inside(gone)).collect();
        let taken_over = removals.iter().filter(|(_, gone)| gone.covers(Some(scope))).map(|(at, _)| *at + Period(1));
        let mut start = taken_over.max().unwrap_or_default();
        // What was tidied up between the two customers is the earlier one's too.
        if let Some(((first, _), tenant)) = removals.first().zip(tenant.as_ref()) {
            let later = self.gate.store.entries_with(tenant.as_str(), *first).await?;
            let added = later.iter().rfind(|(_, entry)| entry.kind == EntryKind::TenantAdded.as_str());
            start = added.map_or(start, |(at, _)| start.max(*at));
        }
        Ok(start)
    }

    async fn tenures(&self, tenants: &[Scope]) -> Result<Vec<(Scope, Timestamp)>, Refusal> {
        let kind = EntryKind::TenantRemoved.as_str();
        let removals = self.gate.store.entries_with(kind, Timestamp::default()).await?.into_iter();
        let removals = removals.filter(|(_, entry)| entry.kind == kind);
        let removals: Vec<_> = removals.filter_map(|(at, entry)| Some((at, entry.subject.parse().ok()?))).collect();
        let mut tenures = Vec::new();
        for scope in tenants {
            tenures.push((scope.clone(), self.tenure_of(scope, &removals).await?));
        }
        Ok(tenures)
    }

    pub async fn journal(&self, before: Option<&str>) -> Result<Vec<wire::JournalEntry>, Refusal> {
        let (store, remit) = (&self.gate.store, &self.remit);
        let tenants = match remit {
            Remit::Installation => {
                return Ok(store.journal(before, &[], JOURNAL_PAGE).await?.into_iter().map(show).collect());
            }
            Remit::ManagementKey => return Err(admins_only()),
            Remit::Tenants(tenants) => tenants,
        };
        let tenures = self.tenures(tenants).await?;
        let remit_at = |at: Timestamp| {
            Remit::Tenants(tenures.iter().filter(|(_, start)| *start <= at).map(|(scope, _)| scope.clone()).collect())
        };
        let (mut found, mut before) = (Vec::new(), before.map(String::from));
        loop {
            let entries = store.journal(before.as_deref(), tenants, JOURNAL_PAGE).await?;
            before = entries.get(JOURNAL_PAGE - 1).map(|(_, last)| last.id.clone());
            found
                .extend(entries.into_iter().filter_map(|(at, entry)| Some(show((at, part_of(&remit_at(at), entry)?)))));
            if before.is_none() || found.len() >= JOURNAL_PAGE {
                found.truncate(JOURNAL_PAGE);
                return Ok(found);
            }
        }
    }
}
