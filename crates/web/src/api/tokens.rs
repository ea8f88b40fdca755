//! People manage their own tokens.

use axum::http::StatusCode;
use visto_client as wire;
use visto_core::{Refusal, lifecycle::Expiry};

use super::{
    Problem,
    admin::Created,
    call::{ApiCall, ApiResult, Json},
};
use crate::input::Seconds;

/// List your tokens
#[utoipa::path(get, path = "/v1/tokens", responses((status = 200, description = "Oldest first.", body = wire::Items<wire::Token>)))]
pub async fn tokens(call: ApiCall) -> ApiResult<wire::Items<wire::Token>> {
    Ok(Json(wire::Items { items: call.app.gate.tokens(&call.caller).await? }))
}

/// Make yourself a token
#[utoipa::path(post, path = "/v1/tokens", request_body = wire::AddToken,
    responses((status = 201, description = "The token.", body = wire::TokenSecret)))]
pub async fn add_token(mut call: ApiCall) -> Created<wire::TokenSecret> {
    let wire::AddToken::<Seconds> { label, expires_in, expires_at } = call.body().await?;
    if expires_in.is_some() && expires_at.is_some() {
        return Err(Refusal::invalid("expires_at", "cannot be used together with `expires_in`. Give one").into());
    }
    let expiry = expires_in.map(|seconds| Expiry::In(seconds.into())).or(expires_at.map(|at| Expiry::At(at.into())));
    Ok((StatusCode::CREATED, Json(call.app.gate.add_token(&call.caller, &label, expiry).await?)))
}

/// Revoke one of your tokens
#[utoipa::path(post, path = "/v1/tokens/{id}/revoke", params(("id" = String, Path)),
    responses((status = 204, description = "It is revoked.")))]
pub async fn revoke_token(call: ApiCall) -> Result<StatusCode, Problem> {
    call.app.gate.revoke_token(&call.caller, call.segment("id")).await?;
    Ok(StatusCode::NO_CONTENT)
}
