//! Management keys, with which the product's own back end manages tenants, people and agents.
//!
//! Such a key never becomes a `Caller`, so no code that reads or decides a request can be handed one.

use std::sync::Arc;

use serde::Serialize;
use visto_core::{
    Code, Period, Refusal, Timestamp,
    action::check_identifier,
    event::{Actor, ActorType},
    remit::Remit,
};
use visto_store::Error;

use super::{
    Admin, Holder, Manager, or_else,
    widening::{Widening, in_seconds},
};
use crate::{
    credential::{self, CredentialKind},
    gate::Gate,
    journal::EntryKind,
};

/// Leads a key's name, as the owner of its row and in the journal. No address or agent's id has a colon there.
const OWNER: &str = "key:";

#[derive(Serialize)]
pub struct ManagementKey {
    pub name: String,
    pub created_at: jiff::Timestamp,
    /// To within a minute.
    pub last_used_at: Option<jiff::Timestamp>,
    /// Until when a key that it replaced goes on working.
    pub overlap_until: Option<jiff::Timestamp>,
}

fn no_such_key() -> Refusal {
    Refusal::new(Code::NotFound, "There is no such management key.")
}

fn owner(name: &str) -> Result<String, Refusal> {
    check_identifier(name).map(|()| format!("{OWNER}{name}")).map_err(|_| no_such_key())
}

impl Gate {
    /// The holder of a valid management key.
    pub async fn identify_manager(self: &Arc<Self>, key: &str) -> Result<Option<Manager>, Refusal> {
        let Some((CredentialKind::Management, selector)) = credential::selector(key) else { return Ok(None) };
        let hash_for = |owner: &str| credential::hash(self.secret(), key, owner);
        let Some((held, now)) = self.store.management_key(selector, hash_for).await? else { return Ok(None) };
        if self.token_uses.note(selector, held.used_at, now) {
            let (store, selector) = (self.store.clone(), held.selector.clone());
            self.spawn(async move { store.note_token_use(&selector, now).await.inspect_err(Error::log) });
        }
        Ok(Some(self.holder_of_key(held)))
    }

    pub(super) fn holder_of_key(self: &Arc<Self>, key: visto_store::ManagementKey) -> Manager {
        Manager::new(self, Actor(ActorType::Gate, key.owner), Holder::Key(key.selector), Remit::ManagementKey, None)
    }
}

impl Admin {
    pub async fn management_keys(&self) -> Result<Vec<ManagementKey>, Refusal> {
        let keys = self.gate.store.management_keys().await?;
        let show = |same: &[visto_store::ManagementKey]| {
            let current = same.iter().rfind(|key| key.expires_at.is_none())?;
            let uses = same.iter().map(|key| key.used_at.max(self.gate.token_uses.latest(&key.selector)));
            Some(ManagementKey {
                name: current.owner.strip_prefix(OWNER)?.into(),
                created_at: current.created_at.to_jiff(),
                last_used_at: uses.max().flatten().map(Timestamp::to_jiff),
                overlap_until: same.iter().filter_map(|key| key.expires_at).max().map(Timestamp::to_jiff),
            })
        };
        Ok(keys.chunk_by(|one, other| one.owner == other.owner).filter_map(show).collect())
    }

    pub async fn add_management_key(&self, name: &str) -> Result<String, Refusal> {
        check_identifier(name).map_err(|problem| Refusal::invalid("name", problem))?;
        let (key, row) = credential::mint(self.gate.secret(), CredentialKind::Management, &owner(name)?);
        let taken = Refusal::new(Code::KeyConflict, "There is already a management key of this name.");
        if self.waits() {
            let widening = Widening::AddKey { management_key: name.into() };
            return match self.cleared_for(&widening).await? {
                Some(cleared) => cleared.admin()?.rotate_management_key(name, Period::ZERO).await,
                None if self.has_management_key(name).await? => Err(taken),
                None => Err(self.ask(&widening).await),
            };
        }
        let store = self.recording(EntryKind::ManagementKeyAdded, name, Vec::new());
        store.add_management_key(&row).await.map(|()| key).map_err(or_else(taken))
    }

    /// The keys before it go on working for `overlap`, at most.
    pub async fn rotate_management_key(&self, name: &str, overlap: Period) -> Result<String, Refusal> {
        let widening = Widening::ReplaceKey { management_key: name.into(), overlap: in_seconds(overlap) };
        if let Some(cleared) = self.cleared_for(&widening).await? {
            return cleared.admin()?.replace_key(EntryKind::ManagementKeyRotated, name, overlap).await;
        }
        // The old key may have leaked, so it ends now, and nobody gets the one in its place.
        if overlap == Period::ZERO {
            self.replace_key(EntryKind::ManagementKeyEnded, name, overlap).await?;
        }
        Err(if self.has_management_key(name).await? { self.ask(&widening).await } else { no_such_key() })
    }

    async fn has_management_key(&self, name: &str) -> Result<bool, Refusal> {
        Ok(self.management_keys().await?.iter().any(|key| key.name == name))
    }

    async fn replace_key(&self, kind: EntryKind, name: &str, overlap: Period) -> Result<String, Refusal> {
        let (key, row) = credential::mint(self.gate.secret(), CredentialKind::Management, &owner(name)?);
        let details = (overlap > Period::ZERO).then(|| format!("overlap {overlap}")).into_iter().collect();
        let store = self.recording(kind, name, details);
        let until = store.now().await? + overlap;
        store.replace_management_key(&row, until).await.map(|()| key).map_err(or_else(no_such_key()))
    }

    pub async fn remove_management_key(&self, name: &str) -> Result<(), Refusal> {
        let owner = owner(name)?;
        loop {
            let store = self.recording(EntryKind::ManagementKeyRemoved, name, Vec::new());
            store.remove_management_key(&owner).await.map_err(or_else(no_such_key()))?;
            // A replacement that raced the removal has left a key that it did not see.
            if self.gate.store.management_keys().await?.iter().all(|key| key.owner != owner) {
                return Ok(());
            }
        }
    }
}
