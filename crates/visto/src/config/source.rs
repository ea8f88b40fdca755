//! The configuration's text: `${NAME}` in its strings, and errors that name the file and the line.

use std::{fmt, ops::Range, path::Path};

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct ConfigError {
    file: String,
    line: usize,
    problem: String,
}

pub(super) struct Source<'a> {
    file: &'a Path,
    text: &'a str,
    root: Spanned<DeTable<'a>>,
    /// The values that came from the environment, which may be secrets.
    pub substituted: Vec<String>,
    /// The strings that hold them.
    expanded: Vec<String>,
}

impl<'a> Source<'a> {
    pub fn parse(file: &'a Path, text: &'a str) -> Result<Self, ConfigError> {
        let mut source = Self {
            file,
            text,
            root: Spanned::new(0..0, DeTable::new()),
            substituted: Vec::new(),
            expanded: Vec::new(),
        };
        let mut root = DeTable::parse(text).map_err(|error| {
            source.error_at(error.span(), format!("this is not valid TOML: {}. Correct the line", error.message()))
        })?;
        super::digits::keep(root.get_mut())
            .map_err(|span| source.error_at(Some(span), "this is not a finite number. Correct the value".into()))?;
        // Actions are left alone: what they hold reaches reviewers and agents.
        for (_, value) in root.get_mut().iter_mut().filter(|(key, _)| key.get_ref() != "actions") {
            source.substitute(value)?;
        }
        Ok(Self { root, ..source })
    }

    pub fn deserialize<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        T::deserialize(toml::de::Deserializer::from(self.root.clone())).map_err(|error| {
            let problem =
                error.message().replace("unknown field", "unknown key").replace("missing field", "missing key");
            let remedy = match problem.split(' ').next() {
                Some("unknown") => "Correct or remove it",
                Some("missing") => "Add it to this table",
                _ => "Correct the value",
            };
            self.error_at(error.span(), format!("{problem}. {remedy}"))
        })
    }

    /// An error about the key at `path`. `problem` continues a sentence that starts with the key.
    pub fn error(&self, path: &[impl AsRef<str>], problem: impl fmt::Display) -> ConfigError {
        let path: Vec<_> = path.iter().map(AsRef::as_ref).collect();
        let mut value = path.first().and_then(|first| self.root.get_ref().get(*first));
        for key in path.iter().skip(1) {
            let inner = value.and_then(|value| match key.parse::<usize>() {
                Ok(index) if value.get_ref().is_array() => value.get_ref().get(index),
                _ => value.get_ref().get(*key),
            });
            let Some(inner) = inner else { break };
            value = Some(inner);
        }
        self.error_at(value.map(Spanned::span), format!("`{}` {problem}", path.join(".")))
    }

    fn error_at(&self, span: Option<Range<usize>>, problem: String) -> ConfigError {
        let before = self.text.get(..span.map_or(0, |span| span.start)).unwrap_or("");
        // The parser quotes values that it does not like, always whole.
        let hide = |problem: String, value: &String| {
            problem.replace(&format!("{value:?}"), "(a variable)").replace(&format!("`{value}`"), "(a variable)")
        };
        let problem = self.expanded.iter().fold(problem, hide);
        ConfigError { file: self.file.display().to_string(), line: before.matches('\n').count() + 1, problem }
    }

    fn substitute(&mut self, value: &mut Spanned<DeValue<'_>>) -> Result<(), ConfigError> {
        let span = value.span();
        match value.get_mut() {
            DeValue::String(text) if text.contains("${") => {
                *text = self.expand(text).map_err(|problem| self.error_at(Some(span), problem))?.into();
                Ok(())
            }
            DeValue::Array(items) => items.iter_mut().try_for_each(|item| self.substitute(item)),
            DeValue::Table(table) => table.iter_mut().try_for_each(|(_, value)| self.substitute(value)),
            _ => Ok(()),
        }
    }

    fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, rest)) = text.split_once("${") {
            let (name, after) = rest.split_once('}').ok_or("`${` has no closing `}`. Write a variable as ${NAME}")?;
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let value = value.ok_or_else(|| {
                format!("the environment variable {name} is not set, or is empty. Set it before you start")
            })?;
            expanded.extend([before, &value]);
            self.substituted.push(value);
            text = after;
        }
        Ok(self.expanded.push_mut(expanded + text).clone())
    }
}
