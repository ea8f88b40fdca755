//! The gate's address and the agent's key. They always come from one place, so no variable can send a stored key elsewhere.

use std::{env, fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub struct Credentials {
    pub url: String,
    pub key: String,
}

impl Credentials {
    pub fn from_environment() -> Result<Option<Self>> {
        let variable = |name| env::var(name).ok().map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
        let Some(key) = variable("VISTO_TOKEN") else { return Ok(None) };
        ensure!(
            !key.starts_with("visto_") || key.starts_with("visto_agent_"),
            "VISTO_TOKEN is not an agent's key, and a coding agent must not be able to approve requests. Unset it"
        );
        let url = variable("VISTO_URL").context("VISTO_TOKEN is set, and VISTO_URL, the gate's address, is not")?;
        Ok(Some(Self { url, key }))
    }

    pub fn from_file(file: &Path) -> Result<Self> {
        let advice = || format!("cannot read the key in {}. Run `visto hook install` again", file.display());
        // The parser's own words could quote the key.
        serde_json::from_slice(&fs::read(file).with_context(advice)?).map_err(|_| anyhow!(advice()))
    }

    pub fn find(key_file: Option<&Path>) -> Result<Self> {
        match Self::from_environment()? {
            Some(found) => Ok(found),
            None => Self::from_file(key_file.context("VISTO_TOKEN, the agent's key, is not set")?),
        }
    }
}
