//! What can go wrong in a call to a service.

use visto_connect::http;
use visto_core::{Period, Refusal};

/// Why a message did not go out.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("The service asks for a pause of {0}.")]
    Busy(Period),
    /// No message would have got through.
    #[error("{0}")]
    Down(String),
    /// None would have got through to this address.
    #[error("{0}")]
    NoPlace(String),
    /// This one may get through later, and others may now.
    #[error("{0}")]
    Deferred(String),
    /// Nothing is wrong, but this one's reader cannot be reached yet.
    #[error("It is to be tried again in {0}.")]
    Later(Period),
    /// The service will never take this one.
    #[error("{0}")]
    Refused(String),
    #[error("{0}")]
    Gate(#[from] Refusal),
    #[error("This node is stopping, or its lease has lapsed.")]
    Interrupted,
}

impl Fault {
    pub fn busy(retry_after: Option<Period>) -> Self {
        Self::Busy(retry_after.unwrap_or(Period::seconds(30)).clamp(Period::seconds(1), Period::hours(24)))
    }
}

impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        Self::Down(http::describe(error))
    }
}
