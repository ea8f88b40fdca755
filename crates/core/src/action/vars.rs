//! Values that the operator names once, for rules and templates to read as `vars.NAME`.

use std::{mem::discriminant, sync::Arc};

use indexmap::IndexMap;

use super::mistake::{Mistake, check_member_name};
use crate::{
    Json,
    json::{Object, Setting},
};

const MAX_VALUE_BYTES: usize = 64 << 10;

/// A value for each declared name. Clones share them.
#[derive(Debug, Default, Clone, PartialEq)]
pub struct Vars(Arc<Object>);

impl Vars {
    /// Each default also settles what kind of value its name takes. A mistake's path starts at the name.
    pub fn declare(defaults: &IndexMap<String, Setting>) -> Result<Self, Mistake> {
        let declare = |(name, default): (&String, &Setting)| {
            let default = Json::from(default);
            check_member_name(name).and_then(|()| check_value(&default)).map_err(Mistake::at(&[name]))?;
            Ok((name.clone(), default))
        };
        defaults.iter().map(declare).collect::<Result<_, _>>().map(|all| Self(Arc::new(all)))
    }

    /// These, with other values for some of the names. Gives a mistake for each value that does not fit.
    pub fn with(&self, values: &Object) -> Result<Self, Vec<Mistake>> {
        let check = |(name, value): (&String, &Json)| {
            let default = self.0.get(name).ok_or_else(|| match self.names().join(", ") {
                none if none.is_empty() => "is not declared, because the configuration has no [vars]. Remove it".into(),
                names => format!("is not declared under [vars]. Use one of: {names}"),
            });
            let checked = default.and_then(|default| check_alike(default, value)).and_then(|()| check_value(value));
            checked.map_err(Mistake::at(&[name])).err()
        };
        let mistakes: Vec<_> = values.iter().filter_map(check).collect();
        if !mistakes.is_empty() {
            return Err(mistakes);
        }
        let mut all = self.clone();
        if !values.is_empty() {
            Arc::make_mut(&mut all.0).extend(values.clone());
        }
        Ok(all)
    }

    pub fn values(&self) -> &Object {
        &self.0
    }

    pub(super) fn names(&self) -> Vec<&str> {
        self.0.keys().map(String::as_str).collect()
    }
}

fn check_value(value: &Json) -> Result<(), String> {
    fn check_parts(value: &Json) -> Result<(), String> {
        match value {
            Json::Null => Err("must not be null, or hold a null".into()),
            Json::Number(number) if number.exact().is_none() => Err("has a number of more than 100 digits".into()),
            Json::Array(items) => items.iter().try_for_each(check_parts),
            // This is how the TOML reader hands over a date.
            Json::Object(table) if table.keys().any(|key| key.starts_with("$__toml")) => {
                Err("has a date or a time without quotes. Add them".into())
            }
            Json::Object(table) => table.values().try_for_each(check_parts),
            _ => Ok(()),
        }
    }
    if value.to_string().len() > MAX_VALUE_BYTES {
        return Err(format!("must come to at most {} KiB", MAX_VALUE_BYTES >> 10));
    }
    check_parts(value)
}

/// Rules were checked against the default's kind, so a value of another kind would make them fail.
fn check_alike(default: &Json, value: &Json) -> Result<(), String> {
    let parts = |whole: &'_ Json| -> Vec<Json> {
        whole.as_object().map_or_else(|| whole.items().to_vec(), |table| table.values().cloned().collect())
    };
    if discriminant(default) != discriminant(value) {
        return Err(format!("must be {}, as its default is", default.kind()));
    }
    let (examples, parts) = (parts(default), parts(value));
    let is_alike = |part: &&Json| examples.iter().any(|example| discriminant(example) == discriminant(*part));
    match parts.iter().find(|part| !is_alike(part)).zip(examples.first()) {
        Some((odd, example)) => Err(format!("holds {}, where its default holds {}", odd.kind(), example.kind())),
        None => Ok(()),
    }
}
