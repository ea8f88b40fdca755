//! What the history is made of.

use serde::{Deserialize, Serialize};
use visto_core::{
    Timestamp,
    request::Request,
    secret::{Secret, sha256},
    words,
};

pub(super) const HEAD: &str = "history batch";

/// One thing as it once stood. It holds no content, so erasure leaves it valid.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Item {
    /// The digits of its id, its version, and the number and the hash of its last event.
    #[serde(rename = "r")]
    Request(String, u32, u32, String),
    /// Its id, the hash of its record, and whom it is about.
    #[serde(rename = "j")]
    Entry(String, String, String),
    /// Their email, and the hash of their record.
    #[serde(rename = "p")]
    Person(String, String),
    /// Its id, and the hash of its record and of whether it was removed.
    #[serde(rename = "a")]
    Agent(String, String),
    /// Its scope, and the hash of its id and version.
    #[serde(rename = "t")]
    Tenant(String, String),
}

impl Item {
    pub fn request(request: &Request) -> Self {
        let (id, history) = (digits(request.id.as_str()).into(), &request.history);
        Self::Request(id, request.version, history.length, history.head().into())
    }

    pub fn entry(id: &str, subject: &str, record: &[u8], secret: &Secret) -> Self {
        Self::Entry(id.into(), entry_hash(record, secret), subject.into())
    }

    /// Its key and its version in the index, which has no people, agents or tenants.
    pub(super) fn indexed(&self) -> Option<(&str, u32)> {
        match self {
            Self::Request(id, version, ..) => Some((id, *version)),
            Self::Entry(id, ..) => Some((digits(id), 1)),
            Self::Person(..) | Self::Agent(..) | Self::Tenant(..) => None,
        }
    }
}

/// A key rotation leaves it as it was.
pub(super) fn entry_hash(record: &[u8], secret: &Secret) -> String {
    sha256(&secret.as_under_first("journal entry", record))
}

/// As much of a journal entry as the history needs.
#[derive(Deserialize)]
pub(super) struct Deed {
    pub id: String,
    pub deed: String,
    pub subject: String,
}

impl Deed {
    pub fn read(record: &[u8], secret: &Secret) -> Option<Self> {
        secret.read_record("journal entry", record)
    }
}

/// An id without its prefix.
pub(super) fn digits(id: &str) -> &str {
    id.split_once('_').map_or(id, |(_, digits)| digits)
}

pub(super) fn request_id(digits: &str) -> String {
    format!("req_{digits}")
}

words! {
    /// Why a database was taken for restored.
    pub enum Cause {
        /// It is one of `visto backup`, or the operator said so.
        Declared = "declared",
        Copied = "copied",
        WentBack = "went_back",
        /// The history's end or its index was altered, so it could not say what has been sent.
        Altered = "altered",
    }
}

/// The time and the id up to which a table has been walked.
pub(super) type Position = (Timestamp, String);

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Walked {
    pub requests: Position,
    pub journal: Position,
}

/// A batch's record. Its hash stands for the whole history up to it.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// From 1.
    pub number: i64,
    /// Later than that of any batch before it.
    pub at: Timestamp,
    pub(super) previous: String,
    pub(super) items_hash: String,
    /// The time of the last restoration. What a node knew before that no longer counts.
    pub(super) epoch: Timestamp,
    /// Set in the batch that begins an epoch.
    pub(super) cause: Option<Cause>,
    pub(super) walked: Walked,
    #[serde(skip)]
    pub hash: String,
}

impl Head {
    pub(super) fn read(number: i64, record: &[u8], secret: &Secret) -> Option<Self> {
        secret.read_record::<Self>(HEAD, record)?.stored_as(number, record)
    }

    /// Under any key that there has been. It is only as good as the chain that leads from it to the newest batch.
    pub(super) fn read_earlier(number: i64, record: &[u8], secret: &Secret) -> Option<Self> {
        secret.ring().all().find_map(|(key, _)| key.read_record::<Self>(HEAD, record))?.stored_as(number, record)
    }

    fn stored_as(self, number: i64, record: &[u8]) -> Option<Self> {
        (self.number == number).then(|| Self { hash: sha256(record), ..self })
    }
}
