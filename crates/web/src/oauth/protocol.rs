//! What OAuth's endpoints share: how parameters are read, and how answers and errors are written.

use std::collections::HashMap;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::{Value, json};
use url::Url;
use visto_core::{Refusal, json::excerpt};

/// An error's code and its description.
pub struct Failure(pub &'static str, pub String);

impl Failure {
    pub fn new(code: &'static str, description: &str) -> Self {
        Self(code, description.into())
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self("temporarily_unavailable", refusal.detail)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0 {
            "invalid_client" => StatusCode::UNAUTHORIZED,
            "temporarily_unavailable" => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        let mut response = answer(status, json!({ "error": self.0, "error_description": self.1 }));
        let challenge = (header::WWW_AUTHENTICATE, HeaderValue::from_static(r#"Basic realm="visto""#));
        response.headers_mut().extend((status == StatusCode::UNAUTHORIZED).then_some(challenge));
        response
    }
}

pub fn answer(status: StatusCode, body: Value) -> Response {
    (status, [(header::CACHE_CONTROL, "no-store")], Json(body)).into_response()
}

/// A query or a form. An empty parameter counts as absent.
pub struct Parameters(HashMap<String, String>);

impl Parameters {
    pub fn parse(encoded: &[u8]) -> Result<Self, Failure> {
        let mut all = HashMap::new();
        for (name, value) in form_urlencoded::parse(encoded).filter(|(_, value)| !value.is_empty()) {
            if all.insert(name.to_string(), value.to_string()).is_some_and(|earlier| earlier != value) {
                return Err(Failure("invalid_request", format!("{} is given twice.", excerpt(&name))));
            }
        }
        Ok(Self(all))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    pub fn need(&self, name: &str) -> Result<&str, Failure> {
        self.get(name).ok_or_else(|| Failure("invalid_request", format!("`{name}` is missing.")))
    }

    /// Tokens are for this gate's `/mcp` alone. A client may give that URL with the query that it calls it with.
    pub fn check_resource(&self, public_url: &str) -> Result<(), Failure> {
        let is_ours = |url: Url| {
            let named = url.origin().ascii_serialization() + url.path().trim_end_matches('/');
            matches!(named.strip_prefix(public_url), Some("" | "/mcp"))
        };
        if self.get("resource").is_none_or(|resource| Url::parse(resource).is_ok_and(is_ours)) {
            return Ok(());
        }
        Err(Failure("invalid_target", format!("`resource` must be {public_url}/mcp.")))
    }
}
