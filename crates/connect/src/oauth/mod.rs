//! OAuth 2 as a client: the access token of a destination or a mail server, fetched when it is needed and then cached.

mod challenge;
mod discovery;
mod endpoint;
mod refresh;
mod service_account;
mod settings;
mod signed_in;
mod signing_in;

use std::{sync::Arc, time::Duration};

use tokio::{sync::Mutex, time::Instant};
use visto_core::{
    Period,
    delivery::{Report, SendResult},
};
use visto_gate::{Mask, TokenStore};

pub use self::{challenge::Challenge, settings::OAuthSettings, signed_in::SignIn, signing_in::Consent};
use self::{endpoint::Endpoint, settings::Grant};
use crate::outbound::Outbound;

/// Cheap to clone, and the clones share their token.
#[derive(Clone)]
pub struct OAuth(Arc<Source>);

struct Source {
    endpoint: Arc<Endpoint>,
    grant: Grant,
    owner: String,
    secrets: Vec<String>,
    /// Locked while a token is fetched, so that all who wait share one call.
    cache: Arc<Mutex<Cache>>,
}

#[derive(Default)]
struct Cache {
    token: Option<(String, Instant)>,
    failure: Option<(NoToken, Instant)>,
}

/// Why there is no token. Whatever needed it has not left.
#[derive(Debug, Clone, thiserror::Error)]
#[error("Visto could not get an OAuth token. {why}")]
pub struct NoToken {
    why: String,
    retry_after: Option<Period>,
}

impl NoToken {
    fn because(why: impl Into<String>) -> Self {
        Self { why: why.into(), retry_after: None }
    }

    pub fn report(&self) -> Report {
        let report = Report::error(SendResult::NotDone, format!("Not transmitted. {self}"));
        Report { retry_after: self.retry_after, ..report }
    }
}

impl OAuth {
    /// `owner` keeps the stored tokens of one tenant from another's, and is empty for the operator's own. The error is
    /// a key of the table, and the rest of a sentence that starts with that key.
    pub fn new(
        settings: OAuthSettings,
        owner: &str,
        roots: Option<Vec<u8>>,
        outbound: &Outbound,
    ) -> Result<Self, (&'static str, String)> {
        let secrets = settings.secrets();
        let (endpoint, grant) = settings.compile(roots, outbound)?;
        let (endpoint, owner) = (Arc::new(endpoint), owner.into());
        Ok(Self(Arc::new(Source { endpoint, grant, owner, secrets, cache: Arc::default() })))
    }

    pub fn token_url(&self) -> &url::Url {
        &self.0.endpoint.url
    }

    /// What is to be masked wherever it comes back.
    pub fn secrets(&self) -> &[String] {
        &self.0.secrets
    }

    /// Whether it has a refresh token, which only the installation's own database can keep track of.
    pub fn needs_store(&self) -> bool {
        matches!(self.0.grant, Grant::RefreshToken(_))
    }

    /// A token other than `refused`, unless the provider gives that one again. The fetch outlives a caller who leaves.
    pub async fn token(
        &self,
        store: Option<&TokenStore>,
        refused: Option<&str>,
        within: Period,
    ) -> Result<String, NoToken> {
        let asked = Instant::now();
        let get = async {
            let mut cache = self.0.cache.clone().lock_owned().await;
            cache.token.take_if(|(token, until)| *until <= Instant::now() || Some(token.as_str()) == refused);
            match (&cache.token, &cache.failure) {
                (Some((token, _)), _) => return Ok(token.clone()),
                (None, Some((failure, at))) if asked < *at => return Err(failure.clone()),
                _ => {}
            }
            let (source, store, refused) = (self.0.clone(), store.cloned(), refused.map(String::from));
            let fetch = tokio::spawn(async move {
                let began = Instant::now();
                let fetched = source.fetch(store, refused).await;
                cache.token = fetched.as_ref().ok().map(|(token, lasts)| (token.clone(), began + *lasts));
                cache.failure = fetched.as_ref().err().map(|failure| (failure.clone(), Instant::now()));
                fetched.map(|(token, _)| token)
            });
            fetch.await.unwrap_or_else(|_| Err(NoToken::because("The server is stopping.")))
        };
        let token = tokio::time::timeout(within.to_duration(), get).await;
        token.unwrap_or_else(|_| Err(NoToken::because("None came in time.")))
    }
}

impl Source {
    /// A token, and for how long it is to be used.
    async fn fetch(&self, store: Option<TokenStore>, refused: Option<String>) -> Result<(String, Duration), NoToken> {
        let fetched = match (&self.grant, store) {
            (Grant::ClientCredentials, _) => {
                self.endpoint.exchange(None).await.map(|got| (got.access_token, got.lasts))
            }
            (Grant::ServiceAccount(account), _) => {
                let assertion = account.assertion(&self.endpoint.scopes).map_err(NoToken::because)?;
                self.endpoint.exchange_assertion(&assertion).await.map(|got| (got.access_token, got.lasts))
            }
            (Grant::RefreshToken(first), Some(store)) => {
                // Named by the grant and not by the destination, so all who were given that token follow its successors.
                let slot = store.slot(&[&self.owner, self.endpoint.url.as_str(), &self.endpoint.client_id, first]);
                refresh::access_token(&self.endpoint, &slot, first, refused.as_deref()).await
            }
            (Grant::RefreshToken(_), None) => Err(NoToken::because("A refresh token needs the database.")),
        };
        fetched.map_err(|failure| NoToken { why: Mask::new(&self.secrets).text(failure.why), ..failure })
    }
}
