//! What all pages share: rendering, notices, and how an agent's text is put on a page.

use std::fmt;

use askama::{
    Template,
    filters::{Html as HtmlEscaper, HtmlSafe, escape},
};
use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use visto_core::{
    Code, Refusal, Timestamp,
    literal::{Piece, mark, pieces},
    request::State,
};

use super::sign_in::Reviewer;
use crate::api::status_of;

pub type Shown = Result<Response, Notice>;

pub fn render(page: &impl Template) -> Response {
    page.render().map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), |html| Html(html).into_response())
}

/// A refusal as a page. It has no buttons, so nothing can be decided from it.
pub struct Notice {
    pub refusal: Refusal,
    pub back: Option<String>,
}

impl From<Refusal> for Notice {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, back: None }
    }
}

impl IntoResponse for Notice {
    fn into_response(self) -> Response {
        #[derive(Template)]
        #[template(path = "notice.html")]
        struct Page<'a> {
            reviewer: Option<&'a Reviewer>,
            heading: &'a str,
            detail: &'a str,
            back: Option<&'a str>,
        }

        let Refusal { code, detail, retry_after, .. } = &self.refusal;
        let (heading, detail) = match code {
            Code::Unauthenticated => ("Sign in", detail.as_str()),
            Code::NotFound => ("Not found", detail.as_str()),
            Code::Expired => {
                ("Too late: this request has expired", "Your decision was not taken, and nothing was sent.")
            }
            Code::StaleDigest => (
                "This request has changed",
                "You were looking at an earlier revision, so nothing was done. Read the new one.",
            ),
            _ => ("Nothing was done", detail.as_str()),
        };
        let page = Page { reviewer: None, heading, detail, back: self.back.as_deref() };
        let mut response = (status_of(*code), render(&page)).into_response();
        response.headers_mut().extend(retry_after.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.0 / 1000))));
        response
    }
}

/// Text that stays text, with each hidden character replaced by a mark that gives its code point.
pub struct Literal<'a>(&'a str);

pub fn literal(text: &str) -> Literal<'_> {
    Literal(text)
}

impl HtmlSafe for Literal<'_> {}

impl fmt::Display for Literal<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        pieces(self.0).into_iter().try_for_each(|piece| match piece {
            Piece::Plain(text) => escape(text, HtmlEscaper).map_err(|_| fmt::Error)?.fmt(f),
            Piece::Hidden(c) => write!(f, r#"<mark dir="ltr">{}</mark>"#, mark(c)),
        })
    }
}

pub fn moment(at: &Timestamp) -> String {
    at.to_jiff().strftime("%-d %b %Y, %H:%M UTC").to_string()
}

/// Such as "in 23 h" or "5 min ago".
pub fn distance(at: &Timestamp, now: &Timestamp) -> String {
    let length = match (*at - *now).0.abs() / 1000 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..7200 => format!("{} min", seconds / 60),
        seconds @ ..172_800 => format!("{} h", seconds / 3600),
        seconds => format!("{} days", seconds / 86_400),
    };
    if at > now { format!("in {length}") } else { format!("{length} ago") }
}

pub fn state_name(state: &State) -> &'static str {
    match state {
        State::Draft => "Draft",
        State::Pending => "Waiting",
        State::ChangesRequested => "Changes requested",
        State::Approved => "Approved",
        State::Sending => "Sending",
        State::Sent => "Sent",
        State::Failed => "Failed",
        State::Unknown => "Unknown",
        State::Rejected => "Rejected",
        State::Expired => "Expired",
        State::Withdrawn => "Withdrawn",
    }
}
