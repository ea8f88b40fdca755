//! Draws each action's figures as charts, with advice where they call for it.

use std::cmp::Reverse;

use askama::Template;
use axum::extract::State;
use visto_channels::card::label;
use visto_core::{Period, Timestamp, replay::ENOUGH};
use visto_gate::overview::{Advice, Category, DAYS, Figures, Overview};

use super::{
    page::{Shown, render},
    visitor::{Reviewer, Visitor},
};
use crate::app::App;

const NEARLY_ALWAYS_PERCENT: usize = 95;
const OFTEN_PERCENT: usize = 20;
/// The upper ends of the bars of the time to decide. One more bar takes the rest.
const WAITS: [Period; 5] =
    [Period::minutes(1), Period::minutes(10), Period::hours(1), Period::hours(8), Period::days(1)];
/// Those that got an answer. One that then did not go out speaks against a rule, as a change does.
const ANSWERED: [Category; 6] = [
    Category::Unchanged,
    Category::Changed,
    Category::Rejected,
    Category::Failed,
    Category::Unconfirmed,
    Category::Unsent,
];

struct Charts(Figures);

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

impl Charts {
    fn total(&self) -> usize {
        self.0.total()
    }

    fn volume(&self, now: &Timestamp) -> Vec<Bar> {
        let date = |index| (*now - Period::days((DAYS - 1 - index) as i64)).to_jiff().strftime("%Y-%m-%d").to_string();
        columns(&self.0.days, date)
    }

    fn busiest_day(&self) -> usize {
        self.0.days.iter().copied().max().unwrap_or(0)
    }

    fn outcomes(&self) -> Vec<Bar> {
        let mut end = 0.0;
        let bar = |category: &Category| {
            let (count, start) = (self.0.count(*category), end);
            let size = count as f32 * 100.0 / self.total() as f32;
            end += size;
            Bar { label: category.to_string(), count, start, size }
        };
        Category::ALL.iter().map(bar).filter(|bar| bar.count > 0).collect()
    }

    fn speeds(&self) -> Vec<Bar> {
        let mut counts = [0; WAITS.len() + 1];
        self.0.waits.counts().for_each(|(wait, count)| counts[WAITS.partition_point(|end| *end <= wait)] += count);
        columns(&counts, |index| index.to_string())
    }

    fn median(&self, v: &Visitor) -> Option<String> {
        self.0.waits.median().map(|wait| v.language.length(wait))
    }

    fn answered(&self) -> usize {
        ANSWERED.iter().map(|category| self.0.count(*category)).sum()
    }

    fn advice(&self) -> Option<&Advice> {
        self.0.advice.as_ref()
    }

    fn suits_a_rule(&self) -> Option<usize> {
        share(self.0.count(Category::Unchanged), self.answered(), NEARLY_ALWAYS_PERCENT)
    }

    fn often_expires(&self) -> Option<usize> {
        let expired = self.0.count(Category::Expired);
        share(expired, self.answered() + expired, OFTEN_PERCENT)
    }
}

/// The percentage, if it is at least `least` and there are enough to tell.
fn share(part: usize, all: usize, least: usize) -> Option<usize> {
    (all >= ENOUGH).then(|| part * 100 / all).filter(|percent| *percent >= least)
}

#[derive(Template)]
#[template(path = "overview.html")]
struct OverviewPage<'a> {
    v: &'a Visitor,
    /// The busiest first.
    actions: Vec<(String, Charts)>,
}

pub async fn show(State(app): State<App>, reviewer: Reviewer) -> Shown {
    let Overview { actions, now } = app.gate.overview(&reviewer.person).await?;
    let mut actions: Vec<_> = actions.into_iter().map(|(name, figures)| (name, Charts(figures))).collect();
    actions.sort_by_key(|(_, charts)| Reverse(charts.total()));
    Ok(render(&OverviewPage { v: &Visitor { now, ..reviewer.v }, actions }))
}
