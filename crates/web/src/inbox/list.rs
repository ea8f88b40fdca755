//! The lists of requests.

use askama::Template;
use axum::extract::State as With;
use visto_channels::{Failing, card::label};
use visto_core::{
    Refusal, Timestamp,
    attention::open_causes,
    authority::{ADMINISTER, Person},
    cause::Cause,
    id::RequestId,
    pause::{Cover, Pause},
    request::{Decider, Request, State},
    revision::{FieldLook, FieldType, Message},
};
use visto_gate::{Browse, Browsed, Facets, Gate, Place, Shelf};

use super::{
    attention::Entry,
    filter::Filter,
    form::Form,
    lookup::waiting,
    outcome::Outcome,
    page::{Shown, render},
    text::{brief, literal},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const PAGE: usize = 50;
const QUEUE: usize = 20;

/// How many of each kind of name a filter offers. Any other can be typed.
const MOST_OFFERED: usize = 200;

/// One page of a shelf.
struct Listed {
    found: Browsed,
    /// What an administrator is told of without being allowed to see it.
    unseen: Vec<Request>,
    has_more_unseen: bool,
}

impl Listed {
    async fn find(gate: &Gate, person: &Person, browse: &Browse, after: Option<Place>) -> Result<Self, Refusal> {
        let (unseen, has_more_unseen) = match browse.shelf {
            Shelf::Attention if person.admin && after.is_none() => {
                let unseen = gate.unheld_out_of_sight(person, browse, PAGE).await?;
                (unseen.requests, unseen.next.is_some())
            }
            _ => Default::default(),
        };
        let found = match browse.shelf {
            Shelf::Waiting => waiting(gate, person, browse, after, PAGE).await?,
            _ => gate.browse(person, browse, after, PAGE, |_, _| true).await?,
        };
        Ok(Self { found, unseen, has_more_unseen })
    }

    fn count(&self, others: usize) -> String {
        count(self.found.requests.len() + self.unseen.len() + others, self.found.next.is_some() || self.has_more_unseen)
    }
}

fn count(shown: usize, has_more: bool) -> String {
    if shown == 0 { String::new() } else { format!("{shown}{}", if has_more { "+" } else { "" }) }
}

struct Row<'a> {
    request: &'a Request,
    title: String,
    is_unseen: bool,
    entry: Entry,
    /// To whom and for how much, as far as its fields say.
    whom: Option<String>,
    amount: Option<String>,
}

impl<'a> Row<'a> {
    fn new(request: &'a Request) -> Self {
        let sealed = request.sealed();
        let first = |is_wanted: fn(&FieldLook) -> bool| {
            sealed.fields.iter().filter(|look| is_wanted(look)).find_map(|look| {
                let value = sealed.content.get(&look.name)?.items().first().filter(|value| !value.is_blank())?;
                Some(brief(&look.show(value)))
            })
        };
        let whom = match &sealed.message {
            Some(Message::Mail(mail)) => mail.to.first().map(|to| brief(to)),
            _ => first(|look| look.kind == FieldType::Email),
        };
        let (title, is_unseen) = (brief(&sealed.heading()), false);
        Self { request, title, is_unseen, entry: Entry::default(), whom, amount: first(|look| look.unit.is_some()) }
    }

    /// It has nothing that the request says, and leads to where grants are given.
    fn unseen(request: &'a Request, Reviewer { person, v, .. }: &Reviewer) -> Self {
        let (title, entry) =
            (v.with("unseen", label(&request.action)), Entry::new(request, &[Cause::Unheld], person, v));
        Self { request, title, is_unseen: true, entry, whom: None, amount: None }
    }

    fn on(shelf: Shelf, request: &'a Request, Reviewer { person, v, .. }: &Reviewer) -> Self {
        let entry = match shelf {
            Shelf::Attention => Entry::new(request, &open_causes(request, v.now), person, v),
            _ => Entry::default(),
        };
        Self { entry, ..Self::new(request) }
    }

    fn step(&self) -> Option<u32> {
        self.request.turn().filter(|_| self.request.has_steps())
    }

    fn is_voided(&self) -> bool {
        self.request.state == State::Pending && self.request.approvals_voided() > 0
    }

    fn is_abandoned(&self) -> bool {
        let status = self.request.continuation.as_ref().map(|continuation| continuation.status());
        status == Some(visto_core::continuation::Status::Abandoned)
    }
}

/// The index may be a moment behind, so the page's own rows count too.
fn offered(mut facets: Facets, person: &Person, shown: &[Request]) -> [(&'static str, Vec<String>); 3] {
    facets.agents.extend(shown.iter().map(|request| request.agent_name.clone()));
    let scopes = shown.iter().map(|request| &request.scope).chain(person.grants.iter().map(|grant| &grant.scope));
    facets.scopes.extend(scopes.flatten().map(|scope| scope.as_str().into()));
    let parents = facets.scopes.iter().flat_map(|scope| scope.match_indices('/').map(|(at, _)| scope[..at].to_owned()));
    facets.scopes.extend(parents.collect::<Vec<_>>());
    // A scope for each chat must not crowd out those above it.
    let mut scopes = Vec::from_iter(facets.scopes);
    scopes.sort_by_key(|scope| scope.matches('/').count());
    [("agent", Vec::from_iter(facets.agents)), ("scope", scopes), ("decider", Vec::from_iter(facets.deciders))].map(
        |(kind, mut names)| {
            names.truncate(MOST_OFFERED);
            names.sort();
            (kind, names)
        },
    )
}

#[derive(Template)]
#[template(path = "list.html")]
struct ListPage<'a> {
    v: &'a Visitor,
    query: &'a Form,
    shelf: Shelf,
    /// Each with its count, which is empty for none.
    tabs: Vec<(Shelf, String)>,
    count: String,
    rows: Vec<Row<'a>>,
    filter: &'a Filter,
    /// Each filter that takes a name, with those that it offers.
    offered: [(&'static str, Vec<String>); 3],
    next: Option<String>,
    is_first: bool,
    is_partial: bool,
    /// Dismisses every row, if there are several that this person may dismiss.
    all_tickets: Option<String>,
    actions: Vec<&'a str>,
    batches: Vec<&'a str>,
    has_grants: bool,
    /// Whether there can be standing approvals for them to see.
    has_standing: bool,
    /// Whom they stand in for, and until when.
    mandates: Vec<(String, Timestamp)>,
    failing_channels: Vec<Failing>,
    pauses: Vec<Pause>,
    done: Option<Outcome>,
}

pub async fn list(With(app): With<App>, mut reviewer: Reviewer, query: Form) -> Shown {
    let (gate, person) = (&*app.gate, &reviewer.person);
    let filter = Filter::read(&query)?;
    let shown = if filter.is_search() { Shelf::All } else { query.parsed("show").unwrap_or(Shelf::Waiting) };
    let browse = filter.on(shown);
    let after = query.get("after").split_once('-').and_then(|(deadline, id)| {
        Some(Place { deadline: Timestamp(deadline.parse().ok()?), id: RequestId::parse(id)? })
    });
    let is_first = after.is_none();
    let listed = Listed::find(gate, person, &browse, after).await?;
    let found = &listed.found;
    let failing_channels = app.channels.failing(gate, person).await?;
    // A narrower pause names things that a reviewer may have no business with. Their requests tell of it.
    let mut pauses = Vec::new();
    if !person.admin {
        pauses.extend(gate.pauses().await?.of(&Cover::default()).cloned());
    }
    if let Ok(manager) = app.gate.manager(&reviewer.caller()) {
        pauses.extend(manager.pauses().await?);
    }
    let mut tabs = Vec::new();
    for tab in Shelf::ALL.iter().copied() {
        let others = if tab == Shelf::Attention { failing_channels.len() } else { 0 };
        tabs.push(match tab {
            Shelf::Drafts | Shelf::All => (tab, String::new()),
            _ if filter.is_empty() && is_first && tab == browse.shelf => (tab, listed.count(others)),
            _ => (tab, Listed::find(gate, person, &Browse::shelf(tab), None).await?.count(others)),
        });
    }

    let mut actions = gate.actions_for(&reviewer.caller(), None).await?;
    actions.retain(|action| action.concerns(person));
    let of_operator =
        |action: &&visto_core::action::Action| action.standing.is_some() && (person.admin || action.concerns(person));
    let has_standing =
        actions.iter().any(|action| action.standing.is_some()) || gate.catalog().all_settings().iter().any(of_operator);
    let has_several = |name: &str| found.requests.iter().filter(|request| request.action == name).count() > 1;
    let batches =
        actions.iter().filter(|action| browse.shelf == Shelf::Waiting && action.batch && has_several(&action.name));
    let done = Outcome::just_done(&app, &reviewer, &query).await;
    let offered = offered(gate.facets(person).await?, person, &found.requests);
    reviewer.v.now = found.now;
    let unseen = listed.unseen.iter().map(|request| Row::unseen(request, &reviewer));
    let rows: Vec<_> = unseen.chain(found.requests.iter().map(|request| Row::on(shown, request, &reviewer))).collect();
    let tickets: Vec<_> = rows.iter().filter_map(|row| row.entry.ticket.as_deref()).collect();
    Ok(render(&ListPage {
        all_tickets: (tickets.len() > 1).then(|| tickets.join(" ")),
        offered,
        is_first,
        is_partial: found.is_partial,
        v: &reviewer.v,
        query: &query,
        shelf: browse.shelf,
        count: tabs.first().map(|(_, count)| count.clone()).unwrap_or_default(),
        tabs,
        rows,
        next: found
            .next
            .as_ref()
            .map(|Place { deadline, id }| filter.link(&format!("/?show={}&after={}-{id}", browse.shelf, deadline.0))),
        filter: &filter,
        batches: batches.map(|action| action.name.as_str()).collect(),
        actions: actions.iter().map(|action| action.name.as_str()).collect(),
        has_grants: reviewer
            .person
            .reach()
            .iter()
            .any(|grant| grant.permission != ADMINISTER || reviewer.v.has_two_admins),
        has_standing,
        mandates: reviewer
            .person
            .mandates
            .iter()
            .map(|one| (Decider::person(&one.giver).name().into(), one.ends_at))
            .collect(),
        failing_channels,
        pauses,
        done,
    }))
}

/// The start of what is waiting, which the script puts beside the request `at` on a wide screen.
pub async fn queue(With(app): With<App>, mut reviewer: Reviewer, filter: Filter, query: Form) -> Shown {
    #[derive(Template)]
    #[template(path = "queue.html")]
    struct Queue<'a> {
        v: &'a Visitor,
        rows: Vec<Row<'a>>,
        count: String,
        filter: &'a Filter,
        /// Counted from one. Zero if it is not among them.
        at: usize,
    }

    let found = waiting(&app.gate, &reviewer.person, &filter.on(Shelf::Waiting), None, QUEUE).await?;
    reviewer.v.now = found.now;
    Ok(render(&Queue {
        filter: &filter,
        v: &reviewer.v,
        rows: found.requests.iter().map(Row::new).collect(),
        count: count(found.requests.len(), found.next.is_some()),
        at: found.requests.iter().position(|request| request.id.as_str() == query.get("at")).map_or(0, |at| at + 1),
    }))
}
