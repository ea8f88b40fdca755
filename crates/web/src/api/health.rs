//! What a load balancer asks.

use axum::{extract::State, http::HeaderMap, response::IntoResponse};
use visto_core::Refusal;

use super::problem::Problem;
use crate::app::{App, VERSION};

/// Whether the process is alive
#[utoipa::path(get, path = "/healthz", security(()), responses((status = 200, description = "It is.", body = String)))]
pub async fn healthz(State(app): State<App>, headers: HeaderMap) -> impl IntoResponse {
    // This is how `visto doctor` knows that the public URL leads here.
    let answer = headers.get("visto-challenge").map(|challenge| app.gate.answer_challenge(challenge.as_bytes()));
    (answer.map(|answer| [("visto-answer", answer), ("visto-version", VERSION.into())]), "ok\n")
}

/// Whether the node can reach its database and takes work
#[utoipa::path(get, path = "/readyz", security(()), responses((status = 200, description = "It does.", body = String)))]
pub async fn readyz(State(app): State<App>) -> Result<&'static str, Problem> {
    if app.gate.is_stopping() {
        return Err(Refusal::unavailable("This node is stopping.").into());
    }
    app.gate.check_is_ready().await?;
    Ok("ok\n")
}
