//! Receipts, checkpoints and erasure.

use visto_client as wire;
use visto_core::{Refusal, id::RequestId};
use visto_gate::{
    Target,
    audit::{checkpoint, receipt},
};

use super::{
    admin::with_input,
    call::{ApiCall, ApiResult, Json},
};
use crate::input::{self, Input};

/// Get the signed receipt of a closed request
#[utoipa::path(get, path = "/v1/requests/{id}/receipt", params(("id" = String, Path)),
    responses((status = 200, description = "The receipt.", body = wire::Receipt)))]
pub async fn receipt(call: ApiCall) -> ApiResult<wire::Receipt> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    Ok(Json(wire::Receipt { receipt: receipt::sign(&call.app.gate, &request).await? }))
}

/// Get the public key that verifies receipts
#[utoipa::path(get, path = "/v1/receipt-key", responses((status = 200, description = "The key.", body = wire::ReceiptKey)))]
pub async fn receipt_key(call: ApiCall) -> ApiResult<wire::ReceiptKey> {
    Ok(Json(wire::ReceiptKey { public_key: receipt::public_key(&call.app.gate)? }))
}

/// Get a signed checkpoint of the whole history
///
/// For auditors and administrators. `visto audit verify --checkpoint` later shows that the history still leads through it.
#[utoipa::path(get, path = "/v1/checkpoint", responses((status = 200, description = "The checkpoint.", body = wire::Checkpoint)))]
pub async fn checkpoint(call: ApiCall) -> ApiResult<wire::Checkpoint> {
    Ok(Json(wire::Checkpoint { checkpoint: checkpoint::sign_for(&call.app.gate, &call.caller).await? }))
}

/// Erase the content of closed requests
///
/// For administrators. Who decided what, and when, remains. It cannot be undone.
#[utoipa::path(post, path = "/v1/erasures", request_body = wire::Erase,
    responses((status = 200, description = "What was done.", body = wire::Erasure)))]
pub async fn erase(mut call: ApiCall) -> ApiResult<wire::Erasure> {
    let (admin, Input::<wire::Erase> { value, mut flaws }) = with_input(&mut call).await?;
    let id = |text: &str| RequestId::parse(text).ok_or("must be a request's id".into());
    let targets = [
        input::parse(&mut flaws, "request", value.request.as_deref(), id).map(Target::Request),
        value.reference.map(Target::Reference),
        input::parse(&mut flaws, "scope", value.scope.as_deref(), str::parse).map(Target::Scope),
    ];
    flaws.check()?;
    let targets: Vec<_> = targets.into_iter().flatten().collect();
    let [target] = <[_; 1]>::try_from(targets)
        .map_err(|_| Refusal::invalid("body", "must have exactly one of `request`, `reference` and `scope`"))?;
    Ok(Json(admin.erase(target).await?))
}
