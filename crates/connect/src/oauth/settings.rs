//! An `oauth` table.

use base64::{Engine, engine::general_purpose::STANDARD};
use indexmap::IndexMap;
use serde::Deserialize;
use visto_gate::{RENEWAL_TIME, names_a_secret, secrets_in};

use super::{endpoint::Endpoint, service_account::ServiceAccount};
use crate::{
    http::{Http, parse_web_url},
    outbound::Outbound,
};

const OWN_PARAMS: [&str; 6] = ["grant_type", "client_id", "client_secret", "refresh_token", "scope", "assertion"];

#[derive(Default, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuthSettings {
    pub token_url: Option<String>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    /// Further parameters of the call for a token, such as `audience` or `resource`.
    pub params: IndexMap<String, String>,
    pub refresh_token: Option<String>,
    /// The JSON of its key.
    pub service_account: Option<String>,
    pub subject: Option<String>,
}

pub(super) enum Grant {
    ClientCredentials,
    RefreshToken(String),
    ServiceAccount(ServiceAccount),
}

impl OAuthSettings {
    pub(super) fn compile(
        self,
        roots: Option<Vec<u8>>,
        outbound: &Outbound,
    ) -> Result<(Endpoint, Grant), (&'static str, String)> {
        self.check().map_err(|(key, problem)| (key, problem.into()))?;
        let trimmed = |text: Option<String>| text.map(|text| text.trim().to_owned());
        let (mut url, mut client_id) = (self.token_url, trimmed(self.client_id).unwrap_or_default());
        let grant = match (self.service_account, trimmed(self.refresh_token)) {
            (Some(key), _) => {
                let account = ServiceAccount::parse(&key, url, self.subject);
                let account = account.map_err(|problem| ("service_account", problem.into()))?;
                (url, client_id) = (Some(account.token_url.clone()), account.email.clone());
                Grant::ServiceAccount(account)
            }
            (None, Some(token)) => Grant::RefreshToken(token),
            (None, None) => Grant::ClientCredentials,
        };
        let url = parse_web_url(&url.unwrap_or_default()).map_err(|problem| ("token_url", problem.into()))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(("token_url", "has a user or a password. Give them as `client_id` and `client_secret`".into()));
        }
        let http = Http::new(url.clone(), Default::default(), RENEWAL_TIME, roots, outbound);
        let http = http.map_err(|problem| ("token_url", format!("cannot be used: {problem:#}")))?;
        let (client_secret, scopes, params) = (trimmed(self.client_secret), self.scopes, self.params);
        Ok((Endpoint { http, url, client_id, client_secret, scopes, params, takes_body: false.into() }, grant))
    }

    /// Whether an MCP server's token endpoint is left to be found, when the operator signs in.
    pub fn needs_sign_in(&self) -> bool {
        self.token_url.is_none() && self.service_account.is_none() && self.refresh_token.is_none()
    }

    pub(super) fn check_for_sign_in(&self) -> Result<(), (&'static str, &'static str)> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err(("client_id", "is missing, and `client_secret` needs it. Add it"));
        }
        // The sign-in brings what is absent, and the rest is held to the usual rules.
        let given = |value: &Option<String>| value.clone().or_else(|| Some("from the sign-in".into()));
        let (token_url, client_id, client_secret) = (given(&None), given(&self.client_id), given(&self.client_secret));
        Self { token_url, client_id, client_secret, ..self.clone() }.check()
    }

    fn check(&self) -> Result<(), (&'static str, &'static str)> {
        const MISSING: &str = "is missing. Add it";
        const BESIDE_ACCOUNT: &str = "cannot be used together with `service_account`. Remove it";
        const EMPTY: &str = "is empty";
        let is_account = self.service_account.is_some();
        let is_empty = |text: &Option<String>| text.as_ref().is_some_and(|text| text.trim().is_empty());
        let is_scope = |scope: &String| !scope.is_empty() && scope.bytes().all(|byte| byte.is_ascii_graphic());
        let has_grant = is_account || self.client_secret.is_some() || self.refresh_token.is_some();
        let mistakes = [
            ("token_url", !is_account && self.token_url.is_none(), MISSING),
            ("client_id", !is_account && self.client_id.is_none(), MISSING),
            ("client_secret", !has_grant, "is missing. Add it, or a `refresh_token`"),
            ("client_id", is_account && self.client_id.is_some(), BESIDE_ACCOUNT),
            ("client_secret", is_account && self.client_secret.is_some(), BESIDE_ACCOUNT),
            ("refresh_token", is_account && self.refresh_token.is_some(), BESIDE_ACCOUNT),
            ("subject", !is_account && self.subject.is_some(), "can be used only with `service_account`. Remove it"),
            ("client_id", is_empty(&self.client_id), EMPTY),
            ("client_secret", is_empty(&self.client_secret), EMPTY),
            ("refresh_token", is_empty(&self.refresh_token), EMPTY),
            ("subject", is_empty(&self.subject), EMPTY),
            ("scopes", is_account && self.scopes.is_empty(), "is missing. A service account needs at least one"),
            ("scopes", !self.scopes.iter().all(is_scope), "must list each scope by itself, with no space in it"),
            (
                "params",
                self.params.keys().any(|name| OWN_PARAMS.contains(&name.as_str())),
                "has a parameter that Visto sets itself. Remove it",
            ),
        ];
        mistakes.into_iter().find(|(_, is_made, _)| *is_made).map_or(Ok(()), |(key, _, problem)| Err((key, problem)))
    }

    pub(super) fn secrets(&self) -> Vec<String> {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.trim().as_bytes()).collect::<String>();
        let client = self.client_id.as_ref().zip(self.client_secret.as_ref());
        let basic = client.map(|(id, secret)| STANDARD.encode(format!("{}:{}", encode(id), encode(secret))));
        let in_url = self.token_url.iter().filter_map(|url| parse_web_url(url).ok()).flat_map(|url| secrets_in(&url));
        let params = self.params.iter().filter(|(name, _)| names_a_secret(name)).map(|(_, value)| value);
        self.client_secret.iter().chain(&self.refresh_token).chain(params).cloned().chain(basic).chain(in_url).collect()
    }
}
