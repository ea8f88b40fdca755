//! What the pages' script asks for, to keep them current.

use std::sync::Arc;

use axum::{
    Json,
    extract::{Path, Request, State},
    http::StatusCode,
    response::IntoResponse,
};
use serde_json::json;
use visto_core::{delivery::Resolution, lifecycle::abilities, request};

use super::{
    form::Submitted,
    lookup::load,
    page::Shown,
    standing::{destination_has_changed, standing},
    visitor::Reviewer,
};
use crate::{api, app::App};

pub async fn hints(State(app): State<App>, reviewer: Reviewer, request: Request) -> Shown {
    let asked = Arc::new((app.clone(), request.into_parts().0));
    Ok(api::hints(&app, reviewer.caller(), move || {
        let asked = asked.clone();
        async move { Reviewer::of(&asked.0, &asked.1).await.ok().map(|reviewer| reviewer.caller()) }
    }))
}

/// Changes whenever the request's page would.
pub fn stamp(request: &request::Request, has_moved: bool) -> String {
    format!("{}{}", request.version, if has_moved { " moved" } else { "" })
}

/// The last attempt after which a person had it sent again, or zero.
pub fn resent(request: &request::Request) -> u32 {
    let retries = request.delivery.resolutions.iter().filter(|done| done.resolution == Resolution::Retry);
    retries.map(|done| done.attempt).filter(|attempt| *attempt < request.delivery.attempts).max().unwrap_or(0)
}

pub async fn status(State(app): State<App>, mut reviewer: Reviewer, Path(id): Path<String>) -> Shown {
    let request = &load(&app, &mut reviewer, &id).await?.request;
    let (v, has_moved) = (&reviewer.v, destination_has_changed(&app.gate, request).await);
    let can = abilities(request, &reviewer.caller(), v.now);
    let standing = v.of("standing", standing(request, &reviewer.person, &can));
    let status = json!({
        "digest": request.digest(),
        "version": request.version,
        "state": request.state,
        "stamp": stamp(request, has_moved),
        "resent": resent(request),
        "moved": has_moved,
        "can": can,
        "standing": format!("{} {}. {standing}", v.t("state-now"), v.state(request)),
        "now": v.now.0,
    });
    Ok(Json(status).into_response())
}

/// Opening a page changes nothing, so the script says when a revision is on screen.
pub async fn seen(State(app): State<App>, Path(id): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let request = load(&app, &mut reviewer, &id).await?.request;
    if let Some((number, _)) = (1..).zip(&request.revisions).find(|(_, mark)| mark.digest == form.get("digest")) {
        app.gate.add_view(&request, &reviewer.person, number).await?;
    }
    Ok(StatusCode::NO_CONTENT.into_response())
}
