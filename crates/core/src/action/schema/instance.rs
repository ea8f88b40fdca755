//! Lets the validator read our own JSON, whose numbers have all their digits.

use std::{
    borrow::Cow,
    collections::HashSet,
    iter::{Map, TakeWhile},
};

use bigdecimal::BigDecimal;
use jsonschema::{JsonType, json as validated};
use serde_json::Value;

use super::effort::{Effort, spend, spend_on_name};
use crate::{
    Json,
    json::{Number, Object},
};

pub(super) struct Exact;

/// Ends where the check's effort does.
type Bounded<I> = TakeWhile<I, fn(&<I as Iterator>::Item) -> bool>;

fn bounded<I: Iterator>(items: I) -> Bounded<I> {
    items.take_while(|_| spend(Effort::Steps, 1))
}

/// Equal where JSON Schema calls two values equal: `1.0` is `1`, and the order of keys plays no part.
#[derive(PartialEq, Eq, Hash)]
pub(super) enum Meaning {
    Null,
    Bool(bool),
    Number(String),
    String(String),
    Array(Vec<Self>),
    Object(std::collections::BTreeMap<String, Self>),
}

impl Meaning {
    pub fn of(value: &Json) -> Self {
        if !spend(Effort::Steps, 1) {
            return Self::Null;
        }
        match value {
            Json::Null => Self::Null,
            Json::Bool(value) => Self::Bool(*value),
            Json::Number(number) => Self::Number(
                number.exact().map_or_else(|| number.digits().into(), |exact| exact.normalized().to_string()),
            ),
            Json::String(text) => Self::String(text.clone()),
            Json::Array(items) => Self::Array(items.iter().map(Self::of).collect()),
            Json::Object(object) => {
                Self::Object(object.iter().map(|(key, value)| (key.clone(), Self::of(value))).collect())
            }
        }
    }
}

impl validated::Json for Exact {
    type Node<'a> = &'a Json;
    type PreparedKey = String;
    type StringBuffer = ();

    const ACYCLIC: bool = true;

    fn prepare_key(key: &str) -> String {
        key.into()
    }

    fn with_string_node<T>((): &mut (), string: &str, read: impl FnOnce(&Json) -> T) -> T {
        read(&string.into())
    }
}

impl<'a> validated::Node<'a, Exact> for &'a Json {
    type Object = &'a Object;
    type Array = &'a [Json];
    type Number = &'a Number;

    fn as_object(&self) -> Option<&'a Object> {
        Json::as_object(self)
    }

    fn as_array(&self) -> Option<&'a [Json]> {
        if let Json::Array(items) = self { Some(items) } else { None }
    }

    fn as_string(&self) -> Option<Cow<'a, str>> {
        Json::as_str(self).map(Cow::Borrowed)
    }

    fn as_number(&self) -> Option<&'a Number> {
        if let Json::Number(number) = self { Some(number) } else { None }
    }

    fn as_boolean(&self) -> Option<bool> {
        if let Json::Bool(value) = self { Some(*value) } else { None }
    }

    fn is_null(&self) -> bool {
        matches!(self, Json::Null)
    }

    fn json_type(&self) -> JsonType {
        match self {
            Json::Null => JsonType::Null,
            Json::Bool(_) => JsonType::Boolean,
            Json::Number(_) => JsonType::Number,
            Json::String(_) => JsonType::String,
            Json::Array(_) => JsonType::Array,
            Json::Object(_) => JsonType::Object,
        }
    }

    /// Only errors hold this, since the keywords that compare values are ours. They need no more than its outside.
    fn to_value(&self) -> Cow<'a, Value> {
        let length = if let Json::Array(items) = self { items.len() } else { 0 };
        let may_go_on = spend(Effort::Errors, 1 + length / 256);
        Cow::Owned(match self {
            Json::Array(_) => Value::Array(vec![Value::Null; if may_go_on { length } else { 0 }]),
            Json::Object(_) => Value::Object(Default::default()),
            Json::String(text) => text[..text.floor_char_boundary(200)].into(),
            other => serde_json::to_value(other).unwrap_or_default(),
        })
    }

    fn identity(&self) -> Option<validated::NodeIdentity> {
        Some(validated::NodeIdentity::new(std::ptr::from_ref::<Json>(self).addr()))
    }
}

impl<'a> validated::Object<'a, Exact> for &'a Object {
    type Node = &'a Json;
    type MemberName = &'a str;
    type MembersIter =
        Map<Bounded<indexmap::map::Iter<'a, String, Json>>, fn((&'a String, &'a Json)) -> (&'a str, &'a Json)>;

    fn len(&self) -> usize {
        Object::len(self)
    }

    fn get(&self, key: &String) -> Option<&'a Json> {
        Object::get(self, key).filter(|_| spend(Effort::Steps, 1))
    }

    fn members(&self) -> Self::MembersIter {
        let is_paid: fn(&(&'a String, &'a Json)) -> bool = |(name, _)| spend_on_name(name);
        Object::iter(self).take_while(is_paid).map(|(key, value)| (key.as_str(), value))
    }
}

impl<'a> validated::Array<'a, Exact> for &'a [Json] {
    type Node = &'a Json;
    type ElementsIter = Bounded<std::slice::Iter<'a, Json>>;

    fn len(&self) -> usize {
        <[Json]>::len(self)
    }

    fn elements(&self) -> Self::ElementsIter {
        bounded(<[Json]>::iter(self))
    }

    fn is_unique(&self) -> bool {
        let mut seen = HashSet::new();
        self.iter().all(|item| seen.insert(Meaning::of(item)))
    }
}

impl validated::JsonNumber for &Number {
    fn as_u64(&self) -> Option<u64> {
        self.digits().parse().ok()
    }

    fn as_i64(&self) -> Option<i64> {
        self.digits().parse().ok()
    }

    fn as_f64(&self) -> Option<f64> {
        self.digits().parse().ok()
    }

    fn as_str(&self) -> Cow<'_, str> {
        self.digits().into()
    }

    fn to_number(&self) -> Cow<'_, serde_json::Number> {
        Cow::Owned(self.digits().parse().unwrap_or(0.into()))
    }

    fn is_integer(&self) -> bool {
        self.exact().as_ref().is_some_and(BigDecimal::is_integer)
    }
}
