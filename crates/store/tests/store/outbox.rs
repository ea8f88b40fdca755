//! Leases.

use visto_core::{
    Period,
    change::{Change, JobChange, JobStep, Lane},
    continuation::Route,
    id::{LeaseToken, RequestId},
    lifecycle::Proposal,
    request::Verdict,
};
use visto_store::{Error, Job};

use crate::fixture::{Fixture, proposal, race};

crate::on_both_databases!(
    racing_workers_lease_each_job_once,
    a_lapsed_lease_is_taken_over_and_lost,
    a_thread_goes_out_one_at_a_time_in_order
);

const LONG: Period = Period::hours(1);

fn crm() -> Lane {
    Lane::Send("crm".into())
}

async fn lease(fixture: &Fixture, lane: &Lane, token: u128, period: Period) -> Vec<Job> {
    fixture.store.lease(lane, &LeaseToken::new(token), period, 10).await.unwrap()
}

async fn lease_racing(fixture: &Fixture, lane: &Lane, workers: u128, most: usize) -> Vec<RequestId> {
    let worker = |number| {
        let (store, lane) = (fixture.store.clone(), lane.clone());
        async move {
            match store.lease(&lane, &LeaseToken::new(number), LONG, most).await {
                Err(Error::Conflict(_)) => Vec::new(),
                jobs => jobs.unwrap(),
            }
        }
    };
    let batches = race((0..workers).map(worker)).await;
    assert!(batches.iter().all(|jobs| jobs.len() <= most));
    let mut leased: Vec<_> = batches.into_iter().flatten().map(|job| job.request).collect();
    leased.sort();
    leased
}

async fn racing_workers_lease_each_job_once(fixture: Fixture) {
    let mut approved = Vec::new();
    for number in 0..20 {
        approved.push(fixture.decided(proposal(&number.to_string()), Verdict::Approve).await.id);
    }
    assert_eq!(fixture.store.due_lanes().await.unwrap(), [crm()]);
    assert!(lease(&fixture, &Lane::Send("other".into()), 1, LONG).await.is_empty());
    assert_eq!(lease_racing(&fixture, &crm(), 16, 3).await, approved);
    assert_eq!(fixture.store.due_lanes().await.unwrap(), []);
}

async fn a_lapsed_lease_is_taken_over_and_lost(fixture: Fixture) {
    fixture.decided(proposal("a"), Verdict::Approve).await;
    let first = lease(&fixture, &crm(), 1, Period::ZERO).await.remove(0);
    let second = lease(&fixture, &crm(), 2, Period::ZERO).await.remove(0);
    assert_eq!((second.attempts, second.first_attempt_at), (2, first.first_attempt_at));
    let renewed = fixture.store.renew(&[first.lease.clone(), second.lease.clone()], LONG).await.unwrap();
    assert_eq!(renewed.into_iter().map(|(lease, _)| lease).collect::<Vec<_>>(), [second.lease]);
    assert_eq!(fixture.store.held(&first.lease).await, Ok(None));
    assert!(lease(&fixture, &crm(), 3, LONG).await.is_empty());
}

async fn a_thread_goes_out_one_at_a_time_in_order(fixture: Fixture) {
    let (lane, mut requests) = (Lane::Pull(fixture.agent.id.clone()), Vec::new());
    for (key, thread) in [("a", "one"), ("b", "one"), ("c", "two"), ("d", "one")] {
        let route = Route { thread: Some(thread.into()), ..Route::default() };
        requests.push(fixture.decided(Proposal { continuation: Some(route), ..proposal(key) }, Verdict::Reject).await);
    }
    assert_eq!(lease_racing(&fixture, &lane, 8, 4).await, [requests[0].id.clone(), requests[2].id.clone()]);

    let job = visto_core::id::ContinuationId { request: requests[0].id.clone(), number: 1 }.to_string();
    let in_an_hour = fixture.store.now().await.unwrap() + LONG;
    for (step, next) in [
        (JobStep::RemoveUnlessLeased, None),
        (JobStep::Postpone(in_an_hour), None),
        (JobStep::RemoveUnlessLeased, Some(1)),
    ] {
        // A refused decision is a change that touches no job of its own.
        let change = fixture.deciding(&fixture.stored(&requests[0]).await, Verdict::Approve).await;
        fixture.commit(Change { jobs: vec![JobChange { job: job.clone(), lane: lane.clone(), step }], ..change }).await;
        assert_eq!(
            lease_racing(&fixture, &lane, 8, 4).await,
            Vec::from_iter(next.map(|index: usize| requests[index].id.clone()))
        );
    }
}
