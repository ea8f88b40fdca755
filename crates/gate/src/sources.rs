//! Where a person's grants come from, and the disconnecting of their accounts at providers.

use visto_client as wire;
use visto_core::{
    Code, Refusal,
    authority::{Grant, Person},
};
use visto_store::{Account, Conflict, Error, Listing, Store};

use crate::{
    gate::Gate,
    journal::{EntryKind, grant_difference, recording},
};

#[derive(Default)]
pub struct Sources {
    pub by_hand: Vec<String>,
    pub accounts: Vec<wire::ProviderAccount>,
}

impl Sources {
    pub(crate) fn of(listing: &Listing) -> Self {
        let written = |grants: &[Grant]| grants.iter().map(Grant::to_string).collect();
        let show = |account: &Account| wire::ProviderAccount {
            provider: provider_of(account).into(),
            issuer: account.issuer.clone(),
            subject: account.subject.clone(),
            email: account.address.clone(),
            grants: written(&account.grants),
            confirmed_until: account.confirmed_until.filter(|until| until.0 > 0).map(|until| until.to_jiff()),
            lapsed: !account.grants.is_empty() && !account.is_confirmed(listing.now),
        };
        let accounts = listing.accounts.iter().filter(|account| account.is_at_provider()).map(show).collect();
        Self { by_hand: written(&listing.stored.grants), accounts }
    }
}

fn provider_of(account: &Account) -> &str {
    account.provider.as_ref().unwrap_or(&account.issuer)
}

impl Gate {
    pub async fn sources(&self, email: &str) -> Result<Sources, Refusal> {
        Ok(self.store.listing(email).await?.as_ref().map(Sources::of).unwrap_or_default())
    }

    /// Disconnects one of the person's own accounts. They stay signed in here, and nowhere else.
    pub async fn disconnect(&self, person: &Person, provider: &str) -> Result<(), Refusal> {
        let listing = self.store.listing(person.name()).await?.ok_or_else(no_such_account)?;
        let (name, kept) = (person.name_on_record(), person.key.as_ref().map_or("", |key| &key.selector));
        let store = |details| recording(self, &name, EntryKind::AccountDisconnected, &name, details);
        disconnect(&listing, provider, kept, store).await
    }
}

fn no_such_account() -> Refusal {
    Refusal::new(Code::NotFound, "No account at that provider is connected.")
}

/// Whoever has the account may be signed in through it, so the person's sign-ins end too, but for the one `kept`.
pub(crate) async fn disconnect(
    listing: &Listing,
    provider: &str,
    kept: &str,
    recording: impl FnOnce(Vec<String>) -> Store,
) -> Result<(), Refusal> {
    let is_meant =
        |account: &&Account| account.is_at_provider() && [provider_of(account), &account.issuer].contains(&provider);
    let account = listing.accounts.iter().find(is_meant).ok_or_else(no_such_account)?;
    let details = [vec![format!("oidc:{}", provider_of(account))], grant_difference(&account.grants, &[])].concat();
    match recording(details).disconnect_account(&account.issuer, &account.email, kept).await {
        Err(Error::Conflict(Conflict::Row)) => Err(no_such_account()),
        done => Ok(done?),
    }
}
