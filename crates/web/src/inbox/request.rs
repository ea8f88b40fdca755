//! The request page.

use askama::Template;
use axum::extract::{Path, State as With};
use visto_channels::card::{Card, Change, Edit, Patience, Subject, label};
use visto_core::{
    Refusal, Timestamp,
    id::{RequestId, StandingId},
    lifecycle::{Ability, abilities},
    request::{Request, State},
    seat::Seat,
};
use visto_gate::{Shelf, Snapshot};

use super::{
    chain::{Link, both_names, chain},
    changes::{Changes, changes, name_of},
    cover::{Offer, offers},
    filter::Filter,
    form::Form,
    live::{resent, stamp},
    lookup::{load, next_waiting, related, undo_until},
    outcome::Outcome,
    page::{Shown, render},
    standing::{destination_has_changed, next_try, retry_count, standing},
    text::{address, brief, ends, literal, size},
    timeline::{self, Moment},
    visitor::{Reviewer, Visitor},
};
use crate::{api::attachment, app::App};

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage<'a> {
    v: &'a Visitor,
    request: &'a Request,
    card: Card<'a>,
    can: Vec<Ability>,
    standing: &'static str,
    has_moved: bool,
    stamp: String,
    next_try: Option<Timestamp>,
    undo: Option<Timestamp>,
    chain: Vec<Link<'a>>,
    offers: Vec<Offer>,
    /// The standing approval that it gave or that let it through, after the message that says which.
    cover: Option<(&'static str, StandingId)>,
    /// The person in whose place the reader would decide.
    giver: Option<String>,
    retry_count: Option<String>,
    related: Vec<Request>,
    changes: Option<Changes<'a>>,
    timeline: Vec<Moment>,
    next: Option<RequestId>,
    done: Option<Outcome>,
    filter: &'a Filter,
    is_preview: bool,
}

pub async fn show(
    With(app): With<App>,
    mut reviewer: Reviewer,
    Path(id): Path<String>,
    filter: Filter,
    query: Form,
) -> Shown {
    let Snapshot { request, now, .. } = load(&app, &mut reviewer, &id).await?;
    let (gate, person, request) = (&*app.gate, &reviewer.person, &request);
    let can = abilities(request, &reviewer.caller(), now);
    let has_moved = destination_has_changed(gate, request).await;
    let events = gate.events(request).await?;
    let seat = request.seat_to_approve(person).or_else(|| request.seats(person).next());
    let page = RequestPage {
        v: &reviewer.v,
        request,
        card: Card::new(request.sealed()),
        standing: standing(request, person, &can),
        undo: undo_until(request, person, now),
        has_moved,
        stamp: stamp(request, has_moved),
        next_try: next_try(request, &events),
        retry_count: retry_count(request, &reviewer),
        offers: offers(request, &can, &reviewer.v),
        cover: request.decisions.iter().rev().filter(|made| made.revision == request.sealed().revision).find_map(
            |made| {
                Some((
                    if made.standing.is_some() { "cover-made" } else { "cover-gave" },
                    request.standing_behind(made)?,
                ))
            },
        ),
        giver: seat.and_then(Seat::on_behalf_of).map(|giver| giver.name().into()),
        can,
        chain: chain(gate, &reviewer, request).await?,
        related: related(gate, person, request).await?,
        changes: changes(gate, person, request, query.parsed("since").ok(), &mut Patience::default()).await?,
        timeline: timeline::of(events, &reviewer.v),
        next: next_waiting(gate, person, request, &filter.on(Shelf::Waiting)).await?,
        done: Outcome::just_done(&app, &reviewer, &query).await,
        filter: &filter,
        is_preview: false,
    };
    Ok(render(&page))
}

pub async fn download(With(app): With<App>, reviewer: Reviewer, Path((id, file)): Path<(String, String)>) -> Shown {
    let id = RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?;
    Ok(attachment(app.gate.download(&reviewer.caller(), &id, &file).await?))
}
