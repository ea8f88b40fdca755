//! The HTTP API. A handler authenticates, reads its input into a command, and hands that to the gate.

mod admin;
mod call;
mod clients;
mod continuations;
mod decisions;
mod delegations;
mod files;
mod metrics;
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
    extract::State,
    http::{HeaderMap, HeaderValue, Method, header},
    response::IntoResponse,
    routing::get,
};
use tower_http::cors::CorsLayer;
use utoipa::{
    OpenApi,
    openapi::{
        ContentBuilder, Ref, ResponseBuilder,
        security::{Http, HttpAuthScheme, SecurityScheme},
        {self},
    },
};
use utoipa_axum::{router::OpenApiRouter, routes};
use visto_core::{Code, Refusal};

pub(crate) use self::{
    call::{ApiCall, MAX_BODY_BYTES, authenticate_for_mcp},
    files::attachment,
    problem::{Problem, status_of},
    watch::hints,
};
use crate::app::{App, VERSION};

#[derive(OpenApi)]
#[openapi(
    info(title = "Visto", description = "An approval gate: an agent proposes, a person decides, and the exact approved version goes out once."),
    components(schemas(visto_client::Problem)),
    security(("bearer" = []))
)]
struct Document;

pub fn router(app: &App) -> Router<App> {
    let (router, mut document) = OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(requests::propose, reading::list))
        .routes(routes!(reading::get))
        .routes(routes!(reading::events))
        .routes(routes!(reading::revision))
        .routes(routes!(reading::response))
        .routes(routes!(reading::actions))
        .routes(routes!(records::receipt))
        .routes(routes!(records::receipt_key))
        .routes(routes!(records::checkpoint))
        .routes(routes!(records::erase))
        .routes(routes!(requests::revise))
        .routes(routes!(requests::withdraw))
        .routes(routes!(requests::claim))
        .routes(routes!(requests::result))
        .routes(routes!(decisions::decide))
        .routes(routes!(decisions::resolve))
        .routes(routes!(decisions::replay))
        .routes(routes!(delegations::delegations, delegations::add_delegation))
        .routes(routes!(delegations::revoke_delegation))
        .routes(routes!(standing::standing_approvals))
        .routes(routes!(standing::standing_approval))
        .routes(routes!(standing::revoke_standing_approval))
        .routes(routes!(continuations::claim))
        .routes(routes!(continuations::complete))
        .routes(routes!(continuations::extend))
        .routes(routes!(relays::relay_press))
        .routes(routes!(relays::relay_link))
        .routes(routes!(files::upload))
        .routes(routes!(files::download))
        .routes(routes!(watch::watch))
        .routes(routes!(admin::people, admin::invite))
        .routes(routes!(admin::change_person))
        .routes(routes!(admin::invite_again))
        .routes(routes!(admin::disconnect))
        .routes(routes!(passkeys::confirm_passkey))
        .routes(routes!(passkeys::remove_passkey))
        .routes(routes!(admin::remove_person))
        .routes(routes!(admin::agents, admin::add_agent))
        .routes(routes!(admin::change_agent))
        .routes(routes!(admin::rotate_agent))
        .routes(routes!(admin::remove_agent))
        .routes(routes!(clients::list))
        .routes(routes!(clients::disconnect))
        .routes(routes!(clients::calls))
        .routes(routes!(tenants::tenants))
        .routes(routes!(tenants::tenant, tenants::put_tenant, tenants::delete_tenant))
        .routes(routes!(pauses::pauses, pauses::pause))
        .routes(routes!(pauses::preview_resume))
        .routes(routes!(pauses::resume))
        .routes(routes!(admin::journal))
        .routes(routes!(tokens::tokens, tokens::add_token))
        .routes(routes!(tokens::revoke_token))
        .routes(routes!(sign_in::sign_in_link))
        .routes(routes!(healthz))
        .routes(routes!(readyz))
        .split_for_parts();
    complete(&mut document);
    document.servers = (!app.prefix().is_empty()).then(|| vec![openapi::Server::new(app.prefix())]);
    document.merge(proxy::document());
    relays::describe(&mut document);
    let document = bytes::Bytes::from(document.to_pretty_json().unwrap_or_default());
    let router = router
        .route("/openapi.json", get(async move || ([(header::CONTENT_TYPE, "application/json")], document)))
        .method_not_allowed_fallback(async || {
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

/// The operations that can widen access.
const MAY_WAIT: [&str; 8] = [
    "invite",
    "change_person",
    "confirm_passkey",
    "add_agent",
    "change_agent",
    "rotate_agent",
    "put_tenant",
    "delete_tenant",
];

/// Adds what all operations share: the bearer credential, and problems.
fn complete(document: &mut openapi::OpenApi) {
    document
        .components
        .get_or_insert_default()
        .add_security_scheme("bearer", SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer)));
    let content = ContentBuilder::new().schema(Some(Ref::from_schema_name("Problem"))).build();
    let problem = ResponseBuilder::new()
        .description("A problem, with a stable `code`.")
        .content(problem::MEDIA_TYPE, content)
        .build();
    let mut waiting = problem.clone();
    waiting.description = "Not done: it widens access, and waits in `request` for a second administrator.".into();
    // The router has a star for a part that may have slashes, and OpenAPI has no such thing.
    let paths = &mut document.paths.paths;
    *paths = std::mem::take(paths).into_iter().map(|(path, item)| (path.replace("{*", "{"), item)).collect();
    let operations =
        paths.values_mut().flat_map(|path| [&mut path.get, &mut path.post, &mut path.put, &mut path.delete]);
    for operation in operations.flatten() {
        operation.responses.responses.insert("default".into(), problem.clone().into());
        if operation.operation_id.as_deref().is_some_and(|id| MAY_WAIT.contains(&id)) {
            operation.responses.responses.insert("202".into(), waiting.clone().into());
        }
        operation.tags = None;
    }
}

pub async fn no_such_route() -> Problem {
    Problem(Refusal::new(Code::NotFound, "There is no such route. See /openapi.json."))
}

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It is.", body = String)))]
async fn healthz(State(app): State<App>, headers: HeaderMap) -> impl IntoResponse {
    // This is how `visto doctor` knows that the public URL leads here.
    let answer = headers.get("visto-challenge").map(|challenge| app.gate.answer_challenge(challenge.as_bytes()));
    (answer.map(|answer| [("visto-answer", answer), ("visto-version", VERSION.into())]), "ok\n")
}

/// Whether the node can reach its database and takes work
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, description = "It does.", body = String)))]
async fn readyz(State(app): State<App>) -> Result<&'static str, Problem> {
    if app.gate.is_stopping() {
        return Err(Refusal::unavailable("This node is stopping.").into());
    }
    app.gate.check_is_ready().await?;
    Ok("ok\n")
}
