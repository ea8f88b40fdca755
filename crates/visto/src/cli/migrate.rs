//! `visto migrate`

use std::io::IsTerminal;

use anyhow::{Result, bail, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;
use visto_store::{Progress, Store, driver::IfEarlier, move_installation};

use super::{gate_on, output::Output};
use crate::{
    config::{Config, Database},
    installation::{self, open_driver, with_key},
};

pub async fn run(to: &str, config: Config, output: Output) -> Result<()> {
    let Database::Sqlite(file) = &config.database else {
        bail!("`database` must still name the SQLite file that is to be moved")
    };
    ensure!(file.exists(), "there is no database at {}, so there is nothing to move", file.display());
    let Ok(target @ Database::Postgres(_)) = Database::parse(to, &config.folder) else {
        bail!("--to must be a postgres:// URL")
    };
    let key_file = config.secret_key_file.clone();
    let _lock = installation::lock(&config.database)?;
    // The lock shows that no earlier version is running on the file.
    let source = open_driver(&config.database, &config, IfEarlier::Upgrade).await?;
    let target = open_driver(&target, &config, IfEarlier::Refuse).await?;
    // A restored file must be noticed where it lies, since its marks stay behind.
    if Store::has_key(&*source).await? && !Store::is_closed(&*source).await? {
        gate_on(with_key(source.clone(), &config).await?, config).await?;
    }

    let bar =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("{msg:22} {wide_bar} {percent}% {eta}")?);
    let report = |Progress { table, is_checking, done, total }| {
        let step = format!("{} {table}", if is_checking { "Checking" } else { "Copying" });
        // A log gets a line for each step in place of the bar.
        if bar.message() != step && !std::io::stderr().is_terminal() {
            eprintln!("{step} ({}%)", done * 100 / total.max(1));
        }
        bar.set_length(total);
        bar.set_position(done);
        bar.set_message(step);
    };
    let rows = move_installation(&*source, &*target, report).await?;
    bar.finish_and_clear();
    let text = format!(
        "Moved {rows} rows and checked the copy. The SQLite file is closed for good, so that nothing is sent twice.\n\
         Now set `database` to the new URL, keep {}, and start the server.",
        key_file.display()
    );
    output.print(&json!({ "rows": rows }), &text)
}
