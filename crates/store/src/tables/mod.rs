//! The store's operations, by subject. Their SQL is the same on both databases.

pub mod accounts;
mod agents;
pub mod audit;
pub mod browse;
mod budgets;
pub mod cards;
mod changes;
mod confirmations;
pub mod credentials;
pub mod erasure;
mod files;
mod gauges;
pub mod jobs;
pub mod journal;
mod keyed;
pub mod lists;
pub mod mailbox;
pub mod overview;
pub mod people;
mod records;
mod requests;
mod responses;
pub mod search;
mod submissions;
pub mod tokens;
mod tools;
mod views;
