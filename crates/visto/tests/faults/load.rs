//! Agents and people who keep calling, on any node, until each call is acknowledged.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use tokio::{
    task::JoinHandle,
    time::{sleep, timeout},
};
use visto_client::{Client, Code, Decide, Error, Json, ListRequests, Proposal, Request, Revise, State, Verdict};

use crate::{
    cluster::Cluster,
    receiver::{HELD, Receiver},
};

const CLIENTS: usize = 24;
/// After this a call moves on to another node, while the first may still carry it out.
const PATIENCE: Duration = Duration::from_secs(1);
const STALL: Duration = Duration::from_secs(120);

/// What the gate has acknowledged about one request.
#[derive(Debug, Clone)]
pub struct Acknowledged {
    pub id: String,
    pub content: String,
    pub verdict: Option<Verdict>,
}

pub struct Load {
    agents: Vec<Client>,
    people: Vec<Client>,
    next: AtomicUsize,
    stopping: AtomicBool,
    /// By name, which is also the key.
    acknowledged: Mutex<HashMap<String, Acknowledged>>,
}

async fn insist<'a, T, F: Future<Output = Result<T, Error>>>(
    nodes: &'a [Client],
    call: impl Fn(&'a Client) -> F,
) -> Result<T, Error> {
    let started = Instant::now();
    loop {
        assert!(started.elapsed() < STALL, "no node answers");
        match timeout(PATIENCE + started.elapsed() / 4, call(&nodes[rand::random_range(0..nodes.len())])).await {
            Ok(Err(error)) if error.code().is_none_or(|code| code == Code::Unavailable) => {
                sleep(Duration::from_millis(20)).await
            }
            Ok(answer) => return answer,
            Err(_) => {}
        }
    }
}

fn content(name: &str, text: &str) -> Json {
    Json::parse(&format!(r#"{{"name":"{name}","price":10.10,"text":"{text}"}}"#)).unwrap()
}

impl Load {
    pub fn new(cluster: &Cluster) -> Self {
        let key = cluster.command("agents add load")["key"].clone();
        cluster.command("people add reviewer@example.com --grant approve");
        let token = cluster.command("people token reviewer@example.com")["token"].clone();
        let clients = |credential: serde_json::Value| {
            cluster.urls().iter().map(|url| Client::new(url, credential.as_str().unwrap()).unwrap()).collect()
        };
        Self {
            agents: clients(key),
            people: clients(token),
            next: 0.into(),
            stopping: false.into(),
            acknowledged: Mutex::default(),
        }
    }

    pub fn start(self: &Arc<Self>) -> Vec<JoinHandle<()>> {
        let client = async |load: Arc<Self>| {
            while !load.stopping.load(Relaxed) {
                let number = load.next.fetch_add(1, Relaxed);
                let verdict = [None, Some(Verdict::Reject)].get(number % 20).copied().unwrap_or(Some(Verdict::Approve));
                load.cycle(&format!("request-{number}"), number % 10 == 5, verdict, &load.people).await;
            }
        };
        (0..CLIENTS).map(|_| tokio::spawn(client(self.clone()))).collect()
    }

    async fn cycle(&self, name: &str, is_revised: bool, verdict: Option<Verdict>, people: &[Client]) -> String {
        let proposal = Proposal { key: Some(name.into()), ..Proposal::new("offer", content(name, "first")) };
        let mut request = insist(&self.agents, |agent| agent.propose(&proposal)).await.unwrap();
        let id = request.id.clone();
        if is_revised {
            let stale = Decide::new(Verdict::Approve, &request.digest);
            let revise = Revise { digest: request.digest, content: content(name, "second"), ..Revise::default() };
            request = insist(&self.agents, |agent| agent.revise(&id, &revise)).await.unwrap();
            let refused = insist(people, |person| person.decide(&id, &stale)).await;
            assert_eq!(
                refused.err().and_then(|error| error.code()),
                Some(Code::StaleDigest),
                "{name} was approved by its old digest"
            );
        }
        if let Some(verdict) = verdict {
            let decide = Decide::new(verdict, &request.digest);
            insist(people, |person| person.decide(&id, &decide)).await.unwrap();
        }
        let content = content(name, if is_revised { "second" } else { "first" }).as_str().into();
        self.acknowledged.lock().insert(name.into(), Acknowledged { id: id.clone(), content, verdict });
        id
    }

    /// Kills a node in the midst of an attempt, and times how long the others take to deal with it.
    pub async fn measure_takeover(&self, cluster: &mut Cluster, receiver: &Receiver) -> Duration {
        cluster.kill(1);
        cluster.kill(2);
        let id = self.cycle(HELD, false, Some(Verdict::Approve), &self.people[..1]).await;
        let started = Instant::now();
        while !receiver.has_seen(HELD) {
            assert!(started.elapsed() < STALL, "nothing was sent");
            sleep(Duration::from_millis(10)).await;
        }
        cluster.revive(1);
        cluster.revive(2);
        cluster.kill(0);
        let killed = Instant::now();
        let taken_over = self.people[1].wait(&id, 60).await.unwrap();
        let time = killed.elapsed();
        assert!(matches!(taken_over.state, State::Sent | State::Unknown));
        cluster.revive(0);
        time
    }

    pub fn done(&self) -> usize {
        self.acknowledged.lock().len()
    }

    pub fn wait_for(&self, cycles: usize) {
        let (mut done, mut moved) = (0, Instant::now());
        while done < cycles {
            std::thread::sleep(Duration::from_millis(5));
            if self.done() > done {
                (done, moved) = (self.done(), Instant::now());
            }
            assert!(moved.elapsed() < STALL, "the load has stalled at {done} requests");
        }
    }

    pub async fn stop(&self, clients: Vec<JoinHandle<()>>) {
        self.stopping.store(true, Relaxed);
        for client in clients {
            client.await.unwrap();
        }
    }

    pub fn acknowledged(&self) -> HashMap<String, Acknowledged> {
        self.acknowledged.lock().clone()
    }

    pub async fn read_all_when_settled(&self, longest: Duration) -> Vec<Request> {
        let started = Instant::now();
        // Twice over, since a request may go from one of these states to the other between two looks.
        while !self.none_is(&[State::Approved, State::Sending, State::Approved, State::Sending]).await {
            assert!(started.elapsed() < longest, "some requests never settled");
            sleep(Duration::from_millis(250)).await;
        }
        let (mut requests, mut query) = (Vec::new(), ListRequests { limit: Some(200), ..ListRequests::default() });
        loop {
            let page = insist(&self.agents, |agent| agent.list(&query)).await.unwrap();
            requests.extend(page.items);
            query.cursor = page.next_cursor;
            if query.cursor.is_none() {
                return requests;
            }
        }
    }

    async fn none_is(&self, states: &[State]) -> bool {
        for state in states {
            let query = ListRequests { state: Some(*state), limit: Some(1), ..ListRequests::default() };
            let page = insist(&self.agents, |agent| agent.list(&query)).await.unwrap();
            if !page.items.is_empty() || page.next_cursor.is_some() {
                return false;
            }
        }
        true
    }
}
