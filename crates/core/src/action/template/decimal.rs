//! Numbers in templates. The engine has only integers and floats, so every other number is an object of ours.

use std::{
    cmp::Ordering,
    fmt,
    sync::{Arc, OnceLock},
};

use bigdecimal::BigDecimal;
use minijinja::{
    Error, ErrorKind, State, Value,
    value::{DynObject, Object, ObjectRepr, ValueKind},
};

use crate::json::{MAX_DEPTH, Number};

/// Of a result, and of the places that it is rounded to.
pub(super) const MAX_DIGITS: u64 = 2000;

/// It prints with the digits that it came with.
#[derive(Debug)]
pub(super) struct Decimal {
    digits: String,
    value: OnceLock<Option<BigDecimal>>,
}

impl Decimal {
    fn value(&self) -> Option<&BigDecimal> {
        self.value.get_or_init(|| Number::parse(&self.digits)?.exact()).as_ref()
    }

    pub fn is_written_whole(&self) -> bool {
        !self.digits.contains(['.', 'e', 'E'])
    }
}

impl Object for Decimal {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn is_true(self: &Arc<Self>) -> bool {
        self.value().is_none_or(|value| *value != 0)
    }

    fn custom_cmp(self: &Arc<Self>, other: &DynObject) -> Option<Ordering> {
        Some(self.value().cmp(&other.downcast_ref::<Self>()?.value()))
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.digits)
    }
}

pub(super) fn refuse(problem: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, problem.into())
}

pub(super) fn too_long() -> Error {
    refuse("a number has too many digits")
}

/// An integer is the engine's own, so that it can be an index or a count.
fn as_integer(digits: &str) -> Option<Value> {
    let integer = digits.parse::<i128>().ok().filter(|_| digits != "-0")?;
    Some(i64::try_from(integer).map_or(Value::from(integer), Value::from))
}

pub(super) fn of_digits(digits: &str) -> Value {
    as_integer(digits).unwrap_or_else(|| Value::from_object(Decimal { digits: digits.into(), value: OnceLock::new() }))
}

/// A result, with as many places as `value` has.
pub(super) fn of_exact(value: BigDecimal) -> Result<Value, Error> {
    if length(&value) > MAX_DIGITS {
        return Err(too_long());
    }
    let value = value.with_scale(value.fractional_digit_count().max(0));
    let digits = value.to_plain_string();
    Ok(as_integer(&digits).unwrap_or_else(|| Value::from_object(Decimal { digits, value: Some(value).into() })))
}

/// How many digits it takes to write it out.
pub(super) fn length(value: &BigDecimal) -> u64 {
    let places = value.fractional_digit_count();
    if places < 0 { value.digits() + places.unsigned_abs() } else { value.digits().max(places.unsigned_abs()) }
}

/// Nothing, if it is not a number.
pub(super) fn exact(value: &Value) -> Result<Option<BigDecimal>, Error> {
    match value.downcast_object_ref::<Decimal>() {
        Some(decimal) => decimal.value().cloned().map(Some).ok_or_else(too_long),
        None if value.kind() == ValueKind::Bool => Ok(Some(u8::from(value.is_true()).into())),
        None if value.is_number() => Ok(value.to_string().parse().ok()),
        None => Ok(None),
    }
}

/// The value with every number in it as an object, since the engine compares ours only with each other.
pub(super) fn comparable(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    map_leaves(state, value, 0, &|leaf| match leaf.downcast_object_ref::<Decimal>() {
        Some(decimal) => decimal.value().map(|_| leaf.clone()).ok_or_else(too_long),
        None if leaf.is_number() => {
            Ok(Value::from_object(Decimal { digits: leaf.to_string(), value: OnceLock::new() }))
        }
        None => Ok(leaf.clone()),
    })
}

/// Undoes [`comparable`].
pub(super) fn ordinary(state: &State<'_, '_>, value: &Value) -> Result<Value, Error> {
    map_leaves(state, value, 0, &|leaf| {
        let integer = leaf.downcast_object_ref::<Decimal>().and_then(|decimal| as_integer(&decimal.digits));
        Ok(integer.unwrap_or_else(|| leaf.clone()))
    })
}

/// For work on a text that the engine does not count, at the engine's own rate.
pub(super) fn charge_for_text(state: &State<'_, '_>, value: &Value) -> Result<(), Error> {
    state.consume_fuel(value.as_str().map_or(0, |text| text.len() as u64 / 64))
}

fn map_leaves(
    state: &State<'_, '_>,
    value: &Value,
    depth: usize,
    change: &dyn Fn(&Value) -> Result<Value, Error>,
) -> Result<Value, Error> {
    if depth > 2 * MAX_DEPTH {
        return Err(refuse("a value is nested too deeply"));
    }
    let inner = |item: &Value| charge_for_text(state, item).and_then(|()| map_leaves(state, item, depth + 1, change));
    let items = || Ok::<_, Error>(value.try_iter()?.map(|item| state.consume_fuel(1).map(|()| item)));
    match value.kind() {
        _ if value.downcast_object_ref::<Group>().is_some() => {
            let [grouper, list] = [0, 1].map(|index| inner(&value.get_item_by_index(index)?));
            Ok(Value::from_object(Group([grouper?, list?])))
        }
        ValueKind::Seq | ValueKind::Iterable => items()?.map(|item| inner(&item?)).collect(),
        ValueKind::Map => {
            let pairs = items()?.map(|key| key.and_then(|key| Ok((inner(&key)?, inner(&value.get_item(&key)?)?))));
            Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, _>>()?))
        }
        _ => change(value),
    }
}

/// What `groupby` gives: a pair whose halves have names.
#[derive(Debug)]
pub(super) struct Group(pub [Value; 2]);

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let named = ["grouper", "list"].iter().position(|name| key.as_str() == Some(name));
        self.0.get(named.or(key.as_usize())?).cloned()
    }

    fn enumerate(self: &Arc<Self>) -> minijinja::value::Enumerator {
        minijinja::value::Enumerator::Seq(2)
    }
}
