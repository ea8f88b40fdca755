//! The live trial: one approved message goes to the real destination twice, under one key.

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Serialize;
use tokio::sync::mpsc;
use visto_core::{
    delivery::{self, Answer, Check, Report, SendResult},
    words,
};
use visto_gate::TokenStore;

use super::{
    Script,
    stage::{Stage, Tuning},
    witness::Witness,
};
use crate::installation::open_store;

/// A receiver may take a moment to list what it has taken.
const PAUSES: [u64; 4] = [0, 1, 2, 5];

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
    /// What `confirm` found before the message was sent, and afterwards.
    pub checks: Vec<Check>,
    pub passed: bool,
    pub explanation: String,
}

pub async fn send_twice(script: &Script) -> Result<Live> {
    let (config, action) = script.load()?;
    let real = config.destinations.iter().find(|one| Some(&*one.identity.name) == action.destination());
    let real = real.context("the action has no destination")?;
    // A refresh token that was replaced here and then forgotten would lock the real gate out.
    let own = if real.transport.stores_tokens() { Some(TokenStore::of(open_store(&config).await?)) } else { None };
    let (reports, mut heard) = mpsc::unbounded_channel();
    let live = Some(Witness { reports, tokens: own.clone() });
    let stage = Stage::open(script, Tuning { live, ..Tuning::default() }).await?;
    let tokens = own.clone().unwrap_or_else(|| stage.token_store());

    let trial = async {
        let request = stage.propose().await?;
        let (revision, mut checks) = (stage.revision(&request).await?, Vec::new());
        let check = || real.check(revision.sealed(), &request.delivery.idempotency_key, &tokens);
        if revision.sealed().confirm().is_some() {
            checks.push(check().await);
        }
        stage.approve(&request).await?;
        let reports = heard.recv().await.context("nothing was sent")?;
        if !checks.is_empty() && reports.len() > 1 {
            for pause in PAUSES {
                tokio::time::sleep(Duration::from_secs(pause)).await;
                checks.truncate(1);
                if checks.push_mut(check().await).finding == delivery::Finding::Arrived {
                    break;
                }
            }
        }
        anyhow::Ok((reports, checks))
    };
    let tried = trial.await;
    if let Some(own) = own {
        own.close().await;
    }
    let (reports, checks) = tried?;

    let (finding, why) = judge(&reports);
    let advice = match (finding, stage.dedupes_for) {
        (Finding::Deduplicates, Some(_)) => "That supports `dedupes_for`, though not for how long.",
        (Finding::Deduplicates, None) => "If its documentation promises that, you may set `dedupes_for`.",
        (Finding::DoesNotDeduplicate, Some(_)) => {
            "That does not support `dedupes_for`. Remove it, or a retry can send twice."
        }
        (Finding::DoesNotDeduplicate, None) => "Leave `dedupes_for` unset.",
        (Finding::CannotTell, _) => "Count at the destination before you rely on `dedupes_for`.",
        (Finding::NotAccepted, _) => "Fix that, and try again.",
    };
    let is_refuted = finding == Finding::DoesNotDeduplicate && stage.dedupes_for.is_some();
    let (is_sound, of_confirm) = judge_checks(&checks);
    Ok(Live {
        checks,
        answers: reports.into_iter().map(|report| report.answer).collect(),
        finding,
        passed: finding != Finding::NotAccepted && !is_refuted && is_sound,
        explanation: format!("{why} {advice}{of_confirm}"),
    })
}

fn judge_checks(checks: &[Check]) -> (bool, &'static str) {
    use delivery::Finding::Arrived;
    match checks.iter().map(|check| check.finding).collect::<Vec<_>>()[..] {
        [Arrived, ..] => {
            (false, " `confirm` found it before it was sent, so it could call a lost message `sent`. Narrow it.")
        }
        [_, Arrived] => (true, " `confirm` found it once it was sent, and not before."),
        [_, _] => (false, " `confirm` did not find it after it was sent. Check its `path` and its `arrived_when`."),
        _ => (true, ""),
    }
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
