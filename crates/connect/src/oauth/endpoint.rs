//! Calls to a token endpoint.

use std::{
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use indexmap::IndexMap;
use oauth2::{
    AsyncHttpClient, AuthType, AuthorizationCode, ClientId, ClientSecret, HttpRequest, HttpResponse, PkceCodeVerifier,
    RefreshToken, RequestTokenError, Scope, TokenResponse, TokenUrl,
    basic::{BasicClient, BasicTokenResponse},
};
use reqwest::{
    Method, RequestBuilder,
    header::{ACCEPT, CONTENT_TYPE},
};
use serde_json::{Value, json};
use url::Url;
use visto_gate::{Mask, RENEWAL_TIME};

use super::NoToken;
use crate::http::{Http, describe, read_start, retry_after};

const MAX_ANSWER_BYTES: usize = 64 * 1024;
const MAX_QUOTED_CHARACTERS: usize = 500;
/// Where the answer does not say.
const USUAL_SECONDS: u64 = 3600;
const MAX_SECONDS: u64 = 24 * 3600;

pub(super) struct Endpoint {
    pub http: Http,
    pub url: Url,
    pub client_id: String,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub params: IndexMap<String, String>,
    /// Providers take the client's secret by HTTP Basic or in the body, and only their answer tells which.
    pub takes_body: AtomicBool,
}

pub(super) struct Granted {
    pub access_token: String,
    /// A little less than the token's life, so that it does not end on the way.
    pub lasts: Duration,
    pub refresh_token: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("{failure}")]
struct Denied {
    failure: NoToken,
    /// The provider may not have found the client's secret where it looks for it.
    may_be_of_client: bool,
}

impl From<String> for Denied {
    fn from(why: String) -> Self {
        Self { failure: NoToken::because(why), may_be_of_client: false }
    }
}

impl Endpoint {
    /// Equal for endpoints that would be given tokens of the same reach.
    pub fn purpose(&self) -> String {
        json!([self.scopes, self.params]).to_string()
    }

    /// With no refresh token, the client's credentials are the grant.
    pub async fn exchange(&self, refresh_token: Option<&str>) -> Result<Granted, NoToken> {
        let either_way = async {
            let in_body = self.takes_body.load(Relaxed);
            match self.ask(refresh_token, in_body).await {
                Err(first) if first.may_be_of_client && self.client_secret.is_some() => {
                    let second = self.ask(refresh_token, !in_body).await;
                    let second = second.inspect(|_| self.takes_body.store(!in_body, Relaxed));
                    second.map_err(|second| if second.may_be_of_client { first } else { second })
                }
                answer => answer,
            }
        };
        let answer = tokio::time::timeout(RENEWAL_TIME.to_duration(), either_way).await;
        let answer = answer.map_err(|_| NoToken::because("The token endpoint gave no answer in time."))?;
        answer.map(granted).map_err(|denied| denied.failure)
    }

    /// The grant of RFC 7523, which the library lacks.
    pub async fn exchange_assertion(&self, assertion: &str) -> Result<Granted, NoToken> {
        let grant = [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", assertion)];
        let form =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(grant).extend_pairs(&self.params).finish();
        let call = self.http.call(Method::POST).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        let answer = send(call.header(ACCEPT, "application/json").body(form), Some(assertion)).await;
        let answer = serde_json::from_slice(answer.map_err(|denied| denied.failure)?.body());
        answer.map(granted).map_err(|_| NoToken::because("The token endpoint's answer cannot be read."))
    }

    /// The code that a person's consent gave, with PKCE's verifier.
    pub async fn exchange_code(&self, code: &str, verifier: &str, redirect_uri: &str) -> Result<Granted, NoToken> {
        let mut client = BasicClient::new(ClientId::new(self.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(self.url.clone()))
            .set_auth_type(if self.takes_body.load(Relaxed) { AuthType::RequestBody } else { AuthType::BasicAuth });
        if let Some(secret) = &self.client_secret {
            client = client.set_client_secret(ClientSecret::new(secret.clone()));
        }
        let poster = Poster { http: self.http.clone(), grant: Some(code.into()) };
        let mut call = client
            .exchange_code(AuthorizationCode::new(code.into()))
            .set_pkce_verifier(PkceCodeVerifier::new(verifier.into()))
            .add_extra_param("redirect_uri", redirect_uri);
        for (name, value) in &self.params {
            call = call.add_extra_param(name, value);
        }
        call.request_async(&poster).boxed().await.map(granted).map_err(|error| match error {
            RequestTokenError::Request(denied) => denied.failure,
            _ => NoToken::because("The token endpoint's answer cannot be read."),
        })
    }

    async fn ask(&self, refresh_token: Option<&str>, in_body: bool) -> Result<BasicTokenResponse, Denied> {
        let mut client = BasicClient::new(ClientId::new(self.client_id.clone()))
            .set_token_uri(TokenUrl::from_url(self.url.clone()))
            .set_auth_type(if in_body { AuthType::RequestBody } else { AuthType::BasicAuth });
        if let Some(secret) = &self.client_secret {
            client = client.set_client_secret(ClientSecret::new(secret.clone()));
        }
        let token = refresh_token.map(|token| RefreshToken::new(token.into()));
        let poster = Poster { http: self.http.clone(), grant: refresh_token.map(String::from) };
        let scopes: Vec<_> = self.scopes.iter().cloned().map(Scope::new).collect();
        let answer = if let Some(token) = &token {
            let mut call = client.exchange_refresh_token(token).add_scopes(scopes);
            for (name, value) in &self.params {
                call = call.add_extra_param(name, value);
            }
            call.request_async(&poster).boxed().await
        } else {
            let mut call = client.exchange_client_credentials().add_scopes(scopes);
            for (name, value) in &self.params {
                call = call.add_extra_param(name, value);
            }
            call.request_async(&poster).boxed().await
        };
        answer.map_err(|error| match error {
            RequestTokenError::Request(denied) => denied,
            _ => String::from("The token endpoint's answer cannot be read.").into(),
        })
    }
}

/// The library's way out.
struct Poster {
    http: Http,
    /// To be masked, should a refusal quote it.
    grant: Option<String>,
}

impl<'c> AsyncHttpClient<'c> for Poster {
    type Error = Denied;
    type Future = BoxFuture<'c, Result<HttpResponse, Denied>>;

    fn call(&'c self, request: HttpRequest) -> Self::Future {
        let (head, body) = request.into_parts();
        send(self.http.call(Method::POST).headers(head.headers).body(body), self.grant.as_deref()).boxed()
    }
}

/// Gives an answer as the standard spells it. Providers depart from that, and a refresh token must not be lost over it.
async fn send(call: RequestBuilder, grant: Option<&str>) -> Result<HttpResponse, Denied> {
    let response = call.send().await.map_err(|error| format!("At the token endpoint: {}", describe(error)))?;
    let (status, retry_after) = (response.status(), retry_after(&response));
    let bytes = read_start(response, MAX_ANSWER_BYTES).await;
    let answer: Value =
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)).unwrap_or_default();
    let token = |key: &str| answer[key].as_str().filter(|token| !token.is_empty());
    let access_token = token("access_token").filter(|token| token.bytes().all(|byte| byte.is_ascii_graphic()));
    if status.is_success() && access_token.is_some() {
        let seconds = answer["expires_in"].as_f64().or_else(|| answer["expires_in"].as_str()?.parse().ok());
        let standard = json!({
            "access_token": access_token,
            "token_type": "bearer",
            "expires_in": seconds.filter(|seconds| *seconds > 0.0).map(|seconds| seconds as u64),
            "refresh_token": token("refresh_token"),
        });
        return Ok(HttpResponse::new(standard.to_string().into()));
    }

    let code = token("error");
    let said = [code, token("error_description")].into_iter().flatten().collect::<Vec<_>>().join(": ");
    let said = Mask::new(&grant.map(String::from)).text(said);
    let said: String = said.chars().take(MAX_QUOTED_CHARACTERS).collect();
    let why = match said.trim_end_matches('.') {
        "" if status.is_success() => format!("The token endpoint answered {status}, with no usable `access_token`."),
        "" => format!("The token endpoint answered {status}."),
        said => format!("The token endpoint answered {status} ({said})."),
    };
    let is_of_grant = matches!(code, Some("invalid_grant" | "invalid_scope" | "unsupported_grant_type"));
    let may_be_of_client = matches!(status.as_u16(), 400 | 401 | 403) && !is_of_grant;
    Err(Denied { failure: NoToken { why, retry_after }, may_be_of_client })
}

fn granted(answer: BasicTokenResponse) -> Granted {
    let life = Duration::from_secs(answer.expires_in().map_or(USUAL_SECONDS, |life| life.as_secs()).min(MAX_SECONDS));
    Granted {
        access_token: answer.access_token().secret().clone(),
        lasts: life - (life / 10).min(Duration::from_secs(60)),
        refresh_token: answer.refresh_token().map(|token| token.secret().clone()),
    }
}
