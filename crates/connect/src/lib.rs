//! What speaks to the outside: the transports, the MCP client, webhooks, and the checks of other parties' tokens.
//!
//! It knows nothing of the store, of cards or of the routes that the gate serves. This crate is internal, and its
//! interface may change in any release.

pub mod acceptance;
mod departure;
pub mod documents;
pub mod http;
pub mod http_transport;
pub mod jwt;
pub mod mailer;
pub mod mcp;
mod mime;
pub mod oauth;
pub mod oidc;
pub mod outbound;
mod relay;
pub mod smtp;
pub mod webhook;
