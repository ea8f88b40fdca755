//! The failure table of sending.

use serde_json::json;
use visto_core::{
    Period,
    change::JobStep,
    delivery::{DESTINATION_CHANGED, SendResult, back_off},
    id::LeaseToken,
    lifecycle::{Attempt, Command},
    request::State,
};

use crate::bench::Bench;

fn approved(dedupes_for: Option<Period>) -> Bench {
    let mut bench = Bench::new(json!({}));
    bench.dedupes_for = dedupes_for;
    bench.approve();
    bench
}

#[test]
fn each_fate_leads_where_the_table_says() {
    use SendResult::*;
    use State as S;
    let day = Some(Period::hours(24));
    let table: [(Option<Period>, &[SendResult], State); 12] = [
        (None, &[Accepted], S::Sent),
        (None, &[NotDone], S::Approved),
        (None, &[NotDone, Accepted], S::Sent),
        (None, &[Refused], S::Failed),
        (None, &[InDoubt], S::Unknown),
        (day, &[Conflict], S::Failed),
        (day, &[InDoubt], S::Sending),
        (day, &[InDoubt, NotDone], S::Sending),
        (day, &[InDoubt, Conflict], S::Sending),
        (day, &[InDoubt, Conflict, Accepted], S::Sent),
        (day, &[InDoubt, Refused], S::Unknown),
        (day, &[InDoubt, NotDone, Refused], S::Unknown),
    ];
    for (dedupes_for, results, expected) in table {
        let mut bench = approved(dedupes_for);
        for result in results {
            bench.attempt(*result);
        }
        assert_eq!(bench.request.state, expected, "{results:?} with {dedupes_for:?}");
        let step = &bench.last_change.unwrap().jobs[0].step;
        assert_eq!(
            matches!(step, JobStep::Postpone(_)),
            matches!(expected, S::Approved | S::Sending),
            "{results:?}: {step:?}"
        );
    }
}

#[test]
fn a_doubt_outlives_the_deadline_and_the_receivers_memory_as_unknown() {
    for (dedupes_for, later) in [(Period::hours(24), Period::seconds(60)), (Period::seconds(10), Period::seconds(9))] {
        let mut bench = approved(Some(dedupes_for));
        bench.attempt(SendResult::InDoubt).pass(later).run(Command::Tick).unwrap();
        assert!(!bench.begin(1));
        assert_eq!(bench.request.state, State::Unknown);
    }
}

#[test]
fn a_late_success_settles_unknown_and_a_late_failure_does_not() {
    for (result, expected) in [
        (SendResult::Accepted, State::Sent),
        (SendResult::NotDone, State::Unknown),
        (SendResult::Refused, State::Unknown),
    ] {
        let mut bench = approved(None);
        assert!(bench.begin(1));
        assert!(!bench.begin(2));
        bench.finish(1, bench.digest(), result);
        assert_eq!(bench.request.state, expected);
    }
}

#[test]
fn a_destination_that_points_elsewhere_gets_nothing() {
    let mut bench = approved(None);
    let mut policy = bench.policy();
    policy.pin.fingerprint.push('0');
    bench.run(Command::Begin(Attempt { lease: LeaseToken::new(1), policy: Some(policy) })).unwrap();
    let delivery = &bench.request.delivery;
    assert_eq!(
        (bench.request.state, delivery.attempts, delivery.answer.error.as_deref()),
        (State::Failed, 0, Some(DESTINATION_CHANGED))
    );
}

#[test]
fn back_off_runs_from_a_second_to_five_minutes_and_honours_retry_after() {
    let waits = |failures| (0..200_000).step_by(499).map(move |entropy| back_off(failures, entropy, None));
    assert_eq!(waits(1).min(), Some(Period::seconds(1)));
    assert!(waits(1).max() > Some(Period(1400)) && waits(1).max() <= waits(2).min());
    assert!(waits(u32::MAX).all(|wait| Period::minutes(3) < wait && wait <= Period::minutes(5)));
    assert_eq!(back_off(1, 0, Some(Period::hours(1))), Period::hours(1));
}
