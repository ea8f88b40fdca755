//! Why a request needs attention, and what it keeps about that.

use serde::{Deserialize, Serialize};

use crate::{Timestamp, words};

words! {
    pub enum Cause {
        Unknown = "unknown",
        Failed = "failed",
        /// The last attempt got no answer, and surely did not arrive.
        Unreachable = "unreachable",
        Unauthorized = "unauthorized",
        Throttled = "throttled",
        /// The destination gave another answer that means "not now".
        Deferred = "deferred",
        /// An attempt may have arrived, and is repeated because the receiver deduplicates.
        Unconfirmed = "unconfirmed",
        /// Its facts cannot be read again, so no attempt begins.
        Unchecked = "unchecked",
        /// Its attempt is long due, and has not begun.
        Delayed = "delayed",
        Unclaimed = "unclaimed",
        /// It is approved, and a pause keeps it from going out.
        Paused = "paused",
        /// It was approved, and then expired.
        Expired = "expired",
        /// It needs an approval that nobody can give.
        Unheld = "unheld",
        Abandoned = "abandoned",
    }
}

impl Cause {
    /// Whether attempts are failing, and more will follow.
    pub fn is_retry(self) -> bool {
        matches!(
            self,
            Self::Unreachable
                | Self::Unauthorized
                | Self::Throttled
                | Self::Deferred
                | Self::Unconfirmed
                | Self::Unchecked
        )
    }

    /// Whether the last attempt's error explains it.
    pub fn is_of_delivery(self) -> bool {
        self.is_retry() || matches!(self, Self::Unknown | Self::Failed | Self::Expired)
    }
}

#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Attention {
    /// The causes that channels have been told of. These and the next are forgotten when they pass.
    pub alerted: Vec<Cause>,
    pub dismissed: Vec<Cause>,
    /// The positions of the requirements that nobody can meet.
    pub unheld: Vec<usize>,
    /// When a person last had this revision sent again.
    pub requeued_at: Option<Timestamp>,
    /// When a pause last let this revision go.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub released_at: Option<Timestamp>,
}

impl Attention {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
