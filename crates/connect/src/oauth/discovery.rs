//! Finds an MCP server's authorisation server, and believes only what each of the two may say of itself.

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::json;
use url::Url;

use super::challenge::Challenge;
use crate::{documents::fetch, http::parse_web_url, outbound::Outbound};

/// RFC 9728.
#[derive(Deserialize)]
struct ProtectedResource {
    resource: String,
    authorization_servers: Vec<String>,
    scopes_supported: Option<Vec<String>>,
}

/// RFC 8414.
#[derive(Deserialize)]
pub(super) struct Authority {
    pub issuer: String,
    pub authorization_endpoint: Option<String>,
    pub token_endpoint: String,
    pub registration_endpoint: Option<String>,
    pub scopes_supported: Option<Vec<String>>,
    pub grant_types_supported: Option<Vec<String>>,
    pub code_challenge_methods_supported: Option<Vec<String>>,
    pub token_endpoint_auth_methods_supported: Option<Vec<String>>,
    pub authorization_response_iss_parameter_supported: Option<bool>,
}

pub(super) fn lists(list: &Option<Vec<String>>, wanted: &str) -> bool {
    list.iter().flatten().any(|listed| listed == wanted)
}

pub(super) struct Found {
    /// Exactly as the server names itself. One of revision 2025-03-26 does not.
    pub resource: Option<String>,
    pub scopes: Vec<String>,
    pub authority: Authority,
}

/// A URL that was learnt from `server`, and so must be as well protected.
pub(super) fn learnt(text: &str, server: &Url) -> Result<Url> {
    let url = parse_web_url(text).ok().filter(|url| url.scheme() == "https" || server.scheme() == "http");
    url.with_context(|| format!("the server leads to {text}, which is not an https URL"))
}

fn at(base: &Url, path: &str) -> Url {
    let mut url = base.clone();
    url.set_path(path);
    url.set_query(None);
    url
}

/// The first of these places that has a document.
async fn first<T: DeserializeOwned>(outbound: &Outbound, mut places: Vec<Url>) -> Result<Option<T>> {
    places.dedup();
    for place in places {
        if let Some(document) = fetch(outbound, &place).await.map_err(|problem| anyhow!(problem))? {
            return serde_json::from_value(document).with_context(|| format!("{place} cannot be used")).map(Some);
        }
    }
    Ok(None)
}

async fn authority(outbound: &Outbound, issuer: &str, server: &Url) -> Result<Option<Authority>> {
    let url = learnt(issuer, server)?;
    let path = url.path().trim_end_matches('/');
    let places = [
        format!("/.well-known/oauth-authorization-server{path}"),
        format!("/.well-known/openid-configuration{path}"),
        format!("{path}/.well-known/openid-configuration"),
    ];
    let Some(found) = first::<Authority>(outbound, places.map(|place| at(&url, &place)).into()).await? else {
        return Ok(None);
    };
    // Libraries that keep the issuer as a URL add a slash to it. Both spellings lead to this same document.
    let is_same = found.issuer.trim_end_matches('/') == issuer.trim_end_matches('/');
    ensure!(is_same, "the authorisation server {issuer} reports a different issuer, {}", found.issuer);
    Ok(Some(found))
}

pub(super) async fn discover(outbound: &Outbound, server: &Url, challenge: &Challenge) -> Result<Found> {
    let well_known = [server.path().trim_end_matches('/'), ""]
        .map(|path| at(server, &format!("/.well-known/oauth-protected-resource{path}")));
    let named = challenge.get("resource_metadata").map(|url| learnt(url, server)).transpose()?;
    let places = named.into_iter().chain(well_known).collect();
    let Some(protected) = first::<ProtectedResource>(outbound, places).await? else {
        let authority = own_authority(outbound, server).await?;
        return Ok(Found { resource: None, scopes: challenge.scopes(), authority });
    };

    // Otherwise a server could have the operator fetch it a token for another.
    let covers_server = |resource: Url| {
        let rest = server.path().strip_prefix(resource.path().trim_end_matches('/'));
        resource.origin() == server.origin() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let resource = protected.resource;
    ensure!(
        Url::parse(&resource).is_ok_and(covers_server),
        "the server asks for a token for another resource, {resource}"
    );
    let issuer = protected.authorization_servers.first().context("the server names no authorisation server")?;
    let authority = authority(outbound, issuer, server).await?;
    let authority = authority.with_context(|| format!("the authorisation server {issuer} publishes no metadata"))?;
    let scopes = Some(challenge.scopes()).filter(|scopes| !scopes.is_empty()).or(protected.scopes_supported);
    Ok(Found { resource: Some(resource), scopes: scopes.unwrap_or_default(), authority })
}

/// In revision 2025-03-26 a server is its own authorisation server, with fixed paths unless it publishes others.
async fn own_authority(outbound: &Outbound, server: &Url) -> Result<Authority> {
    let origin = server.origin().ascii_serialization();
    let usual = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
    });
    Ok(authority(outbound, &origin, server).await?.map_or_else(|| serde_json::from_value(usual), Ok)?)
}
