//! Routes that only read.

use std::time::Instant;

use axum::{http::header, response::IntoResponse};
use serde::Deserialize;
use utoipa::IntoParams;
use visto_client as wire;
use visto_core::{Code, Period, Refusal, action::Action, authority::Caller, id::RequestId};
use visto_gate::{Filter, view};

use super::{
    Problem,
    call::{ApiCall, ApiResult, Json},
};
use crate::input::{self, Input, Seconds};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct Wait {
    /// Seconds to wait for `outcome` to be other than null.
    #[param(value_type = Option<f64>, minimum = 0, maximum = 60)]
    wait: Option<Seconds>,
}

/// Read a request
#[utoipa::path(get, path = "/v1/requests/{id}", params(("id" = String, Path), Wait),
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn get(mut call: ApiCall) -> ApiResult<wire::Request> {
    let (id, wait) = (call.request_id()?, call.query::<Wait>()?.finish()?.wait.map(Period::from));
    let Some(wait) = wait else {
        let snapshot = call.app.gate.get(&call.caller, &id).await?;
        return Ok(call.show(&snapshot));
    };
    let started = Instant::now();
    let snapshot = call.app.gate.wait(&call.caller, &id, wait.to_duration()).await?;
    call.check_again(started).await?;
    snapshot.request.check_seen_by(&call.caller)?;
    Ok(call.show(&snapshot))
}

/// List the requests that the caller may see
#[utoipa::path(get, path = "/v1/requests", params(wire::ListRequests), responses((status = 200, description = "One page.", body = wire::Page)))]
pub async fn list(call: ApiCall) -> ApiResult<wire::Page> {
    let Input::<wire::ListRequests> { value: query, mut flaws } = call.query()?;
    let mut name = |field, text: Option<String>| input::parse(&mut flaws, field, text.as_deref(), input::name);
    let (action, thread, key) = (name("action", query.action), name("thread", query.thread), name("key", query.key));
    let agent = name("agent", query.agent);
    let cursor = |text: &str| RequestId::parse(text).ok_or("must be a `next_cursor`".into());
    let filter = Filter {
        states: query.state.map(|state| input::word("state", state)).into_iter().collect::<Result<_, _>>()?,
        scope: input::parse(&mut flaws, "scope", query.scope.as_deref(), str::parse),
        before: input::parse(&mut flaws, "cursor", query.cursor.as_deref(), cursor),
        reference: query.reference,
        action,
        agent,
        thread,
        key,
    };
    flaws.check()?;
    let page = call.app.gate.list(&call.caller, &filter, query.limit.unwrap_or(50) as usize).await?;
    let items =
        page.requests.iter().map(|request| view::request(request, &call.caller, page.now, &call.app.public_url));
    Ok(Json(wire::Page { items: items.collect(), next_cursor: page.next.map(|id| id.to_string()) }))
}

/// Read a request's history
#[utoipa::path(get, path = "/v1/requests/{id}/events", params(("id" = String, Path)),
    responses((status = 200, description = "Its events, oldest first.", body = wire::Items<wire::Event>)))]
pub async fn events(call: ApiCall) -> ApiResult<wire::Items<wire::Event>> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    let events = call.app.gate.events(&request).await?;
    Ok(Json(wire::Items { items: events.into_iter().map(view::event).collect() }))
}

/// Read one revision
#[utoipa::path(get, path = "/v1/requests/{id}/revisions/{number}", params(("id" = String, Path), ("number" = u32, Path)),
    responses((status = 200, description = "The revision.", body = wire::Revision)))]
pub async fn revision(call: ApiCall) -> ApiResult<wire::Revision> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    let revision = call.app.gate.revision(&request, call.segment("number").parse().unwrap_or(0)).await?;
    let detail =
        if request.erased.is_some() { "Its revisions were erased." } else { "This request has no such revision." };
    let revision = revision.ok_or_else(|| Refusal::new(Code::NotFound, detail))?;
    Ok(Json(view::revision(&request, &revision)))
}

/// Read the destination's answer
///
/// `delivery.response` holds its first 64 KiB. The result of an MCP tool is kept whole, up to 2 MiB, and the answer to a
/// proxied call up to 4 MiB, in base64 if it is not UTF-8.
#[utoipa::path(get, path = "/v1/requests/{id}/response", params(("id" = String, Path)),
    responses((status = 200, description = "All that is kept of it.", body = String)))]
pub async fn response(call: ApiCall) -> Result<impl IntoResponse, Problem> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    let response = call.app.gate.response(&request).await?;
    let response = response.ok_or_else(|| Refusal::new(Code::NotFound, "This request holds no answer."))?;
    Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ActionsQuery {
    /// Adds the actions of this scope's tenant. By default, those of the tenants that the caller's scopes lie in.
    scope: Option<String>,
}

/// List actions
///
/// An agent gets those that it may propose, and a person those whose requests they may see.
#[utoipa::path(get, path = "/v1/actions", params(ActionsQuery),
    responses((status = 200, description = "The actions.", body = wire::Items<wire::Action>)))]
pub async fn actions(call: ApiCall) -> ApiResult<wire::Items<wire::Action>> {
    let concerns = |action: &&Action| match &call.caller {
        Caller::Agent(agent) => action.is_open_to(agent) && !action.is_proxied(),
        Caller::Person(person) => person.admin || action.concerns(person),
    };
    let show = |action: &Action| wire::Action {
        name: action.name.clone(),
        description: action.description.clone(),
        schema: view::json(&action.json_schema()),
    };
    let Input::<ActionsQuery> { value, mut flaws } = call.query()?;
    let scope = input::parse(&mut flaws, "scope", value.scope.as_deref(), str::parse);
    flaws.check()?;
    call.app.gate.catalog().refresh_tools().await;
    let actions = call.app.gate.actions_for(&call.caller, scope.as_ref()).await?;
    Ok(Json(wire::Items { items: actions.iter().map(AsRef::as_ref).filter(concerns).map(show).collect() }))
}
