//! What a pause holds, and what its end lets go.

use std::sync::Arc;

use serde_json::json;
use visto_core::{
    Code, Period,
    attention::causes,
    cause::Cause,
    change::JobStep,
    delivery::SendResult,
    event::{Actor, ActorType},
    id::{LeaseToken, PauseId},
    lifecycle::{Attempt, Command, Decide, Operation, RejectHeld},
    pause::{Cover, MAX_PAUSES, Outgoing, Pause, Pauses},
    request::{Decider, Outcome, State, Verdict, Via},
};

use crate::bench::{Bench, START, person, reviewer};

fn pause(number: u128, cover: Cover) -> Pause {
    let (by, reason) = ("admin@example.com".into(), Some("A leak.".into()));
    Pause { id: PauseId::new(number), cover, reason, by, by_type: ActorType::Person, by_tenant: false, at: START }
}

impl Bench {
    fn pause(&mut self, number: u128) -> &mut Self {
        self.request.pauses = Arc::new(self.request.pauses.with(pause(number, Cover::default())).unwrap());
        self
    }

    fn resume(&mut self, number: u128) -> &mut Self {
        self.request.pauses = Arc::new(self.request.pauses.without(&PauseId::new(number)));
        self.run(Command::Tick).unwrap();
        self
    }

    fn send_step(&self) -> Option<JobStep> {
        let jobs = &self.last_change.as_ref()?.jobs;
        jobs.iter().find(|change| change.job == self.request.id.as_str()).map(|change| change.step.clone())
    }

    fn claim_once(&mut self) -> Result<bool, Code> {
        self.as_agent(Operation::Claim { digest: self.digest(), claim_id: "one".into(), lease: Period::seconds(5) })
    }

    fn reject_held(&mut self) -> Result<bool, Code> {
        let admin = person("admin", &[]);
        let (by, actor) = (Decider::person(&admin), Actor::person(&admin));
        self.run(Command::RejectHeld(RejectHeld { by, actor, via: Via::Api, digest: self.digest(), comment: None }))
    }
}

#[test]
fn a_pause_covers_what_fits_all_its_parts() {
    let scope = "clinic/north".parse().unwrap();
    let outgoing = Outgoing { agent: "bot", action: "offer", destination: Some("crm"), scope: Some(&scope) };
    let name = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let cover = |[agent, action, destination, scope]: [&str; 4]| Cover {
        agent: name(agent),
        action: name(action),
        destination: name(destination),
        scope: scope.parse().ok(),
    };
    for fitting in
        [["", "", "", ""], ["bot", "", "", ""], ["", "", "", "clinic"], ["bot", "offer", "crm", "clinic/north"]]
    {
        assert!(cover(fitting).covers(outgoing), "{fitting:?}");
    }
    for other in [["bo", "", "", ""], ["bot", "refund", "", ""], ["", "", "mail", ""], ["", "", "", "clinic/nor"]] {
        assert!(!cover(other).covers(outgoing), "{other:?}");
    }
    let bare = Outgoing { destination: None, scope: None, ..outgoing };
    assert!(!cover(["", "", "crm", ""]).covers(bare) && !cover(["", "", "", "clinic"]).covers(bare));
}

#[test]
fn everything_can_be_paused_however_many_pauses_there_are() {
    let narrow = || Cover { agent: Some("bot".into()), ..Cover::default() };
    let full = Pauses { edition: String::new(), all: vec![pause(1, narrow()); MAX_PAUSES] };
    assert!(full.with(pause(2, narrow())).is_err());
    assert!(full.with(pause(2, Cover::default())).is_ok());
}

#[test]
fn an_approval_is_taken_and_begins_nothing_until_the_last_pause_ends() {
    let mut bench = Bench::new(json!({}));
    bench.pause(1).pause(2);
    let decide = Decide {
        verdict: Verdict::Approve,
        digest: bench.digest(),
        comment: None,
        content: None,
        standing: None,
        via: Via::Api,
    };
    let attempt = Attempt { lease: LeaseToken::new(1), policy: Some(bench.policy()) };
    bench.run(Command::Decide(reviewer(), decide, Some(attempt))).unwrap();
    assert_eq!((bench.request.state, bench.request.delivery.attempts), (State::Approved, 0));

    assert!(!bench.begin(2));
    assert_eq!(bench.send_step(), Some(JobStep::Postpone(bench.request.last_call())));
    assert_eq!(causes(&bench.request, bench.now + Period::seconds(40)), [Cause::Paused]);
    assert_eq!(bench.resume(1).send_step(), None);
    assert_eq!(bench.request.held.as_ref().unwrap().id, PauseId::new(2));

    bench.pass(Period::seconds(40)).resume(2);
    assert!(matches!(bench.send_step(), Some(JobStep::Put { due_at, .. }) if due_at == bench.now));
    assert_eq!(causes(&bench.request, bench.now), []);
    assert_eq!(bench.attempt(SendResult::Accepted).request.state, State::Sent);
    let events = bench.request.history.read(&bench.request.id, &bench.links, &bench.secret).unwrap();
    let kinds: Vec<_> = events.iter().map(|event| event.kind.as_str()).collect();
    assert_eq!(kinds, ["proposed", "held", "approved", "held", "released", "attempt_started", "sent"]);
}

#[test]
fn a_commit_that_a_pause_could_concern_names_the_pauses_that_it_heeded() {
    let mut bench = Bench::new(json!({}));
    bench.pause(1).resume(1).approve();
    assert!(bench.begin(1));
    assert_eq!(bench.last_change.as_ref().unwrap().pauses.as_ref(), Some(&bench.request.pauses.edition));
    let digest = bench.digest();
    bench.pause(2).finish(1, digest, SendResult::Accepted);
    assert_eq!((bench.request.state, &bench.last_change.unwrap().pauses), (State::Sent, &None));
}

#[test]
fn the_deadline_runs_on() {
    let mut bench = Bench::new(json!({}));
    assert!(!bench.approve().pause(1).begin(1));
    bench.pass(Period::seconds(60)).resume(1);
    assert_eq!((bench.request.state, bench.send_step()), (State::Expired, Some(JobStep::Remove)));
    assert_eq!(causes(&bench.request, bench.now), [Cause::Expired]);
}

#[test]
fn the_end_of_a_pause_cuts_no_back_off_short() {
    let mut bench = Bench::new(json!({}));
    bench.approve().attempt(SendResult::NotDone).pause(1).run(Command::Tick).unwrap();
    assert!(bench.request.held.is_some());
    assert_eq!(bench.resume(1).send_step(), None);
}

#[test]
fn a_repeat_in_doubt_is_held_and_never_said_to_be_unsent() {
    let in_doubt = || {
        let mut bench = Bench::new(json!({}));
        bench.dedupes_for = Some(Period::seconds(20));
        assert!(!bench.approve().attempt(SendResult::InDoubt).pause(1).begin(1));
        bench
    };
    let mut forgotten = in_doubt();
    assert_eq!(forgotten.send_step(), Some(JobStep::Postpone(START + Period::seconds(19))));
    assert!(!forgotten.pass(Period::seconds(19)).begin(2));
    assert_eq!(forgotten.request.state, State::Unknown);

    let mut stopped = in_doubt();
    stopped.reject_held().unwrap();
    assert_eq!(stopped.request.state, State::Unknown);
    assert_eq!(in_doubt().resume(1).attempt(SendResult::Accepted).request.state, State::Sent);
}

#[test]
fn a_claim_is_refused_and_the_flow_is_told_anew_when_the_pause_ends() {
    let mut bench = Bench::new(json!({ "send": null }));
    assert_eq!(bench.approve().request.outcome, Some(Outcome::Approved));
    assert_eq!(bench.pause(1).claim_once(), Err(Code::Paused));
    assert_eq!((bench.request.outcome, bench.request.wake_at()), (None, bench.request.deadline()));
    assert_eq!(bench.resume(1).last_change.as_ref().unwrap().news.outcome, Some(Outcome::Approved));
    assert_eq!(bench.claim_once(), Ok(false));
    // The answer to the first call may have been lost, so a second is a go-ahead too.
    assert_eq!(bench.pause(2).claim_once(), Err(Code::Paused));
}

#[test]
fn only_what_a_pause_keeps_from_going_out_is_rejected_without_the_permission() {
    let mut bench = Bench::new(json!({}));
    assert_eq!(bench.pause(1).reject_held(), Err(Code::WrongState));
    assert_eq!(bench.approve().resume(1).reject_held(), Err(Code::WrongState));
    assert_eq!(bench.pause(2).reject_held(), Ok(false));
    assert_eq!((bench.request.outcome, bench.send_step()), (Some(Outcome::Rejected), Some(JobStep::Remove)));
    assert_eq!(bench.request.held, None);
}

#[test]
fn rejecting_a_held_request_ends_the_standing_approval_that_it_gave() {
    let mut bench = Bench::propose(json!({ "standing": {} }), r#"{"text": "first"}"#).unwrap();
    bench.pause(1).approve_standing().reject_held().unwrap();
    assert!(bench.request.standing.unwrap().ended_at.is_some());
}
