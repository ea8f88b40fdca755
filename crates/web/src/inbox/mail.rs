//! The test mailbox, and HTML mail as its recipient will see it.

use askama::Template;
use axum::{
    extract::{Path, State},
    http::header,
    response::{Html, IntoResponse},
};
use visto_channels::card::Card;
use visto_core::{Refusal, Timestamp, revision::Sealed};

use super::{
    lookup::{MOST_BYTES, load},
    page::{Shown, render},
    text::{address, literal, size},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const LATEST: usize = 50;
/// The mail keeps its own styles and embedded pictures. It runs nothing, loads nothing, and has no origin.
const SANDBOX: &str = "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:; form-action 'none'; \
    base-uri 'none'; frame-ancestors 'self'";

pub fn sandboxed(sealed: &Sealed) -> Shown {
    let html = Card::new(sealed).mail().and_then(|mail| mail.html.clone()).ok_or_else(Refusal::no_such_request)?;
    Ok(([(header::CONTENT_SECURITY_POLICY, SANDBOX), (header::X_FRAME_OPTIONS, "SAMEORIGIN")], Html(html))
        .into_response())
}

pub async fn html(State(app): State<App>, mut reviewer: Reviewer, Path((id, number)): Path<(String, String)>) -> Shown {
    let request = load(&app, &mut reviewer, &id).await?.request;
    let revision = app.gate.revision(&request, number.parse().unwrap_or(0)).await?;
    sandboxed(revision.ok_or_else(Refusal::no_such_request)?.sealed())
}

#[derive(Template)]
#[template(path = "mailbox.html")]
struct MailboxPage<'a> {
    v: &'a Visitor,
    messages: Vec<(Timestamp, Card<'a>)>,
    is_preview: bool,
}

pub async fn mailbox(State(app): State<App>, reviewer: Reviewer) -> Shown {
    let revisions = app.gate.mailbox(&reviewer.person, LATEST, MOST_BYTES).await?;
    let messages = revisions.iter().map(|(at, revision)| (*at, Card::new(revision.sealed()))).collect();
    Ok(render(&MailboxPage { v: &reviewer.v, messages, is_preview: false }))
}
