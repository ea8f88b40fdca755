//! What a handler answers with: a page, or a refusal that is yet to be drawn as one.

use askama::Template;
use axum::{
    Extension,
    http::{StatusCode, header},
    response::{Html, IntoResponse, Redirect, Response},
};
use visto_core::{Code, Refusal};

use crate::{api::status_of, prefix::Drawn};

pub type Shown = Result<Response, ErrorPage>;

pub fn render(page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (Extension(Drawn), Html(html)).into_response(),
        Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
    }
}

/// For the answer to a form that stored nothing, and so has no page to lead to. Back then shows it again, where the
/// browser would otherwise ask to send the form a second time. It does so only under the same sign-in.
pub fn revisitable(page: impl IntoResponse) -> Response {
    ([(header::CACHE_CONTROL, "private, max-age=0"), (header::VARY, "Cookie")], page).into_response()
}

/// A refusal on its way to the reader. Its page has no buttons, so nothing can be decided from it.
#[derive(Clone)]
pub struct ErrorPage {
    pub refusal: Box<Refusal>,
    /// Names its messages, where the code says too little.
    pub topic: Option<String>,
    /// The page of the request that it is about, or the one to open after signing in.
    pub back: Option<String>,
}

impl From<Refusal> for ErrorPage {
    fn from(refusal: Refusal) -> Self {
        if refusal == Refusal::unconfirmed() {
            return Self::about(refusal.code, "unconfirmed");
        }
        if refusal == Refusal::passkey_needed() {
            return Self::about(refusal.code, "passkey-needed");
        }
        let topic = (refusal == Refusal::out_of_turn()).then(|| "out-of-turn".into());
        Self { refusal: Box::new(refusal), topic, back: None }
    }
}

impl ErrorPage {
    pub fn about(code: Code, topic: impl Into<String>) -> Self {
        Self { topic: Some(topic.into()), ..Refusal::new(code, "").into() }
    }

    pub fn back_to(self, page: String) -> Self {
        Self { back: Some(page), ..self }
    }
}

/// The middleware that knows the visitor draws it. A change that waits is no error, and leads to those that do.
impl IntoResponse for ErrorPage {
    fn into_response(self) -> Response {
        if let Some(id) = &self.refusal.request {
            return Redirect::to(&format!("/admin/approvals?asked={id}")).into_response();
        }
        (status_of(self.refusal.code), Extension(self)).into_response()
    }
}
