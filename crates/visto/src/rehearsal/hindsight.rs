//! The trial of `visto check --replay`, which must say of a stored request what the rules really make of its content.

use anyhow::{Result, ensure};
use visto_client::{Decide, State, Verdict};
use visto_core::{
    Period,
    replay::{Was, Would},
};

use super::{
    Reading, Script,
    stage::{Stage, Tuning},
};

pub async fn replay(script: &Script, reading: &Reading) -> Result<String> {
    // A person says no while no rule can approve, and then the rules come back.
    let mut stage = Stage::open(script, Tuning::default()).await?;
    let request = stage.propose().await?;
    stage.add_reviewer(None).await?.decide(&request.id, &Decide::new(Verdict::Reject, &request.digest)).await?;
    stage.restart_with(&Tuning { keeps_rules: true, ..Tuning::default() }).await?;

    let before = stage.agent.events(&request.id).await?.len();
    let report = stage.gate().replay(Period::days(1), None, |_, _| ()).await?;
    let found: Vec<_> = report.disagreements.iter().map(|one| (one.rule.as_str(), one.was, one.would)).collect();
    let expected = Vec::from_iter(reading.approved_by().map(|rule| (rule, Was::Rejected, Would::Approved)));
    let counts = (report.counts.requests, report.counts.approved_by_rule + report.counts.asked);
    ensure!(counts == (1, 1), "it did not replay the one request. Skipped: {:?}", report.skipped);
    ensure!(found == expected, "it found the disagreements {found:?}, and the rules make them {expected:?}");
    ensure!(stage.agent.events(&request.id).await?.len() == before, "it added to the request's history");
    let said = match reading.approved_by() {
        Some(rule) => format!("it warns that `{rule}` would have approved what a person rejected"),
        None => "it leaves the request to people, as the rules do".into(),
    };
    Ok(format!("{said}; {}", stage.expect_nothing(&request, State::Rejected).await?))
}
