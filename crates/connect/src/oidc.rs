//! OpenID Connect: the authorization code flow with PKCE, and the checks on its ID token.

use std::time::Duration;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use indexmap::IndexMap;
use reqwest::header::CONTENT_TYPE;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;
use visto_core::{
    Code, Timestamp,
    authority::{Grant, check_name, normal_email},
    secret::sha256,
};
use visto_gate::{Denial, Vouched};

use crate::{
    http,
    jwt::{GrantSource, Issuer, Keys, claim, fetch},
};

const TIMEOUT: Duration = Duration::from_secs(10);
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
}

pub struct Provider {
    pub settings: ProviderSettings,
    http: reqwest::Client,
    /// Fetched at first use, so that a provider that is down does not stop the gate from starting.
    endpoints: OnceCell<Endpoints>,
}

struct Endpoints {
    authorization: Url,
    token: Url,
    userinfo: Option<Url>,
    takes_basic: bool,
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
    pub fn new(settings: ProviderSettings) -> anyhow::Result<Self> {
        Ok(Self { settings, http: http::client().timeout(TIMEOUT).build()?, endpoints: OnceCell::new() })
    }

    /// Where to send the browser.
    pub async fn authorization_url(&self, flow: &Flow, redirect_uri: &str) -> Result<Url, Denial> {
        let (settings, mut url) = (&self.settings, self.endpoints().await?.authorization.clone());
        let challenge = URL_SAFE_NO_PAD.encode(hex::decode(sha256(flow.verifier.as_bytes())).unwrap_or_default());
        url.query_pairs_mut()
            .extend_pairs([
                ("response_type", "code"),
                ("client_id", &settings.client_id),
                ("redirect_uri", redirect_uri),
            ])
            .extend_pairs([("scope", &settings.scopes.join(" ")), ("state", &flow.state), ("nonce", &flow.nonce)])
            .extend_pairs([("code_challenge", challenge.as_str()), ("code_challenge_method", "S256")])
            .extend_pairs(settings.hosted_domain.iter().map(|domain| ("hd", domain)));
        Ok(url)
    }

    /// Exchanges the code that the browser brought back.
    pub async fn redeem(&self, flow: &Flow, code: &str, redirect_uri: &str) -> Result<Vouched, Denial> {
        let (settings, endpoints) = (&self.settings, self.endpoints().await?);
        let mut call =
            self.http.post(endpoints.token.clone()).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let mut form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("redirect_uri", redirect_uri),
            ("code_verifier", &flow.verifier),
        ];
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
        let answer = fetch(call.body(body)).await.map_err(|status| match status {
            Some(400..500) => self.deny(Denial::Refused, "the code was refused. Check client_id and client_secret"),
            _ => self.deny(Denial::Unreachable, "the token endpoint gave no answer"),
        })?;
        let alias = (settings.issuer == GOOGLE).then_some("accounts.google.com");
        let claims =
            endpoints.issuer.claims(answer["id_token"].as_str().unwrap_or(""), alias).await.map_err(|refusal| {
                self.deny(
                    if refusal.code == Code::Unavailable { Denial::Unreachable } else { Denial::Refused },
                    &refusal.detail,
                )
            })?;
        let mut vouched = self.read(&claims, &flow.nonce)?;
        // By the standard, a provider may keep the claims of a scope out of the ID token and give them only here.
        let lacks_email = claims["email"].is_null();
        let lacks_groups = !settings.groups.is_empty() && self.groups(&claims).is_null();
        if let Some(url) = endpoints.userinfo.as_ref().filter(|_| lacks_email || lacks_groups) {
            let call = self.http.get(url.clone()).bearer_auth(answer["access_token"].as_str().unwrap_or(""));
            let more = fetch(call).await.ok().filter(|more| more["sub"] == vouched.subject);
            let more = more.ok_or_else(|| self.deny(Denial::Unreachable, "the userinfo endpoint gave no answer"))?;
            vouched.email = self.verified_email(if lacks_email { &more } else { &claims });
            vouched.grants = self.grants(if lacks_groups { &more } else { &claims });
        }
        Ok(vouched)
    }

    fn read(&self, claims: &Value, nonce: &str) -> Result<Vouched, Denial> {
        let settings = &self.settings;
        let is_ours = claims["nonce"] == nonce && claims.get("azp").is_none_or(|party| *party == settings.client_id);
        let subject = claims["sub"].as_str().filter(|subject| is_ours && check_name(subject).is_ok());
        let subject = subject.ok_or_else(|| self.deny(Denial::Refused, "the ID token is not for this sign-in"))?;
        if settings.hosted_domain.as_ref().is_some_and(|domain| claims["hd"] != *domain) {
            return Err(Denial::WrongDomain);
        }
        // Entra leaves the groups out above 200, which must not read as having none.
        let path = &settings.groups_claim;
        if !settings.groups.is_empty() && claims["_claim_names"].get(path).is_some() {
            return Err(self.deny(Denial::TooManyGroups, "the groups were left out. Use application roles"));
        }
        Ok(Vouched {
            provider: settings.name.clone(),
            issuer: settings.issuer.clone(),
            subject: subject.into(),
            email: self.verified_email(claims),
            grants: self.grants(claims),
        })
    }

    fn verified_email(&self, claims: &Value) -> Option<String> {
        normal_email(claims["email"].as_str().filter(|_| claims[&self.settings.verified_claim] == true)?).ok()
    }

    /// The claim's name may have dots of its own, or be a path.
    fn groups<'a>(&self, claims: &'a Value) -> &'a Value {
        claim(claims, &self.settings.groups_claim)
    }

    fn grants(&self, claims: &Value) -> Vec<Grant> {
        let groups = self.groups(claims);
        let groups = groups.as_array().map_or(std::slice::from_ref(groups), Vec::as_slice);
        groups.iter().filter_map(|group| self.settings.groups.get(group.as_str()?)).flatten().cloned().collect()
    }

    async fn endpoints(&self) -> Result<&Endpoints, Denial> {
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
            let methods = found["token_endpoint_auth_methods_supported"].as_array();
            let (keys, grants) = (Keys::published(url("jwks_uri")?), GrantSource::Claim(String::new()));
            Ok(Endpoints {
                authorization: url("authorization_endpoint")?,
                token: url("token_endpoint")?,
                userinfo: url("userinfo_endpoint").ok(),
                takes_basic: methods.is_none_or(|methods| methods.iter().any(|method| method == "client_secret_basic")),
                issuer: Issuer::new(issuer.clone(), client_id.clone(), keys, grants).map_err(|_| "no HTTP client")?,
            })
        };
        self.endpoints.get_or_try_init(discover).await.map_err(|why| self.deny(Denial::Unreachable, why))
    }

    fn deny(&self, denial: Denial, why: &str) -> Denial {
        tracing::warn!(provider = self.settings.name, "a sign-in failed: {why}");
        denial
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(changes: Value) -> Result<Vouched, Denial> {
        let settings = ProviderSettings {
            name: "work".into(),
            label: "Work".into(),
            issuer: "https://id.example.com".into(),
            client_id: "visto".into(),
            client_secret: None,
            scopes: Vec::new(),
            groups_claim: "groups".into(),
            groups: [("sales".into(), vec!["offers.approve".parse().unwrap()])].into(),
            verified_claim: "email_verified".into(),
            hosted_domain: Some("example.com".into()),
        };
        let mut claims =
            json!({ "sub": "1", "nonce": "n", "hd": "example.com", "email": "A@example.com", "groups": ["sales"] });
        claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        Provider::new(settings).unwrap().read(&claims, "n")
    }

    #[test]
    fn a_token_for_another_sign_in_party_or_domain_is_refused() {
        assert_eq!(read(json!({})).unwrap().grants.len(), 1);
        assert_eq!(read(json!({ "nonce": "other" })).err(), Some(Denial::Refused));
        assert_eq!(read(json!({ "azp": "other" })).err(), Some(Denial::Refused));
        assert_eq!(read(json!({ "hd": null })).err(), Some(Denial::WrongDomain));
        assert_eq!(read(json!({ "_claim_names": { "groups": "src1" } })).err(), Some(Denial::TooManyGroups));
    }

    #[test]
    fn only_a_verified_address_counts() {
        assert_eq!(read(json!({ "email_verified": true })).unwrap().email.as_deref(), Some("a@example.com"));
        assert_eq!(read(json!({ "email_verified": "false" })).unwrap().email, None);
        assert_eq!(read(json!({})).unwrap().email, None);
    }
}
