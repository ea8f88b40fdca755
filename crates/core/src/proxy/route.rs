//! A method and a path, such as `POST /v1/charges/{charge}/capture` or `GET /v1/charges/*`.

use std::{fmt, str::FromStr};

use percent_encoding::percent_decode_str;

use super::target::{decoded, is_plain, loose_segments, normal_segment, segments, split_target};
use crate::revision::HttpMessage;

#[derive(Debug, Clone)]
pub struct Route {
    written: String,
    /// Absent for `*`.
    method: Option<String>,
    parts: Vec<Part>,
}

#[derive(Debug, Clone)]
enum Part {
    Text(String),
    /// Any one segment, which becomes a field if it has a name.
    One(Option<String>),
    /// One segment or more, to the end.
    Rest,
}

impl FromStr for Route {
    type Err = String;

    /// The error continues a sentence that starts with the setting's key.
    fn from_str(written: &str) -> Result<Self, String> {
        let refuse = |problem: &str| format!("has `{written}`, which {problem}");
        let [method, path] = written.split_whitespace().collect::<Vec<_>>()[..] else {
            return Err(refuse("is not a method and a path, such as \"GET /v1/charges/*\""));
        };
        if method != "*" && !method.bytes().all(|byte| byte.is_ascii_alphabetic()) {
            return Err(refuse("must start with one method, or with * for all"));
        }
        if !path.starts_with('/') || path.contains(['?', '#']) {
            return Err(refuse("must have a path that starts with / and has no query"));
        }
        let is_name = |name: &str| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let count = segments(path).count();
        let part =
            |(index, segment): (usize, &str)| match segment.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some(name) if is_name(name) && path.matches(segment).count() == 1 => Ok(Part::One(Some(name.into()))),
                _ if segment == "*" => Ok(if index + 1 == count { Part::Rest } else { Part::One(None) }),
                _ if segment.contains(['*', '{', '}']) => {
                    Err(refuse("must have each * or {name} as a whole segment, and no name twice"))
                }
                _ => normal_segment(segment)
                    .filter(|text| text != "." && text != "..")
                    .map(Part::Text)
                    .ok_or_else(|| refuse("has a dot segment or a stray %")),
            };
        Ok(Self {
            written: format!("{} {path}", method.to_ascii_uppercase()),
            method: Some(method.to_ascii_uppercase()).filter(|method| method != "*"),
            parts: segments(path).enumerate().map(part).collect::<Result<_, _>>()?,
        })
    }
}

impl fmt::Display for Route {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl Route {
    /// Whether every server takes the call for this route. Only such a call goes out with nobody asked.
    pub fn surely_matches(&self, call: &HttpMessage) -> bool {
        is_plain(split_target(&call.path).0) && self.as_written(call).is_some()
    }

    /// The named segments, if any server might take the call for this route. So another letter case, an encoded slash
    /// or a `.json` at the end does not lead round an action's rules.
    pub fn fields(&self, call: &HttpMessage) -> Option<Vec<(String, String)>> {
        let is_alike = |text: &str, segment: &str| {
            let (text, segment) = (decoded(text).to_lowercase(), segment.to_lowercase());
            segment.strip_prefix(&text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.as_written(call).or_else(|| self.bind(call, &loose_segments(split_target(&call.path).0), is_alike))
    }

    /// Of two routes that match a call, it belongs to the one for which this is greater.
    pub fn precision(&self) -> (usize, bool, bool) {
        let texts = self.parts.iter().filter(|part| matches!(part, Part::Text(_))).count();
        (texts, !matches!(self.parts.last(), Some(Part::Rest)), self.method.is_some())
    }

    /// Whether both match the same calls.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_same = |pair: (&Part, &Part)| match pair {
            (Part::Text(one), Part::Text(other)) => one.eq_ignore_ascii_case(other),
            pair => matches!(pair, (Part::One(_), Part::One(_)) | (Part::Rest, Part::Rest)),
        };
        self.method == other.method
            && self.parts.len() == other.parts.len()
            && self.parts.iter().zip(&other.parts).all(is_same)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.parts.iter().filter_map(|part| if let Part::One(name) = part { name.as_deref() } else { None })
    }

    /// Whether it stands for one method and one path.
    pub fn is_fixed(&self) -> bool {
        self.method.is_some() && self.parts.iter().all(|part| matches!(part, Part::Text(_)))
    }

    fn as_written(&self, call: &HttpMessage) -> Option<Vec<(String, String)>> {
        let given: Vec<_> = segments(split_target(&call.path).0).map(String::from).collect();
        self.bind(call, &given, |text, segment| text == segment)
    }

    fn bind(
        &self,
        call: &HttpMessage,
        given: &[String],
        is_same: impl Fn(&str, &str) -> bool,
    ) -> Option<Vec<(String, String)>> {
        let has_rest = matches!(self.parts.last(), Some(Part::Rest));
        let has_length = given.len() == self.parts.len() || (has_rest && given.len() > self.parts.len());
        if !has_length || self.method.as_ref().is_some_and(|method| *method != call.method) {
            return None;
        }
        let mut fields = Vec::new();
        for (part, segment) in self.parts.iter().zip(given) {
            match part {
                Part::Text(text) if !is_same(text, segment) => return None,
                Part::One(Some(name)) => {
                    fields.push((name.clone(), percent_decode_str(segment).decode_utf8_lossy().into()))
                }
                _ => {}
            }
        }
        Some(fields)
    }
}
