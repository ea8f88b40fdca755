//! Turns a transaction into one PostgreSQL statement, for one caller or for a batch of them.

use std::fmt::Write;

use super::Kind;
use crate::driver::Statement;

/// An acknowledged write is on disk even where the server's default says otherwise.
const DURABLE: &str = "CASE WHEN current_setting('synchronous_commit') = 'off' THEN length(set_config('synchronous_commit', 'on', true))::BIGINT END";

pub(super) fn gives_rows(write: &[Statement]) -> bool {
    matches!(write, [lone] if lone.guard.is_none() && lone.sql.contains(" RETURNING "))
}

pub(super) fn alone(kind: Kind, statements: &[Statement]) -> String {
    let numbered = |statement: &Statement, offset| translate(&statement.sql, "$", offset);
    match statements {
        [read] if kind == Kind::Read => numbered(read, 0),
        [write] if gives_rows(statements) => format!("{}, {DURABLE}", numbered(write, 0)),
        _ => combine(statements, "1", numbered),
    }
}

/// The same with an array for each parameter. A read's rows begin with their caller's place in the arrays, from 1.
pub(super) fn together(kind: Kind, statements: &[Statement]) -> String {
    match statements {
        [read] if kind == Kind::Read => for_each_given(read, 0),
        _ => combine(statements, "cardinality($1)", for_each_given),
    }
}

/// Each statement is counted in the final select list, which makes them run in order and lets a failed guard raise
/// before the next one starts.
fn combine(statements: &[Statement], callers: &str, step: impl Fn(&Statement, usize) -> String) -> String {
    let (mut steps, mut counts, mut offset) = (String::new(), String::new(), 0);
    for (index, statement) in statements.iter().enumerate() {
        let returning = if statement.sql.starts_with("SELECT") { "" } else { " RETURNING 1" };
        let lead = if index == 0 { "WITH" } else { "," };
        let _ = write!(steps, "{lead} step{index} AS ({}{returning})", step(statement, offset));
        let count = format!("(SELECT count(*) FROM step{index})");
        let _ = match statement.guard {
            Some(conflict) => write!(counts, "CASE WHEN {count} < {callers} THEN visto.fail('{conflict}') END, "),
            None => write!(counts, "{count}, "),
        };
        offset += statement.values.len();
    }
    format!("{steps} SELECT {counts}{DURABLE}")
}

/// The statement, joined to a table `given` that has a row of parameters for each caller.
fn for_each_given(statement: &Statement, offset: usize) -> String {
    let list = |lead: &str, offset: usize| {
        (1..=statement.values.len()).map(|number| format!("{lead}{}", number + offset)).collect::<Vec<_>>().join(", ")
    };
    // The limit cuts nothing, but makes the planner expect one row. It then looks each one up by its key, as it does
    // for a lone caller, where it would otherwise keep a plan that scans a table which was small at the time.
    let given = format!(
        "(SELECT * FROM unnest({}) WITH ORDINALITY arrays ({}, turn) LIMIT (SELECT cardinality($1))) given",
        list("$", offset),
        list("p", 0)
    );
    let sql = translate(&statement.sql, "given.p", 0);
    match sql.split(' ').next() {
        Some("UPDATE") => sql.replacen("WHERE", &format!("FROM {given} WHERE"), 1),
        Some("DELETE") => sql.replacen("WHERE", &format!("USING {given} WHERE"), 1),
        Some("INSERT") => {
            let (insert, on_conflict) = sql.split_at(sql.find("ON CONFLICT").unwrap_or(sql.len()));
            let (columns, source) = insert.split_once(')').unwrap_or_default();
            format!("{columns}) SELECT made.* FROM {given}, LATERAL ({source}) made {on_conflict}")
        }
        _ => format!("SELECT given.turn, found.* FROM {given}, LATERAL ({sql} OFFSET 0) found"),
    }
}

/// Writes `?n` as `lead` and `n + offset`, and brings locking clauses out of their comments.
fn translate(sql: &str, lead: &str, offset: usize) -> String {
    let sql = sql.replace("/*FOR ", "FOR ").replace("*/", "");
    let mut pieces = sql.split('?');
    let mut translated = String::from(pieces.next().unwrap_or(""));
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
        let number: usize = piece[..piece.len() - rest.len()].parse().unwrap_or(0);
        let _ = write!(translated, "{lead}{}{rest}", number + offset);
    }
    translated
}
