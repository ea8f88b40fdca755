//! `[actions.NAME.facts.NAME]`: where a fact is read, and which of the record's fields are kept.

use std::sync::Arc;

use indexmap::IndexMap;
use serde::Deserialize;

use super::{
    Destination, Field, Mistake, Shape, Values,
    message::Inquiry,
    mistake::check_member_name,
    schema::COMPARE_WITH,
    shape::{Content, Given},
};
use crate::{
    Refusal,
    fact::{Reply, value_at},
    json::Setting,
    question::Question,
    refusal::Flaws,
    revision::{Fact, FactField, FieldLook, FieldType},
};

const MAX_SOURCES: usize = 8;
const MAX_FIELDS: usize = 50;
const MAX_VALUE_BYTES: usize = 16 << 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct SourceSpec {
    via: String,
    label: Option<String>,
    path: Option<String>,
    tool: Option<String>,
    #[serde(alias = "arguments")]
    json: Option<IndexMap<String, Setting>>,
    fields: IndexMap<String, KeptSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { from = "/total", type = "number" }"#)]
struct KeptSpec {
    from: String,
    #[serde(rename = "type")]
    kind: FieldType,
    label: Option<String>,
    unit: Option<String>,
    scale: Option<u8>,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    list: bool,
    recheck: Option<bool>,
}

#[derive(Debug)]
pub(super) struct Source {
    name: String,
    label: Option<String>,
    pub via: String,
    inquiry: Inquiry,
    kept: IndexMap<String, Kept>,
}

#[derive(Debug)]
struct Kept {
    field: Field,
    from: String,
    recheck: bool,
}

impl Source {
    /// Adds their fields to `shape` only afterwards, so no source depends on another, and all are read at once.
    pub fn compile_all(
        specs: IndexMap<String, SourceSpec>,
        shape: &mut Shape,
        destinations: &[Destination],
    ) -> Result<Arc<[Self]>, Mistake> {
        Mistake::unless(specs.len() <= MAX_SOURCES, &["facts"], format!("has more than {MAX_SOURCES} sources"))?;
        let is_taken = !specs.is_empty() && shape.declared().is_some_and(|all| all.contains(&Given::Facts.as_str()));
        Mistake::unless(!is_taken, &["facts"], "cannot be used together with a field named `facts`. Rename the field")?;
        let compile = |(name, spec): (String, SourceSpec)| {
            Self::compile(&name, spec, shape, destinations).map_err(|mistake| mistake.under(&["facts", &name]))
        };
        let sources: Arc<[Self]> = specs.into_iter().map(compile).collect::<Result<_, _>>()?;
        let fields =
            |source: &Self| source.kept.iter().map(|(name, kept)| (name.clone(), kept.field.clone())).collect();
        shape.facts = Arc::new(sources.iter().map(|source| (source.name.clone(), fields(source))).collect());
        if let Content::Fields(fields) = &shape.content {
            for (name, field) in fields {
                check_comparison(field, shape).map_err(Mistake::at(&["fields", name, "compare_with"]))?;
            }
        }
        if let Content::Schema(schema) = &shape.content {
            for look in schema.looks() {
                let at = |problem| {
                    Mistake::at(&["schema"])(format!("has an `{COMPARE_WITH}` on `{}` that {problem}", look.name))
                };
                check_comparison(&Field::plain(look.clone(), true, false), shape).map_err(at)?;
            }
        }
        Ok(sources)
    }

    fn compile(name: &str, spec: SourceSpec, shape: &Shape, destinations: &[Destination]) -> Result<Self, Mistake> {
        let SourceSpec { via, label, path, tool, json, fields } = spec;
        check_member_name(name).map_err(Mistake::at(&[]))?;
        let destination = destinations.iter().find(|destination| destination.name == via).ok_or_else(|| {
            Mistake::at(&["via"])(format!("names no destination. Add [destinations.{via}], or correct the name"))
        })?;
        let fits = (1..=MAX_FIELDS).contains(&fields.len());
        Mistake::unless(fits, &["fields"], format!("must name 1 to {MAX_FIELDS} of the record's fields"))?;
        let keep = |(name, spec): (String, KeptSpec)| {
            let kept = Kept::compile(&name, spec).map_err(|mistake| mistake.under(&["fields", &name]))?;
            Ok((name, kept))
        };
        let kept = fields.into_iter().map(keep).collect::<Result<_, _>>()?;
        Ok(Self {
            name: name.into(),
            label,
            inquiry: Inquiry::compile(destination, path, tool, json, shape)?,
            via,
            kept,
        })
    }

    pub fn question(&self, values: Values<'_>, flaws: &mut Flaws) -> Option<Question> {
        Some(Question { fact: self.name.clone(), source: self.via.clone(), call: self.inquiry.render(values, flaws)? })
    }

    /// Keeps the named fields, and nothing else of the record.
    pub fn read(&self, reply: &Reply) -> Result<Fact, Refusal> {
        let (record, mut flaws) = (reply.record()?, Flaws::default());
        let keep = |(name, Kept { field, from, recheck }): (&String, &Kept)| {
            let value = value_at(record, from);
            let is_long = value.to_text().len() > MAX_VALUE_BYTES;
            let checked =
                if is_long { Err(format!("is over {} KiB", MAX_VALUE_BYTES >> 10)) } else { field.check_read(&value) };
            if let Err(problem) = checked {
                let problem = format!("cannot be read: in the record from `{}`, `{from}` {problem}", self.via);
                flaws.add(format!("facts.{}.{name}", self.name), problem);
            }
            let (look, from) = (field.look(name), from.clone());
            FactField { look, from, value, recheck: *recheck, changed: false, was: Default::default() }
        };
        let fields = self.kept.iter().map(keep).collect();
        flaws.check()?;
        let Question { fact: name, source, call } = reply.question.clone();
        let (label, origin) = (self.label.clone(), reply.origin.clone());
        Ok(Fact { name, label, source, origin, call, read_at: reply.at, fields })
    }

    /// Each field's name and pointer, under the fact's name.
    pub fn pointers(&self) -> (&str, Vec<(&str, &str)>) {
        (&self.name, self.kept.iter().map(|(name, kept)| (name.as_str(), kept.from.as_str())).collect())
    }
}

impl Kept {
    fn compile(name: &str, spec: KeptSpec) -> Result<Self, Mistake> {
        let KeptSpec { from, kind, label, unit, scale, optional, list, recheck } = spec;
        check_member_name(name).map_err(Mistake::at(&[]))?;
        let escapes_well = from.split('~').skip(1).all(|after| after.starts_with(['0', '1']));
        let is_pointer = (from.is_empty() || from.starts_with('/')) && escapes_well;
        Mistake::unless(is_pointer, &["from"], "must be a JSON pointer, such as /total/amount")?;
        Mistake::unless(kind != FieldType::File, &["type"], "cannot be `file` in a fact")?;
        let look = FieldLook { name: name.into(), kind, label, unit, scale, editable: false, compare_with: None };
        let field = Field::plain(look, optional, list);
        field.check_options().map_err(Mistake::at(&[]))?;
        Ok(Self { field, from, recheck: recheck.unwrap_or(true) })
    }
}

fn check_comparison(field: &Field, shape: &Shape) -> Result<(), String> {
    let Some(path) = &field.compare_with else { return Ok(()) };
    let names = path.strip_prefix("facts.").and_then(|names| names.split_once('.'));
    let fact = names.and_then(|(fact, name)| shape.facts.get(fact)?.get(name));
    field.check_comparable(fact.ok_or("must name one of this action's facts, such as facts.order.price")?)
}
