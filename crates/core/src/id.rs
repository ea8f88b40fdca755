//! Identifiers: one type and one visible prefix each.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Timestamp;

macro_rules! id {
    ($(#[$meta:meta])* $name:ident, $prefix:literal) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        pub struct $name(String);

        impl $name {
            pub fn new(bits: u128) -> Self {
                Self(format!("{}_{bits:032x}", $prefix))
            }

            pub fn parse(text: &str) -> Option<Self> {
                let digits = text.strip_prefix(concat!($prefix, "_"))?;
                let valid = digits.len() == 32 && digits.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'));
                valid.then(|| Self(text.into()))
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id!(
    /// Sorts by time of creation.
    RequestId,
    "req"
);
id!(AgentId, "agt");
id!(FileId, "file");
id!(TenantId, "ten");
id!(DelegationId, "dlg");
id!(PauseId, "pause");
id!(
    /// Names one holding of a job. A new one is drawn each time the job is leased.
    LeaseToken,
    "lease"
);

impl RequestId {
    /// The least id that a request proposed at or after this moment can have. An id starts with 48 bits of time.
    pub fn first_at(moment: Timestamp) -> Self {
        Self::new(u128::from(moment.0.clamp(0, (1 << 48) - 1).unsigned_abs()) << 80)
    }
}

/// A standing approval, by the request and the revision whose approval gave it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StandingId {
    pub request: RequestId,
    pub revision: u32,
}

impl StandingId {
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, revision) = text.strip_prefix("stn_")?.split_once('_')?;
        Some(Self { request: RequestId::parse(&format!("req_{digits}"))?, revision: revision.parse().ok()? })
    }
}

impl fmt::Display for StandingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stn_{}_{}", self.request.as_str().trim_start_matches("req_"), self.revision)
    }
}

/// The n-th continuation of a request. It names its request, so it can be answered for after its job is gone.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ContinuationId {
    pub request: RequestId,
    pub number: u32,
}

impl ContinuationId {
    pub fn parse(text: &str) -> Option<Self> {
        let (digits, number) = text.strip_prefix("con_")?.split_once('_')?;
        Some(Self { request: RequestId::parse(&format!("req_{digits}"))?, number: number.parse().ok()? })
    }
}

impl fmt::Display for ContinuationId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "con_{}_{}", self.request.as_str().trim_start_matches("req_"), self.number)
    }
}
