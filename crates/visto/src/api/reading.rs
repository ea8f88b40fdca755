//! Routes that only read.

use axum::{http::header, response::IntoResponse};
use visto_client as wire;
use visto_core::{Code, Period, Refusal, action::Action, authority::Caller, id::RequestId};
use visto_store::Filter;

use super::{
    Problem,
    call::{Answer, Call, Json},
    fields::{name, parsed, text},
};
use crate::{gate::refuse, view};

pub(super) const MAX_WAIT: Period = Period::seconds(60);

/// Read a request
#[utoipa::path(get, path = "/v1/requests/{id}", params(
        ("id" = String, Path),
        ("wait" = Option<u32>, Query, maximum = 60, description = "Seconds to wait for `outcome` to be other than null."),
    ),
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn get(call: Call) -> Answer<wire::Request> {
    let mut query = call.query();
    let wait = query.seconds("wait", Period::ZERO..=MAX_WAIT);
    let (gate, id) = (&call.app.gate, call.request_id()?);
    let snapshot = match query.finish(Some(wait))? {
        Some(wait) => gate.wait(&call.caller, &id, wait.to_duration()).await?,
        None => gate.get(&call.caller, &id).await?,
    };
    Ok(call.show(&snapshot))
}

/// List the requests that the caller may see
#[utoipa::path(get, path = "/v1/requests", params(wire::ListRequests), responses((status = 200, description = "One page.", body = wire::Page)))]
pub async fn list(call: Call) -> Answer<wire::Page> {
    let mut query = call.query();
    let filter = Filter {
        states: query.optional("state", parsed).into_iter().collect(),
        action: query.optional("action", name),
        scope: query.optional("scope", parsed),
        thread: query.optional("thread", name),
        reference: query.optional("reference", text),
        key: query.optional("key", name),
        before: query
            .optional("cursor", |cursor| RequestId::parse(&text(cursor)?).ok_or("must be a `next_cursor`".into())),
    };
    let limit = query.count("limit", 1..=200).unwrap_or(50);
    let page = call.app.gate.list(&call.caller, &query.finish(Some(filter))?, limit as usize).await?;
    let items =
        page.requests.iter().map(|request| view::request(request, &call.caller, page.now, &call.app.gate.public_url));
    Ok(Json(wire::Page { items: items.collect(), next_cursor: page.next.map(|id| id.to_string()) }))
}

/// Read a request's history
#[utoipa::path(get, path = "/v1/requests/{id}/events", params(("id" = String, Path)),
    responses((status = 200, description = "Its events, oldest first.", body = wire::Items<wire::Event>)))]
pub async fn events(call: Call) -> Answer<wire::Items<wire::Event>> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    let events = call.app.gate.store.events(&request).await.map_err(refuse)?;
    Ok(Json(wire::Items { items: events.into_iter().map(view::event).collect() }))
}

/// Read one revision
#[utoipa::path(get, path = "/v1/requests/{id}/revisions/{number}", params(("id" = String, Path), ("number" = u32, Path)),
    responses((status = 200, description = "The revision.", body = wire::Revision)))]
pub async fn revision(call: Call) -> Answer<wire::Revision> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    let revision =
        call.app.gate.store.revision(&request, call.segment("number").parse().unwrap_or(0)).await.map_err(refuse)?;
    let detail =
        if request.erased.is_some() { "Its revisions were erased." } else { "This request has no such revision." };
    let revision = revision.ok_or_else(|| Refusal::new(Code::NotFound, detail))?;
    Ok(Json(view::revision(&request, &revision)))
}

/// Read the destination's answer
///
/// `delivery.response` holds its first 64 KiB. The result of an MCP tool is kept whole, up to 2 MiB.
#[utoipa::path(get, path = "/v1/requests/{id}/response", params(("id" = String, Path)),
    responses((status = 200, description = "All that is kept of it.", body = String)))]
pub async fn response(call: Call) -> Result<impl IntoResponse, Problem> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    let response = call.app.gate.store.response(&request).await.map_err(refuse)?;
    let response = response.ok_or_else(|| Refusal::new(Code::NotFound, "This request holds no answer."))?;
    Ok(([(header::X_CONTENT_TYPE_OPTIONS, "nosniff")], response))
}

/// List actions
///
/// An agent gets those that it may propose, and a person those whose requests they may see.
#[utoipa::path(get, path = "/v1/actions", responses((status = 200, description = "The actions.", body = wire::Items<wire::Action>)))]
pub async fn actions(call: Call) -> Answer<wire::Items<wire::Action>> {
    let concerns = |action: &&Action| match &call.caller {
        Caller::Agent(agent) => agent.may_use(&action.name),
        Caller::Person(person) => person.admin || action.concerns(person),
    };
    let show = |action: &Action| wire::Action {
        name: action.name.clone(),
        description: action.description.clone(),
        schema: view::json(&action.json_schema()),
    };
    call.app.gate.refresh_tools().await;
    let actions = call.app.gate.known_actions();
    Ok(Json(wire::Items { items: actions.iter().map(AsRef::as_ref).filter(concerns).map(show).collect() }))
}
