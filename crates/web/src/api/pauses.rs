//! Pauses, for the administrators of the installation and of tenants.

use axum::http::StatusCode;
use visto_client as wire;
use visto_core::{Refusal, request::Via};
use visto_gate::{admin::Manager, view};

use super::{
    admin::Created,
    call::{ApiCall, ApiResult, Json},
};

/// Never a management key. Where there is a body, this is asked before it is judged, and again once it has arrived.
fn admin(call: &ApiCall) -> Result<Manager, Refusal> {
    call.app.gate.manager(&call.caller)
}

/// List the pauses in force
#[utoipa::path(get, path = "/v1/pauses", responses((status = 200, description = "Oldest first.", body = wire::Items<wire::Pause>)))]
pub async fn pauses(call: ApiCall) -> ApiResult<wire::Items<wire::Pause>> {
    Ok(Json(wire::Items { items: admin(&call)?.pauses().await?.iter().map(view::pause).collect() }))
}

/// Pause an agent, an action, a destination, a scope or everything
///
/// Once this has answered, no attempt or claim that it covers begins on any node, and no call passes through.
#[utoipa::path(post, path = "/v1/pauses", request_body = wire::AddPause,
    responses((status = 201, description = "The new pause.", body = wire::Pause),
        (status = 200, description = "The pause that already covers exactly this.", body = wire::Pause)))]
pub async fn pause(mut call: ApiCall) -> Created<wire::Pause> {
    admin(&call)?;
    let asked = call.body().await?;
    let (pause, is_new) = admin(&call)?.pause(asked).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(pause)))
}

/// See what would go out if a pause ended
#[utoipa::path(get, path = "/v1/pauses/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "The pause, and what it holds.", body = wire::PausePreview)))]
pub async fn preview_resume(call: ApiCall) -> ApiResult<wire::PausePreview> {
    Ok(Json(admin(&call)?.preview_resume(call.segment("id")).await?))
}

/// End a pause, after rejecting what is not to go out
#[utoipa::path(post, path = "/v1/pauses/{id}/resume", params(("id" = String, Path)), request_body = Option<wire::Resume>,
    responses((status = 200, description = "What was done.", body = wire::Resumed)))]
pub async fn resume(mut call: ApiCall) -> ApiResult<wire::Resumed> {
    admin(&call)?;
    let asked = call.body().await?;
    Ok(Json(admin(&call)?.resume(call.segment("id"), asked, Via::Api).await?))
}
