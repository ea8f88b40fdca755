//! Finds the person behind an account at an OpenID provider, and brings their grants in line with their groups.
//!
//! Only issuer and subject are stable, so an address is used once, to connect the two, and only if it is verified.

use visto_core::{
    Refusal,
    authority::{Grant, Person},
};
use visto_store::{Account, Error::Conflict};

use super::{Denial, Provider, oidc::Vouched};
use crate::{
    admin::{Deed, ROUNDS, difference, holdings, recording},
    gate::{Gate, refuse, unavailable},
};

/// `connects` is the address of someone who is signed in and wants this account to be theirs.
pub async fn admit(
    gate: &Gate,
    provider: &Provider,
    vouched: &Vouched,
    connects: Option<&str>,
) -> Result<Result<Person, Denial>, Refusal> {
    for _ in 0..ROUNDS {
        match try_to_admit(gate, provider, vouched, connects).await {
            Err(Conflict(_)) => {}
            admitted => return admitted.map_err(refuse),
        }
    }
    Err(unavailable("Others keep changing this person."))
}

async fn try_to_admit(
    gate: &Gate,
    provider: &Provider,
    vouched: &Vouched,
    connects: Option<&str>,
) -> visto_store::Result<Result<Person, Denial>> {
    let (store, issuer) = (&gate.store, &provider.settings.issuer);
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
    let (deed, details) = match (&old, &known) {
        (None, _) => (Deed::PersonAdded, holdings(&person)),
        (Some(old), None) => (Deed::AccountConnected, difference(old, &person)),
        (Some(old), Some(known)) if *old == person && *known == account => return Ok(Ok(person)),
        (Some(old), Some(_)) => (Deed::PersonChanged, difference(old, &person)),
    };
    let store = recording(gate, &format!("oidc:{}", provider.settings.name), deed, email, details);
    store.save_account(&account, old.as_ref(), &person).await.map(|()| Ok(person))
}
