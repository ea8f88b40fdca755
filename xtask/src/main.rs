//! Visto's development commands.

mod bench;
mod dependencies;
mod dist;
mod fuzz;
mod layers;
mod packages;
mod scratch;
mod suite;
mod tools;

use std::{env, path::PathBuf, process::Command};

use anyhow::{Context, Result, bail, ensure};
use xtask::{root, search_path};

use crate::{
    dist::Source,
    suite::{PARTS, test},
};

const USAGE: &str = "Usage: cargo xtask COMMAND

  test [PART]...   Install what the suite needs and run it, or only the named ones of simulation, rust, e2e, python
                   and typescript. With --full, tests that do not touch storage run on both databases too
  layers           Check which crate depends on which, and that no modules import each other in a circle
  dependencies     Check the dependencies' licences, and that each one is used
  fuzz [TARGET]... Fuzz the parsers, or those named, for 30 s each. FUZZ_SECONDS changes the time
  bench [DB]...    What a million requests cost, on sqlite and postgres or those named. STORED changes the number
  bench hook       The time that a coding agent's hook adds to a call that a rule approves
  compare          The approval cycle beside Restate, on both databases
  faults           The long fault run, on the release build. REQUESTS and FAULTS change its size, and RECEIVERS
                   lists its receivers, of confirming, deduplicating and plain
  dist             Build the server's archive, wheel and npm package, and the SDKs' packages, in target/dist
  try-packages     Build those, and try them and installs from git outside the checkout. Both take --debug, or
                   --binary PATH for a server that is already built";

fn main() -> Result<()> {
    let started_in = env::current_dir()?;
    env::set_current_dir(root())?;
    let arguments: Vec<_> = env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
        ["test", words @ ..] if words.iter().all(|word| PARTS.contains(word) || *word == "--full") => {
            let parts: Vec<_> = PARTS.into_iter().filter(|part| words.contains(part)).collect();
            test(if parts.is_empty() { &PARTS } else { &parts }, words.contains(&"--full"))
        }
        ["bench", words @ ..] => bench::bench(words),
        ["compare"] => bench::compare(),
        ["layers"] => layers::check(root()),
        ["dependencies"] => dependencies::check(),
        ["fuzz", targets @ ..] => fuzz::fuzz(targets),
        ["faults"] => faults(),
        ["dist", flags @ ..] => dist::dist(&Source::named(flags, &started_in).context(USAGE)?).map(drop),
        ["try-packages", flags @ ..] => dist::try_packages(&Source::named(flags, &started_in).context(USAGE)?),
        _ => bail!(USAGE),
    }
}

fn faults() -> Result<()> {
    tools::install()?;
    let mut test = command(
        "cargo test --locked --release --package visto --all-features --test faults -- --nocapture on_postgres",
    );
    or_default(&mut test, "RECEIVERS", "confirming");
    run(or_default(or_default(&mut test, "REQUESTS", "100000"), "FAULTS", "200"))
}

fn target_folder() -> PathBuf {
    root().join(env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

fn or_default<'a>(command: &'a mut Command, variable: &str, default: &str) -> &'a mut Command {
    command.env(variable, env::var_os(variable).unwrap_or(default.into()))
}

fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap_or(line));
    command.args(words).env("PATH", search_path());
    // Cargo set these for us. Build scripts watch some of them, and would build everything again.
    let is_ours = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours)) {
        command.env_remove(name);
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let words: Vec<_> =
        [command.get_program()].into_iter().chain(command.get_args()).map(|word| word.to_string_lossy()).collect();
    let line = words.join(" ");
    println!("\n$ {line}");
    let status = command.status().with_context(|| format!("cannot run `{line}`"))?;
    ensure!(status.success(), "`{line}` failed");
    Ok(())
}
