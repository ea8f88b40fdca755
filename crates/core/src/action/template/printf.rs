//! The `format` filter. `%f` is written here from the exact number, and the rest is left to the engine.

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive};
use minijinja::{
    Error, State, Value, filters,
    value::{Rest, ValueOrKwargs},
};

use super::{
    arithmetic::round,
    decimal::{Decimal, MAX_DIGITS, exact, of_exact, too_long},
};

/// One `%(key)flags width.places conversion`.
struct Spec<'a> {
    whole: &'a str,
    key: Option<&'a str>,
    flags: &'a str,
    width: &'a str,
    places: Option<&'a str>,
    conversion: char,
}

impl<'a> Spec<'a> {
    fn read(text: &'a str) -> Option<Self> {
        let split = |text: &'a str, among: &str| text.split_at(text.find(|c| !among.contains(c)).unwrap_or(text.len()));
        let rest = text.strip_prefix('%')?;
        let keyed = rest.strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (key, rest) = keyed.map_or((None, rest), |(key, rest)| (Some(key), rest));
        let (flags, rest) = split(rest, "#0- +");
        let (width, rest) = split(rest, "0123456789");
        let places = rest.strip_prefix('.').map(|rest| split(rest, "0123456789"));
        let (_, rest) = split(places.map_or(rest, |(_, rest)| rest), "hlL");
        let conversion = rest.chars().next()?;
        let whole = &text[..text.len() - rest.len() + conversion.len_utf8()];
        Some(Self { whole, key, flags, width, places: places.map(|(places, _)| places), conversion })
    }

    fn write(&self, number: &BigDecimal, places: u16, mode: RoundingMode) -> Result<String, Error> {
        let rounded = round(number, places.into(), mode)?;
        let sign = match () {
            () if rounded.is_negative() => "-",
            () if self.flags.contains('+') => "+",
            () if self.flags.contains(' ') => " ",
            () => "",
        };
        let digits = of_exact(rounded.abs())?.to_string();
        let gap = usize::from(count(self.width)?).saturating_sub(sign.len() + digits.len());
        Ok(match () {
            () if self.flags.contains('-') => format!("{sign}{digits}{}", " ".repeat(gap)),
            () if self.flags.contains('0') => format!("{sign}{}{digits}", "0".repeat(gap)),
            () => format!("{}{sign}{digits}", " ".repeat(gap)),
        })
    }
}

fn count(digits: &str) -> Result<u16, Error> {
    let count = if digits.is_empty() { Some(0) } else { digits.parse().ok() };
    count.filter(|count| u64::from(*count) <= MAX_DIGITS).ok_or_else(too_long)
}

pub(super) fn format(state: &mut State<'_, '_>, pattern: &Value, given: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let given = given.into_values();
    let Some(mut rest) = pattern.as_str() else { return Err(super::decimal::refuse("`format` needs a text")) };
    let (mut written, mut kept, mut next) = (String::new(), Vec::new(), 0);
    while let Some((at, spec)) = rest.find('%').and_then(|at| Some((at, Spec::read(&rest[at..])?))) {
        state.consume_fuel(4)?;
        written += &rest[..at];
        rest = &rest[at + spec.whole.len()..];
        let takes_next = spec.key.is_none() && spec.conversion != '%';
        let value = match spec.key {
            Some(key) => given.first().and_then(|all| all.get_attr(key).ok()),
            None => given.get(next).filter(|_| takes_next).cloned(),
        };
        next += usize::from(takes_next);
        let number = value.as_ref().filter(|_| spec.conversion != 's').map(exact).transpose()?.flatten();
        let is_ours = value.as_ref().is_some_and(|value| value.downcast_object_ref::<Decimal>().is_some());
        let text = match (number, spec.conversion) {
            (Some(number), 'f' | 'F') => {
                spec.write(&number, spec.places.map_or(Ok(6), count)?, RoundingMode::HalfUp)?
            }
            (Some(number), 'd' | 'i') if is_ours => spec.write(&number, 0, RoundingMode::Down)?,
            (number, conversion) => {
                // These two ask for a float's notation.
                let float =
                    number.filter(|_| is_ours && "eEgG".contains(conversion)).and_then(|number| number.to_f64());
                kept.extend(float.map(Value::from).or(value).filter(|_| takes_next));
                spec.whole.into()
            }
        };
        state.consume_fuel(text.len() as u64 / 16)?;
        written += &text;
    }
    written += rest;
    let pattern = if pattern.is_safe() { Value::from_safe_string(written) } else { Value::from(written) };
    let arguments: Vec<_> = [pattern].into_iter().chain(kept).chain(given.into_iter().skip(next)).collect();
    Value::from_function(filters::format).call(state, &arguments)
}
