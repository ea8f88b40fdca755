//! Tells a model how a request stands: first whether anything has happened, then what to do next.

use visto_connect::mcp::wire::text_block;
use visto_core::{
    Json, Refusal,
    delivery::DESTINATION_CHANGED,
    json::{Object, object},
    request::{Outcome, Request, State, Verdict},
    revision::Message,
};
use visto_gate::{Gate, Snapshot};

#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    /// The call asked for the action, so anything but its success is that call's error.
    Asked,
    /// The same, and it had been asked for before.
    Repeated,
    /// The call asked only about the request.
    Looked,
}

/// The result of a tool call that came to this request.
pub async fn result(gate: &Gate, snapshot: &Snapshot, occasion: Occasion) -> Result<Json, Refusal> {
    let request = &snapshot.request;
    let mut message = message(request, gate.catalog().public_url());
    if occasion == Occasion::Repeated {
        message = format!("This is the same call as before, so no new request was made. {message}");
        message += match request.state {
            State::Pending | State::Approved | State::Sending | State::Sent => {
                " If it really should happen a second time, call visto_repeat with this id."
            }
            State::Failed | State::Withdrawn => " To ask for it anew, call visto_repeat with this id.",
            _ => "",
        };
    }
    let tool_result = tool_result(gate, request).await?;
    let response = request.delivery.answer.response.as_deref().filter(|text| !text.is_empty() && tool_result.is_none());

    // The tool's own blocks come first, as they would without the gate.
    let mut content =
        tool_result.as_ref().and_then(|result| result.get("content")).map_or(&[][..], Json::items).to_vec();
    content.push(text_block(&message));
    content.extend(response.map(|response| text_block(&format!("The destination answered: {response}"))));

    let mut details = details(request, gate.catalog().public_url());
    // Some clients show a model only this part.
    details.insert("message".into(), Json::String(message));
    details.extend(response.map(|response| ("response".into(), response.into())));
    details.extend(tool_result.map(|result| ("result".into(), result)));
    let is_error = occasion != Occasion::Looked && request.outcome.is_some_and(|outcome| outcome != Outcome::Approved);
    Ok(object([
        ("content", Json::Array(content)),
        ("structuredContent", details.into()),
        ("isError", Json::Bool(is_error)),
    ]))
}

/// What the MCP tool that this request called gave back.
pub async fn tool_result(gate: &Gate, request: &Request) -> Result<Option<Json>, Refusal> {
    if !matches!(request.sealed().message, Some(Message::Mcp(_))) {
        return Ok(None);
    }
    let response = gate.response(request).await?;
    Ok(response
        .and_then(|response| Json::parse(response.as_bytes()).ok())
        .filter(|kept| protocol_error(kept).is_none()))
}

/// The JSON-RPC error that is kept where a server gave one in place of a result.
pub fn protocol_error(kept: &Json) -> Option<&Json> {
    kept.get("error").filter(|_| kept.as_object().is_some_and(|kept| kept.len() == 1))
}

pub fn editor(request: &Request) -> Option<&str> {
    request.revisions.last()?.edited_by.as_deref()
}

pub fn url(request: &Request, public_url: &str) -> String {
    format!("{public_url}/requests/{}", request.id)
}

fn details(request: &Request, public_url: &str) -> Object {
    let (sealed, answer) = (request.sealed(), &request.delivery.answer);
    let or_null = |text: Option<&str>| text.map_or(Json::Null, Json::from);
    let details = [
        ("id", request.id.as_str().into()),
        ("state", request.state.as_str().into()),
        ("url", Json::String(url(request, public_url))),
        ("missing", Json::Array(sealed.missing.iter().cloned().map(Json::String).collect())),
        ("outcome", or_null(request.outcome.map(Outcome::as_str))),
        ("action", request.action.as_str().into()),
        ("revision", sealed.revision.into()),
        ("digest", request.digest().into()),
        ("expires_at", Json::String(sealed.expires_at.to_string())),
        ("comment", or_null(comment(request))),
        ("error", or_null(answer.error.as_deref())),
    ];
    let edited = editor(request).map(|_| ("content", sealed.content.clone()));
    let status = answer.status.map(|status| ("status", u32::from(status).into()));
    let facts = (!sealed.facts.is_empty()).then(|| ("facts", sealed.fact_values()));
    let held = request.held.as_ref().map(|pause| {
        ("held", object([("by", pause.by.as_str().into()), ("reason", or_null(pause.reason.as_deref()))]))
    });
    details
        .into_iter()
        .chain(held)
        .chain(edited)
        .chain(facts)
        .chain(status)
        .map(|(key, value)| (key.into(), value))
        .collect()
}

/// What was said with the last decision on this revision.
fn comment(request: &Request) -> Option<&str> {
    let last = request.decisions.last().filter(|decision| decision.revision == request.sealed().revision)?;
    let still_applies = last.verdict == Verdict::Approve || request.state != State::Pending;
    last.comment.as_deref().filter(|comment| still_applies && !comment.is_empty())
}

pub fn message(request: &Request, public_url: &str) -> String {
    let (id, sealed, url) = (&request.id, request.sealed(), url(request, public_url));
    let error = request.delivery.answer.error.as_deref();
    let mut message = match request.state {
        State::Draft => format!(
            "Nothing has happened yet. Request {id} is a draft, and nobody has been asked, because these are missing: \
             {}. Get them, then call visto_revise with this id and all the arguments.",
            sealed.missing.join(", ")
        ),
        State::Pending => format!(
            "Nothing has happened yet. Request {id} is waiting for a person's approval at {url} until {}. Tell the \
             user so, and carry on. Do not call the tool again: call visto_status with this id to learn the outcome.",
            sealed.expires_at
        ),
        State::ChangesRequested => format!(
            "Nothing has happened. A reviewer wants changes to request {id}. Call visto_revise with this id and all \
             the arguments, or visto_withdraw."
        ),
        State::Approved if request.outcome.is_some() => format!(
            "Request {id} is approved, but nothing has happened yet. Visto does not carry out this action: the \
             application that you run in must claim it and act."
        ),
        State::Approved => {
            format!(
                "Nothing has happened yet. Request {id} is approved and waits to go out. Call visto_status with this id for the result."
            )
        }
        State::Sending => {
            format!("Request {id} is approved and is being carried out. Call visto_status with this id for the result.")
        }
        State::Sent => format!("Request {id} was approved and carried out."),
        State::Failed if error == Some(DESTINATION_CHANGED) => format!(
            "Nothing has happened. Request {id} failed with {DESTINATION_CHANGED}: its tool or destination changed during \
             the wait. List the tools again. To ask anew, call visto_revise with this id, the arguments and expires_in."
        ),
        State::Failed => format!("Request {id} was approved, but it failed."),
        State::Unknown => format!(
            "Request {id} may or may not have been carried out. Do not try it again: a person \
             will find out, at {url}. Tell the user so."
        ),
        State::Rejected => {
            format!("Nothing has happened, and nothing will. Request {id} was rejected. Do not ask for it again.")
        }
        State::Expired => format!(
            "Nothing has happened. Request {id} expired before it was approved and carried out. If it is still wanted, \
             call visto_revise with this id, the arguments and expires_in."
        ),
        State::Withdrawn => format!("Nothing has happened, and nothing will. Request {id} was withdrawn."),
    };
    if request.erased.is_some() {
        return format!(
            "Request {id} ended as `{}`. Its arguments and its result have since been erased.",
            request.state
        );
    }
    if let Some(pause) = &request.held {
        message += &format!(" It cannot go out until an administrator resumes. {}", pause.explain());
    }
    if let Some(editor) = editor(request) {
        message += &format!(" {editor} edited its arguments, which are now: {}", sealed.content);
    }
    if request.revisions.last().is_some_and(|mark| mark.is_refresh) {
        message += &format!(
            " Its facts changed after an approval, so it had to be decided again. They are now: {}",
            sealed.fact_values()
        );
    }
    if let Some(error) = error.filter(|error| *error != DESTINATION_CHANGED) {
        message += &format!(" The last attempt: {error}");
    }
    if let Some(comment) = comment(request) {
        message += &format!(" The decision came with this comment: {comment}");
    }
    message
}
