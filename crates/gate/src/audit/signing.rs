//! Signed statements: a compact JWS under an Ed25519 key that follows from the secret, so all nodes have the same one.

use anyhow::{Context, ensure};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::{
    Engine,
    engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD},
};
use serde::{Serialize, de::DeserializeOwned};
use visto_core::{
    Code, Refusal, Timestamp, json,
    secret::{Key, Secret},
};

/// What RFC 8410 puts before the 32 bytes of an Ed25519 public key.
const KEY_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
const PEM_START: &str = "-----BEGIN PUBLIC KEY-----";
const PEM_END: &str = "-----END PUBLIC KEY-----";
/// Leads the line before a retired key. PEM allows text between its blocks.
const RETIRED: &str = "Retired at ";

/// It names the kind of statement, so that one cannot pass for another.
fn header(kind: &str) -> String {
    format!(r#"{{"alg":"EdDSA","typ":"visto-{kind}+jwt"}}"#)
}

fn key_pair(key: &Key) -> Result<Ed25519KeyPair, Refusal> {
    let seed = hex::decode(key.hash("receipt key", &[])).unwrap_or_default();
    Ed25519KeyPair::from_seed_unchecked(&seed).map_err(|_| Refusal::new(Code::Corrupt, "No signing key could be made."))
}

/// In PEM form. The current one comes first, which is the one that other tools take.
pub(super) fn public_keys(secret: &Secret, with_leaked: bool) -> Result<String, Refusal> {
    let pem = |key: &Key| {
        let key = STANDARD.encode([&KEY_PREFIX, key_pair(key)?.public_key().as_ref()].concat());
        Ok::<_, Refusal>(format!("{PEM_START}\n{key}\n{PEM_END}\n"))
    };
    let ring = secret.ring();
    let mut text = pem(&ring.current)?;
    for earlier in ring.earlier.iter().rev().filter(|earlier| with_leaked || !earlier.is_leaked) {
        text.extend(earlier.retired_at.map(|at| format!("{RETIRED}{at}\n")));
        text += &pem(&earlier.key)?;
    }
    Ok(text)
}

pub(super) fn sign(kind: &str, statement: &impl Serialize, secret: &Secret) -> Result<String, Refusal> {
    let statement = json::to_bytes(statement);
    let signed = format!("{}.{}", URL_SAFE_NO_PAD.encode(header(kind)), URL_SAFE_NO_PAD.encode(statement));
    let signature = key_pair(&secret.ring().current)?.sign(signed.as_bytes());
    Ok(format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature)))
}

fn bare(text: &str) -> String {
    text.replace(|c: char| c.is_whitespace() || c == '\u{feff}', "")
}

/// Each key, with the time at which it was retired.
fn read_keys(text: &str) -> Option<Vec<(Vec<u8>, Option<Timestamp>)>> {
    let read = |(lead, rest): (&str, &str)| {
        let key = STANDARD.decode(bare(rest.strip_suffix(PEM_END)?)).ok()?;
        let retired_at = lead.split_once(RETIRED).map(|(_, at)| at.trim().parse()).transpose().ok()?;
        Some((key.strip_prefix(&KEY_PREFIX)?.to_vec(), retired_at))
    };
    let keys: Option<Vec<_>> =
        text.split_inclusive(PEM_END).filter_map(|one| one.split_once(PEM_START)).map(read).collect();
    keys.filter(|keys| !keys.is_empty())
}

/// Gives the statement, if one of these keys signed it.
pub(super) fn verify<T: DeserializeOwned>(kind: &str, text: &str, public_keys: &str) -> anyhow::Result<T> {
    Ok(serde_json::from_slice(&verify_signer(kind, text, public_keys)?.0)?)
}

/// Gives the statement's bytes, and when the key that signed it was retired.
pub(super) fn verify_signer(kind: &str, text: &str, public_keys: &str) -> anyhow::Result<(Vec<u8>, Option<Timestamp>)> {
    let keys = read_keys(public_keys).context("the key is not an Ed25519 public key in PEM form")?;
    let text = bare(text);
    let parts: Result<Vec<_>, _> = text.split('.').map(|part| URL_SAFE_NO_PAD.decode(part)).collect();
    let (Ok([given, statement, signature]), Some((signed, _))) = (parts.as_deref(), text.rsplit_once('.')) else {
        anyhow::bail!("this is not a {kind}, which is three parts of base64url with dots between them")
    };
    let signer =
        keys.iter().find(|(key, _)| UnparsedPublicKey::new(&ED25519, key).verify(signed.as_bytes(), signature).is_ok());
    let (_, retired_at) = signer.with_context(|| {
        format!(
            "the signature does not match: the {kind} was altered, or another installation signed it, \
             or the secret key was replaced between the two"
        )
    })?;
    ensure!(given == header(kind).as_bytes(), "this is signed, but it is not a {kind}");
    if let Some(retired_at) = retired_at {
        let said: serde_json::Value = serde_json::from_slice(statement)?;
        let times =
            ["at", "closed_at", "erased_at"].iter().filter_map(|name| said[name].as_str()?.parse::<Timestamp>().ok());
        ensure!(
            times.max().is_some_and(|at| at <= *retired_at),
            "this {kind} is forged: it is dated after {retired_at}, when the key that signed it was retired"
        );
    }
    Ok((statement.clone(), *retired_at))
}
