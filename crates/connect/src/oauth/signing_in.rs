//! The operator's sign-in to an MCP server: discovery, registration, consent, and the exchange of the code.

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use oauth2::{AuthUrl, ClientId, CsrfToken, PkceCodeChallenge, RedirectUrl, Scope, basic::BasicClient};
use reqwest::{
    Method,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::{Value, json};
use url::Url;
use visto_core::{json::excerpt, secret::equal_in_constant_time};
use visto_gate::TokenStore;

use super::{
    challenge::Challenge,
    discovery::{Authority, Found, discover, learnt, lists},
    endpoint::Granted,
    signed_in::{Registration, SignIn, Tokens},
};
use crate::{
    documents::{MAX_DOCUMENT_BYTES, TIMEOUT},
    http::{describe, read_start},
    outbound::Hosts,
};

const BASIC: &str = "client_secret_basic";
const IN_BODY: &str = "client_secret_post";

/// A sign-in that waits for the operator's browser.
pub struct Consent {
    /// For the operator to open.
    pub url: Url,
    registration: Registration,
    redirect_uri: String,
    state: String,
    verifier: String,
    must_name_issuer: bool,
}

fn parameter(url: &Url, wanted: &str) -> Option<String> {
    url.query_pairs().find(|(name, _)| name == wanted).map(|(_, value)| value.into())
}

impl Consent {
    /// Whether the browser came to this address from this very sign-in.
    pub fn is_answered_by(&self, address: &Url) -> bool {
        parameter(address, "state").is_some_and(|state| equal_in_constant_time(state, &self.state))
    }
}

impl SignIn {
    /// Whether the client was registered by hand, and so with a fixed redirect URI.
    pub fn is_registered(&self) -> bool {
        self.settings.client_id.is_some()
    }

    /// Gives nothing if it is done already, because the server wants no person's consent.
    pub async fn begin(&self, store: &TokenStore, more: &[String], redirect_uri: &str) -> Result<Option<Consent>> {
        let mut server = self.http.base().clone();
        server.set_query(None);
        let strict = self.outbound(false).guarded(Hosts::default());
        let is_public = strict.resolve(server.host_str().unwrap_or("").trim_matches(['[', ']']), 0).await.is_ok();
        let found = discover(&self.outbound(is_public), &server, &self.challenge().await?).await?;
        let Found { resource, scopes, authority } = found;

        let earlier = self.slot(store).read::<Tokens>().await?.value.map(|tokens| tokens.registration);
        if let Some(earlier) = earlier.as_ref().filter(|earlier| earlier.issuer != authority.issuer) {
            ensure!(
                self.settings.client_id.as_ref() != Some(&earlier.client_id),
                "the server now names {} as its authorisation server, and `client_id` is for {}. Register there, or sign out first",
                authority.issuer,
                earlier.issuer
            );
        }
        let grants = &authority.grant_types_supported;
        let is_unattended = lists(grants, "client_credentials") && !lists(grants, "authorization_code");
        // What was allowed before stays, or each new scope would cost another.
        let kept = earlier.filter(|earlier| earlier.issuer == authority.issuer).map(|earlier| earlier.scopes);
        let wanted = if self.settings.scopes.is_empty() { scopes } else { self.settings.scopes.clone() };
        let mut scopes: IndexSet<_> =
            wanted.into_iter().chain(kept.into_iter().flatten()).chain(more.iter().cloned()).collect();
        // Alone, it would take the place of the scopes that a server gives by default.
        if !is_unattended && !scopes.is_empty() && lists(&authority.scopes_supported, "offline_access") {
            scopes.insert("offline_access".into());
        }
        let methods = &authority.token_endpoint_auth_methods_supported;
        let mut registration = Registration {
            issuer: authority.issuer.clone(),
            token_url: learnt(&authority.token_endpoint, &server)?.into(),
            is_public,
            resource,
            client_id: self.settings.client_id.clone().unwrap_or_default(),
            client_secret: None,
            takes_body: lists(methods, IN_BODY) && !lists(methods, BASIC),
            scopes: scopes.into_iter().collect(),
            is_unattended,
        };
        if is_unattended {
            ensure!(
                self.settings.client_secret.is_some(),
                "the server needs a `client_id` and a `client_secret` in `oauth`"
            );
            let granted = self.endpoint(&registration)?.exchange(None).await?;
            return self.keep(store, registration, granted).await.map(|()| None);
        }
        ensure!(
            lists(&authority.code_challenge_methods_supported, "S256"),
            "{} does not offer PKCE with S256",
            authority.issuer
        );
        if !self.is_registered() {
            self.register(&mut registration, &authority, redirect_uri).await?;
        }
        self.consent(registration, &authority, redirect_uri).map(Some)
    }

    /// Many servers let anyone shake hands, so this asks for the tools.
    async fn challenge(&self) -> Result<Challenge> {
        let call = self.http.call(Method::POST).header(ACCEPT, "application/json, text/event-stream");
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/list", "params": {} }).to_string();
        let response = call.header(CONTENT_TYPE, "application/json").body(body).send().await;
        Ok(Challenge::of(response.map_err(|error| anyhow!(describe(error)))?.headers()))
    }

    /// RFC 7591.
    async fn register(&self, client: &mut Registration, authority: &Authority, redirect_uri: &str) -> Result<()> {
        let by_hand = format!("Register it with the redirect URI {redirect_uri}, and put its `client_id` in `oauth`");
        let url = authority.registration_endpoint.as_ref();
        let url = url.with_context(|| format!("{} does not let Visto register itself. {by_hand}", client.issuer))?;
        let methods = &authority.token_endpoint_auth_methods_supported;
        let asked = ["none", BASIC, IN_BODY].into_iter().find(|method| lists(methods, method)).unwrap_or(BASIC);
        let mut metadata = json!({
            "client_name": "Visto",
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": asked,
        });
        if !client.scopes.is_empty() {
            metadata["scope"] = client.scopes.join(" ").into();
        }
        let call = self.outbound(client.is_public).client(TIMEOUT).post(learnt(url, self.http.base())?);
        let response = call.json(&metadata).send().await.map_err(|error| anyhow!("At {url}: {}", describe(error)))?;
        let status = response.status();
        let answer: Value = serde_json::from_slice(&read_start(response, MAX_DOCUMENT_BYTES).await).unwrap_or_default();
        let Some(id) = answer["client_id"].as_str().filter(|_| status.is_success()) else {
            let said = answer["error_description"].as_str().or(answer["error"].as_str()).map(excerpt);
            bail!("{url} did not register Visto: {status} {}. {by_hand}", said.unwrap_or_default());
        };
        let method = answer["token_endpoint_auth_method"].as_str().unwrap_or(asked);
        client.client_secret = answer["client_secret"].as_str().filter(|_| method != "none").map(String::from);
        (client.client_id, client.takes_body) = (id.into(), method == IN_BODY);
        Ok(())
    }

    fn consent(&self, registration: Registration, authority: &Authority, redirect_uri: &str) -> Result<Consent> {
        let url =
            authority.authorization_endpoint.as_ref().context("the authorisation server has no page for consent")?;
        let client = BasicClient::new(ClientId::new(registration.client_id.clone()))
            .set_auth_uri(AuthUrl::from_url(learnt(url, self.http.base())?))
            .set_redirect_uri(RedirectUrl::new(redirect_uri.into())?);
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let asking = client.authorize_url(CsrfToken::new_random).set_pkce_challenge(challenge);
        let (mut url, state) = asking.add_scopes(registration.scopes.iter().cloned().map(Scope::new)).url();
        url.query_pairs_mut().extend_pairs(registration.resource.iter().map(|resource| ("resource", resource)));
        Ok(Consent {
            url,
            registration,
            redirect_uri: redirect_uri.into(),
            state: state.into_secret(),
            verifier: verifier.into_secret(),
            must_name_issuer: authority.authorization_response_iss_parameter_supported == Some(true),
        })
    }

    /// `address` is the one that the browser came back to.
    pub async fn finish(&self, store: &TokenStore, consent: Consent, address: &Url) -> Result<()> {
        ensure!(consent.is_answered_by(address), "that address does not belong to this sign-in");
        // RFC 9207. A code from another authorisation server must not be handed to this one.
        let issuer = &consent.registration.issuer;
        let is_own = parameter(address, "iss").map_or(!consent.must_name_issuer, |named| named == *issuer);
        ensure!(is_own, "the answer does not name {issuer} as its `iss`, so it is not trusted");
        let Some(code) = parameter(address, "code") else {
            let said = parameter(address, "error_description").or_else(|| parameter(address, "error"));
            bail!("{issuer} gave no consent: {}", excerpt(&said.unwrap_or_default()));
        };
        let endpoint = self.endpoint(&consent.registration)?;
        let granted = endpoint.exchange_code(&code, &consent.verifier, &consent.redirect_uri).await?;
        self.keep(store, consent.registration, granted).await
    }

    async fn keep(&self, store: &TokenStore, registration: Registration, granted: Granted) -> Result<()> {
        let slot = self.slot(store);
        let now = slot.read::<Tokens>().await?.now;
        Ok(slot.put(&Tokens::new(registration, granted, now)).await?)
    }
}
