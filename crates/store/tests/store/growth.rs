//! A list costs the same at ten times the size. Cost is SQLite's steps and PostgreSQL's pages, and never time.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use async_trait::async_trait;
use rusqlite::{Connection, StatementStatus, functions::FunctionFlags};
use visto_core::{
    authority::Grant,
    change::Lane,
    id::{AgentId, RequestId},
    request::State,
};
use visto_store::{
    Audience, Browse, Filter, Result, Shelf, Store,
    driver::{Driver, Row, Statement},
};

use crate::fixture::Fixture;

crate::on_both_databases!(lists_cost_the_same_at_ten_times_the_size);

/// The oldest requests. They are the ones that the lists want, and too many to gather.
const OLD: u32 = 1500;
const SMALL: u32 = 8000;

/// Adds up what each query costs, and runs it.
struct Counting {
    store: Store,
    cost: AtomicU64,
}

impl Counting {
    fn steps(file: &std::path::Path, statement: &Statement) -> u64 {
        let connection = Connection::open(file).unwrap();
        connection.create_scalar_function("now_ms", 0, FunctionFlags::SQLITE_UTF8, |_| Ok(0)).unwrap();
        let mut query = connection.prepare(&statement.sql.replace("visto.", "")).unwrap();
        query.query_map(rusqlite::params_from_iter(&statement.values), |_| Ok(())).unwrap().for_each(drop);
        query.get_status(StatementStatus::VmStep).unsigned_abs().into()
    }

    async fn pages(&self, statement: &Statement) -> u64 {
        let sql = format!("EXPLAIN (ANALYZE, BUFFERS, TIMING OFF) {}", statement.sql);
        let explain = Statement { values: statement.values.clone(), is_walk: statement.is_walk, ..Statement::new(sql) };
        let rows = self.store.driver().read(explain.heavy()).await.unwrap();
        let lines: Vec<String> = rows.into_iter().map(|mut row| row.next().unwrap()).collect();
        assert!(!statement.is_walk || !lines.iter().any(|line| line.contains("Seq Scan")), "{lines:#?}");
        let total = lines.into_iter().take_while(|line| line != "Planning:").find(|line| line.contains("Buffers:"));
        let count = |word: &str| word.strip_prefix("hit=").or(word.strip_prefix("read="))?.parse::<u64>().ok();
        total.unwrap_or_default().split([' ', ',']).filter_map(count).sum()
    }
}

#[async_trait]
impl Driver for Counting {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let cost = match self.store.driver().file() {
            Some(file) => Self::steps(file, &statement),
            None => self.pages(&statement).await,
        };
        self.cost.fetch_add(cost, Relaxed);
        self.store.driver().read(statement).await
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        self.store.driver().write(statements).await
    }
}

/// Each request's size is its number. One in a hundred of the old ones is waiting, and one in eight of the others.
async fn add(store: &Store, from: u32, to: u32) {
    let [quiet, busy] = [2, 3].map(AgentId::new);
    let requests = format!(
        "INSERT INTO visto.requests (id, version, revision, agent, action, scope, permission, state, size, wake_at, changed_at, record)
         SELECT 'req_00000000000000000000000000' || (100000 + n), 1, 1,
            CASE WHEN n <= {OLD} AND n % 2 = 0 THEN '{quiet}' ELSE '{busy}' END, CASE WHEN n <= {OLD} THEN 'rare' ELSE 'usual' END,
            CASE WHEN n <= {OLD} THEN 'old/' || (n % 250) ELSE 'new/' || (n % 20) END, CASE WHEN n % 3 = 0 THEN 'sign' ELSE 'approve' END,
            CASE WHEN waits THEN 'pending' ELSE 'sent' END, n, CASE WHEN waits THEN 9000000000000 - n END, n, ''
         FROM (WITH RECURSIVE up (n) AS (SELECT {from} UNION ALL SELECT n + 1 FROM up WHERE n < {to})
            SELECT n, n % 100 = 0 OR (n > {OLD} AND n % 8 = 0) AS waits FROM up) numbers"
    );
    let jobs = format!(
        "INSERT INTO visto.jobs (id, request, lane, due_at, attempts, party)
         SELECT id, id, 'send:crm', size, 0, agent FROM visto.requests WHERE size >= {from} AND size % 10 = 0"
    );
    let marks = format!(
        "INSERT INTO visto.attention (request, version, ends_at)
         SELECT id, version, wake_at FROM visto.requests WHERE size >= {from} AND size <= {OLD} AND size % 500 = 0"
    );
    for sql in [requests, jobs, marks] {
        store.driver().write(vec![Statement::new(sql).heavy()]).await.unwrap();
    }
    if store.driver().file().is_none() {
        store.driver().read(Statement::new("VACUUM ANALYZE").heavy()).await.unwrap();
    }
}

/// The numbers on the list, read in pages of 200.
async fn numbers(store: &Store, audience: Audience<'_>, mut filter: Filter, pages: usize) -> Vec<u32> {
    let mut found: Vec<(RequestId, u32)> = Vec::new();
    for _ in 0..pages {
        found.extend(store.find(audience, &filter, 200).await.unwrap());
        filter.before = found.last().map(|(id, _)| id.clone());
    }
    found.into_iter().map(|(_, number)| number).collect()
}

/// What each list costs. It also checks that the list is whole.
async fn costs(store: &Store, counting: &Counting) -> Vec<(&'static str, u64)> {
    let grants = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect::<Vec<Grant>>();
    let (reviewer, auditor, scoped) = (grants(&["approve", "sign"]), grants(&["audit@old"]), grants(&["approve@old"]));
    let many: Vec<Grant> =
        (0..250).flat_map(|n| grants(&[&format!("approve@old/{n}"), &format!("sign@old/{n}")])).collect();
    let [quiet, busy] = [2, 3].map(AgentId::new);
    let any = Filter::default;
    let by_action = Filter { action: Some("rare".into()), ..any() };
    let by_scope = Filter { scope: Some("old".parse().unwrap()), ..any() };
    let pending = Filter { states: vec![State::Pending], ..any() };
    type Case<'a> = (&'static str, Audience<'a>, Filter, fn(&u32) -> bool);
    let lists: [Case<'_>; 9] = [
        ("by action", Audience::Holder(&reviewer), by_action.clone(), |_| true),
        ("by scope", Audience::Holder(&reviewer), by_scope.clone(), |_| true),
        ("an agent's", Audience::Agent(&quiet), any(), |n| n.is_multiple_of(2)),
        ("an agent's by action", Audience::Agent(&busy), by_action, |n| !n.is_multiple_of(2)),
        ("an agent's by scope", Audience::Agent(&busy), by_scope, |n| !n.is_multiple_of(2)),
        ("a scoped auditor's", Audience::Holder(&auditor), any(), |_| true),
        ("a scoped auditor's pending", Audience::Holder(&auditor), pending, |n| n.is_multiple_of(100)),
        ("a scoped reviewer's", Audience::Holder(&scoped), any(), |n| !n.is_multiple_of(3)),
        ("with many grants", Audience::Holder(&many), any(), |_| true),
    ];
    let mut costs = Vec::new();
    for (name, audience, filter, is_on_it) in lists {
        let whole: Vec<_> = (1..=OLD).rev().filter(is_on_it).collect();
        assert_eq!(numbers(&counting.store, audience, filter.clone(), 9).await, whole, "{name}");
        counting.cost.store(0, Relaxed);
        store.find(audience, &filter, 51).await.unwrap();
        costs.push((name, counting.cost.swap(0, Relaxed)));
    }
    let waiting = Browse { action: Some("rare".into()), ..Browse::shelf(Shelf::Waiting) };
    let found = store.browse(&reviewer, &waiting, None, 51).await.unwrap();
    assert_eq!(found.iter().map(|one| one.size).collect::<Vec<_>>(), Vec::from_iter((1..=15).rev().map(|n| n * 100)));
    costs.push(("waiting, by action", counting.cost.swap(0, Relaxed)));
    for (name, grants, whole) in [
        ("needing attention", &reviewer, &[1500, 1000, 500][..]),
        ("needing attention, in a scope", &scoped, &[1000, 500]),
    ] {
        let found = store.browse(grants, &Browse::shelf(Shelf::Attention), None, 51).await.unwrap();
        assert_eq!(found.iter().map(|one| one.size).collect::<Vec<_>>(), whole);
        costs.push((name, counting.cost.swap(0, Relaxed)));
    }
    assert_eq!(store.count_in(State::Pending, 500).await, Ok(500));
    costs.push(("a count for the metrics", counting.cost.swap(0, Relaxed)));
    assert_eq!(store.count_held(500).await, Ok(0));
    costs.push(("a count of what is paused", counting.cost.swap(0, Relaxed)));
    assert_eq!(store.parties(&Lane::Send("crm".into()), "", 64).await.unwrap().len(), 2);
    costs.push(("a lane's parties", counting.cost.swap(0, Relaxed)));
    costs
}

async fn lists_cost_the_same_at_ten_times_the_size(fixture: Fixture) {
    let counting = Arc::new(Counting { store: fixture.store.clone(), cost: AtomicU64::new(0) });
    let store = Store::open(counting.clone(), fixture.store.secret().clone()).await.unwrap();
    add(&fixture.store, 1, SMALL).await;
    let small = costs(&store, &counting).await;
    add(&fixture.store, SMALL + 1, SMALL * 10).await;
    let large = costs(&store, &counting).await;
    // An index gains a level on the way.
    let grown: Vec<_> = small.iter().zip(&large).filter(|((_, small), (_, large))| *large > small * 2).collect();
    assert!(grown.is_empty() && small.iter().all(|(_, cost)| *cost > 0), "{grown:?} among {small:?} and {large:?}");
}
