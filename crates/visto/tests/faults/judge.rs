//! Holds the gate's final word against the ledger. What is doubled or unapproved was counted as it arrived.
//!
//! A request is lost if the database lacks a proposal, a revision or a decision that was acknowledged, or if it was
//! approved and has neither arrived nor become `unknown`. A restore may forget only the calls that were acknowledged
//! after the backup began and before the nodes were stopped.

use std::collections::BTreeMap;

use visto_client::{Finding, Request, State, Verdict};

use crate::{
    ledger::{Breach, Entry, Ledger, Stage, hash},
    plan::{Kind, Plan},
};

#[derive(Default)]
pub struct Figures(BTreeMap<&'static str, usize>);

impl Figures {
    pub fn get(&self, what: &str) -> usize {
        self.0.get(what).copied().unwrap_or(0)
    }

    fn count(&mut self, what: &'static str, more: impl TryInto<usize>) {
        *self.0.entry(what).or_default() += more.try_into().unwrap_or(0);
    }

    pub fn print(&self) {
        self.0.iter().for_each(|(what, count)| println!("{count:>9} {what}"));
    }

    pub fn judge(&mut self, ledger: &mut Ledger, request: &Request) {
        let Some(plan) = request.key.as_deref().and_then(|key| ledger.find(key)) else {
            return ledger.breach(Breach::Other, format!("nobody proposed {}", request.id));
        };
        let entry = ledger.entries[plan.number].clone();
        ledger.entries[plan.number].is_listed = true;
        if let Err((breach, what)) = check(&plan, &entry, request) {
            let Request { id, state, revision, .. } = request;
            ledger.breach(breach, format!("{id}, {state} at revision {revision}, {what}: {plan:?} {entry:?}"));
        }

        let (is_sent, is_unknown) = (request.state == State::Sent, request.state == State::Unknown);
        let (is_restored, has_arrived) = (request.warning.is_some(), entry.arrivals > 0);
        let finding = request.delivery.confirmation.as_ref().map(|confirmation| confirmation.finding);
        self.count("requests", 1);
        self.count(request.state.as_str(), 1);
        self.count("sent for a tenant", is_sent && plan.tenant.is_some());
        self.count("sent after a recheck of facts", is_sent && request.delivery.rechecked_at.is_some());
        self.count("sent after a changed fact and a second approval", is_sent && plan.has_stale_facts);
        self.count("sent, as `confirm` found", is_sent && finding == Some(Finding::Arrived));
        self.count("repeats under the same key", entry.arrivals.saturating_sub(1));
        self.count("unknown through a fault", is_unknown && !is_restored);
        self.count("unknown through a fault, and had arrived", is_unknown && !is_restored && has_arrived);
        self.count("unknown through the restore", is_unknown && is_restored);
        self.count("unknown through the restore, and had arrived", is_unknown && is_restored && has_arrived);
        self.count("set back by the restore", !Stage::of(request).includes(entry.told));
    }

    /// For the requests that the gate did not list.
    pub fn judge_the_rest(&mut self, ledger: &mut Ledger) {
        for number in 0..ledger.entries.len() {
            let entry = ledger.entries[number].clone();
            if !entry.is_listed && entry.kept != Stage::default() {
                ledger.breach(Breach::Lost, format!("{} is gone: {entry:?}", ledger.plan(number).name()));
            } else if !entry.is_listed && entry.id != 0 {
                self.count("proposed after the backup began, and gone with the restore", 1);
            }
        }
    }
}

fn check(plan: &Plan, entry: &Entry, request: &Request) -> Result<(), (Breach, &'static str)> {
    let require = |holds: bool, breach, what| holds.then_some(()).ok_or((breach, what));
    require(!entry.is_listed, Breach::Doubled, "is a second request of its proposal")?;
    require(entry.id == 0 || entry.id == hash(&request.id), Breach::Lost, "has another id than was acknowledged")?;
    require(Stage::of(request).includes(entry.kept), Breach::Lost, "lacks what was acknowledged")?;
    let content = plan.text(plan.is_revised && request.revision > 1);
    require(request.content.as_str() == content, Breach::Lost, "has other content")?;

    let planned = usize::from(plan.verdict.is_some()) + usize::from(plan.has_stale_facts);
    let are_planned = request.decisions.iter().all(|decision| Some(decision.verdict) == plan.verdict);
    require(are_planned && request.decisions.len() <= planned, Breach::Other, "has a decision that nobody made")?;

    let (is_restored, has_arrived) = (request.warning.is_some(), entry.arrivals > 0);
    let verdict = request.decisions.last().filter(|last| last.revision == request.revision).map(|last| last.verdict);
    match (verdict, request.state) {
        (Some(Verdict::Approve), State::Sent) => require(has_arrived, Breach::Lost, "never arrived")?,
        (Some(Verdict::Approve), State::Unknown) => {
            let is_explained = match plan.kind {
                Kind::Deduplicating => false,
                Kind::Confirming => request.delivery.confirmation.is_some(),
                Kind::Plain => true,
            };
            require(is_explained || is_restored, Breach::Other, "was left to a person, though its receiver can tell")?
        }
        (Some(Verdict::Approve), _) => return Err((Breach::Lost, "was approved, and is not sent or in doubt")),
        (None, State::Pending) => {
            require(!has_arrived || is_restored, Breach::Other, "has arrived, and waits without a warning")?
        }
        (None, State::Expired) if plan.verdict.is_none() => {}
        (Some(Verdict::Reject), State::Rejected) => {}
        _ => return Err((Breach::Other, "is in a state that its decisions do not lead to")),
    }
    let is_whole = request.decisions.len() == planned && verdict == plan.verdict;
    require(is_whole || !entry.is_whole, Breach::Lost, "lacks its last decision")?;

    // Each revision has a key of its own, and a restore may have taken the last one back.
    if has_arrived && request.revision == 1 + u32::from(plan.is_revised) + u32::from(plan.has_stale_facts) {
        require(entry.key == hash(&request.delivery.idempotency_key), Breach::Other, "arrived under another key")?;
    }
    let are_on_record = entry.arrivals <= request.delivery.attempts || is_restored;
    require(are_on_record, Breach::Other, "arrived more often than attempts are on record")
}
