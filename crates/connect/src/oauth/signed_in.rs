//! The tokens that the operator's sign-in to an MCP server gave. All nodes share them, and one at a time renews them.

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use url::Url;
use visto_core::{Period, Refusal, Timestamp};
use visto_gate::{Mask, RENEWAL_TIME, TokenSlot, TokenStore};

use super::{
    NoToken,
    endpoint::{Endpoint, Granted},
    refresh::LOOK_AGAIN,
    settings::OAuthSettings,
};
use crate::{
    http::Http,
    outbound::{Hosts, Outbound},
};

/// An MCP destination whose `oauth` table names no token endpoint, which is therefore found at the sign-in.
pub struct SignIn {
    pub(super) destination: String,
    pub(super) http: Http,
    pub(super) settings: OAuthSettings,
    owner: String,
}

/// Who the gate is to an authorisation server. It stays with the tokens, so it never goes to another.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Registration {
    pub issuer: String,
    pub token_url: String,
    /// Whether the server is at a public address. It may then lead only to others that are.
    pub is_public: bool,
    pub resource: Option<String>,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub takes_body: bool,
    pub scopes: Vec<String>,
    /// Whether the client's own credentials are the grant, so that nobody consents.
    pub is_unattended: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Tokens {
    pub registration: Registration,
    access_token: String,
    until: Timestamp,
    refresh_token: Option<String>,
}

impl Tokens {
    pub fn new(registration: Registration, granted: Granted, now: Timestamp) -> Self {
        let until = now + Period(granted.lasts.as_millis() as i64);
        Self { registration, access_token: granted.access_token, until, refresh_token: granted.refresh_token }
    }
}

impl SignIn {
    /// `owner` and the error are as for [`super::OAuth::new`].
    pub fn new(
        destination: &str,
        http: Http,
        settings: OAuthSettings,
        owner: &str,
    ) -> Result<Self, (&'static str, String)> {
        settings.check_for_sign_in().map_err(|(key, problem)| (key, problem.into()))?;
        Ok(Self { destination: destination.into(), http, settings, owner: owner.into() })
    }

    pub fn secrets(&self) -> Vec<String> {
        self.settings.secrets()
    }

    /// The URL is part of its name, so no token follows a destination that points elsewhere.
    pub(super) fn slot(&self, store: &TokenStore) -> TokenSlot {
        store.slot(&["mcp sign-in", &self.owner, &self.destination, &self.http.base_url()])
    }

    pub(super) fn outbound(&self, is_public: bool) -> Outbound {
        let own = self.http.outbound();
        if is_public && !own.is_guarded() { own.guarded(Hosts::default()) } else { own.clone() }
    }

    pub(super) fn endpoint(&self, client: &Registration) -> Result<Endpoint> {
        let url: Url = client.token_url.parse()?;
        let mut params = self.settings.params.clone();
        params.extend(client.resource.clone().map(|resource| ("resource".into(), resource)));
        // A secret in the configuration may have been replaced since the sign-in.
        let configured = self.settings.client_secret.clone();
        let configured = configured.filter(|_| self.settings.client_id.as_ref() == Some(&client.client_id));
        Ok(Endpoint {
            http: Http::new(url.clone(), Default::default(), RENEWAL_TIME, None, &self.outbound(client.is_public))?,
            url,
            client_id: client.client_id.clone(),
            client_secret: configured.or_else(|| client.client_secret.clone()),
            scopes: if client.is_unattended { client.scopes.clone() } else { Vec::new() },
            params,
            takes_body: client.takes_body.into(),
        })
    }

    /// The sentence that tells the operator what to do. Only plain scopes go into it, since they come from the server.
    pub fn advice(&self, scopes: &[String]) -> String {
        let is_plain = |scope: &&String| scope.chars().all(|c| c.is_ascii_alphanumeric() || ":/._-".contains(c));
        let options: String = scopes.iter().filter(is_plain).map(|scope| format!(" --scope={scope}")).collect();
        format!("The operator signs in with `visto servers sign-in {}{options}`.", self.destination)
    }

    /// A token other than `refused`. It is read each time, so a new sign-in or a sign-out holds at once on every node.
    pub async fn token(&self, store: &TokenStore, refused: Option<&str>) -> Result<String, NoToken> {
        let no_database = |refusal: Refusal| NoToken::because(refusal.detail);
        let advising = |why: &str| NoToken::because(format!("{why} {}", self.advice(&[])));
        let (slot, began) = (self.slot(store), Instant::now());
        while began.elapsed() < RENEWAL_TIME.to_duration() {
            let stored = slot.read::<Tokens>().await.map_err(no_database)?;
            let old = stored.value.clone().ok_or_else(|| advising("Nobody has signed in to this server."))?;
            let can_renew = old.refresh_token.is_some() || old.registration.is_unattended;
            match (refused == Some(old.access_token.as_str()), can_renew) {
                (true, false) => return Err(advising("The server no longer accepts the sign-in.")),
                // Some tokens never end, and only the server can tell.
                (false, _) if !can_renew || stored.now < old.until => return Ok(old.access_token),
                _ => {}
            }
            let endpoint = self.endpoint(&old.registration).map_err(|error| NoToken::because(format!("{error:#}.")))?;
            let (mask, now) = (Mask::new(&endpoint.client_secret), stored.now);
            let exchange = async move {
                let new = Tokens::new(old.registration, endpoint.exchange(old.refresh_token.as_deref()).await?, now);
                Ok::<_, NoToken>(Tokens { refresh_token: new.refresh_token.or(old.refresh_token), ..new })
            };
            match slot.renew(&stored, exchange).await.map_err(no_database)? {
                Some(Ok(new)) => return Ok(new.access_token),
                Some(Err(NoToken { why, retry_after })) => {
                    return Err(NoToken { retry_after, ..advising(&mask.text(why)) });
                }
                None => tokio::time::sleep(LOOK_AGAIN).await,
            }
        }
        Err(NoToken::because("Another node has not finished renewing it."))
    }

    pub async fn sign_out(&self, store: &TokenStore) -> Result<(), Refusal> {
        self.slot(store).clear().await
    }
}
