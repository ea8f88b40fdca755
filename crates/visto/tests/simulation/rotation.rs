//! An operator who replaces the secret key while the nodes serve, and the promise that nothing is left behind.

use std::{sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{task::JoinHandle, time::timeout};
use visto_gate::rotation::Rotation;
use visto_store::{
    KeySource, Keys, MarkFiles, Store,
    driver::{Driver, Statement, Value},
};

use crate::{
    node::Node,
    tenants,
    world::{World, at_once},
};

const OLD_KEY: &str = "the first key";
const NEW_KEY: &str = "the second key";
/// After this the operator takes the command for dead, and runs it again.
const PATIENCE: Duration = Duration::from_secs(30);

/// The one that all nodes share.
#[derive(Clone)]
pub struct KeyFile(Arc<Mutex<Vec<&'static str>>>);

impl KeyFile {
    pub fn new() -> Self {
        Self(Arc::new(Mutex::new(vec![OLD_KEY])))
    }

    pub fn read(&self) -> Vec<&'static str> {
        self.0.lock().clone()
    }

    pub fn write(&self, keys: Vec<&'static str>) {
        *self.0.lock() = keys;
    }

    pub async fn open(&self, driver: Arc<dyn Driver>) -> visto_store::Result<Store> {
        let keys = Keys::unlock(&*driver, Box::new(self.clone())).await?;
        Store::open_with(driver, keys, MarkFiles::default()).await
    }
}

impl KeySource for KeyFile {
    fn keys(&self) -> Vec<String> {
        self.read().into_iter().map(String::from).collect()
    }

    fn place(&self) -> String {
        "the key file".into()
    }
}

pub fn changes_keys(statements: &[Statement]) -> bool {
    let name = statements.first().filter(|first| first.sql.starts_with("UPDATE")).and_then(|one| one.values.first());
    matches!(name, Some(Value::Text(name)) if name == "key_check")
}

pub fn is_under_way(world: &World) -> bool {
    world.truth().secret().ring().retiring().is_some()
}

pub fn has_ended(world: &World) -> bool {
    world.truth().current_key() == NEW_KEY && !is_under_way(world)
}

/// It ends once the faults have stopped and the key is replaced. Until then a restore may bring the old one back.
pub fn start(world: &Arc<World>) -> JoinHandle<()> {
    let world = world.clone();
    tokio::spawn(async move {
        world.pause(3000..20_000).await;
        while world.is_faulty() || !has_ended(&world) {
            if has_ended(&world) {
                world.key_file.write(vec![NEW_KEY]);
            } else if world.is_open() && rotate(&world).await.is_none() && is_under_way(&world) {
                world.count("rotation interrupted");
            }
            world.pause(100..1000).await;
        }
        world.key_file.write(vec![NEW_KEY]);
    })
}

/// Does what `visto key rotate` does, in a process that may fail at any step.
pub async fn rotate(world: &Arc<World>) -> Option<()> {
    world.key_file.write(vec![OLD_KEY, NEW_KEY]);
    let command = Node::command(world).await;
    let run = async {
        command.gate.take_up().await.ok()?;
        let rotation = Rotation(&command.gate);
        // An earlier run's last commit may have come late.
        if !rotation.is_under_way() && rotation.current_key() == OLD_KEY {
            let lacking = rotation.begin(NEW_KEY, false, |_| ()).await.ok()?;
            world.require(lacking.is_empty(), "nodes that share the key file find the new key");
        }
        let rotated = rotation.finish(|_| ()).await.ok()?;
        world.require(rotated.altered == 0, "a rotation takes no honest row for an altered one");
        Some(())
    };
    let ended = tokio::select! {
        biased;
        ended = timeout(PATIENCE, run) => ended.ok().flatten(),
        () = command.crashed() => None,
    };
    command.kill();
    ended
}

/// Whatever was written meanwhile, and by however stale a node, the new key alone reads all of it.
pub fn check_at_end(world: &World) {
    let open = |key| at_once(KeyFile(Arc::new(Mutex::new(vec![key]))).open(world.database.clone()));
    world.require(open(OLD_KEY).is_err(), "a retired key opens nothing");
    let Ok(store) = open(NEW_KEY) else { return world.require(false, "a rotation ends once the faults stop") };

    let (ids, versions): (Vec<_>, Vec<_>) =
        world.books.lock().stored.requests.values().rev().map(|one| (one.id.clone(), one.version)).unzip();
    let requests = at_once(store.requests(&ids)).unwrap();
    let tenants = at_once(store.tenants("", tenants::SCOPES.len())).unwrap();
    let has_person = |name| at_once(store.person(name)).is_ok_and(|found| found.is_some());
    let kept = [
        ("requests", requests.iter().map(|request| request.version).eq(versions)),
        ("events", requests.iter().all(|request| at_once(store.events(request)).is_ok())),
        ("tenants", tenants.iter().all(|row| row.record.is_some())),
        ("people", world.people.iter().all(|person| has_person(person.name()))),
        ("agents", at_once(store.agents()).is_ok_and(|agents| agents.len() == world.agents.len())),
        ("pauses", at_once(store.pauses()).is_ok()),
    ];
    for (what, is_kept) in kept {
        world.require(is_kept, &format!("the new key reads all {what}"));
    }
    world.count("key rotated");
}
