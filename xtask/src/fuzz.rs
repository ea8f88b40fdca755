//! Runs the targets in `fuzz/` under libFuzzer, each for a bounded time.

use std::{env, fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use xtask::output;

use crate::{command, run, target_folder};

/// The coverage that guides libFuzzer. Stable Rust has it, and safe code needs no sanitizer.
const FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";
const SEEDS: &str = "fuzz/seeds";

/// Goes on after a target fails, so that one run shows all that is wrong.
pub fn fuzz(named: &[&str]) -> Result<()> {
    let seconds = env::var("FUZZ_SECONDS").unwrap_or("30".into());
    ensure!(seconds.parse::<u32>().is_ok_and(|seconds| seconds > 0), "FUZZ_SECONDS must be a whole number above 0");
    let mut targets: Vec<_> =
        fs::read_dir(SEEDS)?.flatten().filter_map(|one| one.file_name().into_string().ok()).collect();
    targets.sort();
    for name in named {
        ensure!(targets.iter().any(|one| one == name), "`{name}` is not one of the targets: {}", targets.join(", "));
    }
    targets.retain(|target| named.is_empty() || named.contains(&target.as_str()));

    // With `--target`, the flags stay away from build scripts and macros, which are not linked to libFuzzer.
    let host = output(&mut command("rustc --print host-tuple"))?;
    let mut build = command(&format!("cargo build --locked --package visto-fuzz --profile fuzz --target {host}"));
    run(build.env("RUSTFLAGS", FLAGS))?;
    let program = target_folder().join(host).join("fuzz/visto-fuzz");

    let mut failed = Vec::new();
    for target in targets {
        // What it learns stays here for the next run, and so does an input that fails.
        let folder = target_folder().join("fuzzing").join(&target);
        fs::create_dir_all(folder.join("corpus"))?;
        let mut fuzzer = Command::new(&program);
        fuzzer.env("FUZZ_TARGET", &target).arg(folder.join("corpus")).arg(Path::new(SEEDS).join(&target));
        fuzzer.args([format!("-max_total_time={seconds}"), format!("-artifact_prefix={}/", folder.display())]);
        if run(fuzzer.args(["-max_len=4096", "-timeout=10", "-verbosity=0", "-print_final_stats=1"])).is_err() {
            failed.push(target);
        }
    }
    ensure!(failed.is_empty(), "these failed: {}. Mend each, and copy its input to {SEEDS}", failed.join(", "));
    Ok(())
}
