//! `visto tenants`

use std::{
    io::IsTerminal,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use serde_json::json;
use visto_client::{TenantSettings, TenantSummary};
use visto_core::{Code, Json, json::to_bytes};
use visto_gate::admin::Operator;

use super::{
    explained, open_gate,
    output::{Output, confirm},
    read_text,
};
use crate::config::Config;

const PAGE: usize = 1000;

#[derive(Subcommand)]
pub enum Command {
    /// List the tenants
    List,
    /// Print a tenant's settings as JSON, with its secrets hidden
    #[command(visible_alias = "show")]
    Get { scope: String },
    /// Add a tenant, or replace all of its settings. To keep a secret, leave it hidden as `get` printed it
    Put {
        scope: String,
        /// A JSON file with the settings, or - for the standard input
        file: PathBuf,
    },
    /// Delete a tenant, withdraw its open requests, and destroy its secrets
    #[command(visible_alias = "remove")]
    Delete {
        scope: String,
        /// Do not ask for confirmation. Outside a terminal, the command never asks
        #[arg(long)]
        yes: bool,
    },
}

pub async fn run(command: Command, config: Config, output: Output) -> Result<()> {
    let operator = open_gate(config).await?.operator();
    let unknown =
        |scope: &str| format!("there is no tenant `{scope}`. `visto tenants list` shows those that there are");
    match command {
        Command::List => {
            let tenants = all(&operator).await?;
            let line =
                |tenant: &TenantSummary| format!("{}  {}\n", tenant.scope, tenant.label.as_deref().unwrap_or(""));
            output.print(&json!({ "items": tenants }), &tenants.iter().map(line).collect::<String>())
        }
        Command::Get { scope } => {
            let tenant = explained(operator.tenant(&scope).await, Code::NotFound, unknown(&scope))?;
            Output { json: true }.print(&Json::parse(&to_bytes(&tenant))?, "")
        }
        Command::Put { scope, file } => {
            let (tenant, is_new) = operator.put_tenant(&scope, read_settings(&file)?).await?;
            output.print(&tenant, &format!("{} {scope}.", if is_new { "Added" } else { "Saved" }))
        }
        Command::Delete { scope, yes } => {
            if !yes && std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
                let effect = "Its open requests will be withdrawn, and its secrets destroyed.";
                ensure!(confirm(effect, &format!("Delete {scope}?"))?, "nothing was deleted");
            }
            let withdrawn = explained(operator.delete_tenant(&scope).await, Code::NotFound, unknown(&scope))?;
            let text = format!("Deleted {scope}. Open requests withdrawn: {withdrawn}.");
            output.print(&json!({ "scope": scope, "withdrawn": withdrawn }), &text)
        }
    }
}

fn read_settings(file: &Path) -> Result<TenantSettings> {
    let text = if file == Path::new("-") { std::io::read_to_string(std::io::stdin())? } else { read_text(file)? };
    // The core's reader refuses a key that stands twice, and takes a BOM.
    let read = || anyhow::Ok(serde_json::from_slice(&to_bytes(&Json::parse(text.as_bytes())?))?);
    read().with_context(|| format!("cannot use {}", file.display()))
}

async fn all(operator: &Operator) -> Result<Vec<TenantSummary>> {
    let (mut tenants, mut cursor) = (Vec::new(), None::<String>);
    loop {
        let page = operator.tenants(cursor.as_deref(), PAGE).await?;
        tenants.extend(page.items);
        cursor = page.next_cursor;
        if cursor.is_none() {
            return Ok(tenants);
        }
    }
}

/// What of the tenants' settings this configuration would put out of force.
pub async fn warnings(operator: &Operator) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    for TenantSummary { scope, .. } in all(operator).await? {
        let found = match operator.tenant(&scope).await {
            Err(refusal) if refusal.code == Code::Corrupt => vec!["Its record was altered.".into()],
            Err(refusal) if refusal.code == Code::NotFound => Vec::new(),
            tenant => tenant?.warnings,
        };
        warnings.extend(found.iter().map(|warning| format!("The tenant {scope}: {warning}")));
    }
    Ok(warnings)
}
