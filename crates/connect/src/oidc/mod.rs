//! OpenID Connect: the authorization code flow with PKCE, and the checks on its ID token.

mod claims;
mod confirm;

use std::time::Duration;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use indexmap::IndexMap;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;
use visto_core::{Period, Timestamp, authority::Grant, secret::sha256};
use visto_gate::{Denial, Vouched};

pub use self::confirm::keep_confirming;
use crate::{
    http,
    jwt::{GrantSource, Issuer, Keys, MAX_ANSWER_BYTES, fetch},
    outbound::{Client, Outbound},
};

const OFFLINE_ACCESS: &str = "offline_access";
const TIMEOUT: Duration = Duration::from_secs(10);
const ENTRA: &str = "https://login.microsoftonline.com/";
const GOOGLE: &str = "https://accounts.google.com";

pub struct ProviderSettings {
    pub name: String,
    pub label: String,
    pub issuer: String,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub groups_claim: String,
    pub groups: IndexMap<String, Vec<Grant>>,
    pub verified_claim: String,
    pub hosted_domain: Option<String>,
    /// How long its grants hold unless it confirms them.
    pub grants_last: Period,
    /// Whether to ask for a refresh token. Without a choice, it is asked for where it is on offer and of use.
    pub offline_access: Option<bool>,
}

pub struct Provider {
    pub settings: ProviderSettings,
    http: Client,
    /// Fetched at first use, so that a provider that is down does not stop the gate from starting.
    endpoints: OnceCell<Endpoints>,
}

struct Endpoints {
    authorization: Url,
    token: Url,
    userinfo: Option<Url>,
    takes_basic: bool,
    offers_offline_access: bool,
    /// The `prompt` that lets someone use another account than the one that they are signed in to.
    other_account: &'static str,
    issuer: Issuer,
}

/// One sign-in on its way. The browser that began it holds this in a signed cookie.
#[derive(Serialize, Deserialize)]
pub struct Flow {
    pub provider: String,
    pub state: String,
    nonce: String,
    verifier: String,
    pub next: String,
    /// Someone who is signed in, and is connecting this account.
    pub connects: Option<String>,
    pub until: Timestamp,
}

impl Flow {
    pub fn new(provider: &Provider, next: String, connects: Option<String>, until: Timestamp) -> Self {
        let [state, nonce, verifier] = [(); 3].map(|()| URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()));
        Self { provider: provider.settings.name.clone(), state, nonce, verifier, next, connects, until }
    }
}

impl Provider {
    pub fn new(settings: ProviderSettings, outbound: &Outbound) -> Self {
        Self { settings, http: outbound.client(TIMEOUT), endpoints: OnceCell::new() }
    }

    /// Where to send the browser. With `chooses`, the provider asks which account to use.
    pub async fn authorization_url(&self, flow: &Flow, redirect_uri: &str, chooses: bool) -> Result<Url, Denial> {
        let (settings, endpoints) = (&self.settings, self.endpoints().await?);
        let (mut url, mut scopes) = (endpoints.authorization.clone(), settings.scopes.clone());
        let is_of_use = endpoints.offers_offline_access && !settings.groups.is_empty();
        if settings.offline_access.unwrap_or(is_of_use) && !scopes.iter().any(|scope| scope == OFFLINE_ACCESS) {
            scopes.push(OFFLINE_ACCESS.into());
        }
        // The standard wants consent for a refresh token. Most providers don't, and would then ask at every sign-in.
        let consent = (settings.offline_access == Some(true)).then_some("consent");
        let prompt =
            chooses.then_some(endpoints.other_account).into_iter().chain(consent).collect::<Vec<_>>().join(" ");
        let challenge = URL_SAFE_NO_PAD.encode(hex::decode(sha256(flow.verifier.as_bytes())).unwrap_or_default());
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &settings.client_id),
                ("redirect_uri", redirect_uri),
            ])
            .extend_pairs([("scope", &scopes.join(" ")), ("state", &flow.state), ("nonce", &flow.nonce)])
            .extend_pairs([("code_challenge", challenge.as_str()), ("code_challenge_method", "S256")])
            .extend_pairs((!prompt.is_empty()).then_some(("prompt", prompt)))
            .extend_pairs(settings.hosted_domain.iter().map(|domain| ("hd", domain)));
        Ok(url)
    }

    /// Exchanges the code that the browser brought back.
    pub async fn redeem(&self, flow: &Flow, code: &str, redirect_uri: &str) -> Result<Vouched, Denial> {
        let endpoints = self.endpoints().await?;
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", &flow.verifier),
        ];
        let tokens = self.exchange(endpoints, form).await.map_err(|error| match error {
            Some(_) => self.deny(Denial::Refused, "the code was refused. Check client_id and client_secret"),
            None => self.deny(Denial::Unreachable, "the token endpoint gave no answer"),
        })?;
        let claims = self.id_token(endpoints, &tokens).await?;
        if claims["nonce"] != flow.nonce {
            return Err(self.deny(Denial::Refused, "the ID token is not for this sign-in"));
        }
        self.vouch(endpoints, &tokens, &claims).await
    }

    /// The token endpoint's answer, or else its `error` if it refused.
    async fn exchange<'a>(
        &'a self,
        endpoints: &Endpoints,
        mut form: Vec<(&str, &'a str)>,
    ) -> Result<Value, Option<Value>> {
        let settings = &self.settings;
        let mut call = self.http.post(&endpoints.token).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        match settings.client_secret.as_deref() {
            Some(secret) if endpoints.takes_basic => {
                call = call.basic_auth(encode(&settings.client_id), Some(encode(secret)))
            }
            secret => form.extend(
                secret.map(|secret| ("client_secret", secret)).into_iter().chain([("client_id", &*settings.client_id)]),
            ),
        }
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let response = call.body(body).send().await.map_err(|_| None)?;
        let status = response.status();
        let answer = serde_json::from_slice::<Value>(&http::read_start(response, MAX_ANSWER_BYTES).await).ok();
        if status.is_client_error() {
            return Err(Some(answer.unwrap_or_default()["error"].clone()));
        }
        answer.filter(|_| status.is_success()).ok_or(None)
    }

    /// Fetches its discovery document, and says what is wrong with it.
    pub async fn check(&self) -> Result<(), &'static str> {
        self.discovered().await.map(drop)
    }

    async fn endpoints(&self) -> Result<&Endpoints, Denial> {
        self.discovered().await.map_err(|why| self.deny(Denial::Unreachable, why))
    }

    async fn discovered(&self) -> Result<&Endpoints, &'static str> {
        let ProviderSettings { issuer, client_id, .. } = &self.settings;
        let discover = async || {
            let address = format!("{}/.well-known/openid-configuration", issuer.trim_end_matches('/'));
            let found = fetch(self.http.get(address)).await.map_err(|_| "its discovery document cannot be fetched")?;
            if found["issuer"] != *issuer {
                return Err("its discovery document names another issuer. Copy that one exactly");
            }
            let url = |key: &str| {
                let url = found[key].as_str().and_then(|url| Url::parse(url).ok());
                url.filter(|url| url.scheme() == "https" || (url.scheme() == "http" && issuer.starts_with("http:")))
                    .ok_or("its discovery document lacks an endpoint")
            };
            let lists =
                |key: &str, wanted: &str| found[key].as_array().is_some_and(|all| all.iter().any(|one| one == wanted));
            // Every provider knows `login`, and some refuse `select_account`.
            let has_chooser =
                issuer == GOOGLE || issuer.starts_with(ENTRA) || lists("prompt_values_supported", "select_account");
            let methods = found["token_endpoint_auth_methods_supported"].as_array();
            let (keys, grants) = (Keys::published(url("jwks_uri")?), GrantSource::Claim(String::new()));
            Ok(Endpoints {
                authorization: url("authorization_endpoint")?,
                token: url("token_endpoint")?,
                userinfo: url("userinfo_endpoint").ok(),
                offers_offline_access: lists("scopes_supported", OFFLINE_ACCESS),
                other_account: if has_chooser { "select_account" } else { "login" },
                takes_basic: methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic")),
                issuer: Issuer::new(issuer.clone(), client_id.clone(), keys, grants, self.http.outbound()),
            })
        };
        self.endpoints.get_or_try_init(discover).await
    }

    fn deny(&self, denial: Denial, why: &str) -> Denial {
        tracing::warn!(provider = self.settings.name, "the provider did not vouch for someone: {why}");
        denial
    }
}
