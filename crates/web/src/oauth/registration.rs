//! Who a client is. Anyone may register, so that stores nothing: the id is the registration, under a keyed hash.

use axum::{body::Bytes, extract::State, http::StatusCode, response::Response};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;
use visto_connect::http::is_loopback;
use visto_core::secret::{Secret, sha256};

use super::protocol::{Failure, answer};
use crate::app::App;

pub const METHODS: [&str; 3] = ["none", "client_secret_basic", "client_secret_post"];
const PURPOSE: &str = "mcp client id";
const MOST_REDIRECT_URIS: usize = 10;
const MAX_URI_BYTES: usize = 500;
const MAX_NAME_BYTES: usize = 80;
/// A browser would run or open these itself, where any other scheme leads to an application.
const BROWSERS_SCHEMES: [&str; 9] = ["about", "blob", "data", "file", "ftp", "javascript", "vbscript", "ws", "wss"];

/// It travels in a URL that must fit in a sign-in's cookie, so it is kept short.
#[derive(Serialize, Deserialize)]
pub struct Registration {
    #[serde(rename = "n")]
    pub name: String,
    #[serde(rename = "r")]
    redirect_uris: Vec<String>,
    /// Tells two registrations apart, and with them their secrets.
    #[serde(rename = "i")]
    nonce: String,
    #[serde(rename = "s")]
    pub has_secret: bool,
}

/// A URI to which a code may be sent, if this is one.
pub fn redirect_uri(text: &str) -> Option<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|_| text.len() <= MAX_URI_BYTES && text.bytes().all(|byte| byte.is_ascii_graphic()))?;
    let is_safe = if url.scheme() == "http" { is_loopback(&url) } else { !BROWSERS_SCHEMES.contains(&url.scheme()) };
    (is_safe && url.fragment().is_none() && url.username().is_empty() && url.password().is_none()).then_some(url)
}

/// A program on the user's own machine listens on whichever port is free, so there the port does not count.
fn fingerprint(uri: &Url) -> String {
    let mut uri = uri.clone();
    if uri.scheme() == "http" {
        let _ = uri.set_port(None);
    }
    sha256(uri.as_str().as_bytes())[..32].into()
}

impl Registration {
    /// From a client's metadata, as RFC 7591 has it.
    pub fn of(metadata: &Value, has_secret: bool) -> Result<Self, Failure> {
        let uris = metadata["redirect_uris"].as_array().filter(|uris| (1..=MOST_REDIRECT_URIS).contains(&uris.len()));
        let read = |uri: &Value| Some(fingerprint(&redirect_uri(uri.as_str()?)?));
        let redirect_uris = uris.and_then(|uris| uris.iter().map(read).collect()).ok_or_else(|| {
            let rule = "of https, of http on the loopback, or of an application's own scheme, with no fragment";
            Failure("invalid_redirect_uri", format!("`redirect_uris` must list 1 to {MOST_REDIRECT_URIS} URIs {rule}."))
        })?;
        let name = metadata["client_name"].as_str().unwrap_or("").replace(char::is_control, " ");
        let name = Some(name[..name.floor_char_boundary(MAX_NAME_BYTES)].trim()).filter(|name| !name.is_empty());
        let nonce = URL_SAFE_NO_PAD.encode(rand::random::<[u8; 12]>());
        Ok(Self { name: name.unwrap_or("MCP").into(), redirect_uris, nonce, has_secret })
    }

    /// Gives nothing for an id that this gate did not make. Anyone can get one, so a retired key will do.
    pub fn read(secret: &Secret, client_id: &str) -> Option<Self> {
        let record = URL_SAFE_NO_PAD.decode(client_id).ok()?;
        secret.ring().all().find_map(|(key, _)| key.read_record(PURPOSE, &record))
    }

    pub fn allows(&self, redirect_uri: &Url) -> bool {
        self.redirect_uris.contains(&fingerprint(redirect_uri))
    }
}

/// It goes with the key that made the id, so a rotation leaves it as it is. Without a code or a token it opens nothing.
pub fn client_secret(secret: &Secret, client_id: &str) -> String {
    let (ring, record) = (secret.ring(), URL_SAFE_NO_PAD.decode(client_id).unwrap_or_default());
    let key = ring.all().map(|(key, _)| key).find(|key| key.has_signed(PURPOSE, &record)).unwrap_or(&ring.current);
    key.hash("mcp client secret", &[client_id.as_bytes()])
}

/// A client that does not register names itself by the URL of its metadata.
pub fn document_url(client_id: &str) -> Option<Url> {
    let url = Url::parse(client_id).ok().filter(|url| url.as_str() == client_id && url.path() != "/")?;
    redirect_uri(client_id).filter(|_| matches!(url.scheme(), "http" | "https"))
}

pub async fn register(State(app): State<App>, body: Bytes) -> Result<Response, Failure> {
    let metadata = serde_json::from_slice(&body).ok().filter(Value::is_object);
    let metadata =
        metadata.ok_or_else(|| Failure::new("invalid_client_metadata", "The body must be a JSON object."))?;
    // PKCE is what protects a code, so a client that asks for no method of ours gets none.
    let method =
        metadata["token_endpoint_auth_method"].as_str().filter(|asked| METHODS.contains(asked)).unwrap_or("none");
    let registration = Registration::of(&metadata, method != "none")?;
    let client_id = URL_SAFE_NO_PAD.encode(app.gate.secret().to_record(PURPOSE, &registration));
    let mut registered = json!({
        "client_id": client_id,
        "client_name": registration.name,
        "redirect_uris": metadata["redirect_uris"],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": method,
    });
    if registration.has_secret {
        registered["client_secret"] = client_secret(app.gate.secret(), &client_id).into();
        registered["client_secret_expires_at"] = 0.into();
    }
    Ok(answer(StatusCode::CREATED, registered))
}
