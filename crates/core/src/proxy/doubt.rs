//! When a receiver might find other values in a call than its fields have. Then only a person approves it.

use std::collections::HashSet;

use super::{
    body::has_fields_in_query,
    form::query_of,
    media_type::{Kind, MediaType},
    route::Route,
    target::{is_plain, split_target},
};
use crate::{Json, json::Object, revision::HttpMessage};

/// `relies_on` says whether the approval would depend on a field for whose name the given test holds.
/// The answer continues "The rule did not approve:".
pub fn doubt_about(
    call: &HttpMessage,
    route: Option<&Route>,
    fields: &Object,
    relies_on: impl Fn(&dyn Fn(&str) -> bool) -> bool,
) -> Option<&'static str> {
    let (path, query) = split_target(&call.path);
    if !is_plain(path) || route.is_some_and(|route| !route.surely_matches(call)) {
        return Some("servers differ in how they read this path");
    }
    if !relies_on(&|_| true) {
        return None;
    }
    let (kind, has_body) = (MediaType::new(&call.content_type).kind(), !call.body.is_empty());
    let parameters: HashSet<_> = query_of(call).unwrap_or_default().keys().map(|name| folded(name)).collect();
    if has_body && has_fields_in_query(call) {
        Some("a server may ignore the body of such a call")
    } else if has_body && matches!(kind, Kind::Other | Kind::Parts) {
        Some("its body is not labelled as JSON or a form")
    } else if !has_fields_in_query(call)
        && !parameters.is_empty()
        && relies_on(&|name| parameters.contains(&folded(name)))
    {
        Some("a parameter of its query may take the place of a field")
    } else if query.contains(';') || (kind == Kind::Form && call.body.contains(';')) {
        Some("some servers take a semicolon for the start of another field")
    } else {
        has_twins(fields).then_some("two of its fields have names that some servers take for the same")
    }
}

/// Go ignores the letter case of JSON's keys, and PHP and Rack drop stray punctuation from a form's names.
fn folded(name: &str) -> String {
    let start = name.split('\0').next().unwrap_or("");
    start.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}

fn has_twins(members: &Object) -> bool {
    fn within(value: &Json) -> bool {
        match value {
            Json::Array(items) => items.iter().any(within),
            other => other.as_object().is_some_and(has_twins),
        }
    }
    let mut seen = HashSet::new();
    members.iter().any(|(name, value)| !seen.insert(folded(name)) || within(value))
}
