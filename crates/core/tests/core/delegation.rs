//! Stand-ins.

use serde_json::{Value, json};
use visto_core::{
    Code, Period,
    authority::{Caller, Lapsed, Person},
    delegation::{Coverage, Naming},
    delivery::{Resolution, SendResult},
    id::DelegationId,
    lifecycle::{Command, Operation},
    request::{Request, State, Verdict},
    revision::{Revision, Sealed},
};

use crate::bench::{Bench, START, person};

fn naming(stand_in: &Person) -> Naming {
    let ends_at = START + Period::hours(1);
    Naming { id: DelegationId::new(1), stand_in: stand_in.clone(), is_listed: true, starts_at: None, ends_at }
}

/// The giver with the delegation, and the stand-in with the mandate.
fn name(mut giver: Person, stand_in: Person) -> (Person, Person) {
    giver.delegations.push(naming(&stand_in).by(&giver, START).unwrap());
    (giver.clone(), stand_in.standing_in_for(&[giver], START))
}

fn bench(mut settings: Value) -> (Bench, Person, Person) {
    settings["allow_delegation"] = true.into();
    let (mut bench, (ana, ben)) = (Bench::new(settings), name(person("ana", &["approve"]), person("ben", &[])));
    bench.people = vec![ana.clone(), ben.clone()];
    (bench, ana, ben)
}

fn approve(bench: &mut Bench, who: &Person) -> Result<bool, Code> {
    bench.decide(Caller::Person(who.clone()), Verdict::Approve)
}

fn lent(stand_in: &Person) -> Vec<String> {
    stand_in.mandates.iter().flat_map(|mandate| &mandate.giver.grants).map(ToString::to_string).collect()
}

#[test]
fn a_stand_in_decides_only_where_the_action_allows_and_under_both_names() {
    let (mut bench, _, ben) = bench(json!({}));
    assert_eq!(approve(&mut Bench::new(json!({})), &ben), Err(Code::NotFound));
    approve(&mut bench, &ben).unwrap();
    let events = bench.request.history.read(&bench.request.id, &bench.links, &bench.secret).unwrap();
    assert_eq!((&*events[1].actor, &events[1].facts["on_behalf_of"]), ("ben@example.com", &json!("ana@example.com")));
    assert_eq!(bench.request.state, State::Approved);
}

#[test]
fn a_giver_and_their_stand_ins_count_once_in_any_order() {
    let (_, cai) = name(person("ana", &["approve"]), person("cai", &[]));
    for first in 0..3 {
        let (mut bench, ana, ben) = bench(json!({ "approvals": 2 }));
        bench.people.push(cai.clone());
        let three = [ana, ben, cai.clone()];
        approve(&mut bench, &three[first]).unwrap();
        for who in &three {
            approve(&mut bench, who).ok();
        }
        assert_eq!((bench.request.state, bench.request.decisions.len()), (State::Pending, 1));
    }
}

#[test]
fn one_human_counts_once_however_many_seats_they_have() {
    let (mut bench, ..) = bench(json!({ "approvals": 2 }));
    let (ana, ben) = name(person("ana", &["approve"]), person("ben", &["approve"]));
    bench.people = vec![ana.clone(), ben.clone()];
    assert_eq!([approve(&mut bench, &ben), approve(&mut bench, &ben)], [Ok(false), Ok(true)]);
    approve(&mut bench, &ana).unwrap();
    assert_eq!(bench.request.state, State::Approved);
}

#[test]
fn the_ban_on_self_approval_covers_both() {
    for requester in ["ana@example.com", "ben@example.com"] {
        let (mut bench, _, ben) = bench(json!({}));
        let sealed = Sealed { not_by: Some(requester.into()), ..bench.request.sealed().clone() };
        let bytes = serde_json::to_vec(&sealed).unwrap();
        let digest = format!("sha256:{}", visto_core::secret::sha256(&bytes));
        bench.request.revisions[0].digest.clone_from(&digest);
        bench.request = Request { revision: Revision::open(bytes, &digest).unwrap().into(), ..bench.request.clone() };
        assert_eq!(approve(&mut bench, &ben), Err(Code::Forbidden));
        assert_eq!(bench.decide(Caller::Person(ben), Verdict::Reject), Ok(false));
    }
}

#[test]
fn an_approval_goes_with_the_giver_s_grant_or_with_the_stand_in() {
    for lose in [|people: &mut Vec<Person>| people[0].grants.clear(), |people: &mut Vec<Person>| drop(people.pop())] {
        let (mut bench, _, ben) = bench(json!({ "approvals": 2 }));
        approve(&mut bench, &ben).unwrap();
        lose(&mut bench.people);
        approve(&mut bench, &person("cai", &["approve"])).unwrap();
        assert_eq!((bench.request.state, bench.request.approvals_given()), (State::Pending, 1));
    }
}

#[test]
fn a_retry_counts_the_two_once_as_well() {
    let (mut bench, ana, ben) = bench(json!({ "approvals": 2 }));
    approve(&mut bench, &ana).unwrap();
    bench.approve().attempt(SendResult::InDoubt);
    for who in [ben, ana] {
        let retry = Operation::Resolve { resolution: Resolution::Retry, attempt: 1, comment: None };
        bench.run(Command::Operate(Caller::Person(who), retry)).unwrap();
    }
    assert_eq!((bench.request.state, bench.request.delivery.retry_requests.len()), (State::Unknown, 1));
}

#[test]
fn a_mandate_lasts_its_time_and_is_not_passed_on() {
    let (ana, ben) = name(person("ana", &["approve", "audit"]), person("ben", &[]));
    assert_eq!(lent(&ben), ["approve"]);
    let (mut late, ..) = bench(json!({ "expires_in": "2h" }));
    assert_eq!(approve(late.pass(Period::hours(1)), &ben), Err(Code::NotFound));
    let givers = [ana];
    for moment in [START - Period(1), START + Period::hours(1)] {
        assert_eq!(person("ben", &[]).standing_in_for(&givers, moment).mandates, []);
    }
    let lapsed = vec![Lapsed { issuer: "work".into(), grant: "other".parse().unwrap() }];
    assert_eq!(Person { lapsed, ..person("ben", &[]) }.standing_in_for(&givers, START).mandates, []);
    assert_eq!(name(ben, person("cai", &[])).1.mandates, []);
}

#[test]
fn nothing_is_lent_into_another_scope_and_strangers_there_look_alike() {
    let lends = |giver: &str, own: &str| lent(&name(person("ana", &[giver]), person("ben", &[own])).1);
    assert_eq!(lends("approve@north", "other@south"), [""; 0]);
    assert_eq!(lends("approve@north", "other@north/desk"), ["approve@north/desk"]);
    assert_eq!(lends("approve", "other@south"), ["approve@south"]);
    assert_eq!(lends("approve@north", "other"), ["approve@north"]);

    let ana = person("ana", &["approve@north"]);
    for (ben, is_listed) in
        [(person("ben", &["other@south"]), true), (person("ben", &[]), true), (person("ben", &[]), false)]
    {
        let delegation = Naming { is_listed, ..naming(&ben) }.by(&ana, START).unwrap();
        assert_eq!(delegation.coverage(&ana, is_listed.then_some(&ben)), Coverage::Unknown);
    }
}

#[test]
fn a_stand_in_who_loses_every_grant_does_not_gain_by_it() {
    let (ana, _) = name(person("ana", &["approve@north"]), person("ben", &["other@north"]));
    assert_eq!(person("ben", &[]).standing_in_for(&[ana], START).mandates, []);
}
