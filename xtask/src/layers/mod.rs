//! Checks that arrows point one way, between crates and between the modules of a crate.

mod circles;
mod dependencies;
mod modules;
mod paths;
#[cfg(test)]
mod tests;

use std::{fs, path::Path};

use anyhow::{Result, ensure};

use self::modules::Crate;

/// Reports all that is wrong at once.
pub fn check(workspace: &Path) -> Result<()> {
    let mut faults = dependencies::forbidden(workspace)?;
    let mut folders: Vec<_> = fs::read_dir(workspace.join("crates"))?.flatten().map(|entry| entry.path()).collect();
    folders.sort();
    for root in folders.iter().flat_map(|folder| [folder.join("src/lib.rs"), folder.join("src/main.rs")]) {
        if root.exists() {
            faults.extend(circles::find(&Crate::read(&root)?, workspace));
        }
    }
    ensure!(faults.is_empty(), "the layers are broken:\n\n{}", faults.join("\n\n"));
    Ok(())
}
