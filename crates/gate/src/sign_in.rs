//! Turns one of the gate's own credentials into a caller, and a sign-in link into a session.

use futures_util::future::BoxFuture;
use visto_core::{
    Period, Refusal,
    authority::{Agent, Caller, Key, Person},
};
use visto_store::{Error, Listing};

use crate::{
    credential::{self, CredentialKind, selector},
    gate::Gate,
};

/// For someone whom a provider or the application has vouched for.
pub(crate) const SIGN_IN_LASTS: Period = Period::hours(12);
const MAILED_LINK_LASTS: Period = Period::minutes(15);

/// A new sign-in, for a browser to hold.
pub struct Session {
    pub cookie: String,
    pub lasts: Period,
}

impl Gate {
    /// The owner of a valid credential of one of these kinds, with the grants that they hold at this moment.
    ///
    /// It is boxed so that it is compiled with this crate, which is optimised more than its callers.
    pub fn identify<'a>(
        &'a self,
        credential: &'a str,
        kinds: &'a [CredentialKind],
    ) -> BoxFuture<'a, Result<Option<Caller>, Refusal>> {
        Box::pin(self.owner_of(credential, kinds))
    }

    async fn owner_of(&self, credential: &str, kinds: &[CredentialKind]) -> Result<Option<Caller>, Refusal> {
        let Some(held) = credential::verify(&self.store, credential, kinds).await? else { return Ok(None) };
        let Some((kind, selector)) = selector(credential) else { return Ok(None) };
        let key =
            Key { selector: selector.into(), is_token: kind == CredentialKind::Token, expires_at: held.expires_at };
        if key.is_token && self.token_uses.note(selector, held.used_at, held.now) {
            // No call waits for this.
            let (store, selector, now) = (self.store.clone(), key.selector.clone(), held.now);
            self.spawn(async move { store.note_token_use(&selector, now).await.inspect_err(Error::log) });
        }
        Ok(Some(match held.caller {
            Caller::Agent(agent) => Caller::Agent(Agent { key: Some(key), ..agent }),
            Caller::Person(person) => Caller::Person(Person { key: Some(key), ..person }),
        }))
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
        let lasts = if person.id.is_guest() { Some(SIGN_IN_LASTS) } else { CredentialKind::Cookie.lifetime() };
        let lasts = lasts.unwrap_or_default();
        let cookie = match credential::exchange(&self.store, &person, spent, lasts).await {
            Err(Error::Conflict(_)) => return Ok(None),
            issued => issued?,
        };
        self.store.close_invitation(person.name()).await?;
        Ok(Some(Session { cookie, lasts }))
    }

    /// The cookie must have been checked.
    pub async fn sign_out(&self, cookie: &str) -> Result<(), Refusal> {
        let Some((_, selector)) = selector(cookie) else { return Ok(()) };
        Ok(self.store.remove_credential(selector).await?)
    }

    /// Counts one wish for a mailed link, and gives the person who is to get one, if any. Its refusals are the same
    /// whoever's the address is.
    ///
    /// Someone with an account at one of `issuers` gets none, or they could come back by mail after their provider had
    /// shut them out.
    pub async fn ask_for_link(&self, email: &str, issuers: &[&str]) -> Result<Option<Person>, Refusal> {
        self.limits.check_link(email)?;
        let listing = match self.store.listing(email).await {
            Err(Error::Corrupt(_)) => None,
            listing => listing?,
        };
        let listing = listing.filter(|listing| issuers.iter().all(|issuer| listing.account_at(issuer).is_none()));
        Ok(listing.filter(|_| self.limits.may_mail_link(email)).map(Listing::current))
    }

    /// The URL of a link to mail to the person whom [`Self::ask_for_link`] gave.
    pub async fn link_to_mail(&self, person: &Person) -> Result<String, Refusal> {
        Ok(self
            .sign_in_url(&credential::issue_for(&self.store, CredentialKind::Link, person, MAILED_LINK_LASTS).await?))
    }

    /// The providers and chat services at which this person has connected an account.
    pub async fn issuers_of(&self, email: &str) -> Result<Vec<String>, Refusal> {
        let accounts = self.store.listing(email).await?.into_iter().flat_map(|listing| listing.accounts);
        Ok(accounts.map(|account| account.issuer).collect())
    }

    pub(crate) fn sign_in_url(&self, link: &str) -> String {
        format!("{}/sign-in/{link}", self.catalog().public_url())
    }
}
