//! Walks the requests of a period for the overview. It reads their records and events, and never a revision.

use std::collections::{BTreeSet, HashMap};

use visto_core::{
    authority::{AUDIT, Person},
    event::{Event, Link},
    id::RequestId,
    request::Request,
};

use crate::{
    Error, Result, Store,
    driver::{Row, Statement},
};

const STEP_ROWS: usize = 500;
/// A record holds comments and a receiver's answer, so a step ends early once it has this much.
const STEP_BYTES: i64 = 4 << 20;

/// One step of the walk.
pub struct Walked {
    /// Their `revision` is empty.
    pub requests: Vec<Request>,
    /// Where the next step starts, if there is one.
    pub next: Option<RequestId>,
}

impl Store {
    /// The requests after `after` that this person may see, or that a rule has at some time asked them to approve.
    pub async fn records_for(&self, person: &Person, after: &RequestId) -> Result<Walked> {
        let sql = "SELECT id, scope, permission, own_permission, length(record) FROM visto.requests
            WHERE id > ?1 ORDER BY id LIMIT ?2";
        let rows = self.read(Statement::walk(sql.into()).bind(after).bind(STEP_ROWS)).await?;
        let (is_last, called) = (rows.len() < STEP_ROWS, self.called_on(person, after).await?);
        let (mut ids, mut bytes, mut last) = (Vec::new(), 0, None);
        for mut row in rows {
            let (id, scope) = (row.next::<RequestId>()?, row.next::<String>()?.parse().ok());
            let holds = |permission: &str| person.holds(permission, scope.as_ref());
            let (permission, own, size): (String, Option<String>, i64) = (row.next()?, row.next()?, row.next()?);
            let is_called = called.get(&id).is_some_and(|all| all.iter().any(|permission| holds(permission)));
            if holds(AUDIT) || is_called || (holds(&permission) && own.as_deref().is_none_or(holds)) {
                bytes += size;
                ids.push(id.clone());
            }
            last = Some(id);
            if bytes >= STEP_BYTES {
                break;
            }
        }
        Ok(Walked { requests: self.bare_requests(&ids).await?, next: last.filter(|_| !is_last || bytes >= STEP_BYTES) })
    }

    /// For each request of the step, those of the person's permissions that its rules have called on.
    async fn called_on(&self, person: &Person, after: &RequestId) -> Result<HashMap<RequestId, Vec<String>>> {
        let held: BTreeSet<_> = person.grants.iter().map(|grant| &*grant.permission).collect();
        let mut called = HashMap::<_, Vec<_>>::new();
        if held.is_empty() {
            return Ok(called);
        }
        let sql =
            "SELECT r.id, a.permission FROM (SELECT id, scope FROM visto.requests WHERE id > ?1 ORDER BY id LIMIT ?2) r
            CROSS JOIN visto.audiences a WHERE a.scope = r.scope AND a.request = r.id AND a.permission IN ";
        let mut query = Statement::walk(sql.into()).bind(after).bind(STEP_ROWS);
        query.push_list(held);
        for mut row in self.read(query).await? {
            called.entry(row.next()?).or_default().push(row.next()?);
        }
        Ok(called)
    }

    /// One altered row must not take the whole overview down.
    async fn bare_requests(&self, ids: &[RequestId]) -> Result<Vec<Request>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let mut query = Statement::walk("SELECT id, record FROM visto.requests WHERE id IN ".into());
        query.push_list(ids);
        let read = |mut row: Row| {
            let id: RequestId = row.next()?;
            let request = Request::from_record(&row.next::<Vec<u8>>()?, &self.secret);
            let altered = || Error::Corrupt(format!("the stored request {id} was altered"));
            request.filter(|request| request.id == id).ok_or_else(altered)
        };
        let records = self.read(query).await?.into_iter().map(read);
        Ok(records.filter_map(|read| read.inspect_err(|error| tracing::error!(%error)).ok()).collect())
    }

    /// Each request's history, without its comments and answers. One that was altered is empty.
    pub async fn bare_events(&self, requests: &[&Request]) -> Result<Vec<Vec<Event>>> {
        if requests.is_empty() {
            return Ok(Vec::new());
        }
        let mut query =
            Statement::walk("SELECT request, number, body, link FROM visto.events WHERE request IN ".into());
        query.push_list(requests.iter().map(|request| &request.id)).push(" ORDER BY request, number");
        let mut links = HashMap::<RequestId, Vec<Link>>::new();
        for mut row in self.read(query).await? {
            let chain = links.entry(row.next()?).or_default();
            chain.push(Link { number: row.next()?, body: row.next()?, words: None, hash: row.next()? });
        }
        let read = |request: &&Request| {
            let chain = links.get(&request.id)?.get(..request.history.length as usize)?;
            request.history.read(&request.id, chain, &self.secret)
        };
        Ok(requests.iter().map(|request| read(request).unwrap_or_default()).collect())
    }
}
