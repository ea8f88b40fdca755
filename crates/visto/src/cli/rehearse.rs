//! `visto rehearse`

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use serde_json::json;
use visto_channels::card::Card;
use visto_core::{Json, authority::Scope, revision::Message};

use super::{
    output::{Output, add_row, confirm, describe, one_line},
    read_text,
};
use crate::{
    given_facts::read_values,
    rehearsal::{
        Reading, Script, {self},
    },
    signals::stop_signal,
};

#[derive(Args)]
pub struct Arguments {
    action: String,
    /// A JSON file with the content. For a `file` field, give a path relative to this file
    #[arg(long, value_name = "FILE")]
    content: PathBuf,
    /// For an action that uses the HTTP proxy: the method and path, such as "POST /v1/charges/ch_1/capture"
    #[arg(long)]
    call: Option<String>,
    /// A JSON file with the facts to use, instead of looking them up
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// The scope that the agent would give
    #[arg(long)]
    scope: Option<Scope>,
    /// Afterwards, really send it twice with one idempotency key, to see if the destination deduplicates. Asks first
    #[arg(long)]
    live: bool,
    /// Do not ask for confirmation before sending
    #[arg(long, requires = "live")]
    yes: bool,
}

pub async fn run(
    Arguments { action, content, call, facts, scope, live, yes }: Arguments,
    config: &Path,
    output: Output,
) -> Result<()> {
    let mut script = Script {
        config: config.into(),
        action,
        content: Json::parse(read_text(&content)?.as_bytes())
            .with_context(|| format!("cannot use {}", content.display()))?,
        folder: content.parent().unwrap_or(Path::new("")).into(),
        call,
        scope,
        tenant: None,
        facts: facts.as_deref().map(read_values).transpose()?,
    };
    script.read_path()?;
    script.find_tenant().await?;
    ensure!(
        !live || !script.lacks_tenant()?,
        "--live needs the --scope of a tenant, since this action sends to the tenant's own destination"
    );
    if let Some(source) = script.lacking_source()?.filter(|_| script.facts.is_none()) {
        bail!(
            "the facts come from each tenant's own `{source}`. Give the --scope of a tenant, or the facts with --facts"
        );
    }
    let reading = rehearsal::read_through(&script).await?;
    let sealed = reading.revision.sealed();
    // The sources have been read once, and the trials go by what they said.
    script.facts = Some(sealed.fact_values());
    let origin = sealed.destination.as_ref().map(|pin| pin.origin.as_str()).filter(|origin| *origin != "mailbox");
    ensure!(!live || origin.is_some(), "--live needs a real destination, and the gate sends this action to none");
    let calls_a_tool = matches!(sealed.message, Some(Message::Mcp(_)));
    ensure!(!live || !calls_a_tool, "--live tries `dedupes_for`, which an MCP destination does not take");

    ensure!(
        !live || sealed.proxied_call().is_none(),
        "--live does not work for an action of the proxy, since it cannot know the bytes that an SDK would send"
    );

    let mut text = describe(&Card::new(sealed));
    if sealed.destination.is_none() {
        text += "\nThe agent's own code carries this out. The trials play an agent that claims first.\n";
    }
    text += &skipping(&reading);
    if live && !yes {
        let question =
            format!("After the trials, really send this TWICE to {}? It may take effect twice.", origin.unwrap_or(""));
        ensure!(confirm(&text, &question)?, "nothing was sent. To go ahead without being asked, add --yes");
    }

    let trials = unless_stopped(rehearsal::try_all(&script, &reading)).await?;
    text.push('\n');
    for trial in &trials {
        text += &format!("{}  {}: {}.\n", mark(trial.passed), trial.claim, one_line(trial.seen.trim_end_matches('.')));
    }
    let have_passed = trials.iter().all(|trial| trial.passed);
    let live = if live && have_passed { Some(unless_stopped(rehearsal::send_twice(&script)).await??) } else { None };
    if let Some(live) = &live {
        text += &format!("{}  Live: {}\n", mark(live.passed), live.explanation);
        let checks = ["Asked before", "Asked after"].into_iter().zip(live.checks.iter().map(|check| &check.answer));
        for (label, answer) in ["First answer", "Second answer"].into_iter().zip(&live.answers).chain(checks) {
            let parts = [answer.status.map(|status| status.to_string()), answer.error.clone(), answer.response.clone()];
            add_row(&mut text, label, &parts.into_iter().flatten().collect::<Vec<_>>().join(" "));
        }
    }
    let passed = have_passed && live.as_ref().is_none_or(|live| live.passed);
    let data = json!({
        "passed": passed, "message": reading.request.message, "approved_by_rule": reading.approved_by(),
        "approving_rules": reading.approving_rules, "trials": trials, "live": live,
    });
    output.print(&data, &text)?;
    ensure!(passed, "the rehearsal failed");
    Ok(())
}

fn mark(passed: bool) -> &'static str {
    if passed { "PASS" } else { "FAIL" }
}

/// Says where a rule would skip the person.
fn skipping(reading: &Reading) -> String {
    let say = |rule: &String| match reading.approved_by() {
        Some(fired) if fired == rule => format!(
            "Warning: the rule `{rule}` approves this content, so no person would be asked. The trials of people run without it.\n"
        ),
        _ => format!("Note: for other content, the rule `{rule}` can approve with no person asked.\n"),
    };
    let lines: String = reading.approving_rules.iter().map(say).collect();
    format!("\n{}", if lines.is_empty() { "No rule approves: a person is always asked.\n" } else { &lines })
}

/// Ctrl-C drops the work, and with it the scratch databases.
async fn unless_stopped<T>(work: impl Future<Output = T>) -> Result<T> {
    tokio::select! {
        done = work => Ok(done),
        () = stop_signal()? => bail!("the rehearsal was stopped"),
    }
}
