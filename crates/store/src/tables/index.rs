//! The tables that searches and filters read. They are filled behind the commits, and all of it can be done twice.

use std::collections::BTreeSet;

use visto_core::{
    authority::{AUDIT, Person, Scope, check_name},
    id::RequestId,
    request::{Decider, Request},
    search::{Query, words_of},
};

use super::search::push_scope;
use crate::{
    Result, Store,
    driver::{Statement, Value},
};

/// From this many matches on, a list is walked instead. PostgreSQL's `search_index` stops at the same number.
const MANY: usize = 10_000;
/// Keeps a write within the databases' limits on parameters.
const ROWS_IN_A_STATEMENT: usize = 1000;
const STATEMENTS_IN_A_WRITE: usize = 4;
/// PostgreSQL refuses a much longer key.
const FACET_BYTES: usize = 2000;
/// Facets only suggest, so a page reads a bounded number.
const FACET_GRANTS: usize = 50;
const FACET_ROWS: usize = 2000;
const AGENT: &str = "agent";
const DECIDER: &str = "decider";

/// Names that occur in the requests that someone may see.
#[derive(Debug, Default)]
pub struct Facets {
    pub agents: BTreeSet<String>,
    pub scopes: BTreeSet<String>,
    pub deciders: BTreeSet<String>,
}

impl Store {
    /// Rows go in sorted, so that two nodes that index the same requests lock in one order.
    pub async fn add_to_index(&self, requests: &[Request]) -> Result<()> {
        let [mut words, mut deciders, mut facets, mut versions] = [(); 4].map(|()| BTreeSet::<Vec<Value>>::new());
        for request in requests {
            let id = || Value::from(&request.id);
            if request.erased.is_none() {
                let text = words_of(request).iter().fold(String::from(" "), |text, word| text + word + " ");
                words.insert(vec![id(), request.sealed().revision.into(), text.into()]);
            }
            let names = deciders_of(request);
            deciders.extend(names.iter().map(|name| vec![name.as_str().into(), id()]));
            facets.extend(facets_of(request, &names));
            versions.insert(vec![id(), request.version.into()]);
        }
        let mut statements = [
            // If an erasure got there first, its empty row stays.
            inserts("search_words (request, revision, words)", words, "DO NOTHING"),
            inserts("deciders (name, request)", deciders, "DO NOTHING"),
            inserts("facets (permission, scope, extra, kind, name)", facets, "DO NOTHING"),
            inserts("indexed (request, version)", versions, "(request) DO UPDATE SET version = excluded.version"),
        ]
        .into_iter()
        .flatten()
        .peekable();
        while statements.peek().is_some() {
            self.write(statements.by_ref().take(STATEMENTS_IN_A_WRITE).collect()).await?;
        }
        Ok(())
    }

    pub async fn facets(&self, person: &Person) -> Result<Facets> {
        let (mut facets, grants) = (Facets::default(), &person.grants[..person.grants.len().min(FACET_GRANTS)]);
        if grants.is_empty() {
            return Ok(facets);
        }
        let mut query = Statement::walk(String::new());
        for (index, grant) in grants.iter().enumerate() {
            query.push(if index == 0 { "" } else { " UNION " });
            query.push("SELECT * FROM (SELECT scope, extra, kind, name FROM visto.facets r WHERE r.permission = ");
            push_scope(query.push_value(&*grant.permission), grant.scope.as_ref());
            query.push(" ORDER BY r.scope LIMIT ").push_value(FACET_ROWS / grants.len()).push(") part");
        }
        for mut row in self.read(query).await? {
            let [scope, extra, kind, name]: [String; 4] = [row.next()?, row.next()?, row.next()?, row.next()?];
            let within = scope.parse::<Scope>().ok();
            if extra.split_whitespace().all(|permission| person.holds(permission, within.as_ref())) {
                (if kind == AGENT { &mut facets.agents } else { &mut facets.deciders }).insert(name);
                facets.scopes.extend(within.map(|_| scope));
            }
        }
        Ok(facets)
    }

    /// Every request that `text` may find, if those are few.
    pub(super) async fn few_with_text(&self, text: &str) -> Result<Option<Vec<RequestId>>> {
        let Query { terms, id } = Query::parse(text);
        let mut query = Statement::walk("SELECT id FROM visto.requests WHERE reference_hash = ".into());
        query.push_value(self.reference_hash(text));
        if !terms.is_empty() {
            let terms = terms.iter().map(|term| format!("\"{}\"{}", term.word, if term.is_prefix { "*" } else { "" }));
            query.push(" UNION ALL SELECT (SELECT request FROM visto.search_words WHERE number = found.rowid)");
            query.push(" FROM visto.search_index(").push_value(terms.collect::<Vec<_>>().join(" ")).push(") found");
        }
        Ok(self.few(query).await?.map(|ids| ids.into_iter().chain(id).collect()))
    }

    pub(super) async fn few_decided_by(&self, name: &str) -> Result<Option<Vec<RequestId>>> {
        self.few(Statement::walk("SELECT request FROM visto.deciders WHERE name = ?1".into()).bind(name.to_lowercase()))
            .await
    }

    async fn few(&self, mut query: Statement) -> Result<Option<Vec<RequestId>>> {
        query.push(" LIMIT ").push_value(MANY);
        let ids = self.all(query, |mut row| Ok(row.next::<RequestId>().ok())).await?;
        Ok((ids.len() < MANY).then(|| ids.into_iter().flatten().collect()))
    }

    /// The condition that `text` finds the current revision of the request `r`.
    pub(super) fn push_text(&self, query: &mut Statement, text: &str) {
        let Query { terms, id } = Query::parse(text);
        query.push(" AND (reference_hash = ").push_value(self.reference_hash(text));
        if let Some(id) = &id {
            query.push(" OR id = ").push_value(id);
        }
        if !terms.is_empty() {
            query.push(" OR (SELECT 1 FROM visto.search_words s WHERE s.request = r.id AND s.revision = r.revision");
            for term in terms {
                let end = if term.is_prefix { "" } else { " " };
                query.push(" AND s.words LIKE ").push_value(format!("% {}{end}%", term.word));
            }
            query.push(") = 1");
        }
        query.push(")");
    }
}

pub(super) fn push_decider(query: &mut Statement, name: &str) {
    query.push(" AND (SELECT 1 FROM visto.deciders d WHERE d.request = r.id AND d.name = ");
    query.push_value(name.to_lowercase()).push(") = 1");
}

/// Joins an erasure. An empty row for each revision also stops an indexer that read the request just before.
pub(super) fn forget_words(request: &RequestId) -> Statement {
    let sql = "INSERT INTO visto.search_words (request, revision, words)
        SELECT request, number, '' FROM visto.revisions WHERE request = ?1 ORDER BY number
        ON CONFLICT (request, revision) DO UPDATE SET words = ''";
    Statement::new(sql).bind(request).heavy()
}

fn deciders_of(request: &Request) -> BTreeSet<String> {
    let name = |by: &Decider| if let Decider::Person { name, .. } = by { Some(name.to_lowercase()) } else { None };
    request.decisions.iter().filter_map(|decision| name(&decision.by)).filter(|name| check_name(name).is_ok()).collect()
}

fn facets_of(request: &Request, deciders: &BTreeSet<String>) -> Vec<Vec<Value>> {
    let scope = request.scope.as_ref().map_or("", Scope::as_str);
    let needs = request.sealed().needs.iter().filter_map(|need| need.permissions.split_first());
    let readers = needs.map(|(first, extra)| (first.as_str(), extra.join(" "))).chain([(AUDIT, String::new())]);
    let mut rows = Vec::new();
    for (permission, extra) in readers {
        for (kind, name) in deciders.iter().map(|name| (DECIDER, name)).chain([(AGENT, &request.agent_name)]) {
            let row = [permission, scope, &extra, kind, name];
            if row.iter().map(|text| text.len()).sum::<usize>() <= FACET_BYTES {
                rows.push(row.map(Value::from).into());
            }
        }
    }
    rows
}

fn inserts(table: &str, rows: BTreeSet<Vec<Value>>, on_conflict: &str) -> Vec<Statement> {
    let (mut rows, mut statements) = (rows.into_iter().peekable(), Vec::new());
    while rows.peek().is_some() {
        let mut insert = Statement::new(format!("INSERT INTO visto.{table} VALUES ")).heavy();
        for (index, row) in rows.by_ref().take(ROWS_IN_A_STATEMENT).enumerate() {
            insert.push(if index == 0 { "" } else { ", " }).push_list(row);
        }
        insert.push(" ON CONFLICT ").push(on_conflict);
        statements.push(insert);
    }
    statements
}
