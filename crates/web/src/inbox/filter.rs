//! What narrows a list: read from a query, and written back into the links and forms that stay within it.

use std::{borrow::Borrow, fmt};

use axum::{extract::FromRequestParts, http::request::Parts};
use visto_core::{Period, Refusal, Timestamp, authority::check_name, id::RequestId};
use visto_gate::{Browse, Shelf};

use super::{form::Form, page::ErrorPage, text::encoded};
use crate::app::App;

/// With any of these, the list is the history, since a shelf would hide most of what they ask for.
const SEARCHES: [&str; 3] = ["q", "state", "decider"];
const OTHERS: [&str; 7] = ["action", "scope", "agent", "from", "from_offset", "to", "to_offset"];

#[derive(Clone)]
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
        let is_used = |name: &&str| name.strip_suffix("_offset").is_none_or(|date| value(date).is_some());
        let names = SEARCHES.into_iter().chain(OTHERS).filter(is_used);
        let pairs: Vec<_> = names.filter_map(|name| Some((name, value(name)?.to_owned()))).collect();
        if let Some((name, _)) = pairs.iter().find(|(_, value)| check_name(value).is_err()) {
            return Err(Refusal::invalid(*name, "must be at most 255 characters, on one line"));
        }
        let scope = value("scope").map(|scope| scope.trim_end_matches('/').parse()).transpose();
        let state = value("state").map(str::parse).transpose();
        let day =
            |name: &str| value(name).map(|date| midnight(name, date, value(&format!("{name}_offset")))).transpose();
        let browse = Browse {
            action: value("action").map(String::from),
            scope: scope.map_err(|problem: String| Refusal::invalid("scope", problem))?,
            agent: value("agent").map(String::from),
            text: value("q").map(String::from),
            state: state.map_err(|problem: String| Refusal::invalid("state", problem))?,
            decider: value("decider").map(String::from),
            since: day("from")?,
            before: day("to")?.map(|midnight| midnight + Period::days(1)),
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

    pub fn is_search(&self) -> bool {
        self.pairs.iter().any(|(name, _)| SEARCHES.contains(name))
    }

    /// Whether it has more than the search box shows.
    pub fn has_details(&self) -> bool {
        self.pairs.iter().any(|(name, _)| *name != "q")
    }

    /// A link to one shelf, with as much of this filter as goes with it.
    pub fn tab(&self, shelf: impl Borrow<Shelf>) -> String {
        let (shelf, mut kept) = (*shelf.borrow(), self.clone());
        kept.pairs.retain(|(name, _)| shelf == Shelf::All || !SEARCHES.contains(name));
        kept.link(&format!("/?show={shelf}"))
    }

    /// `url`, which may have a query already, with this filter added.
    pub fn link(&self, url: &str) -> String {
        self.pairs.iter().fold(url.into(), |url: String, (name, value)| {
            format!("{url}{}{name}={}", if url.contains('?') { '&' } else { '?' }, encoded(value))
        })
    }
}

/// The start of a day, in a zone that is `offset` minutes ahead of UTC.
fn midnight(name: &str, date: &str, offset: Option<&str>) -> Result<Timestamp, Refusal> {
    let start = format!("{date}T00:00:00Z").parse::<Timestamp>();
    let start = start.map_err(|_| Refusal::invalid(name, "must be a date, such as 2027-01-08"))?;
    let minutes = offset.unwrap_or("0").parse().ok().filter(|minutes| (-1440..=1440).contains(minutes));
    let minutes = minutes.ok_or_else(|| Refusal::invalid(format!("{name}_offset"), "must be from -1440 to 1440"))?;
    Ok(start - Period::minutes(minutes))
}
