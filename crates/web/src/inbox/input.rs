//! One editable field as a control, and what was typed in it as a value again.

use visto_channels::card::{label_of, laid_out};
use visto_core::{
    Json,
    json::Number,
    revision::{FieldLook, FieldType},
};

use super::visitor::Visitor;

pub struct Input<'a> {
    pub look: &'a FieldLook,
    pub label: String,
    pub text: String,
    /// What it must be one of, if the action says.
    pub choices: Vec<String>,
    pub is_list: bool,
    pub problem: Option<String>,
}

impl<'a> Input<'a> {
    /// `schema` is the field's own, as the action has it now.
    pub fn new(look: &'a FieldLook, schema: Option<&Json>, is_optional: bool, value: Option<&Json>) -> Self {
        let keyword = |name: &str| schema.and_then(|schema| schema.get(name));
        let is_list = keyword("type").and_then(Json::as_str) == Some("array") || matches!(value, Some(Json::Array(_)));
        let mut input =
            Self { look, label: label_of(look), text: String::new(), choices: Vec::new(), is_list, problem: None };
        input.text = input.write(value);
        input.choices = match keyword("enum") {
            _ if is_list => Vec::new(),
            Some(choices) => choices.items().iter().map(|choice| input.write(Some(choice))).collect(),
            None if look.kind == FieldType::Boolean => vec!["true".into(), "false".into()],
            None => Vec::new(),
        };
        if !input.choices.is_empty() && !input.choices.contains(&input.text) {
            input.choices.insert(0, input.text.clone());
        }
        if is_optional && !input.choices.is_empty() && !input.choices.contains(&String::new()) {
            input.choices.insert(0, String::new());
        }
        input
    }

    pub fn name(&self) -> String {
        format!("field.{}", self.look.name)
    }

    /// Lines cannot part the items of a list whose items have lines of their own.
    pub fn is_json(&self) -> bool {
        self.look.kind == FieldType::Json || (self.is_list && self.look.kind == FieldType::Text)
    }

    pub fn has_lines(&self) -> bool {
        self.is_list || matches!(self.look.kind, FieldType::Text | FieldType::Json) || self.text.contains(['\n', '\r'])
    }

    fn write(&self, value: Option<&Json>) -> String {
        let bare = FieldLook { unit: None, ..self.look.clone() };
        match value {
            None | Some(Json::Null) => String::new(),
            Some(value) if self.is_json() => laid_out(value),
            Some(value) => value.items().iter().map(|item| bare.show(item)).collect::<Vec<_>>().join("\n"),
        }
    }

    /// A field that was not touched keeps its exact value, whatever the browser made of its line breaks.
    /// What does not parse goes on as text, for the core to refuse in its own words.
    pub fn read(&self, typed: &str, old: Option<&Json>) -> Option<Json> {
        let as_sent = |text: &str| text.replace("\r\n", "\n").replace('\r', "\n").replace('\0', "\u{fffd}");
        let typed = as_sent(typed);
        if typed == as_sent(&self.write(old)) {
            return old.cloned();
        }
        let item = |text: &str| match self.look.kind {
            FieldType::Boolean => text.trim().parse().map_or_else(|_| Json::String(text.into()), Json::Bool),
            kind if kind.is_numeric() => match Number::unscaled(text.trim(), self.look.scale.unwrap_or(0).into()) {
                Some(number) if old.and_then(Json::as_str).is_some() => Json::String(number.digits().into()),
                number => number.map_or_else(|| Json::String(text.into()), Json::Number),
            },
            FieldType::Text | FieldType::String => Json::String(text.into()),
            _ => Json::String(text.trim().into()),
        };
        if typed.trim().is_empty() {
            None
        } else if self.is_json() {
            Some(Json::parse(typed.as_bytes()).unwrap_or(Json::String(typed)))
        } else if self.is_list {
            Some(Json::Array(typed.lines().filter(|line| !line.trim().is_empty()).map(item).collect()))
        } else {
            Some(item(&typed))
        }
    }

    /// The core's words are for programmers, in English, and in the units that are stored.
    pub fn explain(&self, problem: &str, v: &Visitor) -> String {
        let bound = |end: &str| {
            let bound = problem.strip_prefix(&format!("must be at {end} "))?;
            Some(match bound.strip_suffix(" characters long") {
                Some(length) => v.with(&format!("must-have-at-{end}"), length),
                None => v.with(&format!("must-be-at-{end}"), self.look.show(&Json::String(bound.into()))),
            })
        };
        let is_of_form = problem.strip_prefix("must be ") == Some(self.look.kind.expected());
        match (self.look.kind, self.look.scale) {
            (FieldType::Integer, Some(decimals @ 1..)) if is_of_form => v.count("must-have-decimals", decimals),
            (kind, _) if is_of_form => v.of("must-be", kind),
            _ if problem == "must not be left empty" => v.t("must-be-filled"),
            _ => bound("least").or_else(|| bound("most")).unwrap_or_else(|| v.with("must-be-other", problem)),
        }
    }

    /// Nothing else would refuse it: to the core, text is good JSON too.
    pub fn is_broken_json(&self) -> bool {
        self.is_json() && !self.text.trim().is_empty() && Json::parse(self.text.as_bytes()).is_err()
    }
}
