//! The configuration's text: `${NAME}` in its strings, and errors that name the file and the line.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::url_parts::Expansion;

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
    /// The strings that hold variables, which may be secrets.
    expanded: Vec<(String, Vec<Variable>)>,
}

pub(super) struct Variable {
    pub name: String,
    pub value: String,
    /// As it stands in its string, which in a URL is percent-encoded.
    pub written: String,
}

impl<'a> Source<'a> {
    pub fn parse(file: &'a Path, text: &'a str) -> Result<Self, ConfigError> {
        let mut source = Self { file, text, root: Spanned::new(0..0, DeTable::new()), expanded: Vec::new() };
        let mut root = DeTable::parse(text).map_err(|error| {
            source.error_at(error.span(), format!("this is not valid TOML: {}. Correct the line", error.message()))
        })?;
        super::digits::keep(root.get_mut())
            .map_err(|span| source.error_at(Some(span), "this is not a finite number. Correct the value".into()))?;
        // Actions and vars are left alone: what they hold reaches reviewers and agents.
        for (_, value) in root.get_mut().iter_mut().filter(|(key, _)| !["actions", "vars"].contains(&&**key.get_ref()))
        {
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

    /// The variables that went into one of the file's strings.
    pub fn variables_in(&self, text: &str) -> impl Iterator<Item = &Variable> {
        self.expanded.iter().filter(move |(whole, _)| whole == text).flat_map(|(_, variables)| variables)
    }

    /// The files that the configuration draws on, as it names them.
    pub fn files(&self) -> Vec<PathBuf> {
        fn within(table: &DeTable<'_>) -> Vec<PathBuf> {
            let named = table.iter().flat_map(|(key, value)| match (key.get_ref().as_ref(), value.get_ref()) {
                ("schema" | "ca_file", DeValue::String(file)) => vec![PathBuf::from(file.as_ref())],
                ("send" | "vars" | "env" | "headers", _) => Vec::new(),
                (_, DeValue::Table(table)) => within(table),
                _ => Vec::new(),
            });
            named.collect()
        }
        within(self.root.get_ref())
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
        let hide = |problem: String, (value, _): &(String, _)| {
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
        let (mut expansion, mut variables) = (Expansion::default(), Vec::new());
        let blame = |name: &str, problem| format!("the environment variable {name} {problem}");
        let mut last = "";
        while let Some((before, rest)) = text.split_once("${") {
            let (name, after) = rest.split_once('}').ok_or("`${` has no closing `}`. Write a variable as ${NAME}")?;
            let value = std::env::var(name).ok().filter(|value| !value.is_empty());
            let value = value.ok_or_else(|| {
                format!("the environment variable {name} is not set, or is empty. Set it before you start")
            })?;
            expansion.push_text(before).map_err(|problem| blame(last, problem))?;
            let written = expansion.push_value(&value, after).map_err(|problem| blame(name, problem))?;
            variables.push(Variable { name: name.into(), value, written });
            (text, last) = (after, name);
        }
        expansion.push_text(text).map_err(|problem| blame(last, problem))?;
        Ok(self.expanded.push_mut((expansion.text, variables)).0.clone())
    }
}
