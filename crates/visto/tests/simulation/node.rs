//! A real gate whose every step into the world can be late, lost, frozen or its last.

use std::{
    path::Path,
    sync::{
        Arc, LazyLock, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::StdRng};
use tokio::time::{Instant, sleep, sleep_until};
use tokio_util::sync::CancellationToken;
use visto::{catalog::FileCatalog, config::Config};
use visto_gate::{Gate, Options};
use visto_store::{
    Error, Result,
    driver::{Driver, Row, Statement},
};

use crate::{
    promises,
    receiver::Receiver,
    rotation, tenants,
    world::{World, at_once},
};

pub struct Node {
    pub gate: Arc<Gate>,
    process: Arc<Process>,
    has_started: CancellationToken,
}

pub struct Process {
    world: Weak<World>,
    /// It does not outlive the era in which it began.
    era: u32,
    /// Faults begin once it has opened the database.
    is_up: AtomicBool,
    has_crashed: AtomicBool,
    frozen_until: Mutex<Option<Instant>>,
}

fn configuration() -> Config {
    let config = Config::parse(Path::new("visto.toml"), include_str!("visto.toml")).unwrap();
    Config { requests_per_minute: None, ..config }
}

impl Node {
    /// Like a server, it first looks for a restore, and ends if that fails.
    pub async fn start(world: &Arc<World>) -> Arc<Self> {
        let (process, mut config) = (Process::new(world), configuration());
        for destination in &mut config.destinations {
            destination.transport =
                Box::new(Receiver { process: process.clone(), remembers: destination.dedupes_for, tenant: None });
        }
        let own = process.clone();
        config.tenants.adjust = Some(Box::new(move |tenant, destination| {
            destination.transport =
                Box::new(Receiver { process: own.clone(), remembers: None, tenant: Some(tenant.clone()) });
        }));
        let node = Self::open(process, FileCatalog::new(&mut config, None)).await;
        tokio::spawn(node.clone().serve());
        node
    }

    async fn serve(self: Arc<Self>) {
        if self.gate.take_up().await.is_err() || self.has_crashed() {
            return self.kill();
        }
        self.gate.start();
        self.has_started.cancel();
        self.process.world().note_serving();
    }

    /// It does no work of its own and sends nothing, so all commands can share one catalog.
    pub async fn command(world: &Arc<World>) -> Arc<Self> {
        static CATALOG: LazyLock<Arc<FileCatalog>> = LazyLock::new(|| FileCatalog::new(&mut configuration(), None));
        Self::open(Process::new(world), CATALOG.clone()).await
    }

    async fn open(process: Arc<Process>, catalog: Arc<FileCatalog>) -> Arc<Self> {
        let world = process.world();
        let store = world.key_file.open(process.clone()).await.unwrap();
        let options = Options { random: StdRng::seed_from_u64(world.pick(0..u64::MAX)), ..Options::default() };
        process.is_up.store(true, Relaxed);
        Arc::new(Self { gate: Gate::new(store, catalog, options), process, has_started: CancellationToken::new() })
    }

    pub async fn serving(&self) -> Arc<Gate> {
        self.has_started.cancelled().await;
        self.gate.clone()
    }

    pub fn kill(&self) {
        self.process.has_crashed.store(true, Relaxed);
    }

    pub fn has_crashed(&self) -> bool {
        self.process.has_crashed(&self.process.world())
    }

    pub async fn crashed(&self) {
        while !self.has_crashed() {
            sleep(Duration::from_millis(500)).await;
        }
    }
}

impl Process {
    fn new(world: &Arc<World>) -> Arc<Self> {
        Arc::new(Self {
            world: Arc::downgrade(world),
            era: world.era(),
            is_up: AtomicBool::new(false),
            has_crashed: AtomicBool::new(false),
            frozen_until: Mutex::new(None),
        })
    }

    pub fn world(&self) -> Arc<World> {
        self.world.upgrade().unwrap()
    }

    fn has_crashed(&self, world: &World) -> bool {
        self.has_crashed.load(Relaxed) || self.era != world.era()
    }

    /// A point at which the process may crash or freeze. After a crash none of its tasks gets past one, so nothing
    /// that it held in memory reaches the world again.
    pub async fn step(&self, risk: f64) {
        let world = self.world();
        if !self.has_crashed(&world) {
            if world.fault("crash", risk) {
                self.has_crashed.store(true, Relaxed);
            } else if world.fault("freeze", risk) {
                *self.frozen_until.lock() = Some(Instant::now() + Duration::from_millis(world.pick(100..14_000)));
            }
        }
        let frozen_until = || self.frozen_until.lock().filter(|until| Instant::now() < *until);
        while let Some(until) = frozen_until() {
            sleep_until(until).await;
        }
        if self.has_crashed(&world) {
            std::future::pending().await
        }
    }

    async fn travel(&self, risk: f64) -> Result<()> {
        let world = self.world();
        world.pause(if world.fault("slow database", 0.004) { 200..3000 } else { 0..8 }).await;
        self.step(risk).await;
        if world.is_database_away() { Err(gone()) } else { Ok(()) }
    }
}

fn gone() -> Error {
    Error::Unavailable("simulated".into())
}

fn commit(world: &World, mut statements: Vec<Statement>) -> Result<Vec<Row>> {
    if tenants::is_change(&statements) {
        // A journal entry's id has the real time in it, which would keep a seed from repeating.
        statements.retain(|statement| !statement.sql.contains(" visto.journal "));
        return at_once(world.database.write(statements)).inspect(|_| tenants::note_change(world));
    }
    if rotation::changes_keys(&statements) {
        return at_once(world.database.write(statements)).inspect(|_| drop(at_once(world.truth().follow_keys())));
    }
    let changed = promises::request_changed_by(&statements);
    let rows = at_once(world.database.write(statements))?;
    changed.inspect(|id| promises::check_commit(world, id));
    Ok(rows)
}

#[async_trait]
impl Driver for Process {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        if !self.is_up.load(Relaxed) {
            return self.world().database.read(statement).await;
        }
        self.travel(0.0002).await?;
        let rows = at_once(self.world().database.read(statement));
        self.travel(0.0002).await.and(rows)
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        let world = self.world();
        if !self.is_up.load(Relaxed) {
            return commit(&world, statements);
        }
        self.travel(0.003).await?;
        if world.fault("late commit", 0.01) {
            let era = self.era;
            tokio::spawn(async move {
                world.pause(1..6000).await;
                if world.era() == era {
                    drop(commit(&world, statements));
                }
            });
            return Err(gone());
        }
        let rows = commit(&world, statements);
        self.travel(0.003).await?;
        if world.fault("lost commit answer", 0.02) { Err(gone()) } else { rows }
    }

    /// A restored copy is another file.
    async fn place(&self) -> Result<Option<String>> {
        Ok(Some(format!("file {0} {0}", self.era + 1)))
    }
}
