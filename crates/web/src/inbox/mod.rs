//! The reviewers' pages. They are drawn on the server, load nothing from elsewhere, and work without scripts.

mod account;
mod admin;
mod agents;
mod approvals;
mod assets;
mod attention;
mod batch;
mod batch_result;
mod calls;
mod chain;
mod changes;
mod chat;
mod consent;
mod cover;
mod deciding;
mod editing;
mod error_page;
mod filter;
mod form;
mod input;
mod keys;
mod list;
mod live;
mod lookup;
mod mail;
mod oidc;
mod once;
mod outcome;
mod overview;
mod page;
mod passkeys;
mod pauses;
mod refill;
mod request;
mod secrets;
mod sign_in;
mod sources;
mod stand_ins;
mod standing;
mod tenants;
mod text;
mod timeline;
mod touch;
mod unsaved;
mod visitor;

use axum::{
    Router,
    extract::{Request, State},
    http::{HeaderName, HeaderValue, header},
    middleware::{Next, from_fn_with_state},
    response::{IntoResponse, Response},
};
use visto_core::{Code, Refusal};

use self::{page::ErrorPage, unsaved::Unsaved};
use crate::{
    api,
    app::App,
    oauth,
    routing::{get, post},
};

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; img-src 'self'; \
    frame-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub fn router(app: &App) -> Router<App> {
    Router::new()
        .route("/", get(list::list).merge(post(attention::dismiss)))
        .route("/requests/{id}", get(request::show))
        .route("/requests/{id}/files/{file}", get(request::download))
        .route("/requests/{id}/revisions/{number}/html", get(mail::html))
        .route("/requests/{id}/status", get(live::status))
        .route("/requests/{id}/seen", post(live::seen))
        .route("/requests/{id}/challenge", post(touch::of_request))
        .route("/requests/{id}/decisions", post(deciding::decide))
        .route("/requests/{id}/resolve", post(deciding::resolve))
        .route("/requests/{id}/replay", post(deciding::replay))
        .route("/requests/{id}/edit", get(editing::start).merge(post(editing::resume)))
        .route("/requests/{id}/preview", post(editing::preview))
        .route("/requests/{id}/preview/html", post(editing::html))
        .route("/batch/{action}", get(batch::show).merge(post(batch::decide)))
        .route("/batch/{action}/challenge", post(touch::of_batch))
        .route("/batch/{action}/result", get(batch_result::show))
        .route("/standing", get(cover::list))
        .route("/standing/{id}", get(cover::show).merge(post(cover::revoke)))
        .route("/queue", get(list::queue))
        .route("/live", get(live::hints))
        .route("/overview", get(overview::show))
        .route("/mailbox", get(mail::mailbox))
        .merge(settings(app))
        .route("/account/passkeys/challenge", post(passkeys::challenge_to_add))
        .route("/account/passkeys/{id}/challenge", post(passkeys::challenge_to_remove))
        .route("/shown/{ticket}", get(once::show))
        .route("/preferences", post(account::prefer))
        .route("/sign-in", get(sign_in::choose).merge(post(sign_in::mail_link)))
        .route("/sign-in/passkey", post(passkeys::sign_in))
        .route("/sign-in/passkey/challenge", post(passkeys::challenge_to_sign_in))
        .route("/sign-in/{link}", get(sign_in::offer).merge(post(sign_in::accept)))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/oidc/{provider}", get(oidc::start).merge(post(oidc::connect)))
        .route("/oidc/{provider}/callback", get(oidc::finish))
        .route("/assets/{name}", get(assets::serve))
        .method_not_allowed_fallback(async || ErrorPage::from(Refusal::new(Code::MethodNotAllowed, "")))
        .layer(from_fn_with_state(app.clone(), around))
}

/// Every form on these pages is safe to submit twice. Decisions need no such guard, since they count once anyway.
fn settings(app: &App) -> Router<App> {
    Router::new()
        .route("/account", get(account::show))
        .route("/account/disconnect", post(account::disconnect))
        .route("/account/passkeys", post(passkeys::add))
        .route("/account/passkeys/{id}/remove", post(passkeys::remove))
        .route("/account/stand-ins", post(account::add_stand_in))
        .route("/account/stand-ins/{id}/revoke", post(stand_ins::revoke))
        .route("/account/tokens", post(account::add_token))
        .route("/account/tokens/{id}/revoke", post(account::revoke_token))
        .route("/account/{service}", post(chat::link))
        .route("/account/{service}/unlink", post(chat::unlink))
        .route("/admin", get(async || axum::response::Redirect::to("/admin/people")))
        .route("/admin/people", get(admin::people).merge(post(admin::invite)))
        .route("/admin/people/{email}", get(admin::person).merge(post(admin::change_person)))
        .route("/admin/agents", get(agents::list).merge(post(agents::add)))
        .route("/admin/agents/{name}", get(agents::show).merge(post(agents::change)))
        .route("/admin/approvals", get(approvals::list))
        .route("/admin/approvals/{id}", post(approvals::change))
        .route("/admin/stand-ins", get(stand_ins::list))
        .route("/admin/pauses", get(pauses::list).merge(post(pauses::add)))
        .route("/admin/pauses/{id}", get(pauses::show).merge(post(pauses::resume)))
        .route("/admin/tenants", get(tenants::list).merge(post(tenants::add)))
        .route("/admin/tenants/{*scope}", get(tenants::show).merge(post(tenants::change)))
        .route("/admin/keys", get(keys::list).merge(post(keys::add)))
        .route("/admin/keys/{name}", post(keys::change))
        .route("/admin/journal", get(admin::journal))
        .route("/admin/calls", get(calls::list))
        .route(oauth::AUTHORIZE, get(consent::ask).merge(post(consent::answer)))
        .route_layer(from_fn_with_state(app.clone(), once::guard))
}

/// A page for a browser that has gone astray, and a problem for anyone else.
pub async fn no_such_page(State(app): State<App>, request: Request) -> Response {
    let accept = request.headers().get(header::ACCEPT).and_then(|value| value.to_str().ok());
    if request.uri().path().starts_with("/v1") || !accept.is_some_and(|types| types.contains("text/html")) {
        return api::no_such_route().await.into_response();
    }
    protect(error_page::draw(Refusal::new(Code::NotFound, "").into(), &app, &request.into_parts().0).await)
}

/// Draws an error in the visitor's language, wherever it arose.
async fn around(State(app): State<App>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    parts.extensions.insert(Unsaved::default());
    let mut response = next.run(Request::from_parts(parts.clone(), body)).await;
    protect(match response.extensions_mut().remove::<ErrorPage>() {
        Some(error) => error_page::draw(error, &app, &parts).await,
        None => response,
    })
}

fn protect(mut response: Response) -> Response {
    let headers = [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_FRAME_OPTIONS, "DENY"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::X_DNS_PREFETCH_CONTROL, "off"),
        // Not `no-referrer`: with that, browsers hide the Origin of our own forms.
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
        (HeaderName::from_static("x-robots-tag"), "noindex"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
