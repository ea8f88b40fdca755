//! Someone who keeps calling, on any node, until the call is answered.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};
use visto_client::{Client, Code, Error};

/// No fault lasts this long, not even a large database's recovery.
pub const STALL: Duration = Duration::from_secs(300);

pub struct Caller {
    /// Each with the moment until which it is passed over, as a load balancer would. Otherwise every call would soon be
    /// waiting for one frozen node.
    nodes: Vec<(Client, Mutex<Instant>)>,
    /// After this a call moves on to another node, while the first may still carry it out.
    patience: Duration,
}

impl Caller {
    pub fn new(urls: &[String], credential: &serde_json::Value, patience: Duration) -> Self {
        let node = |url: &String| (Client::new(url, credential.as_str().unwrap()).unwrap(), Mutex::new(Instant::now()));
        Self { nodes: urls.iter().map(node).collect(), patience }
    }

    pub fn on(&self, node: usize) -> &Client {
        &self.nodes[node].0
    }

    pub async fn insist<'a, T, F: Future<Output = Result<T, Error>>>(
        &'a self,
        call: impl Fn(&'a Client) -> F,
    ) -> Result<T, Error> {
        let started = Instant::now();
        loop {
            assert!(started.elapsed() < STALL, "no node answers");
            let (first, now) = (rand::random_range(0..self.nodes.len()), Instant::now());
            let mut in_turn = self.nodes[first..].iter().chain(&self.nodes[..first]);
            let (node, shunned_until) = in_turn.find(|(_, until)| *until.lock() <= now).unwrap_or(&self.nodes[first]);
            match timeout(self.patience + started.elapsed() / 4, call(node)).await {
                Ok(Err(error)) if error.code().is_none_or(|code| code == Code::Unavailable) => {
                    sleep(Duration::from_millis(20)).await
                }
                Ok(answer) => return answer,
                Err(_) => *shunned_until.lock() = Instant::now() + Duration::from_secs(1),
            }
        }
    }
}
