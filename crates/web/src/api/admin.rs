//! The routes of administrators, of the installation or of a tenant, and of management keys.

use axum::http::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use utoipa::{IntoParams, ToSchema};
use visto_client as wire;
use visto_core::{Period, Refusal};
use visto_gate::admin::Admin;
use visto_locale::Language;

use super::{
    Problem,
    call::{ApiCall, ApiResult, Json, ManagerCall, NoFields},
};
use crate::{
    input::{self, Input, Seconds},
    letters,
};

pub(super) type Created<T> = Result<(StatusCode, Json<T>), Problem>;

pub(super) fn admin(call: &ApiCall) -> Result<Admin, Refusal> {
    call.app.gate.admin(&call.caller)
}

/// The role is checked before the body is judged, and again once it has arrived.
pub(super) async fn with_input<T: ToSchema + DeserializeOwned + 'static>(
    call: &mut ApiCall,
) -> Result<(Admin, Input<T>), Refusal> {
    admin(call)?;
    let input = call.input().await?;
    Ok((admin(call)?, input))
}

pub(super) async fn without_body(call: &mut ApiCall) -> Result<Admin, Refusal> {
    let (admin, input) = with_input::<NoFields>(call).await?;
    input.finish().map(|_| admin)
}

fn language(call: &ManagerCall) -> Language {
    Language::accepted(call.headers.get("accept-language").and_then(|value| value.to_str().ok()).unwrap_or(""))
}

/// List people
#[utoipa::path(get, path = "/v1/people", responses((status = 200, description = "Everyone.", body = wire::Items<wire::Person>)))]
pub async fn people(call: ManagerCall) -> ApiResult<wire::Items<wire::Person>> {
    Ok(Json(wire::Items { items: call.caller.people().await? }))
}

/// Add and invite a person
#[utoipa::path(post, path = "/v1/people", request_body = wire::Invite,
    responses((status = 201, description = "The invitation.", body = wire::Invitation)))]
pub async fn invite(mut call: ManagerCall) -> Created<wire::Invitation> {
    let body = call.body().await?;
    let invitation = call.caller.invite(body).await?;
    Ok((StatusCode::CREATED, Json(letters::invite(&call.app, language(&call), invitation).await)))
}

/// Give or take grants and roles
#[utoipa::path(post, path = "/v1/people/{email}", params(("email" = String, Path)), request_body = wire::ChangePerson,
    responses((status = 200, description = "The person.", body = wire::Person)))]
pub async fn change_person(mut call: ManagerCall) -> ApiResult<wire::Person> {
    let body = call.required_body().await?;
    Ok(Json(call.caller.change_person(call.segment("email"), body).await?))
}

/// Replace the link of someone who has not signed in yet
#[utoipa::path(post, path = "/v1/people/{email}/invitation", params(("email" = String, Path)),
    responses((status = 200, description = "The invitation.", body = wire::Invitation)))]
pub async fn invite_again(mut call: ManagerCall) -> ApiResult<wire::Invitation> {
    let NoFields {} = call.body().await?;
    let invitation = call.caller.invite_again(call.segment("email")).await?;
    Ok(Json(letters::invite(&call.app, language(&call), invitation).await))
}

/// Disconnect a person's account at a sign-in provider
///
/// The grants that it gave end, and so do the person's sign-ins.
#[utoipa::path(post, path = "/v1/people/{email}/disconnect", params(("email" = String, Path)), request_body = wire::Disconnect,
    responses((status = 200, description = "The person.", body = wire::Person)))]
pub async fn disconnect(mut call: ManagerCall) -> ApiResult<wire::Person> {
    let body: wire::Disconnect = call.body().await?;
    Ok(Json(call.caller.disconnect(call.segment("email"), &body.provider).await?))
}

/// Remove a person, with their tokens and sign-ins
///
/// A tenant's administrator takes away only what they hold in that tenant.
#[utoipa::path(post, path = "/v1/people/{email}/remove", params(("email" = String, Path)),
    responses((status = 204, description = "They are removed.")))]
pub async fn remove_person(mut call: ManagerCall) -> Result<StatusCode, Problem> {
    let NoFields {} = call.body().await?;
    call.caller.remove_person(call.segment("email")).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List agents
#[utoipa::path(get, path = "/v1/agents", responses((status = 200, description = "The agents.", body = wire::Items<wire::Agent>)))]
pub async fn agents(call: ManagerCall) -> ApiResult<wire::Items<wire::Agent>> {
    Ok(Json(wire::Items { items: call.caller.agents().await? }))
}

/// Add an agent
#[utoipa::path(post, path = "/v1/agents", request_body = wire::AddAgent,
    responses((status = 201, description = "Its secrets.", body = wire::AgentSecrets)))]
pub async fn add_agent(mut call: ManagerCall) -> Created<wire::AgentSecrets> {
    let body = call.body().await?;
    Ok((StatusCode::CREATED, Json(call.caller.add_agent(body).await?)))
}

/// Change an agent's actions, scopes or callbacks
#[utoipa::path(post, path = "/v1/agents/{name}", params(("name" = String, Path)), request_body = wire::ChangeAgent,
    responses((status = 200, description = "The agent.", body = wire::Agent)))]
pub async fn change_agent(mut call: ManagerCall) -> ApiResult<wire::Agent> {
    let body = call.required_body().await?;
    Ok(Json(call.caller.change_agent(call.segment("name"), body).await?))
}

/// Replace an agent's key and webhook secret
#[utoipa::path(post, path = "/v1/agents/{name}/rotate", params(("name" = String, Path)), request_body = Option<wire::Rotate>,
    responses((status = 200, description = "Its new secrets.", body = wire::AgentSecrets)))]
pub async fn rotate_agent(mut call: ManagerCall) -> ApiResult<wire::AgentSecrets> {
    let body: wire::Rotate<Seconds> = call.body().await?;
    if body.pause == Some(true) {
        call.caller.admin()?.pause_agent(call.segment("name")).await?;
    }
    let overlap = body.overlap.map_or(Period::ZERO, Period::from);
    Ok(Json(call.caller.rotate_agent(call.segment("name"), overlap).await?))
}

/// Remove an agent, and withdraw whatever it has open
#[utoipa::path(post, path = "/v1/agents/{name}/remove", params(("name" = String, Path)),
    responses((status = 204, description = "It is removed.")))]
pub async fn remove_agent(mut call: ManagerCall) -> Result<StatusCode, Problem> {
    let NoFields {} = call.body().await?;
    call.caller.remove_agent(call.segment("name")).await?;
    Ok(StatusCode::NO_CONTENT)
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct JournalQuery {
    /// The `id` of the last entry of the page before.
    before: Option<String>,
}

/// Read who changed which person, agent, tenant or token
#[utoipa::path(get, path = "/v1/journal",
    params(JournalQuery),
    responses((status = 200, description = "Up to 100 entries, newest first.", body = wire::Items<wire::JournalEntry>)))]
pub async fn journal(call: ManagerCall) -> ApiResult<wire::Items<wire::JournalEntry>> {
    let Input::<JournalQuery> { value, mut flaws } = call.query()?;
    let before = input::parse(&mut flaws, "before", value.before.as_deref(), input::name);
    flaws.check()?;
    Ok(Json(wire::Items { items: call.caller.journal(before.as_deref()).await? }))
}
