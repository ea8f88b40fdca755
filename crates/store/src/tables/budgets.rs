//! Budget ledgers. Each entry carries a running total, so a rolling sum is two lookups however much was spent.

use visto_core::{
    Timestamp,
    action::{BudgetQuery, Tally},
};

use crate::{Error, Result, Store, driver::Statement};

impl Store {
    pub async fn tally(&self, query: BudgetQuery, now: Timestamp) -> Result<Tally> {
        let sql = "SELECT number, at, running_total, (SELECT running_total FROM visto.spending WHERE budget = ?1 AND number = coalesce(
                (SELECT number - 1 FROM visto.spending WHERE budget = ?1 AND at > ?2 ORDER BY at, number LIMIT 1), last.number))
            FROM visto.spending last WHERE budget = ?1 ORDER BY number DESC LIMIT 1";
        let Some(mut row) = self.first(Statement::new(sql).bind(&*query.budget).bind(now - query.per)).await? else {
            return Ok(Tally::empty(query));
        };
        let (entries, last_at, total, before) = (row.next()?, row.next()?, row.next()?, row.next()?);
        let amount = |digits: Option<String>| {
            digits
                .as_deref()
                .unwrap_or("0")
                .parse::<bigdecimal::BigDecimal>()
                .map_err(|_| Error::Corrupt("a budget's ledger was altered".into()))
        };
        let running_total = amount(total)?;
        Ok(Tally { query, entries, last_at, spent: &running_total - amount(before)?, running_total })
    }
}
