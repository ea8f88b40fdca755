//! An installation under test: the real server, and a gate in this process that stocks the same database.

use std::{
    fs,
    process::{Child, Command, Stdio},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use tokio::net::TcpStream;
use visto::config::Config;
use visto_client::{AddAgent, Client};
use visto_core::authority::{Agent, Caller, Person};
use visto_gate::{CredentialKind, Gate};
use xtask::postgres::{Postgres, free_port};

use crate::receiver::Receiver;

const REST: Duration = Duration::from_secs(10);

/// The server under test. `cargo xtask bench` names the release build.
pub fn server_program() -> Command {
    Command::new(std::env::var_os("VISTO_BIN").unwrap_or("visto".into()))
}

/// The figure with this label in the system's status of the process.
pub fn mebibytes(process: &Child, label: &str) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{}/status", process.id()))?;
    let figure = status.split_whitespace().skip_while(|word| *word != label).nth(1).context("no such figure")?;
    Ok(figure.parse::<u64>()? / 1024)
}

pub struct Site {
    pub address: String,
    pub gate: Arc<Gate>,
    pub receiver: Receiver,
    pub agent: Agent,
    pub key: String,
    pub as_agent: Client,
    /// May decide everything.
    pub reviewer: Reviewer,
    server: Option<Child>,
    folder: tempfile::TempDir,
    _postgres: Option<Postgres>,
}

pub struct Reviewer {
    pub person: Person,
    pub token: String,
    pub cookie: String,
    pub client: Client,
}

impl Reviewer {
    pub async fn add(gate: &Arc<Gate>, grant: &str) -> Result<Self> {
        let email = format!("reviewer-{}@example.com", rand::random::<u32>());
        let person = Person::listed(email.clone(), vec![grant.parse().map_err(anyhow::Error::msg)?]);
        let operator = gate.operator();
        operator.add_person(&person).await?;
        let (token, link) = (operator.token_for(&email).await?, operator.link_for(&email).await?);
        let session = gate.sign_in(link.rsplit('/').next().unwrap_or("")).await?.context("the link did not work")?;
        let cookie = format!("visto={}", session.cookie);
        Ok(Self { person, client: Client::new(gate.catalog().public_url(), &token)?, token, cookie })
    }
}

impl Site {
    pub async fn create(on_postgres: bool) -> Result<Self> {
        let (folder, postgres) = (tempfile::tempdir()?, on_postgres.then(Postgres::start).transpose()?);
        let (address, receiver) = (format!("127.0.0.1:{}", free_port()?), Receiver::start().await?);
        let (database, url) = (postgres.as_ref().map_or("sqlite:visto.db".into(), Postgres::url), &receiver.url);
        let action = |via: &str| {
            format!(
                r#"destinations.{via} = {{ type = "http", url = "{url}/{via}" }}
                actions.{via}.permission = "approve"
                actions.{via}.title = "Offer {{{{ name }}}}"
                actions.{via}.fields = {{ name.type = "string", to.type = "email", text.type = "text" }}
                actions.{via}.send.via = "{via}"
                "#
            )
        };
        let for_tenants = action("booking").replace(&format!(r#"url = "{url}/booking""#), "per_tenant = true")
            + "vars.threshold = 20\ntenants.allow_hosts = [\"127.0.0.1\"]\n";
        let server = format!(r#"server = {{ listen = "{address}", database = "{database}" }}"#);
        let file = folder.path().join("visto.toml");
        fs::write(
            &file,
            [server, "limits.requests_per_minute = 0".into(), action("quick"), action("hanging"), for_tenants]
                .join("\n"),
        )?;

        let gate = visto::cli::open_gate(Config::load(&file)?).await?;
        let key = gate.operator().add_agent(AddAgent { name: "bench".into(), ..AddAgent::default() }).await?.key;
        let Some(Caller::Agent(agent)) = gate.identify(&key, &[CredentialKind::Agent]).await? else {
            anyhow::bail!("the key did not work")
        };
        let (as_agent, reviewer) =
            (Client::new(gate.catalog().public_url(), &key)?, Reviewer::add(&gate, "approve").await?);
        Ok(Self { address, gate, receiver, agent, key, as_agent, reviewer, server: None, folder, _postgres: postgres })
    }

    /// Gives the time from the start of the process to its first answer that it is ready.
    pub async fn restart(&mut self) -> Result<Duration> {
        self.stop();
        let (http, started) = (reqwest::Client::new(), Instant::now());
        let mut command = server_program();
        command.arg("serve").current_dir(&self.folder).stdout(Stdio::null()).stderr(Stdio::null());
        self.server = Some(command.spawn()?);
        while TcpStream::connect(&self.address).await.is_err() {
            ensure!(started.elapsed() < Duration::from_secs(60), "the server did not start");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        http.get(format!("{}/readyz", self.gate.catalog().public_url())).send().await?.error_for_status()?;
        Ok(started.elapsed())
    }

    pub fn stop(&mut self) {
        if let Some(mut server) = self.server.take() {
            let _ = server.kill().and_then(|()| server.wait());
        }
    }

    /// Waits until the server has nothing left to do in the background, and gives how long that took.
    pub async fn catch_up(&self) -> Result<Duration> {
        let started = Instant::now();
        loop {
            let busy_for = started.elapsed();
            if self.share_of_a_core().await? < 0.02 {
                return Ok(busy_for);
            }
            ensure!(busy_for < Duration::from_secs(3600), "the server does not come to rest");
        }
    }

    /// The server's memory, and its share of a core, while nothing new is asked of it.
    pub async fn at_rest(&self) -> Result<String> {
        tokio::time::sleep(Duration::from_secs(3)).await;
        let share = self.share_of_a_core().await?;
        Ok(format!("{} MiB, {:.1} % of a core", self.resident_mebibytes()?, 100.0 * share))
    }

    async fn share_of_a_core(&self) -> Result<f64> {
        let before = self.processor_time()?;
        tokio::time::sleep(REST).await;
        Ok((self.processor_time()? - before).div_duration_f64(REST))
    }

    pub fn resident_mebibytes(&self) -> Result<u64> {
        mebibytes(self.server()?, "VmRSS:")
    }

    pub fn peak_mebibytes(&self) -> Result<u64> {
        mebibytes(self.server()?, "VmHWM:")
    }

    pub fn processor_time(&self) -> Result<Duration> {
        // User and system time, in hundredths of a second.
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.server()?.id()))?;
        let ticks: Result<u64, _> = stat.split(' ').skip(13).take(2).map(str::parse::<u64>).sum();
        Ok(Duration::from_millis(ticks? * 10))
    }

    fn server(&self) -> Result<&Child> {
        self.server.as_ref().context("no server")
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        self.stop();
    }
}
