//! Turns a condition's source into an expression, refusing at the start what could only fail later.

use std::cmp::Ordering;

use minijinja::machinery::{
    ast::{
        BinOpKind, CallArg, CompareOpKind, Expr, UnaryOpKind, {self},
    },
    parse_expr, tokenize,
};

use super::{Binary, Expression, Unary, decimal};
use crate::{
    Json,
    action::{Field, Shape, given::Access, shape::Given},
    json::Number,
    revision::FieldType,
};

const MAX_SOURCE_BYTES: usize = 2000;

impl Expression {
    pub fn compile(source: &str, shape: &Shape) -> Result<Self, String> {
        if source.len() > MAX_SOURCE_BYTES {
            return Err(format!("is longer than {MAX_SOURCE_BYTES} bytes. Split it into several rules"));
        }
        // After a string, the parser takes a bad character for the end: `a == "x" && b` would be `a == "x"`.
        let tokens = tokenize(source, true, Default::default()).try_for_each(|token| token.map(drop));
        let parsed = parse_expr(source).and_then(|parsed| tokens.map(|()| parsed)).map_err(|error| {
            format!(
                "does not parse: {}. Write a condition such as `price > 1000`",
                error.detail().unwrap_or("bad syntax")
            )
        })?;
        Compiler { source, shape }.convert(&parsed)
    }

    fn not(self) -> Self {
        Self::Unary(Unary::Not, Box::new(self))
    }

    fn with(self, operator: Binary, right: Self) -> Self {
        Self::Binary(operator, Box::new(self), Box::new(right))
    }
}

/// The gate's name and the members after it, if that is all that a value is.
fn given_path(value: &Expression) -> Option<(Given, Vec<&str>)> {
    match value {
        Expression::Given(given) => Some((*given, Vec::new())),
        Expression::Binary(Binary::Member, whole, key) => {
            let ((given, mut path), Expression::Constant(key)) = (given_path(whole)?, &**key) else { return None };
            path.push(key.as_str()?);
            Some((given, path))
        }
        _ => None,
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
             or, not, + - * /; the filters length, lower, upper, abs, sum, default and shell_arguments; and the tests \
             defined, none, startingwith, endingwith, running_only, within and matching"
                .to_owned()
        };
        match expr {
            Expr::Var(var) => self.name(var.id, Access::Whole),
            Expr::Const(constant) => self.constant(constant).map(Expression::Constant).ok_or_else(unsupported),
            Expr::List(list) => {
                list.items.iter().map(|item| self.convert(item)).collect::<Result<_, _>>().map(Expression::List)
            }
            Expr::GetAttr(get) => self.member(&get.expr, Access::Dot(get.name), Expression::Constant(get.name.into())),
            Expr::GetItem(get) => {
                let key = self.convert(&get.subscript_expr)?;
                let text = if let Expression::Constant(key) = &key { Some(key.to_text()) } else { None };
                self.member(&get.expr, text.as_deref().map_or(Access::Computed, Access::Brackets), key)
            }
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

    fn name(&self, name: &str, access: Access<'_>) -> Result<Expression, String> {
        Ok(self.shape.resolve(name, access)?.map_or_else(|| Expression::Field(name.into()), Expression::Given))
    }

    fn member(&self, whole: &Expr<'_>, access: Access<'_>, key: Expression) -> Result<Expression, String> {
        let whole = if let Expr::Var(var) = whole { self.name(var.id, access)? } else { self.convert(whole)? };
        let member = whole.with(Binary::Member, key);
        given_path(&member).map_or(Ok(()), |(given, path)| self.shape.check_given(given, &path))?;
        Ok(member)
    }

    fn comparison(&self, left: &Expr<'_>, kind: &CompareOpKind, right: &Expr<'_>) -> Result<Expression, String> {
        let (left, right) = (self.convert(left)?, self.convert(right)?);
        if let Some((left, right)) = self.kind_of(&left).zip(self.kind_of(&right))
            && left != right
            && !matches!(kind, CompareOpKind::In | CompareOpKind::NotIn)
        {
            return Err(format!(
                "compares {left} with {right}, which always fails. Write numbers without quotes, dates with them, and `is defined` for absence"
            ));
        }
        let (left, right) = self.fold_case(left, right);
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

    /// The declared field that a value is, or is an item of.
    fn field_behind(&self, value: &Expression) -> Option<&Field> {
        match value {
            Expression::Field(name) => self.shape.field(name),
            Expression::Binary(Binary::Member, whole, _) => self.field_behind(whole),
            Expression::Binary(Binary::Default, left, right) => self.field_behind(left).or(self.field_behind(right)),
            _ => None,
        }
    }

    /// The kind of a value, where the configuration alone tells it.
    fn kind_of(&self, value: &Expression) -> Option<&'static str> {
        match value {
            Expression::Constant(constant) => Some(constant.kind()),
            Expression::Field(name) => {
                self.shape.field(name).and_then(|field| if field.list { Some("a list") } else { field.kind.kind() })
            }
            _ => self.kind_of_given(value).map(|(kind, _)| kind),
        }
    }

    fn kind_of_given(&self, value: &Expression) -> Option<(&'static str, bool)> {
        let (given, path) = given_path(value)?;
        self.shape.kind_of_given(given, &path)
    }

    fn is_email(&self, value: &Expression) -> bool {
        match value {
            Expression::Binary(Binary::Default, left, right) => self.is_email(left) || self.is_email(right),
            Expression::List(items) => items.iter().any(|item| self.kind_of_given(item).is_some_and(|(_, is)| is)),
            _ => {
                self.field_behind(value).is_some_and(|field| field.kind == FieldType::Email)
                    || self.kind_of_given(value).is_some_and(|(_, is_email)| is_email)
            }
        }
    }

    /// Addresses match in any letter case, or a capital would get one past a rule.
    fn fold_case(&self, left: Expression, right: Expression) -> (Expression, Expression) {
        let lower = |side| Expression::Unary(Unary::Lower, Box::new(side));
        if self.is_email(&left) || self.is_email(&right) { (lower(left), lower(right)) } else { (left, right) }
    }

    /// A filter or a test.
    fn call(&self, name: &str, subject: &Expr<'_>, arguments: &[CallArg<'_>]) -> Result<Option<Expression>, String> {
        let subject = self.convert(subject)?;
        Ok(match (name, arguments) {
            ("none" | "undefined", []) => Some(Expression::Unary(Unary::Defined, Box::new(subject)).not()),
            (_, []) => name.parse().ok().map(|operator| Expression::Unary(operator, Box::new(subject))),
            ("default", [CallArg::Pos(other)]) => Some(subject.with(Binary::Default, self.convert(other)?)),
            ("running_only", [CallArg::Pos(list)]) => Some(subject.with(Binary::RunsOnly, self.convert(list)?)),
            ("within", [CallArg::Pos(folder)]) => Some(subject.with(Binary::Within, self.convert(folder)?)),
            ("matching", [CallArg::Pos(list)]) => Some(subject.with(Binary::Matches, self.convert(list)?)),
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
