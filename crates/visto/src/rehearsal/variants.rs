//! Small changes to some content, of which the action will accept one if it accepts any.

use visto_core::{Json, json::Number};

const MOST_VALUES: usize = 40;

/// Each differs from `content` in one value. Longer values come first, since those are the free text.
pub fn variants(content: &Json) -> impl Iterator<Item = Json> {
    let mut copy = content.clone();
    let mut places: Vec<_> = values(&mut copy).into_iter().map(|value| value.to_text().len()).enumerate().collect();
    places.sort_by_key(|(_, length)| std::cmp::Reverse(*length));
    places.into_iter().take(MOST_VALUES).filter_map(|(place, _)| {
        let mut variant = content.clone();
        let value = values(&mut variant).into_iter().nth(place)?;
        *value = changed(value)?;
        Some(variant)
    })
}

fn values(value: &mut Json) -> Vec<&mut Json> {
    match value {
        Json::Array(items) => items.iter_mut().flat_map(values).collect(),
        Json::Object(object) => object.values_mut().flat_map(values).collect(),
        _ => vec![value],
    }
}

pub fn changed(value: &Json) -> Option<Json> {
    // Another last digit keeps a number a number, and a date a date.
    let other_digit = |text: &str| {
        let start = text.strip_suffix(|c: char| c.is_ascii_digit())?;
        Some(format!("{start}{}", if text.ends_with('1') { 2 } else { 1 }))
    };
    match value {
        Json::Bool(flag) => Some(Json::Bool(!flag)),
        Json::Number(number) => Number::parse(&other_digit(number.digits())?).map(Json::Number),
        Json::String(text) => Some(Json::String(other_digit(text).unwrap_or_else(|| format!("{text}x")))),
        _ => None,
    }
}
