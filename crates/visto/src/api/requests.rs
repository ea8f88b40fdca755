//! What agents do to their requests.

use std::ops::RangeInclusive;

use axum::http::StatusCode;
use visto_client as wire;
use visto_core::{
    Period, Refusal,
    authority::Agent,
    continuation::Route,
    lifecycle::{self, Expiry, MAX_LEASE, Proposal, Revise},
    refusal::Flaws,
    request::Outcome,
};

use super::{
    Problem,
    call::{Answer, Call, Json},
    fields::{Fields, name, object, parsed, text},
};

/// The action's own `max_expires_in` narrows this.
pub(crate) const EXPIRES_IN: RangeInclusive<Period> = Period::seconds(1)..=Period::days(3660);

/// Propose an action
///
/// Answers at once. Nothing happens until a person, or a rule of the operator's, approves.
#[utoipa::path(post, path = "/v1/requests", request_body = wire::Proposal, responses(
    (status = 201, description = "A new request.", body = wire::Request),
    (status = 200, description = "The request that this proposal repeats.", body = wire::Request),
))]
pub async fn propose(mut call: Call) -> Result<(StatusCode, Json<wire::Request>), Problem> {
    let agent = call.agent()?;
    let mut body = call.fields().await?;
    let proposal = read_proposal(&mut body);
    body.finish(Some(())).map_err(|refusal| with_flaws_of_content(refusal, &call, &agent, proposal.clone()))?;
    let proposed = call.app.gate.propose(agent, proposal).await?;
    Ok((if proposed.repeat { StatusCode::OK } else { StatusCode::CREATED }, call.show(&proposed)))
}

fn read_proposal(body: &mut Fields) -> Proposal {
    let expiry =
        [body.seconds("expires_in", EXPIRES_IN).map(Expiry::In), body.optional("expires_at", parsed).map(Expiry::At)];
    if expiry.iter().all(Option::is_some) {
        body.flaws.add("expires_at", "cannot stand beside `expires_in`. Give one");
    }
    Proposal {
        action: body.required("action", text).unwrap_or_default(),
        content: body.required("content", object).unwrap_or_default(),
        key: body.optional("key", text),
        summary: body.optional("summary", text),
        scope: body.optional("scope", parsed),
        permission: body.optional("permission", text),
        requested_by: body.optional("requested_by", text),
        expiry: expiry.into_iter().flatten().next(),
        card_thread: body.optional("card_thread", parsed),
        continuation: body.nested("continuation", |route| Route {
            thread: route.optional("thread", text),
            branches: route.nested("branches", |branches| {
                Outcome::ALL
                    .iter()
                    .filter_map(|outcome| Some((*outcome, branches.optional(outcome.as_str(), name)?)))
                    .collect()
            }),
            data: route.optional("data", Ok).unwrap_or_default(),
            url: route.optional("url", text),
        }),
    }
}

/// Adds what else is wrong, so that the agent can mend everything in one go.
fn with_flaws_of_content(refusal: Refusal, call: &Call, agent: &Agent, proposal: Proposal) -> Refusal {
    let mut flaws = Flaws::default();
    flaws.absorb(refusal);
    let action = call.app.gate.action(&proposal.action).filter(|_| proposal.content.as_object().is_some());
    action.and_then(|action| proposal.admit(agent, &action).err()).into_iter().for_each(|more| flaws.absorb(more));
    flaws.into_refusal()
}

/// Replace the content
///
/// Any change makes a new revision and voids earlier approvals.
#[utoipa::path(post, path = "/v1/requests/{id}/revisions", params(("id" = String, Path)), request_body = wire::Revise,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn revise(mut call: Call) -> Answer<wire::Request> {
    let mut body = call.fields().await?;
    let (digest, content) = (body.required("digest", text), body.required("content", object));
    let (summary, expires_in) = (body.optional("summary", text), body.seconds("expires_in", EXPIRES_IN));
    let (digest, content) = body.finish(digest.zip(content))?;
    call.run(lifecycle::Call::Revise(Revise { digest, content, summary, expires_in })).await
}

/// Withdraw a request
#[utoipa::path(post, path = "/v1/requests/{id}/withdraw", params(("id" = String, Path)), request_body = Option<wire::Withdraw>,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn withdraw(mut call: Call) -> Answer<wire::Request> {
    let mut body = call.fields().await?;
    let reason = body.optional("reason", text);
    call.run(body.finish(Some(lifecycle::Call::Withdraw { reason }))?).await
}

/// Claim an approved request, to carry it out
///
/// Only for actions with no `send`. One `claim_id` wins.
#[utoipa::path(post, path = "/v1/requests/{id}/claim", params(("id" = String, Path)), request_body = wire::Claim,
    responses((status = 200, description = "Go ahead, with this request's content.", body = wire::Request)))]
pub async fn claim(mut call: Call) -> Answer<wire::Request> {
    let mut body = call.fields().await?;
    let (digest, claim_id, lease) = (body.required("digest", text), body.required("claim_id", name), lease(&mut body));
    let (digest, claim_id) = body.finish(digest.zip(claim_id))?;
    call.run(lifecycle::Call::Claim { digest, claim_id, lease }).await
}

pub(super) fn lease(body: &mut Fields) -> Period {
    body.seconds("lease", Period::seconds(1)..=MAX_LEASE).unwrap_or(Period::seconds(60))
}

/// Report what came of a claim
#[utoipa::path(post, path = "/v1/requests/{id}/result", params(("id" = String, Path)), request_body = wire::Report,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn result(mut call: Call) -> Answer<wire::Request> {
    let mut body = call.fields().await?;
    let (claim_id, result) = (body.required("claim_id", name), body.required("result", parsed));
    let response = body.optional("response", |value| Ok(value.to_text()));
    let (claim_id, result) = body.finish(claim_id.zip(result))?;
    call.run(lifecycle::Call::Result { claim_id, result, response }).await
}
