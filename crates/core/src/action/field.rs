//! Declared fields. A value either has exactly the expected form or is refused; nothing is guessed or converted.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use indexmap::IndexMap;
use serde::Deserialize;

use crate::{
    Json, Timestamp,
    authority::check_email,
    json::{Number, Object, Setting, object},
    refusal::Flaws,
    revision::{FieldLook, FieldType, FileInfo},
};

pub(super) const MAX_FILES: usize = 20;
const MAX_FILE_BYTES_IN_ALL: u64 = 40 << 20;

impl FieldType {
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Integer | Self::Number)
    }

    /// What rules take such a value for, in the words of [`Json::kind`].
    pub(super) fn kind(self) -> Option<&'static str> {
        match self {
            Self::Json | Self::File => None,
            Self::Integer | Self::Number => Some("a number"),
            Self::Boolean => Some("a boolean"),
            _ => Some("a string"),
        }
    }

    fn is_text(self) -> bool {
        matches!(self, Self::String | Self::Text | Self::Email | Self::Url)
    }

    fn accepts(self, value: &Json) -> bool {
        match (self, value) {
            (Self::Json, _) | (Self::Text, Json::String(_)) | (Self::Boolean, Json::Bool(_)) => true,
            (Self::String, Json::String(text)) => is_one_line(text),
            (Self::Email, Json::String(text)) => check_email(text).is_ok(),
            (Self::Url, Json::String(text)) => is_web_url(text),
            (Self::Integer, Json::Number(number)) => number.whole().is_some(),
            (Self::Number, _) => value.exact().is_some(),
            (Self::Date, Json::String(text)) => text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok(),
            (Self::Datetime, Json::String(text)) => text.parse::<Timestamp>().is_ok(),
            (Self::File, Json::String(text)) => crate::id::FileId::parse(text).is_some(),
            _ => false,
        }
    }

    pub fn expected(self) -> &'static str {
        match self {
            Self::String => "a string of one line",
            Self::Text => "a string",
            Self::Email => "one email address, such as name@example.com",
            Self::Url => "an http or https URL",
            Self::Integer => "a whole number of up to 100 digits without quotes, such as 1842",
            Self::Number => "a number of up to 100 digits with a decimal point and no separators, such as 89.10",
            Self::Boolean => "true or false, without quotes",
            Self::Date => "a date as YYYY-MM-DD, such as 2027-01-08",
            Self::Datetime => "an RFC 3339 time with an offset, such as 2027-01-08T17:00:00+01:00",
            Self::Json => "JSON",
            Self::File => "the id that POST /v1/files gave",
        }
    }

    /// Its `type` and `format` in JSON Schema.
    fn schema_words(self) -> (Option<&'static str>, Option<&'static str>) {
        match self {
            Self::String | Self::Text | Self::File => (Some("string"), None),
            Self::Email => (Some("string"), Some("email")),
            Self::Url => (Some("string"), Some("uri")),
            Self::Date => (Some("string"), Some("date")),
            Self::Datetime => (Some("string"), Some("date-time")),
            Self::Integer | Self::Number | Self::Boolean => (Some(self.as_str()), None),
            Self::Json => (None, None),
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { type = "string" }"#)]
pub struct Field {
    #[serde(rename = "type")]
    pub kind: FieldType,
    label: Option<String>,
    #[serde(default)]
    optional: bool,
    #[serde(default)]
    editable: bool,
    #[serde(default)]
    pub list: bool,
    one_of: Option<Vec<Setting>>,
    min: Option<Setting>,
    max: Option<Setting>,
    unit: Option<String>,
    scale: Option<u8>,
    /// The fact that it is shown beside, as in `facts.order.price`.
    pub(super) compare_with: Option<String>,
}

impl Field {
    /// One that takes any value of its type.
    pub(super) fn plain(look: FieldLook, optional: bool, list: bool) -> Self {
        let FieldLook { kind, label, unit, scale, editable, compare_with, .. } = look;
        Self { kind, label, optional, editable, list, one_of: None, min: None, max: None, unit, scale, compare_with }
    }

    /// Checks a value that a source gave. The error continues a sentence that starts with the value.
    pub(super) fn check_read(&self, value: &Json) -> Result<(), String> {
        let expected = self.kind.expected();
        match value {
            Json::Null if self.optional => Ok(()),
            Json::Null => Err("is missing".into()),
            Json::Array(items) if self.list && items.iter().all(|item| self.kind.accepts(item)) => Ok(()),
            _ if self.list => Err(format!("is not a list with each item {expected}")),
            _ if self.kind.accepts(value) => Ok(()),
            _ => Err(format!("is not {expected}")),
        }
    }

    pub(super) fn check_comparable(&self, fact: &Self) -> Result<(), String> {
        let is_alike = self.kind == fact.kind
            || (self.kind.is_numeric() && fact.kind.is_numeric())
            || (self.kind.is_text() && fact.kind.is_text());
        match (&self.unit, &fact.unit) {
            _ if self.list || fact.list => Err("compares single values, not lists. Remove it".into()),
            _ if !is_alike => {
                Err(format!("names a fact of type {}, and this field is of type {}", fact.kind, self.kind))
            }
            (Some(own), Some(other)) if own != other => {
                Err(format!("names a fact in {other}, and this field is in {own}"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn check_options(&self) -> Result<(), String> {
        let expected = self.kind.expected();
        if self
            .one_of
            .as_ref()
            .is_some_and(|all| all.is_empty() || !all.iter().all(|one| self.kind.accepts(&one.into())))
        {
            return Err(format!("needs a `one_of` with at least one choice, each {expected}"));
        }
        let bounds: Vec<_> = self.min.iter().chain(&self.max).map(|bound| self.measure_bound(bound)).collect();
        match bounds.as_slice() {
            _ if bounds.contains(&None) => {
                Err("has a `min` or `max` that does not fit its type. Use a number for numbers \
                 and for the length of text, and a quoted date for dates"
                    .into())
            }
            [min, max] if min > max => Err("has a `min` above its `max`. Swap them".into()),
            _ if self.scale.is_some_and(|scale| scale > 18 || !self.kind.is_numeric()) => {
                Err("can have a `scale` only if it is an integer or a number, and of 18 at most".into())
            }
            _ if self.editable && self.kind == FieldType::File => Err("is a file, which cannot be `editable`".into()),
            _ => Ok(()),
        }
    }

    /// What `min` and `max` compare: a number's value, a text's length, or a moment.
    fn measure(&self, value: &Json) -> Option<BigDecimal> {
        match self.kind {
            kind if kind.is_numeric() => value.exact(),
            kind if kind.is_text() => Some((value.as_str()?.chars().count() as u64).into()),
            FieldType::Date => Some(format!("{}T00:00:00Z", value.as_str()?).parse::<Timestamp>().ok()?.0.into()),
            FieldType::Datetime => Some(value.as_str()?.parse::<Timestamp>().ok()?.0.into()),
            _ => None,
        }
    }

    fn measure_bound(&self, bound: &Setting) -> Option<BigDecimal> {
        if self.kind.is_text() { Json::from(bound).exact() } else { self.measure(&bound.into()) }
    }

    fn check(&self, value: &Json) -> Result<(), String> {
        if !self.kind.accepts(value) {
            return Err(format!("must be {}", self.kind.expected()));
        }
        if let Some(choices) = &self.one_of {
            let choices: Vec<Json> = choices.iter().map(Json::from).collect();
            let same =
                |choice: &Json| if self.kind.is_numeric() { choice.exact() == value.exact() } else { choice == value };
            if !choices.iter().any(same) {
                return Err(format!("must be one of {}", Json::Array(choices)));
            }
        }
        for (bound, beyond, words) in
            [(&self.min, Ordering::Less, "at least"), (&self.max, Ordering::Greater, "at most")]
        {
            if let Some(bound) =
                bound.as_ref().filter(|bound| self.measure(value).cmp(&self.measure_bound(bound)) == beyond)
            {
                let unit = if self.kind.is_text() { " characters long" } else { "" };
                return Err(format!("must be {words} {}{unit}", Json::from(bound).to_text()));
            }
        }
        Ok(())
    }

    /// A blank stands for "not known yet" whatever the type, since that is how models leave a field out.
    fn is_unfilled(&self, value: &Json) -> bool {
        value.is_blank() || (self.list && *value == Json::Array(Vec::new()))
    }

    pub(super) fn operand(&self, value: &Json, files: &[FileInfo]) -> Option<Json> {
        match (self.kind, value) {
            (_, Json::Array(items)) if self.list && self.kind != FieldType::Json => {
                items.iter().map(|item| self.operand(item, files)).collect::<Option<_>>().map(Json::Array)
            }
            (FieldType::Integer, Json::Number(number)) => Some(number.whole().map_or(value.clone(), Json::Number)),
            (FieldType::Number, Json::String(digits)) => Number::parse(digits).map(Json::Number),
            (FieldType::File, Json::String(id)) => files.iter().find(|file| file.id.as_str() == id).map(|file| {
                let size = Number::parse(&file.size.to_string()).map_or(Json::Null, Json::Number);
                let (name, media_type) = (Json::String(file.name.clone()), Json::String(file.media_type.clone()));
                object([("name", name), ("media_type", media_type), ("size", size)])
            }),
            _ => Some(value.clone()),
        }
    }

    /// All that it can print, if that is one of a few texts.
    pub(super) fn text_choices(&self) -> Option<Vec<String>> {
        let choices = self.one_of.as_ref().filter(|_| self.kind.is_text() && !self.list)?;
        Some(choices.iter().map(|choice| Json::from(choice).to_text()).collect())
    }

    pub(super) fn look(&self, name: &str) -> FieldLook {
        let Self { kind, label, unit, scale, editable, compare_with, .. } = self.clone();
        FieldLook { name: name.into(), kind, label, unit, scale, editable, compare_with }
    }

    fn json_schema(&self) -> Json {
        let text = |text: &str| Json::String(text.into());
        let (kind, format) = self.kind.schema_words();
        let bounds = match self.kind {
            kind if kind.is_numeric() => Some(["minimum", "maximum"]),
            kind if kind.is_text() => Some(["minLength", "maxLength"]),
            _ => None,
        };
        let mut item = Object::new();
        item.extend(kind.map(|kind| ("type".into(), text(kind))));
        item.extend(format.map(|format| ("format".into(), text(format))));
        item.extend(
            self.one_of.iter().map(|choices| ("enum".into(), Json::Array(choices.iter().map(Json::from).collect()))),
        );
        for (keyword, bound) in bounds.into_iter().flatten().zip([&self.min, &self.max]) {
            let number = bound.as_ref().and_then(|bound| Number::parse(&Json::from(bound).to_text()));
            item.extend(number.map(|number| (keyword.into(), Json::Number(number))));
        }
        let mut schema =
            if self.list { [("type".into(), text("array")), ("items".into(), item.into())].into() } else { item };

        let unit = match (&self.unit, self.scale.filter(|scale| *scale > 0)) {
            (unit, Some(scale)) => {
                Some(format!("In units of 1/{} {}", 10_u64.pow(scale.into()), unit.as_deref().unwrap_or("")))
            }
            (unit, None) => unit.as_ref().map(|unit| format!("In {unit}")),
        };
        let file = (self.kind == FieldType::File).then(|| "The id of an uploaded file".into());
        let description: Vec<_> = [self.label.clone(), unit, file].into_iter().flatten().collect();
        if !description.is_empty() {
            schema.insert("description".into(), text(description.join(". ").trim_end()));
        }
        schema.into()
    }
}

pub(super) fn check_content(fields: &IndexMap<String, Field>, content: &Object, flaws: &mut Flaws) -> Vec<String> {
    let mut missing = Vec::new();
    for (name, field) in fields {
        match content.get(name).filter(|value| !field.is_unfilled(value)) {
            None if field.optional => {}
            None => missing.push(name.clone()),
            Some(Json::Array(items)) if field.list => {
                for (index, item) in items.iter().enumerate() {
                    field.check(item).unwrap_or_else(|problem| flaws.add(format!("content.{name}[{index}]"), problem));
                }
            }
            Some(_) if field.list => {
                flaws.add(format!("content.{name}"), format!("must be a list, each item {}", field.kind.expected()))
            }
            Some(value) => field.check(value).unwrap_or_else(|problem| flaws.add(format!("content.{name}"), problem)),
        }
    }
    for name in content.keys().filter(|name| !fields.contains_key(*name)) {
        flaws.add(format!("content.{name}"), "is not a field of this action; GET /v1/actions lists them");
    }
    missing
}

/// The files that the content names, which must be among the agent's `uploads`.
pub(super) fn resolve_files(
    fields: &IndexMap<String, Field>,
    content: &Object,
    uploads: &[FileInfo],
    flaws: &mut Flaws,
) -> Vec<FileInfo> {
    let mut files: Vec<FileInfo> = Vec::new();
    let (mut count, mut bytes) = (0, 0);
    for (name, _) in fields.iter().filter(|(_, field)| field.kind == FieldType::File) {
        let values = content.get(name).map_or(&[][..], Json::items);
        for id in values.iter().filter(|value| FieldType::File.accepts(value)).filter_map(Json::as_str) {
            let upload = uploads.iter().find(|file| file.id.as_str() == id);
            (count, bytes) = (count + 1, bytes + upload.map_or(0, |file| file.size));
            match upload {
                _ if count > MAX_FILES || bytes > MAX_FILE_BYTES_IN_ALL => {
                    let limit =
                        format!("exceeds the limit of {MAX_FILES} files and {} MiB", MAX_FILE_BYTES_IN_ALL >> 20);
                    flaws.add(format!("content.{name}"), limit);
                    return files;
                }
                Some(file) => files.extend((!files.contains(file)).then(|| file.clone())),
                None => flaws.add(
                    format!("content.{name}"),
                    "is not a file that this agent has uploaded. Upload the file again",
                ),
            }
        }
    }
    files
}

pub(super) fn json_schema(fields: &IndexMap<String, Field>) -> Json {
    let properties: Object = fields.iter().map(|(name, field)| (name.clone(), field.json_schema())).collect();
    let required = fields.iter().filter(|(_, field)| !field.optional).map(|(name, _)| Json::String(name.clone()));
    object([
        ("type", Json::String("object".into())),
        ("properties", properties.into()),
        ("required", Json::Array(required.collect())),
        ("additionalProperties", Json::Bool(false)),
    ])
}

pub(super) fn is_one_line(text: &str) -> bool {
    !text.contains(['\n', '\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}'])
}

pub(super) fn is_web_url(text: &str) -> bool {
    // The parser forgives stray spaces and missing slashes, and a receiver might not.
    let starts_well = ["http://", "https://"]
        .iter()
        .any(|start| text.get(..start.len()).is_some_and(|s| s.eq_ignore_ascii_case(start)));
    starts_well && !text.contains(|c: char| c.is_whitespace() || c.is_control()) && url::Url::parse(text).is_ok()
}
