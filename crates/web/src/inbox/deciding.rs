//! The forms that decide. They take the same road through the gate as the API's calls.

use axum::{
    extract::{Path, State as With},
    response::{IntoResponse, Redirect},
};
use visto_core::{
    Code, Json, Refusal,
    id::RequestId,
    lifecycle::{Decide, Operation},
    request::{State, Via},
};
use visto_gate::{Decided, DecisionEffect, Snapshot};

use super::{
    editing::check_previewed,
    form::Submitted,
    lookup::next_waiting,
    page::{ErrorPage, Shown},
};
use crate::app::App;

pub async fn decide(With(app): With<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let content = form.typed("content").map(|content| Json::parse(content.as_bytes())).transpose()?;
    let (verdict, comment) = (form.parsed("verdict")?, form.typed("comment"));
    if let Some(content) = &content {
        check_previewed(&app, &mut reviewer, &id, &form, content).await?;
    }
    let decide =
        Decide { verdict, digest: form.get("digest").into(), comment: comment.clone(), content, via: Via::Inbox };
    let decided = submit(&id, |id| app.gate.decide(reviewer.caller(), id, decide)).await;
    let Decided { snapshot: Snapshot { request, .. }, effect } = decided.map_err(|error| error.returning(comment))?;
    let page = format!("/requests/{}", request.id);
    // A second press on an old page is a harmless repeat, but it must not lead to new buttons unannounced.
    if effect == DecisionEffect::RepeatOnOlderRevision {
        return Err(ErrorPage::from(Refusal::new(Code::StaleDigest, "")).back_to(page));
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
    let resolve = Operation::Resolve { resolution, attempt, comment: form.typed("comment") };
    let resolved = submit(&id, |id| app.gate.operate(reviewer.caller(), id, resolve)).await;
    let request = resolved.map_err(|error| error.returning(form.typed("comment")))?.request;
    Ok(Redirect::to(&format!("/requests/{}", request.id)).into_response())
}

pub async fn replay(With(app): With<App>, Path(id): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let request = submit(&id, |id| app.gate.operate(reviewer.caller(), id, Operation::Replay)).await?.request;
    Ok(Redirect::to(&format!("/requests/{}", request.id)).into_response())
}

async fn submit<T, F: Future<Output = Result<T, Refusal>>>(
    id: &str,
    call: impl FnOnce(RequestId) -> F,
) -> Result<T, ErrorPage> {
    let id = RequestId::parse(id).ok_or_else(Refusal::no_such_request)?;
    let page = format!("/requests/{id}");
    call(id).await.map_err(|refusal| match refusal.code {
        Code::NotFound => refusal.into(),
        // With time left, what is refused is the undo window or another attempt.
        Code::Expired if refusal.state != Some(State::Expired) => {
            ErrorPage::about(Code::Expired, "no-time").back_to(page)
        }
        _ => ErrorPage::from(refusal).back_to(page),
    })
}
