//! What an action's content may hold, and content as templates and rules read it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Field, field, schema::Schema};
use crate::{Json, json::Object, refusal::Flaws, revision::FileInfo};

#[derive(Debug, Clone)]
pub(super) enum Shape {
    Any,
    Fields(IndexMap<String, Field>),
    Schema(Arc<Schema>),
}

impl Shape {
    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        if let Self::Fields(fields) = self { fields.get(name) } else { None }
    }

    pub(super) fn declared(&self) -> Option<Vec<&str>> {
        match self {
            Self::Any => None,
            Self::Fields(fields) => Some(fields.keys().map(String::as_str).collect()),
            Self::Schema(schema) => schema.declared(),
        }
    }

    pub(super) fn check_declared(&self, name: &str) -> Result<(), String> {
        match self.declared() {
            Some(declared) if !declared.contains(&name) => Err(format!(
                "names `{name}`, which is not a declared field. Declare it, or use one of: {}",
                declared.join(", ")
            )),
            _ => Ok(()),
        }
    }

    /// Notes what is wrong, and gives the required fields that are absent, null or blank.
    pub(super) fn check(&self, content: &Object, flaws: &mut Flaws) -> Vec<String> {
        match self {
            Self::Any => Vec::new(),
            Self::Fields(fields) => field::check_content(fields, content, flaws),
            Self::Schema(schema) => schema.check(content, flaws),
        }
    }
}

/// Content, with what templates and rules need to read it.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub shape: &'a Shape,
    pub content: &'a Object,
    pub files: &'a [FileInfo],
}

impl Values<'_> {
    /// A field as templates and rules see it: a decimal string is a number, and a file is its description.
    pub(super) fn operand(&self, name: &str) -> Option<Json> {
        let value = self.content.get(name).filter(|value| **value != Json::Null)?;
        match self.shape.field(name) {
            Some(_) if value.is_blank() => None,
            Some(field) => field.operand(value, self.files),
            None => Some(value.clone()),
        }
    }
}
