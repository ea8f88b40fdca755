//! What a held call is answered with. The words are for a model: whether anything has happened, then what to do next.

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::Response,
};
use visto_client as wire;
use visto_core::{
    Refusal,
    delivery::DESTINATION_CHANGED,
    request::{Request, State},
};

use super::answer;
use crate::app::App;

const RETRY_AFTER_SECONDS: u32 = 5;

pub(super) async fn response(app: &App, request: &Request, base: &str) -> Result<Response, Refusal> {
    let kept = if is_told_by_answer(request) { app.gate.kept_answer(request).await? } else { None };
    let mut response = kept.map_or_else(|| explain(request, &app.public_url), |kept| answer::relayed(kept, base));
    for (name, value) in [("visto-request", request.id.as_str()), ("visto-state", request.state.as_str())] {
        if let Ok(value) = HeaderValue::from_str(value) {
            response.headers_mut().insert(name, value);
        }
    }
    Ok(response)
}

/// Whether the receiver's last answer says what became of the call. An error after which it may have arrived does not:
/// the caller would take that for a plain no.
fn is_told_by_answer(request: &Request) -> bool {
    let delivery = &request.delivery;
    let is_success = delivery.answer.status.is_some_and(|status| (200..300).contains(&status));
    let was_resolved = delivery.resolutions.last().is_some_and(|last| last.attempt == delivery.attempts);
    match request.state {
        State::Sent => is_success || !was_resolved,
        State::Failed => !was_resolved,
        State::Unknown => is_success,
        _ => false,
    }
}

fn explain(request: &Request, public_url: &str) -> Response {
    let (id, url) = (&request.id, format!("{public_url}/requests/{}", request.id));
    let again = "Make exactly the same call again later to get its answer. It will not be sent twice.";
    let (status, mut message) = match request.state {
        State::Draft | State::Pending => (
            StatusCode::CONFLICT,
            format!(
                "Nothing has happened yet. This call waits for a person's approval at {url} until {}, and goes out as soon as \
                 it has that. Tell the user so, and do not try another way. {again}",
                request.sealed().expires_at
            ),
        ),
        State::Approved => (
            StatusCode::CONFLICT,
            format!("Nothing has happened yet. This call is approved as {id}, and waits to go out. {again}"),
        ),
        State::Sending => (StatusCode::CONFLICT, format!("This call is approved as {id}, and is being sent. {again}")),
        State::Unknown => (
            StatusCode::CONFLICT,
            format!(
                "This call may or may not have been carried out. Do not try it another way: a person will find out, at {url}. Tell the user so."
            ),
        ),
        State::Sent => (
            StatusCode::GONE,
            format!(
                "This call was approved as {id} and carried out, but its answer is not kept. Do not make it again. Read the result from the API."
            ),
        ),
        State::Failed => (
            StatusCode::BAD_GATEWAY,
            format!(
                "This call was approved as {id}, but it was not carried out. Making it again needs a new approval."
            ),
        ),
        State::Rejected => (
            StatusCode::FORBIDDEN,
            format!("Nothing has happened, and nothing will. This call was rejected as {id}. Do not make it again."),
        ),
        State::ChangesRequested => (
            StatusCode::FORBIDDEN,
            format!(
                "Nothing has happened. A reviewer sent this call back as {id}. Make a call with the changes that they ask for."
            ),
        ),
        State::Expired => (
            StatusCode::FORBIDDEN,
            format!(
                "Nothing has happened. This call expired as {id} before it was approved and sent. If it is still wanted, make it again under a new key."
            ),
        ),
        State::Withdrawn => {
            (StatusCode::FORBIDDEN, format!("Nothing has happened, and nothing will. This call was withdrawn as {id}."))
        }
    };
    if let Some(pause) = &request.held {
        message += &format!(" It cannot go out until an administrator resumes. {}", pause.explain());
    }
    match request.delivery.answer.error.as_deref() {
        Some(DESTINATION_CHANGED) => message += " Its destination changed during the wait.",
        Some(error) => message += &format!(" The last attempt: {error}"),
        None => {}
    }
    let last = request.decisions.last().filter(|_| matches!(request.state, State::Rejected | State::ChangesRequested));
    if let Some(comment) = last.and_then(|decision| decision.comment.as_deref()).filter(|comment| !comment.is_empty()) {
        message += &format!(" The reason given: {comment}");
    }

    let (code, state) = (request.state.to_string(), Some(request.state.as_str().into()));
    let problem = wire::ProxyProblem {
        message,
        code,
        request: Some(id.to_string()),
        state,
        url: Some(url),
        ..Default::default()
    };
    let mut response = answer::own(status, problem);
    if status == StatusCode::CONFLICT {
        response.headers_mut().insert(header::RETRY_AFTER, RETRY_AFTER_SECONDS.into());
    }
    // While it waits, an SDK's own retries are welcome: each joins the request, and is held again.
    if request.outcome.is_some() {
        answer::forbid_retry(&mut response);
    }
    response
}
