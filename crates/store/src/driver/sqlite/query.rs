//! Runs one statement on a connection.

use std::{borrow::Cow, cell::RefCell, collections::BTreeMap};

use rusqlite::{
    Connection, ErrorCode,
    types::{Assign, ValueRef},
};

use crate::{
    Conflict, Error, Result,
    driver::{Row, Statement, Value},
};

pub(super) fn run(connection: &Connection, statement: &Statement) -> Result<Vec<Row>> {
    thread_local! {
        /// Fixed statements in SQLite's spelling, by their address.
        static SPELT: RefCell<BTreeMap<(usize, usize), String>> = RefCell::default();
    }
    let spell = || statement.sql.replace("visto.", "");
    match statement.sql {
        Cow::Borrowed(sql) => {
            // SQLite plans a statement anew each time that a bare parameter is its limit.
            let (key, spell) = ((sql.as_ptr().addr(), sql.len()), || spell().replace("LIMIT ?", "LIMIT 0 + ?"));
            let prepared = SPELT.with_borrow_mut(|all| connection.prepare_cached(all.entry(key).or_insert_with(spell)));
            step(connection, &mut *prepared?, statement)
        }
        Cow::Owned(_) => step(connection, &mut connection.prepare(&spell())?, statement),
    }
}

fn step(connection: &Connection, prepared: &mut rusqlite::Statement<'_>, statement: &Statement) -> Result<Vec<Row>> {
    let (columns, is_query) = (prepared.column_count(), prepared.readonly());
    let read_row = |row: &rusqlite::Row<'_>| {
        (0..columns).map(|index| row.get(index)).collect::<rusqlite::Result<_>>().map(Row::new)
    };
    let rows: Vec<Row> = prepared
        .query_map(rusqlite::params_from_iter(&statement.values), read_row)?
        .collect::<rusqlite::Result<_>>()?;
    match statement.guard {
        Some(conflict) if rows.is_empty() && (is_query || connection.changes() == 0) => Err(Error::Conflict(conflict)),
        _ => Ok(rows),
    }
}

impl rusqlite::ToSql for Value {
    fn to_sql(&self, parameter: Assign<'_>) -> rusqlite::Result<()> {
        match self {
            Self::Null => parameter.assign_null(),
            Self::Integer(number) => number.to_sql(parameter),
            Self::Text(text) => text.to_sql(parameter),
            Self::Bytes(bytes) => bytes.to_sql(parameter),
        }
    }
}

impl rusqlite::types::FromSql for Value {
    fn column_result(value: ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
        Ok(match value {
            ValueRef::Null => Self::Null,
            ValueRef::Text(text) => Self::Text(String::from_utf8_lossy(text).into()),
            ValueRef::Blob(bytes) => Self::Bytes(bytes.into()),
            number => Self::Integer(number.as_i64()?),
        })
    }
}

impl From<rusqlite::Error> for Error {
    fn from(error: rusqlite::Error) -> Self {
        match error.sqlite_error_code() {
            Some(ErrorCode::ConstraintViolation) => Self::Conflict(Conflict::Row),
            Some(ErrorCode::NotADatabase) => Self::Unusable("the file is not an SQLite database".into()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
