//! Forms and queries as fields. `a[b]=1` and `a[]=1` nest, and a name that comes twice is a list.

use percent_encoding::percent_decode;

use super::target::split_target;
use crate::{
    Code, Json, Refusal,
    json::{Number, Object, excerpt},
    revision::HttpMessage,
    weight,
};

pub(super) const MAX_FIELDS: usize = 10_000;
const MAX_DEPTH: usize = 16;

pub(super) fn too_many_fields() -> Refusal {
    Refusal::new(Code::TooLarge, format!("The call has more than {MAX_FIELDS} fields."))
}

pub(super) fn pairs(form: &[u8]) -> Result<Vec<(String, String)>, Refusal> {
    let decode = |text: &[u8]| {
        let spaced: Vec<_> = text.iter().map(|byte| if *byte == b'+' { b' ' } else { *byte }).collect();
        let text = percent_decode(&spaced).decode_utf8().map(String::from);
        text.map_err(|_| Refusal::new(Code::Malformed, "A name or a value of the form or the query is not UTF-8."))
    };
    let mut pairs = Vec::new();
    for pair in form.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()) {
        if pairs.len() == MAX_FIELDS {
            return Err(too_many_fields());
        }
        let mut halves = pair.splitn(2, |byte| *byte == b'=');
        pairs.push((decode(halves.next().unwrap_or_default())?, decode(halves.next().unwrap_or_default())?));
    }
    Ok(pairs)
}

/// The first name for which the test holds.
pub(super) fn find_name(form: &[u8], test: fn(&str) -> bool) -> Option<String> {
    form_urlencoded::parse(form).map(|(name, _)| name).find(|name| test(name)).map(String::from)
}

/// What the fields would take in memory, besides their text.
pub(super) fn structure_of(form: &[u8]) -> usize {
    let pairs = form.split(|byte| *byte == b'&').filter(|pair| !pair.is_empty()).take(MAX_FIELDS);
    let names = pairs.filter_map(|pair| pair.split(|byte| *byte == b'=').next());
    names.map(|name| structure_of_name(percent_decode(name))).sum()
}

pub(super) fn structure_of_name(name: impl Iterator<Item = u8>) -> usize {
    weight::of_field(name.filter(|byte| *byte == b'[').take(MAX_DEPTH).count())
}

/// Every value is still text.
pub fn query_of(call: &HttpMessage) -> Result<Object, Refusal> {
    nest(pairs(split_target(&call.path).1.as_bytes())?)
}

pub(super) fn nest(pairs: Vec<(String, String)>) -> Result<Object, Refusal> {
    let mut fields = Object::new();
    for (name, value) in pairs {
        let (first, below) = keys(&name);
        if below.len() > MAX_DEPTH {
            return Err(Refusal::new(
                Code::TooLarge,
                format!("{} is more than {MAX_DEPTH} levels deep.", excerpt(&name)),
            ));
        }
        put(fields.entry(first.into()).or_default(), &below, value).ok_or_else(|| {
            Refusal::new(
                Code::Malformed,
                format!("{} is given both as a single value and with nested fields.", excerpt(&name)),
            )
        })?;
    }
    fields.values_mut().for_each(make_lists);
    Ok(fields)
}

/// A name whose brackets are out of order is one key.
fn keys(name: &str) -> (&str, Vec<&str>) {
    let nested = name.strip_suffix(']').and_then(|rest| rest.split_once('['));
    let nested = nested.map(|(first, rest)| (first, rest.split("][").collect::<Vec<_>>()));
    let is_key = |key: &&str| !key.contains(['[', ']']);
    nested
        .filter(|(first, below)| !first.is_empty() && is_key(first) && below.iter().all(is_key))
        .unwrap_or((name, Vec::new()))
}

fn put(place: &mut Json, keys: &[&str], value: String) -> Option<()> {
    let Some((key, below)) = keys.split_first() else {
        match place {
            Json::Null => *place = Json::String(value),
            Json::String(_) => *place = Json::Array(vec![std::mem::take(place), Json::String(value)]),
            Json::Array(items) => items.push(Json::String(value)),
            _ => return None,
        }
        return Some(());
    };
    if place.is_null() {
        *place = Object::new().into();
    }
    let members = place.as_object_mut()?;
    let key = if key.is_empty() { members.len().to_string() } else { key.to_string() };
    put(members.entry(key).or_default(), below, value)
}

/// Members that are numbered from 0, in order, are a list.
fn make_lists(value: &mut Json) {
    let Json::Object(members) = value else { return };
    members.values_mut().for_each(make_lists);
    if members.keys().enumerate().all(|(index, key)| *key == index.to_string()) {
        *value = Json::Array(std::mem::take(&mut **members).into_values().collect());
    }
}

/// A form has only text. A plain decimal becomes a number with the same digits, and `true` and `false` booleans.
pub fn guess_types(value: &mut Json) {
    match value {
        Json::String(text) if text == "true" || text == "false" => *value = Json::Bool(text == "true"),
        Json::String(text) if !text.contains(['e', 'E']) => {
            if let Some(number) = Number::parse(text).filter(|number| number.exact().is_some()) {
                *value = Json::Number(number);
            }
        }
        Json::Array(items) => items.iter_mut().for_each(guess_types),
        Json::Object(members) => members.values_mut().for_each(guess_types),
        _ => {}
    }
}
