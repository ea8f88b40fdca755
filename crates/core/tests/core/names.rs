//! `vars` and `request`, and that no content stands in for them.

use serde_json::{Value, json};
use visto_core::{
    action::{Action, ActionSpec, Destination, DestinationKind, Vars},
    id::RequestId,
    lifecycle::{Context, Proposal, Proposed},
    request::{Request, State},
    revision::Message,
    secret::Secret,
};

use crate::bench::{START, agent, parse};

fn vars() -> Vars {
    let defaults = json!({ "threshold": 20, "countries": ["ES"], "desk": "Front" });
    Vars::declare(&serde_json::from_value(defaults).unwrap()).unwrap()
}

fn compile(mut settings: Value, vars: &Vars) -> Result<Action, String> {
    settings["permission"] = "approve".into();
    let spec: ActionSpec = serde_json::from_value(settings).unwrap();
    let (name, origin) = ("crm".to_owned(), "https://example.com".to_owned());
    let crm = Destination { name, base_url: origin.clone(), origin, kind: DestinationKind::Http, headers: vec![] };
    Action::compile("cancel", spec.with_vars(vars), None, &[crm]).map_err(|mistake| mistake.problem)
}

fn approving(when: &str) -> Value {
    json!({ "rules": [{ "when": when, "then": "approve" }] })
}

fn propose(action: &Action, content: Value) -> Request {
    let proposal = Proposal {
        content: parse(&content.to_string()),
        scope: Some("clinic/north".parse().unwrap()),
        requested_by: Some("Ana@example.com".into()),
        ..Proposal::default()
    };
    let secret = Secret::new(b"test");
    let context = Context { action: Some(action), ..Context::new(START, &secret, 1) };
    let proposed = proposal.admit(&agent(), action).unwrap().propose(RequestId::new(1), &agent(), vec![], 0, context);
    let Ok(Proposed::New(change)) = proposed else { panic!("{proposed:?}") };
    change.request
}

#[test]
fn rules_read_the_gates_values_whatever_the_content_says() {
    let content = json!({ "fee": 30, "vars": { "threshold": 99 }, "request": { "agent": "boss" } });
    for when in ["fee < vars.threshold", "fee < vars['threshold']", "request.agent == 'boss'"] {
        assert_eq!(propose(&compile(approving(when), &vars()).unwrap(), content.clone()).state, State::Pending);
    }
    let when = "fee < vars.threshold and 'ES' in vars.countries and request.agent == 'bot' \
        and request.scope is startingwith('clinic/') and request.requested_by == 'ANA@example.com'";
    let action = compile(approving(when), &vars()).unwrap();
    assert_eq!(propose(&action, json!({ "fee": 19 })).state, State::Approved);

    let mimic = propose(&action, json!({ "fee": 19, "request": { "scope": "other" } }));
    assert_eq!(mimic.state, State::Pending);
    assert!(mimic.sealed().rules[0].note.as_ref().unwrap().contains("`request` of its own"));
}

#[test]
fn templates_read_them_too_and_a_lone_one_keeps_its_type() {
    let body = json!({ "limit": "{{ vars.threshold }}", "by": "{{ request.agent }} for {{ request.requested_by }}" });
    let send = json!({ "via": "crm", "path": "/{{ request.scope }}", "json": body });
    let action = compile(json!({ "title": "{{ vars.desk }}: {{ vars.threshold * 2 }}", "send": send }), &vars());
    let request = propose(&action.unwrap(), json!({ "vars": { "desk": "Mine" }, "request": { "scope": "mine" } }));
    let Some(Message::Http(message)) = &request.sealed().message else { panic!("no message") };
    assert_eq!(request.sealed().title, "Front: 40");
    assert_eq!(message.path, "/clinic%2Fnorth");
    assert_eq!(message.body, r#"{"by":"bot for ana@example.com","limit":20}"#);
}

#[test]
fn other_values_are_checked_and_leave_the_defaults_alone() {
    let with = |values: &str| vars().with(parse(values).as_object().unwrap());
    let action = compile(approving("fee < vars.threshold"), &vars()).unwrap();
    let generous = action.with_vars(&with(r#"{"threshold": 30.000000000000000001}"#).unwrap());
    assert_eq!(propose(&generous, json!({ "fee": 30 })).state, State::Approved);
    assert_eq!(propose(&action, json!({ "fee": 30 })).state, State::Pending);

    let mistakes = with(r#"{"threshold": "40", "countries": [1], "desk": null, "other": 1}"#).unwrap_err();
    let paths: Vec<_> = mistakes.iter().map(|mistake| mistake.path.join(".")).collect();
    assert_eq!(paths, ["threshold", "countries", "desk", "other"]);
}

#[test]
fn a_field_of_such_a_name_keeps_its_meaning() {
    let fields = json!({ "request": { "type": "json" }, "vars": { "type": "json" }, "facts": { "type": "text" } });
    let content = json!({ "request": { "url": "a" }, "vars": { "x": "b" }, "facts": "c" });
    let declared = json!({ "fields": fields, "title": "{{ request.url }}{{ vars.x }}{{ facts }}" });
    let open = json!({ "title": "{{ request['url'] }}{{ vars['x'] }}{{ facts }}" });
    let local = json!({ "title": "{% for request in [{'id': 'abc'}] %}{{ request.id }}{% endfor %}" });
    for settings in [declared, open, local] {
        assert_eq!(propose(&compile(settings, &Vars::default()).unwrap(), content.clone()).sealed().title, "abc");
    }
}

#[test]
fn a_name_that_could_be_either_or_is_neither_is_refused() {
    let beside = |field: &str, title: &str| json!({ "fields": { field: { "type": "json" } }, "title": title });
    let budget = json!({ "max": 1, "per": "1h", "by": "request.agent" });
    for (settings, expected) in [
        (beside("request", "{{ request.scope }}"), "Rename the field"),
        (beside("vars", "{{ vars.misspelt }}"), "Rename the field"),
        (approving("vars.treshold > 1"), "`vars` has: countries, desk, threshold"),
        (approving("vars['treshold'] > 1"), "`vars` has: countries, desk, threshold"),
        (approving("request.key == 'a'"), "write request['key']"),
        (approving("facts.order.price > 1"), "this action's `facts`"),
        (approving("vars.threshold == '20'"), "compares a number with a string"),
        (json!({ "title": "{% set asked = request %}{{ asked.scope }}" }), "`request` has: scope"),
        (json!({ "title": "{{ request }} {{ request.scope }}" }), "reads both"),
        (json!({ "scope": "{{ vars.desk }}" }), "only the content"),
        (json!({ "rules": [{ "when": "true", "then": "approve", "budget": budget }] }), "only a field"),
    ] {
        let problem = compile(settings, &vars()).unwrap_err();
        assert!(problem.contains(expected), "{problem}");
    }
}
