//! The engine's filters and tests that look at numbers, made to know exact ones.

use bigdecimal::{BigDecimal, RoundingMode};
use minijinja::{
    Environment, Error, State, Value, filters,
    value::{Kwargs, Rest, ValueOrKwargs},
};

use super::{
    arithmetic::{calculate, round},
    decimal::{Decimal, Group, charge_for_text, comparable, exact, of_digits, of_exact, ordinary, refuse},
    printf,
};
use crate::json::Number;

const ORDERING_FILTERS: [&str; 6] = ["min", "max", "sort", "dictsort", "unique", "groupby"];
const COMPARING_TESTS: [&str; 16] =
    ["eq", "equalto", "==", "ne", "!=", "lt", "lessthan", "<", "le", "<=", "gt", "greaterthan", ">", "ge", ">=", "in"];

/// Has the engine's filters and tests as they come.
static ENGINE: std::sync::LazyLock<Environment<'static>> = std::sync::LazyLock::new(Environment::new);

pub(super) fn make_exact(environment: &mut Environment<'static>) {
    environment.add_filter("round", round_to);
    environment.add_filter("sum", sum);
    environment.add_filter("abs", |value: &Value| of_exact(number(value)?.abs()));
    environment.add_filter("int", int);
    environment.add_filter("float", float);
    environment.add_filter("format", printf::format);
    for name in ORDERING_FILTERS {
        environment.add_filter(name, move |state: &mut State<'_, '_>, value: &Value, rest: Rest<ValueOrKwargs>| {
            in_order(state, name, value, rest.into_values())
        });
    }
    for name in COMPARING_TESTS {
        environment.add_test(name, move |state: &mut State<'_, '_>, left: &Value, right: &Value| {
            charge_for_text(state, right)?;
            ENGINE.empty_state().perform_test(name, &[comparable(state, left)?, comparable(state, right)?])
        });
    }
    let is_whole = |value: &Value| value.downcast_object_ref::<Decimal>().map(Decimal::is_written_whole);
    environment.add_test("number", move |value: &Value| value.is_number() || is_whole(value).is_some());
    environment.add_test("float", move |value: &Value| is_whole(value) == Some(false));
    for name in ["integer", "int"] {
        environment.add_test(name, move |value: &Value| value.is_integer() || is_whole(value) == Some(true));
    }
    environment
        .add_test("divisibleby", |state: &mut State<'_, '_>, value: &Value, by: &Value| leaves(state, value, by, 0));
    environment.add_test("even", |state: &mut State<'_, '_>, value: &Value| leaves(state, value, &2.into(), 0));
    environment.add_test("odd", |state: &mut State<'_, '_>, value: &Value| leaves(state, value, &2.into(), 1));
}

fn number(value: &Value) -> Result<BigDecimal, Error> {
    exact(value)?.ok_or_else(|| refuse("it needs a number, and found something else"))
}

fn leaves(state: &mut State<'_, '_>, value: &Value, divisor: &Value, remainder: u8) -> Result<bool, Error> {
    Ok(exact(value)?.is_some() && number(&calculate(state, value, "%", divisor)?)? == remainder)
}

fn round_to(value: &Value, places: Option<i64>, method: Option<&str>, named: Kwargs) -> Result<Value, Error> {
    let places = places.or(named.get("precision")?).unwrap_or(0);
    let mode = match method.or(named.get("method")?).unwrap_or("common") {
        "common" => RoundingMode::HalfUp,
        "even" => RoundingMode::HalfEven,
        "ceil" => RoundingMode::Ceiling,
        "floor" => RoundingMode::Floor,
        _ => return Err(refuse("the method of `round` must be common, even, ceil or floor")),
    };
    named.assert_all_used()?;
    of_exact(round(&number(value)?, places, mode)?)
}

fn sum(
    state: &mut State<'_, '_>,
    items: &Value,
    attribute: Option<&str>,
    start: Option<Value>,
    named: Kwargs,
) -> Result<Value, Error> {
    let attribute = attribute.or(named.get("attribute")?);
    let mut total = start.or(named.get("start")?).unwrap_or(0.into());
    named.assert_all_used()?;
    let items = match attribute {
        Some(path) => {
            state.apply_filter("map", &[items.clone(), Kwargs::from_iter([("attribute", path.into())]).into()])?
        }
        None => state.apply_filter("list", std::slice::from_ref(items))?,
    };
    for item in items.try_iter()?.filter(|item| !item.is_undefined()) {
        state.consume_fuel(1)?;
        total = calculate(state, &total, "+", &item)?;
    }
    Ok(total)
}

/// A number, or a text that spells one.
fn as_number(value: &Value) -> Result<Option<BigDecimal>, Error> {
    match value.as_str().and_then(Number::parse) {
        Some(number) => exact(&of_digits(number.digits())),
        None => exact(value),
    }
}

fn int(state: &mut State<'_, '_>, value: &Value, rest: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let rest = rest.into_values();
    let has_base =
        rest.len() > 1 || rest.iter().any(|named| named.get_attr("base").is_ok_and(|base| !base.is_undefined()));
    match as_number(value)?.filter(|_| !has_base) {
        Some(number) => of_exact(round(&number, 0, RoundingMode::Down)?),
        None => Value::from_function(filters::int).call(state, &[vec![value.clone()], rest].concat()),
    }
}

fn float(state: &mut State<'_, '_>, value: &Value, rest: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let read = match as_number(value)? {
        Some(number) => return of_exact(number.with_scale(number.fractional_digit_count().max(1))),
        None => {
            Value::from_function(filters::float).call(state, &[vec![value.clone()], rest.into_values()].concat())?
        }
    };
    match read.is_number() {
        true => of_exact(number(&read)?),
        false => Ok(read),
    }
}

fn in_order(state: &mut State<'_, '_>, name: &str, value: &Value, rest: Vec<Value>) -> Result<Value, Error> {
    let arguments = [vec![comparable(state, value)?], rest].concat();
    let mut ordered = ENGINE.empty_state().apply_filter(name, &arguments)?;
    if name == "groupby" {
        let group =
            |pair: Value| Ok(Value::from_object(Group([pair.get_item_by_index(0)?, pair.get_item_by_index(1)?])));
        ordered = ordered.try_iter()?.map(group).collect::<Result<_, Error>>()?;
    }
    ordinary(state, &ordered)
}
