//! A deterministic simulation of the real gate, outbox and store, on SQLite in memory and in virtual time.
//!
//! One seed decides everything: what agents and people do, and every crash, freeze, lost answer and clock jump. The
//! promises are checked at each commit and each transmission, and once more when the faults have stopped. Of every five
//! seeds, one has a key rotation, one a restore, and one both.
//!
//! `SEEDS=5000 cargo test --test simulation` runs longer, from `FIRST_SEED` if that is set. `SEED=17` traces one seed.
#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this is a test")]

mod actors;
mod cover;
mod facts;
mod node;
mod pauses;
mod promises;
mod receiver;
mod replay;
mod restore;
mod rotation;
mod stalls;
mod tenants;
mod world;

use std::{collections::BTreeMap, ops::Range, sync::Arc, time::Duration};

use futures_util::future::try_join_all;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::world::{World, in_virtual_time};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const FAULTY_TIME: Duration = Duration::from_secs(40);
const CALM_TIME: Duration = Duration::from_secs(120);

struct Run {
    /// Every commit and arrival, in order.
    trace: Vec<String>,
    counts: BTreeMap<&'static str, u32>,
}

fn simulate(seed: u64) -> Run {
    in_virtual_time(async {
        let world: Arc<World> = World::new(seed).await;
        let mut actors = actors::start(&world);
        let (rotates, restores) = (matches!(seed % 5, 1 | 3), matches!(seed % 5, 2 | 3));
        actors.push(pauses::start(&world));
        actors.extend(rotates.then(|| rotation::start(&world)));
        actors.extend(restores.then(|| restore::start(&world)));
        tokio::spawn(world.clone().inject_faults());
        sleep(FAULTY_TIME).await;
        world.stop_faults();
        let have_ended = timeout(CALM_TIME, try_join_all(actors)).await.map(Result::unwrap).is_ok();
        assert!(have_ended, "SEED={seed}: someone is still being refused, long after the faults have stopped");
        promises::check_that_everything_settles(&world).await;
        replay::check(&world).await;
        if rotates {
            rotation::check_at_end(&world);
        }
        let books = world.books.lock();
        if setting("SEED").is_some() {
            println!("{}", books.trace.join("\n"));
        }
        assert!(books.violations.is_empty(), "SEED={seed} broke a promise:\n{}", books.violations.join("\n"));
        Run { trace: books.trace.clone(), counts: books.counts.clone() }
    })
}

/// Goes on past a seed that breaks a promise, so that a long run names them all.
fn simulate_all(seeds: Range<u64>) -> BTreeMap<&'static str, u32> {
    let (left, counts, broken) = (Mutex::new(seeds.clone()), Mutex::new(BTreeMap::new()), Mutex::new(Vec::new()));
    let work = || {
        for seed in std::iter::from_fn(|| left.lock().next()) {
            if seed > seeds.start && seed.is_multiple_of(1000) {
                println!("At seed {seed}, with {} broken so far.", broken.lock().len());
            }
            match std::panic::catch_unwind(|| simulate(seed)) {
                Ok(run) => {
                    run.counts.into_iter().for_each(|(what, more)| *counts.lock().entry(what).or_default() += more)
                }
                Err(_) => broken.lock().push(seed),
            }
        }
    };
    let threads = std::thread::available_parallelism().unwrap().get();
    std::thread::scope(|scope| (0..threads).for_each(|_| drop(scope.spawn(work))));
    let (counts, broken) = (counts.into_inner(), broken.into_inner());
    println!("Seeds {seeds:?}: {counts:#?}");
    assert!(broken.is_empty(), "these seeds broke a promise: {broken:?}");
    counts
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

#[test]
fn the_promises_hold_under_every_seed() {
    if let Some(seed) = setting("SEED") {
        return drop(simulate(seed));
    }
    let (first, count) = (setting("FIRST_SEED").unwrap_or(0), setting("SEEDS").unwrap_or(30));
    let counts = simulate_all(first..first + count);

    // A simulation that never gets anywhere would keep every promise.
    let reached = [
        "sent",
        "failed",
        "unknown",
        "rejected",
        "expired",
        "withdrawn",
        "changes_requested",
        "draft",
        "crash",
        "freeze",
        "outage",
        "clock jump",
        "lost commit answer",
        "late commit",
        "repeated call",
        "deduplicated",
        "stopped before transmitting",
        "late success",
        "resolved",
        "confirmed",
        "not confirmed",
        "approved by rule",
        "over budget",
        "replayed a rule's approval",
        "approved by quorum",
        "approved in steps",
        "approved by a stand-in",
        "let through",
        "standing revoked",
        "edited",
        "claimed",
        "rechecked",
        "revised for a changed fact",
        "source down",
        "released",
        "rejected before resuming",
        "continued",
        "sent for a tenant",
        "sent after its tenant changed",
        "withdrawn with its tenant",
        "key rotated",
        "rotation interrupted",
        "begun during a rotation",
        "begun after a rotation",
        "restored a backup",
        "restored a plain copy",
        "restored across a rotation",
        "unknown after a restore",
        "unknown after a restore, and had arrived",
        "approved again after a restore",
    ];
    let missed: Vec<_> = reached.iter().filter(|what| !counts.contains_key(*what)).collect();
    assert!(missed.is_empty(), "no seed reached {missed:?}");
}

#[test]
fn a_seed_repeats_exactly() {
    let trace = simulate(3).trace;
    assert_eq!(trace, simulate(3).trace);
    assert_ne!(trace, simulate(2).trace);
}
