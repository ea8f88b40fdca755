//! Which of a destination's values are to be masked in what it answers.

use std::path::Path;

use indexmap::IndexMap;
use url::Url;
use visto_connect::mcp::Program;
use visto_gate::{is_secret, names_a_secret, secrets_in};

use super::Source;

pub(super) fn of_url(url: &str, source: &Source<'_>) -> Vec<String> {
    let Ok(parsed) = Url::parse(url) else { return Vec::new() };
    // A variable that holds the host or a base is an address, whose own parts are judged here.
    let is_part = |written: &str| url.find(written).is_some_and(|at| url[..at].matches('/').count() > 2);
    let variables = source.variables_in(url).filter(|variable| {
        !variable.value.contains("://")
            && (names_a_secret(&variable.name)
                || (is_part(&variable.written) && is_secret(&[&variable.name], &variable.value)))
    });
    let variables = variables.flat_map(|variable| [variable.value.clone(), variable.written.clone()]);
    variables.chain(secrets_in(&parsed)).collect()
}

pub(super) fn of_headers(headers: &IndexMap<String, String>, source: &Source<'_>) -> Vec<String> {
    let of_header = |(name, value): (&String, &String)| {
        let mut secrets = from_variables(name, value, source);
        secrets.extend(is_secret(&[name], value).then(|| value.clone()));
        secrets
    };
    headers.iter().flat_map(of_header).collect()
}

/// What the file spells out for a program is a setting, unless its name says otherwise.
pub(super) fn of_program(program: &Program, source: &Source<'_>) -> Vec<String> {
    let mut given: Vec<_> = program.env.iter().map(|(name, value)| (name.as_str(), value.as_str(), value)).collect();
    let mut flag = "";
    for argument in &program.args {
        let named = argument.split_once('=').filter(|(name, _)| !name.contains([':', ' ']));
        let (name, value) = named.unwrap_or((flag, argument));
        flag = if argument.starts_with('-') && named.is_none() { argument } else { "" };
        given.extend(flag.is_empty().then_some((name, value, argument)));
    }
    let mut secrets = Vec::new();
    for (name, value, whole) in given {
        let url = Url::parse(value).ok().filter(Url::has_host);
        if let Some(url) = &url {
            secrets.extend(secrets_in(url));
        }
        match url {
            Some(_) if value == whole => secrets.extend(of_url(value, source)),
            Some(_) => secrets.extend(from_variables("", whole, source)),
            None => {
                secrets.extend(from_variables(name, whole, source));
                secrets.extend(names_a_secret(name).then(|| value.to_owned()));
            }
        }
    }
    secrets.retain(|secret| !(Path::new(secret).is_absolute() && Path::new(secret).exists()));
    secrets
}

fn from_variables(name: &str, text: &str, source: &Source<'_>) -> Vec<String> {
    let variables = source.variables_in(text);
    let secrets = variables.flat_map(|variable| match Url::parse(&variable.value).ok().filter(Url::has_host) {
        Some(url) => secrets_in(&url),
        None if is_secret(&[name, &variable.name], &variable.value) => {
            vec![variable.value.clone(), variable.written.clone()]
        }
        None => Vec::new(),
    });
    secrets.collect()
}
