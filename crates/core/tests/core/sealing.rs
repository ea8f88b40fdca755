//! Sealed revisions, their messages, and the chain of events.

use serde_json::{Value, json};
use visto_core::{
    Code,
    request::{Request, State},
    revision::Message,
    secret::Secret,
};

use crate::bench::Bench;

fn message(fields: Value, send: Value, content: &str) -> Result<Message, Code> {
    let bench = Bench::propose(json!({ "fields": fields, "send": send }), content).map_err(|refusal| refusal.code)?;
    Ok(bench.request.sealed().message.clone().unwrap())
}

fn path_for(value: &str) -> Result<String, Code> {
    let send = json!({ "via": "crm", "path": "/orders/{{ id }}/offer" });
    let Message::Http(http) =
        message(json!({ "id": { "type": "text", "optional": true } }), send, &json!({ "id": value }).to_string())?
    else {
        panic!()
    };
    Ok(http.path)
}

#[test]
fn a_value_stays_one_path_segment() {
    assert_eq!(path_for("../a?b=c#d é").unwrap(), "/orders/..%2Fa%3Fb%3Dc%23d%20%C3%A9/offer");
    assert_eq!(path_for("%2e%2e").unwrap(), "/orders/%252e%252e/offer");
    assert_eq!(["", ".", ".."].map(path_for), [const { Err(Code::Invalid) }; 3]);
}

#[test]
fn a_value_adds_no_recipient_or_header() {
    let mail = |to: &str, subject: &str| {
        let fields = json!({ "to": { "type": "text" }, "subject": { "type": "text" } });
        let send = json!({ "via": "mail", "to": "{{ to }}", "subject": "{{ subject }}", "text": "Hello" });
        message(fields, send, &json!({ "to": to, "subject": subject }).to_string()).map(drop)
    };
    assert_eq!(mail("a@example.com", "Hello"), Ok(()));
    for to in ["a@example.com, b@example.com", "A <a@example.com>", "a@example.com\r\nBcc: b@example.com"] {
        assert_eq!(mail(to, "Hello"), Err(Code::Invalid), "{to}");
    }
    assert_eq!(mail("a@example.com", "Hello\nBcc: b@example.com"), Err(Code::Invalid));
}

#[test]
fn templates_print_digits_as_written_compare_numbers_and_evaluate_no_value() {
    let fields = json!({ "a": { "type": "number" }, "b": { "type": "number" }, "c": { "type": "integer" }, "text": { "type": "text" } });
    let text = "{{ a }} {{ b }} {{ c }} {{ a < 11 }} {{ b < 11 }} {{ text }}";
    let send = json!({ "via": "mail", "to": "a@example.com", "subject": "Hello", "text": text });
    let content = r#"{"a": 10.10, "b": "9.50", "c": 9007199254740993, "text": "{{ 7*7 }}"}"#;
    let Ok(Message::Mail(mail)) = message(fields, send, content) else { panic!() };
    assert_eq!(mail.text, "10.10 9.50 9007199254740993 true true {{ 7*7 }}");
}

#[test]
fn rules_compare_exactly_and_a_fault_in_one_lets_nothing_through() {
    let state = |when: &str, then: &str, content: &str| {
        let fields = json!({ "a": { "type": "number" }, "b": { "type": "number", "optional": true } });
        Bench::propose(json!({ "fields": fields, "rules": [{ "when": when, "then": then }] }), content)
            .unwrap()
            .request
            .state
    };
    assert_eq!(state("a + b == 0.3", "approve", r#"{"a": 0.1, "b": "0.2"}"#), State::Approved);
    assert_eq!(state("a <= 20", "approve", r#"{"a": 20.000000000000000001}"#), State::Pending);
    assert_eq!(state("a > 9007199254740992", "reject", r#"{"a": 9007199254740993}"#), State::Rejected);
    assert_eq!(state("b < 20", "approve", r#"{"a": 1}"#), State::Pending);
    assert_eq!(state("b != 20", "approve", r#"{"a": 1}"#), State::Pending);
    assert_eq!(state("b > 20", "reject", r#"{"a": 1}"#), State::Rejected);
    assert_eq!(state("b is defined and b > 20", "reject", r#"{"a": 1}"#), State::Pending);
}

#[test]
fn an_altered_record_or_revision_is_not_read() {
    let Bench { request, secret, .. } = Bench::new(json!({}));
    let (record, sealed) = (request.to_record(&secret), request.revision.bytes().to_vec());
    let replace = |bytes: &[u8], from, to| String::from_utf8_lossy(bytes).replace(from, to).into_bytes();
    assert!(Request::restore(&record, sealed.clone(), &secret).is_some());
    assert!(Request::restore(&replace(&record, "pending", "approved"), sealed.clone(), &secret).is_none());
    assert!(Request::restore(&record, replace(&sealed, "first", "other"), &secret).is_none());
    assert!(Request::restore(&record, sealed, &Secret::new(b"another")).is_none());
}

#[test]
fn the_chain_shows_any_tampering_and_survives_the_erasure_of_words() {
    let mut bench = Bench::new(json!({}));
    bench.approve().begin(1);
    let holds = |change: fn(&mut Vec<visto_core::event::Link>)| {
        let mut links = bench.links.clone();
        change(&mut links);
        bench.request.history.read(&bench.request.id, &links, &bench.secret).is_some()
    };
    assert!(holds(|_| {}));
    assert!(!String::from_utf8_lossy(&bench.links[1].body).contains("Because."));
    assert!(holds(|links| drop(links[1].words.take().unwrap())));
    assert!(!holds(|links| links[1].words.as_mut().unwrap().push(b' ')));
    assert!(!holds(|links| links[1].body.push(b' ')));
    assert!(!holds(|links| links.swap(0, 1)));
    assert!(!holds(|links| drop(links.remove(1))));
    assert!(!holds(|links| drop(links.pop())));
}
