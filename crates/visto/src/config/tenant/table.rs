//! Takes one of a tenant's tables through the file's own parsing and checks, and goes on past a mistake.

use indexmap::IndexMap;
use serde::de::DeserializeOwned;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};
use visto_core::{
    Json,
    action::Mistake,
    json::{Object, object},
};

use crate::config::source::{ConfigError, Source};

const MOST_MISTAKES: usize = 16;
pub(super) const MISSING: &str = "is missing";

/// With mistakes, `value` is what the table comes to with stand-ins in their places, and must not be put to use.
pub(super) struct Read<T> {
    pub value: Option<T>,
    /// Their paths start at the top, with `destinations`, `channels` or `actions`.
    pub mistakes: Vec<Mistake>,
}

pub(super) fn mistake(path: &[&str], problem: impl Into<String>) -> Mistake {
    Mistake { path: path.iter().map(|key| key.to_string()).collect(), problem: problem.into() }
}

/// The file's checks stop at the first mistake, so each is put out of the way and the rest is tried again.
pub(super) fn read<S: DeserializeOwned, T>(
    [kind, name]: [&str; 2],
    mut table: Object,
    compile: impl Fn(S, &Source<'_>) -> Result<T, ConfigError>,
) -> Read<T> {
    let mut mistakes: Vec<Mistake> = Vec::new();
    while mistakes.len() < MOST_MISTAKES {
        let mistake = match try_once(kind, name, &table, &compile) {
            Ok(value) => return Read { value: Some(value), mistakes },
            Err(mistake) => mistake,
        };
        let place = |mistake: &Mistake| -> Vec<String> {
            let depth = if mistake.path.get(2).is_some_and(|key| key == "rules") { 2 } else { 1 };
            mistake.path.iter().skip(2).take(depth).cloned().collect()
        };
        let here = place(&mistake);
        if mistakes.iter().any(|earlier| place(earlier) == here) {
            break;
        }
        mistakes.push(mistake);
        if stand_in(&mut table, &here).is_none() {
            break;
        }
    }
    Read { value: None, mistakes }
}

/// Gives nothing if there is no way round this key.
fn stand_in(table: &mut Object, place: &[String]) -> Option<()> {
    let kind = table.get("type").and_then(Json::as_str).unwrap_or("").to_lowercase();
    let text = match place {
        [_, index] => {
            let Json::Array(rules) = table.get_mut("rules")? else { return None };
            *rules.get_mut(index.parse::<usize>().ok()?)? =
                object([("when", "true".into()), ("then", "reject".into())]);
            return Some(());
        }
        [key] => match key.as_str() {
            "url" if ["smtp", "email"].contains(&&*kind) => "smtp://tenant.invalid",
            "url" if kind != "mailbox" => "https://tenant.invalid",
            "from" if ["smtp", "email"].contains(&&*kind) => "tenant@tenant.invalid",
            "bot_token" if ["slack", "telegram"].contains(&&*kind) => "1:token",
            "secret" if kind == "webhook" => "whsec_AAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA",
            "permission" => "permission",
            _ => return table.shift_remove(key).map(drop),
        },
        _ => return None,
    };
    table.insert(place.first()?.clone(), text.into());
    Some(())
}

fn try_once<S: DeserializeOwned, T>(
    kind: &str,
    name: &str,
    table: &Object,
    compile: impl Fn(S, &Source<'_>) -> Result<T, ConfigError>,
) -> Result<T, Mistake> {
    let mut paths = Paths(vec![vec![kind.into(), name.into()]]);
    let (named, mut root) = (object([(name, table.clone().into())]), DeTable::new());
    root.insert(Spanned::new(0..0, kind.to_owned().into()), paths.convert(&named, vec![kind.into()])?);
    let source = Source::of_tables(root).map_err(|error| paths.explain(error))?;
    let tables: IndexMap<String, IndexMap<String, S>> = source.deserialize().map_err(|error| paths.explain(error))?;
    let spec = tables.into_values().flat_map(IndexMap::into_values).next();
    compile(spec.ok_or_else(|| mistake(&[kind, name], MISSING))?, &source).map_err(|error| paths.explain(error))
}

/// The path of each value. Its index here stands in for its place in a file.
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn convert<'a>(&mut self, value: &'a Json, path: Vec<String>) -> Result<Spanned<DeValue<'a>>, Mistake> {
        let span = self.0.len()..self.0.len() + 1;
        self.0.push(path.clone());
        let below = |key: String| [path.clone(), vec![key]].concat();
        let refuse = |problem: &str| Mistake { path: path.clone(), problem: problem.into() };
        let value = match value {
            Json::Null => return Err(refuse("must not be null. Leave it out")),
            Json::Bool(flag) => DeValue::Boolean(*flag),
            Json::String(text) => DeValue::String(text.as_str().into()),
            Json::Number(number) => {
                DeValue::parse(number.digits()).map_err(|_| refuse("is not a number that can be used"))?.into_inner()
            }
            Json::Array(items) => {
                let items = items.iter().enumerate().map(|(index, item)| self.convert(item, below(index.to_string())));
                DeValue::Array(items.collect::<Result<_, _>>()?)
            }
            Json::Object(entries) => {
                let mut table = DeTable::new();
                for (key, value) in entries.iter() {
                    let value = self.convert(value, below(key.clone()))?;
                    table.insert(Spanned::new(value.span(), key.as_str().into()), value);
                }
                DeValue::Table(table)
            }
        };
        Ok(Spanned::new(span, value))
    }

    fn explain(&self, error: ConfigError) -> Mistake {
        if let Some(mistake) = error.key {
            return *mistake;
        }
        let (mut path, problem) = (self.0.get(error.at).cloned().unwrap_or_default(), error.problem);
        let problem = if let Some(rest) = problem.strip_prefix("missing key `") {
            path.extend(rest.split('`').next().map(String::from));
            format!("{MISSING}. Add it")
        } else if problem.starts_with("unknown key") {
            "is not known here. Correct or remove it".into()
        } else {
            format!("cannot be read: {problem}")
        };
        Mistake { path, problem }
    }
}
