//! A write that was prepared before a key rotation never lands behind it.

use visto_core::{
    Period,
    authority::Person,
    delivery::{Answer, Report, SendResult},
    event::Actor,
    id::LeaseToken,
    lifecycle::{self, Attempt, Command, Context, SendPolicy},
    request::{State, Verdict},
};
use visto_store::{KeySource, Keys, MarkFiles, Store};

use crate::fixture::{Fixture, proposal};

crate::on_both_databases!(a_process_that_slept_through_a_rotation_writes_nothing);

struct BothKeys;

impl KeySource for BothKeys {
    fn keys(&self) -> Vec<String> {
        vec!["test".into(), "next".into()]
    }

    fn place(&self) -> String {
        "here".into()
    }
}

async fn rotate(store: &Store) {
    store.announce_key("next", false).await.unwrap();
    store.switch_key("next", false).await.unwrap();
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

    let keys = Keys::unlock(&*fixture.driver, Box::new(BothKeys)).await.unwrap();
    let other = Store::open_with(fixture.driver.clone(), keys, MarkFiles::default()).await.unwrap();
    rotate(&other).await;

    let events = fixture.rows("events").await;
    for change in &prepared {
        assert!(fixture.store.commit(change).await.is_err(), "{:?}", change.news);
    }
    assert!(fixture.store.add_person(&Person::listed("late@example.com".into(), vec![])).await.is_err());
    assert_eq!((fixture.rows("events").await, fixture.rows("people").await), (events, 0));
    assert_eq!(other.request(&sending.id).await.unwrap().unwrap().0.state, State::Sending);
}
