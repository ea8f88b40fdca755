//! The live trial: one approved message goes to the real destination twice, under one key.

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::sync::mpsc;
use visto_core::{
    delivery::{Answer, Report, SendResult},
    words,
};

use super::{
    Script,
    stage::{Stage, Tuning},
    witness::Witness,
};

words! {
    pub enum Finding {
        Deduplicates = "deduplicates",
        DoesNotDeduplicate = "does_not_deduplicate",
        CannotTell = "cannot_tell",
        NotAccepted = "not_accepted",
    }
}

#[derive(Serialize)]
pub struct Live {
    pub answers: Vec<Answer>,
    pub finding: Finding,
    pub passed: bool,
    pub explanation: String,
}

pub async fn send_twice(script: &Script) -> Result<Live> {
    let (witness, mut heard) = mpsc::unbounded_channel();
    let stage = Stage::open(script, Tuning { live: Some(Witness(witness)), ..Tuning::default() }).await?;
    stage.approve(&stage.propose().await?).await?;
    let reports = heard.recv().await.context("nothing was sent")?;

    let (finding, why) = judge(&reports);
    let advice = match (finding, stage.dedupes_for) {
        (Finding::Deduplicates, Some(_)) => "That bears out `dedupes_for`, though not for how long.",
        (Finding::Deduplicates, None) => "If its documentation promises that, you may set `dedupes_for`.",
        (Finding::DoesNotDeduplicate, Some(_)) => {
            "That does not bear out `dedupes_for`. Remove it, or a retry can send twice."
        }
        (Finding::DoesNotDeduplicate, None) => "Leave `dedupes_for` unset.",
        (Finding::CannotTell, _) => "Count at the destination before you rely on `dedupes_for`.",
        (Finding::NotAccepted, _) => "Mend that, and try again.",
    };
    let is_refuted = finding == Finding::DoesNotDeduplicate && stage.dedupes_for.is_some();
    Ok(Live {
        answers: reports.into_iter().map(|report| report.answer).collect(),
        finding,
        passed: finding != Finding::NotAccepted && !is_refuted,
        explanation: format!("{why} {advice}"),
    })
}

fn judge(reports: &[Report]) -> (Finding, &'static str) {
    let [first, second] = reports else {
        let why = match reports.first().map(|report| report.result) {
            Some(SendResult::InDoubt | SendResult::Unclear) => {
                "The first got no clear answer, so no second was sent. It may have taken effect."
            }
            _ => "The destination did not accept the first, so no second was sent.",
        };
        return (Finding::NotAccepted, why);
    };
    let [first_body, second_body] = [first, second].map(|report| report.answer.response.as_deref().unwrap_or(""));
    let [first_json, second_json] = [first_body, second_body].map(|body| visto_core::Json::parse(body.as_bytes()).ok());
    let is_same = first_body == second_body || (first_json.is_some() && first_json == second_json);
    // An id nearly always has a digit. SMTP's own status code does not count as one.
    let has_id = first_body.trim_start_matches("2.0.0").contains(|c: char| c.is_ascii_digit());
    match second.result {
        _ if second.answer.status == Some(409) => {
            (Finding::Deduplicates, "The destination refused the second as a conflict.")
        }
        SendResult::Accepted if !is_same => {
            (Finding::DoesNotDeduplicate, "Both were accepted, with different answers.")
        }
        SendResult::Accepted if has_id => (Finding::Deduplicates, "The second got the first one's answer."),
        SendResult::Accepted => {
            (Finding::CannotTell, "Both got the same answer, but it has no id that would tell two apart.")
        }
        _ => (Finding::CannotTell, "The second was not accepted, which may or may not be because of its key."),
    }
}
