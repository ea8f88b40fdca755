//! The servers and their database, and the ways to hurt them.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread::{JoinHandle, sleep},
    time::Duration,
};

use visto_core::change::LEASE;
use xtask::postgres::{Postgres, free_port};

use crate::{Kind, proxy::Proxy};

const VISTO: &str = env!("CARGO_BIN_EXE_visto");

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "postgres-tests"), expect(dead_code, reason = "one node on SQLite can only be killed"))]
pub enum Fault {
    KillNode,
    /// For longer than a lease.
    FreezeNode,
    CutConnections,
    CrashDatabase,
}

pub struct Cluster {
    nodes: Vec<Node>,
    /// The node that is frozen, and the thread that will thaw it.
    frozen: Option<(usize, JoinHandle<()>)>,
    postgres: Option<Postgres>,
    _folder: tempfile::TempDir,
}

struct Node {
    config: PathBuf,
    port: u16,
    /// Its own way to PostgreSQL.
    proxy: Option<Proxy>,
    process: Option<Child>,
}

impl Cluster {
    pub fn start(kind: Kind, on_postgres: bool, receiver: &str) -> Self {
        let (folder, postgres) = (tempfile::tempdir().unwrap(), on_postgres.then(|| Postgres::start().unwrap()));
        let node = |number: usize| {
            let (port, proxy) = (free_port().unwrap(), postgres.as_ref().map(|postgres| Proxy::start(postgres.port())));
            let database = proxy.as_ref().map_or("sqlite:visto.db".into(), |proxy| {
                format!("postgres://postgres@127.0.0.1:{}/postgres", proxy.port)
            });
            let dedupes = if kind == Kind::Deduplicating { r#"dedupes_for = "24h""# } else { "" };
            let text = format!(
                r#"server = {{ listen = "127.0.0.1:{port}", database = "{database}" }}
                limits = {{ requests_per_minute = 0 }}
                actions.offer = {{ permission = "approve", send = {{ via = "receiver" }} }}
                [destinations.receiver]
                type = "http"
                url = "{receiver}"
                {dedupes}"#
            );
            let config = folder.path().join(format!("node{number}.toml"));
            std::fs::write(&config, text).unwrap();
            Node { config, port, proxy, process: None }
        };
        let mut nodes: Vec<_> = (0..if on_postgres { 3 } else { 1 }).map(node).collect();
        nodes.iter_mut().for_each(Node::start);
        Self { nodes, frozen: None, postgres, _folder: folder }
    }

    pub fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(|node| format!("http://127.0.0.1:{}", node.port)).collect()
    }

    pub fn command(&self, words: &str) -> serde_json::Value {
        let output = Command::new(VISTO)
            .args(words.split(' '))
            .arg("--json")
            .arg("--config")
            .arg(&self.nodes[0].config)
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn kill(&mut self, node: usize) {
        self.nodes[node].kill();
    }

    pub fn revive(&mut self, node: usize) {
        self.nodes[node].start();
    }

    /// Gives the fault that struck: while one node is frozen, another is killed rather than frozen too.
    pub fn strike(&mut self, fault: Fault) -> Fault {
        if self.frozen.as_ref().is_some_and(|(_, thawing)| thawing.is_finished()) {
            self.thaw();
        }
        let awake: Vec<_> = (0..self.nodes.len())
            .filter(|node| self.frozen.as_ref().is_none_or(|(frozen, _)| frozen != node))
            .collect();
        let victim = awake[rand::random_range(0..awake.len())];
        match fault {
            Fault::FreezeNode if self.frozen.is_some() => return self.strike(Fault::KillNode),
            Fault::FreezeNode => {
                let process = self.nodes[victim].process.as_ref().unwrap().id();
                signal("-STOP", process);
                let thaw = move || {
                    sleep(LEASE.to_duration() + Duration::from_secs(2));
                    signal("-CONT", process);
                };
                self.frozen = Some((victim, std::thread::spawn(thaw)));
            }
            Fault::KillNode => {
                self.kill(victim);
                self.revive(victim);
            }
            Fault::CutConnections => self.nodes[victim].proxy.as_ref().unwrap().cut(),
            Fault::CrashDatabase => self.postgres.as_ref().unwrap().crash_and_restart().unwrap(),
        }
        fault
    }

    /// Waits until no node is frozen.
    pub fn thaw(&mut self) {
        if let Some((_, thawing)) = self.frozen.take() {
            thawing.join().unwrap();
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.thaw();
        self.nodes.iter_mut().for_each(Node::kill);
    }
}

impl Node {
    fn start(&mut self) {
        let log = self.config.with_extension("log");
        let mut command = Command::new(VISTO);
        command.args(["serve", "--config"]).arg(&self.config).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let process = self.process.insert(command.spawn().unwrap());
        for _ in 0..6000 {
            assert!(
                process.try_wait().unwrap().is_none(),
                "a node did not start: {}",
                std::fs::read_to_string(&log).unwrap()
            );
            if answers(self.port).is_ok() {
                return;
            }
            sleep(Duration::from_millis(10));
        }
        panic!("a node did not listen");
    }

    /// With SIGKILL. A node must never have ended by itself.
    fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            let ended = process.try_wait().unwrap();
            process.kill().unwrap();
            process.wait().unwrap();
            assert!(ended.is_none() || std::thread::panicking(), "a node ended by itself: {ended:?}");
        }
    }
}

/// A node listens before it has opened its database, and a fault that struck then would end its start.
fn answers(port: u16) -> std::io::Result<()> {
    let mut stream = TcpStream::connect(("127.0.0.1", port))?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    stream.write_all(b"GET /healthz HTTP/1.0\r\n\r\n")?;
    stream.read_exact(&mut [0])
}

fn signal(name: &str, process: u32) {
    assert!(
        Command::new("sh").args(["-c", r#"kill "$0" "$1""#, name, &process.to_string()]).status().unwrap().success()
    );
}
