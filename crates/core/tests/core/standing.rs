//! An approval that covers later requests.

use serde_json::{Value, json};
use visto_core::{
    Code, Period,
    authority::{Agent, Caller, Person},
    delivery::SendResult,
    id::{AgentId, RequestId},
    lifecycle::{Candidate, Command, Context, Decide, Operation, Proposal, Proposed},
    request::{State, Verdict, Via},
    standing::Wish,
};

use crate::bench::{Bench, START, action, agent, decision, parse, person};

const WEB: &str = r#"{"service": "web", "text": "again"}"#;

fn settings(more: Value) -> Value {
    let fields = json!({ "service": { "type": "string" }, "text": { "type": "text" } });
    let mut all = json!({ "fields": fields, "standing": { "max_for": "30s", "same": ["service"], "max": 2 } });
    all.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    all
}

fn ana() -> Person {
    person("ana", &["approve"])
}

fn give(bench: &mut Bench, seconds: i64) -> Result<bool, Code> {
    let standing = Some(Wish { period: Period::seconds(seconds), max: None });
    let decide = Decide { standing, ..decision(Verdict::Approve, &bench.digest()) };
    bench.run(Command::Decide(Caller::Person(ana()), decide, None))
}

impl Bench {
    pub fn approve_standing(&mut self) -> &mut Self {
        give(self, 20).unwrap();
        assert!(self.request.standing.as_ref().unwrap().ended_at.is_none());
        self
    }
}

fn asked(more: Value) -> Bench {
    Bench::propose(settings(more), r#"{"service": "web", "text": "first"}"#).unwrap()
}

/// A later proposal, which meets a standing approval of twenty seconds.
struct Later {
    origin: Bench,
    proposal: Proposal,
    agent: Agent,
    person: Person,
    used: u32,
}

impl Later {
    fn new() -> Self {
        let mut origin = asked(json!({}));
        give(&mut origin, 20).unwrap();
        let proposal = Proposal { action: "offer".into(), content: parse(WEB), ..Proposal::default() };
        Self { origin, proposal, agent: agent(), person: ana(), used: 0 }
    }

    fn configure(&mut self, more: Value) {
        self.origin.action = action(settings(more));
    }

    fn is_covered(&self) -> bool {
        let Bench { request, action, now, secret, .. } = &self.origin;
        let standing = [Candidate { origin: request.clone(), used: self.used, person: self.person.clone() }];
        let context = Context { action: Some(action), standing: &standing, ..Context::new(*now, secret, 2) };
        let proposed = self.proposal.propose(RequestId::new(2), &self.agent, vec![], 0, context).unwrap();
        let Proposed::New(change) = proposed else { panic!("a repeat of nothing") };
        let is_covered = change.request.state == State::Approved;
        assert_eq!(change.standing_use().map(|(_, number)| *number), is_covered.then_some(self.used + 1));
        if is_covered {
            let made = &change.request.decisions[0];
            assert_eq!((&made.via, made.by.name()), (&Via::Standing, "ana@example.com"));
            assert!(change.before <= Some(START + Period::seconds(20)));
        }
        is_covered
    }
}

fn rule(then: &str) -> Value {
    let permission = (then == "require").then_some("finance");
    json!({ "rules": [{ "when": "text == 'again'", "then": then, "permission": permission }] })
}

#[test]
fn it_covers_what_it_says_to_the_last_moment_and_the_last_use() {
    let mut later = Later::new();
    assert!(later.is_covered());
    later.origin.pass(Period(19_999));
    later.used = 1;
    assert!(later.is_covered());
}

#[test]
fn any_one_difference_leaves_the_request_to_people() {
    type Difference = fn(&mut Later);
    let differences: &[(&str, Difference)] = &[
        ("value", |later| later.proposal.content = parse(r#"{"service": "Web", "text": "again"}"#)),
        ("draft", |later| later.proposal.content = parse(r#"{"service": "web"}"#)),
        ("agent", |later| later.agent.id = AgentId::new(2)),
        ("scope", |later| later.proposal.scope = "north".parse().ok()),
        ("own permission", |later| later.proposal.permission = Some("approve".into())),
        ("time", |later| later.origin.now = START + Period::seconds(20)),
        ("earlier", |later| later.origin.now = START - Period(1)),
        ("count", |later| later.used = 2),
        ("grant", |later| later.person.grants.clear()),
        ("reject", |later| later.configure(rule("reject"))),
        ("require", |later| later.configure(rule("require"))),
        ("quorum", |later| later.configure(json!({ "approvals": 2 }))),
        ("off", |later| later.configure(json!({ "standing": null }))),
        ("other terms", |later| later.configure(json!({ "standing": { "same": [] } }))),
        ("destination", |later| later.configure(json!({ "send": null }))),
        ("self-approval", |later| {
            later.configure(json!({ "allow_self_approval": false }));
            later.proposal.requested_by = Some("ana@example.com".into());
        }),
        ("undone", |later| assert_eq!(later.origin.decide(Caller::Person(ana()), Verdict::Reject), Ok(false))),
        ("restored", |later| assert_eq!(later.origin.run(Command::Restore(START)), Ok(false))),
        ("grant lost earlier", |later| assert_eq!(later.origin.run(Command::RecheckStanding), Ok(false))),
    ];
    for (name, differ) in differences {
        let mut later = Later::new();
        differ(&mut later);
        assert!(!later.is_covered(), "{name}");
    }
}

#[test]
fn a_restore_ends_it_without_casting_doubt_on_a_request_that_had_closed() {
    let mut origin = Later::new().origin;
    origin.attempt(SendResult::Accepted).run(Command::Restore(START)).unwrap();
    assert!(origin.request.has_taken_in_restore(START));
    assert_eq!((origin.request.state, origin.request.restored_from), (State::Sent, None));
}

#[test]
fn a_restore_that_is_repeated_leaves_alone_one_that_was_given_since() {
    let mut origin = asked(json!({}));
    origin.run(Command::Restore(START)).unwrap();
    origin.approve_standing().run(Command::Restore(START)).unwrap();
    assert_eq!(origin.request.standing.as_ref().unwrap().ended_at, None);
}

#[test]
fn its_giver_or_an_administrator_revokes_it() {
    let admin = Person { admin: true, ..person("root", &[]) };
    let (colleague, stranger) = (person("ben", &["approve"]), person("cai", &[]));
    for (who, answer) in
        [(ana(), Ok(false)), (admin, Ok(false)), (colleague, Err(Code::Forbidden)), (stranger, Err(Code::NotFound))]
    {
        let mut later = Later::new();
        let revoke = Command::Operate(Caller::Person(who), Operation::RevokeStanding { revision: 1 });
        assert_eq!(later.origin.run(revoke), answer);
        assert_eq!(later.is_covered(), answer.is_err());
    }
}

#[test]
fn one_that_cannot_be_given_approves_nothing() {
    for (more, seconds) in [(json!({}), 31), (json!({ "standing": null }), 1), (json!({ "approvals": 2 }), 1)] {
        let mut bench = asked(more);
        assert_eq!((give(&mut bench, seconds), bench.request.decisions.len()), (Err(Code::Invalid), 0));
    }
}

#[test]
fn a_repeat_neither_gives_one_nor_prolongs_it() {
    let mut bench = asked(json!({}));
    assert_eq!(
        [give(&mut bench, 20), give(&mut bench, 20), give(&mut bench, 30)],
        [Ok(false), Ok(true), Err(Code::WrongState)]
    );
    let mut plain = asked(json!({}));
    plain.decide(Caller::Person(ana()), Verdict::Approve).unwrap();
    assert_eq!(give(&mut plain, 20), Err(Code::WrongState));
}
