//! Real servers under load, while they and their database are killed, frozen and cut off. Meanwhile tenants' credentials
//! are replaced, facts change, sends are paused, a backup is restored and the secret key is rotated. The judge is the
//! ledger of the receiver, held against every call that was acknowledged.
//!
//! `REQUESTS` and `FAULTS` set the least size of each run, and `RECEIVERS` names the kinds that share its requests. The
//! PostgreSQL run needs the feature `postgres-tests`.
#![allow(clippy::unwrap_used, clippy::panic, reason = "all of this is a test")]

mod admin;
mod caller;
mod cluster;
mod judge;
mod ledger;
mod load;
mod plan;
mod proxy;
mod receiver;
mod run;

use std::env;

use crate::{cluster::Fault, plan::Kind, run::Size};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn run(on_postgres: bool, faults: &[Fault]) {
    // Each run is heavy, and two at once would only starve each other's leases.
    static ONE_AT_A_TIME: parking_lot::Mutex<()> = parking_lot::Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let setting = |name, default| env::var(name).map_or(default, |value| value.parse().unwrap());
    let kind = |name: &str| {
        let found = Kind::ALL.into_iter().find(|kind| kind.name() == name);
        found.unwrap_or_else(|| panic!("RECEIVERS must name some of {}", Kind::ALL.map(Kind::name).join(",")))
    };
    let kinds = env::var("RECEIVERS").map_or(Kind::ALL.into(), |names| names.split(',').map(kind).collect());
    run::run(Size { requests: setting("REQUESTS", 700), faults: setting("FAULTS", 18), kinds }, on_postgres, faults);
}

#[test]
fn sigkill_under_load_loses_nothing_and_sends_nothing_twice() {
    run(false, &[Fault::KillNode]);
}

#[cfg(feature = "postgres-tests")]
#[test]
fn three_faulty_nodes_on_postgres_lose_nothing_and_send_nothing_twice() {
    use Fault::*;
    run(true, &[FreezeNode, KillNode, CutConnections, KillNode, CrashDatabase, CutConnections]);
}
