//! What an administrator has asked of another: how each change stands, and the keys that are ready for them.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use visto_core::{Code, Refusal, id::RequestId};
use visto_gate::admin::{Asked, Collected};

use super::{
    admin::manager,
    agents,
    form::{Form, Submitted},
    keys,
    page::{ErrorPage, Shown, render},
    text::literal,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const LIST: &str = "/admin/approvals";

pub async fn list(State(app): State<App>, reviewer: Reviewer, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "approvals.html")]
    struct Page<'a> {
        v: &'a Visitor,
        asked: Vec<Asked>,
        /// A form has just led here, and its change still waits.
        has_just_asked: bool,
        is_alone: bool,
    }

    let manager = manager(&app, &reviewer)?;
    let (asked, is_alone) = (manager.asked().await?, manager.is_alone().await?);
    let has_just_asked =
        asked.iter().any(|one| one.request.id.as_str() == query.get("asked") && one.request.state.is_waiting());
    Ok(render(&Page { v: &reviewer.v, asked, has_just_asked, is_alone }))
}

pub async fn change(State(app): State<App>, Path(id): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    let (manager, id) = (manager(&app, &reviewer)?, RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?);
    match form.get("do") {
        "collect" => match manager.collect(&id).await {
            Ok(Collected::Agent(secrets)) => Ok(agents::keys(&reviewer.v, secrets, LIST)),
            Ok(Collected::ManagementKey { name, key }) => Ok(keys::show(&reviewer.v, &name, key)),
            Err(refusal) if refusal.code == Code::NotFound => Err(ErrorPage::about(refusal.code, "no-key")),
            Err(refusal) => Err(refusal.into()),
        },
        "withdraw" => {
            manager.withdraw_change(&id).await?;
            Ok(Redirect::to(LIST).into_response())
        }
        _ => Err(Refusal::new(Code::Malformed, "").into()),
    }
}
