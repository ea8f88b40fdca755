//! Pages, and refusals as pages.

use askama::Template;
use axum::{
    Extension,
    http::{HeaderValue, Method, StatusCode, header, request::Parts},
    response::{Html, IntoResponse, Response},
};
use visto_core::{Code, Refusal};

use super::{
    sign_in,
    text::literal,
    visitor::{Reviewer, Visitor},
};
use crate::{api::status_of, server::App};

pub type Shown = Result<Response, Notice>;

pub fn render(page: &impl Template) -> Response {
    page.render().map_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response(), |html| Html(html).into_response())
}

/// A refusal on its way to the reader. Its page has no buttons, so nothing can be decided from it.
#[derive(Clone)]
pub struct Notice {
    refusal: Box<Refusal>,
    /// Names its messages, where the code says too little.
    topic: Option<String>,
    /// The page of the request that it is about, or the one to open after signing in.
    back: Option<String>,
    /// What they had typed, so that it is not lost.
    comment: Option<String>,
}

impl From<Refusal> for Notice {
    fn from(refusal: Refusal) -> Self {
        Self { refusal: Box::new(refusal), topic: None, back: None, comment: None }
    }
}

impl Notice {
    pub fn about(code: Code, topic: impl Into<String>) -> Self {
        Self { topic: Some(topic.into()), ..Refusal::new(code, "").into() }
    }

    pub fn back_to(self, page: String) -> Self {
        Self { back: Some(page), ..self }
    }

    pub fn returning(self, comment: Option<String>) -> Self {
        Self { comment, ..self }
    }

    pub async fn page(self, app: &App, parts: &Parts) -> Response {
        #[derive(Template)]
        #[template(path = "notice.html")]
        struct Page<'a> {
            v: &'a Visitor,
            heading: String,
            text: String,
            refusal: &'a Refusal,
            detail: &'a str,
            back: Option<&'a str>,
            comment: Option<&'a str>,
            is_of_form: bool,
        }

        let (refusal, back, comment) = (&*self.refusal, self.back.as_deref(), self.comment.as_deref());
        let reviewer = match refusal.code {
            Code::Unauthenticated | Code::Unavailable => None,
            _ => Reviewer::of(app, parts).await.ok(),
        };
        let v = &reviewer.map_or_else(|| Visitor::new(app, parts), |reviewer| reviewer.v);
        let is_of_form = parts.method == Method::POST && refusal.code != Code::NotFound;
        let topic = self.topic.as_deref().unwrap_or(refusal.code.as_str());
        let say = |part: &str| {
            v.language
                .find(&format!("notice-{topic}{part}"), &[])
                .unwrap_or_else(|| v.t(&format!("notice-other{part}")))
        };
        // The API's own words are in English and for programmers, so they are shown only where ours cannot tell why.
        let tells_more = matches!(refusal.code, Code::Invalid | Code::Forbidden | Code::KeyConflict | Code::WrongState);
        let detail = if tells_more && refusal.state.is_none() { refusal.detail.as_str() } else { "" };
        let page = match refusal.code {
            Code::Unauthenticated => {
                sign_in::page(app, v, back.unwrap_or(&v.here), self.topic.as_ref().map(|_| say("-text")))
            }
            _ => render(&Page { v, heading: say(""), text: say("-text"), refusal, detail, back, comment, is_of_form }),
        };
        let mut response = (status_of(refusal.code), page).into_response();
        let wait = refusal.retry_after.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.0 / 1000)));
        response.headers_mut().extend(wait);
        response
    }
}

/// The middleware that knows the visitor draws it.
impl IntoResponse for Notice {
    fn into_response(self) -> Response {
        (status_of(self.refusal.code), Extension(self)).into_response()
    }
}
