//! `visto agents`

use anyhow::{Result, bail};
use clap::Subcommand;
use serde_json::json;
use visto_client::{AddAgent, Agent, AgentSecrets};
use visto_connect::mcp;
use visto_core::{Code, Period, action::check_identifier, authority::Scope};
use visto_gate::admin::{MAX_OVERLAP, parse_prefix};

use super::{explained, open_gate, output::Output};
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Add an agent, and print its key and webhook secret, once
    Add {
        #[arg(value_parser = parse_name)]
        name: String,
        /// An action that it may propose [default: all]
        #[arg(long = "action", value_name = "ACTION")]
        actions: Vec<String>,
        /// A scope within which it may propose [default: all]
        #[arg(long = "scope", value_name = "SCOPE")]
        scopes: Vec<Scope>,
        /// A URL prefix under which its continuations may be pushed
        #[arg(long = "callback", value_name = "URL", value_parser = parse_prefix)]
        callbacks: Vec<String>,
    },
    /// List the agents
    List,
    /// Replace an agent's key and webhook secret
    Rotate {
        name: String,
        /// For how long the old ones go on working, such as 24h, so that you can deploy the new ones with no gap
        #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_overlap)]
        overlap: Period,
    },
    /// Remove an agent, and withdraw whatever it has open
    Remove { name: String },
}

fn parse_name(name: &str) -> Result<String, String> {
    check_identifier(name).map(|()| name.into())
}

fn parse_overlap(text: &str) -> Result<Period, &'static str> {
    text.parse()
        .ok()
        .filter(|overlap| *overlap <= MAX_OVERLAP)
        .ok_or("must be a time of up to 30 days, such as 15m or 24h")
}

pub async fn run(command: Command, config: Config, output: Output) -> Result<()> {
    if let Command::Add { actions, .. } = &command
        && let Some(unknown) = actions
            .iter()
            .find(|action| !config.actions.contains_key(*action) && mcp::exposing(&config.upstreams, action).is_none())
    {
        bail!("there is no action `{unknown}` in the configuration. Define it first, or correct the name");
    }
    let operator = open_gate(config).await?.operator();
    let unknown = |name: &str| format!("there is no agent `{name}`. `visto agents list` shows those that there are");
    match command {
        Command::Add { name, actions, scopes, callbacks } => {
            let taken = format!("there is already an agent `{name}`. For a new key, run: visto agents rotate {name}");
            let scopes = scopes.iter().map(|scope| scope.as_str().into()).collect();
            let agent = AddAgent { name, actions: Some(actions), scopes: Some(scopes), callbacks: Some(callbacks) };
            print_secrets(&explained(operator.add_agent(agent).await, Code::KeyConflict, taken)?, output)
        }
        Command::Rotate { name, overlap } => print_secrets(
            &explained(operator.rotate_agent(&name, overlap).await, Code::NotFound, unknown(&name))?,
            output,
        ),
        Command::Remove { name } => {
            let withdrawn = explained(operator.remove_agent(&name).await, Code::NotFound, unknown(&name))?;
            output.print(
                &json!({ "name": name, "withdrawn": withdrawn }),
                &format!("Removed {name}. Open requests withdrawn: {withdrawn}."),
            )
        }
        Command::List => {
            let agents = operator.agents().await?;
            let or_all = |names: &[String]| if names.is_empty() { "all".into() } else { names.join(", ") };
            let line = |Agent { name, actions, scopes, callbacks }: &Agent| {
                let callbacks: String = callbacks.iter().map(|prefix| format!("  callback: {prefix}")).collect();
                format!("{name}  actions: {}  scopes: {}{callbacks}\n", or_all(actions), or_all(scopes))
            };
            output.print(&json!({ "items": agents }), &agents.iter().map(line).collect::<String>())
        }
    }
}

fn print_secrets(secrets: &AgentSecrets, output: Output) -> Result<()> {
    let AgentSecrets { key, webhook_secret, .. } = secrets;
    let text =
        format!("key:            {key}\nwebhook_secret: {webhook_secret}\n\nKeep them now: they are not shown again.");
    output.print(secrets, &text)
}
