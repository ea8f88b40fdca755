//! The keywords that compare numbers, in exact decimals.

use std::{
    cmp::Ordering,
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use bigdecimal::{BigDecimal, Zero};
use jsonschema::{Keyword, Retrieve, ValidationError, ValidationOptions};
use serde_json::{Map, Value};

use super::instance::{Exact, Meaning};
use crate::{Json, json::Number};

pub(super) type Options = ValidationOptions<'static, Arc<dyn Retrieve>, Exact>;
type Test = Box<dyn Fn(&Json) -> bool + Send + Sync>;

const KEYWORDS: [&str; 7] =
    ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "enum", "const"];
/// Of the choices that an error lists.
const MOST_BYTES: usize = 400;

/// The document as the validator takes it, and the options under which it checks by the document's own digits.
pub(super) fn prepare(document: &Json) -> (Value, Options) {
    let mut floats = Floats::default();
    let document = floats.stand_in(document);
    let floats = Arc::new(floats);
    let options = KEYWORDS.into_iter().fold(jsonschema::options_for::<Exact>(), |options, keyword| {
        let floats = floats.clone();
        options.with_keyword(keyword, move |siblings, value, _| {
            let check = Check::new(keyword, &floats.restore(value), siblings);
            Ok(Box::new(
                check.ok_or_else(|| ValidationError::custom(format!("`{keyword}` has a value that cannot be used")))?,
            ))
        })
    });
    (document, options)
}

/// The validator takes a schema whose numbers are floats. Each stands for one exact number, which this remembers.
#[derive(Default)]
struct Floats(HashMap<u64, Number>);

impl Floats {
    fn stand_in(&mut self, value: &Json) -> Value {
        match value {
            Json::Number(number) => match number.digits().parse::<serde_json::Number>() {
                Ok(integer) if !integer.is_f64() => integer.into(),
                _ => self.float_for(number).into(),
            },
            Json::Array(items) => items.iter().map(|item| self.stand_in(item)).collect(),
            Json::Object(object) => object.iter().map(|(key, value)| (key.clone(), self.stand_in(value))).collect(),
            other => serde_json::to_value(other).unwrap_or_default(),
        }
    }

    /// The nearest, or one close to it if another number has that.
    fn float_for(&mut self, number: &Number) -> f64 {
        let nearest = number.digits().parse::<f64>().unwrap_or_default().clamp(-1e300, 1e300);
        let (mut bits, step) = (nearest.to_bits(), self.0.len() as u64);
        loop {
            match self.0.entry(bits) {
                Entry::Occupied(taken) if taken.get().exact() != number.exact() => bits += step,
                entry => {
                    entry.or_insert_with(|| number.clone());
                    return f64::from_bits(bits);
                }
            }
        }
    }

    fn restore(&self, value: &Value) -> Json {
        match value {
            Value::Null => Json::Null,
            Value::Bool(value) => Json::Bool(*value),
            Value::String(text) => text.as_str().into(),
            Value::Number(number) => {
                let float = number.as_f64().filter(|_| number.is_f64());
                let written = float.and_then(|float| self.0.get(&float.to_bits())).cloned();
                written.or_else(|| Number::parse(&number.to_string())).map_or(Json::Null, Json::Number)
            }
            Value::Array(items) => Json::Array(items.iter().map(|item| self.restore(item)).collect()),
            Value::Object(object) => object
                .iter()
                .map(|(key, value)| (key.clone(), self.restore(value)))
                .collect::<crate::json::Object>()
                .into(),
        }
    }
}

struct Check {
    test: Test,
    problem: String,
}

impl Check {
    fn new(keyword: &str, value: &Json, siblings: &Map<String, Value>) -> Option<Self> {
        // In draft 4 these are flags beside the bound.
        let is_flagged = |flag: &str| siblings.get(flag) == Some(&Value::Bool(true));
        let (words, test): (_, Test) = match (keyword, value) {
            ("enum", Json::Array(choices)) => ("one of ", among(choices)),
            ("const", _) => ("", among(std::slice::from_ref(value))),
            ("exclusiveMinimum" | "exclusiveMaximum", Json::Bool(_)) => ("", Box::new(|_| true)),
            ("minimum", _) if !is_flagged("exclusiveMinimum") => ("at least ", bound(value, Ordering::is_ge)?),
            ("maximum", _) if !is_flagged("exclusiveMaximum") => ("at most ", bound(value, Ordering::is_le)?),
            ("minimum" | "exclusiveMinimum", _) => ("more than ", bound(value, Ordering::is_gt)?),
            ("maximum" | "exclusiveMaximum", _) => ("less than ", bound(value, Ordering::is_lt)?),
            ("multipleOf", _) => {
                let step = exact(value).filter(|step| !step.is_zero())?;
                ("a multiple of ", of_numbers(move |number| (number % &step).is_zero()))
            }
            _ => return None,
        };
        let written = value.to_string();
        let start = &written[..written.floor_char_boundary(MOST_BYTES)];
        Some(Self { test, problem: format!("it must be {words}{start}{}", if start == written { "" } else { "…" }) })
    }
}

fn exact(value: &Json) -> Option<BigDecimal> {
    if let Json::Number(number) = value { number.exact() } else { None }
}

fn among(choices: &[Json]) -> Test {
    let choices: HashSet<_> = choices.iter().map(Meaning::of).collect();
    Box::new(move |value| choices.contains(&Meaning::of(value)))
}

fn bound(limit: &Json, allows: fn(Ordering) -> bool) -> Option<Test> {
    let limit = exact(limit)?;
    Some(of_numbers(move |number| allows(number.cmp(&limit))))
}

/// Other values pass. Content with a number that has no exact value is refused before it gets here.
fn of_numbers(test: impl Fn(BigDecimal) -> bool + Send + Sync + 'static) -> Test {
    Box::new(move |value| exact(value).is_none_or(&test))
}

impl<'i> Keyword<'i, Exact> for Check {
    fn validate(&self, value: &'i Json) -> Result<(), ValidationError<'i>> {
        if (self.test)(value) { Ok(()) } else { Err(ValidationError::custom(self.problem.clone())) }
    }

    fn is_valid(&self, value: &'i Json) -> bool {
        (self.test)(value)
    }
}
