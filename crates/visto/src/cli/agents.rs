//! `visto agents`

use anyhow::{Context, Result, anyhow, bail};
use clap::Subcommand;
use serde_json::json;
use visto_core::{
    Period,
    action::check_identifier,
    authority::{Agent, Scope},
};

use super::{open_gate, output::Output};
use crate::{
    admin::{COMMAND_LINE, Deed, MAX_OVERLAP, parse_prefix, reach, recording, remove_agent, rotate_agent},
    config::Config,
    gate::Gate,
    identity, mcp,
};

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
        && let Some(unknown) = actions.iter().find(|action| {
            !config.actions.contains_key(*action) && mcp::exposing(&config.destinations, action).is_none()
        })
    {
        bail!("there is no action `{unknown}` in the configuration. Define it first, or correct the name");
    }
    let gate = open_gate(config).await?;
    match command {
        Command::Add { name, actions, scopes, callbacks } => {
            let store = recording(&gate, COMMAND_LINE, Deed::AgentAdded, &name, reach(&actions, &scopes, &callbacks));
            let added =
                identity::new_agent(&store, name.clone(), actions, scopes, callbacks).await.map_err(
                    |error| match error {
                        visto_store::Error::Conflict(_) => anyhow!(
                            "there is already an agent `{name}`. For a new key, run: visto agents rotate {name}"
                        ),
                        error => error.into(),
                    },
                );
            print_secrets(&gate, added?, output)
        }
        Command::Rotate { name, overlap } => {
            print_secrets(&gate, rotate_agent(&gate, COMMAND_LINE, find(&gate, &name).await?, overlap).await?, output)
        }
        Command::Remove { name } => {
            let withdrawn = remove_agent(&gate, COMMAND_LINE, &find(&gate, &name).await?).await?;
            output.print(
                &json!({ "name": name, "withdrawn": withdrawn }),
                &format!("Removed {name}. Open requests withdrawn: {withdrawn}."),
            )
        }
        Command::List => {
            let agents = gate.store.agents().await?;
            let data = |agent: &Agent| json!({ "name": agent.name, "actions": agent.actions, "scopes": agent.scopes, "callbacks": agent.callbacks });
            let or_all = |names: Vec<&str>| if names.is_empty() { "all".into() } else { names.join(", ") };
            let line = |agent: &Agent| {
                let actions = or_all(agent.actions.iter().map(String::as_str).collect());
                let scopes = or_all(agent.scopes.iter().map(Scope::as_str).collect());
                let callbacks: String = agent.callbacks.iter().map(|prefix| format!("  callback: {prefix}")).collect();
                format!("{}  actions: {actions}  scopes: {scopes}{callbacks}\n", agent.name)
            };
            output.print(
                &json!({ "items": agents.iter().map(data).collect::<Vec<_>>() }),
                &agents.iter().map(line).collect::<String>(),
            )
        }
    }
}

async fn find(gate: &Gate, name: &str) -> Result<Agent> {
    let found = gate.store.agents().await?.into_iter().find(|agent| agent.name == name);
    found.with_context(|| format!("there is no agent `{name}`. `visto agents list` shows those that there are"))
}

fn print_secrets(gate: &Gate, (agent, key): (Agent, String), output: Output) -> Result<()> {
    let secret = identity::webhook_secret(&agent, gate.store.secret());
    let text = format!("key:            {key}\nwebhook_secret: {secret}\n\nKeep them now: they are not shown again.");
    output.print(&json!({ "name": agent.name, "key": key, "webhook_secret": secret }), &text)
}
