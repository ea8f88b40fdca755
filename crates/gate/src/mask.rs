//! Keeps a destination's secrets out of what it answers, since receivers echo requests in their errors.

use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use url::Url;
use visto_core::{
    Json,
    delivery::{Answer, MAX_RESPONSE_BYTES},
    json::Object,
};

/// Masking anything shorter would garble ordinary answers.
const SHORTEST: usize = 6;
/// A base path this long may be a token, as in a chat service's webhook URL.
const SHORTEST_SECRET_SEGMENT: usize = 16;

#[derive(Default, Clone)]
pub struct Mask(Vec<String>);

impl Mask {
    pub fn new<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        // The part after a scheme such as `Bearer` may come back alone.
        let parts =
            secrets.into_iter().flat_map(|secret| [secret.trim(), secret.split_whitespace().last().unwrap_or("")]);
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
        self.0.iter().fold(text, |text, secret| text.replace(secret, &"*".repeat(secret.len())))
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
                object.into_iter().map(|(key, value)| (self.text(key), self.json(value))).collect::<Object>().into()
            }
            other => other,
        }
    }
}

fn spellings(secret: &str) -> [String; 5] {
    let in_json = serde_json::Value::from(secret).to_string();
    let in_json = &in_json[1..in_json.len() - 1];
    let in_form = form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    [secret.into(), in_json.into(), in_json.replace('/', "\\/"), in_form, STANDARD.encode(secret)]
}

/// The parts of a URL that may be secrets, as they are written and as they are sent.
pub fn secrets_in(url: &Url) -> Vec<String> {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (user, password) = (decode(url.username()), url.password().map(decode));
    let mut secrets: Vec<_> =
        url.query_pairs().filter(|(name, _)| name != "tls").map(|(_, value)| value.into_owned()).collect();
    secrets.extend(url.path().split('/').filter(|segment| segment.len() >= SHORTEST_SECRET_SEGMENT).map(String::from));
    if !user.is_empty() {
        // With no password, the user name is the key.
        let secret = password.clone().unwrap_or(user.clone());
        let password = password.unwrap_or_default();
        secrets.extend([
            secret,
            STANDARD.encode(format!("{user}:{password}")),
            STANDARD.encode(format!("\0{user}\0{password}")),
        ]);
    }
    secrets
}
