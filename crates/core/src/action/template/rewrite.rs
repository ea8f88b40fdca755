//! The engine's operators and decimal literals are those of floats, and cannot be replaced. So a template that has any
//! is written out again from its syntax tree, with filters in their place.

use std::cell::Cell;

use bigdecimal::BigDecimal;
use minijinja::{
    Error,
    machinery::{
        ast::{self, BinOpKind, CallArg, CompareOpKind, Expr, Stmt, UnaryOpKind},
        parse,
    },
    syntax::SyntaxConfig,
    value::ValueKind,
};

use super::decimal::of_exact;

/// Nothing, if the template can stay as it is.
pub(super) fn exactly(source: &str, syntax: SyntaxConfig) -> Result<Option<String>, Error> {
    let writer = Writer { source, is_changed: Cell::new(false), fault: Cell::new(None) };
    let written = writer.statement(&parse(source, "template", syntax)?);
    writer.fault.take().map_or(Ok(writer.is_changed.get().then_some(written)), Err)
}

struct Writer<'a> {
    source: &'a str,
    is_changed: Cell<bool>,
    fault: Cell<Option<Error>>,
}

fn tag(inside: &str) -> String {
    format!("{{% {inside} %}}")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

impl Writer<'_> {
    fn body(&self, body: &[Stmt<'_>]) -> String {
        body.iter().map(|statement| self.statement(statement)).collect()
    }

    fn block(&self, name: &str, head: &str, body: &[Stmt<'_>], otherwise: &[Stmt<'_>]) -> String {
        let otherwise = if otherwise.is_empty() { String::new() } else { tag("else") + &self.body(otherwise) };
        [tag(&format!("{name} {head}")), self.body(body), otherwise, tag(&format!("end{name}"))].concat()
    }

    fn statement(&self, statement: &Stmt<'_>) -> String {
        match statement {
            Stmt::Template(template) => self.body(&template.children),
            Stmt::EmitRaw(raw) => [&tag("raw"), raw.raw, &tag("endraw")].concat(),
            Stmt::EmitExpr(emit) => format!("{{{{ {} }}}}", self.value(&emit.expr)),
            Stmt::IfCond(branch) => self.block("if", &self.value(&branch.expr), &branch.true_body, &branch.false_body),
            Stmt::ForLoop(each) => {
                let filter =
                    each.filter_expr.as_ref().map(|test| format!(" if {}", self.value(test))).unwrap_or_default();
                let recursive = if each.recursive { " recursive" } else { "" };
                let head = format!("{} in {}{filter}{recursive}", self.target(&each.target), self.value(&each.iter));
                self.block("for", &head, &each.body, &each.else_body)
            }
            Stmt::WithBlock(with) => {
                let all: Vec<_> = with.assignments.iter().map(|(target, value)| self.assign(target, value)).collect();
                self.block("with", &all.join(", "), &with.body, &[])
            }
            Stmt::Set(set) => tag(&format!("set {}", self.assign(&set.target, &set.expr))),
            Stmt::SetBlock(set) => {
                let filter = set.filter.as_ref().map(|chain| format!(" | {}", self.chain(chain))).unwrap_or_default();
                self.block("set", &(self.target(&set.target) + &filter), &set.body, &[])
            }
            Stmt::AutoEscape(escape) => self.block("autoescape", &self.value(&escape.enabled), &escape.body, &[]),
            Stmt::FilterBlock(block) => self.block("filter", &self.chain(&block.filter), &block.body, &[]),
            Stmt::Do(run) => tag(&format!("do {}({})", self.value(&run.call.expr), self.arguments(&run.call.args))),
        }
    }

    fn assign(&self, target: &Expr<'_>, value: &Expr<'_>) -> String {
        format!("{} = {}", self.target(target), self.value(value))
    }

    fn target(&self, target: &Expr<'_>) -> String {
        let Expr::List(names) = target else { return self.value(target) };
        format!("({})", names.items.iter().map(|name| self.target(name) + ", ").collect::<String>())
    }

    /// The filters of a block, the first of which has no value before it.
    fn chain(&self, chain: &Expr<'_>) -> String {
        let Expr::Filter(filter) = chain else { return self.value(chain) };
        let before = filter.expr.as_ref().map(|before| self.chain(before) + "|").unwrap_or_default();
        format!("{before}{}({})", filter.name, self.arguments(&filter.args))
    }

    fn arguments(&self, arguments: &[CallArg<'_>]) -> String {
        let write = |argument: &CallArg<'_>| match argument {
            CallArg::Pos(value) => self.value(value),
            CallArg::Kwarg(name, value) => format!("{name}={}", self.value(value)),
            CallArg::PosSplat(values) => format!("*{}", self.value(values)),
            CallArg::KwargSplat(values) => format!("**{}", self.value(values)),
        };
        arguments.iter().map(write).collect::<Vec<_>>().join(", ")
    }

    fn items(&self, items: &[Expr<'_>]) -> String {
        items.iter().map(|item| self.value(item) + ", ").collect()
    }

    /// Written so that it can stand anywhere, whatever binds how tightly.
    fn value(&self, value: &Expr<'_>) -> String {
        let optional = |part: &Option<Expr<'_>>| part.as_ref().map(|part| self.value(part)).unwrap_or_default();
        match value {
            Expr::Var(var) => var.id.into(),
            Expr::Const(constant) => self.constant(constant),
            Expr::List(list) => format!("[{}]", self.items(&list.items)),
            Expr::Tuple(tuple) => format!("({})", self.items(&tuple.items)),
            Expr::Map(map) => {
                let entry = |(key, value)| format!("{}: {}, ", self.value(key), self.value(value));
                format!("({{ {} }})", map.keys.iter().zip(&map.values).map(entry).collect::<String>())
            }
            Expr::GetAttr(get) => format!("{}.{}", self.value(&get.expr), get.name),
            Expr::GetItem(get) => format!("{}[{}]", self.value(&get.expr), self.value(&get.subscript_expr)),
            Expr::Slice(slice) => {
                let step = slice.step.as_ref().map(|step| format!(":{}", self.value(step))).unwrap_or_default();
                format!("{}[{}:{}{step}]", self.value(&slice.expr), optional(&slice.start), optional(&slice.stop))
            }
            Expr::Call(call) => format!("{}({})", self.value(&call.expr), self.arguments(&call.args)),
            Expr::Filter(_) => format!("({})", self.chain(value)),
            Expr::Test(test) => {
                format!("({} is {}({}))", self.value(&test.expr), test.name, self.arguments(&test.args))
            }
            Expr::IfExpr(choice) => {
                let otherwise = if choice.false_expr.is_some() { " else " } else { "" };
                let (then, test) = (self.value(&choice.true_expr), self.value(&choice.test_expr));
                format!("({then} if {test}{otherwise}{})", optional(&choice.false_expr))
            }
            Expr::UnaryOp(unary) => match unary.op {
                UnaryOpKind::Not => format!("(not {})", self.value(&unary.expr)),
                UnaryOpKind::Neg => self.calculation("0", "-", &unary.expr),
            },
            Expr::BinOp(binary) => self.binary(binary),
            Expr::Compare(chain) => {
                let link =
                    |link: &ast::CompareOp<'_>| format!(" {} {}", comparison(&link.op), self.comparable(&link.expr));
                format!("({}{})", self.comparable(&chain.expr), chain.ops.iter().map(link).collect::<String>())
            }
        }
    }

    fn binary(&self, ast::BinOp { op, left, right }: &ast::BinOp<'_>) -> String {
        let plain = |operator| format!("({} {operator} {})", self.value(left), self.value(right));
        let is_text = |side: &Expr<'_>| matches!(side, Expr::Const(constant) if constant.value.as_str().is_some());
        let compare = |operator| match is_text(left) || is_text(right) {
            true => plain(operator),
            false => format!("({} {operator} {})", self.comparable(left), self.comparable(right)),
        };
        let calculate = |operator| self.calculation(&self.value(left), operator, right);
        match op {
            BinOpKind::ScAnd => plain("and"),
            BinOpKind::ScOr => plain("or"),
            BinOpKind::Concat => plain("~"),
            BinOpKind::Eq => compare("=="),
            BinOpKind::Ne => compare("!="),
            BinOpKind::Lt => compare("<"),
            BinOpKind::Lte => compare("<="),
            BinOpKind::Gt => compare(">"),
            BinOpKind::Gte => compare(">="),
            BinOpKind::In => compare("in"),
            BinOpKind::Add => calculate("+"),
            BinOpKind::Sub => calculate("-"),
            BinOpKind::Mul => calculate("*"),
            BinOpKind::Div => calculate("/"),
            BinOpKind::FloorDiv => calculate("//"),
            BinOpKind::Rem => calculate("%"),
            BinOpKind::Pow => calculate("**"),
        }
    }

    fn calculation(&self, left: &str, operator: &str, right: &Expr<'_>) -> String {
        self.is_changed.set(true);
        format!("({left}|exact_operator({}, {}))", quoted(operator), self.value(right))
    }

    fn comparable(&self, value: &Expr<'_>) -> String {
        self.is_changed.set(true);
        self.value(value) + "|exact_comparable"
    }

    fn constant(&self, constant: &ast::Spanned<ast::Const>) -> String {
        let value = &constant.value;
        match value.kind() {
            ValueKind::Number if value.is_integer() => format!("({value})"),
            ValueKind::Number => {
                self.is_changed.set(true);
                // The parser has rounded it to a float, so read the digits again.
                let span = constant.span();
                let digits = self.source.get(span.start_offset as usize..span.end_offset as usize).unwrap_or("");
                let number = digits.replace('_', "").parse::<BigDecimal>().map_err(|_| super::decimal::too_long());
                let digits = number.and_then(of_exact).map_err(|fault| self.fault.set(Some(fault))).unwrap_or_default();
                format!("({}|exact_number)", quoted(&digits.to_string()))
            }
            ValueKind::Bool => value.is_true().to_string(),
            _ => value.as_str().map_or("none".into(), quoted),
        }
    }
}

fn comparison(kind: &CompareOpKind) -> &'static str {
    match kind {
        CompareOpKind::Eq => "==",
        CompareOpKind::Ne => "!=",
        CompareOpKind::Lt => "<",
        CompareOpKind::Lte => "<=",
        CompareOpKind::Gt => ">",
        CompareOpKind::Gte => ">=",
        CompareOpKind::In => "in",
        CompareOpKind::NotIn => "not in",
    }
}
