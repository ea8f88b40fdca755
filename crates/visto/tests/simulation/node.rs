//! A real gate whose every step into the world can be late, lost, frozen or its last.

use std::{
    path::Path,
    sync::{
        Arc, Weak,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rand::{SeedableRng, rngs::StdRng};
use tokio::time::{Instant, sleep_until};
use visto::{catalog::FileCatalog, config::Config};
use visto_gate::{Gate, Options};
use visto_store::{
    Error, Result, Store,
    driver::{Driver, Row, Statement},
};

use crate::{
    promises,
    receiver::Receiver,
    tenants,
    world::{World, at_once},
};

pub struct Node {
    pub gate: Arc<Gate>,
    process: Arc<Process>,
}

pub struct Process {
    world: Weak<World>,
    /// Faults begin once it has started.
    is_up: AtomicBool,
    has_crashed: AtomicBool,
    frozen_until: Mutex<Instant>,
}

impl Node {
    pub async fn start(world: &Arc<World>) -> Arc<Self> {
        let node = Self::open(world).await;
        node.gate.start();
        node
    }

    /// It does no work of its own, like a command.
    pub async fn open(world: &Arc<World>) -> Arc<Self> {
        let process = Arc::new(Process {
            world: Arc::downgrade(world),
            is_up: AtomicBool::new(false),
            has_crashed: AtomicBool::new(false),
            frozen_until: Mutex::new(world.started),
        });
        let store = Store::open(process.clone(), world.truth.secret().clone()).await.unwrap();
        let mut config = Config::parse(Path::new("visto.toml"), include_str!("visto.toml")).unwrap();
        for destination in &mut config.destinations {
            destination.transport =
                Box::new(Receiver { process: process.clone(), remembers: destination.dedupes_for, tenant: None });
        }
        let own = process.clone();
        config.tenants.adjust = Some(Box::new(move |tenant, destination| {
            destination.transport =
                Box::new(Receiver { process: own.clone(), remembers: None, tenant: Some(tenant.clone()) });
        }));
        config.requests_per_minute = None;
        let options = Options { random: StdRng::seed_from_u64(world.pick(0..u64::MAX)), ..Options::default() };
        let gate = Gate::new(store, FileCatalog::new(&mut config, None), options);
        process.is_up.store(true, Relaxed);
        Arc::new(Self { gate, process })
    }

    pub fn has_crashed(&self) -> bool {
        self.process.has_crashed.load(Relaxed)
    }
}

impl Process {
    pub fn world(&self) -> Arc<World> {
        self.world.upgrade().unwrap()
    }

    /// A point at which the process may crash or freeze. After a crash none of its tasks gets past one, so nothing
    /// that it held in memory reaches the world again.
    pub async fn step(&self, risk: f64) {
        let world = self.world();
        if !self.has_crashed.load(Relaxed) {
            if world.fault("crash", risk) {
                self.has_crashed.store(true, Relaxed);
            } else if world.fault("freeze", risk) {
                *self.frozen_until.lock() = Instant::now() + Duration::from_millis(world.pick(100..14_000));
            }
        }
        let frozen_until = || Some(*self.frozen_until.lock()).filter(|until| Instant::now() < *until);
        while let Some(until) = frozen_until() {
            sleep_until(until).await;
        }
        if self.has_crashed.load(Relaxed) {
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
        self.travel(0.003).await?;
        if world.fault("late commit", 0.01) {
            tokio::spawn(async move {
                world.pause(1..6000).await;
                drop(commit(&world, statements));
            });
            return Err(gone());
        }
        let rows = commit(&world, statements);
        self.travel(0.003).await?;
        if world.fault("lost commit answer", 0.02) { Err(gone()) } else { rows }
    }
}
