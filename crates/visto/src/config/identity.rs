//! `[[identity.jwt]]`

use indexmap::IndexMap;
use serde::Deserialize;
use visto_connect::{
    http::parse_web_url,
    jwt::{Entrance, GrantSource, Issuer, Keys},
    outbound::Outbound,
};
use visto_core::Period;
use visto_gate::GRANTS_LAST;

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
    sign_in_url: Option<String>,
    label: Option<String>,
    #[serde(default, deserialize_with = "Period::setting")]
    grants_last: Option<Period>,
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
                _ => return Err(error("jwks_url", "or `secret` is required. Set exactly one of them")),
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
                _ => return Err(error("grants_claim", "or `grants_url` is required. Set exactly one of them")),
            };
            let grants_last = spec.grants_last.unwrap_or(GRANTS_LAST);
            if !(Period::seconds(1)..=GRANTS_LAST).contains(&grants_last) {
                return Err(error("grants_last", "must be from 1s to 12h"));
            }
            if spec.sign_in_url.is_none() && (spec.label.is_some() || spec.grants_last.is_some()) {
                return Err(error("sign_in_url", "is required with `label` or `grants_last`"));
            }
            let entrance = spec.sign_in_url.map(|text| url("sign_in_url", &text)).transpose()?.map(|url| {
                let label = spec.label.unwrap_or_else(|| url.host_str().unwrap_or_default().into());
                Entrance { url, label, grants_last }
            });
            let mut issuer = Issuer::new(spec.issuer, spec.audience, keys, grants, outbound);
            issuer.entrance = entrance;
            issuers.push(issuer);
        }
        Ok(issuers)
    }
}
