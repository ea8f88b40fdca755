//! Keeps the secrets that were just typed out of the page that refuses their form.

use visto_client::HIDDEN;
use visto_core::{Json, json::object};
use visto_gate::{hidden_values, replace_secrets};

use super::parts::Group;
use crate::inbox::{form::Form, visitor::Visitor};

/// Each new secret gives way to stars that stand for no stored one, so sending the form again cannot keep the old unseen.
pub fn without_secrets(form: Form, v: &Visitor) -> Form {
    if matches!(form.parsed("group"), Ok(Group::Vars | Group::Actions)) {
        return form;
    }
    let again = format!("{HIDDEN} {}", v.t("type-secret-again"));
    form.rewritten(|field, typed| match field.strip_prefix("key.") {
        _ if typed.trim().is_empty() => None,
        Some(key) => {
            let is_secret = !hidden_values(&object([(key, typed.trim().into())])).is_empty();
            let is_number = key == "concurrency" && typed.trim().parse::<u16>().is_ok();
            (is_secret && !is_number && !typed.contains(HIDDEN)).then(|| again.clone())
        }
        // There is no telling where the secrets are in what is no JSON object.
        None if field == "json" => Some(match Json::parse(typed.as_bytes()) {
            Ok(mut table @ Json::Object(_)) => {
                replace_secrets(&mut table, &again);
                serde_json::to_string_pretty(&table).unwrap_or_default()
            }
            _ => again.clone(),
        }),
        None => None,
    })
}
