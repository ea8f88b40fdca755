//! What agents do to their requests.

use std::time::{Duration, Instant};

use axum::http::StatusCode;
use visto_client as wire;
use visto_core::{
    Period, Refusal,
    authority::Agent,
    continuation::Route,
    join::Join,
    lifecycle::{Expiry, Operation, Proposal, Revise},
    refusal::Flaws,
    request::Outcome,
};
use visto_gate::Snapshot;

use super::{
    Problem,
    call::{ApiCall, ApiResult, Json},
};
use crate::{
    app::App,
    input::{self, Input, Seconds},
};

/// Propose an action
///
/// Answers at once, unless `join` has a `wait`. Nothing happens until a person, or a rule of the operator's, approves.
#[utoipa::path(post, path = "/v1/requests", request_body = wire::Proposal, responses(
    (status = 201, description = "A new request.", body = wire::Request),
    (status = 200, description = "The request that this proposal repeats.", body = wire::Request),
))]
pub async fn propose(mut call: ApiCall) -> Result<(StatusCode, Json<wire::Request>), Problem> {
    call.agent()?;
    let Input::<wire::Proposal<Seconds>> { value, mut flaws } = call.input().await?;
    // As it is now that the body has arrived.
    let agent = call.agent()?;
    let wait = value.join.as_ref().map(|join| Duration::from_secs(join.wait.unwrap_or(0).into()));
    let proposal = read_proposal(value, &mut flaws)?;
    if let Err(refusal) = flaws.check() {
        return Err(with_flaws_of_content(refusal, &call.app, &agent, proposal).await.into());
    }
    let proposed = match wait {
        None => call.app.gate.propose(agent, proposal).await?,
        Some(wait) => Box::pin(hold(&mut call, agent, proposal, wait)).await?,
    };
    Ok((if proposed.repeat { StatusCode::OK } else { StatusCode::CREATED }, call.show(&proposed)))
}

async fn hold(call: &mut ApiCall, agent: Agent, proposal: Proposal, wait: Duration) -> Result<Snapshot, Refusal> {
    let started = Instant::now();
    let held = call.app.gate.hold(agent, proposal, wait).await?;
    call.check_again(started).await?;
    call.app.gate.collect(&held).await.map(|()| held)
}

fn read_proposal(body: wire::Proposal<Seconds>, flaws: &mut Flaws) -> Result<Proposal, Refusal> {
    let expiry =
        [body.expires_in.map(|seconds| Expiry::In(seconds.into())), body.expires_at.map(|at| Expiry::At(at.into()))];
    if expiry.iter().all(Option::is_some) {
        flaws.add("expires_at", "cannot be used together with `expires_in`. Give one");
    }
    Ok(Proposal {
        action: body.action,
        content: input::content(&body.content)?,
        key: body.key,
        title: body.title,
        summary: body.summary,
        scope: input::parse(flaws, "scope", body.scope.as_deref(), str::parse),
        permission: body.permission,
        requested_by: body.requested_by,
        expiry: expiry.into_iter().flatten().next(),
        card_thread: input::parse(flaws, "card_thread", body.card_thread.as_deref(), visto_channels::parse_thread),
        call: None,
        join: body.join.map(|join| Join { conversation: join.conversation, call_key: None }),
        continuation: body.continuation.map(|route| read_route(route, flaws)).transpose()?,
    })
}

fn read_route(route: wire::ContinuationRoute, flaws: &mut Flaws) -> Result<Route, Refusal> {
    let branch = |(outcome, step): (String, String)| {
        let known = Outcome::ALL.iter().find(|known| known.as_str() == outcome);
        let known = known.ok_or("is not known here. Remove it; /openapi.json lists what is".into());
        flaws.note(
            &format!("continuation.branches.{outcome}"),
            known.and_then(|known| Ok((*known, input::name(&step)?))),
        )
    };
    Ok(Route {
        thread: route.thread,
        branches: route.branches.map(|branches| branches.into_iter().filter_map(branch).collect()),
        data: route.data.as_ref().map(input::content).transpose()?.unwrap_or_default(),
        url: route.url,
    })
}

/// Adds what else is wrong, so that the agent can mend everything in one go.
async fn with_flaws_of_content(refusal: Refusal, app: &App, agent: &Agent, proposal: Proposal) -> Refusal {
    let mut flaws = Flaws::default();
    flaws.absorb(refusal);
    let action = app.gate.catalog().action(&proposal.action, proposal.scope.as_ref()).filter(|_| !flaws.has("content"));
    let action = action.filter(|action| action.is_within_scopes_of(agent));
    visto_gate::brace_for(action.as_deref(), Some(&proposal.content)).await;
    action.and_then(|action| proposal.admit(agent, &action).err()).into_iter().for_each(|more| flaws.absorb(more));
    flaws.into_refusal()
}

/// Replace the content
///
/// Any change makes a new revision and voids earlier approvals.
#[utoipa::path(post, path = "/v1/requests/{id}/revisions", params(("id" = String, Path)), request_body = wire::Revise,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn revise(mut call: ApiCall) -> ApiResult<wire::Request> {
    let wire::Revise::<Seconds> { digest, content, title, summary, expires_in } = call.body().await?;
    let (content, expires_in) = (input::content(&content)?, expires_in.map(Period::from));
    call.run(Operation::Revise(Revise { digest, content, title, summary, expires_in })).await
}

/// Withdraw a request
#[utoipa::path(post, path = "/v1/requests/{id}/withdraw", params(("id" = String, Path)), request_body = Option<wire::Withdraw>,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn withdraw(mut call: ApiCall) -> ApiResult<wire::Request> {
    let wire::Withdraw { reason } = call.body().await?;
    call.run(Operation::Withdraw { reason }).await
}

/// Claim an approved request, to carry it out
///
/// Only for actions with no `send`. One `claim_id` wins.
#[utoipa::path(post, path = "/v1/requests/{id}/claim", params(("id" = String, Path)), request_body = wire::Claim,
    responses((status = 200, description = "Go ahead, with this request's content.", body = wire::Request)))]
pub async fn claim(mut call: ApiCall) -> ApiResult<wire::Request> {
    let Input { value: wire::Claim::<Seconds> { digest, claim_id, lease }, mut flaws } = call.input().await?;
    input::parse(&mut flaws, "claim_id", Some(&claim_id), input::name);
    flaws.check()?;
    call.run(Operation::Claim { digest, claim_id, lease: lease_or_default(lease) }).await
}

pub(super) fn lease_or_default(lease: Option<Seconds>) -> Period {
    lease.map_or(Period::seconds(60), Period::from)
}

/// Report what came of a claim
#[utoipa::path(post, path = "/v1/requests/{id}/result", params(("id" = String, Path)), request_body = wire::Report,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn result(mut call: ApiCall) -> ApiResult<wire::Request> {
    let Input { value: wire::Report { claim_id, result, response }, mut flaws } = call.input().await?;
    input::parse(&mut flaws, "claim_id", Some(&claim_id), input::name);
    flaws.check()?;
    let response = response.as_ref().map(input::content).transpose()?.map(|response| response.to_text());
    call.run(Operation::Result { claim_id, result: input::word("result", result)?, response }).await
}
