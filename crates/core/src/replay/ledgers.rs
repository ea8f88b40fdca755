//! Budgets' ledgers, in memory. Entries and questions come in the order of time.

use std::collections::{HashMap, VecDeque};

use crate::{
    Timestamp,
    action::{BudgetQuery, Spending, Tally},
};
use bigdecimal::BigDecimal;

#[derive(Default)]
struct Ledger {
    /// The time and the running total of each entry that may still count.
    entries: VecDeque<(Timestamp, BigDecimal)>,
    /// The running total of those that no longer do.
    lapsed: BigDecimal,
}

#[derive(Default)]
pub(super) struct Ledgers(HashMap<String, Ledger>);

impl Ledgers {
    pub fn tally(&mut self, query: &BudgetQuery, now: Timestamp) -> Tally {
        let empty = Tally::empty(query.clone());
        let Some(Ledger { entries, lapsed }) = self.0.get_mut(&query.budget) else { return empty };
        while let Some((_, total)) = entries.pop_front_if(|(at, _)| *at <= now - query.per) {
            *lapsed = total;
        }
        let running_total = entries.back().map_or(&*lapsed, |(_, total)| total).clone();
        Tally { spent: &running_total - &*lapsed, running_total, ..empty }
    }

    pub fn spend(&mut self, spending: Spending) {
        self.0.entry(spending.budget).or_default().entries.push_back((spending.at, spending.running_total));
    }
}
