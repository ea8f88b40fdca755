//! Receipts: what became of a closed request, as a compact JWS that anyone with the public key can check.
//!
//! They are signed when asked for, from rows that have just passed their hashes, with a key that follows from the secret.

use anyhow::Context;
use serde_json::{Value, json};
use visto_core::{Code, Refusal, Timestamp, event::Event, id::RequestId, request::Request};

use super::signing;
use crate::{gate::Gate, view};

const KIND: &str = "receipt";

/// In PEM form, followed by the earlier keys that have not leaked.
pub fn public_key(gate: &Gate) -> Result<String, Refusal> {
    signing::public_keys(gate.secret(), false)
}

pub async fn sign(gate: &Gate, request: &Request) -> Result<String, Refusal> {
    if !request.state.is_closed() {
        let detail = format!("This request is `{}`. It has a receipt once it has closed.", request.state);
        return Err(Refusal { state: Some(request.state), ..Refusal::new(Code::WrongState, detail) });
    }
    signing::sign(KIND, &statement(request, gate.events(request).await?), gate.secret())
}

fn statement(request: &Request, events: Vec<Event>) -> Value {
    let (sealed, delivery) = (request.sealed(), &request.delivery);
    let is_decision = |event: &Event| {
        let kinds = ["approval_given", "approved", "approval_voided", "rejected", "changes_requested", "resolved"];
        kinds.contains(&&*event.kind)
            || ["retry_requested", "retry_voided", "standing_given", "standing_ended", "key_leaked"]
                .contains(&&*event.kind)
    };
    let mut receipt = json!({
        "format": 1,
        "request": request.id,
        "action": request.action,
        "agent": request.agent_name,
        "key": request.key,
        "scope": request.scope,
        "state": request.state,
        "created_at": request.created_at.to_string(),
        "closed_at": request.closed_at.map(|at| at.to_string()),
        "erased_at": request.erased.as_ref().map(|erased| erased.at.to_string()),
        "restored": request.restored_from.is_some(),
        "revision": sealed.revision,
        "digest": request.digest(),
        "sealed": request.erased.is_none().then(|| String::from_utf8_lossy(request.revision.bytes())),
        "events": events.len(),
        "decisions": events.into_iter().filter(is_decision).map(view::event).collect::<Vec<_>>(),
        "delivery": {
            "destination": sealed.destination.as_ref().map(|pin| &pin.name),
            "origin": sealed.destination.as_ref().map(|pin| &pin.origin),
            "attempts": delivery.attempts,
            "idempotency_key": request.idempotency_key(),
            "status": delivery.answer.status,
            "response": delivery.answer.response,
            "error": delivery.answer.error,
        },
    });
    if let Some(at) = delivery.rechecked_at() {
        receipt["delivery"]["rechecked_at"] = at.to_string().into();
    }
    if let Some(confirmation) = view::confirmation(delivery) {
        receipt["delivery"]["confirmation"] = json!(confirmation);
    }
    receipt
}

/// Gives what the receipt says, if this key signed it.
pub fn verify(receipt: &str, public_key: &str) -> anyhow::Result<Value> {
    signing::verify(KIND, receipt, public_key)
}

/// Set if the receipt was signed by one of the retired keys in `public_key`.
pub fn key_retired_at(receipt: &str, public_key: &str) -> Option<Timestamp> {
    signing::verify_signer(KIND, receipt, public_key).ok()?.1
}

/// For the operator, who may see every request. It changes nothing, not even a request that is overdue.
pub async fn sign_stored(gate: &Gate, id: &RequestId) -> anyhow::Result<String> {
    let (request, _) = gate.store.request(id).await?.with_context(|| format!("there is no request {id}"))?;
    Ok(sign(gate, &request).await?)
}
