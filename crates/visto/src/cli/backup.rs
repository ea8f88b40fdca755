//! `visto backup` and `visto mark-restored`

use std::{fs::File, path::Path};

use anyhow::{Context, Result, ensure};
use serde_json::json;
use visto_store::{Store, file};

use super::{idle_gate, output::Output};
use crate::{
    config::Config,
    installation::{
        open_existing, {self},
    },
};

pub async fn back_up(target: &Path, config: Config, output: Output) -> Result<()> {
    let store = open_existing(&config).await?;
    let database = store.driver().file().context(
        "this is for SQLite. Back PostgreSQL up with pg_dump, keep the secret key too, \
         and after a restore run `visto mark-restored` before any server starts",
    )?;
    ensure!(!target.exists(), "{} exists, and a backup replaces nothing. Choose a new name", target.display());
    let bytes = write(&store, database, target).await.with_context(|| format!("cannot write {}", target.display()))?;
    let text = format!(
        "Wrote {}, of {bytes} bytes. It is of no use without the secret key {}: keep a copy of that too, in another place.",
        target.display(),
        config.secret_key_file.display()
    );
    output.print(&json!({ "file": target.to_string_lossy(), "bytes": bytes }), &text)
}

/// The file appears whole, marked and on disk, or not at all.
async fn write(store: &Store, database: &Path, target: &Path) -> Result<u64> {
    let target = std::path::absolute(target)?;
    let folder = target.parent().context("it is not a file's name")?;
    let draft = tempfile::NamedTempFile::new_in(folder)?;
    file::back_up(database, draft.path(), store.now().await?)?;
    let copy = draft.persist_noclobber(&target)?;
    copy.sync_all()?;
    if cfg!(unix) {
        File::open(folder)?.sync_all()?;
    }
    Ok(copy.metadata()?.len())
}

pub async fn mark_restored(config: Config, output: Output) -> Result<()> {
    let _lock = installation::lock(&config.database)?;
    let restored = idle_gate(open_existing(&config).await?, config).mark_restored().await?;
    let text = format!(
        "Requests that are `unknown` until a person resolves them: {}. Waiting requests that carry a warning: {}.",
        restored.unknown, restored.waiting
    );
    output.print(&restored, &text)
}
