//! The record of who changed which person, agent or token. An entry commits together with its change.

use visto_core::{
    authority::{Grant, Person},
    words,
};
use visto_store::{Entry, Store};

use crate::gate::Gate;

/// How often a change to a person or agent is tried while others are changing them too.
pub(crate) const ROUNDS: usize = 20;

/// Leads a tenant's scope in an entry's details. No grant has a space before its `@`.
pub(crate) const ADMIN_OF: &str = "admin of ";

words! {
    pub(crate) enum EntryKind {
        PersonAdded = "person_added",
        PersonInvited = "person_invited",
        PersonChanged = "person_changed",
        PersonRemoved = "person_removed",
        LinkMade = "link_made",
        PasskeyAdded = "passkey_added",
        PasskeyConfirmed = "passkey_confirmed",
        PasskeyRemoved = "passkey_removed",
        AccountConnected = "account_connected",
        AccountDisconnected = "account_disconnected",
        DelegationAdded = "delegation_added",
        DelegationChanged = "delegation_changed",
        DelegationEnded = "delegation_ended",
        AgentAdded = "agent_added",
        AgentChanged = "agent_changed",
        AgentRotated = "agent_rotated",
        AgentKeysEnded = "agent_keys_ended",
        AgentRemoved = "agent_removed",
        ClientConnected = "client_connected",
        ClientDisconnected = "client_disconnected",
        TenantAdded = "tenant_added",
        TenantChanged = "tenant_changed",
        TenantRemoved = "tenant_removed",
        KeyRotated = "key_rotated",
        ChangeApproved = "change_approved",
        Paused = "paused",
        Resumed = "resumed",
        TokenAdded = "token_added",
        TokenRevoked = "token_revoked",
        ManagementKeyAdded = "management_key_added",
        ManagementKeyRotated = "management_key_rotated",
        ManagementKeyEnded = "management_key_ended",
        ManagementKeyRemoved = "management_key_removed",
    }
}

/// The store, for one write that goes on record. People are given by their names on record.
pub(crate) fn recording(gate: &Gate, by: &str, kind: EntryKind, subject: &str, details: Vec<String>) -> Store {
    gate.store.recording(&entry(gate, jiff::Timestamp::now(), by, kind, subject, details))
}

pub(crate) fn entry(
    gate: &Gate,
    now: jiff::Timestamp,
    by: &str,
    kind: EntryKind,
    subject: &str,
    details: Vec<String>,
) -> Entry {
    // The clock leads, so that entries of one millisecond keep their order.
    let id = format!("chg_{:016x}{:016x}", now.as_microsecond(), gate.entropy() as u64);
    let (subject, subject_on_record) = match subject.split_once(' ').filter(|_| !kind.as_str().starts_with("tenant_")) {
        Some((address, _)) => (address.into(), Some(subject.into())),
        None => (subject.into(), None),
    };
    Entry { id, by: by.into(), kind: kind.to_string(), subject, subject_on_record, details, scopes: Vec::new() }
}

pub(crate) fn holdings(person: &Person) -> Vec<String> {
    difference(&Person::listed(String::new(), Vec::new()), person)
}

pub(crate) fn grant_difference(old: &[Grant], new: &[Grant]) -> Vec<String> {
    let holder = |grants: &[Grant]| Person::listed(String::new(), grants.into());
    difference(&holder(old), &holder(new))
}

/// What was given, as `+grant`, and taken, as `-grant`.
pub(crate) fn difference(old: &Person, new: &Person) -> Vec<String> {
    let only_in = |one: &Person, other: &Person, sign: char| {
        let grants =
            one.grants.iter().filter(|grant| !other.grants.contains(grant)).map(|grant| format!("{sign}{grant}"));
        let accounts = one.chat_accounts.iter().filter_map(|(service, account)| {
            let account = account.as_deref().filter(|account| other.chat_account(service) != Some(account))?;
            Some(format!("{sign}{service}:{account}"))
        });
        let tenants = one.admin_of.iter().filter(|scope| !other.admin_of.contains(scope));
        let tenants = tenants.map(|scope| format!("{sign}{ADMIN_OF}{}", scope.as_str()));
        let passkeys = one.passkeys.iter().filter_map(|passkey| {
            let is_news = other.passkey(&passkey.id).is_none_or(|was| passkey.is_confirmed() && !was.is_confirmed());
            let kind = if passkey.is_confirmed() { "confirmed passkey" } else { "passkey" };
            is_news.then(|| format!("{sign}{kind} {}", passkey.id))
        });
        grants
            .chain(accounts)
            .chain(passkeys)
            .chain(tenants)
            .chain((one.admin && !other.admin).then(|| format!("{sign}admin")))
            .collect::<Vec<_>>()
    };
    [only_in(new, old, '+'), only_in(old, new, '-')].concat()
}
