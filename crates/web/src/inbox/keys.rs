//! The administrators' page of management keys.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect, Response},
};
use visto_core::{Code, Period, Refusal, Timestamp};
use visto_gate::admin::ManagementKey;

use super::{
    admin::admin,
    form::Submitted,
    page::{Shown, render},
    refill::Refill,
    secrets::Secrets,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const LIST: &str = "/admin/keys";

fn at(moment: &jiff::Timestamp) -> Timestamp {
    (*moment).into()
}

pub fn show(v: &Visitor, name: &str, key: String) -> Response {
    Secrets::new("management-key-made", name, LIST).with("key", key).answer(v)
}

pub async fn list(State(app): State<App>, reviewer: Reviewer) -> Shown {
    draw(&app, &reviewer, &Refill::default()).await
}

async fn draw(app: &App, reviewer: &Reviewer, f: &Refill) -> Shown {
    #[derive(Template)]
    #[template(path = "keys.html")]
    struct Page<'a> {
        v: &'a Visitor,
        f: &'a Refill,
        keys: Vec<ManagementKey>,
    }

    let keys = admin(app, reviewer)?.management_keys().await?;
    Ok(f.answer(render(&Page { v: &reviewer.v, f, keys })))
}

pub async fn add(State(app): State<App>, Submitted(reviewer, form): Submitted) -> Shown {
    let name = form.get("name").trim().to_owned();
    match admin(&app, &reviewer)?.add_management_key(&name).await {
        Ok(key) => Ok(show(&reviewer.v, &name, key)),
        Err(refusal) => {
            let f = Refill::refused(&reviewer.v, form, refusal, &[(Code::KeyConflict, "name", "flaw-key-name-taken")])?;
            draw(&app, &reviewer, &f).await
        }
    }
}

pub async fn change(State(app): State<App>, Path(name): Path<String>, Submitted(reviewer, form): Submitted) -> Shown {
    let admin = admin(&app, &reviewer)?;
    match form.get("do") {
        "rotate" => {
            let overlap = Period::hours(if form.get("overlap").is_empty() { 0 } else { 24 });
            Ok(show(&reviewer.v, &name, admin.rotate_management_key(&name, overlap).await?))
        }
        "remove" => {
            form.removed(admin.remove_management_key(&name).await)?;
            Ok(Redirect::to(LIST).into_response())
        }
        _ => Err(Refusal::new(Code::Malformed, "").into()),
    }
}
