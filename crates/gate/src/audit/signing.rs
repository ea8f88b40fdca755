//! Signed statements: a compact JWS under an Ed25519 key that follows from the secret, so all nodes have the same one.

use anyhow::{Context, ensure};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde::{Serialize, de::DeserializeOwned};
use visto_core::{Code, Refusal, json, secret::Secret};

/// What RFC 8410 puts before the 32 bytes of an Ed25519 public key.
const KEY_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const PEM_START: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";

/// It names the kind of statement, so that one cannot pass for another.
fn header(kind: &str) -> String {
    format!(r#"{{"alg":"EdDSA","typ":"visto-{kind}+jwt"}}"#)
}

fn key_pair(secret: &Secret) -> Result<Ed25519KeyPair, Refusal> {
    let seed = hex::decode(secret.hash("receipt key", &[])).unwrap_or_default();
    Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| Refusal::new(Code::Corrupt, "No signing key could be made."))
}

/// In PEM form.
pub(super) fn public_key(secret: &Secret) -> Result<String, Refusal> {
    let key = STANDARD.encode([&KEY_PREFIX, key_pair(secret)?.public_key().as_ref()].concat());
    Ok(format!("{PEM_START}\n{key}\n{PEM_END}\n"))
}

pub(super) fn sign(kind: &str, statement: &impl Serialize, secret: &Secret) -> Result<String, Refusal> {
    let statement = json::to_bytes(statement);
    let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(header(kind)), URL_SAFE_NO_PAD.encode(statement));
    let signature = key_pair(secret)?.sign(signed.as_bytes());
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

/// Gives the statement, if this key signed it.
pub(super) fn verify<T: DeserializeOwned>(kind: &str, text: &str, public_key: &str) -> anyhow::Result<T> {
    let bare = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "");
    let key = public_key.split_once(PEM_START).and_then(|(_, rest)| rest.split_once(PEM_END));
    let key = key.and_then(|(key, _)| STANDARD.decode(bare(key)).ok()).unwrap_or_default();
    let key = key.strip_prefix(&KEY_PREFIX).context("the key is not an Ed25519 public key in PEM form")?;

    let text = bare(text);
    let parts: Result<Vec<_>, _> = text.split('.').map(|part| URL_SAFE_NO_PAD.decode(part)).collect();
    let (Ok([given, statement, signature]), Some((signed, _))) = (parts.as_deref(), text.rsplit_once('.')) else {
        anyhow::bail!("this is not a {kind}, which is three parts of base64url with dots between them")
    };
    ensure!(
        UnparsedPublicKey::new(&ED25519, key).verify(signed.as_bytes(), signature).is_ok(),
        "the signature does not match: the {kind} was altered, or another installation signed it"
    );
    ensure!(given == header(kind).as_bytes(), "this is signed, but it is not a {kind}");
    Ok(serde_json::from_slice(statement)?)
}
