//! Checks that every dependency is used, and has a licence that `deny.toml` allows.

use anyhow::Result;

use crate::{command, run, tools};

pub fn check() -> Result<()> {
    tools::install_from_conda(&["cargo-deny", "cargo-machete"])?;
    // Under Cargo, it takes its first argument for its own name.
    run(&mut command("cargo-machete machete bench crates fuzz xtask"))?;
    run(&mut command("cargo-deny --locked --workspace check licenses bans"))
}
