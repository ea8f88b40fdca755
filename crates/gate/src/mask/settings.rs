//! Hides the secrets in a tenant's destination or channel, and puts them back when it is sent in again.
//!
//! All text is a secret unless its key is known to be harmless, so a key that is added later leaks nothing.

use url::Url;
use visto_client::HIDDEN;
use visto_core::{Json, json::Object, refusal::Flaws};

use super::secrets::secrets_in;

/// With all that lies below them.
const HARMLESS: &[&str] = &[
    "type",
    "timeout",
    "dedupes_for",
    "accepted_when",
    "idempotency_header",
    "oauth.client_id",
    "oauth.scopes",
    "from",
    "to",
    "scopes",
    "language",
    "channel",
    "thread_channels",
    "chat",
    "label",
];

/// One string in a table, with the keys that lead to it.
struct Text<'a> {
    path: String,
    value: &'a mut String,
}

impl Text<'_> {
    fn is_address(&self) -> bool {
        !self.path.contains("headers.") && (self.path.rsplit(['.', '_']).next() == Some("url"))
    }

    fn origin(&self) -> Option<String> {
        let url = Url::parse(self.value).ok().filter(|_| self.is_address())?;
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{}://{}{port}", url.scheme(), url.host_str()?))
    }

    fn is_harmless(&self) -> bool {
        let lies_under =
            |key: &&str| self.path.strip_prefix(key).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'));
        HARMLESS.iter().any(lies_under)
    }

    /// What is shown in its place, if it is a secret or has one.
    fn hidden(&self) -> Option<String> {
        let is_clean = |url: Url| secrets_in(&url).is_empty() && url.fragment().is_none();
        match self.origin() {
            _ if self.is_harmless() => None,
            Some(_) if Url::parse(self.value).is_ok_and(is_clean) => None,
            Some(origin) => Some(format!("{origin}/{HIDDEN}")),
            None => Some(HIDDEN.into()),
        }
    }
}

fn texts(table: &mut Json) -> Vec<Text<'_>> {
    fn gather<'a>(value: &'a mut Json, path: String, found: &mut Vec<Text<'a>>) {
        let below =
            |key: &dyn std::fmt::Display| if path.is_empty() { key.to_string() } else { format!("{path}.{key}") };
        match value {
            Json::String(value) => found.push(Text { path, value }),
            Json::Array(items) => items.iter_mut().enumerate().for_each(|(at, item)| gather(item, below(&at), found)),
            Json::Object(table) => table.iter_mut().for_each(|(key, item)| gather(item, below(key), found)),
            _ => {}
        }
    }
    let mut found = Vec::new();
    gather(table, String::new(), &mut found);
    found
}

/// The values that would not be shown, each with its keys joined by dots.
pub fn hidden_values(table: &Json) -> Vec<(String, String)> {
    let mut table = table.clone();
    texts(&mut table)
        .into_iter()
        .filter(|text| text.hidden().is_some())
        .map(|text| (text.path, text.value.clone()))
        .collect()
}

/// Puts `stand_in` in the place of each secret that is not hidden already.
pub fn replace_secrets(table: &mut Json, stand_in: &str) {
    for text in texts(table).into_iter().filter(|text| text.hidden().is_some() && !text.value.contains(HIDDEN)) {
        *text.value = stand_in.into();
    }
}

/// `tables` are destinations or channels, by name.
pub(crate) fn hide_secrets(mut tables: Object) -> Object {
    for text in tables.values_mut().flat_map(texts) {
        if let Some(hidden) = text.hidden() {
            *text.value = hidden;
        }
    }
    tables
}

/// Puts back what was hidden of `old`, the table as it is stored. `field` names the table in a flaw.
///
/// A secret stays with the addresses that it was given for. Otherwise whoever may not read it could have it sent to them.
pub(crate) fn restore_secrets(table: &mut Json, mut old: Json, field: &str, flaws: &mut Flaws) {
    let (texts, old) = (texts(table), texts(&mut old));
    let origins = |texts: &[Text<'_>]| -> std::collections::BTreeMap<_, _> {
        texts.iter().filter_map(|text| Some((text.path.clone(), text.origin()?))).collect()
    };
    let has_moved = origins(&texts) != origins(&old);
    for text in texts.into_iter().filter(|text| text.value.contains(HIDDEN) && !text.is_harmless()) {
        let field = format!("{field}.{}", text.path);
        match old.iter().find(|old| old.path == text.path && old.hidden().as_ref() == Some(&*text.value)) {
            None => flaws
                .add(field, format!("has `{HIDDEN}`, but there is no stored secret to keep. Give the value itself")),
            Some(_) if has_moved => flaws.add(field, "must be given again, since the address has changed"),
            Some(old) => text.value.clone_from(old.value),
        }
    }
}
