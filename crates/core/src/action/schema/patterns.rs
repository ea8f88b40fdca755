//! Keeps long texts from costly patterns. Matching takes linear time, but that time is multiplied by the pattern's size.

use std::mem::{replace, take};

use jsonschema::{Keyword, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::json;

use super::{
    effort::{Effort, spend},
    instance::Exact,
    keywords::Options,
};
use crate::Json;

/// Up to this size, a pattern can be held against the longest text.
const SMALL: usize = 50;

/// The size of the largest pattern in a schema.
pub(super) fn largest(schema: &Json) -> usize {
    let of_member = |(key, value): (&String, &Json)| match (key.as_str(), value) {
        ("pattern", Json::String(pattern)) => size(pattern),
        ("patternProperties", Json::Object(all)) => all.keys().map(|key| size(key)).fold(largest(value), usize::max),
        _ => largest(value),
    };
    match schema {
        Json::Array(items) => items.iter().map(largest).max().unwrap_or(0),
        Json::Object(object) => object.iter().map(of_member).max().unwrap_or(0),
        _ => 0,
    }
}

/// What a member's name costs at most: the size of all the patterns of one `patternProperties`, unless that is small.
pub(super) fn name_cost(schema: &Json) -> usize {
    let of_member = |(key, value): (&String, &Json)| {
        let all = value.as_object().filter(|_| key == "patternProperties").into_iter().flat_map(|all| all.keys());
        let own = all.map(|pattern| size(pattern)).fold(0, usize::saturating_add);
        name_cost(value).max(if own > SMALL { own } else { 0 })
    };
    match schema {
        Json::Array(items) => items.iter().map(name_cost).max().unwrap_or(0),
        Json::Object(object) => object.iter().map(of_member).max().unwrap_or(0),
        _ => 0,
    }
}

/// The options with `engine` applied, under which each match is paid for before it is tried.
pub(super) fn metered(options: Options, schema: &Json, engine: fn(Options) -> Options) -> Options {
    if largest(schema) <= SMALL {
        return engine(options);
    }
    engine(options).with_keyword("pattern", move |_, pattern, _| {
        let alone = json!({ "pattern": pattern });
        let validator = engine(jsonschema::options_for::<Exact>()).build(&alone);
        let validator = validator.map_err(|error| ValidationError::custom(error.to_string()))?;
        Ok(Box::new(Pattern { validator, size: size(pattern.as_str().unwrap_or("")) }))
    })
}

struct Pattern {
    validator: Validator<Exact>,
    size: usize,
}

impl<'i> Keyword<'i, Exact> for Pattern {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        if !spend(Effort::Matching, value.as_str().map_or(0, str::len).saturating_mul(self.size)) {
            return Ok(());
        }
        self.validator.validate(value).map_err(|error| {
            // A match that was given up is no mismatch, which `not` would turn into a pass.
            if !matches!(error.kind(), ValidationErrorKind::Pattern { .. }) {
                spend(Effort::Matching, usize::MAX);
            }
            ValidationError::custom(error.masked().to_string())
        })
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        !matches!(value, Json::String(_)) || self.validate(value).is_ok()
    }
}

/// At how many places in the pattern a match can be at once: its characters and classes, with `{n}` written out.
fn size(pattern: &str) -> usize {
    let (mut chars, mut outer) = (pattern.chars().peekable(), Vec::new());
    let (mut total, mut last) = (0_usize, 0_usize);
    // After `^` and before any choice there is one way to match, however often `{n}` repeats a class.
    let mut has_one_way = pattern.starts_with('^');
    while let Some(c) = chars.next() {
        last = match c {
            '\\' => {
                if matches!(chars.next(), Some('p' | 'P' | 'u')) && chars.peek() == Some(&'{') {
                    chars.find(|c| *c == '}');
                }
                1
            }
            '[' => {
                while let Some(c) = chars.next().filter(|c| *c != ']') {
                    chars.next_if(|_| c == '\\');
                }
                1
            }
            '(' => {
                outer.push(take(&mut total));
                0
            }
            ')' => replace(&mut total, outer.pop().unwrap_or(0)),
            '{' => {
                let bounds: String = chars.by_ref().take_while(|c| *c != '}').collect();
                let times = bounds.split(',').filter_map(|bound| bound.parse::<usize>().ok()).max().unwrap_or(1);
                let is_free = take(&mut has_one_way) && last == 1 && outer.is_empty();
                if is_free { 0 } else { last.saturating_mul(times.saturating_sub(1)) }
            }
            '*' | '+' | '?' | '|' => {
                has_one_way = false;
                0
            }
            '^' | '$' => 0,
            _ => 1,
        };
        total = total.saturating_add(last);
    }
    total
}
