//! The administrators' list of stand-ins, and the form that ends one.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use visto_client as wire;
use visto_core::Timestamp;

use super::{
    admin::manager,
    form::Submitted,
    page::{Shown, render},
    text::literal,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

fn at(moment: &jiff::Timestamp) -> Timestamp {
    (*moment).into()
}

pub async fn list(State(app): State<App>, reviewer: Reviewer) -> Shown {
    #[derive(Template)]
    #[template(path = "stand_ins.html")]
    struct Page<'a> {
        v: &'a Visitor,
        delegations: Vec<wire::Delegation>,
    }

    manager(&app, &reviewer)?;
    let delegations = app.gate.delegations(&reviewer.caller()).await?;
    Ok(render(&Page { v: &reviewer.v, delegations }))
}

pub async fn revoke(State(app): State<App>, Path(id): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    form.removed(app.gate.revoke_delegation(&reviewer.caller(), &id).await)?;
    Ok(Redirect::to(form.next()).into_response())
}
