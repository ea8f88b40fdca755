//! The list, the request page and the test mailbox.

use askama::Template;
use axum::extract::{Path, Query, State as With};
use serde::Deserialize;
use visto_core::{
    Refusal, Timestamp,
    event::Event,
    id::RequestId,
    lifecycle::{Ability, abilities},
    request::{Request, State},
    revision::Revision,
};
use visto_store::Filter;

use super::{
    page::{Shown, distance, literal, moment, render, state_name},
    sign_in::Reviewer,
};
use crate::{
    api::attachment,
    card::Card,
    gate::{Page, refuse},
    server::App,
};

const PAGE: usize = 50;

#[derive(Deserialize)]
pub struct ListQuery {
    show: Option<String>,
    before: Option<String>,
}

/// The name, the heading and the states of each tab of the list.
const TABS: [(&str, &str, &[State]); 3] = [
    ("waiting", "Waiting", &[State::Pending]),
    ("attention", "Needs attention", &[State::Unknown, State::Failed]),
    ("all", "All", &[]),
];

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage<'a> {
    reviewer: Option<&'a Reviewer>,
    tab: &'a str,
    page: Page,
}

pub async fn list(With(app): With<App>, reviewer: Reviewer, Query(query): Query<ListQuery>) -> Shown {
    let (tab, _, states) = TABS.into_iter().find(|(name, ..)| query.show.as_deref() == Some(name)).unwrap_or(TABS[0]);
    let filter = Filter {
        states: states.into(),
        before: query.before.as_deref().and_then(RequestId::parse),
        ..Filter::default()
    };
    let page = app.gate.list(&reviewer.caller(), &filter, PAGE).await?;
    Ok(render(&ListPage { reviewer: Some(&reviewer), tab, page }))
}

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage<'a> {
    reviewer: Option<&'a Reviewer>,
    csrf: &'a str,
    request: &'a Request,
    card: Card<'a>,
    can: Vec<Ability>,
    events: Vec<Event>,
    now: Timestamp,
}

pub async fn request(With(app): With<App>, reviewer: Reviewer, Path(id): Path<String>) -> Shown {
    let (caller, id) = (reviewer.caller(), RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?);
    let snapshot = app.gate.get(&caller, &id).await?;
    let (request, now) = (&snapshot.request, snapshot.now);
    let events = app.gate.store.events(request).await.map_err(refuse)?;
    let (card, can) = (Card::new(request.sealed()), abilities(request, &caller, now));
    Ok(render(&RequestPage { reviewer: Some(&reviewer), csrf: &reviewer.csrf, request, card, can, events, now }))
}

pub async fn download(With(app): With<App>, reviewer: Reviewer, Path((id, file)): Path<(String, String)>) -> Shown {
    let id = RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?;
    Ok(attachment(app.gate.download(&reviewer.caller(), &id, &file).await?))
}

#[derive(Template)]
#[template(path = "mailbox.html")]
struct MailboxPage<'a> {
    reviewer: Option<&'a Reviewer>,
    messages: Vec<(Timestamp, Card<'a>)>,
}

pub async fn mailbox(With(app): With<App>, reviewer: Reviewer) -> Shown {
    let (store, caller) = (&app.gate.store, reviewer.caller());
    let mut revisions: Vec<(Timestamp, Revision)> = Vec::new();
    for received in store.mailbox(PAGE).await.map_err(refuse)? {
        if let Ok(seen) = app.gate.get(&caller, &received.request).await {
            revisions.extend(
                store
                    .revision(&seen.request, received.revision)
                    .await
                    .map_err(refuse)?
                    .map(|revision| (received.at, revision)),
            );
        }
    }
    let messages = revisions.iter().map(|(at, revision)| (*at, Card::new(revision.sealed()))).collect();
    Ok(render(&MailboxPage { reviewer: Some(&reviewer), messages }))
}
