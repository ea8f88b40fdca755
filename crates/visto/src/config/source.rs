//! The configuration's text: `${NAME}` and `${file:PATH}` in its strings, and errors that name the file and the line.

use std::{
    fmt,
    fs::File,
    io::Read,
    ops::Range,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
use visto_core::action::Mistake;

use super::url_parts::Expansion;

const MAX_SECRET_BYTES: u64 = 64 * 1024;

#[derive(Debug, thiserror::Error)]
#[error("{file}:{line}: {problem}")]
pub struct ConfigError {
    file: String,
    line: usize,
    pub(super) problem: String,
    /// Where the span that it is about starts.
    pub(super) at: usize,
    /// The key that it is about, if that is known, and the rest of a sentence that starts with that key.
    pub(super) key: Option<Box<Mistake>>,
}

pub(super) struct Source<'a> {
    file: &'a Path,
    text: &'a str,
    root: Spanned<DeTable<'a>>,
    /// The strings that hold variables, which may be secrets.
    expanded: Vec<(String, Vec<Variable>)>,
    /// Those that `${file:PATH}` has read.
    pub secret_files: Vec<PathBuf>,
}

pub(super) struct Variable {
    /// It tells a secret from a setting. What comes from a file is always a secret.
    pub name: String,
    pub value: String,
    /// As it stands in its string, which in a URL is percent-encoded.
    pub written: String,
}

impl<'a> Source<'a> {
    pub fn parse(file: &'a Path, text: &'a str) -> Result<Self, ConfigError> {
        let mut source = Self {
            file,
            text,
            root: Spanned::new(0..0, DeTable::new()),
            expanded: Vec::new(),
            secret_files: Vec::new(),
        };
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

    /// For tables that come from no file. Nothing in them is a variable.
    pub fn of_tables(mut root: DeTable<'a>) -> Result<Self, ConfigError> {
        let source = Self {
            file: Path::new(""),
            text: "",
            root: Spanned::new(0..0, DeTable::new()),
            expanded: Vec::new(),
            secret_files: Vec::new(),
        };
        super::digits::keep(&mut root)
            .map_err(|span| source.error_at(Some(span), "it is not a finite number".into()))?;
        Ok(Self { root: Spanned::new(0..0, root), ..source })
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

    /// Whether the file's own part of this string has a template. A variable's value is only ever text.
    pub fn has_template(&self, text: &str) -> bool {
        let own = self.variables_in(text).fold(text.to_owned(), |text, variable| text.replace(&variable.written, "x"));
        [("{{", "}}"), ("{%", "%}")]
            .iter()
            .any(|(open, close)| own.split_once(open).is_some_and(|(_, rest)| rest.contains(close)))
    }

    /// The files that the configuration draws on, as it names them.
    pub fn files(&self) -> Vec<PathBuf> {
        fn within(table: &DeTable<'_>) -> Vec<PathBuf> {
            let named = table.iter().flat_map(|(key, value)| match (key.get_ref().as_ref(), value.get_ref()) {
                ("schema" | "ca_file" | "tls_certificate", DeValue::String(file)) => vec![PathBuf::from(file.as_ref())],
                ("send" | "vars" | "records" | "facts" | "env" | "headers", _) => Vec::new(),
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
        let error = self.error_at(value.map(Spanned::span), format!("`{}` {problem}", path.join(".")));
        let key = Mistake { path: path.into_iter().map(String::from).collect(), problem: problem.to_string() };
        ConfigError { key: Some(Box::new(key)), ..error }
    }

    fn error_at(&self, span: Option<Range<usize>>, problem: String) -> ConfigError {
        let at = span.map_or(0, |span| span.start);
        let before = self.text.get(..at).unwrap_or("");
        // The parser quotes values that it does not like, always whole.
        let hide = |problem: String, (value, _): &(String, _)| {
            problem.replace(&format!("{value:?}"), "(a variable)").replace(&format!("`{value}`"), "(a variable)")
        };
        let problem = self.expanded.iter().fold(problem, hide);
        ConfigError {
            file: self.file.display().to_string(),
            line: before.matches('\n').count() + 1,
            problem,
            at,
            key: None,
        }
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
        let (mut literal, mut last) = (String::new(), String::new());
        let blame = |what: &str, problem: &str| format!("{what} {problem}");
        while let Some((before, rest)) = text.split_once("${") {
            literal.push_str(before);
            if before.ends_with('$') {
                literal.push('{');
                text = rest;
                continue;
            }
            let (name, after) = rest
                .split_once('}')
                .ok_or("`${` has no closing `}`. Write a variable as ${NAME}, and a literal `${` as `$${`")?;
            let (what, name, value) = match name.strip_prefix("file:") {
                Some(path) => (format!("the file {path}"), "secret", self.read_secret(path)),
                None => {
                    let value = std::env::var(name).ok().filter(|value| !value.is_empty());
                    let value = value.ok_or_else(|| "is not set, or is empty. Set it before you start".into());
                    (format!("the environment variable {name}"), name, value)
                }
            };
            let value = value.map_err(|problem| blame(&what, &problem))?;
            expansion.push_text(&std::mem::take(&mut literal)).map_err(|problem| blame(&last, problem))?;
            let written = expansion.push_value(&value, after).map_err(|problem| blame(&what, problem))?;
            variables.push(Variable { name: name.into(), value, written });
            (text, last) = (after, what);
        }
        expansion.push_text(&(literal + text)).map_err(|problem| blame(&last, problem))?;
        if !variables.is_empty() {
            self.expanded.push((expansion.text.clone(), variables));
        }
        Ok(expansion.text)
    }

    /// Without what an editor or `echo` adds around it.
    fn read_secret(&mut self, path: &str) -> Result<String, String> {
        let path = self.file.parent().unwrap_or(Path::new("")).join(path);
        let unreadable = |error| format!("cannot be read: {error}. Correct the path, or save the file as UTF-8");
        // A pipe could not be read again at a reload, and opening one may wait for ever.
        if !path.metadata().map_err(unreadable)?.is_file() {
            return Err("is not a regular file. Correct the path".into());
        }
        let mut text = String::new();
        let read = File::open(&path).and_then(|file| file.take(MAX_SECRET_BYTES + 1).read_to_string(&mut text));
        if read.map_err(unreadable)? as u64 > MAX_SECRET_BYTES {
            return Err("is larger than 64 KiB. Name a file that holds only the secret".into());
        }
        self.secret_files.push(path);
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let lines: Vec<_> = text.lines().collect();
        let last = lines.iter().rposition(|line| !line.trim().is_empty()).ok_or("is empty. Put the secret in it")?;
        Ok(lines[..=last].join("\n"))
    }
}
