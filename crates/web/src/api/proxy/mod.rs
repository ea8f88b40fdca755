//! `/proxy/NAME`: an API's own SDK calls the gate in place of the API.

mod answer;
mod credential;
mod outcome;

use std::time::Instant;

use axum::{
    Router,
    extract::{FromRequest, Request, State},
    http::StatusCode,
    response::Response,
};
use utoipa::OpenApi;
use visto_client as wire;
use visto_gate::{Incoming, MAX_FILE_BYTES, Proxied};

pub use self::answer::for_any_client;
use self::credential::KeyHolder;
use super::{call::ApiCall, problem::Problem};
use crate::{app::App, routing::any};

pub const PREFIX: &str = "/proxy/";

#[derive(OpenApi)]
#[openapi(paths(proxy))]
struct Document;

pub(super) fn document() -> utoipa::openapi::OpenApi {
    let mut document = Document::openapi();
    document.paths.paths.values_mut().filter_map(|path| path.post.as_mut()).for_each(|operation| operation.tags = None);
    document
}

pub(super) fn router() -> Router<App> {
    Router::new().route("/proxy/{*rest}", any(proxy))
}

/// Call an API through the gate
///
/// It takes every method, and any query and body. What the destination's `pass_through` lists is forwarded. Any other
/// call becomes a request and is held. An equal call joins that request until its answer has been collected.
#[utoipa::path(post, path = "/proxy/{destination}/{path}",
    params(
        ("destination" = String, Path),
        ("path" = String, Path, description = "Below the destination's URL. It may have slashes."),
        ("Idempotency-Key" = Option<String>, Header, description = "Leads to the same request for good."),
        ("Visto-Scope" = Option<String>, Header, description = "By default the agent's scope, if it has just one."),
        ("Visto-Requested-By" = Option<String>, Header, description = "The email of the person on whose behalf it asks."),
    ),
    responses(
        (status = "2XX", description = "The receiver's own answer. Its errors are handed on too."),
        (status = 409, description = "Not yet, or in doubt. `Visto-Request` and `Visto-State` say which request, and how it stands.", body = wire::ProxyProblem),
        (status = 403, description = "Rejected, sent back, expired or withdrawn.", body = wire::ProxyProblem),
        (status = "default", description = "Another problem.", body = wire::ProxyProblem),
    ))]
async fn proxy(State(app): State<App>, request: Request) -> Result<Response, Problem> {
    let (method, uri) = (request.method().clone(), request.uri().clone());
    let mut call = ApiCall::<KeyHolder>::from_request(request, &app).await?;
    let body = call.bytes(MAX_FILE_BYTES).await?;
    let below = uri.path().strip_prefix(PREFIX).unwrap_or("");
    let (destination, path) = below.split_at(below.find('/').unwrap_or(below.len()));
    let head = call.caller.head_without_key(&method, path, uri.query(), &call.headers, &body)?;

    let (started, base) = (Instant::now(), format!("{}{PREFIX}{destination}", app.public_url));
    let incoming = Incoming { destination: destination.into(), head, body };
    match app.gate.proxy(call.caller.agent.clone(), incoming).await? {
        Proxied::Passed(Ok(relayed)) => Ok(answer::relayed(relayed, &base)),
        Proxied::Passed(Err(why)) => {
            let message = format!("Visto got no answer from `{destination}` that it can hand on. {why}");
            Ok(answer::own(
                StatusCode::BAD_GATEWAY,
                wire::ProxyProblem { code: "no_answer".into(), message, ..Default::default() },
            ))
        }
        Proxied::Held(held) => {
            call.check_again(started).await?;
            // It counts as collected only once nothing else can keep the caller from getting it.
            let response = outcome::response(&app, &held.request, &base).await?;
            app.gate.collect(&held).await?;
            Ok(response)
        }
    }
}
