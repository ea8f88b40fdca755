//! Installs what the test suite needs, and runs its parts.

use std::{fs, path::Path, process::Command, thread, time::Instant};

use anyhow::{Result, ensure};
use xtask::{output, postgres::Postgres};

use crate::{command, or_default, run, scratch, target_folder, tools};

pub const PARTS: [&str; 5] = ["simulation", "rust", "e2e", "python", "typescript"];
/// These run side by side, so that one has the processor while another waits. More would starve tests that keep time.
const LANES: [&[&str]; 3] = [&["e2e"], &["rust", "python", "typescript"], &["simulation"]];
const CARGO_TEST: &str = "cargo test --locked --workspace --all-features";
const ALL_SEEDS: &str = "the_promises_hold_under_every_seed";

struct Suite<'a> {
    parts: &'a [&'a str],
    is_full: bool,
    postgres: Postgres,
    scratch: &'a Path,
}

/// Goes on after a part fails, so that one run shows all that is wrong.
pub fn test(parts: &[&str], is_full: bool) -> Result<()> {
    // Benchmarks are built only so that the compiler checks them.
    let build = || run(&mut command(&format!("{CARGO_TEST} --no-run --tests --bench *")));
    let steps: [&(dyn Fn() -> Result<()> + Sync); 2] = [&build, &|| install(parts)];
    side_by_side(steps, |step| step()).into_iter().collect::<Result<()>>()?;

    let scratch = scratch::folder()?;
    let suite = Suite { parts, is_full, postgres: Postgres::start_in(scratch.path())?, scratch: scratch.path() };
    let results: Vec<_> = side_by_side(LANES, |lane| suite.run_lane(lane)).into_iter().flatten().collect();
    results.iter().for_each(|(_, summary)| println!("{summary}"));
    ensure!(results.iter().all(|(passed, _)| *passed), "some tests failed");
    Ok(())
}

fn install(parts: &[&str]) -> Result<()> {
    tools::install()?;
    if parts.contains(&"e2e") || parts.contains(&"typescript") {
        run(&mut command("npm ci --no-audit --no-fund"))?;
    }
    if parts.contains(&"e2e") {
        // The coding agents are large, so they are kept out of the workspace that the SDK and the examples install.
        run(command("npm ci --no-audit --no-fund").current_dir("tests/hooks/programs"))?;
    }
    for (_, folder) in [("e2e", "tests"), ("python", "sdk/python")].iter().filter(|(part, _)| parts.contains(part)) {
        let venv = output(&mut command(&format!("sh {folder}/venv.sh")))?;
        // Compiles bytecode once, where each worker would. What goes wrong here shows again in the tests.
        let mut collect = Command::new(Path::new(&venv).join("bin/pytest"));
        let _ = output(collect.arg("--collect-only").current_dir(folder).env_remove("PYTHONDONTWRITEBYTECODE"));
    }
    Ok(())
}

impl Suite<'_> {
    /// For each part, whether it passed, and a line that says so.
    fn run_lane(&self, lane: &[&str]) -> Vec<(bool, String)> {
        let timed = |part: &&str| {
            let started = Instant::now();
            let failure = self.run_part(part).err();
            let verdict = failure.as_ref().map_or("passed".into(), |error| format!("FAILED ({error})"));
            (failure.is_none(), format!("{part}: {verdict} in {} s", started.elapsed().as_secs()))
        };
        lane.iter().filter(|part| self.parts.contains(part)).map(timed).collect()
    }

    /// Beside others, a part writes to a log, which is printed whole when it ends.
    fn run_part(&self, part: &str) -> Result<()> {
        let mut command = self.command(part);
        if self.parts.len() == 1 {
            return run(&mut command);
        }
        let path = target_folder().join(format!("{part}.log"));
        let log = fs::File::create(&path)?;
        let result = run(command.stdout(log.try_clone()?).stderr(log));
        println!("\n{}:\n{}", path.display(), String::from_utf8_lossy(&fs::read(&path)?));
        result
    }

    fn command(&self, part: &str) -> Command {
        let mut command = command(&match part {
            // It has a clock of its own, so it can make do with the processor time that the others leave.
            "simulation" => format!("nice -n 19 {CARGO_TEST} --test simulation -- {ALL_SEEDS}"),
            "rust" => format!("{CARGO_TEST} --no-fail-fast -- --skip {ALL_SEEDS}"),
            "e2e" if self.is_full => "bash tests/test.sh --full".into(),
            "e2e" => "bash tests/test.sh".into(),
            sdk => format!("bash sdk/{sdk}/test.sh"),
        });
        // The store's tests and the fault runs keep to a real disk.
        if part != "rust" {
            command.env("TMPDIR", self.scratch);
        }
        command.env("VISTO_BIN", target_folder().join("debug/visto")).env("VISTO_TEST_POSTGRES", self.postgres.url());
        or_default(&mut command, "SEEDS", "300");
        command
    }
}

fn side_by_side<I: Send, O: Send>(inputs: impl IntoIterator<Item = I>, work: impl Fn(I) -> O + Sync) -> Vec<O> {
    thread::scope(|scope| {
        let threads: Vec<_> = inputs.into_iter().map(|input| scope.spawn(|| work(input))).collect();
        threads.into_iter().map(|one| one.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}
