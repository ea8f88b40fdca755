//! Administrators confirm and remove other people's passkeys.
//!
//! A passkey serves every tenant that its owner is of, so this is for the whole installation's administrators.

use visto_client as wire;
use visto_core::{Code, Refusal, authority::Person};

use super::{Manager, widening::Widening};
use crate::{
    journal::EntryKind,
    passkeys::{no_such_passkey, without_passkey},
};

impl Manager {
    /// Lets the passkey count for approvals. Confirming it again changes nothing.
    pub async fn confirm_passkey(&self, email: &str, id: &str) -> Result<wire::Person, Refusal> {
        let person = self.other_person(email).await?;
        person.passkey(id).ok_or_else(no_such_passkey)?;
        if self.has_invited_anew(&person).await? {
            let detail = "You made a new invitation for this address, whose link could have let you in as them. \
                Another administrator, or the command line, must confirm their passkey.";
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        if person.has_confirmed(id) {
            return self.listed_person(email).await;
        }
        if self.waits() {
            return Err(self.ask(&Widening::Passkey { person: person.name().into(), passkey: id.into() }).await);
        }
        let confirm = |old: &Person| {
            let mut new = old.clone();
            for passkey in new.passkeys.iter_mut().filter(|passkey| passkey.id == id) {
                passkey.confirmed_by.get_or_insert_with(|| self.actor.1.clone());
            }
            new
        };
        self.change(EntryKind::PasskeyConfirmed, &person, confirm).await?;
        self.listed_person(email).await
    }

    /// Ends their sign-ins too, since it may have made them.
    pub async fn remove_passkey(&self, email: &str, id: &str) -> Result<wire::Person, Refusal> {
        let person = self.other_person(email).await?;
        let passkey = person.passkey(id).ok_or_else(no_such_passkey)?;
        self.gate.store.disable_passkey(&passkey.credential, person.name(), "").await?;
        self.change(EntryKind::PasskeyRemoved, &person, |old| without_passkey(old, id)).await?;
        self.listed_person(email).await
    }

    /// An administrator's stolen sign-in must do no more to their own passkeys than anyone else's could.
    async fn other_person(&self, email: &str) -> Result<Person, Refusal> {
        self.admin()?;
        let person = self.listing(email).await?.stored;
        if self.is(person.name()) {
            let detail = "You cannot confirm or remove your own passkeys here. \
                Ask another administrator, or use the command line.";
            return Err(Refusal::new(Code::Forbidden, detail));
        }
        Ok(person)
    }

    /// Whether they invited an address that was known before: again, or after its holder was removed.
    async fn has_invited_anew(&self, person: &Person) -> Result<bool, Refusal> {
        if self.caller.is_none() {
            return Ok(false);
        }
        let entries = self.gate.store.journal_of(person.name()).await?;
        let mut later = entries.iter().skip(1);
        Ok(later.any(|entry| entry.kind == EntryKind::PersonInvited.as_str() && entry.by == self.actor.1))
    }
}
