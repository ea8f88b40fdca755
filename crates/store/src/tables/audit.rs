//! Holds all that is stored to its hashes, and walks the history for an export.

use visto_core::{Timestamp, authority::Scope, id::RequestId, request::Request, revision::Revision};

use super::search::push_scope;
use crate::{
    Error, Result, Store,
    driver::{Row, Statement, Value},
};

/// How often a request that looks wrong is read again because it has changed meanwhile.
const REREADS: usize = 20;

#[derive(Debug, Default)]
pub struct Examined {
    pub events: u32,
    pub faults: Vec<String>,
}

#[derive(Debug, Default, Clone)]
pub struct Selection {
    pub changed_since: Timestamp,
    /// This scope and what lies below it.
    pub scope: Option<Scope>,
    pub action: Option<String>,
}

impl Store {
    /// The next ids that any table has, so that a request whose own row was removed still shows.
    pub async fn ids_after(&self, after: &str, limit: usize) -> Result<Vec<String>> {
        let sql = "SELECT id FROM (SELECT id FROM visto.requests WHERE id > ?1 ORDER BY id LIMIT ?2) r
            UNION SELECT request FROM (SELECT DISTINCT request FROM visto.events WHERE request > ?1 ORDER BY request LIMIT ?2) e
            UNION SELECT request FROM (SELECT DISTINCT request FROM visto.revisions WHERE request > ?1 ORDER BY request LIMIT ?2) v
            ORDER BY 1 LIMIT ?2";
        self.all(Statement::new(sql).bind(after).bind(limit).heavy(), |mut row| row.next()).await
    }

    /// The next requests of the selection, oldest first.
    pub async fn selected(&self, selection: &Selection, after: &str, limit: usize) -> Result<Vec<RequestId>> {
        // `+ 0` and `IS TRUE` keep the walk on the primary key, so that no page sorts all the rest.
        let sql = "SELECT id FROM visto.requests r WHERE id > ?1 AND (changed_at + 0 >= ?2";
        let mut query = Statement::new(sql).bind(after).bind(selection.changed_since).heavy();
        if let Some(action) = &selection.action {
            query.push(" AND action = ").push_value(&**action);
        }
        push_scope(&mut query, selection.scope.as_ref());
        query.push(") IS TRUE ORDER BY id LIMIT ").push_value(limit);
        self.all(query, |mut row| row.next()).await
    }

    /// Checks a request's record, the columns that index it, and its revisions, files and events.
    pub async fn examine(&self, id: &str) -> Result<Examined> {
        let mut row = self.indexed_row(id).await?;
        for round in 0..REREADS {
            let examined = match self.examine_once(id, row.as_deref(), round > 0).await {
                Err(Error::Corrupt(fault)) => Examined { events: 0, faults: vec![fault] },
                examined => examined?,
            };
            if examined.faults.is_empty() {
                return Ok(examined);
            }
            // The reads are no snapshot, so a fault counts only if the request has stood still.
            let again = self.indexed_row(id).await?;
            if again == row {
                return Ok(examined);
            }
            row = again;
        }
        Err(Error::Unavailable(format!("{id} keeps changing")))
    }

    async fn indexed_row(&self, id: &str) -> Result<Option<Vec<Value>>> {
        let sql = "SELECT record, version, revision, state, agent, action, scope, key, reference_hash
            FROM visto.requests WHERE id = ?1";
        Ok(self.first(Statement::new(sql).bind(id)).await?.map(Row::into_values))
    }

    async fn examine_once(&self, id: &str, row: Option<&[Value]>, is_changing: bool) -> Result<Examined> {
        let fault = |fault: &str| Error::Corrupt(fault.into());
        let (record, columns) = row.and_then(<[_]>::split_first).ok_or_else(|| fault("its record was removed"))?;
        let request = if let Value::Bytes(record) = record { Request::from_record(record, &self.secret) } else { None };
        let request =
            request.filter(|request| request.id.as_str() == id).ok_or_else(|| fault("its record was altered"))?;

        let mut faults = Vec::new();
        let reference = self.examine_revisions(&request, &mut faults).await?;
        match self.response(&request).await {
            Err(Error::Corrupt(_)) => faults.push("its answer was altered or removed".into()),
            response => drop(response?),
        }
        let expected: [(_, Value); 8] = [
            ("version", request.version.into()),
            ("revision", request.revisions.len().into()),
            ("state", request.state.as_str().into()),
            ("agent", request.agent.as_str().into()),
            ("action", request.action.as_str().into()),
            ("scope", request.scope.as_ref().map_or("", Scope::as_str).into()),
            ("key", request.indexed_key().into()),
            ("reference_hash", reference.or(columns.last().cloned()).into()),
        ];
        let differing = expected.iter().zip(columns).filter(|((_, expected), stored)| expected != *stored);
        faults.extend(differing.map(|((name, _), _)| format!("its column `{name}` was altered")));

        // A request that is changing has events that are newer than the record in hand.
        let last = if is_changing { request.history.length.into() } else { i64::MAX };
        let links = self.links(id, last).await?;
        faults.extend(request.history.examine(&request.id, &links, request.erased.is_some(), &self.secret).err());
        Ok(Examined { events: request.history.length, faults })
    }

    /// Gives what `reference_hash` must be, if the last revision is there to say.
    async fn examine_revisions(&self, request: &Request, faults: &mut Vec<String>) -> Result<Option<Value>> {
        let (mut reference, mut files) = (None, Vec::new());
        for (number, mark) in (1_u32..).zip(&request.revisions) {
            let sql = "SELECT sealed FROM visto.revisions WHERE request = ?1 AND number = ?2";
            let row = self.first(Statement::new(sql).bind(&request.id).bind(number)).await?;
            let bytes = row.and_then(|mut row| row.next::<Vec<u8>>().ok());
            if request.erased.is_some() && bytes.as_ref().is_some_and(Vec::is_empty) {
                continue;
            }
            let revision =
                bytes.filter(|_| request.erased.is_none()).and_then(|bytes| Revision::open(bytes, &mark.digest));
            let sealed = revision.as_ref().map(Revision::sealed);
            reference = sealed.map(|sealed| sealed.reference.as_deref().map(|text| self.reference_hash(text)).into());
            match sealed {
                Some(sealed) => files.extend(sealed.files.iter().cloned()),
                None => faults.push(format!("the content of revision {number} was altered, removed or put back")),
            }
        }
        files.sort_by(|one, other| one.id.cmp(&other.id));
        files.dedup();
        for file in files {
            match self.file_content(&file).await {
                Err(Error::Corrupt(_)) => faults.push(format!("its file {} was altered or removed", file.id)),
                content => drop(content?),
            }
        }
        Ok(reference)
    }
}
