//! An action's headers, its key, and a mail's copies.

use serde_json::{Value, json};
use visto_core::{Refusal, revision::Message};

use crate::bench::Bench;

fn propose(send: Value, content: Value) -> Result<Bench, Refusal> {
    let list = json!({ "type": "email", "list": true, "optional": true });
    let fields = json!({ "text": { "type": "text", "optional": true }, "copies": list });
    Bench::propose(json!({ "fields": fields, "send": send }), &content.to_string())
}

#[test]
fn the_sealed_message_holds_the_key_of_its_own_revision() {
    let send = json!({ "via": "crm", "headers": { "X-Key": "{{ visto.key | upper }}" }, "json": { "key": "{{ visto.key }}" } });
    let mut bench = propose(send, json!({ "text": "{{ visto.key }}" })).unwrap();
    let (key, http) = (bench.request.idempotency_key(), bench.request.sealed().http().unwrap());
    assert_eq!((&http.body, &http.headers["X-Key"]), (&json!({ "key": key }).to_string(), &key.to_uppercase()));
    assert_eq!(key.len(), 36);
    bench.revise("other", None).unwrap();
    assert_ne!(bench.request.idempotency_key(), key);
}

#[test]
fn what_is_not_used_is_not_sealed() {
    let sealed = String::from_utf8(Bench::new(json!({})).request.revision.bytes().into()).unwrap();
    assert!(["idempotency_key", "headers", "confirm"].iter().all(|name| !sealed.contains(name)), "{sealed}");
}

#[test]
fn a_value_stays_within_its_header() {
    let header = |text: &str| {
        let bench = propose(json!({ "via": "crm", "headers": { "Account": "{{ text }}" } }), json!({ "text": text }));
        bench.map(|bench| bench.request.sealed().http().unwrap().headers.get("Account").cloned())
    };
    assert_eq!(header("acct 1").unwrap().as_deref(), Some("acct 1"));
    assert_eq!(header("").unwrap(), None);
    for bad in ["a\r\nHost: b", "a\n", "é", &"a".repeat(4001)] {
        assert_eq!(header(bad).unwrap_err().flaws[0].field, "content.text");
    }
}

#[test]
fn each_recipient_stands_once_and_all_count_towards_the_limit() {
    let send = json!({
        "via": "mail", "subject": "s", "text": "t", "to": "a@example.com", "cc": "{{ copies }}",
        "bcc": ["b@example.com", "c@example.com"], "reply_to": "{% if text %}{{ text }}{% endif %}",
    });
    let bench = propose(send.clone(), json!({ "copies": ["a@example.com", "b@example.com"] })).unwrap();
    let Some(Message::Mail(mail)) = &bench.request.sealed().message else { panic!() };
    assert_eq!(json!([mail.cc, mail.bcc, mail.reply_to]), json!([["b@example.com"], ["c@example.com"], []]));

    let many = |count| (0..count).map(|number| format!("{number}@example.com")).collect::<Vec<_>>();
    assert!(propose(send.clone(), json!({ "copies": many(97) })).is_ok());
    assert!(propose(send.clone(), json!({ "copies": many(98) })).is_err());
    assert!(propose(send, json!({ "text": "a@example.com, b@example.com" })).is_err());
}
