//! A rule's condition. The template engine parses it, so the syntax is the one operators know, but it is evaluated
//! here: in exact decimals, and with an error where the engine would compare values of different types.

mod compile;
mod paths;
mod shell;

use std::cmp::Ordering;

use bigdecimal::BigDecimal;

use super::{Values, shape::Given};
use crate::{Json, json::Number, words};

#[derive(Debug, Clone)]
pub(super) enum Expression {
    Constant(Json),
    Field(String),
    Given(Given),
    List(Vec<Expression>),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<Expression>, Box<Expression>),
}

words! {
    pub(super) enum Unary {
        Not = "not",
        Defined = "defined",
        Length = "length",
        Lower = "lower",
        Upper = "upper",
        Abs = "abs",
        Sum = "sum",
        ShellArguments = "shell_arguments",
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Binary {
    And,
    Or,
    Default,
    Member,
    Equal,
    /// The ordering that makes it true, and whether equality does too.
    Order(Ordering, bool),
    In,
    StartsWith,
    EndsWith,
    RunsOnly,
    Within,
    Matches,
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Expression {
    pub fn holds(&self, values: Values<'_>) -> Result<bool, String> {
        truth(&self.evaluate(values)?)
    }

    pub fn any_part(&self, test: &dyn Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::Constant(_) | Self::Field(_) | Self::Given(_) => false,
                Self::List(items) => items.iter().any(|item| item.any_part(test)),
                Self::Unary(_, operand) => operand.any_part(test),
                Self::Binary(_, left, right) => left.any_part(test) || right.any_part(test),
            }
    }

    pub fn reads(&self, given: Given) -> bool {
        self.any_part(&|part| matches!(part, Self::Given(read) if *read == given))
    }

    /// Whether it parses shell text or paths, which takes far longer than comparing them.
    pub fn parses_text(&self) -> bool {
        self.any_part(&|part| {
            matches!(
                part,
                Self::Unary(Unary::ShellArguments, _)
                    | Self::Binary(Binary::RunsOnly | Binary::Within | Binary::Matches, ..)
            )
        })
    }

    /// An absent field is null.
    fn evaluate(&self, values: Values<'_>) -> Result<Json, String> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Field(name) => Ok(filled(values.operand(name))),
            Self::Given(given) => Ok(values.given(*given)),
            Self::List(items) => {
                items.iter().map(|item| item.evaluate(values)).collect::<Result<_, _>>().map(Json::Array)
            }
            Self::Unary(operator, operand) => unary(*operator, &operand.evaluate(values)?),
            Self::Binary(operator, left, right) => binary(*operator, left.evaluate(values)?, || right.evaluate(values)),
        }
    }
}

fn unary(operator: Unary, value: &Json) -> Result<Json, String> {
    Ok(match (operator, value) {
        (Unary::Not, _) => Json::Bool(!truth(value)?),
        (Unary::Defined, _) => Json::Bool(!value.is_blank()),
        (Unary::Length, Json::Array(items)) => decimal(&(items.len() as u64).into()),
        (Unary::Length, _) => decimal(&(text(value)?.chars().count() as u64).into()),
        (Unary::Lower, _) => map_text(value, str::to_lowercase),
        (Unary::Upper, _) => map_text(value, str::to_uppercase),
        (Unary::Abs, _) => decimal(&number(value)?.abs()),
        (Unary::Sum, _) => decimal(&value.items().iter().map(number).sum::<Result<BigDecimal, _>>()?),
        (Unary::ShellArguments, _) => {
            let commands =
                shell::commands(text(value)?).ok_or("it found a shell command that is too complex to analyse")?;
            Json::Array(shell::arguments(&commands).map(Json::from).collect())
        }
    })
}

fn binary(operator: Binary, left: Json, right: impl FnOnce() -> Result<Json, String>) -> Result<Json, String> {
    Ok(match operator {
        Binary::And => Json::Bool(truth(&left)? && truth(&right()?)?),
        Binary::Or => Json::Bool(truth(&left)? || truth(&right()?)?),
        Binary::Default if left.is_blank() => right()?,
        Binary::Default => left,
        Binary::Member => filled(
            match (&left, right()?) {
                (Json::Array(items), Json::Number(index)) => {
                    index.digits().parse().ok().and_then(|index: usize| items.get(index))
                }
                (_, key) => left.get(text(&key)?),
            }
            .cloned(),
        ),
        Binary::Equal => Json::Bool(equal(&left, &right()?)?),
        Binary::Order(wanted, or_equal) => {
            let ordering = order(&left, &right()?)?;
            Json::Bool(ordering == wanted || (or_equal && ordering.is_eq()))
        }
        Binary::In => Json::Bool(match right()? {
            Json::Array(items) => {
                items.iter().try_fold(false, |found, item| Ok::<_, String>(found || equal(&left, item)?))?
            }
            Json::Object(object) => object.contains_key(text(&left)?),
            whole => text(&whole)?.contains(text(&left)?),
        }),
        Binary::StartsWith => Json::Bool(text(&left)?.starts_with(text(&right()?)?)),
        Binary::EndsWith => Json::Bool(text(&left)?.ends_with(text(&right()?)?)),
        Binary::RunsOnly => {
            let list = right()?;
            let entries = texts(&list)?;
            let is_listed = |command: &Vec<String>| entries.iter().any(|entry| shell::is_allowed_by(entry, command));
            Json::Bool(shell::commands(text(&left)?).is_some_and(|commands| commands.iter().all(is_listed)))
        }
        Binary::Within => {
            let folder = right()?;
            let folder = text(&folder)?;
            Json::Bool(folder.starts_with('/') && readings(&left)?.iter().all(|path| paths::is_within(path, folder)))
        }
        Binary::Matches => {
            let list = right()?;
            let patterns = texts(&list)?;
            Json::Bool(readings(&left)?.iter().any(|path| patterns.iter().any(|pattern| paths::matches(path, pattern))))
        }
        Binary::Add => decimal(&(number(&left)? + number(&right()?)?)),
        Binary::Subtract => decimal(&(number(&left)? - number(&right()?)?)),
        Binary::Multiply => decimal(&(number(&left)? * number(&right()?)?)),
        Binary::Divide => {
            let divisor = Some(number(&right()?)?).filter(|divisor| *divisor != 0).ok_or("it divides by zero")?;
            decimal(&(number(&left)? / divisor).with_prec(50))
        }
    })
}

/// A blank is absent, as it is everywhere else.
fn filled(value: Option<Json>) -> Json {
    value.filter(|value| !value.is_blank()).unwrap_or_default()
}

/// An absent value is an error here: were `country != "ES"` true of it, leaving a field out could win an approval.
fn equal(left: &Json, right: &Json) -> Result<bool, String> {
    match (left, right) {
        (Json::Null, Json::Null) => Ok(true),
        (Json::Number(_), Json::Number(_)) | (Json::String(_), Json::String(_)) => Ok(order(left, right)?.is_eq()),
        _ if std::mem::discriminant(left) == std::mem::discriminant(right) => Ok(left == right),
        _ => Err(format!("it compares {} with {}", left.kind(), right.kind())),
    }
}

fn order(left: &Json, right: &Json) -> Result<Ordering, String> {
    let (Json::String(left), Json::String(right)) = (left, right) else {
        return Ok(number(left)?.cmp(&number(right)?));
    };
    // Two times with different offsets do not sort as text.
    Ok(match (left.parse::<jiff::Timestamp>(), right.parse::<jiff::Timestamp>()) {
        (Ok(left), Ok(right)) => left.cmp(&right),
        _ => left.cmp(right),
    })
}

fn truth(value: &Json) -> Result<bool, String> {
    Ok(match value {
        Json::Bool(value) => *value,
        Json::Number(_) => number(value)? != 0,
        Json::Array(items) => !items.is_empty(),
        Json::Object(object) => !object.is_empty(),
        // As text it would count as true, which its writer surely did not mean.
        Json::String(text) if text.trim().eq_ignore_ascii_case("false") => {
            return Err("it needs true or false and found the string \"false\"".into());
        }
        Json::Null | Json::String(_) => !value.is_blank(),
    })
}

fn number(value: &Json) -> Result<BigDecimal, String> {
    let Json::Number(number) = value else { return Err(format!("it needs a number and found {}", value.kind())) };
    number.exact().ok_or_else(|| "a number has too many digits".into())
}

fn text(value: &Json) -> Result<&str, String> {
    value.as_str().ok_or_else(|| format!("it needs a string and found {}", value.kind()))
}

/// A string, or those in a list at any depth. Only within a list is an absent value passed over.
fn texts(value: &Json) -> Result<Vec<&str>, String> {
    let Json::Array(items) = value else { return Ok(vec![text(value)?]) };
    Ok(items.iter().filter(|item| !item.is_null()).map(texts).collect::<Result<Vec<_>, _>>()?.concat())
}

fn readings(value: &Json) -> Result<Vec<String>, String> {
    Ok(texts(value)?.into_iter().map(paths::readings).collect::<Result<Vec<_>, _>>()?.concat())
}

fn decimal(value: &BigDecimal) -> Json {
    Number::parse(&value.normalized().to_plain_string()).map_or(Json::Null, Json::Number)
}

fn map_text(value: &Json, change: fn(&str) -> String) -> Json {
    match value {
        Json::String(text) => Json::String(change(text)),
        Json::Array(items) => Json::Array(items.iter().map(|item| map_text(item, change)).collect()),
        other => other.clone(),
    }
}
