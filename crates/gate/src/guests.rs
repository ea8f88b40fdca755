//! Lets someone who is known only by the application's token into the inbox.
//!
//! They are listed as a guest, by issuer and subject. The application stands where a sign-in provider would: the
//! grants that it gives are in an account, and lapse unless a later exchange confirms them.

use visto_client as wire;
use visto_core::{
    Code, Period, Refusal,
    authority::{Person, PersonId},
};
use visto_store::{Account, Error};

use crate::{
    credential::{self, CredentialKind},
    gate::Gate,
    journal::{EntryKind, ROUNDS, entry, grant_difference},
};

const LINK_LASTS: Period = Period::minutes(5);

/// How a guest's account names its issuer. The same issuer may be an OpenID provider too, with accounts of its own.
pub fn application_issuer(issuer: &str) -> String {
    format!("jwt://{issuer}")
}

impl Gate {
    /// `bearer` is the person as their token has them, and `lasts` is how long its grants hold.
    pub async fn link_for_guest(
        &self,
        bearer: &Person,
        label: &str,
        lasts: Period,
    ) -> Result<wire::SignInLink, Refusal> {
        let PersonId::Subject { issuer, subject } = &bearer.id else {
            return Err(Refusal::new(Code::Forbidden, "Only a token of your application can be exchanged for a link."));
        };
        for _ in 0..ROUNDS {
            let guest = match self.confirm_guest(bearer, (issuer, subject), label, lasts).await {
                Err(Error::Conflict(_)) => continue,
                guest => guest?,
            };
            let holds_any = |guest: &Person| !guest.grants.is_empty() || guest.admin || !guest.admin_of.is_empty();
            let refusal =
                || Refusal::new(Code::Forbidden, "This person has no grant, so the inbox has nothing for them.");
            let guest = guest.filter(holds_any).ok_or_else(refusal)?;
            let link = credential::issue_for(&self.store, CredentialKind::Link, &guest, LINK_LASTS).await?;
            return Ok(wire::SignInLink { url: self.sign_in_url(&link), person: guest.name().into() });
        }
        Err(Refusal::unavailable("Other calls are changing this person at the same time."))
    }

    /// Gives the guest as they now stand. Someone with no grant is not added.
    async fn confirm_guest(
        &self,
        bearer: &Person,
        (issuer, subject): (&str, &str),
        label: &str,
        lasts: Period,
    ) -> visto_store::Result<Option<Person>> {
        let at = application_issuer(issuer);
        let old = self.store.account(&at, subject).await?;
        let name = old.as_ref().map_or_else(|| self.guest_name(bearer, issuer, subject), |old| old.email.clone());
        let id = PersonId::Guest { name: name.clone(), issuer: issuer.into(), subject: subject.into() };
        let stored = self.store.listing(&name).await?.map(|listing| listing.stored);
        if stored.as_ref().map_or(bearer.grants.is_empty(), |stored| stored.id != id) {
            return Ok(None);
        }
        let new = Person { id, ..Person::listed(String::new(), Vec::new()) };
        let guest = Person { email: bearer.email.clone(), ..stored.clone().unwrap_or(new) };
        let recording = |kind, details: Vec<String>| {
            let scopes = old.iter().flat_map(|old| &old.grants).chain(&bearer.grants);
            let scopes = scopes.filter(|grant| details.iter().any(|detail| detail[1..] == grant.to_string()));
            let scopes = scopes.filter_map(|grant| grant.scope.clone()).collect();
            self.store.recording(&visto_store::Entry {
                scopes,
                ..entry(self, jiff::Timestamp::now(), &format!("jwt:{issuer}"), kind, &name, details)
            })
        };
        // The address says who may not approve a request, so it follows the application's.
        if let Some(stored) = stored.as_ref().filter(|stored| **stored != guest) {
            recording(EntryKind::PersonChanged, Vec::new()).replace_person(stored, &guest).await?;
        }
        let details = grant_difference(old.as_ref().map_or(&[][..], |old| &old.grants), &bearer.grants);
        let store = match (&stored, &old) {
            (None, _) => recording(EntryKind::PersonAdded, details),
            (_, Some(_)) if details.is_empty() => self.store.clone(),
            _ => recording(EntryKind::PersonChanged, details),
        };
        let account = Account {
            grants: bearer.grants.clone(),
            provider: Some(label.into()),
            address: bearer.email.clone(),
            confirmed_until: Some(self.store.now().await? + lasts),
            ..Account::of(&guest, &at, subject)
        };
        store.save_account((old.as_ref(), &account), (&guest, stored.is_none()), None).await?;
        self.store.person(&name).await
    }

    /// It can be read, and it is nobody's address, since no domain has a colon.
    fn guest_name(&self, bearer: &Person, issuer: &str, subject: &str) -> String {
        let code = self.secret().short_hash("guest", &[issuer.as_bytes(), subject.as_bytes()]);
        match bearer.email.as_deref().filter(|email| email.len() <= 200) {
            Some(email) => format!("{email}:{}", &code[..8]),
            None => format!("guest:{}", &code[..16]),
        }
    }
}
