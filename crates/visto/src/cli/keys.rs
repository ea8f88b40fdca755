//! `visto keys`

use anyhow::Result;
use clap::Subcommand;
use serde_json::json;
use visto_core::{Code, Period};
use visto_gate::admin::ManagementKey;

use super::{
    agents::{parse_name, parse_overlap},
    explained, open_gate,
    output::Output,
};
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Add a management key. Prints the key, which is shown only once
    Add {
        #[arg(value_parser = parse_name)]
        name: String,
    },
    /// List the management keys, and when each was last used
    List,
    /// Replace a management key
    Rotate {
        name: String,
        /// How long the old key keeps working, such as 24h, so that you can deploy without downtime
        #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_overlap)]
        overlap: Period,
    },
    /// Remove a management key. The tenants, people and agents that it added stay
    Remove { name: String },
}

pub async fn run(command: Command, config: Config, output: Output) -> Result<()> {
    let operator = open_gate(config).await?.operator();
    let unknown =
        |name: &str| format!("there is no management key `{name}`. `visto keys list` shows those that there are");
    let print = |name: &str, key: String| output.print(&json!({ "name": name, "key": key }), &key);
    match command {
        Command::Add { name } => {
            let taken =
                format!("there is already a management key `{name}`. For a new one, run: visto keys rotate {name}");
            print(&name, explained(operator.add_management_key(&name).await, Code::KeyConflict, taken)?)
        }
        Command::Rotate { name, overlap } => print(
            &name,
            explained(operator.rotate_management_key(&name, overlap).await, Code::NotFound, unknown(&name))?,
        ),
        Command::Remove { name } => {
            explained(operator.remove_management_key(&name).await, Code::NotFound, unknown(&name))?;
            output.print(&json!({ "name": name }), &format!("Removed {name}."))
        }
        Command::List => {
            let keys = operator.management_keys().await?;
            output.print(&json!({ "items": keys }), &keys.iter().map(line).collect::<String>())
        }
    }
}

fn line(key: &ManagementKey) -> String {
    let used = key.last_used_at.map_or("never".into(), |at| format!("{at:.0}"));
    let overlap = key.overlap_until.map(|until| format!("  the old key works until: {until:.0}")).unwrap_or_default();
    format!("{}  made: {:.0}  last used: {used}{overlap}\n", key.name, key.created_at)
}
