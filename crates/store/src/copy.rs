//! Moves an installation from SQLite to PostgreSQL.
//!
//! The target stays closed until its copy has been checked, and the source is closed before the target opens, so the
//! two can never both send.

use aws_lc_rs::digest;

use crate::{
    CLOSED, Error, Result,
    driver::{Driver, Statement, Value},
    history::PLACE,
    schema::{TABLES, Table},
    setting,
};

const PAGE_ROWS: usize = 500;
const PAGE_BYTES: i64 = 16 << 20;
/// Names one move on both of its sides, so that a closed source finishes that move and no other.
const TICKET: &str = "move";
const UNFINISHED: &str = "a `visto migrate` into this database has not finished. Run it again";
const MOVED: &str = "this installation has moved to PostgreSQL. Set `database` to the new URL";

#[derive(Debug, Clone, Copy)]
pub struct Progress {
    pub table: &'static str,
    pub is_checking: bool,
    /// Rows copied and rows checked, which come to twice the number of rows.
    pub done: u64,
    pub total: u64,
}

/// Copies every row and reads it back. Gives the number of rows. The source must not be in use.
pub async fn move_installation(
    source: &dyn Driver,
    target: &dyn Driver,
    mut report: impl FnMut(Progress),
) -> Result<u64> {
    let is_resumed = setting(target, CLOSED).await?.as_deref() == Some(UNFINISHED);
    let ticket = setting(target, TICKET).await?.filter(|_| is_resumed);
    let ticket = ticket.unwrap_or_else(|| rand::random::<u128>().to_string());
    if setting(source, TICKET).await?.is_some_and(|moved_with| moved_with != ticket) {
        return Err(Error::Unusable(MOVED.into()));
    }
    if !is_resumed && count(target).await? > 0 {
        return Err(Error::Unusable("the target already holds Visto's data. Choose an empty database".into()));
    }
    target.write(close(UNFINISHED, &ticket)).await?;
    for table in TABLES {
        target
            .write(vec![Statement::new(format!("DELETE FROM visto.{} WHERE {}", table.name, wanted(table))).heavy()])
            .await?;
    }

    let rows = count(source).await?;
    let mut done = 0;
    for table in TABLES {
        let mut hashes = Vec::new();
        for (driver, is_checking) in [(source, false), (target, true)] {
            let (mut hash, mut after) = (digest::Context::new(&digest::SHA256), None);
            while let page @ [.., last] = read_page(driver, table, &columns(table), after.as_deref()).await?.as_slice()
            {
                page.iter().flatten().for_each(|value| hash_value(&mut hash, value));
                if !is_checking {
                    target.write(vec![insert(table, page)]).await?;
                }
                after = Some(last[..table.key.len()].to_vec());
                done += page.len() as u64;
                report(Progress { table: table.name, is_checking, done, total: rows * 2 });
            }
            hashes.push(hash.finish().as_ref().to_vec());
        }
        if hashes.first() != hashes.last() {
            return Err(Error::Corrupt(format!(
                "the copy of `{}` differs from the original. Run the command again",
                table.name
            )));
        }
    }

    for (table, serial) in [("jobs", "position"), ("search_words", "number")] {
        let next = format!("pg_get_serial_sequence('visto.{table}', '{serial}'), coalesce(max({serial}), 1)");
        target.write(vec![Statement::new(format!("SELECT setval({next}) FROM visto.{table}"))]).await?;
    }
    // This copy is the one that goes on, so it must not be taken for a restored one.
    let place = Statement::new("UPDATE visto.settings SET value = ?2 WHERE name = ?1").bind(PLACE);
    target.write(vec![place.bind(target.place().await?.unwrap_or_default())]).await?;
    source.write(close(MOVED, &ticket)).await?;
    target
        .write(vec![Statement::new("DELETE FROM visto.settings WHERE name IN (?1, ?2)").bind(CLOSED).bind(TICKET)])
        .await?;
    Ok(rows)
}

fn close(reason: &str, ticket: &str) -> Vec<Statement> {
    let sql = "INSERT INTO visto.settings (name, value) VALUES (?1, ?2), (?3, ?4) ON CONFLICT DO NOTHING";
    vec![Statement::new(sql).bind(CLOSED).bind(reason).bind(TICKET).bind(ticket)]
}

/// Every row but those that mark a database as closed.
fn wanted(table: &Table) -> String {
    if table.name == "settings" { format!("name NOT IN ('{CLOSED}', '{TICKET}')") } else { "1 = 1".into() }
}

fn columns(table: &Table) -> String {
    [table.key, table.others].concat().join(", ")
}

async fn count(driver: &dyn Driver) -> Result<u64> {
    let mut rows = 0;
    for table in TABLES {
        let sql = format!("SELECT count(*) FROM visto.{} WHERE {}", table.name, wanted(table));
        for mut row in driver.read(Statement::new(sql).heavy()).await? {
            rows += row.next::<i64>()?.unsigned_abs();
        }
    }
    Ok(rows)
}

/// The next rows in key order, as many as fit a bounded amount of memory.
pub(crate) async fn read_page(
    driver: &dyn Driver,
    table: &Table,
    columns: &str,
    after: Option<&[Value]>,
) -> Result<Vec<Vec<Value>>> {
    let select = |what: &str, limit: usize| {
        let key = table.key.join(", ");
        let mut query =
            Statement::new(format!("SELECT {what} FROM visto.{} WHERE {}", table.name, wanted(table))).heavy();
        if let Some(after) = after {
            query.push(&format!(" AND ({key}) > ")).push_list(after.iter().cloned());
        }
        query.push(&format!(" ORDER BY {key} LIMIT ")).push_value(limit);
        query
    };
    let (mut rows, mut bytes) = (0, 0);
    for mut row in driver.read(select(table.weight, PAGE_ROWS)).await? {
        rows += usize::from(bytes < PAGE_BYTES);
        bytes += row.next::<Option<i64>>()?.unwrap_or(0);
    }
    Ok(driver.read(select(columns, rows)).await?.into_iter().map(|row| row.into_values()).collect())
}

fn insert(table: &Table, rows: &[Vec<Value>]) -> Statement {
    let mut insert = Statement::new(format!("INSERT INTO visto.{} ({}) VALUES ", table.name, columns(table))).heavy();
    for (index, row) in rows.iter().enumerate() {
        insert.push(if index == 0 { "" } else { ", " }).push_list(row.iter().cloned());
    }
    insert
}

fn hash_value(hash: &mut digest::Context, value: &Value) {
    let (tag, bytes): (u8, &[u8]) = match value {
        Value::Null => (0, &[]),
        Value::Integer(number) => (1, &number.to_be_bytes()),
        Value::Text(text) => (2, text.as_bytes()),
        Value::Bytes(bytes) => (3, bytes),
    };
    hash.update(&[tag]);
    hash.update(&bytes.len().to_be_bytes());
    hash.update(bytes);
}
