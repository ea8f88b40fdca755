//! `/metrics`, for whoever has the metrics token, and for administrators.

use axum::{
    extract::State,
    http::{HeaderMap, header},
    response::IntoResponse,
};
use visto_core::secret::equal_in_constant_time;

use super::{
    Problem,
    call::{authenticate, bearer},
};
use crate::{app::App, metrics::MEDIA_TYPE};

pub async fn scrape(State(app): State<App>, headers: HeaderMap) -> Result<impl IntoResponse, Problem> {
    if !app
        .metrics_token
        .as_ref()
        .zip(bearer(&headers))
        .is_some_and(|(token, given)| equal_in_constant_time(token, given))
    {
        app.gate.admin(&authenticate(&app, &headers).await?)?;
    }
    Ok(([(header::CONTENT_TYPE, MEDIA_TYPE)], app.metrics.scrape(&app.gate).await))
}
