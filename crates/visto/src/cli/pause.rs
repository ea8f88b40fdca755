//! `visto pause`, `visto resume` and `visto pauses`

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;
use visto_client::{AddPause, HeldRequest, PausePreview, Resume};
use visto_core::{
    Refusal,
    pause::{Cover, Pause},
    request::Via,
};
use visto_gate::{
    admin::{Operator, read_cover},
    view,
};

use super::{
    gate_on,
    output::{Output, confirm, is_interactive, one_line},
};
use crate::{config::Config, installation::open_existing};

/// Several together cover only what fits all of them.
#[derive(Args)]
#[group(required = true, multiple = true)]
struct Selection {
    /// This agent's requests and calls
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// The requests for this action, or the calls to this tool
    #[arg(long, value_name = "NAME")]
    action: Option<String>,
    /// Everything that goes to this destination or tool server
    #[arg(long, value_name = "NAME")]
    destination: Option<String>,
    /// Everything in this scope or below it
    #[arg(long)]
    scope: Option<String>,
    /// Everything
    #[arg(long, conflicts_with_all = ["agent", "action", "destination", "scope"])]
    all: bool,
}

#[derive(Args)]
pub struct PauseArguments {
    #[command(flatten)]
    selection: Selection,
    /// The reason for the pause, which reviewers and agents can see
    #[arg(long)]
    reason: Option<String>,
}

#[derive(Args)]
pub struct ResumeArguments {
    #[command(flatten)]
    selection: Selection,
    /// Only show what would go out
    #[arg(long, conflicts_with_all = ["reject", "reject_all"])]
    dry_run: bool,
    /// Reject this request before resuming. Can be repeated
    #[arg(long, value_name = "ID")]
    reject: Vec<String>,
    /// Reject every request that would go out, before resuming
    #[arg(long, conflicts_with = "reject")]
    reject_all: bool,
    /// The comment to record with each rejection
    #[arg(long)]
    comment: Option<String>,
    /// Do not ask for confirmation. Outside a terminal, the command never asks
    #[arg(long)]
    yes: bool,
}

impl Selection {
    fn with(self, reason: Option<String>) -> AddPause {
        let Self { agent, action, destination, scope, all } = self;
        AddPause { agent, action, destination, scope, all: Some(all), reason }
    }
}

/// A mistaken path must not make a new database, pause that, and say that all is still.
async fn operator(config: Config) -> Result<Operator> {
    Ok(gate_on(open_existing(&config).await?, config).await?.operator())
}

fn in_options(refusal: Refusal) -> anyhow::Error {
    let flaws: Vec<_> = refusal.flaws.iter().map(|flaw| format!("--{} {}", flaw.field, flaw.problem)).collect();
    if flaws.is_empty() { refusal.into() } else { anyhow::Error::msg(flaws.join("; ")) }
}

/// The options that name it.
fn options(cover: &Cover) -> String {
    let quoted = |name: &str| match name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c)) {
        true => name.to_owned(),
        false => format!("'{}'", name.replace('\'', r"'\''")),
    };
    let parts: Vec<_> = cover.parts().iter().map(|(kind, name)| format!("--{kind} {}", quoted(name))).collect();
    if parts.is_empty() { "--all".into() } else { parts.join(" ") }
}

fn line(pause: &Pause) -> String {
    format!(
        "{}  since {}  by {}  {}\n",
        options(&pause.cover),
        pause.at,
        pause.by,
        pause.reason.as_deref().unwrap_or("")
    )
}

fn in_force(lead: &str, pauses: &[Pause]) -> String {
    if pauses.is_empty() {
        "Nothing is paused.".into()
    } else {
        format!("{lead}{}", pauses.iter().map(line).collect::<String>())
    }
}

pub async fn list(config: Config, output: Output) -> Result<()> {
    let pauses = operator(config).await?.pauses().await?;
    output.print(&json!({ "items": pauses.iter().map(view::pause).collect::<Vec<_>>() }), &in_force("", &pauses))
}

pub async fn pause(PauseArguments { selection, reason }: PauseArguments, config: Config, output: Output) -> Result<()> {
    let asked = selection.with(reason);
    let options = options(&read_cover(&asked).map_err(in_options)?);
    let (pause, is_new) = operator(config).await?.pause(asked).await.map_err(in_options)?;
    let mut text =
        if is_new { "Paused.\n".into() } else { format!("Already paused, by {} at {}.\n", pause.by, pause.at) };
    text.extend(pause.warning.iter().map(|warning| format!("Warning: {warning}\n")));
    if let Some(count) = pause.under_way.filter(|count| *count > 0) {
        text += &format!("Attempts and claims that had begun before, and may still arrive: {count}.\n");
    }
    output.print(&pause, &format!("{text}To see what is held: visto resume {options} --dry-run"))
}

pub async fn resume(arguments: ResumeArguments, config: Config, output: Output) -> Result<()> {
    let ResumeArguments { selection, dry_run, reject, reject_all, comment, yes } = arguments;
    let (cover, operator) = (read_cover(&selection.with(None)).map_err(in_options)?, operator(config).await?);
    let pauses = operator.pauses().await?;
    // The operator's own comes before a tenant's of the same.
    let Some(id) = pauses
        .iter()
        .filter(|pause| pause.cover == cover)
        .min_by_key(|pause| pause.by_tenant)
        .map(|pause| pause.id.as_str())
    else {
        bail!("no pause was made with exactly {}. {}", options(&cover), in_force("These are in force:\n", &pauses));
    };
    let preview = operator.preview_resume(id).await?;
    if dry_run {
        return output.print(&preview, &describe(&preview));
    }
    let mut seen = None;
    if !yes && is_interactive() {
        let question = match reject.len() {
            _ if reject_all => "Reject them all, and resume?".into(),
            0 => "Let them go, and resume?".into(),
            count => format!("Reject {count}, let the rest go, and resume?"),
        };
        ensure!(
            confirm(&describe(&preview), &question)?,
            "it stays paused. To reject first, add --reject ID or --reject-all"
        );
        seen = Some(preview.seen);
    }
    let asked = Resume { reject: Some(reject), reject_all: Some(reject_all), comment, seen };
    let resumed = operator.resume(id, asked, Via::CommandLine).await.map_err(in_options).context("it stays paused")?;
    let mut others = in_force("These pauses are still in force:\n", &operator.pauses().await?);
    if preview.still_held > 0 {
        others += &format!("Still approved, and held by those: {}. They go out when those end.", preview.still_held);
    }
    output.print(
        &resumed,
        &format!("Resumed. Requests let go: {}. Rejected: {}.\n{others}", resumed.released, resumed.rejected),
    )
}

fn describe(preview: &PausePreview) -> String {
    let row = |held: &HeldRequest| {
        let doubt = if held.in_doubt { " (an earlier attempt may have arrived)" } else { "" };
        let (title, approvers) = (held.title.as_deref().unwrap_or(""), held.approved_by.join(", "));
        format!(
            "{}  {}  {}  approved by {}{doubt}  {}\n",
            held.id,
            held.agent,
            held.action,
            one_line(&approvers),
            one_line(title)
        )
    };
    let mut text = format!("Approved requests that would go out: {}.\n", preview.count);
    text.extend(preview.requests.iter().map(row));
    if preview.requests.len() < preview.count as usize {
        text += &format!("Those are the oldest {}.\n", preview.requests.len());
    }
    if preview.still_held > 0 {
        text += &format!("Held by another pause as well, and so staying: {}.\n", preview.still_held);
    }
    text
}
