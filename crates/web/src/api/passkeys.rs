//! Administrators confirm and remove other people's passkeys. Their owners add them in the inbox.

use visto_client as wire;

use super::{
    admin::without_body,
    call::{ApiCall, ApiResult, Json},
};

/// Let another person's passkey count for approvals
#[utoipa::path(post, path = "/v1/people/{email}/passkeys/{id}/confirm", params(("email" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "The person.", body = wire::Person)))]
pub async fn confirm_passkey(mut call: ApiCall) -> ApiResult<wire::Person> {
    let admin = without_body(&mut call).await?;
    Ok(Json(admin.confirm_passkey(call.segment("email"), call.segment("id")).await?))
}

/// Remove another person's passkey, and end their sign-ins
#[utoipa::path(post, path = "/v1/people/{email}/passkeys/{id}/remove", params(("email" = String, Path), ("id" = String, Path)),
    responses((status = 200, description = "The person.", body = wire::Person)))]
pub async fn remove_passkey(mut call: ApiCall) -> ApiResult<wire::Person> {
    let admin = without_body(&mut call).await?;
    Ok(Json(admin.remove_passkey(call.segment("email"), call.segment("id")).await?))
}
