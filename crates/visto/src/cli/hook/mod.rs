//! `visto hook`: puts a coding agent's tool calls to the gate.

mod ask;
mod credentials;
mod guard;
mod host;
mod install;
mod options;
mod settings;

use std::path::Path;

use anyhow::{Result, bail};
use clap::Subcommand;

use self::{host::Host, options::Options};
use super::output::Output;

/// The action `tool_call`, with rules that let reading through.
pub const POLICY: &str = include_str!("../../../assets/tool_call.toml");

#[derive(Subcommand)]
pub enum Command {
    /// Answer Claude Code's PreToolUse hook
    ClaudeCode(Options),
    /// Answer Codex's PreToolUse hook
    Codex(Options),
    /// Answer Gemini CLI's BeforeTool hook
    Gemini(Options),
    /// Answer Cursor's hooks
    Cursor(Options),
    /// Add the hook to a coding agent's settings, and give it a key
    Install(install::Arguments),
    /// Remove the hook from a coding agent's settings
    Uninstall(install::Place),
    /// Print a starter policy for coding agents, to add to visto.toml
    Policy,
}

impl Command {
    /// Does not return if this is a host's call, which needs neither the log nor the program's pool of threads.
    pub fn answer_if_called(&self) {
        match self {
            Self::ClaudeCode(options) => guard::answer(Host::ClaudeCode, options),
            Self::Codex(options) => guard::answer(Host::Codex, options),
            Self::Gemini(options) => guard::answer(Host::Gemini, options),
            Self::Cursor(options) => guard::answer(Host::Cursor, options),
            Self::Install(_) | Self::Uninstall(_) | Self::Policy => {}
        }
    }
}

/// Ends the program over its arguments. If they name a host's hook, that host gets a denial.
pub fn refuse_arguments(error: &clap::Error) -> ! {
    let mut words = std::env::args_os().skip_while(|word| word != "hook").skip(1);
    match words.next().and_then(|word| word.to_str()?.parse().ok()) {
        Some(host) if error.use_stderr() => {
            let said = error.to_string();
            guard::fail(host, said.lines().next().unwrap_or("").trim_start_matches("error: "))
        }
        _ => error.exit(),
    }
}

/// `config` is the configuration file, if one was named or is at hand.
pub async fn run(command: Command, config: Option<&Path>, output: Output) -> Result<()> {
    match command {
        Command::Install(arguments) => install::install(arguments, config, output).await,
        Command::Uninstall(place) => install::uninstall(&place, output),
        Command::Policy => Output { json: false }.print(&(), POLICY),
        _ => bail!("the hook gave no answer"),
    }
}
