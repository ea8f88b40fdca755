//! Checks that every dependency is used, and has a licence that `deny.toml` allows.

use anyhow::Result;

use crate::{command, run, tools};

pub fn check() -> Result<()> {
    tools::install_from_conda(&["cargo-deny", "cargo-machete"])?;
    run(&mut command("cargo-machete crates fuzz xtask"))?;
    run(&mut command("cargo-deny --locked --workspace check licenses bans"))
}
