//! Keeps the digits of the configuration's numbers, which the TOML reader would round to floats.

use std::ops::Range;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
use visto_core::json::{Number, Setting};

/// The keys of an action under which any number can stand. Elsewhere a decimal is a mistake, and is reported as one.
const KEYS: [&str; 7] = ["json", "arguments", "records", "form", "one_of", "min", "max"];

/// Gives the place of a number that JSON does not have.
pub(super) fn keep(root: &mut DeTable<'_>) -> Result<(), Range<usize>> {
    root.iter_mut().try_for_each(|(key, value)| match &**key.get_ref() {
        "actions" | "destinations" => keep_in(value, false),
        "vars" => keep_in(value, true),
        _ => Ok(()),
    })
}

fn keep_in(value: &mut Spanned<DeValue<'_>>, is_setting: bool) -> Result<(), Range<usize>> {
    let span = value.span();
    let digits = match value.get_mut() {
        DeValue::Array(items) => return items.iter_mut().try_for_each(|item| keep_in(item, is_setting)),
        DeValue::Table(table) => {
            let mut entries = table.iter_mut();
            return entries.try_for_each(|(key, value)| keep_in(value, is_setting || KEYS.contains(&&**key.get_ref())));
        }
        DeValue::Float(float) if is_setting => float.as_str(),
        DeValue::Integer(long) if is_setting && long.radix() == 10 && long.as_str().parse::<i64>().is_err() => {
            long.as_str()
        }
        _ => return Ok(()),
    };
    let digits = digits.trim_start_matches('+').replace('_', "");
    Number::parse(&digits).ok_or(span.clone())?;
    let mut table = DeTable::new();
    table
        .insert(Spanned::new(span.clone(), Setting::DIGITS.into()), Spanned::new(span, DeValue::String(digits.into())));
    *value.get_mut() = DeValue::Table(table);
    Ok(())
}
