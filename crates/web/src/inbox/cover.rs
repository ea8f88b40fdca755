//! Standing approvals: the buttons that give one, and the pages that show and revoke them.

use askama::Template;
use axum::{
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};
use visto_channels::{
    card::label,
    cover::{NEXT_HOUR, coverage},
};
use visto_core::{Period, Refusal, Timestamp, lifecycle::Ability, request::Request};
use visto_gate::StandingView;

use super::{
    form::Submitted,
    page::{Shown, render},
    text::{brief, literal},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

/// Of those that one has let through: on the list of all, and on its own page.
const FEW: usize = 5;
const MANY: usize = 100;

/// A button that approves a request and those like it.
pub struct Offer {
    pub seconds: i64,
    pub label: String,
    pub covers: String,
}

/// For an hour, and for as long as the action allows.
pub fn offers(request: &Request, can: &[Ability], v: &Visitor) -> Vec<Offer> {
    let sealed = request.sealed();
    let Some(terms) = sealed.standing.as_ref().filter(|_| can.contains(&Ability::ApproveStanding)) else {
        return Vec::new();
    };
    let mut periods = vec![as_worded(terms.max_for.min(NEXT_HOUR)), as_worded(terms.max_for)];
    periods.dedup();
    let offer = |period: Period| Offer {
        seconds: period.0 / 1000,
        label: if period == NEXT_HOUR {
            v.t("approve-standing")
        } else {
            v.with("approve-standing-for", v.language.length(period))
        },
        covers: coverage(sealed, &request.agent_name, terms.max, v.language),
    };
    periods.into_iter().map(offer).collect()
}

/// Rounded down as its words are, so that a button gives no more time than it says.
fn as_worded(period: Period) -> Period {
    let unit = match period.0 / 1000 {
        ..60 => Period::seconds(1),
        60..7200 => Period::minutes(1),
        7200..172_800 => Period::hours(1),
        _ => Period::days(1),
    };
    Period(period.0 / unit.0 * unit.0)
}

struct Item {
    view: StandingView,
    covers: String,
    until: Timestamp,
    requests: Vec<Request>,
    /// How many more it has let through.
    more: usize,
}

impl Item {
    async fn new(app: &App, reviewer: &Reviewer, view: StandingView, most: usize) -> Result<Self, Refusal> {
        let (shown, v) = (&view.shown, &reviewer.v);
        let covers = match &view.revision {
            Some(revision) => {
                format!("{} {}", v.t("cover-lead"), coverage(revision.sealed(), &shown.agent, shown.max, v.language))
            }
            None => v.with2("cover-hidden", label(&shown.action), &shown.agent),
        };
        let requests = app.gate.let_through(&reviewer.caller(), &view, most).await?;
        let more = if requests.is_empty() { 0 } else { shown.requests.len().saturating_sub(most) };
        let until = shown.until.into();
        Ok(Self { view, covers, until, requests, more })
    }
}

#[derive(Template)]
#[template(path = "standing.html")]
struct Page<'a> {
    v: &'a Visitor,
    items: Vec<Item>,
}

pub async fn list(State(app): State<App>, reviewer: Reviewer) -> Shown {
    let mut items = Vec::new();
    for view in app.gate.standing_approvals(&reviewer.caller()).await? {
        items.push(Item::new(&app, &reviewer, view, FEW).await?);
    }
    Ok(render(&Page { v: &reviewer.v, items }))
}

pub async fn show(State(app): State<App>, reviewer: Reviewer, Path(id): Path<String>) -> Shown {
    let view = app.gate.standing_approval(&reviewer.caller(), &id).await?;
    let items = vec![Item::new(&app, &reviewer, view, MANY).await?];
    Ok(render(&Page { v: &reviewer.v, items }))
}

/// It leads to the approval's own page, which says that it has ended and what it let through.
pub async fn revoke(State(app): State<App>, Path(id): Path<String>, Submitted(reviewer, _): Submitted) -> Shown {
    let ended = app.gate.revoke_standing(&reviewer.caller(), &id).await?;
    Ok(Redirect::to(&format!("/standing/{}", ended.shown.id)).into_response())
}
