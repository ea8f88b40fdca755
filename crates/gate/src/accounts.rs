//! Finds the person behind an account at an OpenID provider, and brings their grants in line with their groups.
//!
//! Only issuer and subject are stable, so an address is used once, to connect the two, and only if it is verified.

use visto_core::{
    Period, Refusal, Timestamp,
    authority::{Grant, Person},
    secret::Secret,
    words,
};
use visto_store::{Account, Error::Conflict, Listing};

use crate::{
    cipher,
    credential::{self, CredentialKind},
    gate::Gate,
    journal::{EntryKind, ROUNDS, grant_difference, recording},
    newcomers::newcomer,
    sign_in::{SIGN_IN_LASTS, Session},
};

/// The longest time for which a provider's word on someone's groups holds.
pub const GRANTS_LAST: Period = Period::hours(12);
/// Some providers end a refresh token that has lain unused for half an hour.
const CONFIRM_EVERY: Period = Period::minutes(15);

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
    /// How long the grants hold unless they are confirmed.
    pub lasts: Period,
    pub refresh_token: Option<String>,
}

impl Vouched {
    /// The account as this leaves it. Without a new refresh token, the earlier one goes on.
    pub(crate) fn applied_to(&self, mut account: Account, now: Timestamp, secret: &Secret) -> Account {
        keep_refresh_token(&mut account, self.refresh_token.as_deref(), secret);
        let (provider, confirmed_until) = (Some(self.provider.clone()), Some(now + self.lasts));
        let address = self.email.clone().or(account.address.take());
        Account { grants: self.grants.clone(), address, provider, confirmed_until, ..account }
    }
}

pub(crate) fn keep_refresh_token(account: &mut Account, token: Option<&str>, secret: &Secret) {
    if let Some(token) = token {
        account.refresh_token = cipher::encrypt(secret, &[&account.issuer, &account.subject], token);
    }
}

/// When the provider is next to be asked, if it can be. There are a few tries before the grants lapse.
pub(crate) fn next_confirmation(account: &Account, now: Timestamp, lasts: Period) -> Option<Timestamp> {
    account.refresh_token.as_ref().map(|_| now + CONFIRM_EVERY.min(Period(lasts.0 / 4)))
}

impl Gate {
    /// `connects` is someone who is signed in and wants this account to be theirs.
    pub async fn sign_in_vouched(
        &self,
        vouched: &Vouched,
        connects: Option<&Person>,
    ) -> Result<Result<Session, Denial>, Refusal> {
        for _ in 0..ROUNDS {
            let person = match try_to_admit(self, vouched, connects).await {
                Err(Conflict(_)) => continue,
                Err(error) => return Err(error.into()),
                Ok(Err(denial)) => return Ok(Err(denial)),
                Ok(Ok(person)) => person,
            };
            self.store.close_invitation(person.name()).await?;
            let cookie = credential::issue_for(&self.store, CredentialKind::Cookie, &person, SIGN_IN_LASTS).await?;
            return Ok(Ok(Session { cookie, lasts: SIGN_IN_LASTS }));
        }
        Err(Refusal::unavailable("Other calls are changing this person at the same time."))
    }

    /// The person whose account this is, unless they have been removed.
    pub(crate) async fn holder_of(&self, account: &Account) -> visto_store::Result<Option<Listing>> {
        let is_theirs = |listing: &Listing| {
            listing.account_at(&account.issuer).is_some_and(|theirs| theirs.subject == account.subject)
        };
        Ok(self.store.listing(&account.email).await?.filter(is_theirs))
    }
}

async fn try_to_admit(
    gate: &Gate,
    vouched: &Vouched,
    connects: Option<&Person>,
) -> visto_store::Result<Result<Person, Denial>> {
    let (store, issuer) = (&gate.store, &vouched.issuer);
    let stored = store.account(issuer, &vouched.subject).await?;
    let holder = if let Some(stored) = &stored { gate.holder_of(stored).await? } else { None };
    let known = stored.as_ref().filter(|_| holder.is_some());
    let email = known.map(|known| &*known.email).or(connects.map(Person::name)).or(vouched.email.as_deref());
    let Some(email) = email else { return Ok(Err(Denial::Unverified)) };
    let listing = if holder.is_some() { holder } else { store.listing(email).await? };
    // An address that passes to a new colleague must not bring its former holder's grants along.
    let has_another = known.is_none() && listing.as_ref().is_some_and(|listing| listing.account_at(issuer).is_some());
    let is_someone_else = |person: &Person| listing.as_ref().is_none_or(|listing| listing.stored.id != person.id);
    // A guest comes in through the application alone, so that it can shut them out.
    if has_another || connects.is_some_and(|person| is_someone_else(person) || person.id.is_guest()) {
        return Ok(Err(Denial::Taken));
    }
    let is_new = listing.is_none();
    let (person, now) = match listing {
        Some(listing) => (listing.stored, listing.now),
        None if vouched.grants.is_empty() => return Ok(Err(Denial::NotInvited)),
        None => (newcomer(store, Person::listed(email.into(), Vec::new())).await?, store.now().await?),
    };

    let old = known.cloned().unwrap_or_else(|| Account::of(&person, issuer, &vouched.subject));
    let details = grant_difference(&old.grants, &vouched.grants);
    let kind = match known {
        None if is_new => Some(EntryKind::PersonAdded),
        None => Some(EntryKind::AccountConnected),
        Some(_) => (!details.is_empty()).then_some(EntryKind::PersonChanged),
    };
    let (by, subject) = (format!("oidc:{}", vouched.provider), person.name_on_record());
    let store = kind.map_or_else(|| store.clone(), |kind| recording(gate, &by, kind, &subject, details));
    let new = vouched.applied_to(old, now, gate.secret());
    store.save_account((stored.as_ref(), &new), (&person, is_new), next_confirmation(&new, now, vouched.lasts)).await?;
    Ok(Ok(person))
}
