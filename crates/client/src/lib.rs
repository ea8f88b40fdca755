//! A typed client for the HTTP API of Visto, the approval gate.
//!
//! ```no_run
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! use visto_client::{Client, Json, Proposal};
//!
//! let agent = Client::new("http://127.0.0.1:7420", "visto_agent_…")?;
//! let request = agent.propose(&Proposal::new("send_offer", Json::parse(r#"{"price": 89.10}"#)?)).await?;
//! println!("Waiting for a person at {}", request.url);
//! # Ok(()) }
//! ```
//!
//! Every write is safe to repeat, so calls are retried a few times when the server cannot be reached or is busy.

#[cfg(feature = "http")]
mod client;
mod types;

#[cfg(feature = "http")]
pub use client::{Client, Error, Hint, Watch};
pub use types::*;
