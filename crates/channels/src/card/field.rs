//! One labelled value or list of values on a card.

use visto_core::{
    Json,
    revision::{FieldLook, FieldType, FileInfo},
};

use super::layout::laid_out;

pub struct Field<'a> {
    pub name: &'a str,
    /// None if the action does not declare the field.
    pub kind: Option<FieldType>,
    pub label: String,
    /// One value, or each of a list. Empty if the field is missing from a draft.
    pub values: Vec<Value<'a>>,
}

pub struct Value<'a> {
    pub text: String,
    pub file: Option<&'a FileInfo>,
}

impl Field<'_> {
    /// By its type, or, where there is none to go by, by its form.
    pub fn is_address(&self, value: &Value<'_>) -> bool {
        let text = &value.text;
        matches!(self.kind, Some(FieldType::Email | FieldType::Url))
            || (!text.contains(char::is_whitespace) && (text.contains('@') || text.contains("://")))
    }

    pub fn is_amount(&self) -> bool {
        self.kind.is_some_and(FieldType::is_numeric)
    }

    /// Whether its value is a JSON list or object.
    pub fn is_nested(&self) -> bool {
        matches!(self.kind, None | Some(FieldType::Json))
            && self.values.iter().any(|value| value.text.starts_with(['[', '{']))
    }

    /// Whether it is too much to stand beside other fields.
    pub fn is_long(&self) -> bool {
        self.values.iter().any(|value| value.text.len() > 48 || value.text.contains('\n'))
    }
}

pub(super) fn plain(value: &Json) -> String {
    value.as_str().map_or_else(|| laid_out(value), String::from)
}

pub fn label_of(look: &FieldLook) -> String {
    look.label.clone().unwrap_or_else(|| label(&look.name))
}

/// `valid_until` reads as "Valid until".
pub fn label(name: &str) -> String {
    let mut letters = name.chars().map(|c| if c == '_' { ' ' } else { c });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
