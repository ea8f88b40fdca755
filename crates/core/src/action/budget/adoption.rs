//! Ledgers of version 0.1 have no record of their budget. Their names are hashes of the action, the rule's name or
//! place, `sum`, `by` and the group. This works out, once, which budget each belongs to.

use super::{Budget, BudgetRecord};
use crate::{
    action::{Action, Values},
    request::{Decider, Request, Verdict},
    secret::sha256,
};

const MOST_PLACES: u32 = 32;

impl Budget {
    fn identity(&self, action: &str, rule: &str) -> String {
        let (sum, by) = (self.terms.sum.as_deref().unwrap_or(""), self.terms.by.as_deref().unwrap_or(""));
        format!("{action}\n{rule}\n{sum}\n{by}")
    }

    /// The one that it had if the file has not been edited.
    fn likely_identity(&self) -> String {
        let rule = self.name.as_ref().map_or(format!("place {}", self.place), |name| format!("name {name}"));
        self.identity(&self.terms.action, &rule)
    }
}

/// The identities of ledgers, each with a budget that it belongs to.
#[derive(Debug)]
pub struct Adoption<'a> {
    actions: &'a [&'a Action],
    witnessed: Vec<(String, &'a Budget)>,
}

impl<'a> Adoption<'a> {
    pub fn new(actions: &'a [&'a Action]) -> Self {
        Self { actions, witnessed: Vec::new() }
    }

    /// A request that spent from `ledger` says which rule that was, even if rules have been reordered or renamed since.
    pub fn hear(&mut self, ledger: &str, request: &Request) {
        for (identity, budget) in owners_of(ledger, request, self.actions) {
            if !self.witnessed.iter().any(|(known, owner)| *known == identity && owner.key == budget.key) {
                self.witnessed.push((identity, budget));
            }
        }
    }

    /// Where no request has said otherwise, the file is believed.
    pub fn records(&self) -> Vec<BudgetRecord> {
        let all: Vec<_> = self.actions.iter().flat_map(|action| action.budgets()).collect();
        let likely = all.iter().map(|budget| (budget.likely_identity(), *budget));
        let unclaimed = likely.filter(|(identity, _)| !self.witnessed.iter().any(|(taken, _)| taken == identity));
        let owners = self.witnessed.iter().cloned().chain(unclaimed);
        owners.map(|(identity, budget)| BudgetRecord::adopting(identity, budget, &all)).collect()
    }
}

/// The budgets that are most like the one that approved `request` from `ledger`, each with that ledger's identity.
fn owners_of<'a>(ledger: &str, request: &Request, actions: &[&'a Action]) -> Vec<(String, &'a Budget)> {
    let approval = request.decisions.first().filter(|decision| decision.verdict == Verdict::Approve);
    let (Some(Decider::Rule(rule)), Some(content)) =
        (approval.map(|approval| &approval.by), request.sealed().content.as_object())
    else {
        return Vec::new();
    };
    let rules: Vec<_> =
        (1..=MOST_PLACES).map(|place| format!("place {place}")).chain([format!("name {rule}")]).collect();
    let mut found = Vec::new();
    for (action, budget) in actions.iter().flat_map(|action| action.budgets().map(move |budget| (action, budget))) {
        let Ok(group) = budget.group(Values::of(&action.shape, content)) else { continue };
        let identity_in = |action: &str| {
            let mut identities = rules.iter().map(|rule| budget.identity(action, rule));
            identities.find(|identity| sha256(format!("{identity}\n{group}").as_bytes()) == ledger)
        };
        let in_own_action = identity_in(&budget.terms.action);
        let (is_same_action, is_same_rule) =
            (in_own_action.is_some(), budget.name.as_ref() == Some(rule) || budget.terms.when == *rule);
        if let Some(identity) = in_own_action.or_else(|| identity_in(&request.action).filter(|_| is_same_rule)) {
            let likeness = (is_same_action, is_same_rule, is_same_rule && identity == budget.likely_identity());
            found.push((likeness, identity, budget));
        }
    }
    let best = found.iter().map(|(likeness, ..)| *likeness).max();
    found
        .into_iter()
        .filter(|(likeness, ..)| Some(*likeness) == best)
        .map(|(_, identity, budget)| (identity, budget))
        .collect()
}
