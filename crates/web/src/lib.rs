//! What the gate serves over HTTP: the API, the inbox and the MCP server.
//!
//! A handler turns a credential into a caller and its input into a command, and hands that to the gate. It knows
//! nothing of the store or of the configuration file. This crate is internal, and may change in any release.

mod api;
mod app;
mod desk;
mod inbox;
mod input;
mod letters;
mod mcp;
mod metrics;
mod oauth;
mod prefix;
mod routing;
pub mod server;
mod tallies;

use axum::Router;
use visto_channels::Context;

pub use self::{
    app::{App, Site},
    desk::Desk,
    mcp::OwnTool,
    metrics::Metrics,
};

pub fn router(app: App) -> Router {
    let presses =
        app.channels.services.routes().with_state(Context { gate: app.gate.clone(), channels: app.channels.clone() });
    let router =
        api::router(&app).merge(inbox::router(&app)).merge(mcp::router()).merge(oauth::router()).merge(presses);
    prefix::under(app.prefix(), router.fallback(inbox::no_such_page).with_state(app.clone()))
}
