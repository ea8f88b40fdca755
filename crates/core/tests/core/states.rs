//! The table of states, and who counts towards a quorum.

use serde_json::json;
use visto_core::{
    Code, Period,
    authority::Caller,
    delivery::{Resolution, SendResult},
    lifecycle::{Ability, Command, Operation, abilities},
    request::{State, Verdict},
};

use crate::bench::{Bench, START, agent, person, reviewer};

fn in_state(state: State) -> Bench {
    let mut bench = Bench::new(json!({}));
    match state {
        State::Pending => {}
        State::Draft => drop(bench.revise(" ", None)),
        State::ChangesRequested => drop(bench.decide(reviewer(), Verdict::RequestChanges)),
        State::Rejected => drop(bench.decide(reviewer(), Verdict::Reject)),
        State::Withdrawn => drop(bench.as_agent(Operation::Withdraw { reason: None })),
        State::Expired => drop(bench.pass(Period::seconds(60)).run(Command::Tick)),
        State::Approved => drop(bench.approve()),
        State::Sending => drop(bench.approve().begin(1)),
        State::Sent => drop(bench.approve().attempt(SendResult::Accepted)),
        State::Failed => drop(bench.approve().attempt(SendResult::Refused)),
        State::Unknown => drop(bench.approve().attempt(SendResult::InDoubt)),
    }
    assert_eq!(bench.request.state, state);
    bench
}

fn colleague() -> Caller {
    Caller::Person(person("colleague", &["approve"]))
}

#[test]
fn each_command_moves_exactly_the_states_that_the_table_says() {
    use State::*;
    type Row = (Ability, fn(&mut Bench) -> Result<bool, Code>, &'static [State], State);
    let resolve = |bench: &mut Bench| {
        bench.run(Command::Operate(
            colleague(),
            Operation::Resolve { resolution: Resolution::Retry, attempt: 1, comment: None },
        ))
    };
    let table: [Row; 6] = [
        (Ability::Approve, |bench| bench.decide(colleague(), Verdict::Approve), &[Pending], Approved),
        (Ability::Reject, |bench| bench.decide(colleague(), Verdict::Reject), &[Pending, Approved], Rejected),
        (
            Ability::RequestChanges,
            |bench| bench.decide(colleague(), Verdict::RequestChanges),
            &[Pending, Approved],
            ChangesRequested,
        ),
        (Ability::Resolve, resolve, &[Unknown], Approved),
        (Ability::Withdraw, |bench| bench.as_agent(Operation::Withdraw { reason: None }), &State::WAITING, Withdrawn),
        (
            Ability::Revise,
            |bench| bench.revise("new", Some(Period::seconds(9))),
            &[Draft, Pending, ChangesRequested, Approved, Expired, Failed],
            Pending,
        ),
    ];
    for (ability, command, from, to) in table {
        for state in State::ALL.iter().copied() {
            let mut bench = in_state(state);
            let is_offered = [colleague(), Caller::Agent(agent())]
                .iter()
                .any(|caller| abilities(&bench.request, caller, bench.now).contains(&ability));
            let expected = match state {
                _ if from.contains(&state) => (Ok(false), to),
                Withdrawn if ability == Ability::Withdraw => (Ok(true), state),
                Expired => (Err(Code::Expired), state),
                _ => (Err(Code::WrongState), state),
            };
            assert_eq!((command(&mut bench), bench.request.state), expected, "{ability} when {state}");
            assert_eq!(is_offered, from.contains(&state), "`can` has {ability} when {state}");
        }
    }
}

#[test]
fn only_a_new_deadline_reopens_what_expired_or_failed() {
    assert_eq!(in_state(State::Expired).revise("new", None), Err(Code::Expired));
    assert_eq!(in_state(State::Failed).revise("new", None), Err(Code::WrongState));
}

#[test]
fn the_deadline_itself_is_too_late_with_no_sweep() {
    let mut bench = Bench::new(json!({}));
    assert_eq!(
        bench.pass(Period(59_999)).approve().last_change.as_ref().unwrap().before,
        Some(START + Period::seconds(60))
    );
    assert!(!bench.pass(Period(1)).begin(1));
    assert_eq!(bench.request.state, State::Expired);

    let mut bench = Bench::new(json!({}));
    assert_eq!(
        bench.pass(Period::seconds(60)).decide_on(reviewer(), Verdict::Approve, "sha256:stale"),
        Err(Code::Expired)
    );
    assert_eq!(bench.request.state, State::Expired);
}

#[test]
fn grace_extends_only_an_approved_request() {
    let settings = json!({ "grace": "10s" });
    assert!(Bench::new(settings.clone()).approve().pass(Period::seconds(69)).begin(1));
    assert!(!Bench::new(settings.clone()).approve().pass(Period::seconds(70)).begin(1));
    assert_eq!(Bench::new(settings).pass(Period::seconds(60)).decide(reviewer(), Verdict::Approve), Err(Code::Expired));
}

#[test]
fn an_undo_window_holds_the_send_and_must_fit_the_deadline() {
    let mut bench = Bench::new(json!({ "undo_window": "10s" }));
    assert!(!bench.approve().pass(Period(9999)).begin(1));
    assert!(bench.pass(Period(1)).begin(2));

    let mut bench = Bench::new(json!({ "undo_window": "10s" }));
    assert_eq!(bench.pass(Period::seconds(50)).decide(reviewer(), Verdict::Approve), Err(Code::Expired));
    assert_eq!(bench.request.state, State::Pending);
}

#[test]
fn a_removed_agents_request_is_withdrawn_even_when_it_comes_back_for_a_retry() {
    let mut bench = in_state(State::Sending);
    bench.request.agent_removed = true;
    bench.finish(1, bench.digest(), SendResult::NotDone);
    assert_eq!(bench.request.state, State::Withdrawn);
}

#[test]
fn someone_with_two_permissions_counts_once_whatever_the_order() {
    let (both, sales) = (person("both", &["approve", "finance"]), person("sales", &["approve"]));
    for order in [[&both, &sales], [&sales, &both]] {
        let mut bench =
            Bench::new(json!({ "rules": [{ "when": "true", "then": "require", "permission": "finance" }] }));
        bench.people = vec![both.clone(), sales.clone()];
        let states = [order[0], order[0], order[1]].map(|person| {
            bench.decide(Caller::Person(person.clone()), Verdict::Approve).unwrap();
            bench.request.state
        });
        assert_eq!(states, [State::Pending, State::Pending, State::Approved]);
    }
}

#[test]
fn a_crowd_of_strangers_fills_neither_the_record_nor_the_history() {
    let mut bench = Bench::new(json!({}));
    let before = bench.links.len();
    for number in 0..300 {
        let stranger = Caller::Person(person(&format!("stranger-{number}"), &[]));
        assert_eq!(bench.decide(stranger, Verdict::Approve), Err(Code::NotFound));
    }
    assert_eq!((bench.links.len() - before, bench.request.refusals.len()), (200, 101));

    assert_eq!(bench.decide_on(reviewer(), Verdict::Approve, "sha256:0"), Err(Code::StaleDigest));
    assert_eq!(bench.links.len() - before, 201, "a reviewer's refusal is still recorded");
}
