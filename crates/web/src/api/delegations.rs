//! People name their stand-ins.

use axum::http::StatusCode;
use visto_client as wire;
use visto_locale::Language;

use super::{
    Problem,
    admin::Created,
    call::{ApiCall, ApiResult, Json},
};
use crate::letters;

/// List delegations
///
/// Those that you gave or that name you, until they end. An administrator gets those that they administer too.
#[utoipa::path(get, path = "/v1/delegations",
    responses((status = 200, description = "Soonest start first.", body = wire::Items<wire::Delegation>)))]
pub async fn delegations(call: ApiCall) -> ApiResult<wire::Items<wire::Delegation>> {
    Ok(Json(wire::Items { items: call.app.gate.delegations(&call.caller).await? }))
}

/// Name a stand-in
#[utoipa::path(post, path = "/v1/delegations", request_body = wire::AddDelegation,
    responses((status = 201, description = "The delegation.", body = wire::Delegation),
        (status = 200, description = "The one that this call repeats.", body = wire::Delegation)))]
pub async fn add_delegation(mut call: ApiCall) -> Created<wire::Delegation> {
    let asked = call.body().await?;
    let named = call.app.gate.add_delegation(&call.caller, asked).await?;
    letters::tell_stand_in(&call.app, Language::English, &named);
    Ok((if named.is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(named.delegation)))
}

/// End a delegation
#[utoipa::path(post, path = "/v1/delegations/{id}/revoke", params(("id" = String, Path)),
    responses((status = 204, description = "It has ended.")))]
pub async fn revoke_delegation(call: ApiCall) -> Result<StatusCode, Problem> {
    call.app.gate.revoke_delegation(&call.caller, call.segment("id")).await?;
    Ok(StatusCode::NO_CONTENT)
}
