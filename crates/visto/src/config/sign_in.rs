//! `[identity.oidc.NAME]` and `[identity.email]`

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::Deserialize;
use url::Host;
use visto_connect::{
    http,
    http::parse_web_url,
    mailer::Mailer,
    oauth::OAuthSettings,
    oidc::{Provider, ProviderSettings},
    outbound::Outbound,
    smtp::Smtp,
};
use visto_core::{Period, action::check_identifier};
use visto_gate::GRANTS_LAST;

use super::{ConfigError, Source};

const MAIL_TIMEOUT: Period = Period::seconds(15);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OidcSpec {
    issuer: String,
    client_id: String,
    client_secret: Option<String>,
    label: Option<String>,
    #[serde(default)]
    scopes: Vec<String>,
    groups_claim: Option<String>,
    #[serde(default)]
    groups: IndexMap<String, Vec<String>>,
    email_verified_claim: Option<String>,
    hosted_domain: Option<String>,
    #[serde(default, deserialize_with = "Period::setting")]
    grants_last: Option<Period>,
    offline_access: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct EmailSpec {
    url: String,
    from: String,
    ca_file: Option<PathBuf>,
    oauth: Option<OAuthSettings>,
}

pub(super) fn providers(
    specs: IndexMap<String, OidcSpec>,
    source: &Source<'_>,
    outbound: &Outbound,
) -> Result<Vec<Provider>, ConfigError> {
    specs.into_iter().map(|(name, spec)| spec.compile(&name, source, outbound)).collect()
}

impl OidcSpec {
    fn compile(self, name: &str, source: &Source<'_>, outbound: &Outbound) -> Result<Provider, ConfigError> {
        let error = |keys: &[&str], problem: &str| source.error(&[&["identity", "oidc", name], keys].concat(), problem);
        check_identifier(name).map_err(|problem| error(&[], &problem))?;
        let url = parse_web_url(&self.issuer).map_err(|problem| error(&["issuer"], problem))?;
        let is_local = match url.host() {
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            _ => url.domain() == Some("localhost"),
        };
        if url.scheme() != "https" && !is_local {
            return Err(error(&["issuer"], "must start with https://, unless it is on this machine"));
        }
        let mut groups = IndexMap::new();
        for (group, grants) in self.groups {
            let grants: Result<_, String> = grants.iter().map(|grant| grant.parse()).collect();
            let grants =
                grants.map_err(|problem| error(&["groups", &group], &format!("has a bad grant: {problem}")))?;
            groups.insert(group, grants);
        }
        let grants_last = self.grants_last.unwrap_or(GRANTS_LAST);
        if !(Period::seconds(1)..=GRANTS_LAST).contains(&grants_last) {
            return Err(error(&["grants_last"], "must be from 1s to 12h"));
        }
        let offline_access =
            self.offline_access.or(self.scopes.iter().any(|scope| scope == "offline_access").then_some(true));
        let scopes: indexmap::IndexSet<_> = ["openid".into(), "email".into()].into_iter().chain(self.scopes).collect();
        let settings = ProviderSettings {
            name: name.into(),
            label: self.label.unwrap_or(name.into()),
            issuer: self.issuer,
            client_id: self.client_id,
            client_secret: self.client_secret,
            scopes: scopes.into_iter().collect(),
            groups_claim: self.groups_claim.unwrap_or("groups".into()),
            groups,
            verified_claim: self.email_verified_claim.unwrap_or("email_verified".into()),
            hosted_domain: self.hosted_domain,
            grants_last,
            offline_access,
        };
        outbound.check(&url).map_err(|problem| error(&["issuer"], &format!("cannot be used: {problem}")))?;
        Ok(Provider::new(settings, outbound))
    }
}

impl EmailSpec {
    pub fn compile(self, source: &Source<'_>, folder: &Path, outbound: &Outbound) -> Result<Mailer, ConfigError> {
        let error = |key: &str, problem: &str| source.error(&["identity", "email", key], problem);
        let roots = self.ca_file.map(|file| http::read_roots(&folder.join(file))).transpose();
        let roots = roots.map_err(|problem| error("ca_file", &problem))?;
        let smtp = Smtp::new(&self.url, MAIL_TIMEOUT, roots, outbound)
            .map_err(|problem| error("url", &format!("{problem:#}")))?;
        let mailer = Mailer::new(smtp, &self.from).map_err(|problem| error("from", problem))?.with_oauth(self.oauth);
        mailer.map_err(|(keys, problem)| source.error(&[vec!["identity", "email"], keys].concat(), problem))
    }
}
