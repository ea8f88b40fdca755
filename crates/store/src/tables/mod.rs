//! The store's operations, by subject. Their SQL is the same on both databases.

mod agents;
mod budgets;
mod changes;
pub mod credentials;
mod files;
pub mod jobs;
pub mod lists;
pub mod mailbox;
mod people;
mod requests;
