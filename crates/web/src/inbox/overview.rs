//! For each action: how many requests came, what became of them, and how long people took.

use std::{cmp::Reverse, collections::BTreeMap};

use askama::Template;
use axum::extract::State as With;
use visto_channels::card::label;
use visto_core::{
    Period, Timestamp,
    request::{Request, State, Verdict, Via},
    words,
};
use visto_gate::{Browse, Shelf};

use super::{
    page::{Shown, render},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const DAYS: usize = 30;
const DAY: i64 = Period::days(1).0;
const STEP: usize = 250;
/// Figures come from the requests themselves, so that deciding pays for no counters. This bounds the reading.
const MOST_STEPS: usize = 20;
/// Fewer settled requests than this prove nothing.
const ENOUGH: usize = 10;
const NEARLY_ALWAYS_PERCENT: usize = 95;
const OFTEN_PERCENT: usize = 20;
/// The upper ends of the bars of the time to decide. One more bar takes the rest.
const WAITS: [Period; 5] =
    [Period::minutes(1), Period::minutes(10), Period::hours(1), Period::hours(8), Period::days(1)];

words! {
    enum Category {
        Unchanged = "unchanged",
        Changed = "changed",
        ByRule = "by-rule",
        Rejected = "rejected",
        Expired = "expired",
        Withdrawn = "withdrawn",
        Open = "open",
    }
}

fn category(request: &Request) -> Category {
    let was_changed = request.revisions.iter().any(|revision| revision.edited_by.is_some())
        || request.decisions.iter().any(|decision| decision.verdict == Verdict::RequestChanges);
    match request.state {
        State::Draft | State::Pending | State::ChangesRequested => Category::Open,
        State::Rejected => Category::Rejected,
        State::Expired => Category::Expired,
        State::Withdrawn => Category::Withdrawn,
        _ if was_changed => Category::Changed,
        _ if request.approvals_needed() == 0 => Category::ByRule,
        _ => Category::Unchanged,
    }
}

#[derive(Default)]
struct Figures {
    /// Oldest first.
    days: [usize; DAYS],
    categories: Vec<Category>,
    /// From the proposal to the first decision by a person.
    waits: Vec<Period>,
}

/// Positions and sizes are in percent of the chart.
struct Bar {
    label: String,
    count: usize,
    start: f32,
    size: f32,
}

fn columns(counts: &[usize], label: impl Fn(usize) -> String) -> Vec<Bar> {
    let (most, width) = (counts.iter().copied().max().unwrap_or(0).max(1) as f32, 100.0 / counts.len() as f32);
    let bar = |(index, count): (usize, &usize)| Bar {
        label: label(index),
        count: *count,
        start: index as f32 * width,
        size: *count as f32 * 100.0 / most,
    };
    counts.iter().enumerate().map(bar).collect()
}

impl Figures {
    fn count(&self, wanted: Category) -> usize {
        self.categories.iter().filter(|category| **category == wanted).count()
    }

    fn volume(&self, now: &Timestamp) -> Vec<Bar> {
        let date = |index| (*now - Period::days((DAYS - 1 - index) as i64)).to_jiff().strftime("%Y-%m-%d").to_string();
        columns(&self.days, date)
    }

    fn busiest_day(&self) -> usize {
        self.days.iter().copied().max().unwrap_or(0)
    }

    fn outcomes(&self) -> Vec<Bar> {
        let mut end = 0.0;
        let bar = |category: &Category| {
            let (count, start) = (self.count(*category), end);
            let size = count as f32 * 100.0 / self.categories.len() as f32;
            end += size;
            Bar { label: category.to_string(), count, start, size }
        };
        Category::ALL.iter().map(bar).filter(|bar| bar.count > 0).collect()
    }

    fn speeds(&self) -> Vec<Bar> {
        let mut counts = [0; WAITS.len() + 1];
        self.waits.iter().for_each(|wait| counts[WAITS.partition_point(|end| end <= wait)] += 1);
        columns(&counts, |index| index.to_string())
    }

    fn median(&self, v: &Visitor) -> Option<String> {
        let mut waits = self.waits.clone();
        waits.sort_unstable();
        waits.get(waits.len() / 2).map(|wait| v.language.length(*wait))
    }

    /// The percentage that `wanted` makes of `among`, if it is at least `least` and there are enough to tell.
    fn share(&self, wanted: Category, among: &[Category], least: usize) -> Option<usize> {
        let all =
            Some(among.iter().map(|category| self.count(*category)).sum()).filter(|all: &usize| *all >= ENOUGH)?;
        Some(self.count(wanted) * 100 / all).filter(|percent| *percent >= least)
    }

    fn suits_a_rule(&self) -> Option<usize> {
        self.share(
            Category::Unchanged,
            &[Category::Unchanged, Category::Changed, Category::Rejected],
            NEARLY_ALWAYS_PERCENT,
        )
    }

    fn often_expires(&self) -> Option<usize> {
        self.share(
            Category::Expired,
            &[Category::Unchanged, Category::Changed, Category::Rejected, Category::Expired],
            OFTEN_PERCENT,
        )
    }
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    v: &'a Visitor,
    /// The busiest first.
    actions: Vec<(String, Figures)>,
    /// How many were read, if the period has more.
    cut_at: Option<usize>,
}

pub async fn show(With(app): With<App>, mut reviewer: Reviewer) -> Shown {
    let (mut actions, mut after) = (BTreeMap::<String, Figures>::new(), None);
    for _ in 0..MOST_STEPS {
        let found = app.gate.browse(&reviewer.person, &Browse::shelf(Shelf::All), after, STEP, |_, _| true).await?;
        (after, reviewer.v.now) = (found.next, found.now);
        for request in found.requests {
            let age = usize::try_from(found.now.0 / DAY - request.created_at.0 / DAY).unwrap_or(0);
            let Some(day) = (DAYS - 1).checked_sub(age) else {
                after = None;
                break;
            };
            let figures = actions.entry(request.action.clone()).or_default();
            figures.days[day] += 1;
            figures.categories.push(category(&request));
            let first = request.decisions.iter().find(|decision| decision.via != Via::Rule);
            figures.waits.extend(first.map(|decision| decision.at - request.created_at));
        }
        if after.is_none() {
            break;
        }
    }
    let cut_at = after.map(|_| actions.values().map(|figures| figures.categories.len()).sum());
    let mut actions = Vec::from_iter(actions);
    actions.sort_by_key(|(_, figures)| Reverse(figures.categories.len()));
    Ok(render(&OverviewPage { v: &reviewer.v, actions, cut_at }))
}
