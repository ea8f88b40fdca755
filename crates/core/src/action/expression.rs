//! A rule's condition. The template engine parses it, so the syntax is the one operators know, but it is evaluated
//! here: in exact decimals, and with an error where the engine would compare values of different types.

use std::cmp::Ordering;

use bigdecimal::BigDecimal;
use minijinja::machinery::{
    ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind},
    parse_expr,
};

use super::{FieldType, Shape, Values};
use crate::{Json, json::Number, words};

const MAX_SOURCE_BYTES: usize = 2000;

#[derive(Debug)]
pub(super) enum Expression {
    Constant(Json),
    Field(String),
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
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Expression {
    pub fn compile(source: &str, shape: &Shape) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("is longer than {MAX_SOURCE_BYTES} bytes. Split it into several rules"));
        }
        let parsed = parse_expr(source).map_err(|error| {
            format!(
                "does not parse: {}. Write a condition such as `price > 1000`",
                error.detail().unwrap_or("bad syntax")
            )
        })?;
        Compiler { source, shape }.convert(&parsed)
    }

    pub fn holds(&self, values: Values<'_>) -> Result<bool, String> {
        truth(&self.evaluate(values)?)
    }

    /// An absent field is null.
    fn evaluate(&self, values: Values<'_>) -> Result<Json, String> {
        match self {
            Self::Constant(value) => Ok(value.clone()),
            Self::Field(name) => Ok(values.operand(name).unwrap_or_default()),
            Self::List(items) => {
                items.iter().map(|item| item.evaluate(values)).collect::<Result<_, _>>().map(Json::Array)
            }
            Self::Unary(operator, operand) => unary(*operator, &operand.evaluate(values)?),
            Self::Binary(operator, left, right) => binary(*operator, left.evaluate(values)?, || right.evaluate(values)),
        }
    }

    fn not(self) -> Self {
        Self::Unary(Unary::Not, Box::new(self))
    }

    fn with(self, operator: Binary, right: Self) -> Self {
        Self::Binary(operator, Box::new(self), Box::new(right))
    }
}

struct Compiler<'a> {
    source: &'a str,
    shape: &'a Shape,
}

impl Compiler<'_> {
    fn convert(&self, expr: &Expr<'_>) -> Result<Expression, String> {
        let unsupported = || {
            "uses something that rules do not have. They take fields, numbers, strings and lists; comparisons, in, and, \
             or, not, + - * /; the filters length, lower, upper, abs, sum and default; and the tests defined, none, \
             startingwith and endingwith"
                .to_owned()
        };
        match expr {
            Expr::Var(var) => self.shape.check_declared(var.id).map(|()| Expression::Field(var.id.into())),
            Expr::Const(constant) => self.constant(constant).map(Expression::Constant).ok_or_else(unsupported),
            Expr::List(list) => {
                list.items.iter().map(|item| self.convert(item)).collect::<Result<_, _>>().map(Expression::List)
            }
            Expr::GetAttr(get) => {
                Ok(self.convert(&get.expr)?.with(Binary::Member, Expression::Constant(Json::String(get.name.into()))))
            }
            Expr::GetItem(get) => Ok(self.convert(&get.expr)?.with(Binary::Member, self.convert(&get.subscript_expr)?)),
            Expr::UnaryOp(op) => Ok(match op.op {
                UnaryOpKind::Not => self.convert(&op.expr)?.not(),
                UnaryOpKind::Neg => {
                    Expression::Constant(decimal(&0.into())).with(Binary::Subtract, self.convert(&op.expr)?)
                }
            }),
            Expr::BinOp(op) => {
                let comparison = |kind| self.comparison(&op.left, &kind, &op.right);
                let operator = match op.op {
                    BinOpKind::Eq => return comparison(CompareOpKind::Eq),
                    BinOpKind::Ne => return comparison(CompareOpKind::Ne),
                    BinOpKind::Lt => return comparison(CompareOpKind::Lt),
                    BinOpKind::Lte => return comparison(CompareOpKind::Lte),
                    BinOpKind::Gt => return comparison(CompareOpKind::Gt),
                    BinOpKind::Gte => return comparison(CompareOpKind::Gte),
                    BinOpKind::In => return comparison(CompareOpKind::In),
                    BinOpKind::ScAnd => Binary::And,
                    BinOpKind::ScOr => Binary::Or,
                    BinOpKind::Add => Binary::Add,
                    BinOpKind::Sub => Binary::Subtract,
                    BinOpKind::Mul => Binary::Multiply,
                    BinOpKind::Div => Binary::Divide,
                    _ => return Err(unsupported()),
                };
                Ok(self.convert(&op.left)?.with(operator, self.convert(&op.right)?))
            }
            Expr::Compare(chain) => {
                let lefts = std::iter::once(&chain.expr).chain(chain.ops.iter().map(|link| &link.expr));
                lefts.zip(&chain.ops).try_fold(Expression::Constant(Json::Bool(true)), |all, (left, link)| {
                    Ok(all.with(Binary::And, self.comparison(left, &link.op, &link.expr)?))
                })
            }
            Expr::Filter(filter) => self
                .call(filter.name, filter.expr.as_ref().ok_or_else(unsupported)?, &filter.args)?
                .ok_or_else(unsupported),
            Expr::Test(test) => self.call(test.name, &test.expr, &test.args)?.ok_or_else(unsupported),
            _ => Err(unsupported()),
        }
    }

    fn comparison(&self, left: &Expr<'_>, kind: &CompareOpKind, right: &Expr<'_>) -> Result<Expression, String> {
        let (left, right) = self.fold_case(self.convert(left)?, self.convert(right)?);
        Ok(match kind {
            CompareOpKind::Eq => left.with(Binary::Equal, right),
            CompareOpKind::Ne => left.with(Binary::Equal, right).not(),
            CompareOpKind::Lt => left.with(Binary::Order(Ordering::Less, false), right),
            CompareOpKind::Lte => left.with(Binary::Order(Ordering::Less, true), right),
            CompareOpKind::Gt => left.with(Binary::Order(Ordering::Greater, false), right),
            CompareOpKind::Gte => left.with(Binary::Order(Ordering::Greater, true), right),
            CompareOpKind::In => left.with(Binary::In, right),
            CompareOpKind::NotIn => left.with(Binary::In, right).not(),
        })
    }

    /// Addresses match in any letter case, or a capital would get one past a rule.
    fn fold_case(&self, left: Expression, right: Expression) -> (Expression, Expression) {
        let is_email = |side: &Expression| matches!(side, Expression::Field(name) if self.shape.field(name).is_some_and(|field| field.kind == FieldType::Email));
        let lower = |side| Expression::Unary(Unary::Lower, Box::new(side));
        if is_email(&left) || is_email(&right) { (lower(left), lower(right)) } else { (left, right) }
    }

    /// A filter or a test.
    fn call(&self, name: &str, subject: &Expr<'_>, arguments: &[CallArg<'_>]) -> Result<Option<Expression>, String> {
        let subject = self.convert(subject)?;
        Ok(match (name, arguments) {
            ("none" | "undefined", []) => Some(Expression::Unary(Unary::Defined, Box::new(subject)).not()),
            (_, []) => name.parse().ok().map(|operator| Expression::Unary(operator, Box::new(subject))),
            ("default", [CallArg::Pos(other)]) => Some(subject.with(Binary::Default, self.convert(other)?)),
            ("startingwith" | "endingwith", [CallArg::Pos(other)]) => {
                let (subject, other) = self.fold_case(subject, self.convert(other)?);
                Some(subject.with(if name == "endingwith" { Binary::EndsWith } else { Binary::StartsWith }, other))
            }
            _ => None,
        })
    }

    fn constant(&self, constant: &ast::Spanned<ast::Const>) -> Option<Json> {
        let value = &constant.value;
        if value.is_number() {
            // The parser has rounded it to a float, so read the digits again.
            let span = constant.span();
            let digits = self.source.get(span.start_offset as usize..span.end_offset as usize)?.replace('_', "");
            return Number::parse(&digits).map(Json::Number);
        }
        Some(match value.as_str() {
            Some(text) => Json::String(text.into()),
            None if value.is_none() => Json::Null,
            None => Json::Bool(value.is_true()),
        })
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
    })
}

fn binary(operator: Binary, left: Json, right: impl FnOnce() -> Result<Json, String>) -> Result<Json, String> {
    Ok(match operator {
        Binary::And => Json::Bool(truth(&left)? && truth(&right()?)?),
        Binary::Or => Json::Bool(truth(&left)? || truth(&right()?)?),
        Binary::Default if left.is_blank() => right()?,
        Binary::Default => left,
        Binary::Member => match (&left, right()?) {
            (Json::Array(items), Json::Number(index)) => {
                index.digits().parse().ok().and_then(|index: usize| items.get(index))
            }
            (_, key) => left.get(text(&key)?),
        }
        .cloned()
        .unwrap_or_default(),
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
        Binary::Add => decimal(&(number(&left)? + number(&right()?)?)),
        Binary::Subtract => decimal(&(number(&left)? - number(&right()?)?)),
        Binary::Multiply => decimal(&(number(&left)? * number(&right()?)?)),
        Binary::Divide => {
            let divisor = Some(number(&right()?)?).filter(|divisor| *divisor != 0).ok_or("it divides by zero")?;
            decimal(&(number(&left)? / divisor).with_prec(50))
        }
    })
}

/// An absent value is an error here: were `country != "ES"` true of it, leaving a field out could win an approval.
fn equal(left: &Json, right: &Json) -> Result<bool, String> {
    match (left, right) {
        (Json::Null, Json::Null) => Ok(true),
        (Json::Number(_), Json::Number(_)) => Ok(number(left)? == number(right)?),
        _ if std::mem::discriminant(left) == std::mem::discriminant(right) => Ok(left == right),
        _ => Err(format!("it compares {} with {}", kind(left), kind(right))),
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
        Json::Null | Json::String(_) => !value.is_blank(),
    })
}

fn number(value: &Json) -> Result<BigDecimal, String> {
    let Json::Number(number) = value else { return Err(format!("it needs a number and found {}", kind(value))) };
    number.exact().ok_or_else(|| "a number has too many digits".into())
}

fn text(value: &Json) -> Result<&str, String> {
    value.as_str().ok_or_else(|| format!("it needs a string and found {}", kind(value)))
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

fn kind(value: &Json) -> &'static str {
    match value {
        Json::Null => "an absent value",
        Json::Bool(_) => "a boolean",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "a list",
        Json::Object(_) => "an object",
    }
}
