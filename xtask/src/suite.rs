//! Installs what the test suite needs, and runs its parts.

use std::{thread, time::Instant};

use anyhow::{Result, ensure};
use xtask::postgres::Postgres;

use crate::{command, or_default, run, target_folder, tools};

pub const PARTS: [&str; 5] = ["simulation", "rust", "e2e", "python", "typescript"];
const CARGO_TEST: &str = "cargo test --locked --workspace --all-features";
const ALL_SEEDS: &str = "the_promises_hold_under_every_seed";

/// Goes on after a part fails, so that one run shows all that is wrong.
pub fn test(parts: &[&str], is_full: bool) -> Result<()> {
    let (installed, built) = side_by_side(
        || tools::install().and_then(|()| run(&mut command("npm ci --no-audit --no-fund"))),
        || run(&mut command(&format!("{CARGO_TEST} --no-run"))),
    );
    installed.and(built)?;
    let postgres = Postgres::start()?;

    // The simulation has a clock of its own, so it can make do with the processor time that the others leave.
    let (patient, others): (Vec<&str>, Vec<&str>) = parts.iter().partition(|part| **part == "simulation");
    let in_turn =
        |parts: Vec<&str>| parts.into_iter().map(|part| run_part(part, is_full, &postgres)).collect::<Vec<_>>();
    let results: [_; 2] = side_by_side(|| in_turn(patient), || in_turn(others)).into();
    results.iter().flatten().for_each(|(_, summary)| println!("{summary}"));
    ensure!(results.iter().flatten().all(|(passed, _)| *passed), "some tests failed");
    Ok(())
}

/// Whether it passed, and a line that says so.
fn run_part(part: &str, is_full: bool, postgres: &Postgres) -> (bool, String) {
    let mut command = command(&match part {
        "simulation" => format!("nice -n 19 {CARGO_TEST} --test simulation -- {ALL_SEEDS}"),
        "rust" => format!("{CARGO_TEST} --no-fail-fast -- --skip {ALL_SEEDS}"),
        "e2e" if is_full => "bash tests/test.sh --full".into(),
        "e2e" => "bash tests/test.sh".into(),
        sdk => format!("bash sdk/{sdk}/test.sh"),
    });
    command.env("VISTO_BIN", target_folder().join("debug/visto")).env("VISTO_TEST_POSTGRES", postgres.url());
    let started = Instant::now();
    let passed = run(or_default(&mut command, "SEEDS", "300")).is_ok();
    (passed, format!("{part}: {} in {} s", if passed { "passed" } else { "FAILED" }, started.elapsed().as_secs()))
}

fn side_by_side<T: Send>(one: impl FnOnce() -> T + Send, other: impl FnOnce() -> T) -> (T, T) {
    thread::scope(|scope| {
        let (one, other) = (scope.spawn(one), other());
        (one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), other)
    })
}
