//! Group commit: the writes that are queued share one transaction and one sync.

use std::sync::atomic::{AtomicI64, Ordering};

use rusqlite::{Connection, OptionalExtension};
use tokio::sync::{mpsc, oneshot};

use super::query::run;
use crate::{
    Error, Result,
    driver::{Row, Statement},
};

const BATCH: usize = 256;

pub(super) struct Queued {
    pub statements: Vec<Statement>,
    /// The statements go back with the result, so that freeing them is not the one writer's work.
    pub reply: oneshot::Sender<(Result<Vec<Row>>, Vec<Statement>)>,
}

pub(super) fn write_batches(connection: &Connection, mut queue: mpsc::Receiver<Queued>, commits: &AtomicI64) {
    let mut batch = Vec::new();
    while queue.blocking_recv_many(&mut batch, BATCH) > 0 {
        commit_and_reply(connection, &mut batch, Some(commits));
    }
}

/// Nobody hears anything, not even of a conflict, until the whole batch is on disk.
pub(super) fn commit_and_reply(connection: &Connection, batch: &mut Vec<Queued>, commits: Option<&AtomicI64>) {
    let mut results = commit(connection, batch, commits).map(Vec::into_iter);
    if !connection.is_autocommit() {
        let _ = connection.execute_batch("ROLLBACK");
    }
    for Queued { statements, reply } in batch.drain(..) {
        let result = results
            .as_mut()
            .map_err(|error| error.clone())
            .and_then(|results| results.next().unwrap_or(Ok(Vec::new())));
        let _ = reply.send((result, statements));
    }
}

fn commit(connection: &Connection, batch: &[Queued], commits: Option<&AtomicI64>) -> Result<Vec<Result<Vec<Row>>>> {
    let control = |sql| connection.prepare_cached(sql)?.execute([]);
    control("BEGIN IMMEDIATE")?;
    let changes_at_first = connection.total_changes();
    // A savepoint copies each page that is written under it, and nearly every conflict comes before the first change.
    // So the batch runs without them, and again with them if a write has failed halfway.
    let (mut results, mut has_savepoints) = (Vec::with_capacity(batch.len()), false);
    while let Some(queued) = batch.get(results.len()) {
        let changes_before = connection.total_changes();
        if has_savepoints {
            control("SAVEPOINT one")?;
        }
        let result = queued.statements.iter().try_fold(Vec::new(), |_, statement| run(connection, statement));
        match &result {
            Err(Error::Conflict(_)) if has_savepoints => drop(control("ROLLBACK TO one")?),
            Err(Error::Conflict(_)) if connection.total_changes() != changes_before => {
                connection.execute_batch("ROLLBACK; BEGIN IMMEDIATE")?;
                (results, has_savepoints) = (Vec::new(), true);
                continue;
            }
            Ok(_) | Err(Error::Conflict(_)) => {}
            Err(error) => return Err(error.clone()),
        }
        if has_savepoints {
            control("RELEASE one")?;
        }
        results.push(result);
    }
    let Some(commits) = commits.filter(|_| connection.total_changes() != changes_at_first) else {
        return Ok(control("COMMIT").map(|_| results)?);
    };
    control("UPDATE commits SET number = number + 1")?;
    let number = connection.prepare_cached("SELECT number FROM commits")?.query_row([], |row| row.get(0)).optional()?;
    control("COMMIT")?;
    commits.store(number.unwrap_or(0), Ordering::Release);
    Ok(results)
}
