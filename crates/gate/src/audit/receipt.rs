//! Receipts: what became of a closed request, as a compact JWS that anyone with the public key can check.
//!
//! They are signed when asked for, from rows that have just passed their hashes, with a key that follows from the secret.

use anyhow::{Context, ensure};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};
use visto_core::{Code, Refusal, event::Event, id::RequestId, request::Request, secret::Secret};

use crate::{gate::Gate, view};

const HEADER: &str = r#"{"alg":"EdDSA","typ":"visto-receipt+jwt"}"#;
/// What RFC 8410 puts before the 32 bytes of an Ed25519 public key.
const KEY_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const PEM_START: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";

fn key_pair(secret: &Secret) -> Result<Ed25519KeyPair, Refusal> {
    let seed = hex::decode(secret.hash("receipt key", &[])).unwrap_or_default();
    Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| Refusal::new(Code::Corrupt, "No signing key could be made."))
}

/// In PEM form.
pub fn public_key(gate: &Gate) -> Result<String, Refusal> {
    let key = STANDARD.encode([&KEY_PREFIX, key_pair(gate.secret())?.public_key().as_ref()].concat());
    Ok(format!("{PEM_START}\n{key}\n{PEM_END}\n"))
}

pub async fn sign(gate: &Gate, request: &Request) -> Result<String, Refusal> {
    if !request.state.is_closed() {
        let detail = format!("This request is `{}`. It has a receipt once it has closed.", request.state);
        return Err(Refusal { state: Some(request.state), ..Refusal::new(Code::WrongState, detail) });
    }
    let statement = statement(request, gate.events(request).await?).to_string();
    let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(HEADER), URL_SAFE_NO_PAD.encode(statement));
    let signature = key_pair(gate.secret())?.sign(signed.as_bytes());
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

fn statement(request: &Request, events: Vec<Event>) -> Value {
    let (sealed, delivery) = (request.sealed(), &request.delivery);
    let is_decision = |event: &Event| {
        let kinds = ["approval_given", "approved", "approval_voided", "rejected", "changes_requested", "resolved"];
        kinds.contains(&&*event.kind)
    };
    json!({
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
    })
}

/// Gives what the receipt says, if this key signed it.
pub fn verify(receipt: &str, public_key: &str) -> anyhow::Result<Value> {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "");
    let key = public_key.split_once(PEM_START).and_then(|(_, rest)| rest.split_once(PEM_END));
    let key = key.and_then(|(key, _)| STANDARD.decode(bare(key)).ok()).unwrap_or_default();
    let key = key.strip_prefix(&KEY_PREFIX).context("the key is not an Ed25519 public key in PEM form")?;

    let receipt = bare(receipt);
    let parts: Result<Vec<_>, _> = receipt.split('.').map(|part| URL_SAFE_NO_PAD.decode(part)).collect();
    let (Ok([header, statement, signature]), Some((signed, _))) = (parts.as_deref(), receipt.rsplit_once('.')) else {
        anyhow::bail!("this is not a receipt, which is three parts of base64url with dots between them")
    };
    ensure!(
        UnparsedPublicKey::new(&ED25519, key).verify(signed.as_bytes(), signature).is_ok()
            && header == HEADER.as_bytes(),
        "the signature does not match: the receipt was altered, or another installation signed it"
    );
    Ok(serde_json::from_slice(statement)?)
}

/// For the operator, who may see every request. It changes nothing, not even a request that is overdue.
pub async fn sign_stored(gate: &Gate, id: &RequestId) -> anyhow::Result<String> {
    let (request, _) = gate.store.request(id).await?.with_context(|| format!("there is no request {id}"))?;
    Ok(sign(gate, &request).await?)
}
