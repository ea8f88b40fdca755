//! Builds and runs the benchmarks.

use std::{env, process::Command};

use anyhow::Result;
use xtask::is_root;

use crate::{command, run, target_folder, tools};

const CARGO_BENCH: &str = "cargo bench --locked --package visto-bench";

pub fn bench(words: &[&str]) -> Result<()> {
    prepare()?;
    run(with_server(command(CARGO_BENCH).arg("--").args(words)))
}

/// Restate looks for updates when it starts, so all of it runs in a network that has only the loopback.
pub fn compare() -> Result<()> {
    prepare()?;
    tools::install_ip()?;
    run(command("npm install --ignore-scripts --no-package-lock --no-audit --no-fund").current_dir("bench/restate"))?;
    let mut alone = command(if is_root() { "unshare --net" } else { "unshare --net --map-current-user --keep-caps" });
    run(with_server(alone.args(["sh", "-c", &format!("ip link set lo up && {CARGO_BENCH} --offline -- restate")])))
}

fn prepare() -> Result<()> {
    tools::install()?;
    run(&mut command("cargo build --locked --release"))?;
    run(command(CARGO_BENCH).arg("--no-run"))
}

/// `VISTO_BIN` may name another build, such as that of `cargo xtask dist`.
fn with_server(command: &mut Command) -> &mut Command {
    command.env("VISTO_BIN", env::var_os("VISTO_BIN").unwrap_or(target_folder().join("release/visto").into()))
}
