//! Hashes, plain and keyed by the installation's secret.
//!
//! The secret key can be replaced. What it vouches for or encrypts then moves to the new key, while `NAMES` stay under
//! the first one, which the database keeps encrypted.

use std::sync::{Arc, PoisonError, RwLock};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{Timestamp, json};

/// The purposes of the hashes that never change, so that what they name is still found after a rotation. Knowing their
/// key must forge nothing: each either proves nothing, is held in a record, or takes a credential to make.
const NAMES: &[&str] = &[
    "agent name",
    "call",
    "call key",
    "content",
    "conversation",
    "credential",
    "credential proof",
    "csrf",
    "destination",
    "erased name",
    "event",
    "file",
    "form",
    "guest",
    "held call",
    "held settings",
    "idempotency key",
    "ledger",
    "mark files",
    "oauth tokens",
    "proposal",
    "reference",
    "roster",
    "standing",
    "submission",
    "submission key",
    "words",
];

/// The length of the keyed hash that leads a record.
pub const RECORD_LEAD: usize = 32;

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

/// One of the keys that an installation has had.
#[derive(Debug, Clone)]
pub struct Key(Hmac<Sha256>);

impl Key {
    pub fn new(key: &[u8]) -> Self {
        Self(keyed(key))
    }

    /// A keyed hash in hex. Lengths are hashed too, so no two purposes or lists of parts collide.
    pub fn hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        hex::encode(self.tag(purpose, parts))
    }

    fn tag(&self, purpose: &str, parts: &[&[u8]]) -> [u8; 32] {
        let mut context = self.0.clone();
        for part in std::iter::once(&purpose.as_bytes()).chain(parts) {
            context.update(&(part.len() as u64).to_be_bytes());
            context.update(part);
        }
        context.finalize().into_bytes().into()
    }

    /// The first 128 bits of [`Self::hash`], for values that are stored often.
    pub fn short_hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        hex::encode(&self.tag(purpose, parts)[..RECORD_LEAD / 2])
    }

    /// The record that has this JSON as its body.
    pub fn sign(&self, purpose: &str, body: &[u8]) -> Vec<u8> {
        [self.short_hash(purpose, &[body]).as_bytes(), body].concat()
    }

    pub fn has_signed(&self, purpose: &str, record: &[u8]) -> bool {
        let parts = record.split_at_checked(RECORD_LEAD);
        parts.is_some_and(|(hash, body)| equal_in_constant_time(hash, self.short_hash(purpose, &[body])))
    }

    pub fn to_record(&self, purpose: &str, value: &impl Serialize) -> Vec<u8> {
        let mut record = Vec::with_capacity(1024);
        record.resize(RECORD_LEAD, 0);
        let mut record = json::append(record, value);
        if let Some((lead, body)) = record.split_at_mut_checked(RECORD_LEAD) {
            lead.copy_from_slice(self.short_hash(purpose, &[body]).as_bytes());
        }
        record
    }

    pub fn read_record<T: DeserializeOwned>(&self, purpose: &str, record: &[u8]) -> Option<T> {
        self.has_signed(purpose, record).then(|| body_of(record))?
    }
}

/// What a record says, whether or not that can be believed.
pub fn body_of<T: DeserializeOwned>(record: &[u8]) -> Option<T> {
    serde_json::from_slice(record.get(RECORD_LEAD..)?).ok()
}

/// Which key a record that is believed was written under.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum Vintage {
    #[default]
    Current,
    /// The one that a rotation is moving away from.
    Retiring,
    /// The same, and others are known to have it.
    Leaked,
}

#[derive(Debug, Clone)]
pub struct EarlierKey {
    pub key: Key,
    /// Absent while the stored data is being moved away from it.
    pub retired_at: Option<Timestamp>,
    pub is_leaked: bool,
}

/// All of an installation's keys at one moment.
#[derive(Debug, Clone)]
pub struct Keyring {
    pub current: Key,
    /// Oldest first.
    pub earlier: Vec<EarlierKey>,
    /// The one that is about to become current. Other nodes may be writing under it already.
    pub next: Option<Key>,
}

impl Keyring {
    /// How often the key has been replaced.
    pub fn generation(&self) -> usize {
        self.earlier.len()
    }

    /// How many keys are no longer believed.
    pub fn retired(&self) -> usize {
        self.generation() - usize::from(self.retiring().is_some())
    }

    /// Rises when a rotation changes keys, and again when it ends.
    pub fn stage(&self) -> usize {
        self.generation() + self.retired()
    }

    /// Set while a rotation is under way.
    pub fn retiring(&self) -> Option<&EarlierKey> {
        self.earlier.last().filter(|last| last.retired_at.is_none())
    }

    /// Every key, newest first, each with the time at which it was retired.
    pub fn all(&self) -> impl Iterator<Item = (&Key, Option<Timestamp>)> {
        let earlier = self.earlier.iter().rev().map(|earlier| (&earlier.key, earlier.retired_at));
        self.next.iter().chain([&self.current]).map(|key| (key, None)).chain(earlier)
    }

    /// The keys under which stored data is believed.
    pub fn believed(&self) -> impl Iterator<Item = (&Key, Vintage)> {
        let vintage = |old: &EarlierKey| if old.is_leaked { Vintage::Leaked } else { Vintage::Retiring };
        let retiring = self.retiring().map(|old| (&old.key, vintage(old)));
        std::iter::once(&self.current).chain(&self.next).map(|key| (key, Vintage::Current)).chain(retiring)
    }

    /// Nothing if the record is not believed.
    pub fn vintage(&self, purpose: &str, record: &[u8]) -> Option<Vintage> {
        self.believed().find(|(key, _)| key.has_signed(purpose, record)).map(|(_, vintage)| vintage)
    }

    /// Whether a hash under the first key is proof by itself, with no record to hold it.
    pub fn trusts_first(&self) -> bool {
        self.earlier.first().is_none_or(|first| first.retired_at.is_none() && !first.is_leaked)
    }

    /// The key of that generation, or, if it has leaked, the first one after it that has not.
    pub fn unleaked_since(&self, generation: usize) -> &Key {
        self.earlier.iter().skip(generation).find(|one| !one.is_leaked).map_or(&self.current, |one| &one.key)
    }
}

/// The installation's key. It is not in the database, so database access alone forges nothing.
///
/// Its clones follow it through a rotation.
#[derive(Debug, Clone)]
pub struct Secret {
    first: Key,
    ring: Arc<RwLock<Arc<Keyring>>>,
}

impl Secret {
    pub fn new(key: &[u8]) -> Self {
        Self::of(Keyring { current: Key::new(key), earlier: Vec::new(), next: None })
    }

    pub fn of(ring: Keyring) -> Self {
        let first = ring.earlier.first().map_or(&ring.current, |first| &first.key).clone();
        Self { first, ring: Arc::new(RwLock::new(Arc::new(ring))) }
    }

    pub fn ring(&self) -> Arc<Keyring> {
        self.ring.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `ring` must have the same first key.
    pub fn replace(&self, ring: Keyring) {
        *self.ring.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(ring);
    }

    /// The key of `NAMES`.
    pub fn first(&self) -> &Key {
        &self.first
    }

    /// A keyed hash in hex. Unless its purpose is among `NAMES`, it changes with each rotation.
    pub fn hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        if NAMES.contains(&purpose) {
            self.first.hash(purpose, parts)
        } else {
            self.ring().current.hash(purpose, parts)
        }
    }

    /// The first 128 bits of [`Self::hash`], for values that are stored often.
    pub fn short_hash(&self, purpose: &str, parts: &[&[u8]]) -> String {
        let mut hash = self.hash(purpose, parts);
        hash.truncate(32);
        hash
    }

    /// The bytes to store for a value, led by a keyed hash: a row altered in the database is not believed.
    pub fn to_record(&self, purpose: &str, value: &impl Serialize) -> Vec<u8> {
        self.ring().current.to_record(purpose, value)
    }

    /// Reads what [`Self::to_record`] wrote, if it was not altered.
    pub fn read_record<T: DeserializeOwned>(&self, purpose: &str, record: &[u8]) -> Option<T> {
        self.read_with_vintage(purpose, record).map(|(value, _)| value)
    }

    pub fn read_with_vintage<T: DeserializeOwned>(&self, purpose: &str, record: &[u8]) -> Option<(T, Vintage)> {
        let vintage = self.ring().vintage(purpose, record)?;
        Some((body_of(record)?, vintage))
    }

    /// The record as the first key would have it, so that a hash of it stays the same when it is moved.
    pub fn as_under_first(&self, purpose: &str, record: &[u8]) -> Vec<u8> {
        self.first.sign(purpose, record.get(RECORD_LEAD..).unwrap_or_default())
    }
}

/// The HMAC-SHA256 of the parts in a row, for signatures in other parties' formats.
pub fn hmac_sha256(key: &[u8], parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().fold(keyed(key), Mac::chain_update).finalize().into_bytes().to_vec()
}
