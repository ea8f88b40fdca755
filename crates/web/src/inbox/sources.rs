//! Where each of a person's grants comes from, and their accounts at providers, as their page and an administrator's show it.

use visto_client::ProviderAccount;
use visto_core::Timestamp;
use visto_gate::application_issuer;

use super::visitor::Visitor;
use crate::app::App;

pub struct SourcedGrant {
    pub grant: String,
    pub is_by_hand: bool,
    pub is_held: bool,
    /// In the reader's language.
    pub sources: String,
}

pub struct Connected {
    pub label: String,
    pub issuer: String,
    /// Its address, or else its subject.
    pub name: String,
    /// For an account that gives grants now.
    pub confirmed_until: Option<Timestamp>,
}

pub struct Sources {
    pub grants: Vec<SourcedGrant>,
    pub accounts: Vec<Connected>,
}

impl Sources {
    pub fn of(app: &App, v: &Visitor, visto_gate::Sources { by_hand, accounts }: visto_gate::Sources) -> Self {
        let label = |account: &ProviderAccount| {
            let configured = app.providers.iter().find(|provider| provider.settings.issuer == account.issuer);
            configured.map_or(&account.provider, |provider| &provider.settings.label).clone()
        };
        let mut grants: Vec<SourcedGrant> = Vec::new();
        for grant in by_hand.iter().chain(accounts.iter().flat_map(|account| &account.grants)) {
            if grants.iter().any(|listed| listed.grant == *grant) {
                continue;
            }
            let (is_by_hand, giving) =
                (by_hand.contains(grant), accounts.iter().filter(|one| one.grants.contains(grant)));
            let is_held = is_by_hand || giving.clone().any(|account| !account.lapsed);
            let from = giving.map(|one| {
                let key = match (one.issuer.starts_with(&application_issuer("")), one.lapsed) {
                    (true, true) => "source-application-lapsed",
                    (true, false) => "source-application",
                    (false, true) => "source-lapsed",
                    (false, false) => "source-group",
                };
                v.with(key, label(one))
            });
            let sources =
                is_by_hand.then(|| v.t("source-hand")).into_iter().chain(from).collect::<Vec<_>>().join(" · ");
            grants.push(SourcedGrant { grant: grant.clone(), is_by_hand, is_held, sources });
        }
        let connected = |account: &ProviderAccount| Connected {
            label: label(account),
            issuer: account.issuer.clone(),
            name: account.email.as_ref().unwrap_or(&account.subject).clone(),
            confirmed_until: account
                .confirmed_until
                .filter(|_| !account.lapsed && !account.grants.is_empty())
                .map(Into::into),
        };
        Self { grants, accounts: accounts.iter().map(connected).collect() }
    }
}
