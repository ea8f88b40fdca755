//! The destinations: one that answers at once, and one that never does.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::Instant,
};

use anyhow::Result;
use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use tokio::{net::TcpListener, sync::oneshot};

#[derive(serde::Deserialize)]
struct Offer {
    name: String,
}

pub struct Receiver {
    pub url: String,
    expected: Arc<Mutex<HashMap<String, oneshot::Sender<Instant>>>>,
    strays: Arc<AtomicUsize>,
}

impl Receiver {
    pub async fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let receiver = Self {
            url: format!("http://{}", listener.local_addr()?),
            expected: Arc::default(),
            strays: Arc::default(),
        };
        let (expected, strays) = (receiver.expected.clone(), receiver.strays.clone());
        let receive = async move |Json(offer): Json<Offer>| {
            if let Some(arrival) = expected.lock().remove(&offer.name) {
                let _ = arrival.send(Instant::now());
            } else {
                strays.fetch_add(1, Relaxed);
            }
        };
        let router = Router::new().route("/quick", post(receive)).route("/hanging", post(std::future::pending::<()>));
        tokio::spawn(axum::serve(listener, router).into_future());
        Ok(receiver)
    }

    /// How many offers arrived that were not expected, or no longer.
    pub fn strays(&self) -> usize {
        self.strays.load(Relaxed)
    }

    /// Gives the moment at which the offer of this name arrives.
    pub fn expect(&self, name: String) -> oneshot::Receiver<Instant> {
        let (arrival, arrived) = oneshot::channel();
        self.expected.lock().insert(name, arrival);
        arrived
    }
}
