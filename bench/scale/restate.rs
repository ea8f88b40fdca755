//! Restate with one partition, and the Node.js service that holds each offer on it.

use std::{
    fs,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use anyhow::{Context, Result};
use xtask::{postgres::free_port, root};

use crate::{
    receiver::Receiver,
    side::{Side, post},
    site::mebibytes,
    stock::{USUAL_BYTES, offer},
};

pub struct Restate {
    receiver: Receiver,
    http: reqwest::Client,
    ingress: String,
    desk: String,
    processes: Vec<Child>,
    folder: tempfile::TempDir,
}

impl Restate {
    /// Needs the packages of `bench/restate`, which `cargo xtask compare` installs.
    pub async fn start() -> Result<Self> {
        let (node, admin, ingress, endpoint, desk) =
            (free_port()?, free_port()?, free_port()?, free_port()?, free_port()?);
        let url = |port| format!("http://127.0.0.1:{port}");
        let mut restate = Self {
            receiver: Receiver::start().await?,
            http: reqwest::Client::new(),
            ingress: url(ingress),
            desk: url(desk),
            processes: Vec::new(),
            folder: tempfile::tempdir()?,
        };
        let settings = format!(
            r#"default-num-partitions = 1
            log-filter = "warn"
            disable-telemetry = true
            listen-mode = "tcp"
            advertised-host = "127.0.0.1"
            bind-ip = "127.0.0.1"
            bind-port = {node}
            admin.bind-address = "127.0.0.1:{admin}"
            ingress.bind-address = "127.0.0.1:{ingress}""#
        );
        fs::write(restate.folder.path().join("restate.toml"), settings)?;

        let (home, processor) =
            (root().join("bench/restate"), if cfg!(target_arch = "x86_64") { "x64" } else { "arm64" });
        let server = home.join(format!("node_modules/@restatedev/restate-server-linux-{processor}/bin/restate-server"));
        restate.spawn(Command::new(server).args(["--config-file", "restate.toml"]))?;
        let places = [format!("{}/quick", restate.receiver.url), url(ingress), endpoint.to_string(), desk.to_string()];
        restate.spawn(Command::new("node").arg(home.join("service.ts")).args(places).env("RESTATE_LOGGING", "WARN"))?;

        let (deployments, service) =
            (format!("{}/deployments", url(admin)), format!(r#"{{"uri":"{}"}}"#, url(endpoint)));
        until_it_works(async || post(restate.http.post(&deployments), service.clone()).await.map(drop)).await?;
        until_it_works(async || restate.approve(restate.propose(offer(USUAL_BYTES)).await?).await).await?;
        Ok(restate)
    }

    fn spawn(&mut self, command: &mut Command) -> Result<()> {
        let command = command.current_dir(&self.folder).env("NODE_ENV", "production").stdout(Stdio::null());
        self.processes.push(command.stderr(Stdio::null()).spawn().with_context(|| format!("cannot run {command:?}"))?);
        Ok(())
    }
}

async fn until_it_works(step: impl AsyncFn() -> Result<()>) -> Result<()> {
    let started = Instant::now();
    loop {
        match step().await {
            Err(_) if started.elapsed() < Duration::from_secs(30) => {
                tokio::time::sleep(Duration::from_millis(50)).await
            }
            result => return result.context("Restate did not start"),
        }
    }
}

impl Side for Restate {
    type Ticket = String;

    async fn propose(&self, (_, content): (String, String)) -> Result<String> {
        post(self.http.post(&self.desk), content).await
    }

    async fn approve(&self, awakeable: String) -> Result<()> {
        let url = format!("{}/restate/awakeables/{awakeable}/resolve", self.ingress);
        post(self.http.post(url), "true".into()).await.map(drop)
    }

    fn receiver(&self) -> &Receiver {
        &self.receiver
    }

    fn mebibytes(&self) -> Result<u64> {
        self.processes.iter().map(|process| mebibytes(process, "VmRSS:")).sum()
    }
}

impl Drop for Restate {
    fn drop(&mut self) {
        for process in &mut self.processes {
            let _ = process.kill().and_then(|()| process.wait());
        }
    }
}
