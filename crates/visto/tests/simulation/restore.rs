//! A backup that is put back as the manual says, and the promise that nothing goes out on its word alone.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use tokio::task::JoinHandle;
use visto_core::{
    delivery::Resolution,
    id::RequestId,
    request::{Request, State, Verdict, Via},
};
use visto_store::driver::{Driver, Statement};

use crate::{
    promises::{Stored, require},
    receiver::LONGEST_JOURNEY,
    rotation, tenants,
    world::{World, at_once},
};

/// What the judge knows of the restore, once there has been one.
#[derive(Default)]
pub struct Aftermath {
    /// All requests of the backup.
    known: Option<BTreeSet<RequestId>>,
    /// The states of the requests that were open in the backup.
    open: BTreeMap<RequestId, State>,
    /// Those of them that no person has since approved, or asked to have sent again.
    held_back: BTreeSet<RequestId>,
    /// How often each request had taken effect before.
    effects: BTreeMap<RequestId, usize>,
}

impl Aftermath {
    pub fn earlier_effects(&self, id: &RequestId) -> usize {
        self.effects.get(id).copied().unwrap_or(0)
    }

    /// How many of its effects the backup cannot know of, since it holds no approval that led to them.
    pub fn forgotten_effects(&self, id: &RequestId) -> usize {
        let was_cleared = matches!(self.open.get(id), Some(State::Approved | State::Sending | State::Unknown));
        if was_cleared { 0 } else { self.earlier_effects(id) }
    }
}

struct Backup {
    tables: Vec<String>,
    keys: Vec<&'static str>,
    books: Stored,
}

/// It ends before the faults do.
pub fn start(world: &Arc<World>) -> JoinHandle<()> {
    let world = world.clone();
    tokio::spawn(async move {
        world.pause(6000..18_000).await;
        let backup = back_up(&world);
        world.pause(2000..10_000).await;
        world.stop_all();
        // What was already on its way still arrives.
        let journey = LONGEST_JOURNEY.as_millis() as u64;
        world.pause(journey + 100..journey + 1500).await;
        put_back(&world, backup);
    })
}

fn run(world: &World, sql: String) -> Vec<visto_store::driver::Row> {
    at_once(world.database.read(Statement::new(sql))).unwrap()
}

fn back_up(world: &World) -> Backup {
    // Triggers keep the full-text index in step.
    let names = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'search_index%'";
    let tables: Vec<String> = run(world, names.into()).into_iter().map(|mut row| row.next().unwrap()).collect();
    run(world, "ATTACH ':memory:' AS backup".into());
    for table in &tables {
        run(world, format!("CREATE TABLE backup.{table} AS SELECT * FROM main.{table}"));
    }
    // `visto backup` marks its copy. Any other is known by its place, which the history's first batch records.
    let is_marked = world.chance(0.5) || run(world, "SELECT 1 FROM history".into()).is_empty();
    if is_marked {
        run(world, "INSERT INTO backup.settings (name, value) VALUES ('restored', 'backup')".into());
    }
    world.count(if is_marked { "restored a backup" } else { "restored a plain copy" });
    Backup { tables, keys: world.key_file.read(), books: world.books.lock().stored.clone() }
}

fn put_back(world: &World, backup: Backup) {
    let key = world.truth().current_key();
    for table in &backup.tables {
        run(world, format!("DELETE FROM main.{table}"));
        run(world, format!("INSERT INTO main.{table} SELECT * FROM backup.{table}"));
    }
    world.key_file.write(backup.keys);
    world.replace_database();
    if world.truth().current_key() != key || rotation::is_under_way(world) {
        world.count("restored across a rotation");
    }
    tenants::note_change(world);

    let mut books = world.books.lock();
    books.stored = backup.books;
    let open = books.stored.requests.values().filter(|request| !request.state.is_closed());
    let open: BTreeMap<_, _> = open.map(|request| (request.id.clone(), request.state)).collect();
    let effects = books.effects.iter().map(|(id, effects)| (id.clone(), effects.len())).collect();
    let known = Some(books.stored.requests.keys().cloned().collect());
    books.aftermath = Aftermath { known, held_back: open.keys().cloned().collect(), open, effects };
    books.trace.push(format!("{:?} the backup is restored", world.started.elapsed()));
}

pub fn check_step(world: &World, old: &Request, new: &Request) {
    let require = |holds, promise| require(world, holds, new, promise);
    let is_newer = world.books.lock().aftermath.known.as_ref().is_some_and(|known| !known.contains(&new.id));
    require(!is_newer || new.restored_from.is_none(), "a request that is newer than the restore is not put in doubt");
    if !world.books.lock().aftermath.open.contains_key(&new.id) {
        return;
    }
    require(new.restored_from.is_some(), "a request that was open in the backup is put in doubt before all else");
    if old.restored_from.is_none() && matches!(old.state, State::Approved | State::Sending) {
        require(new.state == State::Unknown, "what was approved in the backup is `unknown`");
        let has_arrived = world.books.lock().effects.contains_key(&new.id);
        world.count(if has_arrived { "unknown after a restore, and had arrived" } else { "unknown after a restore" });
    }

    let mut approvals = new.decisions.iter().skip(old.decisions.len()).filter(|one| one.verdict == Verdict::Approve);
    require(approvals.clone().all(|one| one.via == Via::Api), "only a person approves what was open in the backup");
    let mut resolutions = new.delivery.resolutions.iter().skip(old.delivery.resolutions.len());
    if approvals.next().is_some() || resolutions.any(|one| one.resolution == Resolution::Retry) {
        world.books.lock().aftermath.held_back.remove(&new.id);
    }
    if new.delivery.attempts > old.delivery.attempts {
        let is_held_back = world.books.lock().aftermath.held_back.contains(&new.id);
        require(!is_held_back, "what was open in the backup goes out only on a person's new word");
        world.count("approved again after a restore");
    }
}
