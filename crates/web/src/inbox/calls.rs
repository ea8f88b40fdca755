//! The administrators' page of the calls that passed through.

use askama::Template;
use axum::extract::State;
use visto_client as wire;
use visto_core::{Timestamp, authority::check_name};
use visto_gate::CALLS_PAGE;

use super::{
    admin::admin,
    form::Form,
    page::{Shown, render},
    text::literal,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

pub async fn list(State(app): State<App>, reviewer: Reviewer, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "calls.html")]
    struct Page<'a> {
        v: &'a Visitor,
        calls: Vec<(Timestamp, wire::PassedCall)>,
        next: Option<String>,
    }

    admin(&app, &reviewer)?;
    let before = Some(query.get("before")).filter(|id| check_name(id).is_ok());
    let calls = app.gate.calls(&reviewer.caller(), before).await?;
    let next = calls.get(CALLS_PAGE - 1).map(|last| last.id.clone());
    Ok(render(&Page { v: &reviewer.v, calls: calls.into_iter().map(|call| (call.at.into(), call)).collect(), next }))
}
