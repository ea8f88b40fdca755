//! Pages, and refusals as pages.

use askama::Template;
use axum::{
    Extension,
    http::{HeaderValue, StatusCode, header},
    response::{Html, IntoResponse, Response},
};
use visto_core::{Code, Refusal};

use super::{sign_in, text::literal, visitor::Visitor};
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
    /// The page of the request that it is about.
    back: Option<String>,
}

impl From<Refusal> for Notice {
    fn from(refusal: Refusal) -> Self {
        Self { refusal: Box::new(refusal), topic: None, back: None }
    }
}

impl Notice {
    pub fn about(code: Code, topic: impl Into<String>) -> Self {
        Self { topic: Some(topic.into()), ..Refusal::new(code, "").into() }
    }

    pub fn back_to(self, page: String) -> Self {
        Self { back: Some(page), ..self }
    }

    pub fn page(self, app: &App, v: &Visitor) -> Response {
        #[derive(Template)]
        #[template(path = "notice.html")]
        struct Page<'a> {
            v: &'a Visitor,
            heading: String,
            text: String,
            refusal: &'a Refusal,
            detail: &'a str,
            back: Option<&'a str>,
        }

        let refusal = &*self.refusal;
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
            Code::Unauthenticated => sign_in::page(app, v, &v.here, self.topic.as_ref().map(|_| say("-text"))),
            _ => render(&Page { v, heading: say(""), text: say("-text"), refusal, detail, back: self.back.as_deref() }),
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
