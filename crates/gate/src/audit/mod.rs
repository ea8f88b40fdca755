//! What an auditor is given: a check of the whole history, an export of it, and signed receipts and checkpoints.

pub mod assertions;
pub mod checkpoint;
pub mod export;
pub mod receipt;
mod signing;
pub mod verify;

/// How many requests are listed at a time, and how many of them are read at once.
const PAGE: usize = 500;
const AT_ONCE: usize = 8;
