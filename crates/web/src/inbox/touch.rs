//! The challenges that a form's script asks for before it submits a decision. It posts the form as it stands.
//!
//! An empty list means that no touch would help. The form is then submitted without one, and its answer says why.

use axum::{
    Json as JsonBody,
    extract::{Path, State},
    response::{IntoResponse, Response},
};
use serde::Serialize;
use visto_core::{
    Json, Refusal,
    authority::Caller,
    id::RequestId,
    lifecycle::{Ability, Decide, abilities, act_to_approve, act_to_retry},
    passkey::Act,
    request::{Verdict, Via},
};
use visto_gate::{Challenge, Snapshot};

use super::{
    batch_result::MOST,
    form::{Form, Submitted},
    lookup::load,
    page::Shown,
    visitor::Reviewer,
};
use crate::app::App;

/// A challenge, and the field of the form in which its answer goes.
#[derive(Serialize)]
pub struct Step {
    field: String,
    #[serde(flatten)]
    challenge: Challenge,
}

impl Step {
    pub fn new(field: impl Into<String>, challenge: Challenge) -> Self {
        Self { field: field.into(), challenge }
    }
}

pub fn steps(steps: impl IntoIterator<Item = Step>) -> Response {
    JsonBody(Vec::from_iter(steps)).into_response()
}

fn field_of(request: &str) -> String {
    format!("assertion-{request}")
}

/// The reviewer, with the touch that the form has for this request, if it has one.
pub async fn signing(app: &App, reviewer: &Reviewer, form: &Form, request: &str) -> Result<Caller, Refusal> {
    app.gate.signing(&reviewer.person, form.get(&field_of(request))).await
}

async fn step(app: &App, reviewer: &Reviewer, request: &RequestId, act: Option<Act>) -> Result<Option<Step>, Refusal> {
    let Some(act) = act else { return Ok(None) };
    Ok(app
        .gate
        .challenge(&reviewer.person, act)
        .await?
        .map(|challenge| Step::new(field_of(request.as_str()), challenge)))
}

fn can(Snapshot { request, now, .. }: &Snapshot, reviewer: &Reviewer, ability: Ability) -> bool {
    abilities(request, &reviewer.caller(), *now).contains(&ability)
}

/// Nobody is asked to sign a revision other than the one that is on their page.
fn approval(loaded: &Snapshot, reviewer: &Reviewer, digest: &str) -> Option<Act> {
    let is_open = digest == loaded.request.digest() && can(loaded, reviewer, Ability::Approve);
    act_to_approve(&loaded.request, None).filter(|_| is_open)
}

/// For an approval, an edit or a resend.
pub async fn of_request(
    State(app): State<App>,
    Path(id): Path<String>,
    Submitted(mut reviewer, form): Submitted,
) -> Shown {
    let loaded = load(&app, &mut reviewer, &id).await?;
    let (request, digest) = (&loaded.request, form.get("digest"));
    let content = form.typed("content").map(|content| Json::parse(content.as_bytes())).transpose()?;
    let act = if form.typed("resolution").is_some() {
        let is_open =
            form.parsed("attempt") == Ok(request.delivery.attempts) && can(&loaded, &reviewer, Ability::Retry);
        act_to_retry(request).filter(|_| is_open)
    } else if content.is_some() {
        let edit = Decide {
            verdict: Verdict::Approve,
            digest: digest.into(),
            comment: None,
            content,
            standing: None,
            via: Via::Inbox,
        };
        match app.gate.preview(reviewer.caller(), &loaded, edit).await? {
            same if same.digest() == request.digest() => approval(&loaded, &reviewer, digest),
            edited => act_to_approve(request, Some(edited.sealed())),
        }
    } else {
        approval(&loaded, &reviewer, digest)
    };
    Ok(steps(step(&app, &reviewer, &request.id, act).await?))
}

/// One for each ticked request that needs a touch.
pub async fn of_batch(State(app): State<App>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let mut all = Vec::new();
    let items: Vec<_> = form.all("item").take(MOST).filter_map(|item| item.split_once(' ')).collect();
    for (id, digest) in items {
        // The page of results says what became of one that cannot be read.
        let Ok(loaded) = load(&app, &mut reviewer, id).await else { continue };
        let act = approval(&loaded, &reviewer, digest);
        all.extend(step(&app, &reviewer, &loaded.request.id, act).await?);
    }
    Ok(steps(all))
}
