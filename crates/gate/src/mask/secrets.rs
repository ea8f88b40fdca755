//! Tells a secret from a setting. Where neither its name nor its look says which a value is, it is a secret.

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use url::Url;

const SECRET_WORDS: &[&str] =
    &["key", "token", "secret", "pass", "pwd", "auth", "credential", "cookie", "signature", "session", "bearer", "jwt"];
/// As a name's last word, these outweigh the others: `AUTH_MODE` is no secret.
const SETTING_WORDS: &[&str] = &[
    "accept",
    "agent",
    "dir",
    "encoding",
    "env",
    "environment",
    "features",
    "format",
    "host",
    "lang",
    "language",
    "level",
    "locale",
    "method",
    "mode",
    "model",
    "port",
    "region",
    "schema",
    "scopes",
    "sslmode",
    "timeout",
    "timezone",
    "tls",
    "tools",
    "toolsets",
    "type",
    "tz",
    "version",
];
/// A segment of a base path this long may be a token, as in a chat service's webhook URL.
const SHORTEST_SECRET_SEGMENT: usize = 16;

/// Whether this is the name of a header, variable, flag or parameter that holds a secret.
pub fn names_a_secret(name: &str) -> bool {
    let name = name.to_lowercase().replace("authoriz", "auth").replace("author", "");
    !names_a_setting(&name) && (SECRET_WORDS.iter().any(|word| name.contains(word)) || name == "sig")
}

fn names_a_setting(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    words.contains(&"max") || words.last().is_some_and(|last| SETTING_WORDS.contains(last))
}

/// `names` are all that the value goes by, such as a header's and that of the variable that fills it.
pub fn is_secret(names: &[&str], value: &str) -> bool {
    names.iter().any(|name| names_a_secret(name))
        || !(names.iter().any(|name| names_a_setting(name)) || (is_plain(value) && !names_a_secret(value)))
}

/// A few words or small numbers, such as `issues,pull_requests` or `eu-west-1`.
pub(super) fn is_plain(value: &str) -> bool {
    let is_word = |word: &str| {
        let tail = word.strip_prefix(|c: char| c.is_ascii_alphabetic()).unwrap_or(word);
        let is_all = |text: &str, kind: fn(&u8) -> bool| text.as_bytes().iter().all(kind);
        (word.len() < 15 && (is_all(tail, u8::is_ascii_lowercase) || is_all(word, u8::is_ascii_uppercase)))
            || (word.len() < 5 && is_all(tail, u8::is_ascii_digit))
    };
    value.split(',').map(str::trim).all(|item| {
        let words = || item.split(['-', '_', '.', '/', ' ']);
        (item.len() < SHORTEST_SECRET_SEGMENT || words().count() <= 2) && words().all(is_word)
    })
}

/// The parts of a secret that look like tokens themselves: one cookie of several, or one segment of a path.
pub(super) fn tokens_in(secret: &str) -> impl Iterator<Item = &str> {
    let mixes = |part: &str| part.contains(|c: char| c.is_ascii_digit()) && part.contains(char::is_alphabetic);
    secret.split([';', '=', '/']).map(str::trim).filter(move |part| part.len() >= 8 && mixes(part) && !is_plain(part))
}

/// The parts of a URL that may be secrets, as they are written and as they are sent.
pub fn secrets_in(url: &Url) -> Vec<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let mut secrets = Vec::new();
    for (parameter, (name, value)) in
        url.query().unwrap_or("").split('&').filter(|pair| !pair.is_empty()).zip(url.query_pairs())
    {
        if is_secret(&[&name], &value) {
            secrets.push(value.into_owned());
            secrets.extend(parameter.split_once('=').map(|(_, written)| written.to_owned()));
        }
    }
    let segments = url.path().split('/').filter(|segment| segment.len() >= SHORTEST_SECRET_SEGMENT);
    secrets.extend(
        segments.filter(|segment| is_secret(&[], segment)).flat_map(|segment| [segment.into(), decode(segment)]),
    );
    // With no password, the user name is the key.
    let (user, password) = (decode(url.username()), decode(url.password().unwrap_or("")));
    if let Some(written) = url.password().or(Some(url.username())).filter(|written| !written.is_empty()) {
        secrets.extend([
            written.into(),
            decode(written),
            STANDARD.encode(format!("{user}:{password}")),
            STANDARD.encode(format!("\0{user}\0{password}")),
        ]);
    }
    secrets
}
