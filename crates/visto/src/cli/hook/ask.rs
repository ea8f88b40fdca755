//! Proposes a tool call, waits, claims, and puts the outcome in words for a model.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::time::{sleep, timeout};
use visto_client::{
    Claim, ClaimResult, Client, Code, Decision, Error, Join, Outcome, Proposal, Report, Request, State,
};
use visto_core::Json;
use visto_gate::view;

use super::{
    host::{Answer, Call, Host},
    options::Asking,
};

/// In seconds. A proxy before the gate may cut a longer call.
const LONGEST_HOLD: u32 = 25;
/// What the gate may take beyond the time that it was asked to hold a call.
const PATIENCE: Duration = Duration::from_secs(10);
/// The host waits for the report too, although it has its answer.
const REPORT_TIMEOUT: Duration = Duration::from_secs(3);
const PAUSE: Duration = Duration::from_millis(100);

pub struct Inquiry<'a> {
    client: Client,
    host: Host,
    asking: &'a Asking,
    call: Call,
    claim_id: String,
}

impl<'a> Inquiry<'a> {
    pub fn new(client: Client, host: Host, asking: &'a Asking, call: Call) -> Self {
        Self { client, host, asking, call, claim_id: hex::encode(rand::random::<[u8; 16]>()) }
    }

    /// A yes comes with the id of the request that was claimed for it.
    pub async fn decide(&self, until: Instant) -> Result<(Answer, Option<String>)> {
        // The first call is not held, so a gate that is down or hangs costs the agent seconds, and not the whole wait.
        let mut request = self.propose(0).await?;
        loop {
            match request.outcome {
                Some(Outcome::Approved) => {
                    if let Some(answered) = self.claim(&request).await? {
                        return Ok(answered);
                    }
                    sleep(PAUSE).await;
                }
                None if request.state != State::Draft && Instant::now() < until => {}
                _ => return Ok((Answer::Deny(refusal(&request)), None)),
            }
            let left = until.saturating_duration_since(Instant::now()).as_secs_f64().ceil() as u32;
            match self.propose(left.min(LONGEST_HOLD)).await {
                Ok(newer) => request = newer,
                // The request outlives a restart of the gate, and so does the wait.
                Err(error) if may_pass(&error) && Instant::now() < until => sleep(PAUSE).await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Settles the claim. If that fails, it lapses, and the request is `unknown`.
    pub async fn report(&self, id: &str, was_answered: bool) {
        let (result, words) = match was_answered {
            true => (ClaimResult::Sent, format!("The hook told {} to go ahead.", self.host)),
            false => (ClaimResult::Failed, format!("The hook could not answer {}.", self.host)),
        };
        let report =
            Report { claim_id: self.claim_id.clone(), result, response: Some(view::json(&Json::String(words))) };
        let _ = timeout(REPORT_TIMEOUT, self.client.report(id, &report)).await;
    }

    async fn propose(&self, wait: u32) -> Result<Request> {
        let Asking { action, scope, requested_by, .. } = self.asking;
        let proposal = Proposal {
            title: Some(title(&self.call.content)),
            scope: scope.clone(),
            requested_by: requested_by.clone(),
            join: Some(Join { conversation: Some(self.call.conversation.clone()), wait: Some(wait) }),
            ..Proposal::new(action, view::json(&self.call.content))
        };
        let answer = timeout(Duration::from_secs(wait.into()) + PATIENCE, self.client.propose(&proposal)).await;
        Ok(answer.ok().context("the gate gave no answer in time")??)
    }

    /// Nothing, if the request has moved on: an equal call took the approval, or it was paused or taken back.
    async fn claim(&self, request: &Request) -> Result<Option<(Answer, Option<String>)>> {
        let (asked, approved) = (&self.call.content, Json::parse(request.content.as_str().as_bytes())?);
        let is_edited = approved != *asked;
        let input = approved.get("input").filter(|input| is_edited && input.as_object().is_some());
        let is_same_tool = ["tool", "cwd"].iter().all(|name| approved.get(name) == asked.get(name));
        if is_edited && !(self.host.takes_edits() && is_same_tool && input.is_some()) {
            let reason = format!(
                "The call was not run. A reviewer changed it, and approved this in its place: {approved}{} \
                 To run it, make the call again with exactly that input.",
                comment(request)
            );
            return Ok(Some((Answer::Deny(reason), None)));
        }
        let claim = Claim { digest: request.digest.clone(), claim_id: self.claim_id.clone(), lease: None };
        let answer = timeout(PATIENCE, self.client.claim(&request.id, &claim)).await;
        match answer.ok().context("the gate gave no answer in time")? {
            Ok(_) => {}
            Err(error)
                if matches!(
                    error.code(),
                    Some(Code::WrongState | Code::StaleDigest | Code::Paused | Code::Expired)
                ) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(error.into()),
        }
        let note = match (input, comment(request)) {
            (Some(input), comment) => Some(format!("A reviewer changed this call. It ran with: {input}{comment}")),
            (None, comment) => (!comment.is_empty()).then(|| format!("A reviewer approved this call.{comment}")),
        };
        Ok(Some((Answer::Allow { input: input.cloned(), note }, Some(request.id.clone()))))
    }
}

fn may_pass(error: &anyhow::Error) -> bool {
    error.downcast_ref().and_then(Error::code).is_none_or(|code| matches!(code, Code::Unavailable | Code::RateLimited))
}

/// For an action that has no title of its own.
fn title(content: &Json) -> String {
    let parts = ["/tool", "/input/command", "/input/file_path"].map(|at| content.pointer(at).and_then(Json::as_str));
    let mut letters = parts.into_iter().flatten().flat_map(|part| part.chars().chain([' ']));
    let start: String = letters.by_ref().take(100).map(|c| if c.is_control() { ' ' } else { c }).collect();
    format!("{}{}", start.trim_end(), if letters.next().is_some() { "…" } else { "" })
}

/// What the decision came with, as a sentence to append. A rule's reason for approving is no news.
fn comment(request: &Request) -> String {
    let is_news = |decision: &&Decision| {
        decision.revision == request.revision && (decision.person.is_some() || request.state == State::Rejected)
    };
    let said = request.decisions.last().filter(is_news).and_then(|decision| decision.comment.as_deref());
    said.filter(|text| !text.trim().is_empty()).map(|text| format!(" The comment: “{text}”")).unwrap_or_default()
}

fn refusal(request: &Request) -> String {
    let (url, comment) = (&request.url, comment(request));
    let again =
        "To go on waiting, make exactly the same call again, with every argument unchanged. Do not work around it.";
    let why = match request.state {
        State::Rejected => format!("It was rejected in Visto.{comment} Do not repeat it or work around it."),
        State::ChangesRequested => format!("A reviewer asks for changes.{comment} Make a new call that has them."),
        State::Draft => format!("Visto's action `{}` also needs: {}.", request.action, request.missing.join(", ")),
        State::Pending | State::Approved if request.held.is_some() => {
            let reason = request.held.as_ref().and_then(|pause| pause.reason.as_deref());
            let reason = reason.map(|reason| format!(" The reason given: “{reason}”")).unwrap_or_default();
            format!("It is still waiting, because Visto is paused: {url}{reason} {again}")
        }
        State::Pending => format!("It is still waiting for a person's approval: {url} {again}"),
        State::Approved => format!("It is approved, and still waiting for the time to undo that to end: {url} {again}"),
        state => format!("Its request in Visto is now `{state}`: {url} To ask anew, make the same call again."),
    };
    format!("The call was not run. {why}")
}
