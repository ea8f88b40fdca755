//! The simulated world: one database and its clock, some nodes, and the faults that befall them.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, AtomicU32, Ordering::Relaxed},
    },
    time::Duration,
};

use futures_util::FutureExt;
use parking_lot::Mutex;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;
use visto_core::{
    Timestamp,
    authority::{Agent, Person},
    id::{AgentId, RequestId},
    request::Request,
};
use visto_gate::Gate;
use visto_store::{Credential, Store, driver::Sqlite};

use crate::{cover, node::Node, promises::Books, rotation::KeyFile};

const NODES: usize = 3;
/// Far ahead, so that a rotation's journal entry, whose id has the real time in it, always sorts the same way.
pub const EPOCH: i64 = 4_000_000_000_000;

pub const PEOPLE: [(&str, &[&str]); 5] = [
    ("sales1@example.com", &["sales"]),
    ("sales2@example.com", &["sales"]),
    ("finance@example.com", &["finance"]),
    ("both@example.com", &["sales", "finance"]),
    ("auditor@example.com", &["audit"]),
];

pub struct World {
    pub database: Arc<Sqlite>,
    pub key_file: KeyFile,
    pub agents: Vec<Agent>,
    pub people: Vec<Person>,
    pub books: Mutex<Books>,
    pub started: Instant,
    truth: Mutex<Arc<Store>>,
    nodes: Mutex<Vec<Arc<Node>>>,
    /// Rises when all processes are stopped for a restore, and again when that is done.
    era: AtomicU32,
    /// Unset from that stop until a node has dealt with the restore.
    is_open: AtomicBool,
    random: Mutex<Xoshiro256PlusPlus>,
    clock_offset: Arc<AtomicI64>,
    /// When the database's clock jumped, and by how many milliseconds.
    jumps: Mutex<Vec<(Instant, i64)>>,
    away_until: Mutex<Instant>,
    calm: CancellationToken,
    /// Seeds differ in how rough they are, since heavy faults hide the races of calm times.
    roughness: f64,
}

pub fn in_virtual_time<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap().block_on(work)
}

/// Finishes a call on [`World::truth`] without letting anything else run.
pub fn at_once<T>(call: impl Future<Output = visto_store::Result<T>>) -> visto_store::Result<T> {
    tokio::task::unconstrained(call).now_or_never().unwrap()
}

impl World {
    pub async fn new(seed: u64) -> Arc<Self> {
        let (started, clock_offset) = (Instant::now(), Arc::new(AtomicI64::new(0)));
        let offset = clock_offset.clone();
        let clock = move || EPOCH + started.elapsed().as_millis() as i64 + offset.load(Relaxed);
        let database = Arc::new(Sqlite::in_memory(Arc::new(clock)).unwrap());
        let key_file = KeyFile::new();
        let store = key_file.open(database.clone()).await.unwrap();

        let mut agents = Vec::new();
        for number in 1..=2 {
            let (id, name) = (AgentId::new(number), format!("agent{number}"));
            let key = Credential {
                selector: name.clone(),
                kind: "agent",
                owner: id.to_string(),
                hash: String::new(),
                lifetime: None,
            };
            agents.push(Agent {
                id,
                name,
                actions: vec![],
                scopes: vec![],
                callbacks: vec![],
                is_suspended: false,
                webhook_salt: String::new(),
                retiring_salts: Vec::new(),
                client: None,
                past: Default::default(),
                key: None,
            });
            store.add_agent(agents.last().unwrap(), &key).await.unwrap();
        }
        let person = |(email, grants): (&str, &[&str])| {
            Person::listed(email.into(), grants.iter().map(|grant| grant.parse().unwrap()).collect())
        };
        let people = PEOPLE.map(person).to_vec();
        for person in &people {
            store.add_person(person).await.unwrap();
        }

        cover::name_stand_in(&store, &people[0]).await;

        let world = Arc::new(Self {
            database,
            key_file,
            agents,
            people,
            books: Mutex::default(),
            started,
            truth: Mutex::new(Arc::new(store)),
            nodes: Mutex::default(),
            era: AtomicU32::new(0),
            is_open: AtomicBool::new(true),
            random: Mutex::new(Xoshiro256PlusPlus::seed_from_u64(seed)),
            clock_offset,
            jumps: Mutex::default(),
            away_until: Mutex::new(started),
            calm: CancellationToken::new(),
            roughness: [0.2, 1.0, 2.5][seed as usize % 3],
        });
        for _ in 0..NODES {
            let node = Node::start(&world).await;
            world.nodes.lock().push(node);
        }
        world
    }

    /// A way into the database that never fails and takes no time.
    pub fn truth(&self) -> Arc<Store> {
        self.truth.lock().clone()
    }

    /// For a promise that is not about one request.
    pub fn require(&self, holds: bool, promise: &str) {
        if !holds {
            self.books.lock().violations.push(format!("at {:?}: {promise}", self.started.elapsed()));
        }
    }

    pub fn pick(&self, range: Range<u64>) -> u64 {
        self.random.lock().random_range(range)
    }

    pub fn choose<'a, T>(&self, items: &'a [T]) -> &'a T {
        &items[self.pick(0..items.len() as u64) as usize]
    }

    pub fn chance(&self, probability: f64) -> bool {
        self.random.lock().random_bool(probability.min(1.0))
    }

    /// Whether this fault strikes now.
    pub fn fault(&self, name: &'static str, probability: f64) -> bool {
        let strikes = self.is_faulty() && self.chance(probability * self.roughness);
        if strikes {
            self.count(name);
        }
        strikes
    }

    pub fn is_faulty(&self) -> bool {
        !self.calm.is_cancelled()
    }

    pub fn count(&self, what: &'static str) {
        *self.books.lock().counts.entry(what).or_default() += 1;
    }

    pub async fn pause(&self, milliseconds: Range<u64>) {
        sleep(Duration::from_millis(self.pick(milliseconds))).await;
    }

    /// A pause that the end of the faults cuts short.
    pub async fn rest(&self, milliseconds: Range<u64>) {
        self.calm.run_until_cancelled(self.pause(milliseconds)).await;
    }

    /// A call to a node that is starting waits for it.
    pub async fn any_gate(&self) -> Arc<Gate> {
        let node = self.choose(&self.nodes.lock()).clone();
        node.serving().await
    }

    pub fn now(&self) -> Timestamp {
        at_once(self.truth().now()).unwrap()
    }

    pub fn stored(&self, id: &RequestId) -> Option<Request> {
        self.books.lock().stored.requests.get(id).cloned()
    }

    pub fn is_database_away(&self) -> bool {
        Instant::now() < *self.away_until.lock()
    }

    pub fn era(&self) -> u32 {
        self.era.load(Relaxed)
    }

    /// Ends every node and every command, and starts no node until the database has been replaced.
    pub fn stop_all(&self) {
        self.era.fetch_add(1, Relaxed);
        self.is_open.store(false, Relaxed);
    }

    pub fn replace_database(&self) {
        *self.truth.lock() = Arc::new(at_once(self.key_file.open(self.database.clone())).unwrap());
        self.era.fetch_add(1, Relaxed);
    }

    /// Whether the operator runs commands.
    pub fn is_open(&self) -> bool {
        self.is_open.load(Relaxed)
    }

    pub fn note_serving(&self) {
        self.is_open.store(true, Relaxed);
    }

    pub fn jump_clock(&self, milliseconds: i64) {
        self.clock_offset.fetch_add(milliseconds, Relaxed);
        self.jumps.lock().push((Instant::now(), milliseconds));
    }

    /// How far the database's clock has jumped ahead in the last `period`. A node cannot know of that yet.
    pub fn jumped_ahead(&self, period: Duration) -> i64 {
        self.jumps.lock().iter().filter(|(at, _)| at.elapsed() <= period).map(|(_, by)| by.max(&0)).sum()
    }

    pub fn jumped_back(&self) -> Duration {
        Duration::from_millis(self.jumps.lock().iter().map(|(_, by)| by.min(&0).unsigned_abs()).sum())
    }

    /// The faults that last a while, and the restart of crashed nodes. The others strike in the midst of a step.
    pub async fn inject_faults(self: Arc<Self>) {
        loop {
            self.pause(200..1500).await;
            if self.fault("outage", 0.03) {
                *self.away_until.lock() = Instant::now() + Duration::from_millis(self.pick(100..11_000));
            }
            if self.fault("clock jump", 0.03) {
                self.jump_clock(self.pick(0..15_000) as i64 - 3000);
            }
            for index in 0..NODES {
                if self.era().is_multiple_of(2) && self.nodes.lock()[index].has_crashed() {
                    let node = Node::start(&self).await;
                    self.nodes.lock()[index] = node;
                }
            }
        }
    }

    pub fn stop_faults(&self) {
        self.calm.cancel();
    }
}
