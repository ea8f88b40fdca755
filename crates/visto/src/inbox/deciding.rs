//! The inbox's forms. They take the same road through the gate as the API's calls.

use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use serde::Deserialize;
use visto_core::{
    Code, Refusal,
    delivery::Resolution,
    id::RequestId,
    lifecycle::{Call, Decide},
    request::{Verdict, Via},
};

use super::{
    page::{Notice, Shown},
    sign_in::{NoFields, Reviewer, Submitted},
};
use crate::server::App;

#[derive(Deserialize)]
pub struct DecisionForm {
    verdict: Verdict,
    digest: String,
    comment: Option<String>,
}

#[derive(Deserialize)]
pub struct ResolveForm {
    resolution: Resolution,
    attempt: String,
    comment: Option<String>,
}

pub async fn decide(
    State(app): State<App>,
    Path(id): Path<String>,
    Submitted(reviewer, form): Submitted<DecisionForm>,
) -> Shown {
    let DecisionForm { verdict, digest, comment } = form;
    let decide = Decide { verdict, digest, comment: typed(comment), content: None, via: Via::Inbox, attempt: None };
    submit(&app, &reviewer, &id, Call::Decide(decide)).await
}

pub async fn resolve(
    State(app): State<App>,
    Path(id): Path<String>,
    Submitted(reviewer, form): Submitted<ResolveForm>,
) -> Shown {
    let call = Call::Resolve {
        resolution: form.resolution,
        attempt: form.attempt.parse().unwrap_or(0),
        comment: typed(form.comment),
    };
    submit(&app, &reviewer, &id, call).await
}

pub async fn replay(
    State(app): State<App>,
    Path(id): Path<String>,
    Submitted(reviewer, _): Submitted<NoFields>,
) -> Shown {
    submit(&app, &reviewer, &id, Call::Replay).await
}

/// Browsers send a line break as CRLF, and an untouched box as an empty string.
fn typed(comment: Option<String>) -> Option<String> {
    comment.filter(|comment| !comment.trim().is_empty()).map(|comment| comment.replace("\r\n", "\n"))
}

async fn submit(app: &App, reviewer: &Reviewer, id: &str, call: Call) -> Shown {
    let id = RequestId::parse(id).ok_or_else(Refusal::no_such_request)?;
    let page = format!("/requests/{id}");
    let seen = if let Call::Decide(decide) = &call { Some(decide.digest.clone()) } else { None };
    match app.gate.call(reviewer.caller(), id, call).await {
        // A second press on an old page is a harmless repeat, but it must not lead to new buttons unannounced.
        Ok(done) if seen.is_some_and(|digest| digest != done.request.digest()) => {
            Err(Notice { refusal: Refusal::new(Code::StaleDigest, ""), back: Some(page) })
        }
        Ok(_) => Ok(Redirect::to(&page).into_response()),
        Err(refusal) => Err(Notice { refusal, back: Some(page) }),
    }
}
