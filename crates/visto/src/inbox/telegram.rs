//! Linking and unlinking a person's own Telegram account.

use askama::Template;
use axum::{
    extract::State,
    response::{IntoResponse, Redirect},
};
use visto_core::{Code, Refusal};

use super::{
    form::Submitted,
    notice::{Shown, render},
    visitor::Visitor,
};
use crate::{channels::telegram::link, server::App};

#[derive(Template)]
#[template(path = "telegram_code.html")]
struct CodePage<'a> {
    v: &'a Visitor,
    code: String,
    bots: Vec<String>,
}

pub async fn link(State(app): State<App>, Submitted(reviewer, _): Submitted) -> Shown {
    if !link::is_offered(&app.gate) {
        return Err(Refusal::new(Code::NotFound, "").into());
    }
    let code = link::Code::issue(&app.gate.store, &reviewer.person).await?.0;
    Ok(render(&CodePage { v: &reviewer.v, code, bots: link::bot_names(&app.gate).await }))
}

pub async fn unlink(State(app): State<App>, Submitted(reviewer, _): Submitted) -> Shown {
    link::unlink(&app.gate, &reviewer.person).await?;
    Ok(Redirect::to("/account").into_response())
}
