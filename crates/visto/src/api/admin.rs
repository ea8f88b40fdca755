//! The routes of administrators.

use axum::http::StatusCode;
use visto_client as wire;
use visto_core::{Period, Refusal};

use super::{
    Problem,
    call::{Answer, Call, Json},
    fields::{Fields, name, text},
};
use crate::{
    admin::{Admin, MAX_OVERLAP},
    language::Language,
};

pub(super) type Created<T> = Result<(StatusCode, Json<T>), Problem>;

fn admin(call: &Call) -> Result<Admin, Refusal> {
    Admin::new(&call.app, &call.caller)
}

/// The role is checked before the body is judged, and again once it has arrived.
pub(super) async fn with_body(call: &mut Call) -> Result<(Admin, Fields), Refusal> {
    admin(call)?;
    let body = call.fields().await?;
    Ok((admin(call)?, body))
}

async fn without_body(call: &mut Call) -> Result<Admin, Refusal> {
    let (admin, body) = with_body(call).await?;
    body.finish(Some(admin))
}

fn language(call: &Call) -> Language {
    Language::accepted(call.headers.get("accept-language").and_then(|value| value.to_str().ok()).unwrap_or(""))
}

fn texts(value: visto_core::Json) -> Result<Vec<String>, String> {
    let expected = || "must be a list of strings".to_owned();
    match value {
        visto_core::Json::Array(items) => items.into_iter().map(|item| text(item).map_err(|_| expected())).collect(),
        _ => Err(expected()),
    }
}

fn flag(value: visto_core::Json) -> Result<bool, String> {
    if let visto_core::Json::Bool(flag) = value { Ok(flag) } else { Err("must be true or false".into()) }
}

/// List people
#[utoipa::path(get, path = "/v1/people", responses((status = 200, description = "Everyone.", body = wire::Items<wire::Person>)))]
pub async fn people(call: Call) -> Answer<wire::Items<wire::Person>> {
    Ok(Json(wire::Items { items: admin(&call)?.people().await? }))
}

/// Add and invite a person
#[utoipa::path(post, path = "/v1/people", request_body = wire::Invite,
    responses((status = 201, description = "The invitation.", body = wire::Invitation)))]
pub async fn invite(mut call: Call) -> Created<wire::Invitation> {
    let (admin, mut body) = with_body(&mut call).await?;
    let (grants, is_admin) = (body.optional("grants", texts), body.optional("admin", flag));
    let invite = body.required("email", text).map(|email| wire::Invite { email, grants, admin: is_admin });
    Ok((StatusCode::CREATED, Json(admin.invite(body.finish(invite)?, language(&call)).await?)))
}

/// Give or take grants and the admin role
#[utoipa::path(post, path = "/v1/people/{email}", params(("email" = String, Path)), request_body = wire::ChangePerson,
    responses((status = 200, description = "The person.", body = wire::Person)))]
pub async fn change_person(mut call: Call) -> Answer<wire::Person> {
    let (admin, mut body) = with_body(&mut call).await?;
    let (grant, revoke) = (body.optional("grant", texts), body.optional("revoke", texts));
    let change = wire::ChangePerson { grant, revoke, admin: body.optional("admin", flag) };
    Ok(Json(admin.change_person(call.segment("email"), body.finish(Some(change))?).await?))
}

/// Replace the link of someone who has not signed in yet
#[utoipa::path(post, path = "/v1/people/{email}/invitation", params(("email" = String, Path)),
    responses((status = 200, description = "The invitation.", body = wire::Invitation)))]
pub async fn invite_again(mut call: Call) -> Answer<wire::Invitation> {
    Ok(Json(without_body(&mut call).await?.invite_again(call.segment("email"), language(&call)).await?))
}

/// Remove a person, with their tokens and sign-ins
#[utoipa::path(post, path = "/v1/people/{email}/remove", params(("email" = String, Path)),
    responses((status = 204, description = "They are removed.")))]
pub async fn remove_person(mut call: Call) -> Result<StatusCode, Problem> {
    without_body(&mut call).await?.remove_person(call.segment("email")).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// List agents
#[utoipa::path(get, path = "/v1/agents", responses((status = 200, description = "The agents.", body = wire::Items<wire::Agent>)))]
pub async fn agents(call: Call) -> Answer<wire::Items<wire::Agent>> {
    Ok(Json(wire::Items { items: admin(&call)?.agents().await? }))
}

/// Add an agent
#[utoipa::path(post, path = "/v1/agents", request_body = wire::AddAgent,
    responses((status = 201, description = "Its secrets.", body = wire::AgentSecrets)))]
pub async fn add_agent(mut call: Call) -> Created<wire::AgentSecrets> {
    let (admin, mut body) = with_body(&mut call).await?;
    let [actions, scopes, callbacks] = ["actions", "scopes", "callbacks"].map(|list| body.optional(list, texts));
    let agent = body.required("name", text).map(|name| wire::AddAgent { name, actions, scopes, callbacks });
    Ok((StatusCode::CREATED, Json(admin.add_agent(body.finish(agent)?).await?)))
}

/// Replace an agent's key and webhook secret
#[utoipa::path(post, path = "/v1/agents/{name}/rotate", params(("name" = String, Path)), request_body = Option<wire::Rotate>,
    responses((status = 200, description = "Its new secrets.", body = wire::AgentSecrets)))]
pub async fn rotate_agent(mut call: Call) -> Answer<wire::AgentSecrets> {
    let (admin, mut body) = with_body(&mut call).await?;
    let overlap = body.seconds("overlap", Period::ZERO..=MAX_OVERLAP).unwrap_or_default();
    Ok(Json(admin.rotate_agent(call.segment("name"), body.finish(Some(overlap))?).await?))
}

/// Remove an agent, and withdraw whatever it has open
#[utoipa::path(post, path = "/v1/agents/{name}/remove", params(("name" = String, Path)),
    responses((status = 204, description = "It is removed.")))]
pub async fn remove_agent(mut call: Call) -> Result<StatusCode, Problem> {
    without_body(&mut call).await?.remove_agent(call.segment("name")).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read who changed which person, agent or token
#[utoipa::path(get, path = "/v1/journal",
    params(("before" = Option<String>, Query, description = "The `id` of the last entry of the page before.")),
    responses((status = 200, description = "Up to 100 entries, newest first.", body = wire::Items<wire::JournalEntry>)))]
pub async fn journal(call: Call) -> Answer<wire::Items<wire::JournalEntry>> {
    let (admin, mut query) = (admin(&call)?, call.query());
    let before = query.optional("before", name);
    Ok(Json(wire::Items { items: admin.journal(query.finish(Some(before))?.as_deref()).await? }))
}
