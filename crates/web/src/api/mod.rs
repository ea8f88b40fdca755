//! The HTTP API. A handler authenticates, reads its input into a command, and hands that to the gate.

mod admin;
mod call;
mod clients;
mod continuations;
mod decisions;
mod delegations;
mod document;
mod files;
mod health;
mod metrics;
mod operations;
mod passkeys;
mod pauses;
mod problem;
pub(crate) mod proxy;
mod reading;
mod records;
mod relays;
mod requests;
mod sign_in;
mod standing;
mod tenants;
mod tokens;
mod watch;

use std::time::Duration;

use axum::{
    Router,
    http::{HeaderValue, Method, header},
};
use tower_http::cors::CorsLayer;
use visto_core::{Code, Refusal};

pub(crate) use self::{
    call::{ApiCall, MAX_BODY_BYTES, authenticate_for_mcp},
    files::attachment,
    problem::{Problem, status_of},
    watch::hints,
};
use crate::{app::App, routing::get};

pub fn router(app: &App) -> Router<App> {
    let router =
        operations::router().route("/openapi.json", document::route()).method_not_allowed_fallback(async || {
            Problem(Refusal::new(Code::MethodNotAllowed, "This route does not take that method. See /openapi.json."))
        });
    let closed_to_pages = proxy::router().route("/metrics", get(metrics::scrape));
    if app.cors_origins.is_empty() {
        return router.merge(closed_to_pages);
    }
    // Tokens travel in a header, so browsers are never told to send cookies.
    let cors = CorsLayer::new()
        .allow_origin(
            app.cors_origins.iter().filter_map(|origin| HeaderValue::from_str(origin).ok()).collect::<Vec<_>>(),
        )
        .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
        .allow_headers([header::AUTHORIZATION, header::CONTENT_TYPE])
        .expose_headers([header::RETRY_AFTER, header::CONTENT_DISPOSITION])
        .max_age(Duration::from_secs(600));
    router.layer(cors).merge(closed_to_pages)
}

pub async fn no_such_route() -> Problem {
    Problem(Refusal::new(Code::NotFound, "There is no such route. See /openapi.json."))
}
