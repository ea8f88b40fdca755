//! The requests in the order of their last change, for work that follows behind the commits.

use visto_core::{Timestamp, id::RequestId};

use super::erasure::Cursor;
use crate::{
    Result, Store,
    driver::{Row, Statement},
    put_setting, setting,
};

const ROSTER: &str = "surveyed roster";

/// Which requests a walk stops at.
#[derive(Debug, Clone, Copy)]
pub enum Wanted {
    Unindexed,
    Pending,
}

#[derive(Debug, Clone)]
pub struct Changed {
    pub cursor: Cursor,
    /// With its size in bytes. Absent if the walk only passes it.
    pub wanted: Option<(RequestId, u32)>,
}

impl Store {
    /// The next `limit` requests that last changed no later than `until`.
    pub async fn changes(
        &self,
        wanted: Wanted,
        after: &Cursor,
        until: Timestamp,
        limit: usize,
    ) -> Result<Vec<Changed>> {
        let rest =
            "WHERE changed_at >= ?2 AND changed_at <= ?4 AND (changed_at > ?2 OR id > ?3) ORDER BY changed_at, id";
        let query = select(wanted, rest, limit).bind(after.changed_at).bind(&*after.id).bind(until);
        self.all(query, changed).await
    }

    pub async fn latest_changes(&self, wanted: Wanted, limit: usize) -> Result<Vec<Changed>> {
        self.all(select(wanted, "ORDER BY changed_at DESC", limit), changed).await
    }

    /// A hash of the people and grants that the waiting requests were last held against.
    pub async fn surveyed_roster(&self) -> Result<Option<String>> {
        setting(self.driver(), ROSTER).await
    }

    pub async fn save_surveyed_roster(&self, digest: String) -> Result<()> {
        self.write(vec![put_setting(ROSTER, digest)]).await
    }
}

fn select(wanted: Wanted, rest: &str, limit: usize) -> Statement {
    let condition = match wanted {
        Wanted::Unindexed => "version <> coalesce((SELECT i.version FROM visto.indexed i WHERE i.request = r.id), 0)",
        Wanted::Pending => "state = 'pending'",
    };
    let sql =
        format!("SELECT changed_at, id, CASE WHEN {condition} THEN size END FROM visto.requests r {rest} LIMIT ?1");
    Statement::walk(sql).bind(limit)
}

fn changed(mut row: Row) -> Result<Changed> {
    let cursor = Cursor { changed_at: row.next()?, id: row.next()? };
    Ok(Changed { wanted: RequestId::parse(&cursor.id).zip(row.next::<Option<u32>>()?), cursor })
}
