//! The lists of requests.

use askama::Template;
use axum::extract::State as With;
use visto_channels::{Failing, card::label};
use visto_core::{
    Refusal, Timestamp,
    authority::{Caller, Person},
    delivery::Resolution,
    id::RequestId,
    lifecycle::{Ability, abilities},
    request::Request,
    revision::{FieldLook, FieldType, Message},
};
use visto_gate::{Browse, Browsed, Gate, Place, Shelf};

use super::{
    filter::Filter,
    form::Form,
    lookup::waiting,
    outcome::Outcome,
    page::{Shown, render},
    text::brief,
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const PAGE: usize = 50;
const QUEUE: usize = 20;

async fn shelf(gate: &Gate, person: &Person, browse: &Browse, after: Option<Place>) -> Result<Browsed, Refusal> {
    let caller = Caller::Person(person.clone());
    let keep = |request: &Request, now| match browse.shelf {
        // A failure that a person declared has had its attention.
        Shelf::Attention => {
            let last = request.delivery.resolutions.last().filter(|last| last.attempt == request.delivery.attempts);
            last.is_none_or(|last| last.resolution != Resolution::NotSent)
                || abilities(request, &caller, now).contains(&Ability::Replay)
        }
        Shelf::Drafts => request.state.is_waiting(),
        Shelf::Waiting | Shelf::All => true,
    };
    if browse.shelf == Shelf::Waiting {
        return waiting(gate, person, browse, after, PAGE).await;
    }
    // A whole reference has an index, so it is found however old it is.
    if let Some(text) = browse.text.as_ref().filter(|_| after.is_none()) {
        let exact = Browse { reference: Some(text.clone()), text: None, ..browse.clone() };
        let found = gate.browse(person, &exact, None, PAGE, keep).await?;
        if !found.requests.is_empty() {
            return Ok(found);
        }
    }
    gate.browse(person, browse, after, PAGE, keep).await
}

struct Row<'a> {
    request: &'a Request,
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
        Self { request, whom, amount: first(|look| look.unit.is_some()) }
    }

    fn is_abandoned(&self) -> bool {
        let status = self.request.continuation.as_ref().map(|continuation| continuation.status());
        status == Some(visto_core::continuation::Status::Abandoned)
    }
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
    next: Option<String>,
    actions: Vec<&'a str>,
    batches: Vec<&'a str>,
    has_grants: bool,
    failing_channels: Vec<Failing>,
    done: Option<Outcome>,
}

fn count(found: &Browsed, others: usize) -> String {
    match found.requests.len() + others {
        0 => String::new(),
        count => format!("{count}{}", if found.next.is_some() { "+" } else { "" }),
    }
}

pub async fn list(With(app): With<App>, mut reviewer: Reviewer, query: Form) -> Shown {
    let (gate, person) = (&*app.gate, &reviewer.person);
    let filter = Filter::read(&query)?;
    // A search looks everywhere.
    let is_search = !query.get("q").trim().is_empty();
    let browse = filter.on(if is_search { Shelf::All } else { query.parsed("show").unwrap_or(Shelf::Waiting) });
    let after = query.get("after").split_once('-').and_then(|(deadline, id)| {
        Some(Place { deadline: Timestamp(deadline.parse().ok()?), id: RequestId::parse(id)? })
    });
    let is_whole = filter.is_empty() && after.is_none();
    let found = shelf(gate, person, &browse, after).await?;
    let failing_channels = app.channels.failing(gate, person).await?;
    let mut tabs = Vec::new();
    for tab in Shelf::ALL.iter().copied() {
        let others = if tab == Shelf::Attention { failing_channels.len() } else { 0 };
        tabs.push(match tab {
            Shelf::Drafts | Shelf::All => (tab, String::new()),
            _ if is_whole && tab == browse.shelf => (tab, count(&found, others)),
            _ => (tab, count(&shelf(gate, person, &Browse::shelf(tab), None).await?, others)),
        });
    }

    let actions: Vec<_> = gate.catalog().known_actions().into_iter().filter(|action| action.concerns(person)).collect();
    let has_several = |name: &str| found.requests.iter().filter(|request| request.action == name).count() > 1;
    let batches =
        actions.iter().filter(|action| browse.shelf == Shelf::Waiting && action.batch && has_several(&action.name));
    let done = Outcome::just_done(&app, &reviewer, &query).await;
    reviewer.v.now = found.now;
    Ok(render(&ListPage {
        v: &reviewer.v,
        query: &query,
        shelf: browse.shelf,
        count: tabs.first().map(|(_, count)| count.clone()).unwrap_or_default(),
        tabs,
        rows: found.requests.iter().map(Row::new).collect(),
        next: found
            .next
            .as_ref()
            .map(|Place { deadline, id }| filter.link(&format!("/?show={}&after={}-{id}", browse.shelf, deadline.0))),
        filter: &filter,
        batches: batches.map(|action| action.name.as_str()).collect(),
        actions: actions.iter().map(|action| action.name.as_str()).collect(),
        has_grants: !reviewer.person.grants.is_empty(),
        failing_channels,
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
        count: count(&found, 0),
        at: found.requests.iter().position(|request| request.id.as_str() == query.get("at")).map_or(0, |at| at + 1),
    }))
}
