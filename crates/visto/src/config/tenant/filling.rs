//! What a tenant may write in its tables, and how that joins a `per_tenant` table of the file.

use visto_core::{
    Json, Period,
    action::{Mistake, template_weight},
    json::Object,
};

use super::table::mistake;

/// These run a program or offer a server's tools to every agent.
pub(super) const OPERATORS_KEYS: [&str; 11] =
    ["command", "args", "env", "cwd", "unconfined", "tools", "pass_through", "hide", "prefix", "resources", "prompts"];
/// These open a destination to the proxy. A `per_tenant` table may have them, and they hold for all tenants.
pub(super) const PROXY_KEYS: [&str; 4] = ["calls", "pass_through", "forward_headers", "hold"];
/// A stop waits for the attempts in flight, and each of them holds a connection.
const LONGEST_TIMEOUT: Period = Period::minutes(2);
const MOST_WORKERS: u16 = 64;
/// Each may be a copy of all of the content.
const MOST_TEMPLATE_VALUES: usize = 100;

/// Takes out of the tenant's table, at `path`, what would reach the gate's own machine or ask too much of it.
pub(super) fn refuse_unsafe(table: &mut Object, path: &[&str], mistakes: &mut Vec<Mistake>) {
    let (is_top, is_headers) = (path.len() == 2, path.len() > 2 && path.last() == Some(&"headers"));
    table.retain(|key, value| {
        let path = [path, &[key.as_str()]].concat();
        // By the name alone, so that a key which is added later is refused too.
        let names_a_file = matches!(key.rsplit('_').next(), Some("file" | "files" | "dir" | "folder" | "command"));
        let problem = match (key.as_str(), value) {
            (_, Json::Null) if is_top => return false,
            _ if (is_top
                && (key == "per_tenant" || OPERATORS_KEYS.iter().chain(&PROXY_KEYS).any(|own| own == key)))
                || (names_a_file && !is_headers) =>
            {
                "can be used only in the operator's configuration file. Remove it".into()
            }
            (_, value) if value.items().iter().filter_map(Json::as_str).any(has_variable) => {
                "has a `${…}`, which only the operator's file can fill in. Give the value itself".into()
            }
            ("timeout", Json::String(text))
                if is_top && text.parse().is_ok_and(|time: Period| time > LONGEST_TIMEOUT) =>
            {
                format!("must be at most {LONGEST_TIMEOUT}")
            }
            ("concurrency", Json::Number(count))
                if is_top && !count.digits().parse().is_ok_and(|count: u16| (1..=MOST_WORKERS).contains(&count)) =>
            {
                format!("must be from 1 to {MOST_WORKERS}")
            }
            (_, Json::Object(inner)) => {
                refuse_unsafe(inner, &path, mistakes);
                return true;
            }
            _ => return true,
        };
        mistakes.push(mistake(&path, problem));
        false
    });
}

/// Any text of an action may be a template, so all are weighed but those that surely are not.
pub(super) fn check_templates(action: &Object, path: &[&str]) -> Vec<Mistake> {
    fn weigh(value: &Json, path: &[&str], mistakes: &mut Vec<Mistake>) -> usize {
        let mut below = |key: &str, inner| weigh(inner, &[path, &[key]].concat(), mistakes);
        match value {
            Json::Array(items) => items.iter().enumerate().map(|(index, item)| below(&index.to_string(), item)).sum(),
            Json::Object(table) => table.iter().map(|(key, inner)| below(key, inner)).sum(),
            Json::String(text) => {
                template_weight(text).map_err(|problem| mistakes.push(mistake(path, problem))).unwrap_or(0)
            }
            _ => 0,
        }
    }
    let mut mistakes = Vec::new();
    let parts = action.iter().filter(|(key, _)| !["description", "fields", "schema"].contains(&key.as_str()));
    let weight: usize = parts.map(|(key, part)| weigh(part, &[path, &[key.as_str()]].concat(), &mut mistakes)).sum();
    if weight > MOST_TEMPLATE_VALUES {
        mistakes.push(mistake(
            path,
            format!("must have at most {MOST_TEMPLATE_VALUES} values and filters in its templates"),
        ));
    }
    mistakes
}

fn has_variable(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    text.split("${")
        .skip(1)
        .any(|rest| rest.split_once('}').is_some_and(|(name, _)| is_name(name) || name.starts_with("file:")))
}

/// Adds the tenant's keys to the operator's. What the operator has set stands.
pub(super) fn fill(table: &mut Object, given: Object, path: &[&str], mistakes: &mut Vec<Mistake>) {
    for (key, value) in given {
        let path = [path, &[key.as_str()]].concat();
        // The names of headers are the same in any letter case.
        match (table.iter_mut().find(|(set, _)| set.eq_ignore_ascii_case(&key)).map(|(_, set)| set), value) {
            (None, value) => drop(table.insert(key.clone(), value)),
            (Some(Json::Object(set)), Json::Object(given)) => fill(set, *given, &path, mistakes),
            (Some(set), value) if *set == value => {}
            _ => mistakes.push(mistake(&path, "is set by the operator. Remove it")),
        }
    }
}
