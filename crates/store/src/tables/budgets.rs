//! Budget ledgers. Each entry carries a running total, so a rolling sum is two lookups however much was spent.

use visto_core::{
    Period, Timestamp,
    action::{Budget, BudgetQuery, BudgetRecord, FormerBudget, Tally},
    authority::Scope,
    change::Spending,
    id::RequestId,
    json,
    request::Request,
};

use crate::{Conflict, Error, Result, Store, driver::Statement};

/// Bounds the work of the one start that adopts ledgers.
const MOST_WITNESSED_LEDGERS: usize = 1000;

pub(super) fn spend(spending: &Spending) -> [Statement; 2] {
    let sql = "INSERT INTO visto.spending (budget, number, at, running_total, edition) VALUES (?1, ?2, ?3, ?4, ?5)
        ON CONFLICT DO NOTHING";
    let entry = Statement::new(sql).bind(&*spending.budget).bind(spending.number).bind(spending.at);
    let entry = entry.bind(spending.running_total.to_plain_string()).bind(spending.record.edition());
    [entry.or(Conflict::Row), put_record(&spending.record)]
}

fn put_record(record: &BudgetRecord) -> Statement {
    let sql = "INSERT INTO visto.budgets (key, edition, per, record, owner) VALUES (?1, ?2, ?3, ?4, ?5)
               ON CONFLICT DO NOTHING";
    let insert = Statement::new(sql).bind(&*record.key).bind(record.edition()).bind(record.per().0);
    insert.bind(json::to_bytes(record)).bind(record.owner().map_or("", Scope::as_str))
}

impl Store {
    /// Those that are not among `current`, and whose spending may still count. `current` must not be empty, and
    /// have one owner.
    pub async fn former_budgets(&self, current: &[&Budget], now: Timestamp) -> Result<Vec<FormerBudget>> {
        let longest = current.iter().map(|budget| budget.per()).max().unwrap_or(Period::ZERO);
        let sql = "SELECT record, last_at FROM (SELECT record, per,
            (SELECT max(at) FROM visto.spending WHERE edition = b.edition) AS last_at FROM visto.budgets b
                   WHERE owner = ?3 AND key NOT IN ";
        let owner = current.first().and_then(|budget| budget.owner()).map_or("", Scope::as_str);
        let mut statement = Statement::new(sql).bind(now).bind(now - longest).bind(owner);
        statement.push_list(current.iter().map(|budget| &*budget.key));
        statement.push(") former WHERE last_at + per > ?1 OR last_at > ?2");
        self.all(statement, |mut row| {
            let record = BudgetRecord::parse(&row.next::<Vec<u8>>()?);
            let record = record.ok_or_else(|| Error::Corrupt("the record of a budget was altered".into()))?;
            Ok(FormerBudget { record, last_spent_at: row.next()? })
        })
        .await
    }

    /// The latest ledgers of version 0.1, each with the time of its last entry. None, once they have been adopted.
    pub async fn unadopted_ledgers(&self) -> Result<Vec<(String, Timestamp)>> {
        if self.first(Statement::new("SELECT 1 FROM visto.budgets WHERE edition = '' LIMIT 1")).await?.is_some() {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT budget, max(at) FROM visto.spending WHERE edition = '' GROUP BY budget ORDER BY 2 DESC LIMIT ?1";
        self.all(Statement::new(sql).bind(MOST_WITNESSED_LEDGERS).heavy(), |mut row| Ok((row.next()?, row.next()?)))
            .await
    }

    /// A request's id starts with the time at which it was made.
    pub async fn requests_made_at(&self, at: Timestamp) -> Result<Vec<Request>> {
        let [from, to] = [0, 1].map(|more| RequestId::new(u128::from(at.0.unsigned_abs() + more) << 80));
        let query =
            Statement::new("SELECT id FROM visto.requests WHERE id >= ?1 AND id < ?2 LIMIT 32").bind(&from).bind(&to);
        let ids = self.all(query, |mut row| Ok(RequestId::parse(&row.next::<String>()?))).await?;
        self.requests(&ids.into_iter().flatten().collect::<Vec<_>>()).await
    }

    pub async fn put_budgets(&self, records: &[BudgetRecord]) -> Result<()> {
        self.write(records.iter().map(put_record).collect()).await
    }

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
