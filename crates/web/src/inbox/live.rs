//! What the pages' script asks for, to keep them current.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::StatusCode,
    response::IntoResponse,
};
use serde_json::json;

use super::{form::Submitted, lookup::load, page::Shown, visitor::Reviewer};
use crate::{api, app::App};

pub async fn hints(State(app): State<App>, reviewer: Reviewer, request: Request) -> Shown {
    let asked = Arc::new((app.clone(), request.into_parts().0));
    Ok(api::hints(&app, reviewer.caller(), move || {
        let asked = asked.clone();
        async move { Reviewer::of(&asked.0, &asked.1).await.ok().map(|reviewer| reviewer.caller()) }
    }))
}

pub async fn status(State(app): State<App>, mut reviewer: Reviewer, Path(id): Path<String>) -> Shown {
    let request = load(&app, &mut reviewer, &id).await?.request;
    Ok(Json(json!({ "digest": request.digest(), "version": request.version, "state": request.state })).into_response())
}

/// Opening a page changes nothing, so the script says when a revision is on screen.
pub async fn seen(State(app): State<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let request = load(&app, &mut reviewer, &id).await?.request;
    if let Some((number, _)) = (1..).zip(&request.revisions).find(|(_, mark)| mark.digest == form.get("digest")) {
        app.gate.add_view(&request, &reviewer.person, number).await?;
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
