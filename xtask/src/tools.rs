//! Installs the real programs that the suite runs against.

use std::{env, process::Command};

use anyhow::{Context, Result, ensure};
use xtask::{is_root, output, own_tools, search_path};

use crate::run;

/// Programs, and the Debian packages that have them.
const SYSTEM: [(&str, &str); 9] = [
    ("initdb", "postgresql"),
    ("pgbouncer", "pgbouncer"),
    ("chromium-headless-shell", "chromium-headless-shell"),
    ("firefox-esr", "firefox-esr"),
    ("faketime", "faketime"),
    ("openssl", "openssl"),
    ("prlimit", "util-linux"),
    ("curl", "curl"),
    ("jq", "jq"),
];
/// From conda-forge, since Debian has neither Mailpit nor geckodriver, and its Node.js is too old for the frameworks.
const CONDA: [&str; 3] = ["nodejs=24", "mailpit", "geckodriver"];

pub fn install() -> Result<()> {
    let mut missing: Vec<_> =
        SYSTEM.iter().filter(|(program, _)| !is_installed(program)).map(|(_, package)| *package).collect();
    if output(Command::new("python3").args(["-c", "import ensurepip, venv"])).is_err() {
        missing.push("python3-venv");
    }
    from_apt(&missing)?;
    if !["node", "mailpit", "geckodriver"].iter().all(|program| own_tools().join("bin").join(program).exists()) {
        from_conda(&CONDA)?;
    }
    Ok(())
}

/// What checks the files for deployment and releases.
pub fn install_checkers() -> Result<()> {
    if !is_installed("systemd-analyze") {
        from_apt(&["systemd"])?;
    }
    install_from_conda(&["actionlint", "docker-compose"])
}

/// For programs whose packages have the same names.
pub fn install_from_conda(programs: &[&str]) -> Result<()> {
    let missing: Vec<_> = programs.iter().copied().filter(|one| !is_installed(one)).collect();
    if missing.is_empty() { Ok(()) } else { from_conda(&missing) }
}

pub fn install_ip() -> Result<()> {
    if is_installed("ip") { Ok(()) } else { from_apt(&["iproute2"]) }
}

fn from_apt(packages: &[&str]) -> Result<()> {
    if packages.is_empty() {
        return Ok(());
    }
    ensure!(is_installed("apt-get"), "install these, or what your system calls them: {}", packages.join(" "));
    run(apt_get().args(["update", "-qq"]))?;
    run(apt_get().args(["install", "-qqy", "--no-install-recommends"]).args(packages))
}

fn from_conda(packages: &[&str]) -> Result<()> {
    let verb = if own_tools().join("conda-meta").exists() { "install" } else { "create" };
    let manager = ["micromamba", "mamba", "conda"].into_iter().find(|manager| is_installed(manager));
    let manager = manager
        .with_context(|| format!("install micromamba or conda, to fetch {} from conda-forge", packages.join(", ")))?;
    run(Command::new(manager)
        .args([verb, "-qy", "--override-channels", "-c", "conda-forge", "-p"])
        .arg(own_tools())
        .args(packages))
}

fn apt_get() -> Command {
    let mut command = Command::new(if is_root() { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command
}

fn is_installed(program: &str) -> bool {
    env::split_paths(&search_path()).any(|folder| folder.join(program).is_file())
}
