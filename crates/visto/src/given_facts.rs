//! Facts that are given to a command, and stand in for their sources.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use visto_core::{Json, action::Action, fact::Finding, json::Object, question::Question};

/// For each fact, a record that has the given values where the action looks for them.
#[derive(Clone, Default)]
pub struct GivenFacts(Object);

/// The file has the form of a request's `facts`.
pub fn read_values(file: &Path) -> Result<Json> {
    let read = || anyhow::Ok(Json::parse(&std::fs::read(file)?)?);
    read().with_context(|| format!("cannot use {}", file.display()))
}

impl GivenFacts {
    pub fn new(action: &Action, values: &Json) -> Result<Self> {
        let mut records = Object::new();
        for (fact, mut fields) in action.fact_pointers() {
            let given = values.get(fact).and_then(Json::as_object);
            let given = given.with_context(|| format!("the facts need an object under `{fact}`"))?;
            for name in given.keys() {
                ensure!(fields.iter().any(|(known, _)| known == name), "`facts.{fact}` has no field `{name}`");
            }
            // A whole comes before its parts.
            fields.sort_by_key(|(_, pointer)| pointer.len());
            let mut record = Json::Null;
            for (pointer, value) in fields.iter().filter_map(|(name, pointer)| Some((pointer, given.get(*name)?))) {
                put(&mut record, &pointer.split('/').skip(1).collect::<Vec<_>>(), value);
            }
            records.insert(fact.into(), record);
        }
        Ok(Self(records))
    }

    pub fn find(&self, question: &Question) -> Finding {
        self.0.get(&question.fact).cloned().map_or_else(|| Finding::Absent("It was not given.".into()), Finding::Record)
    }
}

fn put(place: &mut Json, steps: &[&str], value: &Json) {
    let Some((step, rest)) = steps.split_first() else { return place.clone_from(value) };
    if place.is_null() {
        *place = Object::new().into();
    }
    let inner = match place {
        Json::Object(object) => Some(object.entry(step.replace("~1", "/").replace("~0", "~")).or_default()),
        Json::Array(items) => step.parse().ok().and_then(|index: usize| items.get_mut(index)),
        _ => None,
    };
    inner.into_iter().for_each(|inner| put(inner, rest, value));
}
