//! How a server's program is started: confined, and with none of the gate's environment but what any program needs.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use indexmap::IndexMap;
use tempfile::TempDir;

use super::confinement::Confinement;

/// None of these holds a secret. A proxy's address may, so it has to be given in `env`.
const INHERITED: &[&str] = &[
    "PATH",
    "HOME",
    "USER",
    "LOGNAME",
    "LANG",
    "LC_ALL",
    "TZ",
    "TMPDIR",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "TEMP",
    "SYSTEMROOT",
    "PATHEXT",
    "APPDATA",
    "USERPROFILE",
];

pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    /// Where a relative `command` starts.
    pub folder: PathBuf,
    pub working_folder: PathBuf,
    /// Absent only where the operator has said `unconfined`.
    pub confinement: Option<Confinement>,
}

impl Program {
    /// What reviewers are shown. Arguments may hold secrets.
    pub fn origin(&self) -> String {
        format!("command:{}", Path::new(&self.command).file_name().and_then(OsStr::to_str).unwrap_or(""))
    }

    /// Without its environment, so that changing a credential strands no request.
    pub fn identity(&self) -> String {
        serde_json::json!([self.command, self.args]).to_string()
    }

    /// Gives the process, and its folder for temporary files if it needs one of its own.
    pub(super) fn spawn(&self) -> std::io::Result<(tokio::process::Child, Option<TempDir>)> {
        std::fs::create_dir_all(&self.working_folder)?;
        let is_path = self.command.contains(std::path::is_separator);
        let mut server = Command::new(if is_path { self.folder.join(&self.command) } else { (&self.command).into() });
        let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
        server.args(&self.args).current_dir(&self.working_folder).env_clear().envs(inherited).envs(&self.env);
        // Ctrl-C in a terminal is for the gate, which still needs the process for the calls in flight. A launcher leaves
        // the gate's group by itself.
        #[cfg(unix)]
        std::os::unix::process::CommandExt::process_group(&mut server, 0);
        let (command, scratch) = match &self.confinement {
            Some(confinement) => confinement.launcher(&server)?,
            None => (server, None),
        };
        let mut command = tokio::process::Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        Ok((command.spawn()?, scratch))
    }
}
