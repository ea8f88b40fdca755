//! A request's history, in plain words.

use serde_json::Value;
use visto_core::{
    Timestamp,
    event::{ActorType, Event},
    request::Via,
    standing::ENDED,
};
use visto_gate::admin::COMMAND_LINE;

use super::visitor::Visitor;

/// A receiver's answer can be long, and the API has all of it.
const MOST_ANSWER_BYTES: usize = 2000;
const REPEATING: [&str; 4] = ["attempt_failed", "recheck_failed", "continuation_failed", "decision_refused"];

pub struct Moment {
    pub at: Timestamp,
    pub kind: String,
    pub text: String,
    /// Comments, reasons and errors.
    pub quotes: Vec<String>,
    pub answer: Option<String>,
    /// Above one, this is the last of so many alike.
    pub times: usize,
}

/// A day of retries is hundreds of events, which make one line here.
pub fn of(events: Vec<Event>, v: &Visitor) -> Vec<Moment> {
    let mut moments: Vec<Moment> = Vec::new();
    for next in events.into_iter().map(|event| moment(event, v)) {
        match moments.last_mut() {
            Some(last) if last.kind == "attempt_failed" && next.kind == "attempt_started" => {}
            Some(last) if last.text == next.text && REPEATING.contains(&next.kind.as_str()) => {
                *last = Moment { times: last.times + 1, ..next };
            }
            _ => moments.push(next),
        }
    }
    moments
}

fn moment(event: Event, v: &Visitor) -> Moment {
    let detail = |name: &str| event.words.get(name).or(event.facts.get(name));
    let fact = |name: &str| detail(name).and_then(Value::as_str);
    let who = if event.actor_type == ActorType::Rule { v.with("the-rule", &event.actor) } else { event.actor.clone() };
    let who = fact("on_behalf_of").map(|giver| v.with2("in-place-of", &who, giver)).unwrap_or(who);
    // The gate withdraws a request for one of three reasons, which the message gives in the reader's language.
    let is_of_removal = event.kind == "withdrawn" && event.actor_type == ActorType::Gate;
    let variant = match &*event.kind {
        _ if is_of_removal && fact("removed") == Some("tenant") => Some("tenant-removed"),
        _ if is_of_removal && fact("removed") == Some("secret_key") => Some("key-leaked"),
        _ if is_of_removal => Some("agent-removed"),
        "held" | "rejected" if event.actor == COMMAND_LINE => Some("command-line"),
        _ => fact("resolution").or(fact("finding")),
    };
    let step = detail("step").filter(|_| event.kind == "approval_given");
    let standing =
        fact("end").filter(|_| event.kind == ENDED).or(fact("via").filter(|via| *via == Via::Standing.as_str()));
    let variant = variant.or(step.map(|_| "step")).or(standing);
    let is_refresh = event.kind == "revised" && event.actor_type == ActorType::Gate;
    let variant = variant.or(is_refresh.then_some("facts"));
    let key = format!("event-{}{}", event.kind, variant.map(|word| format!("-{word}")).unwrap_or_default());
    let values = [
        ("x", fact("person").map_or(who, String::from).into()),
        ("n", event.revision.into()),
        ("y", step.map(Value::to_string).unwrap_or_default().into()),
    ];
    let text = v.language.find(&key, &values).unwrap_or_else(|| event.kind.replace('_', " "));
    let text = if event.facts.contains_key("passkey") { v.with("with-passkey", text) } else { text };
    let messages = detail("messages").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let said = ["comment", "reason", "error"].into_iter().filter_map(fact).filter(|_| !is_of_removal);
    let quotes = said.chain(messages).map(String::from).collect();
    let answer = fact("response").filter(|answer| !answer.is_empty()).map(|answer| {
        let start = &answer[..answer.floor_char_boundary(MOST_ANSWER_BYTES)];
        let status = detail("status").map(|status| format!("{status}: ")).unwrap_or_default();
        format!("{status}{start}{}", if start.len() < answer.len() { "…" } else { "" })
    });
    Moment { at: event.at, text, quotes, answer, kind: event.kind, times: 1 }
}
