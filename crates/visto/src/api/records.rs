//! Receipts, and erasure.

use visto_client as wire;
use visto_core::{Refusal, id::RequestId};

use super::{
    admin::with_body,
    call::{Answer, Call, Json},
    fields::{parsed, text},
};
use crate::{audit::receipt, gate::Target};

/// Get the signed receipt of a closed request
#[utoipa::path(get, path = "/v1/requests/{id}/receipt", params(("id" = String, Path)),
    responses((status = 200, description = "The receipt.", body = wire::Receipt)))]
pub async fn receipt(call: Call) -> Answer<wire::Receipt> {
    let request = call.app.gate.get(&call.caller, &call.request_id()?).await?.request;
    Ok(Json(wire::Receipt { receipt: receipt::sign(&call.app.gate.store, &request).await? }))
}

/// Get the public key that verifies receipts
#[utoipa::path(get, path = "/v1/receipt-key", responses((status = 200, description = "The key.", body = wire::ReceiptKey)))]
pub async fn receipt_key(call: Call) -> Answer<wire::ReceiptKey> {
    Ok(Json(wire::ReceiptKey { public_key: receipt::public_key(call.app.gate.store.secret())? }))
}

/// Erase the content of closed requests
///
/// For administrators. Who decided what, and when, remains. It cannot be undone.
#[utoipa::path(post, path = "/v1/erasures", request_body = wire::Erase,
    responses((status = 200, description = "What was done.", body = wire::Erasure)))]
pub async fn erase(mut call: Call) -> Answer<wire::Erasure> {
    let (admin, mut body) = with_body(&mut call).await?;
    let id = |value| RequestId::parse(&text(value)?).ok_or("must be a request's id".into());
    let targets = [
        body.optional("request", id).map(Target::Request),
        body.optional("reference", text).map(Target::Reference),
        body.optional("scope", parsed).map(Target::Scope),
    ];
    let targets: Vec<_> = body.finish(Some(targets))?.into_iter().flatten().collect();
    let [target] = <[_; 1]>::try_from(targets)
        .map_err(|_| Refusal::invalid("body", "must have exactly one of `request`, `reference` and `scope`"))?;
    Ok(Json(admin.erase(target).await?))
}
