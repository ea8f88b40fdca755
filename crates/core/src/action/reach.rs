//! Who has to do with an action. Nobody else is shown its name, description or fields.

use std::collections::BTreeSet;

use minijinja::machinery::{
    ast::{Expr, Stmt},
    parse,
};

use super::{Action, Field, Shape};
use crate::authority::{AUDIT, Agent, Grant, Person, Scope};

impl Action {
    /// Whether this person could see any of its requests.
    pub fn concerns(&self, person: &Person) -> bool {
        let opens = |grant: &Grant| {
            self.permissions().chain([AUDIT]).any(|permission| grant.permission == permission)
                && grant.scope.as_ref().is_none_or(|scope| self.scope_pattern.may_lie_within(scope))
        };
        let stands_in = || person.mandates.iter().any(|mandate| self.concerns(&mandate.giver));
        person.grants.iter().any(opens) || (self.allow_delegation && stands_in())
    }

    /// Whether this agent could propose it.
    pub fn is_open_to(&self, agent: &Agent) -> bool {
        agent.may_use(&self.name) && self.is_within_scopes_of(agent)
    }

    /// Whether any of its requests could lie at or below this scope.
    pub fn may_lie_within(&self, scope: &Scope) -> bool {
        self.scope_pattern.may_lie_within(scope)
    }

    pub fn is_within_scopes_of(&self, agent: &Agent) -> bool {
        agent.scopes.is_empty() || agent.scopes.iter().any(|scope| self.scope_pattern.may_lie_within(scope))
    }
}

/// The scopes that an action's requests can have, as far as its `scope` template tells.
#[derive(Debug, Clone)]
pub(super) enum ScopePattern {
    Text(String),
    /// A printed value, which is not empty and has no slash.
    Value,
    Sequence(Vec<Self>),
    Either(Vec<Self>),
    Anything,
}

impl ScopePattern {
    pub fn new(template: Option<&str>, shape: &Shape) -> Self {
        let parsed = template.and_then(|source| parse(source, "scope", Default::default()).ok());
        parsed.map_or(Self::Anything, |parsed| Self::of(&parsed, shape))
    }

    fn of(statement: &Stmt<'_>, shape: &Shape) -> Self {
        let all = |body: &[Stmt<'_>]| Self::Sequence(body.iter().map(|statement| Self::of(statement, shape)).collect());
        match statement {
            Stmt::Template(template) => all(&template.children),
            Stmt::EmitRaw(raw) => Self::Text(raw.raw.into()),
            Stmt::IfCond(branch) => Self::Either(vec![all(&branch.true_body), all(&branch.false_body)]),
            Stmt::EmitExpr(emit) => Self::of_value(&emit.expr, shape).unwrap_or(Self::Value),
            _ => Self::Anything,
        }
    }

    fn of_value(value: &Expr<'_>, shape: &Shape) -> Option<Self> {
        Some(match value {
            Expr::Const(constant) => Self::Text(constant.value.as_str()?.into()),
            Expr::Var(var) => {
                Self::Either(shape.field(var.id).and_then(Field::text_choices)?.into_iter().map(Self::Text).collect())
            }
            Expr::IfExpr(choice) => Self::Either(vec![
                Self::of_value(&choice.true_expr, shape)?,
                Self::of_value(choice.false_expr.as_ref()?, shape)?,
            ]),
            _ => return None,
        })
    }

    fn may_lie_within(&self, scope: &Scope) -> bool {
        // With a slash after both, one scope lies within another exactly if it starts with it.
        let start = format!("{}/", scope.as_str());
        let left = self.consume(BTreeSet::from([start.as_str()]));
        left.contains("") || left.contains("/")
    }

    /// What can be left of any of `wanted`, once this has been matched against its start.
    fn consume<'a>(&self, wanted: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
        match self {
            Self::Text(text) => {
                let after = |rest: &'a str| if text.starts_with(rest) { Some("") } else { rest.strip_prefix(text) };
                wanted.into_iter().filter_map(after).collect()
            }
            Self::Value => {
                let after = |rest: &'a str| {
                    let ends = rest.find('/').map_or(0..=0, |slash| 1..=slash);
                    ends.filter_map(move |end| rest.get(end..))
                };
                wanted.into_iter().flat_map(after).collect()
            }
            Self::Sequence(parts) => parts.iter().fold(wanted, |wanted, part| part.consume(wanted)),
            Self::Either(options) => options.iter().flat_map(|option| option.consume(wanted.clone())).collect(),
            Self::Anything => wanted.into_iter().map(|_| "").collect(),
        }
    }
}
