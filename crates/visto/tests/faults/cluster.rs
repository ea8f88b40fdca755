//! The servers and their database, and the ways to hurt them.

use std::{
    fs::File,
    io::{Read, Write},
    net::TcpStream,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread::{JoinHandle, sleep},
    time::Duration,
};

use serde_json::Value;
use xtask::{
    output,
    postgres::{Postgres, free_port},
    search_path,
};

use crate::proxy::Proxy;

const VISTO: &str = env!("CARGO_BIN_EXE_visto");
/// Short, so that a freeze need not be long to outlast it.
const LEASE: Duration = Duration::from_secs(2);
const SQLITE_FILE: &str = "visto.db";
const BACKUP: &str = "backup";
/// A rotation that is run again reads every row again, so a large one would never end between two crashes.
const CRASHES_IN_ROTATION: usize = 2;
const ROTATION_RUNS: usize = 120;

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
    rotation: Option<JoinHandle<()>>,
    crashes_in_rotation: usize,
    /// For commands, which reach PostgreSQL directly.
    config: PathBuf,
    postgres: Option<Postgres>,
    folder: tempfile::TempDir,
}

struct Node {
    config: PathBuf,
    port: u16,
    /// Its own way to PostgreSQL.
    proxy: Option<Proxy>,
    process: Option<Child>,
}

impl Cluster {
    /// `shared` is all of the configuration but `[server]`.
    pub fn start(on_postgres: bool, shared: &str) -> Self {
        let (folder, postgres) = (tempfile::tempdir().unwrap(), on_postgres.then(|| Postgres::start().unwrap()));
        postgres.iter().for_each(vacuum_often);
        let configure = |name: &str, port: u16, database: Option<u16>| {
            let database = database.map_or(format!("sqlite:{SQLITE_FILE}"), |port| {
                format!("postgres://postgres@127.0.0.1:{port}/postgres")
            });
            let lease = LEASE.as_secs();
            let server = format!("{{ listen = '127.0.0.1:{port}', database = '{database}', lease = '{lease}s' }}");
            let file = folder.path().join(name);
            std::fs::write(&file, format!("server = {server}\n{shared}")).unwrap();
            file
        };
        let node = |number: usize| {
            let (port, proxy) = (free_port().unwrap(), postgres.as_ref().map(|postgres| Proxy::start(postgres.port())));
            let config = configure(&format!("node{number}.toml"), port, proxy.as_ref().map(|proxy| proxy.port));
            Node { config, port, proxy, process: None }
        };
        let mut nodes: Vec<_> = (0..if on_postgres { 3 } else { 1 }).map(node).collect();
        let config = configure("commands.toml", nodes[0].port, postgres.as_ref().map(Postgres::port));
        nodes.iter_mut().for_each(Node::start);
        Self { nodes, frozen: None, rotation: None, crashes_in_rotation: 0, config, postgres, folder }
    }

    pub fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(|node| format!("http://127.0.0.1:{}", node.port)).collect()
    }

    pub fn command(&self, words: &str) -> Value {
        self.try_command(words).unwrap()
    }

    pub fn try_command(&self, words: &str) -> Result<Value, String> {
        command(&self.config, words)
    }

    pub fn back_up(&self) {
        match &self.postgres {
            Some(postgres) => {
                let dump = ["--format=custom", "--compress=0", "--schema=visto", "--file", BACKUP, &postgres.url()];
                output(self.tool("pg_dump").args(dump)).unwrap();
            }
            None => drop(self.command(&format!("backup {BACKUP}"))),
        }
    }

    /// As the manual says, with every node stopped. It starts them again.
    pub fn restore(&mut self) {
        let backup = self.folder.path().join(BACKUP);
        match &self.postgres {
            Some(postgres) => {
                let restore = ["--clean", "--if-exists", "--jobs=2", "--dbname", &postgres.url(), BACKUP];
                output(self.tool("pg_restore").args(restore)).unwrap();
            }
            None => drop(std::fs::copy(&backup, self.folder.path().join(SQLITE_FILE)).unwrap()),
        }
        std::fs::remove_file(backup).unwrap();
        self.nodes.iter_mut().for_each(Node::start);
    }

    fn tool(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("PATH", search_path()).current_dir(self.folder.path());
        command
    }

    /// It goes on among the faults, and is run again whenever one interrupts it.
    pub fn begin_rotation(&mut self) {
        let config = self.config.clone();
        self.rotation = Some(std::thread::spawn(move || {
            for _ in 0..ROTATION_RUNS {
                match command(&config, "key rotate") {
                    Ok(rotated) => {
                        println!("The key is rotated, and {} rows were moved.", rotated["moved"]);
                        return assert_eq!(rotated["altered"], 0, "the rotation took honest rows for altered ones");
                    }
                    Err(_) if !config.exists() => return,
                    Err(error) => println!("The rotation stopped: {}", error.lines().last().unwrap_or_default()),
                }
                sleep(Duration::from_secs(1));
            }
            panic!("the rotation never ended");
        }));
    }

    pub fn is_rotating(&self) -> bool {
        self.rotation.as_ref().is_some_and(|rotation| !rotation.is_finished())
    }

    pub fn finish_rotation(&mut self) {
        self.rotation.take().unwrap().join().unwrap();
    }

    pub fn kill_all(&mut self) {
        self.thaw();
        self.nodes.iter_mut().for_each(Node::kill);
    }

    pub fn kill(&mut self, node: usize) {
        self.nodes[node].kill();
    }

    pub fn revive(&mut self, node: usize) {
        self.nodes[node].start();
    }

    /// Gives the fault that struck. A node is killed in place of a second freeze, or of one crash too many in a rotation.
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
                    sleep(LEASE + Duration::from_secs(1));
                    signal("-CONT", process);
                };
                self.frozen = Some((victim, std::thread::spawn(thaw)));
            }
            Fault::KillNode => {
                self.kill(victim);
                self.revive(victim);
            }
            Fault::CutConnections => self.nodes[victim].proxy.as_ref().unwrap().cut(),
            Fault::CrashDatabase if self.is_rotating() && self.crashes_in_rotation == CRASHES_IN_ROTATION => {
                return self.strike(Fault::KillNode);
            }
            Fault::CrashDatabase => {
                self.crashes_in_rotation += usize::from(self.is_rotating());
                self.postgres.as_ref().unwrap().crash_and_restart().unwrap();
            }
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
        self.kill_all();
    }
}

impl Node {
    fn start(&mut self) {
        let log = self.config.with_extension("log");
        let mut command = Command::new(VISTO);
        command.args(["serve", "--config"]).arg(&self.config).stdout(Stdio::null()).stderr(File::create(&log).unwrap());
        let process = self.process.insert(command.spawn().unwrap());
        for _ in 0..30_000 {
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

/// Each crash starts autovacuum's minute again, so a long run would never be vacuumed, and would get ever slower.
fn vacuum_often(postgres: &Postgres) {
    let commands = ["-c", "ALTER SYSTEM SET autovacuum_naptime = '3s'", "-c", "SELECT pg_reload_conf()"];
    output(Command::new("psql").env("PATH", search_path()).arg("-X").args(commands).arg(postgres.url())).unwrap();
}

/// Gives what it printed, as JSON if it succeeded.
fn command(config: &Path, words: &str) -> Result<Value, String> {
    let mut command = Command::new(VISTO);
    command.args(words.split(' ')).arg("--json").arg("--config").arg(config).current_dir(config.parent().unwrap());
    let output = command.output().map_err(|error| error.to_string())?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into());
    }
    Ok(serde_json::from_slice(&output.stdout).unwrap())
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
