//! What people do to requests.

use axum::response::IntoResponse;
use visto_client as wire;
use visto_core::{
    Period, Refusal,
    authority::Caller,
    lifecycle::{Decide, Operation, agents_never_decide},
    request::Via,
    standing::Wish,
};
use visto_gate::Decided;

use super::{
    Problem,
    call::{ApiCall, ApiResult, NoFields},
};
use crate::input;

/// Approve, reject or request changes
///
/// The decision names the digest of the revision that the person saw.
#[utoipa::path(post, path = "/v1/requests/{id}/decisions", params(("id" = String, Path)), request_body = wire::Decide,
    responses((status = 200, description = "The request.", body = wire::Request,
        headers(("Visto-Decision" = inline(wire::DecisionEffect), description = "Whether the call changed anything.")))))]
pub async fn decide(mut call: ApiCall) -> Result<impl IntoResponse, Problem> {
    let decided = async {
        let wire::Decide { verdict, digest, comment, content, standing } = call.body().await?;
        let (verdict, content) = (input::word("verdict", verdict)?, content.as_ref().map(input::content).transpose()?);
        let standing =
            standing.map(|wish| Wish { period: Period((wish.seconds * 1000.0).round() as i64), max: wish.max });
        let decide = Decide { verdict, digest, comment, content, standing, via: Via::Api };
        call.app.gate.decide(call.caller.clone(), call.request_id()?, decide).await
    }
    .await;
    let Decided { snapshot, effect } = only_for_people(&call, decided)?;
    Ok(([(wire::DECISION_HEADER, effect.as_str())], call.show(&snapshot)))
}

/// Settle whether a request arrived
///
/// A `retry` is counted like an approval. The request stays in doubt until `delivery.retry` has as many as it needs.
#[utoipa::path(post, path = "/v1/requests/{id}/resolve", params(("id" = String, Path)), request_body = wire::Resolve,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn resolve(mut call: ApiCall) -> ApiResult<wire::Request> {
    let read = |wire::Resolve { resolution, attempt, comment }| {
        Ok(Operation::Resolve { resolution: input::word("resolution", resolution)?, attempt, comment })
    };
    let operation = call.body().await.and_then(read);
    as_person(call, operation).await
}

/// Queue an abandoned continuation again
#[utoipa::path(post, path = "/v1/requests/{id}/replay", params(("id" = String, Path)),
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn replay(mut call: ApiCall) -> ApiResult<wire::Request> {
    let operation = call.body().await.map(|NoFields {}| Operation::Replay);
    as_person(call, operation).await
}

async fn as_person(call: ApiCall, operation: Result<Operation, Refusal>) -> ApiResult<wire::Request> {
    let (gate, caller, id) = (&call.app.gate, call.caller.clone(), call.request_id());
    let done = async {
        let operation = operation?;
        gate.operate(caller, id?, operation).await
    }
    .await;
    Ok(call.show(&only_for_people(&call, done)?))
}

/// An agent's try still goes to the gate, which records it. Whatever else is wrong with it, the answer is 403.
fn only_for_people<T>(call: &ApiCall, result: Result<T, Refusal>) -> Result<T, Refusal> {
    if matches!(call.caller, Caller::Agent(_)) { Err(agents_never_decide()) } else { result }
}
