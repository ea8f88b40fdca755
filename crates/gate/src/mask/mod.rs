//! Keeps a destination's secrets out of what it answers, since receivers echo requests in their errors.

mod relayed;
mod secrets;
mod settings;

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use visto_core::{
    Json,
    delivery::{Answer, MAX_RESPONSE_BYTES},
    json::Object,
};

pub(crate) use self::settings::{hide_secrets, restore_secrets};
pub use self::{
    secrets::{is_secret, names_a_secret, secrets_in},
    settings::{hidden_values, replace_secrets},
};

/// Masking anything shorter would garble ordinary answers.
const SHORTEST: usize = 6;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

#[derive(Default, Clone)]
pub struct Mask(Vec<String>);

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        // The part after a scheme such as `Bearer` may come back alone.
        let parts = secrets.into_iter().flat_map(|secret| {
            let words: Vec<_> = secret.split_whitespace().collect();
            let last = words.last().copied().filter(|last| words.len() == 2 || !secrets::is_plain(last));
            [secret.trim(), last.unwrap_or("")].into_iter().chain(secrets::tokens_in(secret))
        });
        let mut spellings: Vec<_> = parts.filter(|secret| secret.len() >= SHORTEST).flat_map(spellings).collect();
        spellings.sort_by(|a, b| b.len().cmp(&a.len()).then(a.cmp(b)));
        spellings.dedup();
        Self(spellings)
    }

    /// Masks first and cuts afterwards, so that no secret survives by straddling the cut.
    pub fn apply(&self, answer: Answer) -> Answer {
        let clean = |text: String| {
            let mut text = self.text(text);
            text.truncate(text.floor_char_boundary(MAX_RESPONSE_BYTES));
            text
        };
        Answer { response: answer.response.map(clean), error: answer.error.map(clean), ..answer }
    }

    pub fn text(&self, text: String) -> String {
        self.0.iter().fold(text, hide)
    }

    /// For a word that a program reads, such as a key. A password like `postgres` is there by chance, and stays.
    pub fn word(&self, text: String) -> String {
        let found: Vec<_> =
            self.0.iter().filter(|secret| text.contains(*secret) && !secrets::is_plain(secret)).collect();
        found.into_iter().fold(text, hide)
    }

    /// Masks value by value, so that no escape hides a secret and the result is still JSON.
    pub fn json(&self, value: Json) -> Json {
        match value {
            Json::String(text) => Json::String(self.text(text)),
            Json::Number(number) if self.0.iter().any(|secret| number.digits().contains(secret)) => {
                Json::String(self.text(number.digits().into()))
            }
            Json::Array(items) => Json::Array(items.into_iter().map(|item| self.json(item)).collect()),
            Json::Object(object) => {
                let masked = object.into_iter().map(|(key, value)| match value {
                    Json::String(kind) if key == "type" => (key, Json::String(self.word(kind))),
                    _ => (self.word(key), self.json(value)),
                });
                masked.collect::<Object>().into()
            }
            other => other,
        }
    }
}

fn hide(text: String, secret: &String) -> String {
    text.replace(secret, &"*".repeat(secret.len()))
}

fn spellings(secret: &str) -> [String; 6] {
    let in_json = serde_json::Value::from(secret).to_string();
    let in_json = &in_json[1..in_json.len() - 1];
    let in_form = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_url = utf8_percent_encode(secret, RESERVED).to_string();
    [secret.into(), in_json.into(), in_json.replace('/', "\\/"), in_form, in_url, STANDARD.encode(secret)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_within_a_secret_is_masked_alone_and_a_setting_beside_it_is_not() {
        let mask = Mask::new(&["session=abcDEF123456; region=eu-west-1".into(), "T0/B0/xyzXYZ123".into()]);
        assert_eq!(mask.text("abcDEF123456 xyzXYZ123 eu-west-1".into()), "************ ********* eu-west-1");
    }
}
