//! What narrows a list: read from a query, and written back into the links and forms that stay within it.

use std::fmt;

use axum::{extract::FromRequestParts, http::request::Parts};
use visto_core::{Refusal, authority::check_name, id::RequestId};
use visto_gate::{Browse, Shelf};

use super::{form::Form, page::ErrorPage, text::encoded};
use crate::app::App;

const NAMES: [&str; 4] = ["q", "action", "scope", "agent"];

pub struct Filter {
    browse: Browse,
    /// The parameters that are set, as they were given.
    pairs: Vec<(&'static str, String)>,
}

/// As a query, which is empty if it lets everything through.
impl fmt::Display for Filter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.link(""))
    }
}

impl FromRequestParts<App> for Filter {
    type Rejection = ErrorPage;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ErrorPage> {
        Ok(Self::read(&Form::from_request_parts(parts, app).await?)?)
    }
}

impl Filter {
    /// Other parameters are ignored.
    pub fn read(query: &Form) -> Result<Self, Refusal> {
        let value = |name: &str| Some(query.get(name).trim()).filter(|value| !value.is_empty());
        let pairs: Vec<_> = NAMES.into_iter().filter_map(|name| Some((name, value(name)?.to_owned()))).collect();
        if let Some((name, _)) = pairs.iter().find(|(_, value)| check_name(value).is_err()) {
            return Err(Refusal::invalid(*name, "must be at most 255 characters, on one line"));
        }
        let scope = value("scope").map(|scope| scope.trim_end_matches('/').parse()).transpose();
        let browse = Browse {
            action: value("action").map(String::from),
            scope: scope.map_err(|problem: String| Refusal::invalid("scope", problem))?,
            agent: value("agent").map(String::from),
            text: value("q").map(String::from),
            ..Browse::shelf(Shelf::All)
        };
        Ok(Self { browse, pairs })
    }

    pub fn page_of(&self, request: &RequestId) -> String {
        self.link(&format!("/requests/{request}"))
    }

    /// This filter as a query, with one more parameter, whose value needs no encoding.
    pub fn and(&self, name: &str, value: impl fmt::Display) -> String {
        self.link(&format!("?{name}={value}"))
    }

    /// What it lets through of one shelf.
    pub fn on(&self, shelf: Shelf) -> Browse {
        Browse { shelf, ..self.browse.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.pairs.is_empty()
    }

    /// `url`, which may have a query already, with this filter added.
    pub fn link(&self, url: &str) -> String {
        self.pairs.iter().fold(url.into(), |url: String, (name, value)| {
            format!("{url}{}{name}={}", if url.contains('?') { '&' } else { '?' }, encoded(value))
        })
    }
}
