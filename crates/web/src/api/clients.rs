//! The MCP clients that act as agents, and the calls that passed through.

use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use visto_client as wire;

use super::{
    Problem,
    admin::without_body,
    call::{ApiCall, ApiResult, Json},
};
use crate::input::{self, Input};

/// List the MCP clients that may act as an agent
#[utoipa::path(get, path = "/v1/clients", operation_id = "clients",
    responses((status = 200, description = "The clients, oldest first.", body = wire::Items<wire::ConnectedClient>)))]
pub async fn list(call: ApiCall) -> ApiResult<wire::Items<wire::ConnectedClient>> {
    Ok(Json(wire::Items { items: call.app.gate.admin(&call.caller)?.clients().await? }))
}

/// End an MCP client's access
#[utoipa::path(post, path = "/v1/clients/{id}/disconnect", operation_id = "disconnect_client", params(("id" = String, Path)),
    responses((status = 204, description = "Its tokens have stopped working.")))]
pub async fn disconnect(mut call: ApiCall) -> Result<StatusCode, Problem> {
    without_body(&mut call).await?.disconnect_client(call.segment("id")).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct CallsQuery {
    /// The `id` of the last call of the page before.
    before: Option<String>,
}

/// Read which calls passed through to APIs and MCP servers with no approval
#[utoipa::path(get, path = "/v1/calls", params(CallsQuery),
    responses((status = 200, description = "Up to 100 calls, newest first.", body = wire::Items<wire::PassedCall>)))]
pub async fn calls(call: ApiCall) -> ApiResult<wire::Items<wire::PassedCall>> {
    let Input::<CallsQuery> { value, mut flaws } = call.query()?;
    let before = input::parse(&mut flaws, "before", value.before.as_deref(), input::name);
    flaws.check()?;
    Ok(Json(wire::Items { items: call.app.gate.calls(&call.caller, before.as_deref()).await? }))
}
