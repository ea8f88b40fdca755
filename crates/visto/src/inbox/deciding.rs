//! The forms that decide. They take the same road through the gate as the API's calls.

use axum::{
    extract::{Path, State as With},
    response::{IntoResponse, Redirect},
};
use visto_core::{
    Code, Json, Refusal, Timestamp,
    authority::Person,
    id::RequestId,
    lifecycle::{Call, Decide},
    request::{Request, State, Verdict, Via},
};

use super::{
    editing::check_previewed,
    form::{Form, Submitted},
    list::next_waiting,
    notice::{Notice, Shown},
    visitor::Reviewer,
};
use crate::server::App;

/// The request that was just decided, as the page after it tells of it.
pub struct Done {
    pub request: Request,
    pub undo: Option<Timestamp>,
}

impl Done {
    pub async fn of(app: &App, reviewer: &Reviewer, query: &Form) -> Option<Self> {
        let loaded = app.gate.get(&reviewer.caller(), &RequestId::parse(query.get("done"))?).await.ok()?;
        let request = loaded.request;
        request
            .decisions
            .iter()
            .find(|decision| decision.by.is(&reviewer.person) && decision.revision == request.sealed().revision)?;
        Some(Self { undo: undo_until(&request, &reviewer.person, loaded.now), request })
    }
}

/// The end of the undo window, while this person can still use it.
pub fn undo_until(request: &Request, person: &Person, now: Timestamp) -> Option<Timestamp> {
    request
        .ready_at
        .filter(|ready| request.state == State::Approved && now < *ready && request.may_be_decided_by(person))
}

pub fn decision(verdict: Verdict, digest: &str, comment: Option<String>, content: Option<Json>) -> Call {
    Call::Decide(Decide { verdict, digest: digest.into(), comment, content, via: Via::Inbox, attempt: None })
}

pub async fn decide(With(app): With<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let content = form.typed("content").map(|content| Json::parse(content.as_bytes())).transpose()?;
    let (verdict, comment, is_edit) = (form.parsed("verdict")?, form.typed("comment"), content.is_some());
    if let Some(content) = &content {
        check_previewed(&app, &mut reviewer, &id, &form, content).await?;
    }
    let decided = submit(&app, &reviewer, &id, decision(verdict, form.get("digest"), comment.clone(), content)).await;
    let request = decided.map_err(|notice| notice.returning(comment))?;
    let page = format!("/requests/{}", request.id);
    // A second press on an old page is a harmless repeat, but it must not lead to new buttons unannounced.
    if !is_edit && form.get("digest") != request.digest() {
        return Err(Notice::from(Refusal::new(Code::StaleDigest, "")).back_to(page));
    }
    if form.get("then") == "stay" {
        return Ok(Redirect::to(&page).into_response());
    }
    // The decision is stored, so a failure to find the next must not read as a refusal.
    let next = next_waiting(&app.gate, &reviewer.person, &request).await;
    let next = next.ok().flatten().map_or("/".into(), |next| format!("/requests/{next}"));
    Ok(Redirect::to(&format!("{next}?done={}", request.id)).into_response())
}

pub async fn resolve(With(app): With<App>, Path(id): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    let (resolution, attempt) = (form.parsed("resolution")?, form.parsed("attempt")?);
    let resolved = submit(&app, &reviewer, &id, Call::Resolve { resolution, attempt, comment: form.typed("comment") });
    let request = resolved.await.map_err(|notice| notice.returning(form.typed("comment")))?;
    Ok(Redirect::to(&format!("/requests/{}", request.id)).into_response())
}

pub async fn replay(With(app): With<App>, Path(id): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let request = submit(&app, &reviewer, &id, Call::Replay).await?;
    Ok(Redirect::to(&format!("/requests/{}", request.id)).into_response())
}

async fn submit(app: &App, reviewer: &Reviewer, id: &str, call: Call) -> Result<Request, Notice> {
    let id = RequestId::parse(id).ok_or_else(Refusal::no_such_request)?;
    let page = format!("/requests/{id}");
    app.gate.call(reviewer.caller(), id, call).await.map(|done| done.request).map_err(|refusal| match refusal.code {
        Code::NotFound => refusal.into(),
        // With time left, what is refused is the undo window or another attempt.
        Code::Expired if refusal.state != Some(State::Expired) => Notice::about(Code::Expired, "no-time").back_to(page),
        _ => Notice::from(refusal).back_to(page),
    })
}
