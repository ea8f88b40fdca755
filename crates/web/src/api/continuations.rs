//! Routes by which an agent pulls its continuations.

use visto_client as wire;
use visto_core::{
    Code, Period, Refusal,
    id::{ContinuationId, LeaseToken},
};
use visto_gate::continuation::{
    Pull, {self},
};

use super::{
    call::{ApiCall, ApiResult, Json},
    requests::lease_or_default,
};
use crate::input::{self, Seconds};

/// Lease continuations
///
/// Those of one thread come one at a time, in order. Each is offered until it is completed.
#[utoipa::path(post, path = "/v1/continuations/claim", operation_id = "claim_continuations", request_body = Option<wire::ClaimContinuations>,
    responses((status = 200, description = "The leased continuations, if any.", body = wire::Items<wire::Continuation>)))]
pub async fn claim(mut call: ApiCall) -> ApiResult<wire::Items<wire::Continuation>> {
    let agent = call.agent()?;
    let wire::ClaimContinuations::<Seconds> { wait, max, lease } = call.body().await?;
    let wait = wait.map_or(Period::ZERO, Period::from).to_duration();
    let pull = Pull { wait, max: max.unwrap_or(1) as usize, lease: lease_or_default(lease) };
    Ok(Json(wire::Items { items: continuation::pull(&call.app.gate, &agent, &pull).await? }))
}

/// Say what came of a continuation
#[utoipa::path(post, path = "/v1/continuations/{id}/complete", params(("id" = String, Path)), request_body = wire::Complete,
    responses((status = 200, description = "Its request.", body = wire::Request)))]
pub async fn complete(mut call: ApiCall) -> ApiResult<wire::Request> {
    let agent = call.agent()?;
    let wire::Complete { lease_token, result, messages } = call.body().await?;
    let ((id, token), result) = (held(&call, &lease_token)?, input::word("result", result)?);
    let done = continuation::complete(&call.app.gate, agent, id, token, result, messages.unwrap_or_default()).await?;
    Ok(call.show(&done))
}

/// Extend a continuation's lease
#[utoipa::path(post, path = "/v1/continuations/{id}/extend", params(("id" = String, Path)), request_body = wire::Extend,
    responses((status = 200, description = "The lease's new end.", body = wire::Extended)))]
pub async fn extend(mut call: ApiCall) -> ApiResult<wire::Extended> {
    let agent = call.agent()?;
    let wire::Extend::<Seconds> { lease_token, lease } = call.body().await?;
    let ((id, token), lease) = (held(&call, &lease_token)?, lease_or_default(lease));
    let until = continuation::extend(&call.app.gate, agent, &id, token, lease).await?;
    Ok(Json(wire::Extended { id: id.to_string(), lease_expires_at: until.to_jiff() }))
}

fn held(call: &ApiCall, token: &str) -> Result<(ContinuationId, LeaseToken), Refusal> {
    let id = ContinuationId::parse(call.segment("id"))
        .ok_or_else(|| Refusal::new(Code::NotFound, "There is no such continuation."))?;
    // A token of the wrong form is as good as any other that holds nothing.
    Ok((id, LeaseToken::parse(token).unwrap_or(LeaseToken::new(0))))
}
