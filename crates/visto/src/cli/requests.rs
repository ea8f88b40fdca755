//! `visto requests`: review from a terminal, over the API.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use visto_channels::card::Card;
use visto_client::{Client, Decide, DecisionEffect, ListRequests, Request, Resolve, StandFor, Verdict};
use visto_core::{
    Period,
    delivery::Resolution,
    request::State,
    revision::{Revision, quoted_title},
};

use super::output::{Output, add_row, confirm, describe, one_line};

#[derive(Args)]
#[command(after_help = "VISTO_TOKEN holds your token, from `visto people token EMAIL`.")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The gate's address
    #[arg(long, env = "VISTO_URL", global = true, default_value = "http://127.0.0.1:7420")]
    url: String,
}

#[derive(Args)]
struct Decision {
    id: String,
    /// The digest of the revision that you have read, from `visto requests show`
    #[arg(long)]
    digest: Option<String>,
    /// A comment to record with the decision
    #[arg(long)]
    comment: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// List the requests that you may see, newest first
    List {
        /// Only requests in this state, such as pending
        #[arg(long)]
        state: Option<State>,
        /// Only requests for this action
        #[arg(long)]
        action: Option<String>,
        /// The name of the agent that proposed them
        #[arg(long)]
        agent: Option<String>,
        /// Only requests in this scope or below it
        #[arg(long)]
        scope: Option<String>,
        /// The most requests to list
        #[arg(long)]
        limit: Option<u32>,
        /// Get the next page, with the cursor that the previous page printed
        #[arg(long)]
        cursor: Option<String>,
    },
    /// Show a request in full
    Show { id: String },
    /// Approve a request. Without --digest, show it and ask first
    Approve {
        #[command(flatten)]
        decision: Decision,
        /// Also approve similar requests for this long, such as 1h
        #[arg(long, value_name = "TIME")]
        standing: Option<Period>,
    },
    /// Reject a request
    Reject(Decision),
    /// Ask the agent to change a request. Say what should change with --comment
    RequestChanges(Decision),
    /// Record whether an `unknown` request arrived, or have it sent again
    Resolve {
        id: String,
        /// sent, not_sent or retry. A retry needs as many people as an approval does
        resolution: Resolution,
        /// The number of attempts so far, from `visto requests show`
        #[arg(long)]
        attempt: u32,
        /// A comment to record with the decision
        #[arg(long)]
        comment: Option<String>,
    },
}

pub fn connect(url: &str) -> Result<Client> {
    // Not a flag, which would show in the list of processes.
    let token =
        std::env::var("VISTO_TOKEN").context("set VISTO_TOKEN to your token, from `visto people token EMAIL`")?;
    Ok(Client::new(url, &token)?)
}

pub async fn run(arguments: Arguments, output: Output) -> Result<()> {
    let client = connect(&arguments.url)?;
    let request = match arguments.command {
        Command::List { state, action, agent, scope, limit, cursor } => {
            let query = ListRequests {
                state: state.map(|state| state.as_str().into()),
                action,
                agent,
                scope,
                limit,
                cursor,
                ..Default::default()
            };
            let page = client.list(&query).await?;
            let more = page.next_cursor.iter().map(|cursor| format!("For more, add --cursor {cursor}"));
            return output.print(&page, &page.items.iter().map(line).chain(more).collect::<String>());
        }
        Command::Show { id } => {
            let request = client.get(&id).await?;
            return output.print(&request, &show(&client, &request).await?);
        }
        Command::Approve { decision, standing } => decide(&client, Verdict::Approve, decision, standing).await?,
        Command::Reject(decision) => decide(&client, Verdict::Reject, decision, None).await?,
        Command::RequestChanges(decision) => decide(&client, Verdict::RequestChanges, decision, None).await?,
        Command::Resolve { id, resolution, attempt, comment } => {
            let resolve = Resolve { resolution: resolution.as_str().into(), attempt, comment };
            let request = client.resolve(&id, &resolve).await?;
            let mut text = line(&request);
            add_retry(&mut text, &request);
            return output.print(&request, &text);
        }
    };
    output.print(&request, &line(&request))
}

async fn decide(
    client: &Client,
    verdict: Verdict,
    Decision { id, digest, comment }: Decision,
    standing: Option<Period>,
) -> Result<Request> {
    let digest = match digest {
        Some(digest) => digest,
        None => {
            let request = client.get(&id).await?;
            if verdict == Verdict::Approve {
                ensure!(!request.passkey, "it needs a passkey, so approve it in the inbox: {}", request.url);
                let question = match standing {
                    Some(period) => format!(
                        "Approve this revision, and for {period} the similar requests described under `Standing`?"
                    ),
                    None => "Approve this revision?".into(),
                };
                let is_approved = confirm(&show(client, &request).await?, &question)?;
                ensure!(is_approved, "not approved. To approve without being asked, give --digest");
            }
            request.digest
        }
    };
    let standing = standing.map(|period| StandFor { seconds: period.to_duration().as_secs_f64(), max: None });
    let (decided, effect) =
        client.decide_with_effect(&id, &Decide { comment, standing, ..Decide::new(verdict, &digest) }).await?;
    ensure!(
        effect != DecisionEffect::RepeatOnOlderRevision,
        "that was decided before, and the request has a newer revision. Read it with: visto requests show {id}"
    );
    Ok(decided)
}

/// Drawn from the sealed bytes, after checking that they are what the digest names.
async fn show(client: &Client, request: &Request) -> Result<String> {
    let mut text = if let Some(at) = request.erased_at {
        format!("{}\n\nIts content was erased at {at}.\n\n", request.title)
    } else {
        let sealed = client.revision(&request.id, request.revision).await?.sealed;
        let revision = Revision::open(sealed.into(), &request.digest)
            .context("the revision does not match its digest, or is of a newer Visto")?;
        describe(&Card::new(revision.sealed())) + "\n"
    };
    request.warning.iter().for_each(|warning| add_row(&mut text, "Warning", warning));
    add_row(
        &mut text,
        "State",
        &format!("{}, with {} of {} approvals", request.state, request.approvals.given, request.approvals.needed),
    );
    for step in &request.steps {
        let turn = if request.step == Some(step.step) { ", and it is their turn" } else { "" };
        let words = format!("{} of {} ({}){turn}", step.given, step.needed, step.permissions.join(", "));
        add_row(&mut text, &format!("Step {}", step.step), &words);
    }
    if let Some(pause) = &request.held {
        add_row(
            &mut text,
            "Held",
            &format!("by {} since {}. {}", pause.by, pause.at, pause.reason.as_deref().unwrap_or("")),
        );
    }
    for decision in &request.decisions {
        let by = decision.person.as_ref().or(decision.rule.as_ref()).map_or("", String::as_str);
        let giver = decision.on_behalf_of.as_ref().map(|giver| format!(" for {giver}")).unwrap_or_default();
        let standing = decision.standing.as_ref().map(|id| format!(" (standing approval {id})")).unwrap_or_default();
        let comment = decision.comment.as_ref().map(|comment| format!(": {comment}")).unwrap_or_default();
        add_row(
            &mut text,
            "Decision",
            &format!("{} of revision {} by {by}{giver}{standing}{comment}", decision.verdict, decision.revision),
        );
    }
    if request.delivery.attempts > 0 {
        add_row(
            &mut text,
            "Attempts",
            &format!("{} {}", request.delivery.attempts, request.delivery.error.as_deref().unwrap_or("")),
        );
    }
    if let Some(found) = &request.delivery.confirmation {
        let parts = [found.status.map(|status| status.to_string()), found.error.clone(), found.response.clone()];
        let said = parts.into_iter().flatten().collect::<Vec<_>>().join(" ");
        add_row(&mut text, "Confirm", &format!("{}, at check {}: {said}", found.finding, found.checks));
    }
    add_retry(&mut text, request);
    add_row(&mut text, &format!("Revision {}", request.revision), &request.digest);
    Ok(text)
}

fn add_retry(text: &mut String, request: &Request) {
    if let Some(retry) = request.delivery.retry.as_ref().filter(|retry| retry.needed > 1) {
        add_row(text, "Retry", &format!("{} of {} people have asked to send it again", retry.given, retry.needed));
    }
}

fn line(request: &Request) -> String {
    let erased = if request.erased_at.is_some() { " (erased)" } else { "" };
    let quoted = request.title_by_agent.then(|| quoted_title(&request.action, &request.title));
    let held = if request.held.is_some() { " (held)" } else { "" };
    format!(
        "{}  {:<17}  {}{erased}{held}\n",
        request.id,
        request.state,
        one_line(quoted.as_ref().unwrap_or(&request.title))
    )
}
