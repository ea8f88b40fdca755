//! Forms and queries, and the checks that keep other sites from using a sign-in.

use std::str::FromStr;

use axum::{
    body::Body,
    extract::{FromRequest, FromRequestParts, Request},
    http::{HeaderMap, request::Parts},
};
use visto_core::{Code, Refusal, secret::equal_in_constant_time};

use super::{
    page::ErrorPage,
    unsaved::Unsaved,
    visitor::{Reviewer, Visitor},
};
use crate::{
    app::App,
    input::{is_own_path, make_room},
};

/// Content of the greatest size, percent-encoded.
const MAX_FORM_BYTES: usize = 7 << 20;
/// The longest comment, percent-encoded. So much is read after a sign-in has ended, only to give it back.
const MAX_UNSAVED_BYTES: usize = 256 << 10;
const MAX_OPEN_FORM_BYTES: usize = 16 << 10;
const MAX_FIELDS: usize = 10_000;

/// As an extractor, this is the query.
#[derive(Default)]
pub struct Form(Vec<(String, String)>);

impl Form {
    fn parse(bytes: &[u8]) -> Self {
        Self(form_urlencoded::parse(bytes).into_owned().collect())
    }

    async fn read(body: Body, limit: usize) -> Result<Self, Refusal> {
        let bytes = axum::body::to_bytes(body, limit).await.ok();
        let bytes = bytes.filter(|bytes| form_urlencoded::parse(bytes).nth(MAX_FIELDS).is_none());
        let form = Self::parse(&bytes.ok_or_else(|| Refusal::new(Code::TooLarge, ""))?);
        // Any of them may become content.
        for (_, value) in &form.0 {
            make_room(value.as_bytes()).await?;
        }
        Ok(form)
    }

    pub fn of<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        Self(fields.into_iter().map(|(name, value)| (name.into(), value)).collect())
    }

    /// `replace` gets each field's name and value, and gives the value to put in its place, if any.
    pub fn rewritten(mut self, replace: impl Fn(&str, &str) -> Option<String>) -> Self {
        for (name, value) in &mut self.0 {
            if let Some(other) = replace(name, value) {
                *value = other;
            }
        }
        self
    }

    pub fn all(&self, wanted: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |(name, _)| name == wanted).map(|(_, value)| value.as_str())
    }

    pub fn encoded(&self) -> String {
        form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.0).finish()
    }

    /// That of the page which the form came from. A program need not send one.
    pub fn nonce(&self) -> Option<&str> {
        Some(self.get("once")).filter(|nonce| nonce.len() >= 32)
    }

    /// A page offers to remove only what was there, so if that is gone its reader has what they wanted.
    pub fn removed<T>(&self, result: Result<T, Refusal>) -> Result<(), Refusal> {
        match result {
            Err(refusal) if refusal.code == Code::NotFound && self.nonce().is_some() => Ok(()),
            result => result.map(drop),
        }
    }

    /// Empty if it is absent.
    pub fn get(&self, wanted: &str) -> &str {
        self.0.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    pub fn parsed<T: FromStr>(&self, name: &str) -> Result<T, Refusal> {
        self.get(name).parse().map_err(|_| Refusal::new(Code::Malformed, ""))
    }

    /// Browsers send a line break as CRLF, and an untouched box as an empty string.
    pub fn typed(&self, name: &str) -> Option<String> {
        Some(self.get(name)).filter(|text| !text.trim().is_empty()).map(|text| text.replace("\r\n", "\n"))
    }

    /// The lines of a box that takes one item on each.
    pub fn lines(&self, name: &str) -> Vec<String> {
        self.all(name).flat_map(str::lines).map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect()
    }

    /// Where to go next: a page of ours, whatever was asked for.
    pub fn next(&self) -> &str {
        Some(self.get("next")).filter(|path| is_own_path(path)).unwrap_or("/")
    }
}

impl FromRequestParts<App> for Form {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, ErrorPage> {
        Ok(Self::parse(parts.uri.query().unwrap_or("").as_bytes()))
    }
}

/// A form that a signed-in person submitted from one of our own pages.
pub struct Submitted(pub Reviewer, pub Form);

impl FromRequest<App> for Submitted {
    type Rejection = ErrorPage;

    async fn from_request(request: Request, app: &App) -> Result<Self, ErrorPage> {
        let (parts, body) = request.into_parts();
        check_origin(app, &parts.headers)?;
        // Before the form, so that little of a stranger's is read, and after it, so that holding it back keeps no
        // grant alive.
        let before = Reviewer::of(app, &parts).await;
        let form = Form::read(body, if before.is_ok() { MAX_FORM_BYTES } else { MAX_UNSAVED_BYTES }).await;
        if let Ok(form) = &form {
            Unsaved::keep(&parts, &form.0);
        }
        let form = before.and(form)?;
        let reviewer = Reviewer::of(app, &parts).await?;
        if equal_in_constant_time(form.get("csrf"), &reviewer.v.csrf) {
            Ok(Self(reviewer, form))
        } else {
            Err(foreign_form())
        }
    }
}

/// A form from one of our own pages that needs no sign-in.
pub struct Open(pub Visitor, pub Form);

impl FromRequest<App> for Open {
    type Rejection = ErrorPage;

    async fn from_request(request: Request, app: &App) -> Result<Self, ErrorPage> {
        let (parts, body) = request.into_parts();
        check_origin(app, &parts.headers)?;
        Ok(Self(Visitor::new(app, &parts), Form::read(body, MAX_OPEN_FORM_BYTES).await?))
    }
}

fn foreign_form() -> ErrorPage {
    ErrorPage::about(Code::Forbidden, "foreign-form")
}

fn check_origin(app: &App, headers: &HeaderMap) -> Result<(), ErrorPage> {
    let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or(""));
    let is_ours = |origin: &str| {
        origin == app.origin() || origin.split_once("://").is_some_and(|(_, host)| Some(host) == text("host"))
    };
    let is_same_site = text("sec-fetch-site").is_none_or(|site| matches!(site, "same-origin" | "none"));
    if is_same_site && text("origin").is_none_or(is_ours) { Ok(()) } else { Err(foreign_form()) }
}
