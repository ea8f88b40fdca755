//! The destinations, and the source of facts. It takes a moment to answer, so that faults find attempts in flight.

use std::{sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::{Path, State},
    http::{HeaderMap, StatusCode},
    routing::{get, post},
};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::{
    ledger::{Breach, Ledger, hash},
    plan::HELD,
    proxy::listen,
};

/// A tenant's credential is its number, a space, and anything else.
pub const CREDENTIAL: &str = "x-tenant-key";

type Books = State<Arc<Mutex<Ledger>>>;

/// Gives its URL.
pub fn start(ledger: Arc<Mutex<Ledger>>) -> String {
    let (listener, port) = listen();
    let routes = Router::new()
        .route("/", post(receive))
        .route("/arrived/{name}/{key}", get(confirm))
        .route("/orders/{name}", get(order));
    tokio::spawn(axum::serve(listener, routes.with_state(ledger)).into_future());
    format!("http://127.0.0.1:{port}")
}

async fn receive(State(ledger): Books, headers: HeaderMap, body: String) -> StatusCode {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let tenant = header(CREDENTIAL).split_once(' ').and_then(|(number, _)| number.parse().ok());
    let content: Value = serde_json::from_str(&body).unwrap_or_default();
    let (plan, is_first) = {
        let mut ledger = ledger.lock();
        let Some(plan) = content["name"].as_str().and_then(|name| ledger.find(name)) else {
            ledger.breach(Breach::Unapproved, format!("nobody proposed {body}"));
            return StatusCode::BAD_REQUEST;
        };
        (plan, ledger.note_arrival(&plan, &body, header("idempotency-key"), tenant) == 1)
    };
    let delay = if is_first && plan.number == HELD { 60_000 } else { rand::random_range(0..30) };
    tokio::time::sleep(Duration::from_millis(delay)).await;
    if is_first && plan.loses_receipt { StatusCode::INTERNAL_SERVER_ERROR } else { StatusCode::OK }
}

async fn confirm(State(ledger): Books, Path((name, key)): Path<(String, String)>) -> StatusCode {
    let ledger = ledger.lock();
    let has_it = ledger.find(&name).is_some_and(|plan| ledger.entries[plan.number].key == hash(&key));
    if has_it { StatusCode::OK } else { StatusCode::NOT_FOUND }
}

async fn order(State(ledger): Books, Path(name): Path<String>) -> Result<Json<Value>, StatusCode> {
    let ledger = ledger.lock();
    let plan = ledger.find(&name).ok_or(StatusCode::NOT_FOUND)?;
    Ok(Json(json!({ "edition": 1 + u8::from(ledger.entries[plan.number].has_record_changed) })))
}
