//! The Visto program: the command line, the configuration, rehearsal, and the wiring of all other crates.
//!
//! The library exists for the binary and its tests: it is internal, and may change in any release.

mod allocator;
pub mod catalog;
pub mod cli;
pub mod config;
mod given_facts;
mod installation;
mod key_file;
mod log;
mod rehearsal;
pub mod server;
mod signals;
