//! Turns one of the gate's own credentials into a caller, and a sign-in link into a session.

use visto_core::{
    Period, Refusal,
    authority::{Caller, Person},
};
use visto_store::Error;

use crate::{
    credential::{self, CredentialKind, selector},
    gate::Gate,
};

const MAILED_LINK_LASTS: Period = Period::minutes(15);

/// A new sign-in, for a browser to hold.
pub struct Session {
    pub cookie: String,
    pub lasts: Period,
}

impl Gate {
    /// The owner of a valid credential of one of these kinds, with the grants that they hold at this moment.
    pub async fn identify(&self, credential: &str, kinds: &[CredentialKind]) -> Result<Option<Caller>, Refusal> {
        credential::verify(&self.store, credential, kinds).await
    }

    /// The same, where only a person will do.
    pub async fn identify_person(&self, credential: &str, kind: CredentialKind) -> Result<Option<Person>, Refusal> {
        Ok(match self.identify(credential, &[kind]).await? {
            Some(Caller::Person(person)) => Some(person),
            _ => None,
        })
    }

    /// Spends the link. Gives nothing if it is not valid, or was spent before.
    pub async fn sign_in(&self, link: &str) -> Result<Option<Session>, Refusal> {
        let Some(person) = self.identify_person(link, CredentialKind::Link).await? else { return Ok(None) };
        let spent = selector(link).map(|(_, selector)| selector);
        let cookie = match credential::issue(&self.store, CredentialKind::Cookie, person.name(), spent).await {
            Err(Error::Conflict(_)) => return Ok(None),
            issued => issued?,
        };
        self.store.close_invitation(person.name()).await?;
        Ok(Some(Session { cookie, lasts: CredentialKind::Cookie.lifetime().unwrap_or_default() }))
    }

    /// The cookie must have been checked.
    pub async fn sign_out(&self, cookie: &str) -> Result<(), Refusal> {
        let Some((_, selector)) = selector(cookie) else { return Ok(()) };
        Ok(self.store.remove_credential(selector).await?)
    }

    /// Counts one wish for a mailed link, whoever's the address is.
    pub fn check_link_rate(&self, email: &str) -> Result<(), Refusal> {
        self.limits.check_link(email)
    }

    /// The URL of a link to mail to this address, if it is a person's. Someone with an account at one of `issuers`
    /// gets none, or they could come back by mail after their provider had shut them out.
    pub async fn link_to_mail(&self, email: &str, issuers: &[&str]) -> Result<Option<String>, Refusal> {
        let has_provider = self.issuers_of(email).await?.iter().any(|issuer| issuers.contains(&issuer.as_str()));
        if has_provider || self.store.person(email).await?.is_none() {
            return Ok(None);
        }
        let link = credential::issue_for(&self.store, CredentialKind::Link, email, MAILED_LINK_LASTS).await?;
        Ok(Some(self.sign_in_url(&link)))
    }

    /// The providers and chat services at which this person has connected an account.
    pub async fn issuers_of(&self, email: &str) -> Result<Vec<String>, Refusal> {
        Ok(self.store.accounts_of(email).await?.into_iter().map(|account| account.issuer).collect())
    }

    pub(crate) fn sign_in_url(&self, link: &str) -> String {
        format!("{}/sign-in/{link}", self.catalog().public_url())
    }
}
