//! Server-sent hints about requests.

use std::{convert::Infallible, time::Duration};

use axum::response::{
    IntoResponse, Response, Sse,
    sse::{Event, KeepAlive},
};
use futures_util::{StreamExt, stream};
use tokio::time::Instant;
use visto_core::authority::Caller;

use super::call::{ApiCall, authenticate};
use crate::app::App;

/// The stream then ends, so that the client comes back with its present token and grants.
const LONGEST: Duration = Duration::from_secs(300);
/// The credential is checked after hints arise and before they leave. Hints within this time share one check.
const CHECK_GAP: Duration = Duration::from_millis(100);

/// Watch for changes
///
/// Each event's data is `{"id", "state"}`, about a request that the caller may see. Hints can be missed, and the
/// stream ends after five minutes or when the caller's grants change: connect again, then list.
#[utoipa::path(get, path = "/v1/watch", responses((status = 200, description = "A stream of hints.", body = String, content_type = "text/event-stream")))]
pub async fn watch(call: ApiCall) -> impl IntoResponse {
    let (app, headers) = (call.app.clone(), call.headers.clone());
    hints(&call.app, call.caller.clone(), move || {
        let (app, headers) = (app.clone(), headers.clone());
        async move { authenticate(&app, &headers).await.ok() }
    })
}

/// Streams hints for as long as `identify` still gives this caller.
pub fn hints<I, F>(app: &App, caller: Caller, identify: I) -> Response
where
    I: Fn() -> F + Send + Sync + 'static,
    F: Future<Output = Option<Caller>> + Send + 'static,
{
    let stopping = app.retired.clone();
    let (watch, hints) = app.gate.watch(caller.clone());
    let watcher = (identify, caller, watch);
    let batches = stream::unfold((watcher, hints, Instant::now()), async |(watcher, mut hints, next_check)| {
        let mut batch = vec![hints.recv().await?];
        tokio::time::sleep_until(next_check).await;
        batch.extend(std::iter::from_fn(|| hints.try_recv().ok()));
        let (identify, caller, _) = &watcher;
        identify().await.filter(|now| now == caller)?;
        Some((stream::iter(batch), (watcher, hints, Instant::now() + CHECK_GAP)))
    });
    let events = batches
        .flatten()
        .map(|(id, state)| Event::default().data(serde_json::json!({ "id": id, "state": state }).to_string()));
    let end = async move { tokio::time::timeout(LONGEST, stopping.cancelled()).await };
    let events = stream::iter([Event::default().comment("watching")]).chain(events).take_until(end);
    // Without the header, nginx would hold the hints back in its buffer.
    ([("x-accel-buffering", "no")], Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()))
        .into_response()
}
