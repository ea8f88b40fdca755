//! People manage their own tokens.

use axum::http::StatusCode;
use visto_client as wire;

use super::{
    Problem,
    admin::Created,
    call::{Answer, Call, Json},
    fields::text,
};
use crate::admin::tokens::{add, list, revoke};

/// List your tokens
#[utoipa::path(get, path = "/v1/tokens", responses((status = 200, description = "Oldest first.", body = wire::Items<wire::Token>)))]
pub async fn tokens(call: Call) -> Answer<wire::Items<wire::Token>> {
    Ok(Json(wire::Items { items: list(&call.app.gate, &call.caller).await? }))
}

/// Make yourself a token
#[utoipa::path(post, path = "/v1/tokens", request_body = wire::AddToken,
    responses((status = 201, description = "The token.", body = wire::TokenSecret)))]
pub async fn add_token(mut call: Call) -> Created<wire::TokenSecret> {
    let mut body = call.fields().await?;
    let label = body.required("label", text);
    Ok((StatusCode::CREATED, Json(add(&call.app.gate, &call.caller, &body.finish(label)?).await?)))
}

/// Revoke one of your tokens
#[utoipa::path(post, path = "/v1/tokens/{id}/revoke", params(("id" = String, Path)),
    responses((status = 204, description = "It is revoked.")))]
pub async fn revoke_token(call: Call) -> Result<StatusCode, Problem> {
    revoke(&call.app.gate, &call.caller, call.segment("id")).await?;
    Ok(StatusCode::NO_CONTENT)
}
