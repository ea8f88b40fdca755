//! Visto's rules, as pure functions: no I/O, no async, no clock.
//!
//! A request, a command and the time go into [`lifecycle::apply`]; a [`change::Change`] or a [`Refusal`] comes out.
//! This crate is internal, and its interface may change in any release.

pub mod action;
pub mod attention;
pub mod authority;
pub mod cards;
pub mod cause;
pub mod change;
pub mod continuation;
mod decision;
pub mod delegation;
pub mod delivery;
pub mod event;
pub mod fact;
pub mod id;
pub mod join;
pub mod json;
pub mod lifecycle;
pub mod literal;
pub mod notify;
mod outline;
pub mod passkey;
pub mod pause;
pub mod proxy;
pub mod question;
pub mod quorum;
pub mod refusal;
pub mod remit;
pub mod replay;
pub mod request;
pub mod revision;
pub mod search;
pub mod seat;
pub mod secret;
pub mod standing;
mod state;
pub mod steps;
pub mod tenant;
pub mod time;
pub mod token;
pub mod weight;
pub mod widening;
pub mod word;

pub use json::Json;
pub use refusal::{Code, Refusal};
pub use time::{Period, Timestamp};
