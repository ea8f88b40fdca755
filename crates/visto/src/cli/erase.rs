//! `visto erase` and `visto compact`

use anyhow::{Context, Result, bail, ensure};
use clap::{ArgGroup, Args};
use serde_json::json;
use visto_core::{authority::Scope, id::RequestId};
use visto_gate::Target;
use visto_store::file;

use super::{gate_on, output::Output, parse_request_id};
use crate::{
    config::{Config, Database},
    installation::open_existing,
};

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true)))]
pub struct Arguments {
    /// Erase this request, if it is closed
    #[arg(long, group = "target", value_name = "ID", value_parser = parse_request_id)]
    request: Option<RequestId>,
    /// Erase every closed request whose last revision has exactly this reference
    #[arg(long, group = "target")]
    reference: Option<String>,
    /// Erase every closed request in this scope or below it
    #[arg(long, group = "target")]
    scope: Option<Scope>,
    /// Really erase, which cannot be undone. Without this, the command only counts the matches
    #[arg(long)]
    yes: bool,
}

pub async fn run(
    Arguments { request, reference, scope, yes }: Arguments,
    config: Config,
    output: Output,
) -> Result<()> {
    let target = request.map(Target::Request).or(reference.map(Target::Reference)).or(scope.map(Target::Scope));
    let target = target.context("give --request, --reference or --scope")?;
    let is_sqlite = matches!(config.database, Database::Sqlite(_));
    let operator = gate_on(open_existing(&config).await?, config).await?.operator();
    let erasure = if yes { operator.erase(target).await? } else { operator.count_erasable(target).await? };
    if !yes {
        bail!(
            "nothing was erased. Closed requests that match: {}; open ones, which would stay: {}. \
             Erasing cannot be undone: to do it, add --yes",
            erasure.erased,
            erasure.open
        );
    }
    let notes = [
        (true, format!("Requests erased: {}.", erasure.erased)),
        (erasure.already_erased > 0, format!("Erased before: {}.", erasure.already_erased)),
        (erasure.open > 0, format!("Not erased, because they are still open: {}.", erasure.open)),
        (
            !erasure.compacted && is_sqlite,
            "The database file still contains copies of the erased data. \
             A running server keeps trying to wipe them, or you can erase again."
                .into(),
        ),
    ];
    let text: Vec<_> = notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note).collect();
    output.print(&erasure, &text.join("\n"))?;
    ensure!(
        erasure.altered == 0,
        "not erased, because they were altered: {}. Run: visto audit verify",
        erasure.altered
    );
    Ok(())
}

pub async fn compact(config: Config, output: Output) -> Result<()> {
    let store = open_existing(&config).await?;
    let database =
        store.driver().file().context("this is for SQLite. On PostgreSQL, run VACUUM FULL on Visto's tables")?;
    store.drop_erased_files().await?;
    file::rewrite(database)?;
    file::empty_log(database)?;
    let bytes = database.metadata()?.len();
    output.print(&json!({ "bytes": bytes }), &format!("Wrote {} anew. It has {bytes} bytes.", database.display()))
}
