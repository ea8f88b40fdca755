//! Today's rules on earlier requests, and the rule that is proposed from them.

use serde_json::{Value, json};
use visto_core::{
    Period,
    lifecycle::{Command, Decide},
    replay::{Evidence, Replay, Report, Suggestion, Was, Would, was_routine},
    request::{Verdict, Via},
    revision::Sealed,
};

use crate::bench::{Bench, START, action, parse, reviewer};

fn settings(rules: Value) -> Value {
    let kind = json!({ "type": "string", "one_of": ["late", "broken"] });
    let fields =
        json!({ "amount": { "type": "number", "editable": true }, "order": { "type": "integer" }, "kind": kind });
    json!({ "fields": fields, "rules": rules, "expires_in": "30d" })
}

fn content(amount: i64, kind: &str) -> String {
    json!({ "amount": amount, "order": 7, "kind": kind }).to_string()
}

/// A request under no rules, with each of its revisions.
struct Past(Bench, Vec<Sealed>);

impl Past {
    fn of(amount: i64, kind: &str, verdict: Verdict) -> Self {
        let mut bench = Bench::propose(settings(json!([])), &content(amount, kind)).unwrap();
        let sealed = bench.request.sealed().clone();
        bench.decide(reviewer(), verdict).unwrap();
        Self(bench, vec![sealed])
    }

    fn edited(from: i64, to: i64) -> Self {
        let mut bench = Bench::propose(settings(json!([])), &content(from, "late")).unwrap();
        let (first, content) = (bench.request.sealed().clone(), Some(parse(&content(to, "late"))));
        let decide = Decide {
            verdict: Verdict::Approve,
            digest: bench.digest(),
            comment: None,
            content,
            standing: None,
            via: Via::Api,
        };
        bench.run(Command::Decide(reviewer(), decide, None)).unwrap();
        let second = bench.request.sealed().clone();
        Self(bench, vec![first, second])
    }
}

fn approved(amount: i64) -> Past {
    Past::of(amount, "late", Verdict::Approve)
}

fn rejected(amount: i64) -> Past {
    Past::of(amount, "late", Verdict::Reject)
}

/// They come an hour apart.
fn replay(rules: Value, history: &[Past]) -> Report {
    let (action, mut replay) = (action(settings(rules)), Replay::default());
    for (hour, Past(bench, revisions)) in (0..).zip(history) {
        let is_wanted = |sealed| replay.take(&action, &bench.request, sealed, START + Period::hours(hour));
        assert!(!revisions.iter().all(is_wanted), "a revision after the last is wanted");
    }
    replay.finish()
}

fn suggest(history: &[Past]) -> Option<Suggestion> {
    let action = action(settings(json!([])));
    let mut evidence = Evidence::new(&action, Vec::new());
    let (routine, refused): (Vec<_>, Vec<_>) = history.iter().partition(|past| was_routine(&past.0.request));
    routine.iter().for_each(|past| evidence.add_approved(&past.0.request));
    refused.iter().for_each(|past| evidence.add_refused(&past.0.request, &past.1[0]));
    evidence.suggest()
}

#[test]
fn each_kind_of_no_is_a_disagreement_and_so_is_an_approval_that_a_rule_would_reject() {
    let rules = json!([{ "when": "amount < 20", "then": "approve" }, { "when": "amount > 90", "then": "reject" }]);
    let sent_back = Past::of(7, "late", Verdict::RequestChanges);
    let history =
        [approved(95), approved(5), rejected(6), sent_back, Past::edited(8, 4), Past::edited(50, 4), rejected(99)];
    let report = replay(rules, &history);
    let found: Vec<_> = report.disagreements.iter().map(|one| (one.was, one.would)).collect();
    let against = [Was::Rejected, Was::ChangesRequested, Was::Edited].map(|was| (was, Would::Approved));
    assert_eq!(found, [&against[..], &[(Was::Approved, Would::Rejected)]].concat());
    let counts = report.counts;
    assert_eq!((counts.requests, counts.approved_by_rule, counts.rejected_by_rule), (7, 4, 2));
    assert_eq!((counts.asked, counts.reviews_saved), (1, 6));
}

#[test]
fn a_budget_is_spent_in_order_and_comes_back_as_its_window_moves() {
    let rules =
        json!([{ "when": "amount < 20", "then": "approve", "budget": { "sum": "amount", "max": 20, "per": "3h" } }]);
    let report = replay(rules, &[approved(10), approved(10), rejected(1), approved(10), approved(11), approved(10)]);
    let rule = &report.actions["offer"].rules[0];
    assert_eq!((report.counts.approved_by_rule, rule.applied, rule.over_budget), (4, 4, 2));
    assert_eq!((report.disagreements.len(), report.near_misses.len()), (0, 1));
}

#[test]
fn content_that_today_s_fields_refuse_is_skipped_and_not_judged() {
    let (Past(bench, revisions), mut replay) = (approved(5), Replay::default());
    replay.take(
        &action(json!({ "rules": [{ "when": "true", "then": "reject" }] })),
        &bench.request,
        &revisions[0],
        START,
    );
    let report = replay.finish();
    assert_eq!((report.counts.requests, report.skipped["content_unfit"], report.disagreements.len()), (1, 1, 0));
}

#[test]
fn a_proposed_rule_reaches_no_further_than_what_was_approved_and_stops_short_of_a_no() {
    let run = |amounts: std::ops::RangeInclusive<i64>| amounts.map(approved).collect::<Vec<_>>();
    let when = |mut history: Vec<Past>, no: Vec<Past>| {
        history.extend(no);
        suggest(&history).map(|rule| rule.when)
    };
    assert_eq!(
        suggest(&run(11..=30)).unwrap().to_toml("offer"),
        "[[actions.offer.rules]]\nwhen = \"11 <= amount <= 30\"\nthen = \"approve\"\n\
         budget = { sum = \"amount\", max = 410, per = \"24h\" }\n"
    );
    assert_eq!(when(run(1..=9), vec![]), None);
    assert_eq!(when(run(1..=30), vec![rejected(25)]).unwrap(), "1 <= amount <= 24");
    assert_eq!(when(run(1..=30), vec![Past::edited(4, 3)]).unwrap(), "5 <= amount <= 30");
    assert_eq!(when(run(1..=30), vec![rejected(5), rejected(25)]), None);
    let broken = vec![Past::of(6, "broken", Verdict::Reject)];
    assert_eq!(when(run(1..=12), broken).unwrap(), "kind == 'late' and 1 <= amount <= 12");
}

#[test]
fn no_proposed_rule_would_approve_what_a_person_refused() {
    let mut proposed = 0;
    for seed in 0..40_u64 {
        let mut state = seed;
        let mut pick = |below: u64| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) % below
        };
        let one = |_| {
            let verdict = if pick(12) == 0 { Verdict::Reject } else { Verdict::Approve };
            Past::of(pick(60) as i64 - 5, ["late", "broken"][pick(2) as usize], verdict)
        };
        let history: Vec<_> = (0..40).map(one).collect();
        let Some(rule) = suggest(&history) else { continue };
        let report = replay(json!([{ "when": rule.when, "then": "approve" }]), &history);
        assert_eq!((report.disagreements, report.counts.approved_by_rule), (vec![], rule.approvals as u64), "{rule:?}");
        proposed += 1;
    }
    assert!(proposed > 20, "{proposed}");
}

#[test]
fn no_rule_approves_a_revision_that_was_made_after_a_restore() {
    let approved_by_rule = |restored_at| {
        let mut past = approved(5);
        past.0.request.restored_from = Some(restored_at);
        replay(json!([{ "when": "amount < 10", "then": "approve" }]), &[past]).counts.approved_by_rule
    };
    assert_eq!([START, START + Period::hours(1)].map(approved_by_rule), [0, 1]);
}
