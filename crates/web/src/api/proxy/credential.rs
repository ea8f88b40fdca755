//! Finds the agent's key wherever an SDK has put it, and keeps it out of what goes on.

use axum::http::{HeaderMap, Method, Uri, header};
use base64::{Engine, engine::general_purpose::STANDARD};
use percent_encoding::percent_decode_str;
use visto_core::{
    Code, Refusal,
    authority::{Agent, Caller},
    proxy::Head,
};
use visto_gate::{CredentialKind, capacity};

use crate::{api::call::Bearer, app::App};

const KEY_START: &str = "visto_agent_";
const KEY_DIGITS: usize = 64;

pub(super) struct KeyHolder {
    pub agent: Agent,
    key: String,
}

impl Bearer for KeyHolder {
    async fn of(app: &App, uri: &Uri, headers: &HeaderMap) -> Result<Self, Refusal> {
        let refuse = |detail| Refusal::new(Code::Unauthenticated, detail);
        let texts = headers.get_all(header::AUTHORIZATION).into_iter().chain(headers.values());
        let key = texts.filter_map(|value| value.to_str().ok()).chain(uri.query()).find_map(key_in);
        let key = key.ok_or_else(|| refuse("Give the client a Visto agent's key in place of the API's own key."))?;
        match app.gate.identify(&key, &[CredentialKind::Agent]).await?.inspect(capacity::identify) {
            Some(Caller::Agent(agent)) => Ok(Self { agent, key }),
            _ => Err(refuse("This agent's key is not valid. It may have been replaced, or its agent removed.")),
        }
    }

    fn is_foreign(&self) -> bool {
        false
    }
}

/// After any scheme, such as `Bearer`, `token` or `Token token=`, or in either half of `Basic`.
fn key_in(text: &str) -> Option<String> {
    let basic = text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
    let decoded = basic.and_then(|(_, encoded)| String::from_utf8(STANDARD.decode(encoded.trim()).ok()?).ok());
    let text = decoded.as_deref().unwrap_or(text);
    let key: String =
        text[text.find(KEY_START)?..].chars().take_while(|c| c.is_ascii_alphanumeric() || *c == '_').collect();
    (key.len() >= KEY_START.len() + KEY_DIGITS).then_some(key)
}

impl KeyHolder {
    /// Leaves out the headers and the parameters that hold a key. Anywhere else it cannot be cut out, so that is refused.
    pub fn head_without_key(
        &self,
        method: &Method,
        path: &str,
        query: Option<&str>,
        headers: &HeaderMap,
        body: &[u8],
    ) -> Result<Head, Refusal> {
        let kept = query.into_iter().flat_map(|query| query.split('&')).filter(|pair| key_in(pair).is_none());
        let target = format!("{path}?{}", kept.collect::<Vec<_>>().join("&"));
        let digits = self.key.strip_prefix(KEY_START).unwrap_or(&self.key);
        if percent_decode_str(&target).decode_utf8_lossy().contains(digits)
            || memchr::memmem::find(body, digits.as_bytes()).is_some()
        {
            let detail =
                "The agent's key is in the path or the body, where the receiver would get it. Send it in a header.";
            return Err(Refusal::new(Code::Malformed, detail));
        }
        let headers = headers
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        Ok(Head {
            method: method.to_string(),
            target,
            headers: headers.filter(|(_, value)| key_in(value).is_none()).collect(),
        })
    }
}
