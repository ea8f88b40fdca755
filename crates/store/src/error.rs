use std::time::{Duration, Instant};

use parking_lot::Mutex;
use visto_core::{Code, Refusal, words};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A precondition no longer held, and nothing was written.
    #[error("the write met another one ({0})")]
    Conflict(Conflict),
    /// A write may or may not have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    /// See [`crate::capacity`].
    #[error("the node's memory budget is spent")]
    NoRoom,
    #[error("{0}")]
    Corrupt(String),
    /// Trying again will not help.
    #[error("{0}")]
    Unusable(String),
    #[error("the secret key is not the one that this database was set up with")]
    WrongKey,
    /// See [`crate::driver::IfEarlier`].
    #[error(
        "it is from an earlier version of Visto, and was left as it is. Stop that version, and run `visto serve` to upgrade it"
    )]
    Earlier,
}

words! {
    pub enum Conflict {
        /// The row has changed, or its unique key is taken.
        Row = "row",
        Lease = "lease",
        TooLate = "too_late",
        /// The administrator who is writing has lost the role meanwhile.
        Role = "role",
        /// What a second administrator approved has been done.
        Spent = "spent",
        /// The database may have been restored since this node last looked.
        Era = "era",
        /// Something was paused or resumed meanwhile.
        Pauses = "pauses",
        /// The secret key that this process writes under has been replaced.
        Key = "key",
    }
}

impl Error {
    /// An outage fails every call and every sweep, so it is logged once in five seconds.
    pub fn log(&self) {
        static LAST: Mutex<Option<Instant>> = Mutex::new(None);
        let mut last = LAST.lock();
        if last.is_none_or(|last| last.elapsed() > Duration::from_secs(5)) {
            *last = Some(Instant::now());
            tracing::warn!(error = %self);
        }
    }
}

/// The cause goes to the log, and the caller learns only what to do.
impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        match error {
            Error::Conflict(Conflict::Role) => {
                Self::new(Code::Forbidden, "You are no longer an administrator, so nothing was done.")
            }
            Error::Conflict(Conflict::Spent) => Self::new(Code::WrongState, "This approval has been used already."),
            Error::Conflict(_) => Self::too_busy(),
            Error::NoRoom => {
                error.log();
                Self::unavailable("This node has no memory to spare for a call this large at the moment.")
            }
            Error::Corrupt(_) => {
                tracing::error!(%error);
                Self::new(
                    Code::Corrupt,
                    "Stored data does not match its hashes, so nothing is done with it. Tell the operator.",
                )
            }
            error => {
                error.log();
                Self::unavailable("The database is unavailable.")
            }
        }
    }
}
