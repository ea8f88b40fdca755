//! Several requests of one action on one page. Each is shown whole, and decided by its own digest.

use std::sync::Arc;

use askama::Template;
use axum::extract::{Path, State as With};
use visto_channels::card::{Card, label};
use visto_core::{
    Code, Refusal, Timestamp,
    action::Action,
    id::RequestId,
    lifecycle::Decide,
    request::{Request, State, Verdict, Via},
};
use visto_gate::{Browse, Decided, DecisionEffect, Shelf};

use super::{
    form::Submitted,
    lookup::{MOST_BYTES, related, undo_until, waiting},
    page::{ErrorPage, Shown, render},
    text::{address, brief, literal, size},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const MOST: usize = 20;

struct Item<'a> {
    request: &'a Request,
    card: Card<'a>,
    related: Vec<Request>,
}

impl Item<'_> {
    /// One that carries a warning has to be ticked on purpose.
    fn is_plain(&self) -> bool {
        let warns = self.card.has_hidden() || self.card.has_lookalikes() || self.request.may_have_gone_out();
        !warns && self.related.is_empty()
    }
}

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage<'a> {
    v: &'a Visitor,
    action: &'a Action,
    items: Vec<Item<'a>>,
    has_more: bool,
    is_preview: bool,
}

struct Outcome {
    request: Request,
    undo: Option<Timestamp>,
    /// Why nothing was done.
    refused: Option<String>,
}

#[derive(Template)]
#[template(path = "batch_done.html")]
struct DonePage<'a> {
    v: &'a Visitor,
    outcomes: Vec<Outcome>,
    /// How many of the chosen requests this person can no longer see.
    gone: usize,
}

fn action(app: &App, name: &str) -> Result<Arc<Action>, Refusal> {
    app.gate.catalog().action(name, None).filter(|action| action.batch).ok_or_else(|| Refusal::new(Code::NotFound, ""))
}

pub async fn show(With(app): With<App>, mut reviewer: Reviewer, Path(name): Path<String>) -> Shown {
    let action = action(&app, &name)?;
    let browse = Browse { action: Some(name.clone()), ..Browse::shelf(Shelf::Waiting) };
    let found = waiting(&app.gate, &reviewer.person, &browse, None, MOST).await?;
    reviewer.v.now = found.now;
    let (mut items, mut bytes) = (Vec::new(), 0);
    for request in &found.requests {
        if bytes >= MOST_BYTES {
            break;
        }
        bytes += request.revision.bytes().len();
        let related = related(&app.gate, &reviewer.person, request).await?;
        items.push(Item { request, card: Card::new(request.sealed()), related });
    }
    let has_more = found.next.is_some() || items.len() < found.requests.len();
    Ok(render(&BatchPage { v: &reviewer.v, action: &action, items, has_more, is_preview: false }))
}

pub async fn decide(With(app): With<App>, Path(name): Path<String>, Submitted(mut reviewer, form): Submitted) -> Shown {
    let (action, verdict, caller) = (action(&app, &name)?, form.parsed::<Verdict>("verdict")?, reviewer.caller());
    let read =
        |item: &'_ str| item.split_once(' ').and_then(|(id, digest)| Some((RequestId::parse(id)?, digest.to_owned())));
    let chosen: Option<Vec<_>> = form.all("item").map(read).collect();
    let chosen = chosen.filter(|chosen| chosen.len() <= MOST).ok_or_else(|| Refusal::new(Code::Malformed, ""))?;
    if chosen.is_empty() {
        return Err(ErrorPage::about(Code::Invalid, "none-chosen"));
    }
    let (mut outcomes, mut gone) = (Vec::new(), 0);
    for (id, digest) in chosen {
        let before = app.gate.get(&caller, &id).await;
        let decided = match &before {
            Ok(before) if before.request.action != action.name => Err(Refusal::new(Code::Forbidden, "")),
            _ => {
                app.gate
                    .decide(
                        caller.clone(),
                        id,
                        Decide { verdict, digest, comment: None, content: None, via: Via::Inbox },
                    )
                    .await
            }
        };
        let (snapshot, code) = match (decided, before) {
            (Ok(Decided { snapshot, effect }), _) => {
                (snapshot, (effect == DecisionEffect::RepeatOnOlderRevision).then_some(Code::StaleDigest))
            }
            (Err(refusal), Ok(before)) => (before, Some(refusal.code)),
            (Err(_), Err(_)) => {
                gone += 1;
                continue;
            }
        };
        reviewer.v.now = snapshot.now;
        let say = |code| {
            reviewer.v.language.find(&format!("notice-{code}"), &[]).unwrap_or_else(|| reviewer.v.t("notice-other"))
        };
        let undo = undo_until(&snapshot.request, &reviewer.person, snapshot.now).filter(|_| code.is_none());
        outcomes.push(Outcome { request: snapshot.request, undo, refused: code.map(say) });
    }
    Ok(render(&DonePage { v: &reviewer.v, outcomes, gone }))
}
