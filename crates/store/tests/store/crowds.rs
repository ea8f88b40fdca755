//! Callers who share a commit or a query each get their own answer.

use visto_core::{
    change::{Change, Lease},
    id::{LeaseToken, RequestId},
    request::{State, Verdict},
};
use visto_store::{Conflict, Error, Result};

use crate::fixture::{Fixture, proposal, race};

crate::on_both_databases!(a_conflict_fails_only_its_own_caller, each_reader_gets_its_own_row);

/// On one task, so that all of them are queued before the first is served.
async fn commit_all(fixture: &Fixture, changes: &[Change]) -> Vec<Result<()>> {
    futures_util::future::join_all(changes.iter().map(|change| fixture.store.commit(change))).await
}

async fn a_conflict_fails_only_its_own_caller(fixture: Fixture) {
    let (mut changes, mut expected) = (Vec::new(), Vec::new());
    for number in 0..40 {
        let pending = fixture.pending(proposal(&number.to_string())).await;
        let approval = fixture.deciding(&pending, Verdict::Approve).await;
        let lease = Some(Lease { job: pending.id.to_string(), token: LeaseToken::new(1) });
        let (change, result) = match number % 10 {
            3 => (Change { before: Some(pending.created_at), ..approval }, Err(Conflict::TooLate)),
            5 => (Change { lease, ..approval }, Err(Conflict::Lease)),
            7 => {
                fixture.commit(fixture.deciding(&pending, Verdict::Reject).await).await;
                (approval, Err(Conflict::Row))
            }
            _ => (approval, Ok(())),
        };
        changes.push(change);
        expected.push(result.map_err(Error::Conflict));
    }
    assert_eq!(commit_all(&fixture, &changes).await, expected);
    for (change, result) in changes.iter().zip(expected) {
        assert_eq!(fixture.stored(&change.request).await.state == State::Approved, result.is_ok());
    }
    assert_eq!((fixture.rows("jobs").await, fixture.rows("events").await), (28, 40 + 28 + 4));
}

async fn each_reader_gets_its_own_row(fixture: Fixture) {
    let mut ids = Vec::new();
    for number in 0..20 {
        ids.push((fixture.pending(proposal(&number.to_string())).await.id, Some(number.to_string())));
        ids.push((RequestId::new(u128::MAX - number), None));
    }
    race(ids.into_iter().map(|(id, key)| {
        let store = fixture.store.clone();
        async move { assert_eq!(store.request(&id).await.unwrap().and_then(|(request, _)| request.key), key) }
    }))
    .await;
}

#[cfg(feature = "postgres-tests")]
#[tokio::test]
async fn a_crowd_shares_one_postgres_transaction() {
    shares_one_transaction(Fixture::postgres().await).await;
}

#[cfg(feature = "postgres-tests")]
#[tokio::test]
async fn a_crowd_is_served_alike_where_nothing_can_be_prepared() {
    let pooled = || Fixture::postgres_with("&pgbouncer=true");
    let fixtures = (pooled().await, pooled().await, pooled().await);
    shares_one_transaction(fixtures.0).await;
    a_conflict_fails_only_its_own_caller(fixtures.1).await;
    each_reader_gets_its_own_row(fixtures.2).await;
}

#[cfg(feature = "postgres-tests")]
async fn shares_one_transaction(fixture: Fixture) {
    let transactions = "(SELECT DISTINCT xmin::text FROM visto.requests) transactions";
    let mut changes = Vec::new();
    for number in 0..20 {
        let key = Some(number.to_string()).filter(|_| number < 10);
        let content = visto_core::Json::parse(format!(r#"{{"number": {number}}}"#).as_bytes()).unwrap();
        changes.push(fixture.proposing(visto_core::lifecycle::Proposal { key, content, ..proposal("") }).await);
    }
    assert_eq!(commit_all(&fixture, &changes).await, vec![Ok(()); 20]);
    assert_eq!(fixture.count(transactions).await, 2, "one for those with a key, and one for those without");

    for change in &mut changes {
        *change = fixture.deciding(&change.request, Verdict::Approve).await;
    }
    assert_eq!(commit_all(&fixture, &changes).await, vec![Ok(()); 20]);
    assert_eq!((fixture.count(transactions).await, fixture.rows("jobs").await), (1, 20));

    for change in &mut changes {
        *change = fixture.deciding(&change.request, Verdict::Reject).await;
    }
    assert_eq!(commit_all(&fixture, &changes).await, vec![Ok(()); 20]);
    assert_eq!((fixture.count(transactions).await, fixture.rows("jobs").await), (1, 0));
}
