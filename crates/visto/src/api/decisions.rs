//! What people do to requests.

use visto_client as wire;
use visto_core::{
    Refusal,
    authority::Caller,
    lifecycle::{self, Decide, agents_never_decide},
    request::Via,
};

use super::{
    call::{Answer, Call},
    fields::{Fields, count, object, parsed, text},
};

/// Approve, reject or request changes
///
/// The decision names the digest of the revision that the person saw.
#[utoipa::path(post, path = "/v1/requests/{id}/decisions", params(("id" = String, Path)), request_body = wire::Decide,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn decide(call: Call) -> Answer<wire::Request> {
    as_person(call, |mut body| {
        let (verdict, digest) = (body.required("verdict", parsed), body.required("digest", text));
        let (comment, content) = (body.optional("comment", text), body.optional("content", object));
        let (verdict, digest) = body.finish(verdict.zip(digest))?;
        Ok(lifecycle::Call::Decide(Decide { verdict, digest, comment, content, via: Via::Api, attempt: None }))
    })
    .await
}

/// Settle whether a request arrived
#[utoipa::path(post, path = "/v1/requests/{id}/resolve", params(("id" = String, Path)), request_body = wire::Resolve,
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn resolve(call: Call) -> Answer<wire::Request> {
    as_person(call, |mut body| {
        let (resolution, attempt) =
            (body.required("resolution", parsed), body.required("attempt", |value| count(value, 0..=u32::MAX)));
        let comment = body.optional("comment", text);
        let (resolution, attempt) = body.finish(resolution.zip(attempt))?;
        Ok(lifecycle::Call::Resolve { resolution, attempt, comment })
    })
    .await
}

/// Queue an abandoned continuation again
#[utoipa::path(post, path = "/v1/requests/{id}/replay", params(("id" = String, Path)),
    responses((status = 200, description = "The request.", body = wire::Request)))]
pub async fn replay(call: Call) -> Answer<wire::Request> {
    as_person(call, |body| body.finish(Some(lifecycle::Call::Replay))).await
}

/// An agent's try still goes to the gate, which records it. Whatever else is wrong with it, the answer is 403.
async fn as_person(mut call: Call, read: fn(Fields) -> Result<lifecycle::Call, Refusal>) -> Answer<wire::Request> {
    let answer = match call.fields().await.and_then(read) {
        Ok(command) => call.run(command).await,
        Err(refusal) => Err(refusal.into()),
    };
    if matches!(call.caller, Caller::Agent(_)) { Err(agents_never_decide().into()) } else { answer }
}
