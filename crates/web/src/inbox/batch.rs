//! Several requests of one action on one page. Each is shown whole, and decided by its own digest.

use std::sync::Arc;

use askama::Template;
use axum::{
    extract::{Path, State as With},
    response::{IntoResponse, Redirect},
};
use visto_channels::card::{Card, Change, Edit, Patience, Subject, label};
use visto_core::{
    Code, Refusal,
    action::Action,
    id::RequestId,
    lifecycle::Decide,
    request::{Request, State, Verdict, Via},
    secret::sha256,
};
use visto_gate::{Browse, Decided, DecisionEffect, Gate, Shelf};

use super::{
    batch_result::{Line, MOST, lines_of, result_page},
    changes::{Changes, changes, name_of},
    filter::Filter,
    form::{Form, Submitted},
    lookup::{MOST_BYTES, related, waiting},
    page::{ErrorPage, Shown, render},
    standing::destination_has_changed,
    text::{address, brief, ends, literal, size},
    touch::signing,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

struct Item<'a> {
    request: &'a Request,
    card: Card<'a>,
    related: Vec<Request>,
    changes: Option<Changes<'a>>,
    has_moved: bool,
}

impl Item<'_> {
    /// One that carries a warning, or that has been revised, has to be ticked on purpose.
    fn is_plain(&self) -> bool {
        let warns = self.card.has_hidden() || self.card.has_lookalikes() || self.request.may_have_gone_out();
        !warns && !self.has_moved && self.related.is_empty() && self.card.sealed.revision == 1
    }
}

#[derive(Template)]
#[template(path = "batch.html")]
struct BatchPage<'a> {
    v: &'a Visitor,
    action: &'a Action,
    items: Vec<Item<'a>>,
    /// `all` or `none`, where a browser without scripts has asked for that.
    tick: &'a str,
    filter: &'a Filter,
    has_more: bool,
    is_preview: bool,
}

impl BatchPage<'_> {
    fn is_ticked(&self, item: &Item<'_>) -> bool {
        self.tick == "all" || (self.tick != "none" && item.is_plain())
    }

    fn needs_passkey(&self) -> bool {
        self.items.iter().any(|item| item.card.sealed.needs_passkey())
    }

    /// A name for the form's first control. After Back, browsers restore ticks by their place, in a form that starts
    /// with the same names, so this keeps one request's tick from passing to another.
    fn list_name(&self) -> String {
        let digests: String = self.items.iter().map(|item| item.request.digest()).collect();
        format!("list-{:.16}", sha256(digests.as_bytes()))
    }
}

async fn action(app: &App, reviewer: &Reviewer, name: &str) -> Result<Arc<Action>, Refusal> {
    let mut action = app.gate.catalog().action(name, None);
    if action.is_none() {
        action = app.gate.actions_for(&reviewer.caller(), None).await?.into_iter().find(|action| action.name == name);
    }
    action.filter(|action| action.batch).ok_or_else(|| Refusal::new(Code::NotFound, ""))
}

/// The first of those on a list with all their content, as many as a page can hold.
async fn whole(gate: &Gate, reviewer: &Reviewer, listed: &[Request]) -> Result<Vec<Request>, Refusal> {
    let (mut whole, mut bytes) = (Vec::new(), 0);
    for one in listed {
        let request = match one.is_outlined() {
            _ if bytes >= MOST_BYTES => break,
            false => one.clone(),
            true => match gate.get(&reviewer.caller(), &one.id).await {
                Ok(now) if now.request.version == one.version => now.request,
                Err(refusal) if refusal.code == Code::Unavailable => return Err(refusal),
                _ => continue,
            },
        };
        bytes += request.revision.bytes().len();
        whole.push(request);
    }
    Ok(whole)
}

pub async fn show(
    With(app): With<App>,
    mut reviewer: Reviewer,
    Path(name): Path<String>,
    filter: Filter,
    query: Form,
) -> Shown {
    let (gate, action) = (&*app.gate, action(&app, &reviewer, &name).await?);
    if !action.concerns(&reviewer.person) {
        return Err(Refusal::new(Code::NotFound, "").into());
    }
    let browse = Browse { action: Some(name), ..filter.on(Shelf::Waiting) };
    let found = waiting(gate, &reviewer.person, &browse, None, MOST).await?;
    reviewer.v.now = found.now;
    let (mut items, mut bytes, mut patience) = (Vec::new(), 0, Patience::default());
    let whole = whole(gate, &reviewer, &found.requests).await?;
    for request in &whole {
        if bytes >= MOST_BYTES {
            break;
        }
        let changes = changes(gate, &reviewer.person, request, None, &mut patience).await?;
        bytes += request.revision.bytes().len() + changes.as_ref().map_or(0, |changes| changes.bytes);
        let (related, has_moved) =
            (related(gate, &reviewer.person, request).await?, destination_has_changed(gate, request).await);
        items.push(Item { request, card: Card::new(request.sealed()), related, changes, has_moved });
    }
    let has_more = found.next.is_some() || items.len() < found.requests.len();
    let (v, tick, filter) = (&reviewer.v, query.get("tick"), &filter);
    Ok(render(&BatchPage { v, action: &action, items, tick, filter, has_more, is_preview: false }))
}

/// Requests, each with the digest that was on the page.
fn revisions<'a>(form: &'a Form, name: &'a str) -> Result<Vec<(RequestId, &'a str)>, Refusal> {
    let read = |item: &'a str| item.split_once(' ').and_then(|(id, digest)| Some((RequestId::parse(id)?, digest)));
    let all: Option<Vec<_>> = form.all(name).map(read).collect();
    all.filter(|all| all.len() <= MOST).ok_or_else(|| Refusal::new(Code::Malformed, ""))
}

async fn decide_one(
    app: &App,
    reviewer: &Reviewer,
    form: &Form,
    id: &RequestId,
    decide: Decide,
) -> Result<Decided, Refusal> {
    app.gate.decide(signing(app, reviewer, form, id.as_str()).await?, id.clone(), decide).await
}

/// Also takes an Undo from the page of results, whose lines then come with it.
pub async fn decide(
    With(app): With<App>,
    Path(name): Path<String>,
    filter: Filter,
    Submitted(reviewer, form): Submitted,
) -> Shown {
    let (action, verdict, caller) =
        (action(&app, &reviewer, &name).await?, form.parsed::<Verdict>("verdict")?, reviewer.caller());
    let (chosen, mut left, mut lines) = (revisions(&form, "item")?, revisions(&form, "shown")?, lines_of(&form)?);
    if chosen.is_empty() {
        return Err(ErrorPage::about(Code::Invalid, "none-chosen"));
    }
    left.retain(|shown| !chosen.contains(shown));
    let (comment, mut refusals) = (form.typed("comment"), Vec::new());
    for (id, digest) in &chosen {
        let before = app.gate.get(&caller, id).await.map(|before| before.request);
        let decide = Decide {
            verdict,
            digest: (*digest).into(),
            comment: comment.clone(),
            content: None,
            standing: None,
            via: Via::Inbox,
        };
        let refusal = match &before {
            Ok(before) if before.action != action.name => Some(Refusal::new(Code::Forbidden, "")),
            Err(refusal) if refusal.code != Code::NotFound => Some(refusal.clone()),
            _ => match decide_one(&app, &reviewer, &form, id, decide).await {
                Ok(done) if done.effect == DecisionEffect::RepeatOnOlderRevision => {
                    Some(Refusal::new(Code::StaleDigest, ""))
                }
                done => done.err(),
            },
        };
        Line::new(id, digest, before.as_ref().ok(), refusal.as_ref().map(|refusal| refusal.code)).put_in(&mut lines);
        refusals.extend(refusal);
    }
    // No decision holds the comment, so the page of the refusal gives it back.
    if let Some(refusal) = refusals.pop().filter(|_| comment.is_some() && refusals.len() + 1 == chosen.len()) {
        return Err(ErrorPage::from(refusal));
    }
    // The script unticks what changes while the page is open, and the reader may not have noticed.
    for (id, digest) in left {
        let Ok(now) = app.gate.get(&caller, &id).await else { continue };
        if now.request.digest() != digest || now.request.state != State::Pending {
            Line::new(&id, digest, Some(&now.request), None).put_in(&mut lines);
        }
    }
    Ok(Redirect::to(&result_page(&action.name, &lines, &filter)).into_response())
}
