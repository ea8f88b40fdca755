//! What narrows a list: read from a query, and written back into the links and forms that stay within it.

use visto_core::{Refusal, authority::check_name};
use visto_gate::{Browse, Shelf};

use super::{form::Form, text::encoded};

const NAMES: [&str; 4] = ["q", "action", "scope", "agent"];

pub struct Filter {
    browse: Browse,
    /// The parameters that are set, as they were given.
    pairs: Vec<(&'static str, String)>,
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
