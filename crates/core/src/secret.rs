//! Hashes, plain and keyed by the installation's secret.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::json;

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[expect(clippy::expect_used, reason = "HMAC takes a key of any length")]
fn keyed(key: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(key).expect("any length")
}

pub fn equal_in_constant_time(a: impl AsRef<[u8]>, b: impl AsRef<[u8]>) -> bool {
    a.as_ref().ct_eq(b.as_ref()).into()
}

/// The installation's key. It is not in the database, so database access alone forges nothing.
#[derive(Debug, Clone)]
pub struct Secret(Hmac<Sha256>);

impl Secret {
    pub fn new(key: &[u8]) -> Self {
        Self(keyed(key))
    }

    /// A keyed hash in hex. Lengths are hashed too, so no two purposes or lists of parts collide.
    pub fn hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        let mut context = self.0.clone();
        for part in std::iter::once(&purpose.as_bytes()).chain(parts) {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        hex::encode(context.finalize().into_bytes())
    }

    /// The first 128 bits of [`Self::hash`], for values that are stored often.
    pub fn short_hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        let mut hash = self.hash(purpose, parts);
        hash.truncate(32);
        hash
    }

    /// The bytes to store for a value, led by a keyed hash: a row altered in the database is not believed.
    pub fn to_record(&self, purpose: &str, value: &impl Serialize) -> Vec<u8> {
        let body = json::to_bytes(value);
        [self.short_hash(purpose, &[&body]).into_bytes(), body].concat()
    }

    /// Reads what [`Self::to_record`] wrote, if it was not altered.
    pub fn read_record<T: DeserializeOwned>(&self, purpose: &str, record: &[u8]) -> Option<T> {
        let (hash, body) = record.split_at_checked(32)?;
        equal_in_constant_time(hash, self.short_hash(purpose, &[body])).then(|| serde_json::from_slice(body).ok())?
    }
}

/// The HMAC-SHA256 of the parts in a row, for signatures in other parties' formats.
pub fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().fold(keyed(key), Mac::chain_update).finalize().into_bytes().to_vec()
}
