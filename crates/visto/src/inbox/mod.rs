//! The reviewers' pages. They are drawn on the server, load nothing from elsewhere, and work without scripts.

mod deciding;
mod page;
mod pages;
mod sign_in;

use axum::{
    Router,
    extract::DefaultBodyLimit,
    http::{HeaderValue, header},
    middleware::map_response,
    response::Response,
    routing::{get, post},
};

use crate::server::App;

/// A comment of the greatest length, percent-encoded.
const MAX_FORM_BYTES: usize = 256 * 1024;

pub fn router() -> Router<App> {
    Router::new()
        .route("/", get(pages::list))
        .route("/requests/{id}", get(pages::request))
        .route("/requests/{id}/files/{file}", get(pages::download))
        .route("/requests/{id}/decisions", post(deciding::decide))
        .route("/requests/{id}/resolve", post(deciding::resolve))
        .route("/requests/{id}/replay", post(deciding::replay))
        .route("/mailbox", get(pages::mailbox))
        .route("/sign-in/{link}", get(sign_in::offer).post(sign_in::accept))
        .route("/sign-out", post(sign_in::sign_out))
        .route(
            "/assets/inbox.css",
            get(async || ([(header::CONTENT_TYPE, "text/css")], include_str!("../../assets/inbox.css"))),
        )
        .layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .layer(map_response(protect))
}

async fn protect(mut response: Response) -> Response {
    let headers = [
        (
            header::CONTENT_SECURITY_POLICY,
            "default-src 'none'; style-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
        ),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        // Not `no-referrer`: with that, browsers hide the Origin of our own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
