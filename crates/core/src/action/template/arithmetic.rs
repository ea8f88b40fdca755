//! Exact arithmetic, as the filters that stand in for operators. A result keeps its places: 1.10 * 3 is 3.30.

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};
use minijinja::{AutoEscape, Environment, Error, State, Value, value::ValueKind};

use super::decimal::{self, MAX_DIGITS, exact, length, of_exact, refuse, too_long};

/// As in rules.
const QUOTIENT_DIGITS: u64 = 50;
/// Long numbers take longer, and so use up more of a template's steps.
const DIGITS_PER_STEP: u64 = 16;
const MAX_REPEATED_BYTES: usize = 4 << 20;

pub(super) fn add_operators(environment: &mut Environment<'static>) {
    environment.add_filter(
        "exact_operator",
        |state: &mut State<'_, '_>, left: &Value, operator: &str, right: &Value| {
            calculate(state, left, operator, right)
        },
    );
    environment.add_filter("exact_number", decimal::of_digits);
    environment
        .add_filter("exact_comparable", |state: &State<'_, '_>, value: &Value| decimal::comparable(state, value));
}

pub(super) fn calculate(
    state: &mut State<'_, '_>,
    left: &Value,
    operator: &str,
    right: &Value,
) -> Result<Value, Error> {
    let Some((a, b)) = exact(left)?.zip(exact(right)?) else { return of_other_values(state, left, operator, right) };
    state.consume_fuel((length(&a) + length(&b)) / DIGITS_PER_STEP)?;
    let (a_places, b_places) = (places(&a), places(&b));
    let result = match operator {
        "+" => (a + b).with_scale(a_places.max(b_places)),
        "-" => (a - b).with_scale(a_places.max(b_places)),
        "*" => (a * b).with_scale(a_places + b_places),
        "**" => power(&a, &b)?,
        _ if b.is_zero() => return Err(refuse("it divides by zero")),
        "/" => quotient(&a, &b),
        "//" => floor_quotient(&a, &b),
        _ => (&a - floor_quotient(&a, &b) * &b).with_scale(a_places.max(b_places)),
    };
    state.consume_fuel(length(&result) / DIGITS_PER_STEP)?;
    of_exact(result)
}

fn places(value: &BigDecimal) -> i64 {
    value.fractional_digit_count().max(0)
}

fn quotient(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    let quotient = (a / b).with_prec(QUOTIENT_DIGITS).normalized();
    quotient.with_scale(places(&quotient).max(places(a) - places(b)))
}

fn floor_quotient(a: &BigDecimal, b: &BigDecimal) -> BigDecimal {
    let whole = |value: &BigDecimal| value.with_scale(places(a).max(places(b))).into_bigint_and_scale().0;
    let (a, b) = (whole(a), whole(b));
    let was_rounded_up = !(&a % &b).is_zero() && a.is_negative() != b.is_negative();
    BigDecimal::from(a / b - u8::from(was_rounded_up))
}

fn power(base: &BigDecimal, exponent: &BigDecimal) -> Result<BigDecimal, Error> {
    if !exponent.is_integer() {
        return Err(refuse("an exponent must be a whole number, for the result to be exact"));
    }
    let times = exponent.abs().to_u32().filter(|times| u64::from(*times) * length(base) <= MAX_DIGITS);
    let times = times.ok_or_else(too_long)?;
    let (digits, scale) = base.as_bigint_and_exponent();
    let power = BigDecimal::new(digits.pow(times), scale * i64::from(times));
    match exponent.is_negative() {
        true if power.is_zero() => Err(refuse("it divides by zero")),
        true => Ok(quotient(&1.into(), &power)),
        false => Ok(power),
    }
}

/// To exactly so many places.
pub(super) fn round(value: &BigDecimal, places: i64, mode: RoundingMode) -> Result<BigDecimal, Error> {
    if places.unsigned_abs() > MAX_DIGITS { Err(too_long()) } else { Ok(value.with_scale_round(places, mode)) }
}

/// Joining and repeating texts and lists is left to the engine.
fn of_other_values(state: &mut State<'_, '_>, left: &Value, operator: &str, right: &Value) -> Result<Value, Error> {
    if let (Some(a), Some(b), "+") = (left.as_str(), right.as_str(), operator) {
        if *state.auto_escape() == AutoEscape::None || !(left.is_safe() || right.is_safe()) {
            return Ok(Value::from([a, b].concat()));
        }
        let [a, b] = [left, right].map(|text| state.apply_filter("escape", std::slice::from_ref(text)));
        return Ok(Value::from_safe_string(format!("{}{}", a?, b?)));
    }
    let is_collection =
        |value: &Value| matches!(value.kind(), ValueKind::String | ValueKind::Seq | ValueKind::Iterable);
    let is_too_often = |value: &Value, times: &Value| {
        let bytes = |times: usize| value.to_string().len().max(1).saturating_mul(times);
        is_collection(value) && times.as_usize().is_some_and(|times| bytes(times) > MAX_REPEATED_BYTES)
    };
    match () {
        () if left.is_undefined() || right.is_undefined() => Err(minijinja::ErrorKind::UndefinedError.into()),
        () if operator == "*" && (is_too_often(left, right) || is_too_often(right, left)) => {
            Err(refuse("it repeats a value too often"))
        }
        () if matches!(operator, "+" | "*") && (is_collection(left) || is_collection(right)) => {
            let expression = state.env().compile_expression(if operator == "+" { "a + b" } else { "a * b" })?;
            expression.eval(Value::from_pairs([("a", left.clone()), ("b", right.clone())]))
        }
        () => Err(refuse(format!("`{operator}` needs two numbers"))),
    }
}
