use visto_core::words;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    /// A precondition no longer held, and nothing was written.
    #[error("the write met another one ({0})")]
    Conflict(Conflict),
    /// A write may or may not have been committed.
    #[error("the database is unavailable: {0}")]
    Unavailable(String),
    #[error("{0}")]
    Corrupt(String),
    /// Trying again will not help.
    #[error("{0}")]
    Unusable(String),
    #[error("the secret key is not the one that this database was set up with")]
    WrongKey,
}

words! {
    pub enum Conflict {
        /// The row has changed, or its unique key is taken.
        Row = "row",
        Lease = "lease",
        TooLate = "too_late",
    }
}
