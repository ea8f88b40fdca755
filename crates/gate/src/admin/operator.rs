//! What only the command line can do.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Grant, Person},
    lifecycle::Expiry,
    refusal::Flaws,
};
use visto_store::Listing;

use super::{Operator, each, or_else, people::already_listed};
use crate::{
    credential::{self, CredentialKind},
    journal::{EntryKind, holdings},
    newcomers::newcomer,
};

impl Operator {
    pub async fn person(&self, email: &str) -> Result<Person, Refusal> {
        self.listing(email).await.map(Listing::current)
    }

    pub async fn keyless_agents(&self) -> Result<Vec<String>, Refusal> {
        Ok(self.gate.store.keyless_agents().await?)
    }

    /// With no invitation.
    pub async fn add_person(&self, person: &Person) -> Result<(), Refusal> {
        let (mut flaws, grants) = (Flaws::default(), person.grants.iter().map(Grant::to_string).collect());
        each("grants", Some(grants), &mut flaws, self.new_grant(&[]));
        flaws.check()?;
        let person = newcomer(&self.gate.store, person.clone()).await.map_err(or_else(already_listed()))?;
        let store = self.recording_for(EntryKind::PersonAdded, &person, holdings(&person));
        store.add_person(&person).await.map_err(or_else(already_listed()))
    }

    /// Says which account at a chat service is theirs, or that none is.
    pub async fn set_chat_account(
        &self,
        email: &str,
        service: &str,
        account: Option<String>,
    ) -> Result<Person, Refusal> {
        self.change(EntryKind::PersonChanged, &self.listing(email).await?.stored, |old| {
            let mut new = old.clone();
            if old.chat_account(service) != account.as_deref() {
                new.chat_accounts.insert(service.into(), account.clone());
            }
            new
        })
        .await
        .map(Listing::current)
    }

    /// The accounts that people have linked at a chat service, each after its person's name.
    pub async fn linked_accounts(&self, service: &str) -> Result<Vec<(String, String)>, Refusal> {
        let accounts = self.gate.store.accounts_at(service).await?;
        Ok(accounts.into_iter().map(|account| (account.email, account.subject)).collect())
    }

    pub async fn unlink(&self, service: &str, email: &str) -> Result<(), Refusal> {
        let person = self.person(email).await?;
        let store = self.recording(EntryKind::AccountDisconnected, &person.name_on_record(), vec![service.into()]);
        let unlinked = Refusal::new(Code::NotFound, "This person has linked no account there.");
        store.unlink_account(service, person.name()).await.map_err(or_else(unlinked))
    }

    pub async fn token_for(&self, email: &str) -> Result<String, Refusal> {
        Ok(self.add_token(email, None, None).await?.token)
    }

    pub async fn add_token(
        &self,
        email: &str,
        label: Option<&str>,
        expiry: Option<Expiry>,
    ) -> Result<wire::TokenSecret, Refusal> {
        self.gate.make_token(&self.actor.1, &self.person(email).await?, label, expiry, None).await
    }

    pub async fn revoke_token(&self, email: &str, id: &str) -> Result<(), Refusal> {
        self.gate.end_token(&self.actor.1, &self.person(email).await?, id).await
    }

    /// The URL of a sign-in link that works once.
    pub async fn link_for(&self, email: &str) -> Result<String, Refusal> {
        let person = self.person(email).await?;
        let store = self.recording(EntryKind::LinkMade, &person.name_on_record(), Vec::new());
        Ok(self.gate.sign_in_url(&credential::issue(&store, CredentialKind::Link, &person).await?))
    }
}
