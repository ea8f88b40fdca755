//! `confirm`: asking the receiver after an attempt in doubt.

use serde_json::json;
use visto_core::{
    Period,
    action::ArrivedWhen,
    attention::causes,
    cause::Cause,
    change::JobStep,
    delivery::{Answer, Check, Finding, Resolution, SendResult},
    event::Actor,
    id::LeaseToken,
    lifecycle::{Attempt, Command, Operation},
    request::State,
};

use crate::bench::{Bench, parse, reviewer};

fn approved(dedupes_for: Option<Period>) -> Bench {
    let confirm = json!({ "path": "/{{ visto.key }}", "arrived_when": "status == 200" });
    let mut bench = Bench::new(json!({ "send": { "via": "crm", "confirm": confirm } }));
    bench.dedupes_for = dedupes_for;
    bench.approve();
    bench
}

fn check(bench: &mut Bench, finding: Finding) -> State {
    let check = Check { finding, answer: Answer { response: Some("Ana's".into()), ..Answer::default() } };
    bench.run(Command::Checked { lease: LeaseToken::new(7), digest: bench.digest(), check }).unwrap();
    bench.request.state
}

fn resolve(bench: &mut Bench, resolution: Resolution) {
    bench.run(Command::Operate(reviewer(), Operation::Resolve { resolution, attempt: 1, comment: None })).unwrap();
}

#[test]
fn what_is_found_is_sent_with_no_unknown_before() {
    for result in [SendResult::InDoubt, SendResult::Unclear] {
        let mut bench = approved(None);
        assert!(bench.attempt(result).request.delivery.is_confirming());
        assert_eq!(check(&mut bench, Finding::Absent), State::Sending);
        assert_eq!((bench.request.outcome, causes(&bench.request, bench.now)), (None, vec![]));
        assert_eq!(check(&mut bench, Finding::Arrived), State::Sent);
        let delivery = &bench.request.delivery;
        assert_eq!((delivery.attempts, delivery.in_doubt, &delivery.answer), (1, false, &Answer::default()));

        let key = bench.request.idempotency_key();
        bench.run(Command::Erase(Actor::gate())).unwrap();
        assert_eq!(bench.request.delivery.last_check().unwrap().answer, Answer::default());
        assert_eq!(bench.request.idempotency_key(), key);
    }
}

#[test]
fn absence_sends_nothing_and_ends_as_unknown_even_past_the_deadline() {
    let mut bench = approved(None);
    bench.attempt(SendResult::InDoubt);
    for (finding, pause) in [(Finding::Absent, 1), (Finding::Unanswered, 2), (Finding::Absent, 5)] {
        assert!(!bench.begin(1));
        assert_eq!(check(&mut bench, finding), State::Sending);
        let step = &bench.last_change.as_ref().unwrap().jobs[0].step;
        assert_eq!(*step, JobStep::Postpone(bench.now + Period::seconds(pause)));
        bench.pass(Period::seconds(25));
    }
    assert_eq!(check(&mut bench, Finding::Absent), State::Unknown);
    assert_eq!((bench.request.delivery.attempts, causes(&bench.request, bench.now)), (1, vec![Cause::Unknown]));
    assert_eq!(bench.last_change.unwrap().jobs[0].step, JobStep::Remove);
}

#[test]
fn only_a_doubt_is_asked_about_and_only_where_it_went() {
    for result in [SendResult::Accepted, SendResult::NotDone, SendResult::Refused, SendResult::Conflict] {
        assert_eq!(approved(None).attempt(result).request.delivery.confirmation, None);
    }
    let mut crashed = approved(None);
    assert!(crashed.begin(1) && !crashed.begin(2) && crashed.request.delivery.is_confirming());

    let mut moved = approved(None);
    assert!(moved.begin(1));
    moved.run(Command::Begin(Attempt { lease: LeaseToken::new(2), policy: None })).unwrap();
    assert_eq!(moved.request.state, State::Unknown);
}

#[test]
fn a_receiver_that_deduplicates_is_asked_before_each_repeat_and_before_unknown() {
    let mut bench = approved(Some(Period::hours(1)));
    assert!(!bench.attempt(SendResult::InDoubt).begin(1));
    assert_eq!(check(&mut bench, Finding::Absent), State::Sending);
    assert!(bench.attempt(SendResult::Refused).request.delivery.is_confirming());
    assert_eq!(check(&mut bench, Finding::Arrived), State::Sent);
}

#[test]
fn a_persons_word_ends_the_asking_but_not_the_truth() {
    let mut retried = approved(None);
    resolve(retried.attempt(SendResult::InDoubt), Resolution::Retry);
    assert_eq!(check(&mut retried, Finding::Absent), State::Approved);
    assert!(retried.last_change.is_none() && retried.begin(1));

    let mut denied = approved(None);
    resolve(denied.attempt(SendResult::InDoubt), Resolution::NotSent);
    assert_eq!(check(&mut denied, Finding::Arrived), State::Sent);
}

#[test]
fn only_a_plain_answer_is_a_finding() {
    use Finding::{Absent, Arrived};
    let any = "body.data | length > 0";
    let table = [
        (any, 200, r#"{"data": [1]}"#, Some(Arrived)),
        (any, 200, r#"{"data": []}"#, Some(Absent)),
        (any, 200, r#"{"error": 1}"#, None),
        (any, 404, r#"{"data": [1]}"#, Some(Absent)),
        (any, 500, r#"{"data": [1]}"#, None),
        ("not body.error", 200, r#""<html>""#, None),
        ("status != 404", 401, "{}", None),
        ("status != 404", 302, "{}", None),
        ("status == 404", 404, "{}", Some(Arrived)),
        ("body.key == visto.key and body.price == content.price", 200, r#"{"key": "k", "price": 1.50}"#, Some(Arrived)),
        ("body.key == visto.key", 200, r#"{"key": "another"}"#, Some(Absent)),
    ];
    for (source, status, body, expected) in table {
        let found = ArrivedWhen::compile(source).unwrap().judge(status, &parse(body), &parse(r#"{"price": 1.5}"#), "k");
        assert_eq!(found.ok(), expected, "{source} of {status} {body}");
    }
    assert!(ArrivedWhen::compile("true").is_err());
}
