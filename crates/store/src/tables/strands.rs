//! Finds the newest requests of an agent, an action, a permission or a scope, without an index for each.
//!
//! An index on two columns and the id holds one run of ids for each pair of values: a strand. The strands are found by
//! skipping from one to the next, and then merged. So the cost follows their number, and not that of the requests.

use visto_core::{
    authority::{MAX_NAME, Scope},
    id::RequestId,
};

use crate::{
    Result, Store,
    driver::{Statement, Value},
};

/// With more strands or values than this, walking is no worse.
pub(super) const MOST: usize = 10_000;
const SPANS_AT_ONCE: usize = 200;
/// One step of the merge reads this many strands, and this many ids of each.
const WIDTH: usize = 32;
const DEPTH: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Index {
    /// Agent and action.
    Origin,
    /// Permission and scope.
    Permission,
    /// The same, for the permissions that rules have called on.
    Audience,
}

impl Index {
    /// Where its rows are, and its three columns.
    pub fn parts(self) -> [&'static str; 4] {
        match self {
            Self::Origin => ["visto.requests r WHERE r.agent || '' <> '' AND", "r.agent", "r.action", "r.id"],
            Self::Permission => ["visto.requests r WHERE", "r.permission", "r.scope", "r.id"],
            Self::Audience => ["visto.audiences r WHERE", "r.permission", "r.scope", "r.request"],
        }
    }
}

/// The part of an index that has one value in its first column, and a range in its second.
pub(super) struct Span {
    pub index: Index,
    pub first: String,
    pub from: String,
    pub until: String,
}

/// It sorts after every name and every id.
pub(super) fn beyond() -> String {
    char::MAX.to_string().repeat(MAX_NAME + 1)
}

impl Span {
    pub fn of_agent(agent: String, action: Option<&str>) -> Self {
        let (from, until) =
            action.map_or_else(|| (String::new(), beyond()), |name| (name.into(), format!("{name}\u{1}")));
        Self { index: Index::Origin, first: agent, from, until }
    }

    /// It holds all that lies within both scopes. `0` follows `/` in byte order.
    pub fn of_permission(index: Index, permission: &str, scopes: [Option<&Scope>; 2]) -> Self {
        let scopes = || scopes.into_iter().flatten().map(Scope::as_str);
        let until = scopes().map(|scope| format!("{scope}0")).min().unwrap_or_else(beyond);
        Self { index, first: permission.into(), from: scopes().max().unwrap_or("").into(), until }
    }
}

struct Strand {
    index: Index,
    values: [String; 2],
    /// None of its ids that are still to come is above this.
    head: String,
}

/// A merge of strands, newest first.
pub(super) struct Strands(Vec<Strand>);

/// One step down a list.
pub(super) struct Stretch {
    /// Newest first.
    pub ids: Vec<RequestId>,
    /// The ids are complete down to this one. Absent at the list's end.
    pub floor: Option<String>,
}

impl Store {
    /// The values of the index's first column, unless they are too many.
    pub(super) async fn firsts(&self, index: Index) -> Result<Option<Vec<String>>> {
        let [rows, first, ..] = index.parts();
        let sql = format!(
            "WITH RECURSIVE firsts (name) AS (
                SELECT (SELECT {first} FROM {rows} {first} >= '' ORDER BY {first} LIMIT 1)
                UNION ALL SELECT (SELECT {first} FROM {rows} {first} > name ORDER BY {first} LIMIT 1)
                FROM firsts WHERE name IS NOT NULL)
            SELECT name FROM firsts WHERE name IS NOT NULL LIMIT ?1"
        );
        let names = self.all(Statement::walk(sql).bind(MOST), |mut row| row.next()).await?;
        Ok((names.len() < MOST).then_some(names))
    }

    /// The strands of these spans that have an id below `before`, unless they are too many.
    pub(super) async fn strands(&self, spans: &[Span], before: &str) -> Result<Option<Strands>> {
        let mut all = Vec::new();
        for index in [Index::Origin, Index::Permission, Index::Audience] {
            let spans: Vec<_> = spans.iter().filter(|span| span.index == index).collect();
            for some in spans.chunks(SPANS_AT_ONCE) {
                let rows = self.read(find_strands(index, some, before, MOST - all.len())).await?;
                if all.len() + rows.len() == MOST {
                    return Ok(None);
                }
                for mut row in rows {
                    let (values, head) = ([row.next()?, row.next()?], row.next::<Option<String>>()?);
                    all.extend(head.map(|head| Strand { index, values, head }));
                }
            }
        }
        Ok(Some(Strands(all)))
    }
}

/// The newest ids of one strand below a place. With a range for the second column, no other index has this order.
fn newest(index: Index, [one, two, before]: [&str; 3], limit: usize) -> String {
    let [rows, first, second, id] = index.parts();
    format!(
        "SELECT {id} AS id FROM {rows} {first} = {one} AND {second} >= {two} AND ({second}, {id}) < ({two}, {before})
         ORDER BY {second} DESC, {id} DESC LIMIT {limit}"
    )
}

fn find_strands(index: Index, spans: &[&Span], before: &str, most: usize) -> Statement {
    let [rows, first, second, _] = index.parts();
    let next = |one: &str, from: &str, until: &str| {
        format!(
            "(SELECT {second} FROM {rows} {first} = {one} AND {second} {from} AND {second} < {until} ORDER BY {second} LIMIT 1)"
        )
    };
    let start = next("column1", ">= column2", "column3");
    let sql = format!("WITH RECURSIVE strands (one, two, bound) AS (SELECT column1, {start}, column3 FROM (VALUES ");
    let mut query = Statement::walk(sql).bind(before).bind(most);
    for (number, span) in spans.iter().enumerate() {
        query.push(if number == 0 { "" } else { ", " }).push_list([&*span.first, &*span.from, &*span.until]);
    }
    query.push(&format!(
        ") spans UNION ALL SELECT one, {}, bound FROM strands WHERE two IS NOT NULL)
         SELECT one, two, ({}) FROM strands WHERE two IS NOT NULL LIMIT ?2",
        next("one", "> two", "bound"),
        newest(index, ["one", "two", "?1"], 1)
    ));
    query
}

impl Strands {
    /// The next ids below `before`.
    pub async fn step(&mut self, store: &Store, before: &str) -> Result<Stretch> {
        self.0.sort_by(|one, other| one.head.cmp(&other.head));
        let read = self.0.split_off(self.0.len().saturating_sub(WIDTH));
        let mut query = Statement::walk(String::new()).bind(before);
        for (number, Strand { index, values, .. }) in read.iter().enumerate() {
            let [one, two] = [1, 2].map(|offset| format!("?{}", query.values.len() + offset));
            query.values.extend(values.iter().map(|value| Value::from(value.as_str())));
            let part = newest(*index, [&one, &two, "?1"], DEPTH);
            query.push(if number == 0 { "" } else { " UNION ALL " });
            query.push(&format!("SELECT {number}, id FROM ({part}) part"));
        }
        let mut found = vec![Vec::<String>::new(); read.len()];
        for mut row in if read.is_empty() { Vec::new() } else { store.read(query).await? } {
            let (number, id): (u32, String) = (row.next()?, row.next()?);
            if let Some(ids) = found.get_mut(number as usize) {
                ids.push(id);
            }
        }
        let cut_short = found.iter().filter(|ids| ids.len() == DEPTH).filter_map(|ids| ids.iter().min());
        // Of the strands that were not read, only the highest head is known to come next.
        let unread = self.0.last().map(|strand| strand.head.clone());
        let floor = cut_short.chain(&unread).max().cloned();
        let is_reached = |id: &&String| floor.as_ref().is_none_or(|floor| *id >= floor);
        for (strand, ids) in read.into_iter().zip(&found) {
            let next = ids.iter().filter(|id| !is_reached(id)).max();
            let head = next.or(ids.iter().min().filter(|_| ids.len() == DEPTH));
            self.0.extend(head.map(|head| Strand { head: head.clone(), ..strand }));
        }
        let reached = found.iter().flatten().chain(&unread).filter(is_reached).filter(|id| id.as_str() < before);
        let mut ids: Vec<_> = reached.filter_map(|id| RequestId::parse(id)).collect();
        ids.sort_by(|one, other| other.cmp(one));
        ids.dedup();
        Ok(Stretch { ids, floor })
    }
}
