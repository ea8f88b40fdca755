//! Takes an erased request's content out of the other tables, and finds the requests whose time has come.

use std::collections::BTreeMap;

use visto_core::{
    Timestamp,
    change::Change,
    id::{ContinuationId, FileId, RequestId},
    request::{Request, State},
};

use crate::{Conflict, Error, Result, Store, driver::Statement, put_setting, setting};

/// Set, to the last id that was looked at, while requests that an earlier release erased may still hold something.
const ERASE_AGAIN: &str = "erase again after";
/// Set while the database's files may hold something that was erased.
const UNSCRUBBED: &str = "unscrubbed";

/// How far a walk through the requests, in the order of their last change, has come.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Cursor {
    pub changed_at: Timestamp,
    pub(super) id: String,
}

impl Cursor {
    pub fn at(changed_at: Timestamp) -> Self {
        Self { changed_at, id: String::new() }
    }
}

impl Store {
    /// Joins the commit that marks `request` as erased, whose version keeps these revisions from having changed.
    pub(super) async fn erasure(&self, Change { request, jobs, news, .. }: &Change) -> Result<Vec<Statement>> {
        let (whole, mut uses) = (Request { erased: None, ..request.clone() }, BTreeMap::<FileId, u32>::new());
        // An erasure that is done again has no event, and no revisions left to name files.
        for number in (1..=request.sealed().revision).filter(|_| news.events.iter().any(|kind| kind == "erased")) {
            let revision = self.revision(&whole, number).await?.ok_or(Error::Conflict(Conflict::Row))?;
            revision.sealed().files.iter().for_each(|file| *uses.entry(file.id.clone()).or_default() += 1);
        }
        let on_request = |sql| Statement::new(sql).bind(&request.id).heavy();
        let mut statements = vec![
            on_request("UPDATE visto.revisions SET sealed = ?2 WHERE request = ?1").bind(Vec::new()),
            on_request("UPDATE visto.events SET words = NULL WHERE request = ?1 AND words IS NOT NULL"),
            on_request("DELETE FROM visto.responses WHERE request = ?1"),
            on_request("DELETE FROM visto.mailbox WHERE request = ?1"),
            super::index::forget_words(&request.id),
        ];
        statements.extend(uses.into_iter().map(|(file, count)| {
            let sql =
                "UPDATE visto.files SET uses = uses - ?2, unused_since = CASE WHEN uses <= ?2 THEN 0 END WHERE id = ?1";
            Statement::new(sql).bind(file.as_str()).bind(count)
        }));
        let offers = request.continuation.as_ref().map_or(0, |continuation| continuation.offers.len() as u32);
        let offers = (1..=offers).map(|number| ContinuationId { request: request.id.clone(), number }.to_string());
        // The queue's name is a plain hash of the thread, which would confirm a guess.
        statements.extend(offers.filter(|offer| jobs.iter().all(|changed| changed.job != *offer)).map(|job| {
            Statement::new("UPDATE visto.jobs SET payload = NULL, queue = request WHERE id = ?1").bind(job)
        }));
        Ok(statements)
    }

    /// Drops the files that only erased requests named. After a crash, [`Self::tidy`] finds them too.
    pub async fn drop_erased_files(&self) -> Result<()> {
        self.write(vec![Statement::new("DELETE FROM visto.files WHERE unused_since = 0").heavy()]).await
    }

    /// Notes that the files need scrubbing, under a `ticket` of its own, in case this process ends before it has.
    pub async fn owe_scrub(&self, ticket: u128) -> Result<()> {
        self.write(vec![put_setting(UNSCRUBBED, ticket.to_string())]).await
    }

    pub async fn owed_scrub(&self) -> Result<Option<String>> {
        setting(self.driver(), UNSCRUBBED).await
    }

    /// What was erased under a later ticket is still owed.
    pub async fn settle_scrub(&self, ticket: &str) -> Result<()> {
        let settle = Statement::new("DELETE FROM visto.settings WHERE name = ?1 AND value = ?2");
        self.write(vec![settle.bind(UNSCRUBBED).bind(ticket)]).await
    }

    /// The erased ones among the next `limit` requests that an earlier release may have erased, and where those end.
    pub async fn erased_earlier(&self, limit: usize) -> Result<Option<(Vec<RequestId>, Option<String>)>> {
        let Some(after) = setting(self.driver(), ERASE_AGAIN).await? else { return Ok(None) };
        let sql =
            "SELECT id, (SELECT length(sealed) FROM visto.revisions v WHERE v.request = r.id AND v.number = r.revision)
            FROM visto.requests r WHERE id > ?1 ORDER BY id LIMIT ?2";
        let (mut ids, mut last) = (Vec::new(), None::<String>);
        for mut row in self.read(Statement::new(sql).bind(after).bind(limit).heavy()).await? {
            let id = RequestId::parse(last.insert(row.next()?));
            ids.extend(id.filter(|_| row.next::<i64>() == Ok(0)));
        }
        Ok(Some((ids, last)))
    }

    /// With no `last`, the walk is over.
    pub async fn erased_again(&self, last: Option<String>) -> Result<()> {
        let statement = match last {
            Some(last) => {
                Statement::new("UPDATE visto.settings SET value = ?2 WHERE name = ?1").bind(ERASE_AGAIN).bind(last)
            }
            None => Statement::new("DELETE FROM visto.settings WHERE name = ?1").bind(ERASE_AGAIN),
        };
        self.write(vec![statement]).await
    }

    /// Walks past up to `limit` requests that last changed before `before`. Gives those that are closed and not
    /// erased, of `action` or else of any, each with its action, and where the walk then stands.
    pub async fn aged(
        &self,
        action: Option<&str>,
        after: &Cursor,
        before: Timestamp,
        limit: usize,
    ) -> Result<(Vec<(RequestId, String)>, Option<Cursor>)> {
        let sql = "SELECT changed_at, id, state, action, CASE WHEN action = coalesce(?1, action) THEN
                (SELECT length(sealed) FROM visto.revisions v WHERE v.request = r.id AND v.number = r.revision) END
            FROM visto.requests r WHERE changed_at >= ?2 AND changed_at < ?4 AND (changed_at > ?2 OR id > ?3)
            ORDER BY changed_at, id LIMIT ?5";
        let query = Statement::new(sql).bind(action).bind(after.changed_at).bind(&*after.id).bind(before).bind(limit);
        let (mut ids, mut last) = (Vec::new(), None);
        for mut row in self.read(query.heavy()).await? {
            let cursor = last.insert(Cursor { changed_at: row.next()?, id: row.next()? });
            let is_closed = row.next::<String>()?.parse().is_ok_and(State::is_closed);
            let action = row.next()?;
            let is_whole = row.next::<Option<i64>>()?.is_some_and(|bytes| bytes > 0);
            ids.extend(RequestId::parse(&cursor.id).filter(|_| is_closed && is_whole).zip(Some(action)));
        }
        Ok((ids, last))
    }

    /// Where the walk of this name stands, for all nodes and across restarts.
    pub async fn cursor(&self, walk: &str) -> Result<Cursor> {
        let read = |text: String| {
            let (changed_at, id) = text.split_once(' ')?;
            Some(Cursor { changed_at: Timestamp(changed_at.parse().ok()?), id: id.into() })
        };
        Ok(setting(self.driver(), walk).await?.and_then(read).unwrap_or_default())
    }

    pub async fn save_cursor(&self, walk: &str, cursor: &Cursor) -> Result<()> {
        self.write(vec![put_setting(walk, format!("{} {}", cursor.changed_at.0, cursor.id))]).await
    }
}
