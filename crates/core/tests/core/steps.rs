//! Approvals that are asked for in order.

use std::sync::Arc;

use serde_json::{Value, json};
use visto_core::{
    Code, Period,
    attention::Roster,
    authority::Caller,
    lifecycle::{Ability, Command, abilities},
    request::{State, Verdict},
};

use crate::{
    bench::{Bench, decision, parse, person},
    cards::{tick, told},
};

const MANAGER: usize = 0;
const FINANCE: usize = 1;
const BOTH: usize = 2;
const LEGAL: usize = 3;

fn rule(permission: &str, step: u32) -> Value {
    json!({ "when": "text != ''", "then": "require", "permission": permission, "step": step })
}

fn bench(settings: Value) -> Bench {
    let mut bench = Bench::new(settings);
    bench.people = vec![
        person("manager", &["approve"]),
        person("finance", &["finance"]),
        person("both", &["approve", "finance"]),
        person("legal", &["legal"]),
    ];
    bench
}

fn decide(bench: &mut Bench, who: usize, verdict: Verdict) -> Result<bool, Code> {
    bench.decide(Caller::Person(bench.people[who].clone()), verdict)
}

fn approve(bench: &mut Bench, who: usize) -> Result<bool, Code> {
    decide(bench, who, Verdict::Approve)
}

#[test]
fn each_step_waits_for_those_before_it_whatever_the_order_of_the_rules() {
    let mut bench = bench(json!({ "rules": [rule("legal", 5), rule("finance", 2)] }));
    assert_eq!([approve(&mut bench, FINANCE), approve(&mut bench, LEGAL)], [Err(Code::WrongState); 2]);
    let can = abilities(&bench.request, &Caller::Person(bench.people[FINANCE].clone()), bench.now);
    assert_eq!(can, [Ability::Reject, Ability::RequestChanges]);
    assert_eq!([approve(&mut bench, MANAGER), approve(&mut bench, MANAGER)], [Ok(false), Ok(true)]);
    assert_eq!((approve(&mut bench, LEGAL), bench.request.turn()), (Err(Code::WrongState), Some(2)));
    approve(&mut bench, FINANCE).unwrap();
    assert_eq!((approve(&mut bench, BOTH), bench.request.turn()), (Err(Code::WrongState), Some(5)));
    approve(&mut bench, LEGAL).unwrap();
    assert_eq!((bench.request.state, bench.request.turn()), (State::Approved, None));
}

#[test]
fn anyone_in_the_chain_can_say_no_at_any_time() {
    let mut early = bench(json!({ "rules": [rule("finance", 2)] }));
    decide(&mut early, FINANCE, Verdict::Reject).unwrap();
    let mut late = bench(json!({ "rules": [rule("finance", 2)] }));
    approve(&mut late, MANAGER).unwrap();
    decide(&mut late, MANAGER, Verdict::Reject).unwrap();
    assert_eq!([early.request.state, late.request.state], [State::Rejected; 2]);
}

#[test]
fn an_approval_never_moves_to_a_later_step() {
    let mut bench = bench(json!({ "rules": [rule("finance", 2)] }));
    assert_eq!([approve(&mut bench, BOTH), approve(&mut bench, BOTH)], [Ok(false), Ok(true)]);
    assert_eq!(approve(&mut bench, MANAGER), Err(Code::WrongState));
    bench.people[BOTH] = person("both", &["finance"]);
    assert_eq!(approve(&mut bench, FINANCE), Err(Code::WrongState));
    assert_eq!((bench.request.turn(), bench.request.approvals_given()), (Some(1), 0));
}

#[test]
fn someone_whom_a_later_step_needs_is_not_spent_on_a_surplus_approval() {
    let mut bench = bench(json!({ "rules": [rule("legal", 1), rule("finance", 2)] }));
    approve(&mut bench, MANAGER).unwrap();
    assert_eq!(approve(&mut bench, BOTH), Err(Code::WrongState));
    approve(&mut bench, LEGAL).unwrap();
    approve(&mut bench, BOTH).unwrap();
    assert_eq!(bench.request.state, State::Approved);
}

#[test]
fn an_edit_in_a_later_step_goes_back_to_the_first() {
    let fields = json!({ "text": { "type": "text", "editable": true } });
    let mut bench = bench(json!({ "fields": fields, "rules": [rule("finance", 2)] }));
    let edit = |bench: &mut Bench| {
        let mut edit = decision(Verdict::Approve, &bench.digest());
        edit.content = Some(parse(r#"{"text": "second"}"#));
        bench.run(Command::Decide(Caller::Person(bench.people[FINANCE].clone()), edit, None))
    };
    assert_eq!(edit(&mut bench), Err(Code::WrongState));
    approve(&mut bench, MANAGER).unwrap();
    edit(&mut bench).unwrap();
    assert_eq!(
        (bench.request.sealed().revision, bench.request.turn(), bench.request.approvals_given()),
        (2, Some(1), 0)
    );
    assert_eq!(bench.last_change.unwrap().news.events, ["edited", "commented"]);
}

#[test]
fn a_rule_s_channel_hears_only_in_its_turn() {
    let mut finance = rule("finance", 2);
    finance["notify"] = json!(["managers"]);
    let mut bench = bench(json!({ "notify": ["team"], "remind_after": "10s", "rules": [finance] }));
    assert_eq!(told(&bench), ["team ask"]);
    approve(bench.pass(Period::seconds(9)), MANAGER).unwrap();
    assert_eq!(told(&bench), ["team follow", "managers turn"]);
    assert_eq!(tick(&mut bench, Period::seconds(9)), [""; 0]);
    assert_eq!(tick(&mut bench, Period::seconds(1)), ["managers reminder"]);
    bench.revise("second", None).unwrap();
    assert_eq!(told(&bench), ["team ask", "managers follow"]);

    approve(&mut bench, MANAGER).unwrap();
    bench.people[MANAGER].grants.clear();
    bench.run(Command::Survey(Arc::new(Roster { people: bench.people.clone(), unlisted: None }))).unwrap();
    assert_eq!(told(&bench), ["team follow", "managers follow", "team voided"]);
}

#[test]
fn a_step_without_a_channel_in_the_scope_uses_the_action_s() {
    let mut elsewhere = rule("finance", 2);
    elsewhere["notify"] = json!(["north"]);
    for rule in [rule("finance", 2), elsewhere] {
        let mut bench = bench(json!({ "notify": ["team"], "rules": [rule] }));
        approve(&mut bench, MANAGER).unwrap();
        assert_eq!(told(&bench), ["team turn"]);
    }
}

#[test]
fn a_revision_without_steps_is_sealed_as_before() {
    let bench = Bench::new(json!({}));
    let sealed: Value = serde_json::from_slice(bench.request.revision.bytes()).unwrap();
    assert_eq!(sealed["needs"], json!([{ "permissions": ["approve"], "approvals": 1 }]));
}
