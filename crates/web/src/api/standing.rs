//! Standing approvals. One is given with a decision.

use visto_client as wire;

use super::call::{ApiCall, ApiResult, Json};

/// List the standing approvals in force
#[utoipa::path(get, path = "/v1/standing",
    responses((status = 200, description = "Soonest end first.", body = wire::Items<wire::StandingApproval>)))]
pub async fn standing_approvals(call: ApiCall) -> ApiResult<wire::Items<wire::StandingApproval>> {
    let found = call.app.gate.standing_approvals(&call.caller).await?;
    Ok(Json(wire::Items { items: found.into_iter().map(|view| view.shown).collect() }))
}

/// Read a standing approval, in force or not
#[utoipa::path(get, path = "/v1/standing/{id}", params(("id" = String, Path)),
    responses((status = 200, description = "The standing approval.", body = wire::StandingApproval)))]
pub async fn standing_approval(call: ApiCall) -> ApiResult<wire::StandingApproval> {
    Ok(Json(call.app.gate.standing_approval(&call.caller, call.segment("id")).await?.shown))
}

/// Revoke a standing approval
///
/// Once this returns, it lets nothing more through. What it has approved stays approved.
#[utoipa::path(post, path = "/v1/standing/{id}/revoke", params(("id" = String, Path)),
    responses((status = 200, description = "The standing approval.", body = wire::StandingApproval)))]
pub async fn revoke_standing_approval(call: ApiCall) -> ApiResult<wire::StandingApproval> {
    Ok(Json(call.app.gate.revoke_standing(&call.caller, call.segment("id")).await?.shown))
}
