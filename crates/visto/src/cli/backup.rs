//! `visto backup` and `visto mark-restored`

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use visto_store::{driver::IfEarlier, file::Backup};

use super::{draft::Draft, idle_gate, output::Output};
use crate::{
    config::{Config, Database},
    installation::{self, is_earlier, open_existing, open_used, with_key},
};

pub async fn back_up(target: &Path, config: Config, output: Output) -> Result<()> {
    let Database::Sqlite(database) = &config.database else {
        bail!("this is for SQLite. Back PostgreSQL up with pg_dump, and keep the secret key too")
    };
    let _store = match open_existing(&config).await {
        // It is copied as it is, so that its own version can go back to the copy.
        Err(error) if is_earlier(&error) => None,
        opened => Some(opened?),
    };
    ensure!(!target.exists(), "{} exists, and a backup never overwrites a file. Choose a new name", target.display());
    let bytes = write(database, target).with_context(|| format!("cannot write {}", target.display()))?;
    let text = format!(
        "Wrote {}, of {bytes} bytes. It is of no use without the secret key {}: keep a copy of that too, in another place.",
        target.display(),
        config.secret_key_file.display()
    );
    output.print(&json!({ "file": target.to_string_lossy(), "bytes": bytes }), &text)
}

/// The file appears whole, marked and on disk, or not at all.
fn write(database: &Path, target: &Path) -> Result<u64> {
    let mut draft = Draft::beside(target)?;
    let backup = Backup::open(draft.path())?;
    draft.drop_name()?;
    backup.fill(draft.file(), database)?;
    Ok(draft.publish()?)
}

pub async fn mark_restored(config: Config, output: Output) -> Result<()> {
    let _lock = installation::lock(&config.database)?;
    // It comes before the server's start, also for a backup that an earlier version made.
    let store = with_key(open_used(&config, IfEarlier::Upgrade).await?, &config).await?;
    let restored = idle_gate(store, config).mark_restored().await?;
    let text = format!(
        "Requests that are `unknown` until a person resolves them: {}. Waiting requests that carry a warning: {}.",
        restored.unknown, restored.waiting
    );
    output.print(&restored, &text)
}
