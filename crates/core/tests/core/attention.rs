//! What counts as stuck, and what dismissing it does.

use std::sync::Arc;

use serde_json::json;
use visto_core::{
    Code, Period,
    attention::{Roster, occurrence, open_causes},
    authority::{Caller, Person},
    cause::Cause,
    delivery::{Resolution, SendResult},
    lifecycle::{Command, Operation},
    request::Verdict,
};

use crate::{
    bench::{Bench, agent, person, reviewer},
    cards::{tick, told},
};

fn open(bench: &Bench) -> Vec<Cause> {
    open_causes(&bench.request, bench.now)
}

fn dismissal(bench: &Bench) -> Operation {
    Operation::Dismiss { causes: open(bench), occurrence: occurrence(&bench.request) }
}

fn survey(bench: &mut Bench, unlisted: Option<&[&str]>) -> Vec<usize> {
    let unlisted = unlisted.map(|grants| person("", grants).grants);
    bench.run(Command::Survey(Arc::new(Roster { people: bench.people.clone(), unlisted }))).unwrap();
    bench.request.attention.unheld.clone()
}

#[test]
fn retries_are_listed_at_once_and_alert_once_if_they_last() {
    let mut bench = Bench::new(json!({ "notify": ["team"] }));
    assert_eq!(told(bench.approve().attempt(SendResult::NotDone)), ["team follow"]);
    assert_eq!(open(&bench), [Cause::Unreachable]);
    assert_eq!(tick(&mut bench, Period(4999)), [""; 0]);
    assert_eq!(tick(&mut bench, Period(1)), ["team alert"]);
    for _ in 0..5 {
        assert_eq!(told(bench.pass(Period::seconds(9)).attempt(SendResult::NotDone)), [""; 0]);
    }
    assert_eq!(tick(&mut bench, Period::seconds(10)), ["team follow", "team alert"]);
    assert_eq!(open(&bench), [Cause::Expired]);
    assert_eq!(open(bench.pass(Period::days(7))), []);
}

#[test]
fn what_is_neither_claimed_nor_attempted_is_stuck_half_a_minute_after_its_undo_window() {
    for (send, cause) in [(json!(null), Cause::Unclaimed), (json!({ "via": "crm" }), Cause::Delayed)] {
        let mut bench = Bench::new(json!({ "notify": ["team"], "undo_window": "10s", "send": send }));
        assert_eq!(tick(bench.approve(), Period(39_999)), [""; 0]);
        assert_eq!(open(&bench), []);
        assert_eq!(tick(&mut bench, Period(1)), ["team alert"]);
        assert_eq!(open(&bench), [cause]);
        assert_eq!(tick(&mut bench, Period(1)), [""; 0]);
        bench.decide(reviewer(), Verdict::RequestChanges).unwrap();
        assert_eq!(tick(&mut bench, Period::seconds(60)), ["team follow"]);
        assert_eq!(open(&bench), [], "its approval was taken back before it expired");
    }
}

#[test]
fn a_dismissal_needs_standing_and_covers_only_what_was_shown() {
    let mut bench = Bench::new(json!({}));
    let first = dismissal(bench.approve().attempt(SendResult::InDoubt));
    let admin = Person { admin: true, ..person("admin", &[]) };
    for (caller, code) in [
        (Caller::Agent(agent()), Code::Forbidden),
        (Caller::Person(person("auditor", &["audit"])), Code::Forbidden),
        (Caller::Person(admin), Code::NotFound),
    ] {
        assert_eq!(bench.run(Command::Operate(caller, first.clone())), Err(code));
    }
    assert_eq!(bench.run(Command::Operate(reviewer(), first.clone())), Ok(false));
    assert_eq!((bench.run(Command::Operate(reviewer(), first.clone())), open(&bench)), (Ok(true), vec![]));

    let retry = Operation::Resolve { resolution: Resolution::Retry, attempt: 1, comment: None };
    bench.pass(Period::seconds(40)).run(Command::Operate(reviewer(), retry)).unwrap();
    assert_eq!(open(&bench), [], "neither the old answer nor the old approval counts against the new attempt");
    bench.attempt(SendResult::InDoubt);
    assert_eq!((bench.run(Command::Operate(reviewer(), first)), open(&bench)), (Ok(true), vec![Cause::Unknown]));
}

#[test]
fn a_permission_is_unheld_if_all_who_could_approve_are_too_few() {
    let rules = json!([{ "when": "text == 'first'", "then": "require", "permission": "finance" }]);
    let mut bench = Bench::new(json!({ "notify": ["team"], "rules": rules }));
    bench.people = vec![person("sales", &["approve"]), person("north", &["finance@north"])];
    assert_eq!(survey(&mut bench, None), [0; 0], "a JWT may bring any grant");
    assert_eq!(survey(&mut bench, Some(&["finance"])), [0; 0], "a provider's group brings this one");
    assert_eq!((survey(&mut bench, Some(&[])), told(&bench)), (vec![1], vec!["team alert".into()]));
    assert_eq!((survey(&mut bench, Some(&[])), told(&bench)), (vec![1], vec![]));
    bench.people = vec![person("both", &["approve", "finance"])];
    assert_eq!(survey(&mut bench, Some(&[])), [0, 1], "one person gives one approval");
    bench.people.push(person("sales", &["approve"]));
    assert_eq!((survey(&mut bench, Some(&[])), open(&bench)), (vec![], vec![]));
}

#[test]
fn an_approval_that_loses_its_grant_calls_for_one_message_however_that_comes_to_light() {
    for by_survey in [true, false] {
        let mut bench = Bench::new(json!({ "notify": ["team"], "approvals": 2 }));
        bench.approve().people = vec![person("two", &["approve"]), person("three", &["approve"])];
        if by_survey {
            survey(&mut bench, Some(&[]));
        } else {
            bench.decide(Caller::Person(bench.people[0].clone()), Verdict::Approve).unwrap();
        }
        assert_eq!(told(&bench), ["team follow", "team voided"]);
        assert_eq!((survey(&mut bench, Some(&[])), told(&bench)), (vec![], vec![]));
    }
}
