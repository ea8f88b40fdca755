//! The forms that decide. They take the same road through the gate as the API's calls.

use axum::{
    extract::{Path, State as With},
    response::{IntoResponse, Redirect},
};
use visto_core::{
    Code, Json, Period, Refusal,
    id::RequestId,
    lifecycle::{Decide, Operation},
    request::{State, Verdict, Via},
    standing::Wish,
};
use visto_gate::{Decided, DecisionEffect, Shelf, Snapshot};

use super::{
    editing::check_previewed,
    filter::Filter,
    form::Submitted,
    lookup::{load, next_waiting},
    page::{ErrorPage, Shown},
    touch::signing,
};
use crate::app::App;

pub async fn decide(
    With(app): With<App>,
    Path(id): Path<String>,
    filter: Filter,
    Submitted(mut reviewer, form): Submitted,
) -> Shown {
    let content = form.typed("content").map(|content| Json::parse(content.as_bytes())).transpose()?;
    // A button gives one name and value, so one that gives a standing approval implies the verdict.
    let seconds = form.typed("standing").map(|_| form.parsed::<u32>("standing")).transpose()?;
    let standing = seconds.map(|seconds| Wish { period: Period::seconds(seconds.into()), max: None });
    let is_implied = standing.is_some() && form.typed("verdict").is_none();
    let (verdict, comment) =
        (if is_implied { Verdict::Approve } else { form.parsed("verdict")? }, form.typed("comment"));
    if let Some(content) = &content {
        check_previewed(&app, &mut reviewer, &id, &form, content, &filter).await?;
    }
    let decide = Decide { verdict, digest: form.get("digest").into(), comment, content, standing, via: Via::Inbox };
    let caller = signing(&app, &reviewer, &form, &id).await?;
    let Decided { snapshot: Snapshot { request, .. }, effect } =
        submit(&id, &filter, |id| app.gate.decide(caller, id, decide)).await?;
    let page = filter.page_of(&request.id);
    // A second press on an old page is a harmless repeat, but it must not lead to new buttons unannounced.
    if effect == DecisionEffect::RepeatOnOlderRevision {
        return Err(ErrorPage::from(Refusal::new(Code::StaleDigest, "")).back_to(page));
    }
    // An edit that met changed facts is still to be approved.
    let is_unseen = request.state == State::Pending
        && request.approvals().next().is_none()
        && !request.sealed().changed_facts().is_empty();
    if form.get("then") == "stay" || is_unseen {
        return Ok(Redirect::to(&page).into_response());
    }
    // The decision is stored, so a failure to find the next must not read as a refusal.
    let next = next_waiting(&app.gate, &reviewer.person, &request, &filter.on(Shelf::Waiting)).await;
    let next = next.ok().flatten().map_or("/".into(), |next| format!("/requests/{next}"));
    Ok(Redirect::to(&format!("{next}{}", filter.and("done", &request.id))).into_response())
}

pub async fn resolve(
    With(app): With<App>,
    Path(id): Path<String>,
    filter: Filter,
    Submitted(mut reviewer, form): Submitted,
) -> Shown {
    let (resolution, attempt, comment) = (form.parsed("resolution")?, form.parsed("attempt")?, form.typed("comment"));
    let resolve = Operation::Resolve { resolution, attempt, comment: comment.clone() };
    let caller = signing(&app, &reviewer, &form, &id).await?;
    let Snapshot { request, repeat, .. } = match submit(&id, &filter, |id| app.gate.operate(caller, id, resolve)).await
    {
        Err(error) if error.refusal.code == Code::WrongState => {
            let is_old = load(&app, &mut reviewer, &id).await?.request.delivery.attempts != attempt;
            return Err(ErrorPage { topic: is_old.then(|| "old-attempt".into()), ..error });
        }
        resolved => resolved?,
    };
    let page = filter.page_of(&request.id);
    // A repeat stores nothing, so a comment that is new must not seem to be saved.
    if let Some(comment) = comment.filter(|_| repeat && request.erased.is_none()) {
        let events = app.gate.events(&request).await?;
        if !events.iter().any(|event| event.words.get("comment").is_some_and(|saved| *saved == comment)) {
            let refusal = Refusal { state: Some(request.state), ..Refusal::new(Code::WrongState, "") };
            return Err(ErrorPage::from(refusal).back_to(page));
        }
    }
    Ok(Redirect::to(&page).into_response())
}

pub async fn replay(
    With(app): With<App>,
    Path(id): Path<String>,
    filter: Filter,
    Submitted(reviewer, _): Submitted,
) -> Shown {
    let request = submit(&id, &filter, |id| app.gate.operate(reviewer.caller(), id, Operation::Replay)).await?.request;
    Ok(Redirect::to(&filter.page_of(&request.id)).into_response())
}

async fn submit<T, F: Future<Output = Result<T, Refusal>>>(
    id: &str,
    filter: &Filter,
    call: impl FnOnce(RequestId) -> F,
) -> Result<T, ErrorPage> {
    let id = RequestId::parse(id).ok_or_else(Refusal::no_such_request)?;
    let page = filter.page_of(&id);
    call(id).await.map_err(|refusal| match refusal.code {
        Code::NotFound => refusal.into(),
        // With time left, what is refused is the undo window or another attempt.
        Code::Expired if refusal.state != Some(State::Expired) => {
            ErrorPage::about(Code::Expired, "no-time").back_to(page)
        }
        Code::Invalid if refusal.flaws.iter().any(|flaw| flaw.field.starts_with("standing")) => {
            ErrorPage::about(Code::Invalid, "no-standing").back_to(page)
        }
        _ => ErrorPage::from(refusal).back_to(page),
    })
}
