//! What Visto's development commands and its tests share.

pub mod postgres;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};

/// Runs a command to its end, and gives what it printed.
pub fn output(command: &mut Command) -> Result<String> {
    let output = command.stdin(Stdio::null()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(String::from_utf8_lossy(&output.stdout).trim().into())
}

pub fn is_root() -> bool {
    output(Command::new("id").arg("-u")).is_ok_and(|id| id == "0")
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

/// Where the test command installs what the system's packages lack.
pub fn own_tools() -> PathBuf {
    root().join("target/tools")
}

/// A `PATH` on which all that the tests run is found.
pub fn search_path() -> OsString {
    // Debian keeps PostgreSQL's server programs off the path, in a folder for each version.
    let versions = std::fs::read_dir("/usr/lib/postgresql")
        .into_iter()
        .flatten()
        .flatten()
        .map(|version| version.path().join("bin"));
    let newest = versions.filter(|folder| folder.join("initdb").exists()).max();
    let usual = env::var_os("PATH").unwrap_or_default();
    let folders =
        [own_tools().join("bin")].into_iter().chain(newest).chain(env::split_paths(&usual)).chain(["/usr/sbin".into()]);
    env::join_paths(folders).unwrap_or(usual)
}
