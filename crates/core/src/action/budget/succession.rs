//! What was spent under a budget that the configuration no longer has counts against those that took its place.
//!
//! Each entry refers to a record of its budget and of the others beside it. So nothing is moved when the file is
//! edited, and it makes no difference in how many steps that is done, or on which node first.

use serde::{Deserialize, Serialize};

use super::{Budget, BudgetQuery, Terms, hash};
use crate::{
    Period, Timestamp,
    action::{Action, Values},
    authority::Scope,
    json::Object,
    secret::{Secret, sha256},
};

/// A budget as it was configured when something was spent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct BudgetRecord {
    pub key: String,
    terms: Terms,
    name: Option<String>,
    /// The other budgets of that configuration, each with its action. They had money of their own.
    peers: Vec<(String, String)>,
    /// Set if it stands for ledgers of version 0.1: the start of what their names are a hash of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    adopts: Option<String>,
}

/// One that is not in the configuration now.
#[derive(Debug, Clone)]
pub struct FormerBudget {
    pub record: BudgetRecord,
    pub last_spent_at: Timestamp,
}

/// The ledgers that count against one budget, for some content.
#[derive(Debug, Clone)]
pub struct Draw {
    pub(super) record: BudgetRecord,
    pub(super) own: BudgetQuery,
    pub(super) inherited: Vec<BudgetQuery>,
    /// Set while it inherits spending that cannot be put into its own terms.
    pub(super) spent_until: Option<Timestamp>,
}

impl Draw {
    pub fn queries(&self) -> impl Iterator<Item = &BudgetQuery> {
        self.inherited.iter().chain([&self.own])
    }
}

impl BudgetRecord {
    pub fn new(budget: &Budget, all: &[&Budget]) -> Self {
        let others = all.iter().filter(|other| other.key != budget.key);
        let mut peers: Vec<_> = others.map(|other| (other.terms.action.clone(), other.key.clone())).collect();
        peers.sort();
        Self { key: budget.key.clone(), terms: budget.terms.clone(), name: budget.name.clone(), peers, adopts: None }
    }

    /// Its key is that of no budget, so it is a former one from the start, whose heir is `budget`.
    pub(super) fn adopting(identity: String, budget: &Budget, all: &[&Budget]) -> Self {
        Self { key: hash(&(&identity, &budget.key)), adopts: Some(identity), ..Self::new(budget, all) }
    }

    pub fn parse(bytes: &[u8]) -> Option<Self> {
        serde_json::from_slice(bytes).ok()
    }

    /// What its entries bear. Those of version 0.1 bear nothing.
    pub fn edition(&self) -> String {
        if self.adopts.is_some() { String::new() } else { hash(self) }
    }

    pub fn per(&self) -> Period {
        self.terms.per
    }

    pub fn owner(&self) -> Option<&Scope> {
        self.terms.owner.as_ref()
    }

    /// Keyed, so that it confirms no guess at the group.
    fn ledger(&self, group: &str, payer: Option<&Scope>, secret: &Secret) -> String {
        let payer = payer.filter(|_| !self.terms.across_tenants).map(Scope::as_str);
        let parts: Vec<_> = [&self.key, group].into_iter().chain(payer).map(str::as_bytes).collect();
        match &self.adopts {
            Some(identity) => sha256(format!("{identity}\n{group}").as_bytes()),
            None => secret.short_hash("ledger", &parts),
        }
    }

    /// Whether `budget` came later, and could be this one edited, moved to another action, or in a renamed action.
    fn may_have_become(&self, budget: &Budget, all: &[&Budget]) -> bool {
        let (old, new) = (&self.terms, &budget.terms);
        let is_moved = (&old.when, &old.sum, &old.by) == (&new.when, &new.sum, &new.by);
        let is_renamed = || {
            !all.iter().any(|other| other.terms.action == old.action)
                && !self.peers.iter().any(|(action, _)| *action == new.action)
        };
        !self.peers.iter().any(|(_, key)| *key == budget.key) && (old.action == new.action || is_moved || is_renamed())
    }

    /// Of one action's candidates, those with its name or its condition inherit. If none has either, all do.
    fn passes_to(&self, budget: &Budget, all: &[&Budget]) -> bool {
        let is_alike =
            |other: &Budget| other.terms.when == self.terms.when || (self.name.is_some() && other.name == self.name);
        let rivals = all.iter().filter(|other| other.terms.action == budget.terms.action && is_alike(other));
        let alike: Vec<_> = rivals.filter(|other| self.may_have_become(other, all)).collect();
        self.may_have_become(budget, all) && (alike.is_empty() || alike.iter().any(|other| other.key == budget.key))
    }
}

impl Action {
    /// The ledgers that this content could draw on, for the gate to add up. `all` are the configuration's budgets.
    pub fn draws(
        &self,
        content: &Object,
        all: &[&Budget],
        former: &[FormerBudget],
        secret: &Secret,
        now: Timestamp,
    ) -> Vec<Draw> {
        let values = Values::of(&self.shape, content);
        let draw = |budget: &Budget| {
            let (group, record) = (budget.group(values).ok()?, BudgetRecord::new(budget, all));
            let payer = budget.payer.as_ref();
            let own = BudgetQuery { budget: record.ledger(&group, payer, secret), per: budget.per() };
            let mut draw = Draw { record, own, inherited: Vec::new(), spent_until: None };
            for FormerBudget { record, last_spent_at } in former {
                // A shorter window does not make it forget sooner.
                let (old, per) = (&record.terms, record.per().max(budget.per()));
                if *last_spent_at + per <= now || !record.passes_to(budget, all) {
                    continue;
                }
                let was_split = budget.terms.across_tenants && !old.across_tenants;
                if was_split || old.sum != budget.terms.sum || (old.by.is_some() && old.by != budget.terms.by) {
                    draw.spent_until = draw.spent_until.max(Some(*last_spent_at + per));
                    continue;
                }
                let ledger = record.ledger(if old.by.is_some() { &group } else { "" }, payer, secret);
                match draw.inherited.iter_mut().find(|query| query.budget == ledger) {
                    Some(query) => query.per = query.per.max(per),
                    None => draw.inherited.push(BudgetQuery { budget: ledger, per }),
                }
            }
            Some(draw)
        };
        self.budgets().filter_map(draw).collect()
    }
}
