//! The common ways in which a JSON body says no.
//!
//! An answer may also describe a thing that has a `status` or an `error` of its own. So it is a plain no only where
//! nothing in it shows that something was made or done.

use visto_core::Json;

// Keys and words, in lower case and without separators.
const FLAGS: &[&str] = &["ok", "success", "issuccess", "succeeded", "successful"];
const ERRORS: &[&str] = &[
    "error",
    "errors",
    "err",
    "errormessage",
    "errormessages",
    "errormsg",
    "errorcode",
    "errcode",
    "usererrors",
    "fault",
    "iserror",
    "haserror",
    "haserrors",
];
const STATUSES: &[&str] = &["status", "statuscode", "result", "code"];
const FAILURE_COUNTS: &[&str] = &[
    "failed",
    "failure",
    "failures",
    "rejected",
    "failedcount",
    "failurecount",
    "errorcount",
    "numerrors",
    "failedrecordcount",
    "failedentrycount",
    "unprocesseditems",
    "partialfailureerror",
];
const SUCCESS_COUNTS: &[&str] =
    &["created", "updated", "deleted", "inserted", "processed", "accepted", "sent", "successcount"];
const IDS: &[&str] = &["id", "uuid", "sid"];
const WRAPPERS: &[&str] = &["data", "result", "response"];
const BATCHES: &[&str] = &["results", "responses", "items", "records", "entries", "messages"];
/// What stands beside an error and shows nothing to have been done.
const ENVELOPE: &[&str] = &[
    "message",
    "messages",
    "msg",
    "errmsg",
    "reason",
    "detail",
    "details",
    "description",
    "errordescription",
    "errortype",
    "title",
    "type",
    "typename",
    "hint",
    "warning",
    "warnings",
    "meta",
    "extensions",
    "jsonrpc",
    "requestid",
    "traceid",
    "correlationid",
    "clientmutationid",
    "timestamp",
    "time",
    "path",
    "version",
    "documentationurl",
    "retryafter",
];
const GOOD: &[&str] = &["ok", "success", "succeeded", "true", "created"];
const NOTHING: &[&str] = &["", "0", "false", "null", "none", "noerror", "ok", "success"];
const BAD: &[&str] = &["error", "err", "false", "nok", "notok", "ko"];
const BAD_OR_A_STATE: &[&str] = &["fail", "failed", "failure"];
const USUALLY_A_STATE: &[&str] = &["rejected", "denied", "declined", "refused", "invalid", "unauthorized", "forbidden"];
const PARTIAL: &[&str] = &["partial", "partialsuccess", "partialfailure", "partiallyfailed", "completedwitherrors"];
/// These stand for a 5xx: the work may have stopped halfway. The number is JSON-RPC's.
const BREAKDOWNS: &[&str] =
    &["internalerror", "internalservererror", "fatalerror", "timeout", "requesttimeout", "32603"];

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Silent,
    Yes,
    No,
    /// In part, or there is no telling.
    Mixed,
}

/// `sent` gives the message's own fields, which many receivers repeat.
pub fn of_answer(answer: &Json, was_created: bool, sent: impl FnOnce() -> Json) -> Sign {
    let sign = of(answer, was_created);
    if matches!(sign, Sign::Silent | Sign::Yes) {
        return sign;
    }
    let (mut own_words, sent) = (answer.clone(), sent());
    if let Some(object) = own_words.as_object_mut() {
        object.retain(|key, value| sent.get(key).is_none_or(|sent| sent.to_text() != value.to_text()));
    }
    match of(&own_words, was_created) {
        Sign::Silent | Sign::Yes if was_created || Fields::of(answer).has_id() => Sign::Silent,
        Sign::Silent | Sign::Yes => Sign::Mixed,
        _ if was_created => Sign::Mixed,
        _ => sign,
    }
}

fn of(value: &Json, was_created: bool) -> Sign {
    match value {
        Json::Array(items) => of_batch(items),
        Json::Object(_) => Fields::of(value).sign(was_created),
        _ => Sign::Silent,
    }
}

fn of_batch(items: &[Json]) -> Sign {
    // The id of an item is often only its place in the batch, so it does not excuse an error status.
    let of_item = |item| match of(item, false) {
        Sign::Silent if Fields::of(item).under(&["status"]).filter_map(http_status).any(|code| code >= 400) => {
            Sign::Mixed
        }
        sign => sign,
    };
    together(items.iter().map(of_item))
}

/// A part that says nothing is taken to have been done.
fn together(signs: impl Iterator<Item = Sign>) -> Sign {
    let both = |one, other| match (one, other) {
        _ if one == other => one,
        (Sign::Silent | Sign::Yes, Sign::Silent | Sign::Yes) => Sign::Silent,
        _ => Sign::Mixed,
    };
    signs.reduce(both).unwrap_or(Sign::Silent)
}

struct Fields<'a>(Vec<(String, &'a Json)>);

impl<'a> Fields<'a> {
    fn of(value: &'a Json) -> Self {
        Self(value.as_object().into_iter().flatten().map(|(key, value)| (word(key), value)).collect())
    }

    fn under(&self, keys: &[&str]) -> impl Iterator<Item = &'a Json> {
        self.0.iter().filter(|(key, _)| keys.contains(&key.as_str())).map(|(_, value)| *value)
    }

    fn has(&self, key: &str) -> bool {
        self.0.iter().any(|(own, _)| own == key)
    }

    fn is_rpc(&self) -> bool {
        self.has("jsonrpc") || (self.has("error") && self.under(&["result"]).any(Json::is_blank))
    }

    /// It names a thing, which therefore exists.
    fn has_id(&self) -> bool {
        !self.is_rpc() && self.under(IDS).any(|id| !is_empty(id))
    }

    /// It holds something that may be the fruit of the work.
    fn has_payload(&self) -> bool {
        self.0.iter().any(|(key, value)| {
            let is_among = |keys: &[&str]| keys.contains(&key.as_str());
            let is_status = is_among(STATUSES) && (key != "result" || says(value, BAD) || says(value, BAD_OR_A_STATE));
            !(is_status || [FLAGS, ERRORS, IDS, ENVELOPE].into_iter().any(is_among) || is_empty(value))
        })
    }

    fn sign(&self, was_created: bool) -> Sign {
        let (has_id, own) = (self.has_id(), self.own_sign(was_created));
        let is_counted = |count: &Json| !matches!(count, Json::Bool(_) | Json::String(_)) && !is_empty(count);
        if self.under(FAILURE_COUNTS).any(is_counted) || self.under(STATUSES).any(|status| says(status, PARTIAL)) {
            return Sign::Mixed;
        }
        let lists = || self.under(BATCHES).chain(self.under(WRAPPERS)).filter(|list| matches!(list, Json::Array(_)));
        let parts = together(lists().filter(|list| !is_empty(list)).map(|list| of(list, false)));
        let wrapped = || self.under(WRAPPERS).filter(|inner| inner.as_object().is_some());
        match (own, parts) {
            (Sign::No, Sign::Yes | Sign::Mixed) | (_, Sign::Mixed) | (Sign::Mixed, _) => Sign::Mixed,
            (Sign::No, _) => {
                let shows_work = has_id
                    || self.under(SUCCESS_COUNTS).any(is_counted)
                    || wrapped().any(|inner| Fields::of(inner).has_id());
                if shows_work || self.under(ERRORS).any(broke_halfway) { Sign::Mixed } else { Sign::No }
            }
            (Sign::Silent, Sign::No) if !has_id && self.under(&["results", "responses"]).next().is_some() => Sign::No,
            (_, Sign::No) => Sign::Mixed,
            (Sign::Yes, _) => Sign::Yes,
            (Sign::Silent, _) => match together(wrapped().map(|inner| of_wrapped(inner, was_created))) {
                Sign::Silent if self.is_rpc() && self.has("result") => Sign::Yes,
                Sign::Silent => parts,
                Sign::No if has_id => Sign::Mixed,
                sign => sign,
            },
        }
    }

    /// What its flags, errors and status say.
    fn own_sign(&self, was_created: bool) -> Sign {
        let says_no = self.under(FLAGS).any(|flag| says(flag, &["false", "0"]));
        let says_yes = self.under(FLAGS).any(|flag| !is_empty(flag));
        let has_error = self.under(ERRORS).any(is_error);
        let status = self.status_sign(was_created);
        match (says_yes, says_no, status) {
            (true, true, _) => Sign::Mixed,
            (true, false, _) | (false, false, Sign::Yes) if has_error => Sign::Mixed,
            // Beside a flag, a status is that of the thing.
            (true, false, _) => Sign::Yes,
            (false, true, _) | (_, _, Sign::No) => Sign::No,
            _ if has_error && self.has_payload() => Sign::Mixed,
            _ if has_error => Sign::No,
            _ => status,
        }
    }

    fn status_sign(&self, was_created: bool) -> Sign {
        let (has_id, is_bare) = (self.has_id(), !self.has_payload());
        let of_status = |key: &str, status: &Json| match http_status(status) {
            Some(200..=299) if key != "code" || is_bare => Sign::Yes,
            Some(400..=499) if is_bare && !has_id => Sign::No,
            Some(400..) if !has_id && (key != "code" || is_bare) => Sign::Mixed,
            _ if says(status, GOOD) => Sign::Yes,
            // A boolean there is often the thing's own: switched off, or not found.
            _ if *status == Json::Bool(false) && has_id => Sign::Silent,
            _ if *status == Json::Bool(false) && (key == "result" || !is_bare) => Sign::Mixed,
            _ if was_created && (has_id || !is_bare) => Sign::Silent,
            _ if says(status, BAD) || (says(status, BAD_OR_A_STATE) && is_bare) => Sign::No,
            _ if says(status, BAD_OR_A_STATE) || (says(status, USUALLY_A_STATE) && !has_id) => Sign::Mixed,
            _ => Sign::Silent,
        };
        let statuses = self.0.iter().filter(|(key, _)| STATUSES.contains(&key.as_str()));
        let signs: Vec<_> = statuses.map(|(key, status)| of_status(key, status)).collect();
        // `{"code": 200, "status": "error"}` repeats the HTTP status, and means the error.
        [Sign::No, Sign::Mixed, Sign::Yes].into_iter().find(|sign| signs.contains(sign)).unwrap_or(Sign::Silent)
    }
}

/// What lies under `data`: a thing, or the result of each of a GraphQL call's mutations.
fn of_wrapped(inner: &Json, was_created: bool) -> Sign {
    let of_mutation = |result: &Json| {
        let fields = Fields::of(result);
        let lists_errors = fields.0.iter().any(|(key, value)| key.ends_with("errors") && is_error(value));
        let has_payload = fields
            .0
            .iter()
            .any(|(key, value)| !key.ends_with("errors") && !ENVELOPE.contains(&key.as_str()) && !is_empty(value));
        match (lists_errors, has_payload) {
            (true, false) => Sign::No,
            (true, true) => Sign::Mixed,
            _ if fields.under(FLAGS).any(|flag| *flag == Json::Bool(false)) => Sign::Mixed,
            _ => Sign::Silent,
        }
    };
    match of(inner, was_created) {
        Sign::Silent => together(inner.as_object().into_iter().flat_map(|all| all.values()).map(of_mutation)),
        Sign::No => Sign::Mixed,
        sign => sign,
    }
}

fn is_error(value: &Json) -> bool {
    // Some always send the object, with `"code": "ok"` for none.
    !is_empty(value) && !value.get("code").is_some_and(|code| says(code, &["ok", "success"]))
}

/// A GraphQL error below a mutation's own field arose while its result was being read, so the mutation had run.
fn broke_halfway(errors: &Json) -> bool {
    errors.items().iter().any(|error| {
        let codes = [Some(error), error.get("code"), error.get("extensions").and_then(|more| more.get("code"))];
        codes.into_iter().flatten().any(|code| says(code, BREAKDOWNS) || http_status(code) >= Some(500))
            || error.get("path").is_some_and(|path| path.items().len() > 1)
    })
}

fn is_empty(value: &Json) -> bool {
    match value {
        Json::Array(items) => items.iter().all(is_empty),
        Json::Object(object) => object.values().all(is_empty),
        _ => says(value, NOTHING),
    }
}

fn says(value: &Json, words: &[&str]) -> bool {
    match value {
        Json::Array(_) | Json::Object(_) => false,
        Json::String(text) if text.len() > 32 => false,
        _ => words.contains(&word(&value.to_text()).as_str()),
    }
}

fn http_status(value: &Json) -> Option<u16> {
    let digits = if let Json::Number(number) = value { number.digits() } else { value.as_str()? };
    digits.parse().ok().filter(|code| (200..600).contains(code))
}

fn word(text: &str) -> String {
    text.chars().filter(|c| !"_- ".contains(*c)).flat_map(char::to_lowercase).collect()
}
