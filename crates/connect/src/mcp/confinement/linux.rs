//! The launcher, and its Landlock rules.

use std::{
    env,
    ffi::OsString,
    io,
    os::unix::process::CommandExt,
    path::{Path, PathBuf},
    process::{Command, ExitCode},
};

use anyhow::{Context, ensure};
use landlock::{
    ABI, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, NetPort, PathBeneath, Ruleset, RulesetAttr,
    RulesetCreatedAttr, RulesetStatus, Scope,
};
use rustix::thread::{CapabilitySet, CapabilitySets};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{
    Confinement,
    paths::{Denied, with_side_files},
};

/// The launcher's one argument, and its one variable.
const LAUNCH: &str = "--launch-tool-server";
const PLAN: &str = "VISTO_LAUNCH";
/// What `npx` and `uvx` make in a home folder on their first run.
const HOME_FOLDERS: [&str; 3] = [".npm", ".cache", ".local"];

/// The server's environment travels in here, so that no `LD_PRELOAD` of its own acts on the launcher.
#[derive(Serialize, Deserialize)]
struct Plan {
    confinement: Confinement,
    program: OsString,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
}

impl Confinement {
    /// Says why this machine cannot confine a program so.
    pub fn check(&self) -> Result<(), String> {
        self.ruleset().map(drop)
    }

    pub fn is_closed_to_new_files(&self, folder: &Path) -> bool {
        self.denied().1.bears_on(folder)
    }

    /// The command that confines itself and then runs `server`, and a folder to keep for as long as that lives.
    pub(in crate::mcp) fn launcher(&self, server: &Command) -> io::Result<(Command, Option<TempDir>)> {
        let mut env: Vec<(OsString, OsString)> =
            server.get_envs().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
        let folder_in =
            |wanted: &str| env.iter().find(|(name, _)| name == wanted).map(|(_, value)| PathBuf::from(value));
        if let Some(home) = folder_in("HOME").filter(|home| self.is_closed_to_new_files(home)) {
            HOME_FOLDERS.iter().for_each(|name| drop(std::fs::create_dir(home.join(name))));
        }
        let shared =
            Some(folder_in("TMPDIR").unwrap_or("/tmp".into())).filter(|shared| self.is_closed_to_new_files(shared));
        let scratch = shared.and_then(|shared| TempDir::with_prefix_in("visto-tool-", shared).ok());
        env.extend(scratch.iter().map(|scratch| ("TMPDIR".into(), scratch.path().into())));

        let args = server.get_args().map(OsString::from).collect();
        let plan = Plan { confinement: self.clone(), program: server.get_program().into(), args, env };
        // It leads to this very binary, even after an upgrade has replaced the file.
        let mut launcher = Command::new("/proc/self/exe");
        launcher.arg(LAUNCH).env_clear().env(PLAN, serde_json::to_string(&plan)?);
        launcher.current_dir(server.get_current_dir().unwrap_or(Path::new(".")));
        Ok((launcher, scratch))
    }

    /// What cannot be read, and what cannot be changed.
    fn denied(&self) -> (Denied, Denied) {
        let (mut unreadable, mut unchangeable) = (Denied::default(), Denied::default());
        // For a gate that runs as root. These also make `/dev` a folder on the way, which leaves its disks out.
        let memory = ["/dev/mem", "/dev/port"].map(PathBuf::from);
        for path in self.hidden.iter().flat_map(|path| with_side_files(path)).chain(memory) {
            unreadable.add(&path);
            unchangeable.add_with_links(&path);
        }
        let kernel = ["/proc", "/sys"].map(PathBuf::from);
        self.read_only.iter().chain(&kernel).for_each(|path| unchangeable.add_with_links(path));
        (unreadable, unchangeable)
    }

    fn ruleset(&self) -> Result<Ruleset, String> {
        const ADVICE: &str = "Give the gate's role a password, which PostgreSQL must then ask for";
        // Before the third version, any file could be truncated.
        let needed = Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
        let mut needed = needed
            .handle_access(AccessFs::from_write(ABI::V3) | AccessFs::ReadFile)
            .map_err(|_| "that needs Landlock from Linux 6.2 or later, which this system lacks or has turned off")?;
        if self.is_database_open {
            needed = needed.handle_access(AccessNet::ConnectTcp).map_err(|_| {
                format!("the database asks for no password, and blocking its port needs Linux 6.7. {ADVICE}")
            })?;
        }
        if self.is_database_open && self.sockets.iter().any(|socket| socket.exists()) {
            needed = needed.handle_access(AccessFs::ResolveUnix).map_err(|_| {
                format!("the database asks for no password, and blocking its socket needs Linux 7.1. {ADVICE}")
            })?;
        }
        let wanted = needed.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::ResolveUnix);
        wanted.and_then(|wanted| wanted.scope(Scope::Signal)).map_err(|error| error.to_string())
    }

    /// Confines this thread and all that it starts. Landlock also keeps it from tracing any process outside, and so
    /// from that process's `environ`, `mem` and `fd` in `/proc`.
    fn enter(&self) -> anyhow::Result<()> {
        let mut ruleset = self.ruleset().map_err(anyhow::Error::msg)?.create()?;
        let ((unreadable, unchangeable), mut unreachable) = (self.denied(), Denied::default());
        self.sockets.iter().for_each(|socket| drop(unreachable.add(socket)));
        let writing = AccessFs::from_write(ABI::V3) & !(AccessFs::MakeBlock | AccessFs::MakeChar);
        let rights: [(_, BitFlags<AccessFs>); 3] = [
            (unreadable, AccessFs::ReadFile.into()),
            (unchangeable, writing),
            (unreachable, AccessFs::ResolveUnix.into()),
        ];
        for (denied, rights) in rights {
            denied.allow_the_rest(|file, is_folder| {
                let rights = if is_folder { rights } else { rights & AccessFs::from_file(ABI::V9) };
                (&mut ruleset).add_rule(PathBeneath::new(file, rights)).map(drop).map_err(io::Error::other)
            })?;
        }
        if self.is_database_open {
            for port in (1..=u16::MAX).filter(|port| !self.ports.contains(port)) {
                (&mut ruleset).add_rule(NetPort::new(port, AccessNet::ConnectTcp))?;
            }
        }
        let status = ruleset.restrict_self()?;
        ensure!(status.ruleset != RulesetStatus::NotEnforced && status.no_new_privs, "Landlock did not take effect");
        shed_capabilities().context("root's capabilities cannot be given up")
    }
}

/// Most of root's reach past Landlock. With `no_new_privs`, no program that is run later gets them back.
fn shed_capabilities() -> rustix::io::Result<()> {
    let harmless = CapabilitySet::CHOWN
        | CapabilitySet::DAC_OVERRIDE
        | CapabilitySet::FOWNER
        | CapabilitySet::SETUID
        | CapabilitySet::SETGID
        | CapabilitySet::NET_BIND_SERVICE;
    let held = rustix::thread::capabilities(None)?;
    let kept = CapabilitySets {
        effective: held.effective & harmless,
        permitted: held.permitted & harmless,
        inheritable: held.inheritable & harmless,
    };
    if kept == held { Ok(()) } else { rustix::thread::set_capabilities(None, kept) }
}

/// To be called first in `main`. In a launcher it returns only if the server was not started.
pub fn launch_if_asked() -> Option<ExitCode> {
    env::args_os().nth(1).filter(|argument| argument == LAUNCH)?;
    let launch = || {
        // Its own group, and no terminal to type into.
        rustix::process::setsid()?;
        let Plan { confinement, program, args, env } = serde_json::from_str(&env::var(PLAN)?)?;
        confinement.enter().context("it cannot be confined")?;
        anyhow::Ok(Command::new(program).args(args).env_clear().envs(env).exec())
    };
    eprintln!("Its command cannot be started: {:#}.", launch().map_or_else(|error| error, anyhow::Error::from));
    Some(ExitCode::from(127))
}
