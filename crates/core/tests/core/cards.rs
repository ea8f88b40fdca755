//! Who is told, and when.

use serde_json::json;
use visto_core::{
    Period,
    cards::Occasion,
    change::{JobChange, JobStep, Lane},
    delivery::SendResult,
    lifecycle::Command,
    request::Verdict,
};

use crate::bench::{Bench, START, reviewer};

/// What the last change asks of the channels.
pub fn told(bench: &Bench) -> Vec<String> {
    let tell = |job: &JobChange| {
        let (Lane::Cards(channel), JobStep::Put { payload, .. }) = (&job.lane, &job.step) else { return None };
        let occasion = payload.as_ref().map(|text| Occasion::parse(str::from_utf8(text).unwrap()).unwrap());
        Some(format!("{channel} {}", occasion.map_or("follow", |occasion| occasion.reason.as_str())))
    };
    bench.last_change.iter().flat_map(|change| &change.jobs).filter_map(tell).collect()
}

pub fn tick(bench: &mut Bench, period: Period) -> Vec<String> {
    bench.pass(period).run(Command::Tick).unwrap();
    told(bench)
}

fn with_timers() -> Bench {
    let escalate = json!({ "after": "30s", "notify": ["managers", "team", "north"] });
    Bench::new(json!({ "notify": ["team", "north"], "remind_after": "10s", "escalate": escalate }))
}

#[test]
fn an_action_without_notify_makes_no_job_for_a_channel() {
    let mut bench = Bench::new(json!({}));
    assert_eq!(bench.last_change.as_ref().unwrap().jobs, []);
    let jobs = &bench.approve().last_change.as_ref().unwrap().jobs;
    assert!(matches!(jobs[..], [JobChange { lane: Lane::Send(_), .. }]));
    assert_eq!(told(bench.attempt(SendResult::Refused)), [""; 0]);
    assert!(bench.request.cards.is_empty());
}

#[test]
fn a_reminder_and_an_escalation_each_come_once_and_on_time() {
    let mut bench = with_timers();
    assert_eq!(told(&bench), ["team ask"]);
    assert_eq!(tick(&mut bench, Period(9999)), [""; 0]);
    assert_eq!(tick(&mut bench, Period(1)), ["team reminder"]);
    assert_eq!(tick(&mut bench, Period(19_999)), [""; 0]);
    assert_eq!(tick(&mut bench, Period(1)), ["managers escalation", "team reminder"]);
    assert_eq!(tick(&mut bench, Period::seconds(29)), [""; 0]);
    assert_eq!(tick(&mut bench, Period::seconds(1)), ["team follow", "managers follow"]);
}

#[test]
fn revising_restarts_the_reminder_but_cannot_put_the_escalation_off() {
    let mut bench = with_timers();
    bench.pass(Period::seconds(9)).revise("second", None).unwrap();
    assert_eq!(bench.request.cards.remind_at, Some(START + Period::seconds(19)));
    assert_eq!(bench.request.cards.escalate_at, Some(START + Period::seconds(30)));

    bench.decide(reviewer(), Verdict::RequestChanges).unwrap();
    assert_eq!(bench.request.cards.due_at(), None);
    bench.revise("third", None).unwrap();
    assert_eq!(bench.request.cards.escalate_at, Some(START + Period::seconds(39)));
}

#[test]
fn nobody_is_reminded_of_what_ran_out_while_the_gate_was_down() {
    assert_eq!(tick(&mut with_timers(), Period::seconds(60)), ["team follow"]);
}

#[test]
fn only_the_first_retry_redraws_a_card_and_a_failure_alerts() {
    let mut bench = Bench::new(json!({ "notify": ["team"] }));
    assert_eq!(told(bench.approve().attempt(SendResult::NotDone)), ["team follow"]);
    assert!(bench.begin(7));
    assert_eq!(told(&bench), [""; 0]);
    bench.finish(7, bench.digest(), SendResult::NotDone);
    assert_eq!(told(&bench), [""; 0]);
    assert_eq!(told(bench.attempt(SendResult::InDoubt)), ["team follow", "team alert"]);
}
