//! The flags of a hook.

use std::path::PathBuf;

use clap::{Args, value_parser};

const DAY: u64 = 86_400;

/// What `install` hands on to the hook.
#[derive(Args)]
pub struct Asking {
    /// The action to propose
    #[arg(long, default_value = "tool_call")]
    pub action: String,
    /// How long to wait for a decision before the model is told to try again
    #[arg(long, value_name = "SECONDS", default_value_t = 300, value_parser = value_parser!(u64).range(..=DAY))]
    pub wait: u64,
    /// The scope of the requests that it makes
    #[arg(long)]
    pub scope: Option<String>,
    /// The person on whose behalf it asks
    #[arg(long, value_name = "EMAIL")]
    pub requested_by: Option<String>,
}

#[derive(Args)]
#[command(
    after_help = "The call comes on standard input. VISTO_URL has the gate's address, and VISTO_TOKEN an agent's key."
)]
pub struct Options {
    #[command(flatten)]
    pub asking: Asking,
    /// The hook's timeout in the coding agent's settings. Waiting stops 10 seconds earlier [default: the agent's own]
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(10..=2 * DAY))]
    pub timeout: Option<u64>,
    /// The file in which `visto hook install` stored the gate's address and the key. Used if VISTO_TOKEN is not set
    #[arg(long, value_name = "FILE")]
    pub key_file: Option<PathBuf>,
}
