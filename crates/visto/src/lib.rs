//! The Visto program. The library exists for the binary and its tests: it is internal, and may change in any release.

mod admin;
mod api;
mod audit;
mod card;
mod channels;
pub mod cli;
pub mod config;
pub mod continuation;
pub mod delivery;
pub mod gate;
pub mod identity;
mod inbox;
mod installation;
pub mod language;
mod mcp;
pub mod outbox;
mod rehearsal;
mod server;
mod telemetry;
mod view;
