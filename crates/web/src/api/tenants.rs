//! The routes that manage tenants.

use axum::http::StatusCode;
use serde::Deserialize;
use utoipa::IntoParams;
use visto_client as wire;

use super::{
    Problem,
    admin::Created,
    call::{ApiResult, Json, ManagerCall},
};
use crate::input::{self, Input};

const PAGE: u32 = 100;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct TenantsQuery {
    /// The `next_cursor` of the page before.
    cursor: Option<String>,
    /// By default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<u32>,
}

/// List tenants
#[utoipa::path(get, path = "/v1/tenants", params(TenantsQuery),
    responses((status = 200, description = "One page.", body = wire::TenantPage)))]
pub async fn tenants(call: ManagerCall) -> ApiResult<wire::TenantPage> {
    let Input::<TenantsQuery> { value, mut flaws } = call.query()?;
    let cursor = input::parse(&mut flaws, "cursor", value.cursor.as_deref(), input::name);
    flaws.check()?;
    Ok(Json(call.caller.tenants(cursor.as_deref(), value.limit.unwrap_or(PAGE) as usize).await?))
}

/// Read a tenant's settings
#[utoipa::path(get, path = "/v1/tenants/{*scope}", params(("scope" = String, Path, description = "Such as `clinic/north`.")),
    responses((status = 200, description = "The tenant, with its secrets hidden.", body = wire::Tenant)))]
pub async fn tenant(call: ManagerCall) -> ApiResult<wire::Tenant> {
    Ok(Json(call.caller.tenant(call.segment("scope")).await?))
}

/// Add a tenant, or replace its settings
///
/// The change is in force on every node when the call returns. A secret that is sent back as it was shown is kept.
#[utoipa::path(put, path = "/v1/tenants/{*scope}", params(("scope" = String, Path, description = "Such as `clinic/north`.")),
    request_body = wire::TenantSettings, responses(
    (status = 201, description = "The new tenant, with its secrets hidden.", body = wire::Tenant),
    (status = 200, description = "The tenant, with its secrets hidden.", body = wire::Tenant),
))]
pub async fn put_tenant(mut call: ManagerCall) -> Created<wire::Tenant> {
    let settings = call.required_body().await?;
    let (tenant, is_new) = call.caller.put_tenant(call.segment("scope"), settings).await?;
    Ok((if is_new { StatusCode::CREATED } else { StatusCode::OK }, Json(tenant)))
}

/// Delete a tenant
///
/// What it has open is withdrawn, and its secrets are destroyed.
#[utoipa::path(delete, path = "/v1/tenants/{*scope}", params(("scope" = String, Path, description = "Such as `clinic/north`.")),
    responses((status = 204, description = "It is deleted.")))]
pub async fn delete_tenant(call: ManagerCall) -> Result<StatusCode, Problem> {
    call.caller.delete_tenant(call.segment("scope")).await?;
    Ok(StatusCode::NO_CONTENT)
}
