//! `/metrics`, for whoever has the metrics token, and for administrators.

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, header},
    routing::get,
};
use visto_core::secret::equal_in_constant_time;

use super::{
    Problem,
    call::{authenticate, bearer},
};
use crate::{admin::Admin, server::App, telemetry::metrics};

pub fn router(token: Option<String>) -> Router<App> {
    let scrape = async move |State(app): State<App>, headers: HeaderMap| {
        if !token.zip(bearer(&headers)).is_some_and(|(token, given)| equal_in_constant_time(token, given)) {
            Admin::new(&app, &authenticate(&app, &headers).await?)?;
        }
        Ok::<_, Problem>(([(header::CONTENT_TYPE, metrics::MEDIA_TYPE)], metrics::scrape(&app.gate).await))
    };
    Router::new().route("/metrics", get(scrape))
}
