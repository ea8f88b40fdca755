//! The tasks extension. A task is a view of a request's stored history, so it needs no storage of its own.
//!
//! A request can be reopened and a task cannot. So a task names the revision at which it began, and ends with the first
//! ending on record from there on.

use rmcp::{
    ErrorData,
    model::{DetailedTask, JsonObject, Task, TaskPayload, TaskStatus},
};
use visto_connect::mcp::wire::text_block;
use visto_core::{
    Code, Json, Period, Refusal, Timestamp,
    event::Event,
    id::RequestId,
    json::object,
    lifecycle::Operation,
    request::{Outcome, Request, State},
    revision::Message,
};
use visto_gate::Snapshot;

use super::{
    standing::{
        Occasion, {self},
    },
    visit::Visit,
};

/// Between polls: while people decide, and while a first attempt is about to end.
const SLOW_POLL_MS: u64 = 2000;
const QUICK_POLL_MS: u64 = 250;

pub struct Found {
    snapshot: Snapshot,
    began_at: Timestamp,
    changed_at: Timestamp,
    ending: Option<(Outcome, Event)>,
}

pub fn create(visit: &Visit, snapshot: &Snapshot) -> Task {
    let request = &snapshot.request;
    let (id, began_at) = match request.sealed().revision {
        1 => (request.id.to_string(), request.created_at),
        revision => (format!("{}.{revision}", request.id), snapshot.now),
    };
    working(visit, snapshot, Task::new(id, TaskStatus::Working, began_at.to_string(), snapshot.now.to_string()))
}

fn working(visit: &Visit, Snapshot { request, now, .. }: &Snapshot, task: Task) -> Task {
    let is_going = matches!(request.state, State::Approved | State::Sending) && request.delivery.answer.error.is_none();
    let ends_soon = is_going && request.ready_at.is_some_and(|ready| ready <= *now);
    let url = standing::url(request, visit.gate.catalog().public_url());
    let message = match request.state {
        State::Pending => format!("Nothing has happened yet. It is waiting for a person's approval at {url}"),
        _ => standing::message(request, visit.gate.catalog().public_url()),
    };
    task.with_status_message(message).with_poll_interval_ms(if ends_soon { QUICK_POLL_MS } else { SLOW_POLL_MS })
}

pub async fn find(visit: &Visit, task: &str) -> Result<Found, Refusal> {
    let (id, revision) = task.split_once('.').unwrap_or((task, "1"));
    let (id, revision) = RequestId::parse(id).zip(revision.parse::<u32>().ok()).ok_or_else(Refusal::no_such_request)?;
    let snapshot = visit.gate.get(&visit.caller(), &id).await?;
    let mut events = visit.gate.events(&snapshot.request).await?;
    events.retain(|event| event.revision >= revision);
    let (began_at, last) = events
        .first()
        .zip(events.last())
        .map(|(first, last)| (first.at, last.at))
        .ok_or_else(Refusal::no_such_request)?;
    let ending = events.into_iter().find_map(|event| Some((ending(&snapshot.request, &event)?, event)));
    Ok(Found { began_at, changed_at: ending.as_ref().map_or(last, |(_, event)| event.at), ending, snapshot })
}

/// `unknown` ends nothing: a late answer or a person still brings the real result.
fn ending(request: &Request, event: &Event) -> Option<Outcome> {
    let is_claimable_at_once = !request.is_sent_by_gate() && request.sealed().undo_window == Period::ZERO;
    let resolution = event.facts.get("resolution").and_then(serde_json::Value::as_str);
    match resolution.unwrap_or(&event.kind) {
        "sent" | "claimable" => Some(Outcome::Approved),
        "approved" => is_claimable_at_once.then_some(Outcome::Approved),
        "not_sent" => Some(Outcome::Failed),
        kind => kind.parse().ok().filter(|outcome| *outcome != Outcome::Unknown),
    }
}

pub async fn get(visit: &Visit, id: &str) -> Result<DetailedTask, Refusal> {
    let Found { snapshot, began_at, changed_at, ending } = find(visit, id).await?;
    let (request, task) =
        (&snapshot.request, Task::new(id, TaskStatus::Working, began_at.to_string(), changed_at.to_string()));
    if let Some(error) = ending.as_ref().and_then(|(_, event)| protocol_error(request, event)) {
        return Ok(DetailedTask::new(task, TaskPayload::Failed { error }));
    }
    let result = match ending {
        None => return Ok(DetailedTask::new(working(visit, &snapshot, task), TaskPayload::Working)),
        Some((Outcome::Withdrawn, _)) => return Ok(DetailedTask::new(task, TaskPayload::Cancelled)),
        Some((outcome, event)) if request.outcome != Some(outcome) || request.sealed().revision != event.revision => {
            overtaken(request, outcome, &event)
        }
        // The model must hear that a person changed what it asked for. Otherwise it gets just what the tool said.
        Some(_) => {
            match standing::tool_result(&visit.gate, request).await?.filter(|_| standing::editor(request).is_none()) {
                Some(result) => result,
                None => standing::result(&visit.gate, &snapshot, Occasion::Asked).await?,
            }
        }
    };
    let result = serde_json::to_value(visit.answer_with(result)).ok().and_then(|shell| shell.as_object().cloned());
    Ok(DetailedTask::new(task, TaskPayload::Completed { result: result.unwrap_or_default() }))
}

/// The extension keeps `failed` for this case: the tool's server refused the call itself.
fn protocol_error(request: &Request, ending: &Event) -> Option<JsonObject> {
    let called_a_tool = ending.kind == "failed" && matches!(request.sealed().message, Some(Message::Mcp(_)));
    let kept = Json::parse(ending.words.get("response").filter(|_| called_a_tool)?.as_str()?.as_bytes()).ok()?;
    serde_json::from_str(&standing::protocol_error(&kept)?.to_string()).ok()
}

/// The result of a task whose request has moved on since it ended.
fn overtaken(request: &Request, outcome: Outcome, event: &Event) -> Json {
    let said = ["comment", "error"].iter().find_map(|key| event.words.get(*key).or(event.facts.get(*key))?.as_str());
    let text = format!(
        "Revision {} of request {} ended as `{outcome}`.{} The request has changed since: call visto_status with its id.",
        event.revision,
        request.id,
        said.map(|said| format!(" The reason: {said}")).unwrap_or_default(),
    );
    object([("content", Json::Array(vec![text_block(&text)])), ("isError", Json::Bool(outcome != Outcome::Approved))])
}

/// Withdraws the request. If it is too late for that, the task goes on to its real result.
pub async fn cancel(visit: &Visit, id: &str) -> Result<(), Refusal> {
    let Found { snapshot, ending: None, .. } = find(visit, id).await? else { return Ok(()) };
    let withdraw = Operation::Withdraw { reason: Some("The client cancelled the task.".into()) };
    match visit.gate.operate(visit.caller(), snapshot.request.id, withdraw).await {
        Err(refusal) if !matches!(refusal.code, Code::WrongState | Code::Expired) => Err(refusal),
        _ => Ok(()),
    }
}

pub fn error(refusal: Refusal) -> ErrorData {
    match refusal.code {
        Code::NotFound => ErrorData::invalid_params("There is no such task.", None),
        _ => ErrorData::internal_error(refusal.detail, None),
    }
}
