//! Real servers under load, while they and their database are killed, frozen and cut off. The judge is the ledger
//! of the receiver, held against every call that was acknowledged.
//!
//! `REQUESTS` and `FAULTS` set the least size of each run. The PostgreSQL runs need the feature `postgres-tests`.
#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this is a test")]

mod cluster;
mod judge;
mod load;
mod proxy;
mod receiver;

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    cluster::{Cluster, Fault},
    load::Load,
    receiver::Receiver,
};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Kind {
    Deduplicating,
    Plain,
}

fn setting(name: &str, default: usize) -> usize {
    std::env::var(name).map_or(default, |value| value.parse().unwrap())
}

/// Blocks while it injects faults, so the load and the receiver run on the runtime's own threads.
fn run(kind: Kind, on_postgres: bool, faults: &[Fault]) {
    // Each run is heavy, and two at once would only starve each other's leases.
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let _context = runtime.enter();
    let (least_requests, least_faults) = (setting("REQUESTS", 600), setting("FAULTS", 12));

    let receiver = Receiver::start();
    let mut cluster = Cluster::start(kind, on_postgres, &receiver.url);
    let load = Arc::new(Load::new(&cluster));
    let takeover = on_postgres.then(|| runtime.block_on(load.measure_takeover(&mut cluster, &receiver)));

    let started = Instant::now();
    let clients = load.start();
    let mut struck = BTreeMap::<Fault, usize>::new();
    for (number, fault) in faults.iter().cycle().take(least_faults).enumerate() {
        // Faults are spread over the requests, and each meets a system that is at work.
        load.wait_for(least_requests * (number + 1) / (least_faults + 1));
        load.wait_for(load.done() + 10);
        *struck.entry(cluster.strike(*fault)).or_default() += 1;
    }
    cluster.thaw();
    load.wait_for(least_requests.max(load.done() + 10));
    runtime.block_on(load.stop(clients));

    let requests = runtime.block_on(load.read_all_when_settled(Duration::from_secs(600)));
    let figures = judge::judge(kind, &load.acknowledged(), &requests, &receiver.ledger());
    println!(
        "{kind:?} receiver, {} s: {struck:?} {figures:?}, takeover after {takeover:?}",
        started.elapsed().as_secs()
    );
    assert!(takeover.is_none_or(|time| time < Duration::from_secs(15)));
}

#[test]
fn sigkill_under_load_loses_nothing_and_sends_nothing_twice() {
    run(Kind::Plain, false, &[Fault::KillNode]);
}

#[test]
fn sigkill_under_load_ends_every_approval_sent_where_the_receiver_deduplicates() {
    run(Kind::Deduplicating, false, &[Fault::KillNode]);
}

#[cfg(feature = "postgres-tests")]
mod on_postgres {
    use super::{Fault::*, *};

    const FAULTS: &[Fault] = &[FreezeNode, KillNode, CutConnections, KillNode, CrashDatabase, CutConnections];

    #[test]
    fn three_faulty_nodes_send_every_approval_under_one_key() {
        run(Kind::Deduplicating, true, FAULTS);
    }

    #[test]
    fn three_faulty_nodes_send_nothing_twice_to_a_plain_receiver() {
        run(Kind::Plain, true, FAULTS);
    }
}
