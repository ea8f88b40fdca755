//! The hot statements read through indexes, so their cost does not grow with what is stored.

use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use visto_core::{
    Period, Timestamp,
    authority::Grant,
    change::Lane,
    id::{LeaseToken, RequestId},
    lifecycle::Proposal,
    request::{State, Verdict},
};
use visto_store::{
    Audience, Browse, Filter, Place, Result, Shelf, Store,
    driver::{Driver, Row, Statement},
};

use crate::fixture::{Fixture, proposal};

crate::on_both_databases!(
    no_hot_statement_scans_a_table,
    refusals_are_found_without_passing_what_went_out,
    a_reviewer_of_few_is_served_by_their_grants,
    a_tenant_is_served_by_its_grants_whatever_the_statistics_say,
    a_long_list_is_entered_at_its_place,
    a_common_state_is_listed_without_passing_newer_requests
);

/// Notes the plan of each statement, and runs it.
pub struct Explaining {
    store: Store,
    prefix: &'static str,
    pub plans: Mutex<Vec<String>>,
}

impl Explaining {
    async fn explain(&self, statement: &Statement) {
        let sql = format!("{} {}", self.prefix, statement.sql);
        let explain = Statement { values: statement.values.clone(), is_walk: statement.is_walk, ..Statement::new(sql) };
        let rows = self.store.driver().read(explain).await.unwrap();
        let lines: Vec<_> = rows.into_iter().map(|row| format!("{:?}", row.into_values().last())).collect();
        self.plans.lock().push(format!("{}\n{}", statement.sql, lines.join("\n")));
    }
}

#[async_trait]
impl Driver for Explaining {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        self.explain(&statement).await;
        self.store.driver().read(statement).await
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        for statement in &statements {
            self.explain(statement).await;
        }
        self.store.driver().write(statements).await
    }
}

/// Adds other tenants' rows, since PostgreSQL rightly scans a table that is small.
pub async fn explaining(fixture: &mut Fixture) -> Arc<Explaining> {
    for sql in [
        "INSERT INTO visto.requests (id, version, revision, agent, action, scope, key, thread, reference_hash, permission,
            state, size, wake_at, changed_at, record)
         SELECT 'req_' || n, 1, 1, 'agent' || n % 500, 'offer', 'tenant/' || n % 1000, 'k' || n, 't' || n, 'r' || n, 'approve',
            CASE WHEN n % 2 = 0 THEN 'pending' ELSE 'sent' END, 1, 9000000000000 + n, n, ''
         FROM (WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 12000) SELECT n FROM up) numbers",
        "INSERT INTO visto.revisions (request, number, sealed) SELECT id, 1, '' FROM visto.requests",
        "INSERT INTO visto.events (request, number, link, body) SELECT id, 1, '', '' FROM visto.requests",
        "INSERT INTO visto.audiences (permission, scope, request) SELECT 'finance', scope, id FROM visto.requests",
        "INSERT INTO visto.fingerprints (hash, place, request) SELECT id, 1, id FROM visto.requests",
        "INSERT INTO visto.jobs (id, request, lane, queue, due_at, attempts)
         SELECT id, id, 'send:' || agent, thread, wake_at, 0 FROM visto.requests",
    ] {
        fixture.execute(sql).await;
    }
    analyze(&fixture.store).await;
    let prefix = if is_postgres(&fixture.store).await { "EXPLAIN" } else { "EXPLAIN QUERY PLAN" };
    let driver = Arc::new(Explaining { store: fixture.store.clone(), prefix, plans: Mutex::default() });
    fixture.store = Store::open(driver.clone(), fixture.store.secret().clone()).await.unwrap();
    driver.plans.lock().clear();
    driver
}

async fn is_postgres(store: &Store) -> bool {
    store.driver().read(Statement::new("SELECT pg_backend_pid()")).await.is_ok()
}

/// Gives PostgreSQL the statistics of this moment, and keeps them. SQLite works without any.
async fn analyze(store: &Store) {
    if is_postgres(store).await {
        for sql in ["ALTER TABLE visto.requests SET (autovacuum_enabled = false)", "ANALYZE"] {
            store.driver().read(Statement::new(sql)).await.unwrap();
        }
    }
}

fn assert_no_scan(plans: &[String]) {
    let tables = ["requests", "revisions", "events", "audiences", "fingerprints", "jobs"];
    let in_sqlite = tables
        .iter()
        .chain(&["r", "q", "v", "f", "j", "o"])
        .flat_map(|name| [' ', '"'].map(|end| format!("SCAN {name}{end}")));
    for scan in in_sqlite.chain(tables.map(|table| format!("Seq Scan on {table}"))) {
        assert_eq!(plans.iter().find(|plan| plan.contains(&scan)), None);
    }
}

async fn no_hot_statement_scans_a_table(mut fixture: Fixture) {
    let driver = explaining(&mut fixture).await;
    let (store, agent) = (&fixture.store, &fixture.agent);
    for proposal in [proposal("a"), Proposal { key: None, ..proposal("") }] {
        store.earlier(&proposal.lookup(agent, store.secret())).await.unwrap();
        let approved = fixture.decided(proposal, Verdict::Approve).await;
        store.events(&fixture.stored(&approved).await).await.unwrap();
        let jobs = store.lease(&Lane::Send("crm".into()), &LeaseToken::new(1), Period::seconds(8), 4).await.unwrap();
        store.renew(&[jobs[0].lease.clone()], Period::seconds(8)).await.unwrap();
        fixture.commit(fixture.deciding(&approved, Verdict::Reject).await).await;
    }
    store.due_lanes().await.unwrap();
    store.overdue(256).await.unwrap();
    store.changed_since(Timestamp(1_000_000)).await.unwrap();
    let text = Some(String::from("none"));
    for filter in [
        Filter::default(),
        Filter { key: text.clone(), states: vec![State::Pending], ..Filter::default() },
        Filter { thread: text.clone(), ..Filter::default() },
        Filter { reference: text, ..Filter::default() },
        Filter { states: vec![State::Unknown], ..Filter::default() },
    ] {
        store.find(Audience::Agent(&agent.id), &filter, 50).await.unwrap();
    }
    assert_no_scan(&driver.plans.lock());
}

async fn refusals_are_found_without_passing_what_went_out(mut fixture: Fixture) {
    let driver = explaining(&mut fixture).await;
    assert_eq!(fixture.store.maybe_refused("offer", 50).await.unwrap(), []);
    let plans = driver.plans.lock();
    assert!(plans.iter().any(|plan| plan.contains("requests_maybe_refused")), "{plans:?}");
}

async fn a_reviewer_of_few_is_served_by_their_grants(mut fixture: Fixture) {
    let driver = explaining(&mut fixture).await;
    let own = fixture.pending(Proposal { scope: Some("rare".parse().unwrap()), ..proposal("a") }).await;
    let grants: [Grant; 1] = ["approve@rare".parse().unwrap()];
    for (shelf, states, index) in [
        (Shelf::All, vec![], "requests_by_permission"),
        (Shelf::Waiting, vec![State::Pending], "pending_by_permission"),
    ] {
        driver.plans.lock().clear();
        let found = fixture.store.find(Audience::Holder(&grants), &Filter { states, ..Filter::default() }, 50).await;
        assert_eq!(found.unwrap().into_iter().map(|(id, _)| id).collect::<Vec<_>>(), std::slice::from_ref(&own.id));
        let browsed = fixture.store.browse(&grants, &Browse::shelf(shelf), None, 50).await.unwrap();
        assert_eq!(browsed.into_iter().map(|found| found.place.id).collect::<Vec<_>>(), std::slice::from_ref(&own.id));

        let plans = driver.plans.lock();
        assert_no_scan(&plans);
        // Each list counts, gathers, and then reads what it has gathered.
        assert_eq!(
            plans.iter().map(|plan| plan.contains(index)).collect::<Vec<_>>(),
            [true, true, false].repeat(2),
            "{plans:#?}"
        );
        assert!(
            !plans.iter().any(|plan| plan.contains("requests_by_state") || plan.contains("requests_by_wake")),
            "{plans:#?}"
        );
    }
}

async fn a_tenant_is_served_by_its_grants_whatever_the_statistics_say(mut fixture: Fixture) {
    let driver = explaining(&mut fixture).await;
    // The statistics are from a time when nothing waited.
    fixture.execute("UPDATE visto.requests SET state = 'sent', wake_at = NULL").await;
    analyze(&driver.store).await;
    fixture.execute("UPDATE visto.requests SET state = 'pending', wake_at = 9000000000000").await;
    driver.plans.lock().clear();
    let grants: [Grant; 1] = ["approve@elsewhere".parse().unwrap()];
    let pending = Filter { states: vec![State::Pending], ..Filter::default() };
    fixture.store.find(Audience::Holder(&grants), &pending, 50).await.unwrap();
    fixture.store.browse(&grants, &Browse::shelf(Shelf::Waiting), None, 50).await.unwrap();

    let plans = driver.plans.lock();
    assert_no_scan(&plans);
    assert_eq!(plans.iter().filter(|plan| plan.contains("pending_by_permission")).count(), 4, "{plans:#?}");
    assert_eq!(plans.iter().find(|plan| plan.contains("requests_by_state") || plan.contains("requests_by_wake")), None);
}

async fn a_long_list_is_entered_at_its_place(mut fixture: Fixture) {
    let driver = explaining(&mut fixture).await;
    // Too many to gather, and all with one deadline.
    fixture.execute("UPDATE visto.requests SET state = 'pending', wake_at = 9000000000000").await;
    fixture
        .execute(
            "UPDATE visto.requests SET id = 'req_0000000000000000000000000000' || substr(id, 5) WHERE length(id) = 8",
        )
        .await;
    let grants: [Grant; 1] = ["approve".parse().unwrap()];
    let place = Place { deadline: Timestamp(9_000_000_000_000), id: RequestId::new(0x5000) };
    for (after, first) in [(None, 0x1000), (Some(&place), 0x5001)] {
        let found = fixture.store.browse(&grants, &Browse::shelf(Shelf::Waiting), after, 50).await.unwrap();
        assert_eq!(found[0].place.id, RequestId::new(first));
        let plan = driver.plans.lock().pop().unwrap();
        let is_entered =
            ["requests_by_wake ((wake_at,id)>(?,?))", "(ROW(wake_at, id) > ROW("].iter().any(|way| plan.contains(way));
        let is_sorted = ["TEMP B-TREE", "Sort"].iter().any(|step| plan.contains(step));
        assert!(is_entered && !is_sorted, "{plan}");
    }
    let pending = Filter { states: vec![State::Pending], before: Some(place.id), ..Filter::default() };
    assert_eq!(fixture.store.find(Audience::Holder(&grants), &pending, 50).await.unwrap().len(), 50);
    let mut plans = driver.plans.lock().clone();
    plans.retain(|plan| plan.starts_with("SELECT"));
    assert_no_scan(&plans);
    assert_eq!(plans.iter().find(|plan| plan.contains("Bitmap")), None);
}

async fn a_common_state_is_listed_without_passing_newer_requests(mut fixture: Fixture) {
    let driver = explaining(&mut fixture).await;
    fixture
        .execute(
            "UPDATE visto.requests SET id = 'req_000000000000000000000000000' || (10000 + changed_at),
                state = CASE WHEN changed_at <= 10000 THEN 'rejected' ELSE 'sent' END",
        )
        .await;
    analyze(&driver.store).await;
    for grant in ["approve", "audit"] {
        let grants: [Grant; 1] = [grant.parse().unwrap()];
        let last_plan = || driver.plans.lock().pop().unwrap();
        let filter = Filter { states: vec![State::Rejected], ..Filter::default() };
        let of_api =
            (fixture.store.find(Audience::Holder(&grants), &filter, 50).await.unwrap().remove(0).0, last_plan());
        let browse = Browse { state: Some(State::Rejected), ..Browse::shelf(Shelf::All) };
        let of_inbox =
            (fixture.store.browse(&grants, &browse, None, 50).await.unwrap().remove(0).place.id, last_plan());
        for (first, plan) in [of_api, of_inbox] {
            assert_eq!(first, RequestId::new(0x20000));
            let is_sorted = ["TEMP B-TREE", "Sort"].iter().any(|step| plan.contains(step));
            assert!(plan.contains("requests_by_state") && !is_sorted, "{plan}");
        }
    }
}
