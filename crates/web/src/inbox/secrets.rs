//! The page that shows a new key, token, link or code.

use askama::Template;
use axum::{
    Extension,
    response::{IntoResponse, Response},
};
use serde::{Deserialize, Serialize};

use super::{page::render, visitor::Visitor};

/// It names its messages, so that it can be drawn again in another language.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Secrets {
    heading: String,
    subject: String,
    text: Option<String>,
    items: Vec<(String, String)>,
    /// Labels and URLs.
    shortcuts: Vec<(String, String)>,
    back: String,
}

impl Secrets {
    /// `subject` fills in the message `heading`, and `back` is where "Done" leads.
    pub fn new(heading: &str, subject: &str, back: &str) -> Self {
        Self { heading: heading.into(), subject: subject.into(), back: back.into(), ..Self::default() }
    }

    pub fn saying(self, text: &str) -> Self {
        Self { text: Some(text.into()), ..self }
    }

    /// Its label is the message `secret-NAME`.
    pub fn with(mut self, name: &str, secret: String) -> Self {
        self.items.push((name.into(), secret));
        self
    }

    pub fn with_shortcuts(self, shortcuts: Vec<(String, String)>) -> Self {
        Self { shortcuts, ..self }
    }

    /// The answer to a form. The guard against second copies turns it into a redirect to a page that can be reloaded.
    pub fn answer(self, v: &Visitor) -> Response {
        let page = self.draw(v, false);
        (Extension(self), page).into_response()
    }

    pub fn draw(&self, v: &Visitor, is_kept: bool) -> Response {
        #[derive(Template)]
        #[template(path = "secret.html")]
        struct Page<'a> {
            v: &'a Visitor,
            heading: String,
            secrets: &'a Secrets,
            is_kept: bool,
        }

        render(&Page { v, heading: v.with(&self.heading, &self.subject), secrets: self, is_kept })
    }
}
