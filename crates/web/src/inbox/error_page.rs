//! Draws a refusal as a page, in the visitor's language.

use askama::Template;
use axum::{
    http::{HeaderValue, Method, header, request::Parts},
    response::{IntoResponse, Response},
};
use visto_core::{Code, Refusal};

use super::{
    page::{ErrorPage, render, revisitable},
    sign_in,
    text::literal,
    unsaved::Unsaved,
    visitor::{Reviewer, Visitor},
};
use crate::{api::status_of, app::App};

pub async fn draw(error: ErrorPage, app: &App, parts: &Parts) -> Response {
    #[derive(Template)]
    #[template(path = "notice.html")]
    struct Page<'a> {
        v: &'a Visitor,
        heading: String,
        text: String,
        refusal: &'a Refusal,
        detail: &'a str,
        back: Option<&'a str>,
        is_of_form: bool,
    }

    let (refusal, back) = (&*error.refusal, error.back.as_deref());
    let reviewer = match refusal.code {
        Code::Unauthenticated | Code::Unavailable => None,
        _ => Reviewer::of(app, parts).await.ok(),
    };
    let v = reviewer.map_or_else(|| Visitor::new(app, parts), |reviewer| reviewer.v);
    let v = &Visitor { unsaved: Unsaved::of(parts), ..v };
    let is_of_form = parts.method == Method::POST && refusal.code != Code::NotFound;
    let topic = error.topic.as_deref().unwrap_or(refusal.code.as_str());
    let say = |part: &str| {
        v.language.find(&format!("notice-{topic}{part}"), &[]).unwrap_or_else(|| v.t(&format!("notice-other{part}")))
    };
    // The API's own words are in English and for programmers, so they are shown only where ours cannot tell why.
    let tells_more = matches!(refusal.code, Code::Invalid | Code::Forbidden | Code::KeyConflict | Code::WrongState);
    let detail = if tells_more && refusal.state.is_none() { refusal.detail.as_str() } else { "" };
    let page = match refusal.code {
        Code::Unauthenticated => {
            sign_in::page(app, v, back.unwrap_or(&v.here), error.topic.as_ref().map(|_| say("-text")))
        }
        _ => render(&Page { v, heading: say(""), text: say("-text"), refusal, detail, back, is_of_form }),
    };
    let page = if parts.method == Method::POST { revisitable(page) } else { page };
    let mut response = (status_of(refusal.code), page).into_response();
    let wait = refusal.retry_after.map(|wait| (header::RETRY_AFTER, HeaderValue::from(wait.0 / 1000)));
    response.headers_mut().extend(wait);
    response
}
