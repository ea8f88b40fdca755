//! Standard Webhooks, in both directions.

use axum::http::HeaderMap;
use base64::{Engine, engine::general_purpose::STANDARD};
use visto_core::secret::{equal_in_constant_time, hmac_sha256};

const PREFIX: &str = "whsec_";
const LEAST_BYTES: usize = 24;
const MOST_SKEW_SECONDS: u64 = 300;

pub fn new_secret() -> String {
    format!("{PREFIX}{}", STANDARD.encode(rand::random::<[u8; 32]>()))
}

pub struct Key(Vec<u8>);

impl Key {
    pub fn parse(secret: &str) -> Option<Self> {
        let bytes = STANDARD.decode(secret.strip_prefix(PREFIX).unwrap_or(secret)).ok()?;
        (bytes.len() >= LEAST_BYTES).then_some(Self(bytes))
    }

    /// As the header `webhook-signature` spells it.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        format!("v1,{}", STANDARD.encode(hmac_sha256(&self.0, &[format!("{id}.{timestamp}.").as_bytes(), body])))
    }

    /// For a button's token. It is too short to pass for a signature.
    pub fn seal(&self, parts: [&str; 4]) -> String {
        hex::encode(&hmac_sha256(&self.0, &[b"token\n", parts.join("\n").as_bytes()])[..8])
    }

    pub fn has_signed(&self, signature: &Signature, body: &[u8]) -> bool {
        let own = self.sign(&signature.id, &signature.timestamp, body);
        signature.candidates.split(' ').any(|candidate| equal_in_constant_time(candidate, &own))
    }
}

/// What a call's headers claim.
pub struct Signature {
    pub(super) id: String,
    timestamp: String,
    candidates: String,
}

impl Signature {
    /// Nothing if a header is missing, or if the call is not of the last five minutes.
    pub fn read(headers: &HeaderMap) -> Option<Self> {
        let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.to_owned());
        let timestamp = header("webhook-timestamp")?;
        let skew = timestamp.parse::<i64>().ok()?.abs_diff(jiff::Timestamp::now().as_second());
        let signature = Self { id: header("webhook-id")?, timestamp, candidates: header("webhook-signature")? };
        (skew <= MOST_SKEW_SECONDS).then_some(signature)
    }
}
