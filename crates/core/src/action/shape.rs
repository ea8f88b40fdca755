//! What an action's content may hold, and content as templates and rules read it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Field, Vars, field, key::Key, schema::Schema};
use crate::{
    Json,
    json::Object,
    proxy::{Entrance, Route},
    refusal::Flaws,
    revision::{Fact, FileInfo, HttpMessage},
    words,
};

words! {
    /// The names that are the gate's, and not fields of the content.
    pub(super) enum Given {
        Vars = "vars",
        Request = "request",
        Facts = "facts",
        Visto = "visto",
    }
}

impl Given {
    /// Unlike `parse`, this minds the letter case.
    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|given| given.as_str() == name)
    }
}

/// All that an action's rules and templates may name.
#[derive(Debug, Default, Clone)]
pub(super) struct Shape {
    pub content: Content,
    pub vars: Vars,
    /// Only the message has a key.
    pub has_key: bool,
    /// The fields of each fact.
    pub facts: Arc<IndexMap<String, IndexMap<String, Field>>>,
    /// Set if the content is read from a call to the proxy.
    pub entrance: Option<Arc<Entrance>>,
}

#[derive(Debug, Default, Clone)]
pub(super) enum Content {
    #[default]
    Any,
    Fields(IndexMap<String, Field>),
    Schema(Arc<Schema>),
}

impl Shape {
    pub(super) fn field(&self, name: &str) -> Option<&Field> {
        if let Content::Fields(fields) = &self.content { fields.get(name) } else { None }
    }

    pub(super) fn route(&self) -> Option<&Route> {
        if let Entrance::Route(route) = self.entrance.as_deref()? { Some(route) } else { None }
    }

    pub(super) fn declared(&self) -> Option<Vec<&str>> {
        match &self.content {
            Content::Any => None,
            Content::Fields(fields) => Some(fields.keys().map(String::as_str).collect()),
            Content::Schema(schema) => schema.declared(),
        }
    }

    pub(super) fn check_declared(&self, name: &str) -> Result<(), String> {
        match self.declared() {
            Some(declared) if !declared.contains(&name) => Err(format!(
                "names `{name}`, which is not a declared field. Declare it, or use one of: {}",
                declared.join(", ")
            )),
            None if name.split_once('.').is_some_and(|(first, _)| Given::named(first).is_some()) => {
                Err(format!("names `{name}`, but takes only a field of the content"))
            }
            _ => Ok(()),
        }
    }

    /// Notes what is wrong, and gives the required fields that are absent, null or blank.
    pub(super) fn check(&self, content: &Object, flaws: &mut Flaws) -> Vec<String> {
        match &self.content {
            Content::Any => Vec::new(),
            Content::Fields(fields) => field::check_content(fields, content, flaws),
            Content::Schema(schema) => schema.check(content, flaws),
        }
    }
}

/// Who asks, as `request` tells it.
#[derive(Debug, Default, Clone, Copy)]
pub(super) struct Asker<'a> {
    pub scope: Option<&'a str>,
    pub agent: Option<&'a str>,
    pub requested_by: Option<&'a str>,
    pub call: Option<&'a HttpMessage>,
}

/// Content, with what templates and rules need to read it.
#[derive(Clone, Copy)]
pub(super) struct Values<'a> {
    pub shape: &'a Shape,
    pub content: &'a Object,
    pub files: &'a [FileInfo],
    pub asker: Asker<'a>,
    pub key: Option<&'a Key<'a>>,
    pub facts: &'a [Fact],
}

impl<'a> Values<'a> {
    /// For what reads nothing but the content.
    pub(super) fn of(shape: &'a Shape, content: &'a Object) -> Self {
        Self { shape, content, files: &[], asker: Asker::default(), key: None, facts: &[] }
    }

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
