//! The Model Context Protocol: `/mcp`, where agents find actions as tools, and the servers that Visto stands before.
//!
//! `/mcp` keeps nothing between calls, so any node answers any of them.

mod calls;
mod changes;
mod offerings;
mod server;
mod standing;
mod tasks;
mod tools;
mod visit;

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    body::{Body, to_bytes},
    extract::{FromRequest, Request, State},
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
};
use rmcp::{
    ErrorData,
    model::JsonRpcError,
    transport::common::http_header::{EVENT_STREAM_MIME_TYPE, HEADER_MCP_PROTOCOL_VERSION},
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
    },
};
use serde::Deserialize;
use utoipa::IntoParams;
use visto_connect::mcp::wire::is_stateless;
use visto_core::{Code, Json, Refusal, json};
use visto_gate::capacity::Account;

pub use self::tools::OwnTool;
use self::{changes::Watch, server::Server, visit::Visit};
use crate::{
    api::{ApiCall, MAX_BODY_BYTES, Problem},
    app::App,
    input::{self, Input},
    oauth,
    routing::any,
};

/// What a client that can set nothing but a URL says of its requests.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Query {
    scope: Option<String>,
    requested_by: Option<String>,
}

pub fn router() -> Router<App> {
    Router::new().route("/mcp", any(answer_or_challenge))
}

/// A client that has no credential is told where to get one.
async fn answer_or_challenge(State(app): State<App>, request: Request) -> Response {
    let has_token = request.headers().contains_key(header::AUTHORIZATION);
    let mut response = answer(&app, request).await.into_response();
    if response.status() == StatusCode::UNAUTHORIZED
        && let Some(challenge) = oauth::challenge(&app.public_url, has_token)
    {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, challenge);
    }
    response
}

async fn answer(app: &App, request: Request) -> Result<Response, Problem> {
    let is_ours = |origin| {
        app.cors_origins.iter().map(String::as_str).chain([app.origin()]).any(|ours| origin == ours.as_bytes())
    };
    if !request.headers().get_all(header::ORIGIN).iter().all(|origin| is_ours(origin.as_bytes())) {
        return Err(Refusal::new(Code::Forbidden, "Pages of this origin may not call /mcp.").into());
    }
    let (method, uri, arrived) = (request.method().clone(), request.uri().clone(), Instant::now());
    let mut call = ApiCall::from_request(request, app).await?;
    let body = call.json_text().await?;
    let agent = call.agent()?;
    let Input { value: Query { scope, requested_by }, mut flaws } = call.query()?;
    let scope = input::parse(&mut flaws, "scope", scope.as_deref(), str::parse);
    flaws.check()?;
    let accepted = call.headers.get(header::ACCEPT).and_then(|types| types.to_str().ok()).unwrap_or("");
    let version = call.headers.get(HEADER_MCP_PROTOCOL_VERSION).and_then(|version| version.to_str().ok());
    if method == Method::GET && accepted.contains(EVENT_STREAM_MIME_TYPE) && !version.is_some_and(is_stateless) {
        return Ok(Watch::new(app, &call.headers, &agent, scope).await?.into_stream());
    }

    // The library reads numbers as floats and lets the last of two keys win, so the arguments go round it.
    let mut message = match Json::parse(&body) {
        Ok(message) => message,
        Err(_) if body.is_empty() => Json::Null,
        Err(refusal) => {
            let error = JsonRpcError::new(None, ErrorData::parse_error(refusal.detail, None));
            return Ok((StatusCode::BAD_REQUEST, axum::Json(error)).into_response());
        }
    };
    let arguments = message.get_mut("params").and_then(|params| params.get_mut("arguments"));
    let arguments = arguments.filter(|given| matches!(given, Json::Object(_) | Json::Null));
    let arguments = arguments.map(|given| std::mem::replace(given, json::object([])));
    let arguments = arguments.filter(|given| *given != Json::Null).unwrap_or_else(|| json::object([]));

    let listens = message.get("method").and_then(Json::as_str) == Some("subscriptions/listen");
    let watch = if listens { Some(Watch::new(app, &call.headers, &agent, scope.clone()).await?) } else { None };
    let scope = visit::scope_of(&agent, scope);
    let visit = Arc::new(Visit {
        gate: app.gate.clone(),
        account: Account::current(),
        arrived,
        agent,
        scope,
        requested_by,
        arguments,
        result: Default::default(),
    });
    let mut request = Request::new(Body::from(message.to_string()));
    (*request.method_mut(), *request.uri_mut(), *request.headers_mut()) = (method, uri, call.headers.clone());
    let started = Instant::now();
    let response = service(Server(visit.clone(), watch)).handle(request).await.map(Body::new);
    call.check_again(started).await?;
    Ok(with_result(response, &visit).await)
}

fn service(server: Server) -> StreamableHttpService<Server, NeverSessionManager> {
    // Any host name will do: a page that rebinds one to this address has no key, and its origin is foreign.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config)
}

/// Puts a server's result, with its digits and all its fields, in place of the empty one that the library wrote.
async fn with_result(response: Response, visit: &Visit) -> Response {
    let Some(mut result) = visit.result.lock().take() else { return response };
    let (head, body) = response.into_parts();
    let body = to_bytes(body, MAX_BODY_BYTES).await.unwrap_or_default();
    let mut message = Json::parse(&body).unwrap_or_default();
    let mut place = message.get_mut("result");
    if place.as_ref().is_some_and(|task| task.get("taskId").is_some()) {
        place = place.and_then(|task| task.get_mut("result"));
    }
    let Some(place) = place.and_then(Json::as_object_mut) else { return (head, body).into_response() };
    // What the upstream server said in its own revision, and about itself, does not hold for this one.
    result.retain(|key, _| !["resultType", "ttlMs", "cacheScope"].contains(&key.as_str()));
    let is_stateless = place.contains_key("resultType");
    result.retain(|key, value| key != "structuredContent" || is_stateless || value.as_object().is_some());
    if let Some(meta) = result.get_mut("_meta").and_then(Json::as_object_mut) {
        meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
    }
    place.extend(result);
    (head, message.to_string()).into_response()
}
