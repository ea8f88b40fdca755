//! Reads requests, their revisions and their history. Whatever fails its hash is an error, never a value.

use futures_util::future::BoxFuture;
use tokio::time::Instant;
use visto_core::{
    Timestamp,
    authority::Scope,
    event::{Event, Link},
    id::RequestId,
    lifecycle::Lookup,
    request::{Request, veiled},
    revision::Revision,
};

use super::{
    pauses::pause_edition,
    restoring::{altered, select_requests},
};
use crate::{
    Error, Result, Store,
    driver::{Row, Statement},
};

impl Store {
    /// A request, and the database's time when it was read.
    pub fn request<'a>(&'a self, id: &'a RequestId) -> BoxFuture<'a, Result<Option<(Request, Timestamp)>>> {
        Box::pin(async move {
            let (asked, known) = (Instant::now(), self.known_version(id).await?);
            let sql = select_requests!("visto.now_ms(),", "visto.requests r WHERE r.id = ?1");
            let Some(mut row) = self.first(Statement::shared(sql).bind(id)).await? else { return Ok(None) };
            let mut now = row.next()?;
            let Some(request) = self.request_from(row, &mut now).await? else { return Ok(None) };
            self.check_is_current(&request, known, asked).await.map(|()| Some((request, now)))
        })
    }

    /// Those of `ids` that exist and are intact, newest first. One altered row must not take a whole list down.
    pub async fn requests(&self, ids: &[RequestId]) -> Result<Vec<Request>> {
        self.several(ids, false).await
    }

    /// The same, [outlined](Request::outlined). It reads no large content.
    pub async fn outlines(&self, ids: &[RequestId]) -> Result<Vec<Request>> {
        self.several(ids, true).await
    }

    fn several<'a>(&'a self, ids: &'a [RequestId], are_outlines: bool) -> BoxFuture<'a, Result<Vec<Request>>> {
        Box::pin(async move {
            if ids.is_empty() {
                return Ok(Vec::new());
            }
            let mut statement = Statement::new(select_requests!("", "visto.requests r WHERE r.id IN ")).heavy();
            statement.push_list(ids).push(" ORDER BY r.id DESC");
            let mut requests = Vec::new();
            for row in self.read(statement).await? {
                let request = match are_outlines {
                    true => self.outline_from(row).await,
                    false => self.request_from(row, &mut Timestamp::default()).await,
                };
                match request {
                    Err(error @ Error::Corrupt(_)) => tracing::error!(%error),
                    request => requests.extend(request?),
                }
            }
            Ok(requests)
        })
    }

    /// What loading each of them costs, in bytes, oldest first.
    pub async fn sizes(&self, ids: &[RequestId]) -> Result<Vec<(RequestId, u32)>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut statement = Statement::new("SELECT id, size FROM visto.requests WHERE id IN ").heavy();
        statement.push_list(ids).push(" ORDER BY id");
        self.all(statement, |mut row| Ok((row.next()?, row.next()?))).await
    }

    /// The latest requests that a proposal may repeat, how many places their fingerprint has filled, and the time.
    pub async fn earlier(&self, lookup: &Lookup) -> Result<(Vec<Request>, u32, Timestamp)> {
        let statement = match lookup {
            // An erased request has a hash in its key's place. With `IN`, PostgreSQL would take another index.
            Lookup::Key { agent, action, scope, key } => Statement::shared(select_requests!(
                "visto.now_ms(), 0,",
                "(SELECT 1) one LEFT JOIN visto.requests r ON r.id = coalesce(
                    (SELECT id FROM visto.requests WHERE key = ?1 AND agent = ?2 AND action = ?3 AND scope = ?4),
                    (SELECT id FROM visto.requests WHERE key = ?5 AND agent = ?2 AND action = ?3 AND scope = ?4))"
            ))
            .bind(&**key)
            .bind(agent.as_str())
            .bind(&**action)
            .bind(scope.as_ref().map_or("", Scope::as_str))
            .bind(veiled(key, &self.secret)),
            // Several requests share a fingerprint only when one is revised into another's content.
            Lookup::Fingerprint(hash) => Statement::shared(select_requests!(
                "visto.now_ms(), coalesce(f.place, 0),",
                "(SELECT 1) one LEFT JOIN visto.fingerprints f ON f.hash = ?1 LEFT JOIN visto.requests r ON r.id = f.request
                 ORDER BY f.place DESC LIMIT 8"
            ))
            .bind(&**hash),
        };
        let (mut requests, mut places, mut now) = (Vec::new(), 0, Timestamp::default());
        for mut row in self.read(statement).await? {
            (now, places) = (row.next()?, places.max(row.next()?));
            requests.extend(self.request_from(row, &mut now).await?);
        }
        for request in &mut requests {
            // It has changed since it was read, or else it was put back.
            if request.version < self.known_version(&request.id).await? {
                (*request, now) = self.request(&request.id).await?.ok_or_else(|| altered(&request.id))?;
            }
        }
        Ok((requests, places, now))
    }

    /// None if there never was such a revision, or if it was erased.
    pub async fn revision(&self, request: &Request, number: u32) -> Result<Option<Revision>> {
        let mark = number.checked_sub(1).and_then(|index| request.revisions.get(index as usize));
        let Some(mark) = mark.filter(|_| request.erased.is_none()) else { return Ok(None) };
        let (bytes, room) = self.sealed_bytes(&request.id, number).await?;
        // It may have been erased since the request was read.
        if bytes.is_empty() && self.request(&request.id).await?.is_some_and(|(now, _)| now.erased.is_some()) {
            return Ok(None);
        }
        let mut revision = Revision::open(bytes, &mark.digest).ok_or_else(|| altered(&request.id))?;
        room.give_to(&mut revision);
        Ok(Some(revision))
    }

    /// The history up to this version of the request, oldest first.
    pub async fn events(&self, request: &Request) -> Result<Vec<Event>> {
        let links = self.links(request.id.as_str(), request.history.length.into()).await?;
        request.history.read(&request.id, &links, &self.secret).ok_or_else(|| altered(&request.id))
    }

    /// A request's stored events up to this number, unchecked.
    pub(super) async fn links(&self, id: &str, last: i64) -> Result<Vec<Link>> {
        let sql =
            "SELECT number, body, words, link FROM visto.events WHERE request = ?1 AND number <= ?2 ORDER BY number";
        let link =
            |mut row: Row| Ok(Link { number: row.next()?, body: row.next()?, words: row.next()?, hash: row.next()? });
        self.all(Statement::new(sql).bind(id).bind(last), link).await
    }

    /// Requests that time alone has changed, longest overdue first.
    pub async fn overdue(&self, limit: usize) -> Result<Vec<RequestId>> {
        let sql = "SELECT id FROM visto.requests WHERE wake_at <= (SELECT visto.now_ms()) ORDER BY wake_at LIMIT ?1";
        self.all(Statement::new(sql).bind(limit), |mut row| row.next()).await
    }

    /// Keeps a request that cannot be read from blocking the sweep, which comes back to it in an hour.
    pub async fn set_aside(&self, id: &RequestId) -> Result<()> {
        let request = Statement::new("UPDATE visto.requests SET wake_at = visto.now_ms() + 3600000 WHERE id = ?1");
        let jobs =
            Statement::new("UPDATE visto.jobs SET due_at = visto.now_ms() + 3600000, lease = NULL WHERE request = ?1");
        self.write(vec![request.bind(id), jobs.bind(id)]).await
    }

    /// The id and version of each request that has changed since `since`.
    pub async fn changed_since(&self, since: Timestamp) -> Result<Vec<(RequestId, u32)>> {
        let sql = "SELECT id, version FROM visto.requests WHERE changed_at >= ?1 ORDER BY changed_at";
        self.all(Statement::new(sql).bind(since).heavy(), |mut row| Ok((row.next()?, row.next()?))).await
    }
}
