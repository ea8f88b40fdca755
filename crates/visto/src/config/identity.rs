//! `[[identity.jwt]]`

use indexmap::IndexMap;
use serde::Deserialize;
use visto_connect::{
    http::parse_web_url,
    jwt::{GrantSource, Issuer, Keys},
    outbound::Outbound,
};

use super::{ConfigError, Source, destination::parse_headers};

/// RFC 7518 wants an HS256 key to be as long as the hash.
const SHORTEST_SECRET: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct IdentitySpec {
    jwt: Vec<JwtSpec>,
    pub oidc: IndexMap<String, super::sign_in::OidcSpec>,
    pub email: Option<super::sign_in::EmailSpec>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JwtSpec {
    issuer: String,
    audience: String,
    jwks_url: Option<String>,
    secret: Option<String>,
    grants_claim: Option<String>,
    grants_url: Option<String>,
    #[serde(default)]
    grants_headers: IndexMap<String, String>,
}

impl IdentitySpec {
    pub fn compile(self, source: &Source<'_>, outbound: &Outbound) -> Result<Vec<Issuer>, ConfigError> {
        let mut issuers: Vec<Issuer> = Vec::new();
        for (index, spec) in self.jwt.into_iter().enumerate() {
            let error = |key: &str, problem: &str| source.error(&["identity", "jwt", &index.to_string(), key], problem);
            let url = |key: &str, url: &str| {
                let url = parse_web_url(url).map_err(|problem| error(key, problem))?;
                outbound.check(&url).map(|()| url).map_err(|problem| error(key, &format!("cannot be used: {problem}")))
            };
            if issuers.iter().any(|earlier| earlier.name == spec.issuer) {
                return Err(error("issuer", "is listed twice. Keep one"));
            }
            let keys = match (spec.jwks_url, spec.secret) {
                (Some(jwks_url), None) => Keys::published(url("jwks_url", &jwks_url)?),
                (None, Some(secret)) if secret.len() < SHORTEST_SECRET => {
                    return Err(error("secret", "must be at least 32 bytes long"));
                }
                (None, Some(secret)) => Keys::shared(&secret).map_err(|_| error("secret", "is not a usable key"))?,
                _ => return Err(error("jwks_url", "or `secret` is needed, and only one of them")),
            };
            let grants = match (spec.grants_claim, spec.grants_url) {
                (Some(claim), None) if claim.split('.').next() == Some("user_metadata") => {
                    return Err(error(
                        "grants_claim",
                        "cannot be in user_metadata, which users edit themselves. Use app_metadata",
                    ));
                }
                (Some(claim), None) => GrantSource::Claim(claim),
                (None, Some(grants_url)) => GrantSource::Url(
                    url("grants_url", &grants_url)?,
                    parse_headers(&spec.grants_headers).map_err(|problem| error("grants_headers", &problem))?,
                ),
                _ => return Err(error("grants_claim", "or `grants_url` is needed, and only one of them")),
            };
            issuers.push(Issuer::new(spec.issuer, spec.audience, keys, grants, outbound));
        }
        Ok(issuers)
    }
}
