//! A client's request for consent, and the way back to it.

use url::Url;
use visto_connect::{documents::client_document, http::is_loopback};
use visto_gate::admin::ClientRequest;

use super::{
    protocol::{Failure, Parameters},
    registration::{Registration, document_url, redirect_uri},
};
use crate::app::App;

/// Of a SHA-256 hash in base64.
const CHALLENGE_LENGTH: usize = 43;

pub struct Asking {
    pub request: ClientRequest,
    /// Whether the code goes to a program on the administrator's own machine, and not to a site.
    pub is_local: bool,
    /// With `state` and `iss`.
    back: Url,
}

pub enum Unusable {
    /// Why there is no telling that the redirect URI is the client's, so that nobody is sent there.
    Stranger(String),
    /// Where the client hears of its mistake.
    Mistaken(Url),
}

impl From<Failure> for Unusable {
    fn from(Failure(_, description): Failure) -> Self {
        Self::Stranger(description)
    }
}

async fn registration(app: &App, client_id: &str) -> Result<Registration, Unusable> {
    let Some(url) = document_url(client_id) else {
        let unknown = || Unusable::Stranger("`client_id` is not registered here.".into());
        return Registration::read(app.gate.secret(), client_id).ok_or_else(unknown);
    };
    Ok(Registration::of(&client_document(&app.for_strangers, &url).await.map_err(Unusable::Stranger)?, false)?)
}

fn challenge(app: &App, query: &Parameters) -> Result<String, Failure> {
    if query.need("response_type")? != "code" {
        return Err(Failure::new("unsupported_response_type", "`response_type` must be code."));
    }
    query.check_resource(&app.public_url)?;
    match (query.need("code_challenge")?, query.get("code_challenge_method")) {
        (challenge, Some("S256")) if challenge.len() == CHALLENGE_LENGTH => Ok(challenge.into()),
        _ => Err(Failure::new("invalid_request", "`code_challenge` must be made by the method S256.")),
    }
}

fn with(url: &Url, pairs: &[(&str, &str)]) -> Url {
    let mut url = url.clone();
    url.query_pairs_mut().extend_pairs(pairs);
    url
}

impl Asking {
    /// It may fetch a URL that the client chose, so it is only for an administrator who has signed in.
    pub async fn read(app: &App, query: &str) -> Result<Self, Unusable> {
        let query = Parameters::parse(query.as_bytes())?;
        let (client_id, written) = (query.need("client_id")?, query.need("redirect_uri")?);
        let client = registration(app, client_id).await?;
        let url = redirect_uri(written).filter(|url| client.allows(url));
        let url =
            url.ok_or_else(|| Unusable::Stranger("`redirect_uri` is not one that the client registered.".into()))?;

        let mut back = with(&url, &[("iss", &app.public_url)]);
        back.query_pairs_mut().extend_pairs(query.get("state").map(|state| ("state", state)));
        let challenge = challenge(app, &query).map_err(|Failure(code, description)| {
            Unusable::Mistaken(with(&back, &[("error", code), ("error_description", &description)]))
        })?;
        let origin = url[..url::Position::BeforePath].into();
        let request = ClientRequest {
            client_id: client_id.into(),
            name: client.name,
            redirect_uri: written.into(),
            origin,
            challenge,
        };
        Ok(Self { request, is_local: url.scheme() != "https" || is_loopback(&url), back })
    }

    pub fn allowed(&self, code: &str) -> Url {
        with(&self.back, &[("code", code)])
    }

    pub fn denied(&self) -> Url {
        with(&self.back, &[("error", "access_denied")])
    }
}
