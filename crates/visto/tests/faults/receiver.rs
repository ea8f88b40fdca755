//! The destination. It writes down everything that arrives, and takes a moment to answer so that faults find
//! attempts in flight.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{Router, http::HeaderMap, routing::post};
use parking_lot::Mutex;

use crate::proxy::listen;

/// The request whose first attempt is never answered.
pub const HELD: &str = "held";

#[derive(Debug, Clone, PartialEq)]
pub struct Arrival {
    pub idempotency_key: String,
    pub body: String,
}

/// By the `name` in the body.
pub type Ledger = HashMap<String, Vec<Arrival>>;

pub struct Receiver {
    pub url: String,
    ledger: Arc<Mutex<Ledger>>,
}

impl Receiver {
    pub fn start() -> Self {
        let ((listener, port), ledger) = (listen(), Arc::new(Mutex::new(Ledger::new())));
        let book = ledger.clone();
        let receive = async move |headers: HeaderMap, body: String| {
            let name = serde_json::from_str::<serde_json::Value>(&body).unwrap()["name"].as_str().unwrap().to_owned();
            let is_held = name == HELD && !book.lock().contains_key(HELD);
            let idempotency_key = headers["idempotency-key"].to_str().unwrap().into();
            book.lock().entry(name).or_default().push(Arrival { idempotency_key, body });
            tokio::time::sleep(Duration::from_millis(if is_held { 60_000 } else { rand::random_range(0..30) })).await;
        };
        tokio::spawn(axum::serve(listener, Router::new().route("/", post(receive))).into_future());
        Self { url: format!("http://127.0.0.1:{port}"), ledger }
    }

    pub fn has_seen(&self, name: &str) -> bool {
        self.ledger.lock().contains_key(name)
    }

    pub fn ledger(&self) -> Ledger {
        self.ledger.lock().clone()
    }
}
