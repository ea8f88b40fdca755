//! Calls that an agent makes through the proxy. Their bytes are sealed as they came, and are read only to be shown.
//!
//! The receiver has a parser of its own. So what could be read in two ways is refused here, or left to a person.

mod body;
mod doubt;
mod form;
mod media_type;
mod multipart;
mod route;
mod target;

use indexmap::IndexMap;

pub use self::{
    body::{ProxiedCall, Upload, bulk_of, has_fields_in_query},
    route::Route,
};
pub(crate) use self::{
    body::{Reading, read_body},
    doubt::doubt_about,
    form::{guess_types, query_of},
    target::{normal_target, split_target},
};
use crate::{Code, Period, Refusal, json::excerpt, revision::HttpMessage};

const MAX_HEADER_BYTES: usize = 4000;
/// Some servers take one of these for the call's real method.
const METHOD_PARAMETERS: [&str; 5] =
    ["_method", "_httpmethod", "$httpmethod", "x-http-method-override", "x-method-override"];
/// Without one of these, a call would act on another account, or without its condition.
const BINDING_HEADERS: [&str; 5] =
    ["Stripe-Account", "Stripe-Context", "If-Match", "If-Unmodified-Since", "If-None-Match"];

/// Which calls are an action's.
#[derive(Debug)]
pub enum Entrance {
    Route(Route),
    /// All that go to its destination and match no route.
    Rest(Settings),
}

/// What holds for all calls to one destination.
#[derive(Debug)]
pub struct Settings {
    pub pass_through: Vec<Route>,
    pub forward_headers: Vec<String>,
    /// Where the destination's own SDK puts a call's key.
    pub key_header: String,
    pub hold: Period,
}

/// A call's head, as the caller wrote it but for their credential.
#[derive(Debug, Default)]
pub struct Head {
    pub method: String,
    /// The path below the destination's, and the query.
    pub target: String,
    pub headers: Vec<(String, String)>,
}

impl Head {
    pub fn header(&self, name: &str) -> Result<Option<String>, Refusal> {
        let given = self.headers.iter().filter(|(given, _)| given.eq_ignore_ascii_case(name));
        let value = given.map(|(_, value)| value.as_str()).collect::<Vec<_>>().join(", ");
        if value.len() > MAX_HEADER_BYTES || !value.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(malformed(format!("The header {name} must be at most 4,000 printable ASCII characters.")));
        }
        Ok(Some(value).filter(|value| !value.is_empty()))
    }

    /// The message that goes out, as yet without a body.
    pub fn message(&self, forward_headers: &[String]) -> Result<HttpMessage, Refusal> {
        let method = self.method.to_ascii_uppercase();
        if method == "CONNECT" {
            return Err(Refusal::new(
                Code::MethodNotAllowed,
                "The proxy does not support CONNECT. Use it as the client's base URL.",
            ));
        }
        if self.header("Content-Encoding")?.is_some_and(|encoding| !encoding.eq_ignore_ascii_case("identity")) {
            return Err(malformed("A compressed body cannot be shown to a person. Turn the client's compression off."));
        }
        self.check_keeps_meaning(&method, forward_headers)?;
        let mut headers = IndexMap::new();
        for name in forward_headers {
            headers.extend(self.header(name)?.map(|value| (name.clone(), value)));
        }
        let (path, content_type) = (normal_target(&self.target)?, self.header("Content-Type")?.unwrap_or_default());
        refuse_override(form::find_name(split_target(&path).1.as_bytes(), is_override))?;
        Ok(HttpMessage { method, path, content_type, headers, is_verbatim: true, ..HttpMessage::default() })
    }

    /// Refuses a call that would do something else once its unlisted headers are dropped.
    fn check_keeps_meaning(&self, method: &str, forward_headers: &[String]) -> Result<(), Refusal> {
        for name in BINDING_HEADERS {
            let is_forwarded = forward_headers.iter().any(|listed| listed.eq_ignore_ascii_case(name));
            let is_for_cache = name == "If-None-Match" && matches!(method, "GET" | "HEAD");
            if !is_forwarded && !is_for_cache && self.header(name)?.is_some() {
                return Err(malformed(format!(
                    "The header {name} is not forwarded, and without it the call would mean something else. \
                     Tell the user that it must be in the destination's `forward_headers`."
                )));
            }
        }
        Ok(())
    }
}

impl Settings {
    /// The entry of `pass_through` that lists this call.
    pub fn passing(&self, message: &HttpMessage) -> Option<&Route> {
        self.pass_through.iter().find(|route| route.surely_matches(message))
    }
}

/// Refuses a body with a field that could change the method.
pub fn check_keeps_method(message: &HttpMessage, body: &[u8]) -> Result<(), Refusal> {
    refuse_override(body::find_name(message, body, is_override)?)
}

fn is_override(name: &str) -> bool {
    // PHP reads a dot or a space in a name as an underscore.
    let name = name.split(['[', '\0']).next().unwrap_or("").trim_start().replace(['.', ' '], "_");
    METHOD_PARAMETERS.iter().any(|known| known.eq_ignore_ascii_case(&name))
}

fn refuse_override(found: Option<String>) -> Result<(), Refusal> {
    match found {
        Some(name) => Err(malformed(format!("{} could change the method. Use the method itself.", excerpt(&name)))),
        None => Ok(()),
    }
}

fn malformed(detail: impl Into<String>) -> Refusal {
    Refusal::new(Code::Malformed, detail)
}
