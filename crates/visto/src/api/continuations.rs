//! Routes by which an agent pulls its continuations.

use visto_client as wire;
use visto_core::{
    Code, Period, Refusal,
    id::{ContinuationId, LeaseToken},
};

use super::{
    call::{Answer, Call, Json},
    fields::{parsed, text},
    reading::MAX_WAIT,
    requests::lease,
};
use crate::continuation::{self, Pull};

/// Lease continuations
///
/// Those of one thread come one at a time, in order. Each is offered until it is completed.
#[utoipa::path(post, path = "/v1/continuations/claim", operation_id = "claim_continuations", request_body = Option<wire::ClaimContinuations>,
    responses((status = 200, description = "The leased continuations, if any.", body = wire::Items<wire::Continuation>)))]
pub async fn claim(mut call: Call) -> Answer<wire::Items<wire::Continuation>> {
    let agent = call.agent()?;
    let mut body = call.fields().await?;
    let wait = body.seconds("wait", Period::ZERO..=MAX_WAIT).unwrap_or_default().to_duration();
    let pull = Pull { wait, max: body.count("max", 1..=100).unwrap_or(1) as usize, lease: lease(&mut body) };
    Ok(Json(wire::Items { items: continuation::pull(&call.app.gate, &agent, &body.finish(Some(pull))?).await? }))
}

/// Say what came of a continuation
#[utoipa::path(post, path = "/v1/continuations/{id}/complete", params(("id" = String, Path)), request_body = wire::Complete,
    responses((status = 200, description = "Its request.", body = wire::Request)))]
pub async fn complete(mut call: Call) -> Answer<wire::Request> {
    let agent = call.agent()?;
    let mut body = call.fields().await?;
    let (token, result) = (body.required("lease_token", text), body.required("result", parsed));
    let messages = body.optional("messages", |value| {
        let texts = if let visto_core::Json::Array(items) = value {
            items.into_iter().map(text).collect::<Result<_, _>>().ok()
        } else {
            None
        };
        texts.ok_or("must be a list of strings".into())
    });
    let (token, result) = body.finish(token.zip(result))?;
    let (id, token) = held(&call, &token)?;
    let done = continuation::complete(&call.app.gate, agent, id, token, result, messages.unwrap_or_default()).await?;
    Ok(call.show(&done))
}

/// Extend a continuation's lease
#[utoipa::path(post, path = "/v1/continuations/{id}/extend", params(("id" = String, Path)), request_body = wire::Extend,
    responses((status = 200, description = "The lease's new end.", body = wire::Extended)))]
pub async fn extend(mut call: Call) -> Answer<wire::Extended> {
    let agent = call.agent()?;
    let mut body = call.fields().await?;
    let (token, lease) = (body.required("lease_token", text), lease(&mut body));
    let (id, token) = held(&call, &body.finish(token)?)?;
    let until = continuation::extend(&call.app.gate, agent, &id, token, lease).await?;
    Ok(Json(wire::Extended { id: id.to_string(), lease_expires_at: until.to_jiff() }))
}

fn held(call: &Call, token: &str) -> Result<(ContinuationId, LeaseToken), Refusal> {
    let id = ContinuationId::parse(call.segment("id"))
        .ok_or_else(|| Refusal::new(Code::NotFound, "There is no such continuation."))?;
    // A token of the wrong form is as good as any other that holds nothing.
    Ok((id, LeaseToken::parse(token).unwrap_or(LeaseToken::new(0))))
}
