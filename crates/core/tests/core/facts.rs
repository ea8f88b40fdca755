//! Facts: what is sealed of them, and what a change in them does to an approval.

use serde_json::{Value, json};
use visto_core::{
    Code, Period,
    attention::causes,
    authority::Caller,
    cause::Cause,
    delivery::{Resolution, SendResult},
    fact::{Difference, Finding},
    lifecycle::{Command, Decide, Operation},
    request::{State, Verdict, Via},
};

use crate::bench::{Bench, parse, reviewer};

const CONTENT: &str = r#"{"order": "7", "price": 80}"#;

fn settings(more: Value) -> Value {
    let mut settings = json!({
        "fields": {
            "order": { "type": "string", "editable": true },
            "price": { "type": "number", "unit": "EUR", "editable": true, "compare_with": "facts.order.price" },
        },
        "facts": { "order": { "via": "crm", "path": "/orders/{{ order }}", "fields": {
            "price": { "from": "/total/0/a~1b", "type": "number", "scale": 2 },
            "note": { "from": "/note", "type": "text", "optional": true, "recheck": false },
        } } },
    });
    settings.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    settings
}

fn record(cents: &str) -> Finding {
    Finding::Record(parse(&format!(r#"{{"total": [{{"a/b": {cents}}}], "card": "4242-unnamed"}}"#)))
}

fn offer(more: Value) -> Bench {
    Bench::propose_with(settings(more), CONTENT, record("12000")).unwrap()
}

fn claim(bench: &mut Bench) -> Result<bool, Code> {
    bench.as_agent(Operation::Claim { digest: bench.digest(), claim_id: "one".into(), lease: Period::seconds(5) })
}

fn edit(bench: &mut Bench, content: &str) -> Result<bool, Code> {
    let content = Some(parse(content));
    let decide = Decide {
        verdict: Verdict::Approve,
        digest: bench.digest(),
        comment: None,
        content,
        standing: None,
        via: Via::Api,
    };
    bench.run(Command::Decide(reviewer(), decide, None))
}

#[test]
fn only_the_named_fields_are_sealed_and_a_draft_reads_nothing() {
    let bench = offer(json!({}));
    assert_eq!(bench.request.sealed().fact_values(), parse(r#"{"order": {"price": 12000, "note": null}}"#));
    assert!(!String::from_utf8_lossy(bench.request.revision.bytes()).contains("unnamed"));

    let titled = settings(json!({ "title": "At {{ facts.order.price }}", "reference": "of/{{ facts.order.price }}" }));
    let draft = Bench::propose_with(titled, r#"{"order": "7"}"#, record("1")).unwrap();
    let sealed = draft.request.sealed();
    assert_eq!((draft.readings, sealed.facts.len(), &*sealed.title, &sealed.reference), (0, 0, "At ", &None));
}

#[test]
fn content_does_not_stand_in_for_a_fact() {
    let rules = json!([{ "when": "price < facts.order.price * 0.008", "then": "require", "permission": "finance" }]);
    let send = json!({ "via": "crm", "json": { "was": "{{ facts.order.price }}" } });
    let content = r#"{"order": "7", "price": 80, "facts": {"order": {"price": 9000}}}"#;
    let open = settings(json!({ "fields": null, "rules": rules, "send": send }));
    let bench = Bench::propose_with(open, content, record(r#""12000.0""#)).unwrap();
    assert_eq!(bench.request.approvals_needed(), 2);
    assert!(format!("{:?}", bench.request.sealed().message).contains(r#"{\"was\":12000.0}"#));
}

#[test]
fn a_refusal_names_its_cause() {
    for (finding, code, words) in [
        (Finding::of_http(404, None), Code::Invalid, "`facts.order` was not found in `crm`. It answered 404."),
        (Finding::of_http(400, None), Code::Invalid, "could not be looked up"),
        (
            record("null"),
            Code::Invalid,
            "`facts.order.price` cannot be read: in the record from `crm`, `/total/0/a~1b` is missing",
        ),
        (record(r#""12,5""#), Code::Invalid, "is not a number"),
        (Finding::of_http(200, None), Code::Unavailable, "not with JSON"),
        (Finding::of_http(302, None), Code::Unavailable, "302"),
        (Finding::of_http(401, Some(parse("{}"))), Code::Unavailable, "401"),
    ] {
        let refusal = Bench::propose_with(settings(json!({})), CONTENT, finding).err().unwrap();
        assert_eq!(refusal.code, code);
        assert!(refusal.detail.contains(words), "{refusal}");
    }
}

#[test]
fn a_difference_is_exact_and_heeds_the_scale() {
    let by = |text: &str| Difference::By(text.into());
    for (cents, expected) in [
        ("12000", by("-40.00 EUR, -33.3 %")),
        ("4000", by("+40.00 EUR, +100 %")),
        ("8001", by("-0.01 EUR")),
        ("0", by("+80.00 EUR")),
        ("8000.0", Difference::None),
    ] {
        let bench = Bench::propose_with(settings(json!({})), CONTENT, record(cents)).unwrap();
        let sealed = bench.request.sealed();
        assert_eq!(sealed.fields.iter().find_map(|look| sealed.comparison(look)).unwrap().1, expected);
    }
}

#[test]
fn a_changed_fact_makes_a_revision_that_is_decided_again() {
    let rules = json!([{ "when": "facts.order.price > 15000", "then": "require", "permission": "finance" }]);
    let mut bench = offer(json!({ "rules": rules }));
    bench.approve().finding = record("20000");
    assert!(!bench.begin(1));
    let (request, sealed) = (&bench.request, bench.request.sealed());
    assert_eq!((request.state, sealed.revision, request.delivery.attempts), (State::Pending, 2, 0));
    assert_eq!((request.approvals_given(), request.approvals_needed()), (0, 2));
    assert_eq!(sealed.changed_facts(), ["order.price"]);
    assert_eq!(bench.readings, 2);
}

#[test]
fn another_spelling_or_a_field_for_information_is_no_change() {
    let mut bench = offer(json!({}));
    bench.approve().finding = Finding::Record(parse(r#"{"total": [{"a/b": "12000.00"}], "note": 5}"#));
    assert!(bench.begin(1));
    assert_eq!(bench.request.delivery.rechecked_at(), Some(bench.now));
}

#[test]
fn the_send_waits_for_a_source_and_fails_without_its_record() {
    let mut bench = offer(json!({}));
    for silence in [Finding::of_http(503, None), Finding::of_http(400, None)] {
        bench.approve().finding = silence;
        assert!(!bench.begin(1));
        assert_eq!(causes(&bench.request, bench.now), [Cause::Unchecked]);
    }
    bench.finding = record("12000");
    assert!(bench.begin(2));
    assert_eq!(bench.request.delivery.answer.error, None);

    for gone in [Finding::of_http(404, None), record("null")] {
        let mut bench = offer(json!({}));
        bench.approve().finding = gone;
        assert!(!bench.begin(1));
        assert_eq!((bench.request.state, bench.request.delivery.attempts), (State::Failed, 0));
    }
}

#[test]
fn an_attempt_that_surely_failed_is_rechecked_and_one_in_doubt_never() {
    let mut bench = offer(json!({}));
    bench.approve().attempt(SendResult::NotDone).finding = record("1");
    assert!(!bench.begin(9));
    assert_eq!(bench.request.sealed().revision, 2);

    let mut bench = offer(json!({}));
    bench.dedupes_for = Some(Period::hours(1));
    bench.approve().attempt(SendResult::InDoubt).finding = record("1");
    bench.attempt(SendResult::Unclear);
    let retry = Operation::Resolve { resolution: Resolution::Retry, attempt: 2, comment: None };
    bench.run(Command::Operate(reviewer(), retry)).unwrap();
    bench.attempt(SendResult::NotDone).attempt(SendResult::Accepted);
    assert_eq!((bench.request.state, bench.readings), (State::Sent, 2));
}

#[test]
fn a_claim_is_rechecked_and_its_repeat_is_not() {
    let mut bench = offer(json!({ "send": null }));
    bench.approve().finding = Finding::of_http(500, None);
    assert_eq!(claim(&mut bench), Err(Code::Unavailable));
    assert_eq!(claim(&mut bench), Err(Code::Unavailable));
    assert!(bench.last_change.is_none());
    bench.finding = record("1");
    assert_eq!(claim(&mut bench), Err(Code::StaleDigest));
    assert_eq!((bench.request.state, bench.request.outcome), (State::Pending, None));
    assert_eq!(claim(bench.approve()), Ok(false));
    bench.finding = record("2");
    assert_eq!(claim(&mut bench), Ok(true));
}

#[test]
fn a_change_after_the_deadline_cannot_be_decided_again() {
    let mut bench = offer(json!({ "grace": "1h" }));
    bench.approve().pass(Period::minutes(2)).finding = record("1");
    assert!(!bench.begin(1));
    assert_eq!((bench.request.state, bench.request.sealed().revision), (State::Failed, 1));
}

#[test]
fn rules_stop_approving_facts_that_keep_changing() {
    let mut bench = offer(json!({ "rules": [{ "when": "true", "then": "approve" }] }));
    for round in 1..=4 {
        assert_eq!(bench.request.state, State::Approved);
        bench.finding = record(&round.to_string());
        assert!(!bench.begin(round));
    }
    assert_eq!(bench.request.state, State::Pending);
}

#[test]
fn an_edit_approves_no_change_that_its_editor_has_not_seen() {
    let mut bench = offer(json!({}));
    bench.finding = record("1");
    edit(&mut bench, r#"{"order": "7", "price": 81}"#).unwrap();
    assert_eq!((bench.request.state, bench.request.approvals_given()), (State::Pending, 0));
    edit(&mut bench, r#"{"order": "7", "price": 82}"#).unwrap();
    assert_eq!(bench.request.state, State::Approved);
}

#[test]
fn a_call_that_is_refused_anyway_reads_nothing() {
    let mut bench = offer(json!({}));
    let content = Some(parse(r#"{"order": "8", "price": 1}"#));
    let decide = Decide {
        verdict: Verdict::Approve,
        digest: bench.digest(),
        comment: None,
        content,
        standing: None,
        via: Via::Api,
    };
    let stranger = Caller::Person(crate::bench::person("stranger", &[]));
    assert_eq!(bench.run(Command::Decide(stranger, decide, None)), Err(Code::NotFound));
    assert_eq!(edit(&mut bench, r#"{"order": "8", "price": "much"}"#), Err(Code::Invalid));
    assert_eq!(bench.readings, 1);
}

#[test]
fn a_changed_fact_ends_the_standing_approval_that_was_given_on_it() {
    let mut bench = offer(json!({ "standing": {} }));
    bench.approve_standing().finding = record("20000");
    assert!(!bench.begin(1));
    assert!(bench.request.standing.unwrap().ended_at.is_some());
}
