//! The request page.

use askama::Template;
use axum::extract::{Path, State as With};
use visto_channels::card::{Card, Difference, Edit, label};
use visto_core::{
    Refusal, Timestamp,
    authority::Person,
    id::RequestId,
    lifecycle::{Ability, abilities},
    request::{Decider, Decision, Request, State, Verdict},
};
use visto_gate::{Gate, Shelf, Snapshot};

use super::{
    form::Form,
    lookup::{Done, given_with, load, next_waiting, related, undo_until},
    page::{Shown, render},
    text::{address, brief, ends, literal, size},
    timeline::{
        Moment, {self},
    },
    visitor::{Reviewer, Visitor},
};
use crate::{api::attachment, app::App};

const MOST_NAMES: usize = 4;

pub fn name_of(decision: &Decision) -> &str {
    let (Decider::Person { name, .. } | Decider::Rule(name)) = &decision.by;
    name
}

/// How the current revision differs from the last one that this person saw.
struct Changes<'a> {
    since: u32,
    was_seen: bool,
    asked: Vec<&'a Decision>,
    differences: Vec<Difference>,
}

async fn changes<'a>(
    gate: &Gate,
    person: &Person,
    request: &'a Request,
    query: &Form,
) -> Result<Option<Changes<'a>>, Refusal> {
    let current = request.sealed().revision;
    if current < 2 {
        return Ok(None);
    }
    let decided = request.decisions.iter().filter(|decision| decision.by.is(person)).map(|decision| decision.revision);
    let sighted = gate.viewed_revisions(request, person).await?;
    let is_earlier = |revision: &u32| (1..current).contains(revision);
    let seen = query.parsed("since").ok().filter(is_earlier).or(decided.chain(sighted).filter(is_earlier).max());
    let since = seen.unwrap_or(current - 1);
    let Some(earlier) = gate.revision(request, since).await? else { return Ok(None) };
    let asked_for = |decision: &&Decision| {
        decision.verdict == Verdict::RequestChanges && (since..current).contains(&decision.revision)
    };
    Ok(Some(Changes {
        since,
        was_seen: seen.is_some(),
        asked: request.decisions.iter().filter(asked_for).collect(),
        differences: Card::new(request.sealed()).changes_since(&Card::new(earlier.sealed())),
    }))
}

/// A requirement that is not met yet, with the listed people who could still help to meet it.
struct Need {
    approvals: u32,
    permissions: String,
    names: Vec<String>,
}

async fn needs(gate: &Gate, reviewer: &Reviewer, request: &Request) -> Result<Vec<Need>, Refusal> {
    if request.state != State::Pending || request.approvals_needed() < 2 {
        return Ok(Vec::new());
    }
    let mut people = gate.people().await?;
    people.retain(|person| {
        request.may_be_approved_by(person, reviewer.v.now) && !request.approvals().any(|given| given.by.is(person))
    });
    people.sort_by_key(|person| person.id != reviewer.person.id);
    let name =
        |person: &Person| if person.id == reviewer.person.id { reviewer.v.t("you") } else { person.name().into() };
    let needs = request.sealed().needs.iter().enumerate().map(|(position, need)| {
        let mut able = people.iter().filter(|person| request.fills(person).contains(&position));
        let mut names: Vec<_> = able.by_ref().take(MOST_NAMES).map(name).collect();
        names.extend(able.next().map(|_| "…".into()));
        let approvals =
            given_with(request, &vec![&[position][..]; need.approvals as usize]) - request.approvals_given();
        Need { approvals, permissions: need.permissions.join(" + "), names }
    });
    Ok(needs.filter(|need| need.approvals > 0).collect())
}

#[derive(Template)]
#[template(path = "request.html")]
struct RequestPage<'a> {
    v: &'a Visitor,
    request: &'a Request,
    card: Card<'a>,
    can: Vec<Ability>,
    /// Names the message that says where the request stands for this person.
    standing: &'static str,
    undo: Option<Timestamp>,
    needs: Vec<Need>,
    related: Vec<Request>,
    changes: Option<Changes<'a>>,
    timeline: Vec<Moment>,
    next: Option<RequestId>,
    done: Option<Done>,
    is_preview: bool,
}

fn standing(request: &Request, person: &Person, can: &[Ability]) -> &'static str {
    let with_mine = given_with(request, &[&request.fills(person)]);
    match request.state {
        State::Pending if can.contains(&Ability::Approve) && request.approvals_needed() < 2 => "yours-alone",
        State::Pending if can.contains(&Ability::Approve) && with_mine == request.approvals_needed() => "yours-last",
        State::Pending if can.contains(&Ability::Approve) && with_mine == request.approvals_given() => "not-yours",
        State::Pending if can.contains(&Ability::Approve) => "yours-too",
        State::Pending if !request.may_be_decided_by(person) => "read-only",
        State::Pending if request.approvals().any(|given| given.by.is(person)) => "given",
        State::Pending if request.sealed().not_by.is_some() && request.sealed().not_by == person.email => "own",
        State::Pending => "too-late",
        state => state.as_str(),
    }
}

pub async fn show(With(app): With<App>, mut reviewer: Reviewer, Path(id): Path<String>, query: Form) -> Shown {
    let Snapshot { request, now, .. } = load(&app, &mut reviewer, &id).await?;
    let (gate, person, request) = (&*app.gate, &reviewer.person, &request);
    let can = abilities(request, &reviewer.caller(), now);
    let page = RequestPage {
        v: &reviewer.v,
        request,
        card: Card::new(request.sealed()),
        standing: standing(request, person, &can),
        undo: undo_until(request, person, now),
        can,
        needs: needs(gate, &reviewer, request).await?,
        related: related(gate, person, request).await?,
        changes: changes(gate, person, request, &query).await?,
        timeline: timeline::of(gate.events(request).await?, &reviewer.v),
        next: next_waiting(gate, person, request).await?,
        done: Done::of(&app, &reviewer, &query).await,
        is_preview: false,
    };
    Ok(render(&page))
}

pub async fn download(With(app): With<App>, reviewer: Reviewer, Path((id, file)): Path<(String, String)>) -> Shown {
    let id = RequestId::parse(&id).ok_or_else(Refusal::no_such_request)?;
    Ok(attachment(app.gate.download(&reviewer.caller(), &id, &file).await?))
}
