//! Reads the fields of a body or a query. It goes on past a bad one, so that one refusal names them all.

use std::{ops::RangeInclusive, str::FromStr};

use visto_core::{
    Json, Period, Refusal,
    authority::check_name,
    json::{Number, Object},
    refusal::Flaws,
};

#[derive(Default)]
pub struct Fields {
    object: Object,
    prefix: String,
    /// A query has no types, so its numbers are strings.
    is_query: bool,
    pub flaws: Flaws,
}

impl Fields {
    /// An empty body has no fields.
    pub fn of_body(bytes: &[u8]) -> Result<Self, Refusal> {
        match if bytes.is_empty() { Object::new().into() } else { Json::parse(bytes)? } {
            Json::Object(object) => Ok(Self::of_object(*object)),
            _ => Err(Refusal::invalid("body", "must be a JSON object")),
        }
    }

    pub fn of_object(object: Object) -> Self {
        Self { object, ..Self::default() }
    }

    /// An empty parameter is absent, since that is how forms and templates leave one out.
    pub fn of_query(query: &str) -> Self {
        let mut fields = Self { is_query: true, ..Self::default() };
        for (name, value) in form_urlencoded::parse(query.as_bytes()).filter(|(_, value)| !value.is_empty()) {
            if fields.object.insert(name.to_string(), Json::String(value.into())).is_some() {
                fields.flaws.add(name, "is given twice");
            }
        }
        fields
    }

    /// Gives nothing if the field is absent, null or bad.
    pub fn optional<T>(&mut self, name: &str, read: impl FnOnce(Json) -> Result<T, String>) -> Option<T> {
        let value = self.object.swap_remove(name).filter(|value| *value != Json::Null)?;
        read(value).map_err(|problem| self.flaws.add(format!("{}{name}", self.prefix), problem)).ok()
    }

    pub fn required<T>(&mut self, name: &str, read: impl FnOnce(Json) -> Result<T, String>) -> Option<T> {
        if self.object.get(name).is_none_or(|value| *value == Json::Null) {
            self.flaws.add(format!("{}{name}", self.prefix), "is required");
        }
        self.optional(name, read)
    }

    pub fn nested<T>(&mut self, name: &str, read: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let Json::Object(object) = self.optional(name, object)? else { return None };
        let mut inner = Self { object: *object, prefix: format!("{}{name}.", self.prefix), ..Self::default() };
        let value = read(&mut inner);
        inner.finish(Some(value)).map_err(|refusal| self.flaws.absorb(refusal)).ok()
    }

    /// A whole number within `range`.
    pub fn count(&mut self, name: &str, range: RangeInclusive<u32>) -> Option<u32> {
        let is_query = self.is_query;
        self.optional(name, |value| count(numeric(value, is_query), range))
    }

    /// A number of seconds within `range`, which may have a fraction.
    pub fn seconds(&mut self, name: &str, range: RangeInclusive<Period>) -> Option<Period> {
        let is_query = self.is_query;
        self.optional(name, |value| {
            let seconds = if let Json::Number(number) = numeric(value, is_query) {
                number.digits().parse::<f64>().ok()
            } else {
                None
            };
            let period = seconds
                .map(|seconds| Period((seconds * 1000.0).round() as i64))
                .filter(|period| range.contains(period));
            period.ok_or_else(|| {
                format!("must be a number of seconds from {} to {}", range.start().0 / 1000, range.end().0 / 1000)
            })
        })
    }

    /// Refuses if any field was bad or was never asked for. `value` is absent only in that case.
    pub fn finish<T>(mut self, value: Option<T>) -> Result<T, Refusal> {
        for name in self.object.keys() {
            self.flaws
                .add(format!("{}{name}", self.prefix), "is not known here. Remove it; /openapi.json lists what is");
        }
        self.flaws.check()?;
        value.ok_or_else(|| Refusal::invalid("body", "is incomplete"))
    }
}

fn numeric(value: Json, is_query: bool) -> Json {
    value.as_str().filter(|_| is_query).and_then(Number::parse).map_or(value, Json::Number)
}

pub fn count(value: Json, range: RangeInclusive<u32>) -> Result<u32, String> {
    let count = if let Json::Number(number) = value { number.digits().parse().ok() } else { None };
    count
        .filter(|count| range.contains(count))
        .ok_or_else(|| format!("must be a whole number from {} to {}", range.start(), range.end()))
}

pub fn text(value: Json) -> Result<String, String> {
    if let Json::String(text) = value { Ok(text) } else { Err("must be a string".into()) }
}

/// A short string, such as a key.
pub fn name(value: Json) -> Result<String, String> {
    text(value).and_then(|name| check_name(&name).map(|()| name))
}

pub fn parsed<T: FromStr<Err = String>>(value: Json) -> Result<T, String> {
    text(value)?.parse()
}

pub fn object(value: Json) -> Result<Json, String> {
    if value.as_object().is_some() { Ok(value) } else { Err("must be a JSON object".into()) }
}
