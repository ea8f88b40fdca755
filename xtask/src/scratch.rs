//! The folder for the tests' databases and other temporary files.

use std::{env, fs, os::unix::fs::PermissionsExt, process::Command};

use anyhow::Result;
use tempfile::TempDir;
use xtask::output;

const MEMORY: &str = "/dev/shm";
const LEAST_BYTES: u64 = 4 << 30;

/// In memory if there is room, where a commit waits for no disk. `TMPDIR` overrides that.
pub fn folder() -> Result<TempDir> {
    let parent = if env::var_os("TMPDIR").is_none() && memory_will_do() { MEMORY.into() } else { env::temp_dir() };
    let folder = tempfile::Builder::new().prefix("visto-").tempdir_in(parent)?;
    // Under root, PostgreSQL runs as another user.
    fs::set_permissions(&folder, fs::Permissions::from_mode(0o1777))?;
    Ok(folder)
}

fn memory_will_do() -> bool {
    let facts = output(Command::new("findmnt").args(["--noheadings", "--bytes", "--output=AVAIL,OPTIONS", MEMORY]));
    let facts = facts.unwrap_or_default();
    let free = facts.split_whitespace().next().and_then(|bytes| bytes.parse().ok());
    free >= Some(LEAST_BYTES) && !facts.contains("noexec")
}
