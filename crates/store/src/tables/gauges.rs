//! What a scrape of the metrics reads. Each query stays within one index, and is bounded.

use visto_core::{Period, request::State};

use crate::{Result, Store, driver::Statement};

impl Store {
    /// How many requests are in `state`, up to `most`.
    pub async fn count_in(&self, state: State, most: usize) -> Result<i64> {
        let sql =
            "SELECT count(*) FROM (SELECT 1 FROM visto.requests WHERE state = ?1 ORDER BY state, id LIMIT ?2) found";
        self.one(Statement::new(sql).bind(state.as_str()).bind(most).heavy()).await?.next()
    }

    /// Each lane that has jobs, and for how long its first has been due. That is negative if none is.
    pub async fn lags(&self) -> Result<Vec<(String, Period)>> {
        let sql = "WITH RECURSIVE lanes (name) AS (
                SELECT min(lane) FROM visto.jobs
                UNION ALL SELECT (SELECT min(lane) FROM visto.jobs WHERE lane > lanes.name) FROM lanes WHERE name IS NOT NULL)
            SELECT name, visto.now_ms() - (SELECT min(due_at) FROM visto.jobs WHERE lane = lanes.name)
            FROM lanes WHERE name IS NOT NULL";
        self.all(Statement::new(sql), |mut row| Ok((row.next()?, Period(row.next()?)))).await
    }
}
