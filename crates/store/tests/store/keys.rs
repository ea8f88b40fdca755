//! A write that was prepared before a key rotation never lands behind it, and a read from before it is no forgery.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use visto_core::{
    Period,
    authority::Person,
    delivery::{Answer, Report, SendResult},
    event::Actor,
    id::LeaseToken,
    lifecycle::{self, Attempt, Command, Context, SendPolicy},
    request::{State, Verdict},
};
use visto_store::{
    Keys, MarkFiles, Result, Store,
    driver::{Driver, Row, Statement},
};

use crate::fixture::{BothKeys, Fixture, proposal, race};

crate::on_both_databases!(
    a_process_that_slept_through_a_rotation_writes_nothing,
    a_row_that_a_rotation_overtakes_is_not_taken_for_altered,
    a_node_that_slept_through_a_rotation_takes_no_row_for_altered
);

async fn open(driver: Arc<dyn Driver>) -> Store {
    let keys = Keys::unlock(&*driver, Box::new(BothKeys)).await.unwrap();
    Store::open_with(driver, keys, MarkFiles::default()).await.unwrap()
}

async fn switch(store: &Store) {
    store.announce_key("next", false).await.unwrap();
    store.switch_key("next", false).await.unwrap();
}

async fn move_all(store: &Store) {
    store.close_old_key().await.unwrap();
    let mut walk = store.begin_move().await.unwrap();
    while let Some(open) = store.move_page(&mut walk).await.unwrap() {
        for id in open {
            let (request, now) = store.request(&id).await.unwrap().unwrap();
            let applied = lifecycle::apply(&request, &Command::Tick, Context::new(now, store.secret(), 0));
            store.commit(&applied.change.unwrap()).await.unwrap();
        }
    }
}

async fn a_process_that_slept_through_a_rotation_writes_nothing(fixture: Fixture) {
    let (pending, approved) =
        (fixture.pending(proposal("a")).await, fixture.decided(proposal("b"), Verdict::Approve).await);
    let closed = fixture.decided(proposal("c"), Verdict::Reject).await;
    let (lease, pin) = (LeaseToken::new(1), approved.sealed().destination.clone().unwrap());
    let policy = Some(SendPolicy { pin, dedupes_for: None, timeout: Period::seconds(1) });
    let mut begin =
        fixture.applying(&approved, Command::Begin(Attempt { lease: lease.clone(), policy: policy.clone() })).await;
    begin.lease = None;
    let sending = fixture.commit(begin).await;
    let report = Report { result: SendResult::Accepted, answer: Answer::default(), retry_after: None };
    let prepared = [
        fixture.proposing(proposal("d")).await,
        fixture.deciding(&pending, Verdict::Approve).await,
        fixture.applying(&sending, Command::Finish { lease, digest: sending.digest().into(), report, policy }).await,
        fixture.applying(&closed, Command::Erase(Actor::gate())).await,
    ];
    assert_eq!(prepared[2].request.state, State::Sent);

    let other = open(fixture.driver.clone()).await;
    switch(&other).await;
    move_all(&other).await;

    let events = fixture.rows("events").await;
    for change in &prepared {
        assert!(fixture.store.commit(change).await.is_err(), "{:?}", change.news);
    }
    assert!(fixture.store.add_person(&Person::listed("late@example.com".into(), vec![])).await.is_err());
    assert_eq!((fixture.rows("events").await, fixture.rows("people").await), (events, 0));
    assert_eq!(other.request(&sending.id).await.unwrap().unwrap().0.state, State::Sending);
}

/// Holds the answer to one read back. It says when it has that answer, and then waits to be let go.
struct Stalling(Arc<dyn Driver>, Mutex<Option<(oneshot::Sender<()>, oneshot::Receiver<()>)>>);

#[async_trait]
impl Driver for Stalling {
    async fn read(&self, statement: Statement) -> Result<Vec<Row>> {
        let rows = self.0.read(statement).await;
        let stall = self.1.lock().take();
        if let Some((has_read, released)) = stall {
            has_read.send(()).unwrap();
            released.await.unwrap();
        }
        rows
    }

    async fn write(&self, statements: Vec<Statement>) -> Result<Vec<Row>> {
        self.0.write(statements).await
    }
}

async fn a_row_that_a_rotation_overtakes_is_not_taken_for_altered(fixture: Fixture) {
    let (id, email) = (fixture.pending(proposal("a")).await.id, "early@example.com");
    fixture.store.add_person(&Person::listed(email.into(), vec![])).await.unwrap();
    let rotating = open(fixture.driver.clone()).await;
    switch(&rotating).await;

    let (mut readers, mut releases) = (Vec::new(), Vec::new());
    // One process hears of the rotation's end while it waits for the row. The other hears of it while it checks the row.
    for is_for_person in [true, false] {
        let driver = Arc::new(Stalling(fixture.driver.clone(), Mutex::default()));
        let (store, id) = (open(driver.clone()).await, id.clone());
        let ((has_read, read), (release, released)) = (oneshot::channel(), oneshot::channel());
        *driver.1.lock() = Some((has_read, released));
        releases.push((release, is_for_person.then(|| store.clone())));
        readers.push(tokio::spawn(async move {
            match is_for_person {
                true => store.person(email).await.map(|found| found.is_some()),
                false => store.request(&id).await.map(|found| found.is_some()),
            }
        }));
        read.await.unwrap();
    }
    move_all(&rotating).await;
    // A process that has just changed keys writes no history for a moment, which the command sleeps through.
    open(fixture.driver.clone()).await.retire_old_key().await.unwrap();
    for (release, follower) in releases {
        if let Some(store) = follower {
            store.follow_keys().await.unwrap();
            assert_eq!(store.secret().ring().retired(), 1);
        }
        release.send(()).unwrap();
    }
    for reader in readers {
        assert_eq!(reader.await.unwrap(), Ok(true));
    }
}

async fn a_node_that_slept_through_a_rotation_takes_no_row_for_altered(fixture: Fixture) {
    let email = "early@example.com";
    fixture.store.add_person(&Person::listed(email.into(), vec![])).await.unwrap();
    let (node, rotating) = (open(fixture.driver.clone()).await, open(fixture.driver.clone()).await);
    node.leave_upkeep_to_task();
    assert!(node.person(email).await.unwrap().is_some());
    switch(&rotating).await;
    move_all(&rotating).await;
    // As long as the command announces a key.
    tokio::time::sleep(Duration::from_millis(1500)).await;

    let read = |node: Store| async move { node.person(email).await.map(|found| found.is_some()) };
    assert_eq!(race(vec![node; 16].into_iter().map(read)).await, vec![Ok(true); 16]);
}
