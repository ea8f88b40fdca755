//! `visto agents`

use anyhow::{Result, bail, ensure};
use clap::{Args, Subcommand};
use serde_json::json;
use visto_client::{AddAgent, Agent, AgentSecrets, ChangeAgent, ConnectedClient};
use visto_connect::mcp;
use visto_core::{Code, Period, Refusal, action::check_identifier, authority::Scope, refusal::Flaw};
use visto_gate::admin::{MAX_OVERLAP, parse_prefix, parse_scope};

use super::{
    explained, open_gate,
    output::{Output, confirm, is_interactive},
};
use crate::config::Config;

#[derive(Subcommand)]
pub enum Command {
    /// Add an agent. Prints its key and webhook secret, which are shown only once
    Add {
        #[arg(value_parser = parse_name)]
        name: String,
        /// An action that it may propose. Can be repeated [default: all]
        #[arg(long = "action", value_name = "ACTION")]
        actions: Vec<String>,
        /// A scope in which it may propose. Can be repeated [default: all]
        #[arg(long = "scope", value_name = "SCOPE", value_parser = parse_scope)]
        scopes: Vec<Scope>,
        /// A URL prefix to which Visto may push its continuations as webhooks. Can be repeated
        #[arg(long = "callback", value_name = "URL", value_parser = parse_prefix)]
        callbacks: Vec<String>,
    },
    /// List the agents
    List,
    /// Change an agent's actions, scopes or callbacks. Each list that you give replaces the current one
    Change {
        name: String,
        #[command(flatten)]
        limits: Limits,
    },
    /// Replace an agent's key and webhook secret
    Rotate {
        name: String,
        /// How long the old key and secret keep working, such as 24h, so that you can deploy without downtime
        #[arg(long, value_name = "TIME", default_value = "0s", value_parser = parse_overlap)]
        overlap: Period,
        /// Pause the agent first. After a leak, this holds its requests even if they are already approved
        #[arg(long)]
        pause: bool,
    },
    /// List the MCP clients that administrators have allowed to act as an agent
    Clients,
    /// Revoke an MCP client's access
    Disconnect {
        /// The client's id, from `visto agents clients`
        id: String,
    },
    /// Remove an agent, and withdraw its open requests
    Remove {
        name: String,
        /// Do not ask for confirmation. Outside a terminal, the command never asks
        #[arg(long)]
        yes: bool,
    },
}

#[derive(Args)]
#[group(required = true, multiple = true)]
pub struct Limits {
    /// An action that it may propose. Can be repeated
    #[arg(long = "action", value_name = "ACTION")]
    actions: Vec<String>,
    /// Let it propose every action
    #[arg(long, conflicts_with = "actions")]
    all_actions: bool,
    /// A scope in which it may propose. Can be repeated
    #[arg(long = "scope", value_name = "SCOPE")]
    scopes: Vec<String>,
    /// Let it propose in every scope
    #[arg(long, conflicts_with = "scopes")]
    all_scopes: bool,
    /// A URL prefix to which Visto may push its continuations as webhooks. Can be repeated
    #[arg(long = "callback", value_name = "URL", value_parser = parse_prefix)]
    callbacks: Vec<String>,
    /// Remove all of its callback URLs, so that Visto pushes nothing to it
    #[arg(long, conflicts_with = "callbacks")]
    no_callbacks: bool,
}

impl From<Limits> for ChangeAgent {
    fn from(limits: Limits) -> Self {
        let given = |list: Vec<String>, is_cleared: bool| (is_cleared || !list.is_empty()).then_some(list);
        Self {
            actions: given(limits.actions, limits.all_actions),
            scopes: given(limits.scopes, limits.all_scopes),
            callbacks: given(limits.callbacks, limits.no_callbacks),
        }
    }
}

/// Names a bad item by its option and its text, where the API gives its place in a list.
fn in_options(refusal: Refusal, change: &ChangeAgent) -> Refusal {
    let name = |flaw: &Flaw| {
        let (field, index) = flaw.item()?;
        let (option, list) = if field == "actions" { ("action", &change.actions) } else { ("scope", &change.scopes) };
        Some(format!("--{option} `{}` {}", list.as_ref()?.get(index)?, flaw.problem))
    };
    let named: Vec<_> = refusal.flaws.iter().filter_map(name).collect();
    if named.is_empty() { refusal } else { Refusal { detail: named.join("; "), ..refusal } }
}

pub fn parse_name(name: &str) -> Result<String, String> {
    check_identifier(name).map(|()| name.into())
}

pub fn parse_overlap(text: &str) -> Result<Period, &'static str> {
    text.parse()
        .ok()
        .filter(|overlap| *overlap <= MAX_OVERLAP)
        .ok_or("must be a time of up to 30 days, such as 15m or 24h")
}

fn is_configured(config: &Config, action: &str) -> bool {
    let mut libraries = config.upstreams.iter().flat_map(mcp::Upstream::libraries);
    config.actions.contains_key(action)
        || mcp::exposing(&config.upstreams, action).is_some()
        || libraries.any(|library| library.name() == action)
}

pub async fn run(command: Command, config: Config, output: Output) -> Result<()> {
    // With a scope, it may be a tenant's own action.
    if let Command::Add { actions, scopes, .. } = &command
        && scopes.is_empty()
        && let Some(unknown) = actions.iter().find(|action| !is_configured(&config, action))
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
        Command::Change { name, limits } => {
            let change = ChangeAgent::from(limits);
            let changed = operator.change_agent(&name, change.clone()).await;
            let agent =
                explained(changed.map_err(|refusal| in_options(refusal, &change)), Code::NotFound, unknown(&name))?;
            output.print(&agent, &line(&agent))
        }
        Command::Rotate { name, overlap, pause } => {
            if pause {
                explained(operator.pause_agent(&name).await, Code::NotFound, unknown(&name))?;
            }
            print_secrets(
                &explained(operator.rotate_agent(&name, overlap).await, Code::NotFound, unknown(&name))?,
                output,
            )?;
            if pause {
                eprintln!("\nThe agent is paused. To see what is held: visto resume --agent {name} --dry-run");
            } else if overlap == Period::ZERO && !output.json {
                eprintln!("\nIf the old key has leaked, hold what is already approved: visto pause --agent {name}");
            }
            Ok(())
        }
        Command::Remove { name, yes } => {
            if !yes && is_interactive() {
                ensure!(operator.agents().await?.iter().any(|agent| agent.name == name), unknown(&name));
                let open = operator.open_requests().await?.remove(&name).unwrap_or(0);
                let effect = format!("Its key stops working. Open requests that will be withdrawn: {open}.");
                ensure!(confirm(&effect, &format!("Remove {name}?"))?, "nothing was removed");
            }
            let withdrawn = explained(operator.remove_agent(&name).await, Code::NotFound, unknown(&name))?;
            output.print(
                &json!({ "name": name, "withdrawn": withdrawn }),
                &format!("Removed {name}. Open requests withdrawn: {withdrawn}."),
            )
        }
        Command::Clients => {
            let clients = operator.clients().await?;
            output.print(&json!({ "items": clients }), &clients.iter().map(client_line).collect::<String>())
        }
        Command::Disconnect { id } => {
            let unknown = format!("there is no client `{id}`. `visto agents clients` shows those that there are");
            explained(operator.disconnect_client(&id).await, Code::NotFound, unknown)?;
            output.print(&json!({ "id": id }), &format!("Disconnected {id}."))
        }
        Command::List => {
            let agents = operator.agents().await?;
            output.print(&json!({ "items": agents }), &agents.iter().map(line).collect::<String>())
        }
    }
}

fn line(Agent { name, actions, scopes, callbacks, suspended }: &Agent) -> String {
    let or_all = |names: &[String]| if names.is_empty() { "all".into() } else { names.join(", ") };
    let callbacks: String = callbacks.iter().map(|prefix| format!("  callback: {prefix}")).collect();
    let suspended = if *suspended { " (suspended)" } else { "" };
    format!("{name}{suspended}  actions: {}  scopes: {}{callbacks}\n", or_all(actions), or_all(scopes))
}

fn client_line(ConnectedClient { id, agent, name, origin, allowed_by, allowed_at, .. }: &ConnectedClient) -> String {
    format!("{id}  agent: {agent}  at: {origin}  allowed by {allowed_by} at {allowed_at}  name: {name}\n")
}

fn print_secrets(secrets: &AgentSecrets, output: Output) -> Result<()> {
    let AgentSecrets { key, webhook_secret, .. } = secrets;
    let text =
        format!("key:            {key}\nwebhook_secret: {webhook_secret}\n\nKeep them now: they are not shown again.");
    output.print(secrets, &text)
}
