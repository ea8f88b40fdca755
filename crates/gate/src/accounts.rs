//! Finds the person behind an account at an OpenID provider, and brings their grants in line with their groups.
//!
//! Only issuer and subject are stable, so an address is used once, to connect the two, and only if it is verified.

use visto_core::{
    Period, Refusal,
    authority::{Grant, Person},
    words,
};
use visto_store::{Account, Error::Conflict};

use crate::{
    credential::{self, CredentialKind},
    gate::Gate,
    journal::{EntryKind, ROUNDS, difference, holdings, recording},
    sign_in::Session,
};

/// Groups are read at sign-in, so this bounds how long the inbox trusts them.
const SIGN_IN_LASTS: Period = Period::hours(12);

words! {
    /// Why someone was not signed in.
    pub enum Denial {
        Unreachable = "unreachable",
        Lapsed = "lapsed",
        Refused = "refused",
        WrongDomain = "wrong-domain",
        TooManyGroups = "too-many-groups",
        Unverified = "unverified",
        NotInvited = "not-invited",
        Taken = "taken",
    }
}

/// What a provider vouches for.
pub struct Vouched {
    /// Its name in the configuration.
    pub provider: String,
    pub issuer: String,
    pub subject: String,
    /// Only if the provider has verified it.
    pub email: Option<String>,
    pub grants: Vec<Grant>,
}

impl Gate {
    /// `connects` is the address of someone who is signed in and wants this account to be theirs.
    pub async fn sign_in_vouched(
        &self,
        vouched: &Vouched,
        connects: Option<&str>,
    ) -> Result<Result<Session, Denial>, Refusal> {
        for _ in 0..ROUNDS {
            let person = match try_to_admit(self, vouched, connects).await {
                Err(Conflict(_)) => continue,
                Err(error) => return Err(error.into()),
                Ok(Err(denial)) => return Ok(Err(denial)),
                Ok(Ok(person)) => person,
            };
            self.store.close_invitation(person.name()).await?;
            let cookie =
                credential::issue_for(&self.store, CredentialKind::Cookie, person.name(), SIGN_IN_LASTS).await?;
            return Ok(Ok(Session { cookie, lasts: SIGN_IN_LASTS }));
        }
        Err(Refusal::unavailable("Others keep changing this person."))
    }
}

async fn try_to_admit(
    gate: &Gate,

    vouched: &Vouched,
    connects: Option<&str>,
) -> visto_store::Result<Result<Person, Denial>> {
    let (store, issuer) = (&gate.store, &vouched.issuer);
    let known = store.account(issuer, &vouched.subject).await?;
    let Some(email) = known.as_ref().map(|known| &*known.email).or(connects).or(vouched.email.as_deref()) else {
        return Ok(Err(Denial::Unverified));
    };
    // An address that passes to a new colleague must not bring its former holder's grants along.
    let has_another = known.is_none() && store.accounts_of(email).await?.iter().any(|other| other.issuer == *issuer);
    if has_another || connects.is_some_and(|person| person != email) {
        return Ok(Err(Denial::Taken));
    }
    let old = store.person(email).await?;
    if old.is_none() && vouched.grants.is_empty() {
        return Ok(Err(Denial::NotInvited));
    }

    let mut person = old.clone().unwrap_or_else(|| Person::listed(email.into(), Vec::new()));
    let mut by_groups: Vec<Grant> = known.as_ref().map(|known| known.grants.clone()).unwrap_or_default();
    for lost in by_groups.extract_if(.., |grant| !vouched.grants.contains(grant)) {
        person.grants.retain(|grant| *grant != lost);
    }
    for grant in &vouched.grants {
        if !person.grants.contains(grant) {
            person.grants.push(grant.clone());
            by_groups.extend((!by_groups.contains(grant)).then(|| grant.clone()));
        }
    }
    let account =
        Account { issuer: issuer.clone(), subject: vouched.subject.clone(), email: email.into(), grants: by_groups };
    let (kind, details) = match (&old, &known) {
        (None, _) => (EntryKind::PersonAdded, holdings(&person)),
        (Some(old), None) => (EntryKind::AccountConnected, difference(old, &person)),
        (Some(old), Some(known)) if *old == person && *known == account => return Ok(Ok(person)),
        (Some(old), Some(_)) => (EntryKind::PersonChanged, difference(old, &person)),
    };
    let store = recording(gate, &format!("oidc:{}", vouched.provider), kind, email, details);
    store.save_account(&account, old.as_ref(), &person).await.map(|()| Ok(person))
}
