//! The part of JSON Schema that the wire types use, with plain words for each way of not fitting it.

use std::ops::RangeInclusive;

use serde_json::{Map, Value};
use visto_core::{
    Json, Timestamp,
    json::{Number, Object},
    refusal::Flaws,
};

pub enum Shape {
    Any,
    Text,
    Time,
    Flag,
    /// In any letter case.
    Word(Vec<String>),
    Whole(RangeInclusive<u32>),
    /// Every number that may have a fraction is one.
    Seconds(RangeInclusive<f64>),
    Texts,
    /// With any keys, and values of this shape.
    Map(Box<Shape>),
    Fields(Vec<Field>),
}

pub struct Field {
    name: String,
    is_required: bool,
    shape: Shape,
}

impl Shape {
    /// `named` has the schemas that `$ref` can name.
    pub fn new(schema: &Value, named: &Map<String, Value>) -> Self {
        let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
        let target = schema["$ref"].as_str().and_then(|path| named.get(path.rsplit('/').next()?));
        if let Some(inner) = target.or_else(|| list("oneOf").find(|choice| choice["type"] != "null")) {
            return Self::new(inner, named);
        }
        let bound = |keyword: &str, default: u32| schema[keyword].as_f64().unwrap_or(default.into());
        let (least, most) = (bound("minimum", 0), bound("maximum", u32::MAX));
        let field = |(name, inner): (&String, &Value)| Field {
            name: name.clone(),
            is_required: list("required").any(|required| required == name),
            shape: Self::new(inner, named),
        };
        match list("type").next().unwrap_or(&schema["type"]).as_str() {
            Some("string") if schema["enum"].is_array() => {
                Self::Word(list("enum").filter_map(Value::as_str).map(String::from).collect())
            }
            Some("string") if schema["format"] == "date-time" => Self::Time,
            Some("string") => Self::Text,
            Some("boolean") => Self::Flag,
            Some("integer") => Self::Whole(least as u32..=most as u32),
            Some("number") => Self::Seconds(least..=most),
            Some("array") => Self::Texts,
            Some("object") => match schema["properties"].as_object() {
                None if schema["additionalProperties"] != false => {
                    Self::Map(Box::new(Self::new(&schema["additionalProperties"], named)))
                }
                properties => Self::Fields(properties.into_iter().flatten().map(field).collect()),
            },
            _ => Self::Any,
        }
    }

    /// A query has no types, so its numbers come as text.
    pub(super) fn read_parameter(&self, name: &str, text: &str) -> Json {
        let is_numeric = |field: &Field| field.name == name && matches!(field.shape, Self::Whole(_) | Self::Seconds(_));
        let number = Number::parse(text).filter(|_| self.fields().iter().any(is_numeric));
        number.map_or_else(|| text.into(), Json::Number)
    }

    /// Notes each bad field, and leaves the object fit to be deserialised.
    pub(super) fn check_fields(&self, object: &mut Object, prefix: &str, flaws: &mut Flaws) {
        let mut given = std::mem::take(object);
        for Field { name, is_required, shape } in self.fields() {
            let value = match given.swap_remove(name).filter(|value| *value != Json::Null) {
                Some(value) => shape.checked(value, &[prefix, name].concat(), flaws),
                None if *is_required => flaws.note(&format!("{prefix}{name}"), Err("is required".into())),
                None => None,
            };
            object.extend(value.or_else(|| is_required.then(|| shape.empty())).map(|value| (name.clone(), value)));
        }
        for name in given.keys() {
            flaws.add(format!("{prefix}{name}"), "is not known here. Remove it; /openapi.json lists what is");
        }
    }

    fn fields(&self) -> &[Field] {
        if let Self::Fields(fields) = self { fields } else { &[] }
    }

    fn checked(&self, mut value: Json, path: &str, flaws: &mut Flaws) -> Option<Json> {
        let checked = match (self, &mut value) {
            (Self::Any, _) | (Self::Text, Json::String(_)) | (Self::Flag, Json::Bool(_)) => Ok(()),
            (Self::Time, Json::String(text)) => text.parse::<Timestamp>().map(drop),
            (Self::Word(words), Json::String(text)) => {
                text.make_ascii_lowercase();
                if words.contains(text) { Ok(()) } else { Err(format!("must be one of {}", words.join(", "))) }
            }
            (Self::Text | Self::Time | Self::Word(_), _) => Err("must be a string".into()),
            (Self::Flag, _) => Err("must be true or false".into()),
            (Self::Whole(range), value) => within(value, range, "a whole number"),
            (Self::Seconds(range), value) => within(value, range, "a number of seconds"),
            (Self::Texts, Json::Array(items)) if items.iter().all(|item| item.as_str().is_some()) => Ok(()),
            (Self::Texts, _) => Err("must be a list of strings".into()),
            (Self::Map(inner), Json::Object(_)) if matches!(**inner, Self::Any) => Ok(()),
            (Self::Map(inner), Json::Object(object)) => {
                let given = std::mem::take(&mut **object).into_iter().filter(|(_, value)| *value != Json::Null);
                object.extend(given.filter_map(|(key, value)| {
                    Some((key.clone(), inner.checked(value, &format!("{path}.{key}"), flaws)?))
                }));
                Ok(())
            }
            (Self::Fields(_), Json::Object(object)) => {
                self.check_fields(object, &format!("{path}."), flaws);
                Ok(())
            }
            (Self::Map(_) | Self::Fields(_), _) => Err("must be a JSON object".into()),
        };
        flaws.note(path, checked.map(|()| value))
    }

    /// Stands in for a required field that is bad.
    fn empty(&self) -> Json {
        match self {
            Self::Any | Self::Map(_) | Self::Fields(_) => Object::new().into(),
            Self::Text | Self::Time | Self::Word(_) => "".into(),
            Self::Flag => Json::Bool(false),
            Self::Whole(_) | Self::Seconds(_) => 0.into(),
            Self::Texts => Json::Array(Vec::new()),
        }
    }
}

fn within<N>(value: &Json, range: &RangeInclusive<N>, what: &str) -> Result<(), String>
where
    N: std::str::FromStr + PartialOrd + std::fmt::Display,
{
    match value {
        Json::Number(number) if number.digits().parse().is_ok_and(|number| range.contains(&number)) => Ok(()),
        _ => Err(format!("must be {what} from {} to {}", range.start(), range.end())),
    }
}
