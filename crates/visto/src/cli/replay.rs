//! `visto check --replay`: what the configuration's rules would have made of the stored requests.

use std::{
    fmt::Write,
    io::IsTerminal,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use visto_channels::notice::brief;
use visto_core::{
    Period,
    replay::{ActionReport, Counts, Disagreement, Report, RuleCounts, Skip, Was, Would},
};
use visto_gate::{Gate, Options};

use super::output::{Output, one_line};
use crate::{catalog::FileCatalog, config::Config, installation::open_existing};

/// Of each kind of disagreement. The JSON has them all.
const MOST_LISTED: usize = 50;

pub fn parse_period(text: &str) -> Result<Period, &'static str> {
    text.parse()
        .ok()
        .filter(|period| *period > Period::ZERO)
        .ok_or("must be a time of up to ten years, such as 24h or 30d")
}

pub async fn run(period: Period, action: Option<&str>, mut config: Config, output: Output) -> Result<()> {
    let gate = Gate::new(open_existing(&config).await?, FileCatalog::new(&mut config, None), Options::default());
    let report = gate.replay(period, action, progress()).await?;
    if let Some(name) = action.filter(|_| report.counts.requests == 0) {
        ensure!(gate.catalog().action(name, None).is_some(), "there is no action `{name}` in the configuration");
    }
    output.print(&report, &describe(&report))
}

/// A terminal gets one line that changes, and a log gets a line now and then.
fn progress() -> impl FnMut(u64, u64) {
    let is_terminal = std::io::stderr().is_terminal();
    let (interval, mut last) = (Duration::from_millis(if is_terminal { 100 } else { 2000 }), None::<(Instant, u64)>);
    move |done, total| {
        let is_end = done >= total;
        if last.is_none_or(|(at, shown)| shown < total && (is_end || at.elapsed() >= interval)) {
            last = Some((Instant::now(), done));
            eprint!(
                "Replayed {} of {total} requests.{}",
                done.min(total),
                if is_terminal && !is_end { '\r' } else { '\n' }
            );
        }
    }
}

fn describe(report: &Report) -> String {
    let counts = &report.counts;
    if counts.requests == 0 {
        return "There are no requests from that time.".into();
    }
    let mut text = format!(
        "Requests: {}. The rules would have approved {}, rejected {}, and left {} to people.\nReviews saved: {}.",
        counts.requests, counts.approved_by_rule, counts.rejected_by_rule, counts.asked, counts.reviews_saved
    );
    if counts.reviews_added > 0 {
        let _ = write!(text, " Reviews added, where a rule decided before: {}.", counts.reviews_added);
    }
    text.push('\n');
    if counts.by_standing_approval > 0 {
        let _ =
            writeln!(text, "Of those left to people, standing approvals let through {}.", counts.by_standing_approval);
    }
    let that = |would| report.disagreements.iter().filter(|one| one.would == would).collect::<Vec<_>>();
    if that(Would::Approved).is_empty() {
        text += "They would have approved nothing that a person rejected, edited or sent back.\n";
    }
    list(&mut text, "Warning: they would have approved these, though a person said no", &that(Would::Approved));
    list(
        &mut text,
        "Only a spent budget would have stopped these, to which a person said no",
        &Vec::from_iter(&report.near_misses),
    );
    list(&mut text, "They would have rejected these, though a person approved", &that(Would::Rejected));

    for (name, ActionReport { counts, rules }) in report.actions.iter().filter(|(_, action)| !action.rules.is_empty()) {
        let _ = writeln!(text, "\n{name}: requests {}, reviews saved {}", counts.requests, counts.reviews_saved);
        for RuleCounts { rule, then, applied, over_budget, failed } in rules {
            let more = [("over its budget", over_budget), ("could not be evaluated", failed)];
            let more: String = more.iter().filter(|(_, n)| **n > 0).map(|(what, n)| format!(", {what} {n}")).collect();
            let _ = writeln!(text, "  {then:<7}  {}: applied {applied}{more}", one_line(rule));
        }
    }
    by_tenant(&mut text, report);
    if !report.skipped.is_empty() {
        text += "\nNot replayed\n";
    }
    for (why, count) in Skip::ALL.iter().filter_map(|why| Some((why, report.skipped.get(why.as_str())?))) {
        let why = match why {
            Skip::Draft => "Never more than a draft",
            Skip::Erased => "Erased",
            Skip::Altered => "Altered in the database (run: visto audit verify)",
            Skip::ActionGone => "Of an action that is not in this configuration",
            Skip::ContentUnfit => "With content that does not fit this configuration's fields",
            Skip::FactsMissing => "Without a fact that a rule reads",
        };
        let _ = writeln!(text, "  {why}: {count}");
    }
    text
}

/// The busiest first.
fn by_tenant(text: &mut String, report: &Report) {
    let mut tenants = Vec::from_iter(&report.tenants);
    tenants.sort_by_key(|(_, counts)| std::cmp::Reverse(counts.requests));
    *text += if tenants.is_empty() { "" } else { "\nBy tenant\n" };
    for (scope, Counts { requests, approved_by_rule, rejected_by_rule, reviews_saved, .. }) in
        tenants.iter().take(MOST_LISTED)
    {
        let against = report.disagreements.iter().filter(|one| one.tenant.as_ref() == Some(*scope)).count();
        let _ = writeln!(
            text,
            "  {}: requests {requests}, approved {approved_by_rule}, rejected {rejected_by_rule}, \
             reviews saved {reviews_saved}, against a person's word {against}",
            one_line(scope)
        );
    }
    if tenants.len() > MOST_LISTED {
        let _ = writeln!(text, "  Those are the busiest {MOST_LISTED}. --json lists them all.");
    }
}

fn list(text: &mut String, heading: &str, all: &[&Disagreement]) {
    if !all.is_empty() {
        let _ = writeln!(text, "\n{heading}: {}", all.len());
    }
    for Disagreement { id, was, title, rule, by, comment, .. } in all.iter().take(MOST_LISTED) {
        let was = if *was == Was::ChangesRequested { "sent back" } else { was.as_str() };
        let comment = comment.as_ref().map(|comment| format!(": {}", brief(comment, 200))).unwrap_or_default();
        let _ = writeln!(
            text,
            "  {id}  {}\n    rule: {}\n    {was} by {}{comment}",
            brief(title, 200),
            one_line(rule),
            one_line(by)
        );
    }
    if all.len() > MOST_LISTED {
        let _ = writeln!(text, "  Those are the first {MOST_LISTED}. --json lists them all.");
    }
}
