//! The command line.

mod agents;
mod audit;
mod backup;
mod channels;
mod check;
mod check_facts;
mod cover;
mod doctor;
mod draft;
mod erase;
mod hook;
mod key;
mod keys;
mod mcp;
mod migrate;
mod output;
mod pause;
mod people;
mod rehearse;
mod replay;
mod requests;
mod serve;
mod servers;
mod starter;
mod tenants;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser, Subcommand};
use visto_core::{Code, Refusal, id::RequestId, literal::marked};
use visto_gate::Gate;
use visto_store::Store;

use self::output::Output;
use crate::{config::Config, installation, log, server::Server};

const DEFAULT_CONFIG: &str = "visto.toml";

/// A self-hosted approval gate: an agent proposes, a person decides, and the exact approved version goes out once.
#[derive(Parser)]
#[command(name = "visto", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// The configuration file [default: visto.toml]
    #[arg(long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server. If there is no --config and no visto.toml, write a starter set-up first
    Serve {
        /// Listen on this address instead of the one in the configuration
        #[arg(long, value_name = "ADDRESS:PORT")]
        listen: Option<SocketAddr>,
        #[command(flatten)]
        log: log::Options,
    },
    /// Manage the agents that propose actions
    #[command(subcommand)]
    Agents(agents::Command),
    /// Manage the people who approve requests, and their permissions
    #[command(subcommand)]
    People(people::Command),
    /// Manage tenants: scopes that have their own settings
    #[command(subcommand)]
    Tenants(tenants::Command),
    /// Create a secret for a webhook channel, and manage its linked chat accounts
    #[command(subcommand)]
    Channels(channels::Command),
    /// Stop requests from going out, even approved ones. Agents can still propose, and people can still decide
    Pause(pause::PauseArguments),
    /// Review what a pause is holding, and end it. Give the same options as you gave to `visto pause`
    Resume(pause::ResumeArguments),
    /// List the active pauses
    Pauses,
    /// Manage the API keys that your back end uses to manage tenants, people and agents
    #[command(subcommand)]
    Keys(keys::Command),
    /// Replace the installation's secret key
    #[command(subcommand)]
    Key(key::Command),
    /// List, read and decide requests, through the API of a running server
    Requests(requests::Arguments),
    /// Manage stand-ins, who decide in your place, through the API of a running server
    Delegations(cover::Arguments<cover::Delegations>),
    /// List and revoke standing approvals, which cover later requests, through the API of a running server
    Standing(cover::Arguments<cover::Standing>),
    /// Validate the configuration, show what a proposal would do, or replay the rules over past requests
    Check(check::Arguments),
    /// Check a running installation, and say how to fix each problem. Sends no action
    Doctor(doctor::Arguments),
    /// Test an action on a temporary database, with a local receiver instead of its real destination
    Rehearse(rehearse::Arguments),
    /// Verify and export the history, and create and verify receipts and checkpoints
    #[command(subcommand)]
    Audit(audit::Command),
    /// Remove the content of closed requests, and keep the record of who decided what and when
    Erase(erase::Arguments),
    /// Rewrite the SQLite file to free disk space. Other writes wait until it has finished
    Compact,
    /// Back up the SQLite database, even while the server runs. To restore, stop the server and copy the file back
    Backup { file: PathBuf },
    /// Tell Visto that its database was restored, so that nothing is sent twice. Run it before starting the server
    MarkRestored,
    /// Connect a stdio MCP client to the gate. Set VISTO_TOKEN to the agent's key
    Mcp(mcp::Arguments),
    /// Have a coding agent ask the gate before it calls a tool
    #[command(subcommand)]
    Hook(hook::Command),
    /// Sign the gate in to MCP servers that use OAuth
    #[command(subcommand)]
    Servers(servers::Command),
    /// Move a stopped SQLite installation to PostgreSQL
    Migrate {
        /// The URL of a database that Visto has not used yet
        #[arg(long, value_name = "postgres://…")]
        to: String,
    },
    /// Print the completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    let cli = Cli::try_parse().unwrap_or_else(|error| hook::refuse_arguments(&error));
    if let Command::Hook(command) = &cli.command {
        command.answer_if_called();
    }
    log::start(match cli.command {
        Command::Serve { log, .. } => log,
        // These report by themselves what goes wrong in their trials.
        Command::Rehearse(_) | Command::Doctor(_) => {
            log::Options { log_level: log::Level::Error, ..Default::default() }
        }
        _ => log::Options { log_level: log::Level::Warn, ..Default::default() },
    });
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let result = runtime.and_then(|runtime| {
        let result = runtime.block_on(run(cli));
        runtime.shutdown_background();
        result
    });
    result.map_or_else(
        |error| {
            eprintln!("error: {}", marked(&format!("{error:#}")));
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

async fn run(cli: Cli) -> Result<()> {
    let (file, output) = (cli.config.as_deref().unwrap_or(Path::new(DEFAULT_CONFIG)), Output { json: cli.json });
    match cli.command {
        Command::Serve { listen, .. } => serve::run(file, cli.config.is_none() && !file.exists(), listen).await,
        Command::Agents(command) => agents::run(command, Config::load(file)?, output).await,
        Command::People(command) => people::run(command, Config::load(file)?, output).await,
        Command::Tenants(command) => tenants::run(command, Config::load(file)?, output).await,
        Command::Channels(command) => channels::run(command, file, output).await,
        Command::Pause(arguments) => pause::pause(arguments, Config::load(file)?, output).await,
        Command::Resume(arguments) => pause::resume(arguments, Config::load(file)?, output).await,
        Command::Pauses => pause::list(Config::load(file)?, output).await,
        Command::Keys(command) => keys::run(command, Config::load(file)?, output).await,
        Command::Key(command) => key::run(command, Config::load(file)?, output).await,
        Command::Requests(arguments) => requests::run(arguments, output).await,
        Command::Delegations(arguments) => cover::delegations(arguments, output).await,
        Command::Standing(arguments) => cover::standing(arguments, output).await,
        Command::Check(arguments) => check::run(arguments, Config::load(file)?, output).await,
        Command::Doctor(arguments) => doctor::run(arguments, Config::load(file)?, output).await,
        Command::Rehearse(arguments) => rehearse::run(arguments, file, output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "visto", &mut script);
            Output { json: false }.print(&(), &String::from_utf8_lossy(&script))
        }
        Command::Audit(command) => audit::run(command, file, output).await,
        Command::Erase(arguments) => erase::run(arguments, Config::load(file)?, output).await,
        Command::Compact => erase::compact(Config::load(file)?, output).await,
        Command::Backup { file: target } => backup::back_up(&target, Config::load(file)?, output).await,
        Command::MarkRestored => backup::mark_restored(Config::load(file)?, output).await,
        Command::Mcp(arguments) => mcp::run(arguments).await,
        Command::Hook(command) => {
            hook::run(command, (cli.config.is_some() || file.exists()).then_some(file), output).await
        }
        Command::Servers(command) => servers::run(command, Config::load(file)?, output).await,
        Command::Migrate { to } => migrate::run(&to, Config::load(file)?, output).await,
    }
}

pub async fn open_gate(config: Config) -> Result<Arc<Gate>> {
    gate_on(installation::open_store(&config).await?, config).await
}

async fn gate_on(store: Store, config: Config) -> Result<Arc<Gate>> {
    let gate = idle_gate(store, config);
    take_up(&gate).await.map(|()| gate)
}

/// It starts no work of its own.
fn idle_gate(store: Store, config: Config) -> Arc<Gate> {
    Server::new(store, config).gate().clone()
}

/// Nothing is done with a restored database before its open requests have been put in doubt.
async fn take_up(gate: &Gate) -> Result<()> {
    gate.take_up().await.map(drop).context("cannot prepare the database for use")
}

/// Says what to do on the command line about a refusal with this code.
fn explained<T>(result: Result<T, Refusal>, code: Code, advice: String) -> Result<T> {
    result.map_err(|refusal| if refusal.code == code { anyhow::Error::msg(advice) } else { refusal.into() })
}

fn parse_request_id(text: &str) -> Result<RequestId, &'static str> {
    RequestId::parse(text.trim()).ok_or("must be a request's id: req_ and 32 hex digits")
}

fn read_text(file: &Path) -> Result<String> {
    let text =
        std::fs::read_to_string(file).with_context(|| format!("cannot read {} as UTF-8 text", file.display()))?;
    Ok(text.trim_start_matches('\u{feff}').into())
}
