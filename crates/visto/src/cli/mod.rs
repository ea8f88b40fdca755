//! The command line.

mod agents;
mod check;
mod migrate;
mod output;
mod people;
mod requests;
mod serve;
mod starter;

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
    sync::Arc,
};

use anyhow::Result;
use clap::{Parser, Subcommand};
use visto_core::literal::marked;

use self::output::Output;
use crate::{
    config::Config,
    gate::{Gate, Settings},
    installation,
};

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
    /// Run the gate. With no --config and no visto.toml, first write a starter set-up
    Serve {
        /// Listen here, whatever the configuration says
        #[arg(long, value_name = "ADDRESS:PORT")]
        listen: Option<SocketAddr>,
    },
    /// Manage the agents that may propose
    #[command(subcommand)]
    Agents(agents::Command),
    /// Manage the people who decide
    #[command(subcommand)]
    People(people::Command),
    /// Review from a terminal, over the API
    Requests(requests::Arguments),
    /// Validate the set-up, or explain what a proposal would lead to
    Check(check::Arguments),
    /// Move a stopped SQLite installation to PostgreSQL
    Migrate {
        /// The URL of a database that Visto has not used yet
        #[arg(long, value_name = "postgres://…")]
        to: String,
    },
}

pub fn main() -> ExitCode {
    let cli = Cli::parse();
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_target(false).init();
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
        Command::Serve { listen } => serve::run(file, cli.config.is_none() && !file.exists(), listen).await,
        Command::Agents(command) => agents::run(command, Config::load(file)?, output).await,
        Command::People(command) => people::run(command, Config::load(file)?, output).await,
        Command::Requests(arguments) => requests::run(arguments, output).await,
        Command::Check(arguments) => check::run(arguments, Config::load(file)?, output).await,
        Command::Migrate { to } => migrate::run(&to, Config::load(file)?, output).await,
    }
}

async fn open_gate(config: Config) -> Result<Arc<Gate>> {
    let (store, public_url) = (installation::open_store(&config).await?, config.public_url());
    let Config { actions, destinations, requests_per_minute, .. } = config;
    Ok(Gate::new(store, Settings { actions, destinations, public_url, requests_per_minute }, rand::make_rng()))
}
