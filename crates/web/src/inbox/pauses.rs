//! The administrators' pages of pauses: the form that makes one, and what would go out if one ended.

use std::collections::BTreeSet;

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use visto_channels::card::label;
use visto_client as wire;
use visto_core::{Code, Refusal, Timestamp, pause::Pause, request::Via};

use super::{
    admin::manager,
    form::{Form, Submitted},
    page::{ErrorPage, Shown, render},
    refill::Refill,
    text::{brief, literal},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const LIST: &str = "/admin/pauses";

/// A link may fill the form in.
pub async fn list(State(app): State<App>, reviewer: Reviewer, query: Form) -> Shown {
    draw_list(&app, &reviewer, &query.into()).await
}

async fn draw_list(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "pauses.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        pauses: Vec<Pause>,
        /// Each kind of name, with those to choose from.
        choices: [(&'static str, BTreeSet<String>); 3],
        /// What the resumption that led here let out and rejected.
        resumed: Option<(u32, u32)>,
    }

    let admin = manager(app, reviewer)?;
    let agents = admin.agents().await?.into_iter().map(|agent| agent.name).collect();
    let catalog = app.gate.catalog();
    let shared = catalog.destinations().iter().filter(|_| reviewer.v.is_admin);
    let mut destinations = admin.own_destinations(&reviewer.v.tenants).await?;
    destinations.extend(shared.map(|one| one.identity.name.clone()).chain(catalog.per_tenant_destinations()));
    let choices =
        [("agent", agents), ("action", admin.actions(&reviewer.v.tenants).await?), ("destination", destinations)];
    let resumed = f.value("released").parse().ok().zip(f.value("rejected").parse().ok());
    Ok(f.answer(render(&Page { v: &reviewer.v, f, pauses: admin.pauses().await?, choices, resumed })))
}

pub async fn add(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let is_all = form.get("do") == "all";
    let [agent, action, destination, scope] = ["agent", "action", "destination", "scope"]
        .map(|field| form.typed(field).filter(|_| !is_all).map(|text| text.trim().to_owned()));
    // For the administrator of one tenant, that tenant is everything.
    let is_narrowed = is_all || agent.is_some() || action.is_some() || destination.is_some();
    let scope =
        scope.or_else(|| reviewer.v.tenants.first().filter(|_| is_narrowed && reviewer.v.tenants.len() == 1).cloned());
    let all = Some(is_all && scope.is_none());
    let asked = wire::AddPause { agent, action, destination, scope, all, reason: form.typed("reason") };
    match manager(&app, &reviewer)?.pause(asked).await {
        Ok((pause, _)) => {
            let under_way = pause.under_way.unwrap_or(0);
            let doubt = if pause.warning.is_some() { "&unknown=scope" } else { "" };
            Ok(Redirect::to(&format!("{LIST}/{}?under_way={under_way}{doubt}", pause.id)).into_response())
        }
        Err(mut refusal) => {
            for flaw in refusal.flaws.iter_mut() {
                flaw.field = format!("pause-{}", flaw.field);
            }
            draw_list(&app, &reviewer, &Refill::refused(&reviewer.v, form, refusal, &[])?).await
        }
    }
}

pub async fn show(State(app): State<App>, reviewer: Reviewer, Path(id): Path<String>, query: Form) -> Shown {
    draw_preview(&app, &reviewer, &id, &query.into()).await
}

fn gone(refusal: Refusal) -> ErrorPage {
    if refusal.code == Code::NotFound { ErrorPage::about(refusal.code, "no-pause") } else { refusal.into() }
}

async fn draw_preview(app: &App, reviewer: &Reviewer, id: &str, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "resume.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        pause: Pause,
        rows: Vec<(Timestamp, &'a wire::HeldRequest)>,
        preview: &'a wire::PausePreview,
        under_way: u32,
        may_end: bool,
    }

    let admin = manager(app, reviewer)?;
    let pause = admin.find_pause(id).await.map_err(gone)?;
    let preview = &admin.preview_resume(id).await.map_err(gone)?;
    let rows = preview.requests.iter().map(|held| (held.expires_at.into(), held)).collect();
    let v = &Visitor { here: format!("{LIST}/{}", pause.id), ..reviewer.v.clone() };
    let (under_way, may_end) = (f.value("under_way").parse().unwrap_or(0), admin.remit().may_end(&pause));
    Ok(f.answer(render(&Page { v, f, pause, rows, preview, under_way, may_end })))
}

pub async fn resume(State(app): State<App>, Path(id): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    let rejects_all = form.get("do") == "reject";
    let asked = wire::Resume {
        reject: (!rejects_all).then(|| form.all("reject").map(String::from).collect()),
        reject_all: Some(rejects_all),
        comment: form.typed("comment"),
        // Under a stream of approvals no page stays current, so its reader can choose to go on regardless.
        seen: form.get("regardless").is_empty().then(|| form.get("seen").into()),
    };
    match manager(&app, &reviewer)?.resume(&id, asked, Via::Inbox).await {
        Ok(wire::Resumed { released, rejected, .. }) => {
            Ok(Redirect::to(&format!("{LIST}?released={released}&rejected={rejected}")).into_response())
        }
        Err(refusal) if refusal.code == Code::NotFound => Err(gone(refusal)),
        Err(refusal) => {
            let changed = [Code::StaleDigest, Code::Invalid].map(|code| (code, "seen", "flaw-held-changed"));
            draw_preview(&app, &reviewer, &id, &Refill::refused(&reviewer.v, form, refusal, &changed)?).await
        }
    }
}
