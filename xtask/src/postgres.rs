//! A PostgreSQL of one's own, in a temporary folder and on a free loopback port.

use std::{
    net::TcpListener,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::Result;

use crate::{is_root, output, search_path};

/// PostgreSQL refuses to run as root.
const NOBODY: u32 = 65534;

pub struct Postgres {
    folder: PathBuf,
    port: u16,
}

/// A port below those that the system hands to outgoing connections, so none of them takes it during a restart.
pub fn free_port() -> Result<u16> {
    let random = std::hash::BuildHasher::hash_one(&std::hash::RandomState::new(), ());
    let ports = (0..1000).map(|step| 10_000 + (random.wrapping_add(step) % 20_000) as u16);
    let addresses: Vec<_> = ports.map(|port| std::net::SocketAddr::from(([127, 0, 0, 1], port))).collect();
    Ok(TcpListener::bind(&*addresses)?.local_addr()?.port())
}

impl Postgres {
    pub fn start() -> Result<Self> {
        Self::start_in(&std::env::temp_dir())
    }

    pub fn start_in(parent: &Path) -> Result<Self> {
        let port = free_port()?;
        let postgres = Self { folder: parent.join(format!("visto-postgres-{}-{port}", std::process::id())), port };
        output(postgres.command("initdb").args([
            "--auth=trust",
            "--username=postgres",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]))?;
        postgres.launch()?;
        Ok(postgres)
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// For its superuser.
    pub fn url(&self) -> String {
        format!("postgres://postgres@127.0.0.1:{}/postgres", self.port)
    }

    /// Ends every process with no checkpoint, so that the start has to recover from the log.
    pub fn crash_and_restart(&self) -> Result<()> {
        self.crash()?;
        self.launch()
    }

    fn crash(&self) -> Result<()> {
        output(self.command("pg_ctl").args(["stop", "--mode=immediate"])).map(drop)
    }

    fn launch(&self) -> Result<()> {
        let options = format!("-h 127.0.0.1 -p {} -k '' -c max_connections=400", self.port);
        let mut start = self.command("pg_ctl");
        output(start.args(["start", "--timeout=300", "--options", &options, "--log"]).arg(self.folder.join("log")))
            .map(drop)
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", search_path()).env("PGDATA", &self.folder).current_dir(std::env::temp_dir());
        if is_root() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.crash();
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
