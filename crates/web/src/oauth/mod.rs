//! The authorisation server for `/mcp`: what a client calls by itself. The consent is a page of the inbox.

mod asking;
mod protocol;
mod registration;
mod token;

use axum::{
    Json, Router,
    extract::{DefaultBodyLimit, State},
    http::{HeaderValue, Method},
};
use serde_json::{Value, json};
use tower_http::cors::{AllowHeaders, Any, CorsLayer};

pub use self::asking::{Asking, Unusable};
use crate::{
    app::App,
    routing::{get, post},
};

pub const AUTHORIZE: &str = "/oauth/authorize";
const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource/mcp";
const MAX_BODY_BYTES: usize = 16 << 10;

pub fn router() -> Router<App> {
    // No cookie counts here, so a client that runs in a page may call from anywhere.
    let cors = CorsLayer::new().allow_origin(Any).allow_methods([Method::GET, Method::POST]);
    Router::new()
        .route(RESOURCE_METADATA, get(resource))
        .route("/.well-known/oauth-protected-resource", get(resource))
        .route("/.well-known/oauth-authorization-server", get(server))
        .route("/oauth/register", post(registration::register))
        .route("/oauth/token", post(token::exchange))
        .route("/oauth/revoke", post(token::revoke))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(cors.allow_headers(AllowHeaders::mirror_request()))
}

/// The `WWW-Authenticate` that leads a client from a 401 to this server.
pub fn challenge(public_url: &str, has_token: bool) -> Option<HeaderValue> {
    let error = if has_token { r#", error="invalid_token""# } else { "" };
    let value = format!(r#"Bearer resource_metadata="{public_url}{RESOURCE_METADATA}"{error}"#);
    value.try_into().ok()
}

/// RFC 9728.
async fn resource(State(app): State<App>) -> Json<Value> {
    Json(json!({
        "resource": format!("{}/mcp", app.public_url),
        "resource_name": "Visto",
        "authorization_servers": [app.public_url],
        "bearer_methods_supported": ["header"],
    }))
}

/// RFC 8414.
async fn server(State(app): State<App>) -> Json<Value> {
    let url = &app.public_url;
    Json(json!({
        "issuer": url,
        "authorization_endpoint": format!("{url}{AUTHORIZE}"),
        "token_endpoint": format!("{url}/oauth/token"),
        "registration_endpoint": format!("{url}/oauth/register"),
        "revocation_endpoint": format!("{url}/oauth/revoke"),
        "response_types_supported": ["code"],
        "grant_types_supported": ["authorization_code", "refresh_token"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": registration::METHODS,
        "authorization_response_iss_parameter_supported": true,
        "client_id_metadata_document_supported": true,
    }))
}
