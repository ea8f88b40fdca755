//! Whether an HTTP answer means that the receiver did what was asked.
//!
//! `failed` invites a second send and `sent` ends the matter, so an answer that is not plainly either is left to a person.

mod signs;

use std::sync::Arc;

use reqwest::{Response, StatusCode, header::CONTENT_TYPE};
use visto_core::{
    Json,
    action::Condition,
    delivery::{MAX_RESPONSE_BYTES, RetryAdvice, SendResult},
    json::Object,
    revision::{FieldType, HttpMessage},
    weight,
};
use visto_gate::capacity;

use self::signs::Sign;
use crate::http::retry_after;

const MAX_JUDGED_BYTES: usize = 4 << 20;
/// Beyond what is kept, so that a secret across the cut is still recognised.
const MAX_SHOWN_BYTES: usize = MAX_RESPONSE_BYTES + 16 * 1024;

/// The result, and why, where the status alone does not tell.
type Finding = (SendResult, Option<String>);

#[derive(Clone, Default)]
pub struct Acceptance(Option<Arc<Condition>>);

impl Acceptance {
    /// The operator's `accepted_when`, in place of the default.
    pub fn when(source: &str) -> Result<Self, String> {
        let condition = Condition::compile(source, &[("status", FieldType::Integer), ("body", FieldType::Json)])?;
        if !condition.reads("status") && !condition.reads("body") {
            return Err("must read `status` or `body`, as in `status == 200 and body.ok`".into());
        }
        Ok(Self(Some(condition.into())))
    }

    /// Gives the result, the error if it is no success, the start of the body, and for a proxied call all of that.
    pub(crate) async fn judge(
        &self,
        response: Response,
        sent: &HttpMessage,
    ) -> (SendResult, Option<String>, String, Option<Vec<u8>>) {
        let status = response.status();
        let usual = match status {
            // It is what a conditional call asks for.
            StatusCode::NOT_MODIFIED if sent.is_verbatim => SendResult::Accepted,
            _ => SendResult::of_http_answer(status.as_u16(), advice(&response)),
        };
        // `not body.error` is true of a proxy's error page too, so only a condition on `status` reaches past 2xx.
        let condition = self.0.as_ref().filter(|condition| status.is_success() || condition.reads("status"));
        let needs_whole = |body: &Body| match condition {
            _ if sent.is_verbatim => true,
            Some(condition) => condition.reads("body"),
            None => status.is_success() && body.may_be_json(),
        };
        let body = Body::read(response, needs_whole).await;
        let (result, why) = match condition {
            Some(condition) => by_condition(condition, status, usual, &body),
            None if status.is_success() => by_default(status, &body, sent),
            None => (usual, None),
        };
        let why = why.map_or(String::new(), |why| format!(", but {why}"));
        let who = if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED { "proxy" } else { "destination" };
        let error = (result != SendResult::Accepted).then(|| format!("The {who} answered {status}{why}."));
        let start = String::from_utf8_lossy(&body.bytes[..body.bytes.len().min(MAX_SHOWN_BYTES)]).into();
        (result, error, start, (sent.is_verbatim && body.shortfall().is_none()).then_some(body.bytes))
    }
}

fn advice(response: &Response) -> RetryAdvice {
    let should_retry = response.headers().get("stripe-should-retry").and_then(|value| value.to_str().ok());
    RetryAdvice {
        should_retry: should_retry.and_then(|value| value.trim().to_lowercase().parse().ok()),
        names_a_time: retry_after(response).is_some(),
    }
}

fn by_condition(condition: &Condition, status: StatusCode, usual: SendResult, body: &Body) -> Finding {
    let undecided = |(result, why): Finding| match usual {
        SendResult::Accepted => (result, why),
        // With no success to doubt, these are as safe to repeat as they always are.
        SendResult::NotDone | SendResult::InDoubt | SendResult::Unclear => (usual, None),
        _ => (result, why),
    };
    let mut values = Object::from([("status".into(), u32::from(status.as_u16()).into())]);
    if condition.reads("body") {
        if let Some(finding) = body.shortfall() {
            return undecided(finding);
        }
        values.insert("body".into(), body.json().unwrap_or_else(|| body.text().trim().into()));
    }
    let lacks_members =
        condition.looks_into("body") && !matches!(values.get("body"), Some(Json::Object(_) | Json::Array(_)));
    match condition.holds(&values) {
        Ok(true) => (SendResult::Accepted, None),
        Ok(false) if !status.is_success() => (usual, None),
        Ok(false) if lacks_members => unclear("not with the JSON that `accepted_when` reads"),
        Ok(false) => (SendResult::Refused, Some("`accepted_when` does not hold".into())),
        Err(problem) => undecided(unclear(&format!("`accepted_when` cannot be evaluated: {problem}"))),
    }
}

fn by_default(status: StatusCode, body: &Body, sent: &HttpMessage) -> Finding {
    let sign = match (body.may_be_json(), body.shortfall()) {
        // It may be a refusal, or the value that the call returns.
        (false, _) if body.start().trim_ascii_end() == b"false" => return unclear("with only the word `false`"),
        (false, _) => Sign::Silent,
        (true, Some(finding)) => return finding,
        (true, None) => match body.json() {
            Some(answer) => signs::of_answer(&answer, status == StatusCode::CREATED, || fields_of(sent)),
            None if body.opens_a_key() => return unclear("with JSON that cannot be read"),
            None => Sign::Silent,
        },
    };
    match sign {
        Sign::No => (SendResult::Refused, Some("its answer says that it did not do it".into())),
        Sign::Mixed => unclear("its answer reports an error, so all, part or none of it may have been done"),
        Sign::Silent if status == StatusCode::MULTI_STATUS => {
            unclear("its answer does not say that every part was done")
        }
        Sign::Silent | Sign::Yes => (SendResult::Accepted, None),
    }
}

fn unclear(why: &str) -> Finding {
    (SendResult::Unclear, Some(why.into()))
}

fn fields_of(message: &HttpMessage) -> Json {
    Json::parse(message.body.as_bytes()).unwrap_or_else(|_| {
        let pairs = form_urlencoded::parse(message.body.as_bytes());
        pairs.map(|(name, value)| (name.into_owned(), Json::String(value.into_owned()))).collect::<Object>().into()
    })
}

struct Body {
    bytes: Vec<u8>,
    broke_off: bool,
    /// Its `Content-Type` names JSON, or it has none.
    may_be_typed_json: bool,
}

impl Body {
    async fn read(mut response: Response, needs_whole: impl Fn(&Self) -> bool) -> Self {
        let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let may_be_typed_json = media_type.is_none_or(|media_type| media_type.to_lowercase().contains("json"));
        let mut body = Self { bytes: Vec::new(), broke_off: false, may_be_typed_json };
        while body.bytes.len() <= if needs_whole(&body) { MAX_JUDGED_BYTES } else { MAX_SHOWN_BYTES } {
            let chunk = response.chunk().await;
            body.broke_off = chunk.is_err();
            let Ok(Some(chunk)) = chunk else { break };
            // A send that has begun may wait for room, but is never refused it.
            let _ = capacity::keep_arriving(body.bytes.len(), body.bytes.len() + chunk.len()).await;
            body.bytes.extend_from_slice(&chunk);
        }
        if body.may_be_json() {
            let _ = capacity::keep(weight::of_structure(&body.bytes)).await;
        }
        body
    }

    fn start(&self) -> &[u8] {
        self.bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.bytes).trim_ascii_start()
    }

    /// Receivers often mislabel JSON, so the first byte counts for more than the type.
    fn may_be_json(&self) -> bool {
        self.start().first().map_or(self.may_be_typed_json, |first| b"{[".contains(first))
    }

    /// Tells broken JSON from a text such as `[OK] queued`.
    fn opens_a_key(&self) -> bool {
        let first = self.start().iter().find(|byte| !b"{[ \t\r\n".contains(byte));
        first.map_or(!self.start().is_empty(), |byte| *byte == b'"')
    }

    /// Why there is no judging it. A receiver that deduplicates may repeat whole what broke off.
    fn shortfall(&self) -> Option<Finding> {
        if self.broke_off {
            return Some((SendResult::InDoubt, Some("the rest of its answer never came".into())));
        }
        let too_long = || unclear(&format!("with over {} MiB, which is too long to judge", MAX_JUDGED_BYTES >> 20));
        (self.bytes.len() > MAX_JUDGED_BYTES).then(too_long)
    }

    fn text(&self) -> std::borrow::Cow<'_, str> {
        String::from_utf8_lossy(self.start())
    }

    /// One value, or one on each line as a list.
    fn json(&self) -> Option<Json> {
        let text = self.text();
        Json::parse(text.as_bytes()).ok().or_else(|| {
            let lines = text.lines().filter(|line| !line.trim().is_empty()).map(|line| Json::parse(line.as_bytes()));
            lines.collect::<Result<Vec<_>, _>>().ok().filter(|lines| !lines.is_empty()).map(Json::Array)
        })
    }
}
