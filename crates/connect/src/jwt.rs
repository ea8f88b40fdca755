//! People who are signed in to the operator's own application, known by issuer and subject.

use std::time::Duration;

use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation, jwk::Jwk};
use parking_lot::Mutex;
use reqwest::header::HeaderMap;
use serde_json::Value;
use tokio::time::Instant;
use url::Url;
use visto_core::{
    Code, Period, Refusal,
    authority::{Grant, Person, PersonId, check_name, normal_email},
};

use crate::{
    http,
    outbound::{Client, Outbound},
};

const TIMEOUT: Duration = Duration::from_secs(5);
/// A key that its issuer has withdrawn is believed for no longer than this.
const KEYS_LAST: Duration = Duration::from_secs(300);
/// Tokens with unknown key ids cause at most one fetch in this time.
const FETCH_GAP: Duration = Duration::from_secs(1);
pub(crate) const MAX_ANSWER_BYTES: usize = 1 << 20;
/// How far the issuer's clock may be ahead of ours, in seconds.
const CLOCK_SKEW: u64 = 60;

pub struct Issuer {
    pub name: String,
    /// Set if its tokens can be exchanged for links into the inbox.
    pub entrance: Option<Entrance>,
    audience: String,
    keys: Keys,
    grants: GrantSource,
    http: Client,
}

/// The application's page that makes the exchange, and sends the person on.
#[derive(Clone)]
pub struct Entrance {
    pub url: Url,
    pub label: String,
    pub grants_last: Period,
}

impl Entrance {
    /// Where a sign-in begins that leads on to `next`.
    pub fn leading_to(&self, next: &str) -> String {
        let mut url = self.url.clone();
        url.query_pairs_mut().append_pair("next", next);
        url.into()
    }
}

pub enum GrantSource {
    /// A claim's name, or a path to it with dots.
    Claim(String),
    Url(Url, HeaderMap),
}

pub enum Keys {
    Shared(DecodingKey),
    Published(Box<Published>),
}

pub struct Published {
    url: Url,
    /// The keys, and when they were asked for.
    known: Mutex<Option<(Vec<Jwk>, Instant)>>,
    /// When the last fetch began. Whoever holds the lock may start the next.
    last_fetch: tokio::sync::Mutex<Option<Instant>>,
}

impl Keys {
    pub fn shared(secret: &str) -> jsonwebtoken::errors::Result<Self> {
        DecodingKey::from_secret(secret.as_bytes()).map(Self::Shared)
    }

    pub fn published(url: Url) -> Self {
        Self::Published(Box::new(Published { url, known: Mutex::default(), last_fetch: Default::default() }))
    }
}

pub async fn verify(issuers: &[Issuer], token: &str) -> Result<Person, Refusal> {
    // Unverified, the claim only chooses whose keys to check the token with.
    let claims: Value =
        jsonwebtoken::dangerous::insecure_decode_claims(token).map_err(|_| invalid("it cannot be read"))?;
    let issuer = issuers.iter().find(|issuer| claims["iss"] == issuer.name);
    issuer.ok_or_else(|| invalid("its issuer is not under [[identity.jwt]]"))?.verify(token).await
}

fn invalid(why: impl std::fmt::Display) -> Refusal {
    Refusal::new(Code::Unauthenticated, format!("This token is not accepted: {why}."))
}

impl Issuer {
    pub fn new(name: String, audience: String, keys: Keys, grants: GrantSource, outbound: &Outbound) -> Self {
        Self { name, entrance: None, audience, keys, grants, http: outbound.client(TIMEOUT) }
    }

    /// Whether its keys can be fetched. Nothing if it publishes none.
    pub async fn publishes_keys(&self) -> Option<bool> {
        let Keys::Published(published) = &self.keys else { return None };
        let set = fetch(self.http.get(&published.url)).await;
        Some(set.is_ok_and(|set| set["keys"].as_array().is_some_and(|keys| !keys.is_empty())))
    }

    /// The claims of a token that this issuer signed for our audience, under its name or its `alias`.
    pub(crate) async fn claims(&self, token: &str, alias: Option<&str>) -> Result<Value, Refusal> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| invalid("its header cannot be read"))?;
        let key = match &self.keys {
            Keys::Shared(key) if header.alg == Algorithm::HS256 => key.clone(),
            Keys::Shared(_) => return Err(invalid("its algorithm is not HS256")),
            Keys::Published(published) => {
                let jwk = published.find(header.kid.as_deref(), &self.http).await?;
                let names_another = jwk
                    .common
                    .key_algorithm
                    .as_ref()
                    .is_some_and(|named| named.to_string() != format!("{:?}", header.alg));
                // A published key is public, so as a shared secret it would let anyone sign.
                let key = DecodingKey::from_jwk(&jwk)
                    .ok()
                    .filter(|key| key.family() != AlgorithmFamily::Hmac && !names_another);
                key.ok_or_else(|| invalid("its algorithm is not its key's"))?
            }
        };
        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.name, alias.unwrap_or(&self.name)]);
        validation.set_audience(&[&self.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        // The leeway is for `nbf` alone: no token is believed past its end.
        (validation.validate_nbf, validation.leeway) = (true, CLOCK_SKEW);
        validation.reject_tokens_expiring_in_less_than = CLOCK_SKEW;
        Ok(jsonwebtoken::decode::<Value>(token, &key, &validation).map_err(invalid)?.claims)
    }

    async fn verify(&self, token: &str) -> Result<Person, Refusal> {
        let claims = self.claims(token, None).await?;
        if claims["role"] == "service_role" || claims["role"] == "anon" || is_true(&claims["is_anonymous"]) {
            return Err(invalid("it belongs to a back end or to an anonymous visitor. Send the person's own token"));
        }
        let subject = claims["sub"]
            .as_str()
            .filter(|subject| check_name(subject).is_ok())
            .ok_or_else(|| invalid("it has no subject"))?;
        Ok(Person {
            id: PersonId::Subject { issuer: self.name.clone(), subject: subject.into() },
            email: claims["email"]
                .as_str()
                .filter(|_| claims.get("email_verified").is_none_or(is_true))
                .and_then(|email| normal_email(email).ok()),
            grants: self.grants(token, &claims).await?,
            lapsed: Vec::new(),
            key: None,
            touch: None,
            passkeys: Vec::new(),
            admin: false,
            delegations: Vec::new(),
            mandates: Vec::new(),
            admin_of: Vec::new(),
            chat_accounts: Default::default(),
        })
    }

    async fn grants(&self, token: &str, claims: &Value) -> Result<Vec<Grant>, Refusal> {
        let listed = match &self.grants {
            GrantSource::Claim(path) => claim(claims, path).clone(),
            GrantSource::Url(url, headers) => {
                let answer = fetch(self.http.get(url).headers(headers.clone()).bearer_auth(token)).await;
                match answer {
                    Ok(list @ Value::Array(_)) => list,
                    Err(Some(401 | 403)) => return Err(invalid("the application no longer accepts it")),
                    _ => {
                        tracing::warn!(
                            issuer = self.name,
                            status = answer.err().flatten(),
                            "grants_url gave no list of grants"
                        );
                        return Err(Refusal::unavailable(
                            "The application did not say what you may do, so nothing was done.",
                        ));
                    }
                }
            }
        };
        Ok(listed.as_array().into_iter().flatten().filter_map(|grant| grant.as_str()?.parse().ok()).collect())
    }
}

impl Published {
    async fn find(&self, id: Option<&str>, http: &Client) -> Result<Jwk, Refusal> {
        let arrived = Instant::now();
        if let Some(key) = self.known_key(id) {
            return Ok(key);
        }
        // The issuer may have a new key. A fetch that began after this token arrived has the answer.
        let mut last_fetch = self.last_fetch.lock().await;
        if last_fetch.is_none_or(|began| began < arrived) {
            tokio::time::sleep_until(last_fetch.map_or(arrived, |began| began + FETCH_GAP)).await;
            let began = Instant::now();
            let fetched = fetch(http.get(&self.url)).await;
            *last_fetch = Some(began);
            // One key of a kind that is not supported must not spoil the others.
            match fetched.as_ref().map(|set| set["keys"].as_array()) {
                Ok(Some(keys)) => {
                    *self.known.lock() =
                        Some((keys.iter().filter_map(|key| serde_json::from_value(key.clone()).ok()).collect(), began))
                }
                _ => tracing::warn!(status = fetched.err().flatten(), "jwks_url gave no keys"),
            }
        }
        let is_current = self.known.lock().as_ref().is_some_and(|(_, asked)| arrived <= *asked);
        self.known_key(id).ok_or_else(|| {
            if is_current {
                invalid("its key is not published")
            } else {
                Refusal::unavailable("The issuer's keys cannot be fetched.")
            }
        })
    }

    fn known_key(&self, id: Option<&str>) -> Option<Jwk> {
        let known = self.known.lock();
        let (keys, _) = known.as_ref().filter(|(_, asked)| asked.elapsed() < KEYS_LAST)?;
        keys.iter().find(|key| key.common.key_id.as_deref() == id || (id.is_none() && keys.len() == 1)).cloned()
    }
}

/// The JSON of a successful answer, or else its status if there was one.
pub(crate) async fn fetch(call: reqwest::RequestBuilder) -> Result<Value, Option<u16>> {
    let response = call.send().await.map_err(|_| None)?;
    let status = response.status();
    let body = http::read_start(response, MAX_ANSWER_BYTES).await;
    serde_json::from_slice(&body).ok().filter(|_| status.is_success()).ok_or(Some(status.as_u16()))
}

/// The claim of that very name, or else the one that its dots lead to.
pub(crate) fn claim<'a>(claims: &'a Value, path: &str) -> &'a Value {
    claims.get(path).unwrap_or_else(|| path.split('.').fold(claims, |value, key| &value[key]))
}

/// Some issuers write a boolean claim as text or as a number.
pub(crate) fn is_true(claim: &Value) -> bool {
    *claim == true || *claim == 1 || claim.as_str().is_some_and(|text| text == "1" || text.eq_ignore_ascii_case("true"))
}
