//! People add and remove their own passkeys, and sign in with them.
//!
//! A sign-in alone adds only a first passkey, which approves nothing until it is confirmed. Every other change takes a
//! touch of one that the person has, so whoever steals a sign-in cannot put their own key in its place.

use visto_core::{
    Code, Refusal,
    authority::{Person, check_name},
    passkey::{Act, Passkey},
};
use visto_store::Error;

use crate::{
    challenges::{Answer, Challenge},
    credential::{self, CredentialKind},
    gate::Gate,
    journal::{EntryKind, ROUNDS, difference, recording},
    sign_in::Session,
};

const MOST_PASSKEYS: usize = 10;

pub(crate) fn no_such_passkey() -> Refusal {
    Refusal::new(Code::NotFound, "This person has no such passkey.")
}

pub(crate) fn without_passkey(person: &Person, id: &str) -> Person {
    Person { passkeys: person.passkeys.iter().filter(|passkey| passkey.id != id).cloned().collect(), ..person.clone() }
}

fn check_room(person: &Person) -> Result<(), Refusal> {
    let detail = format!("You have {MOST_PASSKEYS} passkeys, which is the limit. Remove one.");
    if person.passkeys.len() < MOST_PASSKEYS { Ok(()) } else { Err(Refusal::new(Code::WrongState, detail)) }
}

impl Gate {
    /// First the challenge that makes a passkey. Then, given its answer, the one with which an earlier passkey vouches
    /// for that very key, if they have any.
    pub async fn challenge_to_add(&self, person: &Person, created: &str) -> Result<Option<Challenge>, Refusal> {
        check_room(person)?;
        if created.is_empty() {
            return self.challenge_to_create(person).await.map(Some);
        }
        let (created, _) = self.read_created(person, created).await?.ok_or_else(Refusal::passkey_needed)?;
        self.challenge(person, Act::AddPasskey { passkey: created.id }).await
    }

    /// `created` and `vouched` are the answers to the two challenges of [`Self::challenge_to_add`].
    pub async fn add_passkey(
        &self,
        person: &Person,
        label: Option<&str>,
        created: &str,
        vouched: &str,
    ) -> Result<(), Refusal> {
        check_room(person)?;
        label.map(check_name).transpose().map_err(|problem| Refusal::invalid("label", problem))?;
        let (created, statement) = self.read_created(person, created).await?.ok_or_else(Refusal::passkey_needed)?;
        let voucher = self.use_touch(person, vouched, &Act::AddPasskey { passkey: created.id.clone() }).await?;
        if !self.spend_nonce(&statement).await? {
            return Err(Refusal::passkey_needed());
        }
        for _ in 0..ROUNDS {
            let listing = self.store.listing(person.name()).await?.filter(|listing| listing.stored.id == person.id);
            let (old, now) =
                listing.map(|listing| (listing.stored, listing.now)).ok_or_else(Refusal::passkey_needed)?;
            let voucher = voucher.as_deref().and_then(|id| old.passkey(id));
            if voucher.is_none() && !old.passkeys.is_empty() {
                return Err(Refusal::passkey_needed());
            }
            check_room(&old)?;
            if old.passkey(&created.id).is_some() || self.store.passkey_owner(&created.credential).await?.is_some() {
                return Err(Refusal::new(Code::KeyConflict, "This passkey has been added before."));
            }
            let mut new = old.clone();
            new.passkeys.push(Passkey {
                id: created.id.clone(),
                credential: created.credential.clone(),
                public_key: created.public_key.clone(),
                label: label.map(String::from),
                added_at: now,
                confirmed_by: voucher.filter(|one| one.is_confirmed()).map(|one| format!("passkey {}", one.id)),
            });
            let name = old.name_on_record();
            let store = recording(self, &name, EntryKind::PasskeyAdded, &name, difference(&old, &new));
            match store.add_passkey(&old, &new, &created.credential, created.counter).await {
                Err(Error::Conflict(_)) => {}
                added => return Ok(added?),
            }
        }
        Err(Refusal::too_busy())
    }

    /// Any of their passkeys can sign for it, so a lost one is removed with another. Their other sign-ins end, since it
    /// may have made them.
    pub async fn remove_passkey(&self, person: &Person, id: &str, answer: &str) -> Result<(), Refusal> {
        let passkey = person.passkey(id).ok_or_else(no_such_passkey)?;
        let act = Act::RemovePasskey { passkey: id.into() };
        self.use_touch(person, answer, &act).await?.ok_or_else(Refusal::passkey_needed)?;
        let kept = person.key.as_ref().map_or("", |key| &key.selector);
        self.discard_passkey(person.name(), passkey, &person.name_on_record(), kept).await
    }

    /// Removes a passkey of the person who is listed as `name`, and ends their sign-ins but the one `kept`.
    pub(crate) async fn discard_passkey(
        &self,
        name: &str,
        passkey: &Passkey,
        by: &str,
        kept: &str,
    ) -> Result<(), Refusal> {
        self.store.disable_passkey(&passkey.credential, name, kept).await?;
        for _ in 0..ROUNDS {
            let stored = self.store.listing(name).await?.map(|listing| listing.stored);
            let Some(old) = stored.filter(|old| old.passkey(&passkey.id).is_some()) else { return Ok(()) };
            let new = without_passkey(&old, &passkey.id);
            let store = recording(self, by, EntryKind::PasskeyRemoved, &old.name_on_record(), difference(&old, &new));
            match store.replace_person(&old, &new).await {
                Err(Error::Conflict(_)) => {}
                removed => return Ok(removed?),
            }
        }
        Err(Refusal::too_busy())
    }

    /// Spends a touch that was given for this act, and gives the id of its passkey.
    async fn use_touch(&self, person: &Person, answer: &str, act: &Act) -> Result<Option<String>, Refusal> {
        let Some(answer) = Answer::read(answer) else { return Ok(None) };
        let touch = self.read_touch(person, Some(person), answer).await?;
        let Some(touch) = touch.filter(|touch| touch.statement.act == *act) else { return Ok(None) };
        Ok(self.spend_nonce(&touch.statement).await?.then_some(touch.assertion.id))
    }

    /// Gives nothing for a guest, or for someone with an account at one of `issuers`. They could otherwise come back
    /// after their application or provider had shut them out.
    pub async fn sign_in_by_passkey(&self, answer: &str, issuers: &[&str]) -> Result<Option<Session>, Refusal> {
        let Some(answer) = Answer::read(answer).filter(|answer| !answer.id.contains('\0')) else { return Ok(None) };
        let Some(name) = self.store.passkey_owner(&answer.id).await? else { return Ok(None) };
        let listing = self.store.listing(&name).await?.filter(|listing| {
            !listing.stored.id.is_guest() && issuers.iter().all(|issuer| listing.account_at(issuer).is_none())
        });
        let Some(person) = listing.map(|listing| listing.stored) else { return Ok(None) };
        let touch = self.read_touch(&person, None, answer).await?;
        match touch.filter(|touch| touch.statement.act == Act::SignIn) {
            Some(touch) if self.spend_nonce(&touch.statement).await? => {
                let cookie = credential::issue(&self.store, CredentialKind::Cookie, &person).await?;
                Ok(Some(Session { cookie, lasts: CredentialKind::Cookie.lifetime().unwrap_or_default() }))
            }
            _ => Ok(None),
        }
    }
}
