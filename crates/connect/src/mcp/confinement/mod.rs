//! Keeps a tool server away from all that would let it forge an approval.
//!
//! The gate starts its own binary as a launcher, which confines itself and then becomes the server. A confined thread
//! of the gate would not do: while it lived, the server could reach the gate's memory through it.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(target_os = "linux")]
mod paths;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[cfg(target_os = "linux")]
pub use self::linux::launch_if_asked;

/// What a confined program is kept from. All paths are absolute, and need not exist.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Confinement {
    /// Neither read nor changed, and the same goes for the files beside them whose names start with theirs.
    pub hidden: Vec<PathBuf>,
    /// Read, but not changed.
    pub read_only: Vec<PathBuf>,
    /// The database's Unix sockets.
    pub sockets: Vec<PathBuf>,
    /// The database asks for no password, so its sockets and `ports` must be shut.
    pub is_database_open: bool,
    pub ports: Vec<u16>,
}

#[cfg(not(target_os = "linux"))]
impl Confinement {
    pub fn check(&self) -> Result<(), String> {
        Err("only Linux has Landlock".into())
    }

    pub fn is_closed_to_new_files(&self, _: &std::path::Path) -> bool {
        false
    }

    pub(super) fn launcher(
        &self,
        _: &std::process::Command,
    ) -> std::io::Result<(std::process::Command, Option<tempfile::TempDir>)> {
        Err(std::io::ErrorKind::Unsupported.into())
    }
}

#[cfg(not(target_os = "linux"))]
pub fn launch_if_asked() -> Option<std::process::ExitCode> {
    None
}
