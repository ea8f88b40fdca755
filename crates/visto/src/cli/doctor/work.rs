//! Whether requests can be decided, and whether they then go out.

use anyhow::Result;
use visto_core::{
    Period, attention,
    authority::{ADMINISTER, AUDIT, Grant, Person},
    cause::Cause,
};
use visto_gate::{Browse, Gate, Shelf};

use super::finding::Finding;
use crate::cli::check::unheld_permissions;

/// Jobs are normally taken within a second of being due.
const LAG: Period = Period::minutes(1);
const MOST_STUCK: usize = 500;
const NAMED: usize = 3;

/// With `has_outsiders`, people may bring grants that the gate's list does not show.
pub fn permissions(gate: &Gate, people: &[Person], has_outsiders: bool) -> Vec<Finding> {
    let (catalog, people): (_, Vec<_>) = (gate.catalog(), people.iter().map(Person::if_confirmed).collect());
    let unheld = unheld_permissions(&**catalog, &people);
    if unheld.is_empty() {
        return vec![Finding::ok("permissions", "Somebody holds each one that the actions need.")];
    }
    let finding = |permission| {
        let (detail, advice) =
            (format!("Nobody holds `{permission}`"), format!("Run: visto people add EMAIL --grant {permission}"));
        match has_outsiders {
            true => Finding::warning("permissions", detail + ", unless they bring it when they sign in.", &advice),
            false => Finding::problem("permissions", detail + ".", &advice),
        }
    };
    unheld.into_iter().map(finding).collect()
}

/// Whether anyone could approve the requests that need a passkey.
pub fn passkeys(gate: &Gate, people: &[Person], has_outsiders: bool) -> Vec<Finding> {
    let has_passkey = |person: &&Person| person.passkeys.iter().any(|passkey| passkey.is_confirmed());
    let signers: Vec<_> = people.iter().filter(has_passkey).map(Person::if_confirmed).collect();
    let (catalog, mut findings) = (gate.catalog(), Vec::new());
    for action in catalog.all_settings().into_iter().filter(|action| action.may_need_passkey()) {
        let (name, permission, url) = (&action.name, &action.permission, catalog.public_url());
        let may_approve =
            |person: &Person| has_outsiders || person.grants.iter().any(|grant| grant.permission == *permission);
        if visto_gate::relying_party(url).is_none() {
            let detail = format!("`{name}` requires passkeys, which do not work at {url}.");
            let advice = "Set `public_url` to an https address with a host name, or to \"localhost\".";
            findings.push(Finding::problem("passkeys", detail, advice));
        } else if !signers.iter().any(may_approve) {
            let detail = format!("`{name}` requires passkeys, and nobody with `{permission}` has a confirmed one.");
            let advice =
                "Have a reviewer add one on their account page. Then run: visto people confirm-passkey EMAIL ID";
            findings.push(Finding::warning("passkeys", detail, advice));
        }
    }
    findings
}

/// Whether anyone could approve what an administrator asks for.
pub fn administrators(gate: &Gate, people: &[Person]) -> Option<Finding> {
    let count = people.iter().filter(|person| person.holds(ADMINISTER, None)).count();
    let detail = format!("`admin_approvals` needs two administrators, and this installation has {count}.");
    let advice = "Run: visto people add EMAIL --admin";
    let lacks_one = count < 2 && gate.catalog().admin_desk().takes_two();
    lacks_one.then(|| Finding::warning("administrators", detail, advice))
}

pub fn keyless_agents(names: &[String]) -> Option<Finding> {
    let named = names.iter().take(NAMED).cloned().collect::<Vec<_>>().join(", ");
    let detail = format!("Agents that have no key: {}, such as {named}.", names.len());
    (!names.is_empty()).then(|| Finding::warning("agents", detail, "Give each one with: visto agents rotate NAME"))
}

pub async fn pauses(gate: &Gate) -> Result<Vec<Finding>> {
    let advice = "`visto pauses` says what it covers, and `visto resume` ends it.";
    let pauses = gate.pauses().await?;
    let details = pauses.all.iter().map(|pause| format!("{} has been in force since {}.", pause.id, pause.at));
    Ok(details.map(|detail| Finding::warning("pauses", detail, advice)).collect())
}

pub async fn queues(gate: &Gate) -> Result<Finding> {
    // An agent takes its own continuations when it likes.
    let lags = gate.lags().await?.into_iter().filter(|(lane, _)| !lane.starts_with("pull"));
    Ok(match lags.max_by_key(|(_, lag)| *lag).filter(|(_, lag)| *lag > LAG) {
        Some((lane, lag)) => {
            let advice = "Check that a node is running. If one is, raise the destination's `concurrency`.";
            Finding::problem("queues", format!("A job for {lane} has been due for {lag}."), advice)
        }
        None => Finding::ok("queues", "No job is more than a minute late."),
    })
}

pub async fn stuck(gate: &Gate) -> Result<Vec<Finding>> {
    let auditor = Person::listed(String::new(), vec![Grant { permission: AUDIT.into(), scope: None }]);
    let found = gate.browse(&auditor, &Browse::shelf(Shelf::Attention), None, MOST_STUCK, |_, _| true).await?;
    let mut findings = Vec::new();
    for cause in Cause::ALL {
        let has_cause = found.requests.iter().filter(|one| attention::open_causes(one, found.now).contains(cause));
        let ids: Vec<_> = has_cause.map(|request| request.id.to_string()).collect();
        if !ids.is_empty() {
            let ((what, advice), at_least) = (explain(*cause), if found.next.is_some() { "at least " } else { "" });
            let named = ids.iter().take(NAMED).cloned().collect::<Vec<_>>().join(", ");
            let detail = format!("{what}: {at_least}{}, such as {named}.", ids.len());
            // These have ended or were meant, and stay listed only so that somebody notices.
            let is_settled = matches!(cause, Cause::Failed | Cause::Expired | Cause::Paused | Cause::Abandoned);
            findings.push(match is_settled {
                true => Finding::warning("requests", detail, advice),
                false => Finding::problem("requests", detail, advice),
            });
        }
    }
    if findings.is_empty() {
        findings.push(Finding::ok("requests", "None is stuck."));
    }
    Ok(findings)
}

fn explain(cause: Cause) -> (&'static str, &'static str) {
    const RETRIED: &str = "Fix the destination. Visto keeps trying until their deadlines.";
    const SEEN: &str = "Look at them under Needs attention in the inbox, and dismiss them there.";
    match cause {
        Cause::Unknown => {
            ("May or may not have arrived", "Ask the receiver, and settle each on its page in the inbox.")
        }
        Cause::Failed => ("Approved, and the delivery failed", SEEN),
        Cause::Unreachable => ("Approved, and the destination cannot be reached", RETRIED),
        Cause::Unauthorized => ("Approved, and the destination refuses the credentials", RETRIED),
        Cause::Throttled => ("Approved, and the destination asks Visto to slow down", "Lower its `concurrency`."),
        Cause::Deferred => ("Approved, and the destination cannot take them now", RETRIED),
        Cause::Unconfirmed => ("Approved, and no attempt has had a clear answer", RETRIED),
        Cause::Unchecked => ("Approved, and their facts cannot be read again", "Fix the source of the facts."),
        Cause::Delayed => ("Approved, and waiting for their turn", "Check that a node runs, or raise `concurrency`."),
        Cause::Unclaimed => ("Approved, and not claimed by the agent", "Check that the agent is running."),
        Cause::Paused => ("Approved, and held by a pause", "`visto resume` shows what would go out, and asks."),
        Cause::Expired => ("Approved, and expired before going out", SEEN),
        Cause::Unheld => ("Waiting for a permission that nobody holds", "Grant it with `visto people add`."),
        Cause::Abandoned => ("Closed, and the agent has not learnt the outcome", "Check the agent's callback."),
    }
}
