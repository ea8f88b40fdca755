//! Finds by their time the changes that nobody has appended: those of a node that died, of a commit whose answer was
//! lost, and of the time before there was a history.

use std::time::Duration;

use tokio::time::Instant;
use visto_core::{Period, Timestamp, request::Request};

use super::{
    batch::{Deed, Item, Position, digits},
    memory::Turn,
    status::Status,
};
use crate::{Result, Store, driver::Statement};

const PAGE: usize = 2048;
const RECORDS_AT_ONCE: usize = 64;
/// By then the node that made a change has appended it, so the walk has only to see that.
const LAG: Period = Period::seconds(2);
const INTERVAL: Duration = Duration::from_secs(1);

/// How far a round of upkeep looks beyond what its own process has committed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reach {
    Own,
    /// What others should have appended by now, if the last look was a while ago.
    Overdue,
    All,
}

impl Store {
    /// Adds a page of each table to what is pending. Gives whether there is more.
    pub(super) async fn walk(&self, turn: &mut Turn, status: &Status, reach: Reach) -> Result<bool> {
        let overdue = status.now - LAG;
        for position in [&mut turn.walked.requests, &mut turn.walked.journal] {
            // The clock has stepped back, and new changes would land behind the walk.
            if position.0 > overdue {
                *position = (overdue - LAG, String::new());
            }
        }
        let has_news = |last: Option<Timestamp>, position: &Position| last.is_some_and(|last| last >= position.0);
        let is_rested = turn.last_walk.is_none_or(|last| last.elapsed() >= INTERVAL);
        let is_wanted = reach == Reach::All || (reach == Reach::Overdue && is_rested);
        let in_requests = is_wanted && has_news(status.last_change, &turn.walked.requests);
        let in_journal = is_wanted && has_news(status.last_entry, &turn.walked.journal);
        if !in_requests && !in_journal {
            return Ok(false);
        }
        // The walk never moves past a time that a commit under way may bear.
        let settled = (self.driver.settled().await? - LAG).min(overdue);
        let before = if reach == Reach::All { Timestamp(i64::MAX) } else { overdue };
        let mut has_more = false;
        if in_requests {
            let end = self.walk_requests(status, &turn.walked.requests, before).await?;
            has_more |= advance(&mut turn.walked.requests, end, settled);
        }
        if in_journal {
            let end = self.walk_journal(&turn.walked.journal, before).await?;
            has_more |= advance(&mut turn.walked.journal, end, settled);
        }
        turn.last_walk = (!has_more).then(Instant::now);
        Ok(has_more)
    }

    /// Gives where the page ends, if it was full.
    async fn walk_requests(&self, status: &Status, after: &Position, before: Timestamp) -> Result<Option<Position>> {
        let sql = "SELECT changed_at, id, version FROM visto.requests
            WHERE changed_at >= ?1 AND changed_at < ?3 AND (changed_at > ?1 OR id > ?2) ORDER BY changed_at, id LIMIT ?4";
        let query = Statement::walk(sql.into()).bind(after.0).bind(&*after.1).bind(before).bind(PAGE);
        let rows: Vec<(Position, i64)> =
            self.all(query, |mut row| Ok(((row.next()?, row.next()?), row.next()?))).await?;
        let mut missed = Vec::new();
        for ((_, id), version) in &rows {
            if i64::from(self.version_or_alarm(status.root(), digits(id)).await?) < *version {
                missed.push(id.as_str());
            }
        }
        for ids in missed.chunks(RECORDS_AT_ONCE) {
            let mut query = Statement::new("SELECT record FROM visto.requests WHERE id IN ").heavy();
            query.push_list(ids.iter().copied());
            for mut row in self.read(query).await? {
                // One that was altered is for `audit verify` to name.
                let record = row.next::<Vec<u8>>().unwrap_or_default();
                if let Some(request) = Request::from_record(&record, &self.secret) {
                    self.history.memory.lock().add(Item::request(&request));
                }
            }
        }
        Ok(rows.get(PAGE - 1).map(|(end, _)| end.clone()))
    }

    async fn walk_journal(&self, after: &Position, before: Timestamp) -> Result<Option<Position>> {
        let sql =
            "SELECT at, id, record FROM visto.journal WHERE (at, id) > (?1, ?2) AND at < ?3 ORDER BY at, id LIMIT ?4";
        let query = Statement::new(sql).bind(after.0).bind(&*after.1).bind(before).bind(PAGE).heavy();
        let mut end = None;
        for (count, mut row) in (1..).zip(self.read(query).await?) {
            end = Some((row.next()?, row.next()?)).filter(|_| count == PAGE);
            let record = row.next::<Vec<u8>>().unwrap_or_default();
            if let Some(Deed { id, subject, .. }) = Deed::read(&record, &self.secret) {
                self.history.memory.lock().add(Item::entry(&id, &subject, &record, &self.secret));
            }
        }
        Ok(end)
    }
}

/// Gives whether the next page can follow at once.
fn advance(position: &mut Position, end: Option<Position>, settled: Timestamp) -> bool {
    let end = end.filter(|end| end.0 < settled);
    let has_more = end.is_some();
    *position = end.unwrap_or((settled, String::new())).max(position.clone());
    has_more
}
