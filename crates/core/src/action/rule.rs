//! The operator's rules. `reject` beats `require`, which beats `approve`.
//!
//! A condition that fails to evaluate counts as true for the first two and as false for the last, so a fault in a
//! rule never lets more through.

use bigdecimal::BigDecimal;
use serde::Deserialize;

use super::{
    Facts, Mistake, Shape, Values,
    expression::Expression,
    field::exact,
    mistake::{check_approvals, check_deciding_permission},
};
use crate::{
    Json, Period, Timestamp,
    json::Setting,
    quorum::Requirement,
    revision::{FiredRule, RuleEffect},
    secret::sha256,
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleSpec {
    name: Option<String>,
    when: String,
    then: RuleEffect,
    reason: Option<String>,
    permission: Option<String>,
    approvals: Option<u32>,
    budget: Option<BudgetSpec>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct BudgetSpec {
    /// Absent, the budget counts requests.
    sum: Option<String>,
    max: Setting,
    #[serde(deserialize_with = "Period::setting")]
    per: Option<Period>,
    by: Option<String>,
}

#[derive(Debug, Clone)]
pub(super) struct Rule {
    pub name: String,
    when: Expression,
    pub then: RuleEffect,
    reason: Option<String>,
    requirement: Option<Requirement>,
    budget: Option<Budget>,
}

#[derive(Debug, Clone)]
struct Budget {
    /// Names its ledger. The condition, `max` and `per` are left out, so tuning them forgets no spending.
    identity: String,
    sum: Option<String>,
    max: BigDecimal,
    per: Period,
    by: Option<String>,
}

/// Asks what one ledger holds for the last `per`.
#[derive(Debug, Clone, PartialEq)]
pub struct BudgetQuery {
    pub budget: String,
    pub per: Period,
}

/// The answer to a [`BudgetQuery`].
#[derive(Debug, Clone, PartialEq)]
pub struct Tally {
    pub query: BudgetQuery,
    pub entries: i64,
    pub last_at: Timestamp,
    pub running_total: BigDecimal,
    pub spent: BigDecimal,
}

impl Tally {
    pub fn empty(query: BudgetQuery) -> Self {
        Self { query, entries: 0, last_at: Timestamp::default(), running_total: 0.into(), spent: 0.into() }
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Ask,
    Reject { rule: String, reason: String },
    Approve { rule: String, reason: Option<String>, spend: Option<(Tally, BigDecimal)> },
}

impl Rule {
    pub fn compile_all(action: &str, specs: Vec<RuleSpec>, shape: &Shape) -> Result<Vec<Self>, Mistake> {
        let (mut rules, mut unnamed_budgets) = (Vec::new(), 0);
        for (index, spec) in specs.into_iter().enumerate() {
            // A budget's ledger goes by its rule's name, or else by its place among the budgets without one.
            unnamed_budgets += u32::from(spec.name.is_none() && spec.budget.is_some());
            let ledger = spec.name.as_ref().map_or(format!("place {unnamed_budgets}"), |name| format!("name {name}"));
            let rule = Self::compile(&format!("{action}\n{ledger}"), spec, shape);
            rules.push(rule.map_err(|mistake| mistake.under(&["rules", &index.to_string()]))?);
        }
        Ok(rules)
    }

    fn compile(ledger: &str, spec: RuleSpec, shape: &Shape) -> Result<Self, Mistake> {
        let only_with = |key: &str, is_set: bool, then: RuleEffect| {
            Mistake::unless(
                !is_set || spec.then == then,
                &[key],
                format!(r#"goes only with then = "{then}". Remove it"#),
            )
        };
        only_with("permission", spec.permission.is_some(), RuleEffect::Require)?;
        only_with("approvals", spec.approvals.is_some(), RuleEffect::Require)?;
        only_with("budget", spec.budget.is_some(), RuleEffect::Approve)?;
        let says_who = spec.then != RuleEffect::Require || spec.permission.is_some();
        Mistake::unless(says_who, &["then"], "needs a `permission` beside it, to say who else must approve")?;
        let requirement = |permission: String| {
            check_deciding_permission(&permission).map_err(Mistake::at(&["permission"]))?;
            Ok(Requirement { permissions: vec![permission], approvals: check_approvals(spec.approvals)? })
        };
        Ok(Self {
            when: Expression::compile(&spec.when, shape).map_err(Mistake::at(&["when"]))?,
            then: spec.then,
            reason: spec.reason,
            requirement: spec.permission.map(requirement).transpose()?,
            budget: spec.budget.map(|budget| Budget::compile(ledger, budget, shape)).transpose()?,
            name: spec.name.unwrap_or(spec.when),
        })
    }

    pub fn permission(&self) -> Option<&str> {
        self.requirement.as_ref()?.permissions.first().map(String::as_str)
    }

    pub fn budget_for(&self, values: Values<'_>) -> Option<BudgetQuery> {
        self.budget.as_ref()?.query(values).ok()
    }

    /// What approving would spend, or why this rule may not approve.
    fn cost(&self, values: Values<'_>, facts: &Facts<'_>) -> Result<Option<(Tally, BigDecimal)>, String> {
        if let Some(why) = facts.needs_a_person {
            return Err(why.into());
        }
        self.budget.as_ref().map(|budget| budget.cost(values, facts.tallies)).transpose()
    }

    fn fired(&self, note: Option<String>) -> FiredRule {
        FiredRule { rule: self.name.clone(), then: self.then, note: note.or_else(|| self.reason.clone()) }
    }
}

impl Budget {
    fn compile(ledger: &str, spec: BudgetSpec, shape: &Shape) -> Result<Self, Mistake> {
        for (key, name) in [("sum", &spec.sum), ("by", &spec.by)] {
            name.iter().try_for_each(|name| shape.check_declared(name)).map_err(Mistake::at(&["budget", key]))?;
        }
        let summed = spec.sum.as_ref().and_then(|name| shape.field(name));
        let is_amount = summed.is_none_or(|field| field.kind.is_numeric() && !field.list);
        Mistake::unless(is_amount, &["budget", "sum"], "must name a field that is one integer or number")?;
        let per = spec.per.unwrap_or_default();
        Mistake::unless(per > Period::ZERO, &["budget", "per"], "must be more than zero")?;
        let max = exact(&Json::from(&spec.max)).filter(|max| *max > 0);
        let max = max.ok_or_else(|| Mistake::at(&["budget", "max"])("must be a number above zero".into()))?;
        Ok(Self {
            identity: format!("{ledger}\n{}\n{}", spec.sum.as_deref().unwrap_or(""), spec.by.as_deref().unwrap_or("")),
            sum: spec.sum,
            max,
            per,
            by: spec.by,
        })
    }

    fn query(&self, values: Values<'_>) -> Result<BudgetQuery, String> {
        let group = match &self.by {
            None => String::new(),
            Some(by) => {
                let value = values.operand(by).filter(|value| !value.is_blank()).ok_or(format!("`{by}` is absent"))?;
                // Another spelling of the same customer must not open a fresh budget.
                exact(&value)
                    .map_or_else(|| value.to_text().trim().to_lowercase(), |number| number.normalized().to_string())
            }
        };
        Ok(BudgetQuery { budget: sha256(format!("{}\n{group}", self.identity).as_bytes()), per: self.per })
    }

    fn cost(&self, values: Values<'_>, tallies: &[Tally]) -> Result<(Tally, BigDecimal), String> {
        let amount = match &self.sum {
            None => 1.into(),
            Some(sum) => {
                let amount = values.operand(sum).as_ref().and_then(exact).filter(|amount| *amount >= 0);
                amount.ok_or(format!("`{sum}` is not an amount of zero or more"))?
            }
        };
        let query = self.query(values)?;
        let tally = tallies.iter().find(|tally| tally.query == query).ok_or("its budget was not read")?;
        if &tally.spent + &amount > self.max {
            return Err(format!("it would pass its budget of {} per {}", self.max, self.per));
        }
        Ok((tally.clone(), amount))
    }
}

/// Runs the rules, adding to what the revision `needs` and recording those that `fired`.
pub(super) fn apply(
    rules: &[Rule],
    values: Values<'_>,
    facts: &Facts<'_>,
    needs: &mut Vec<Requirement>,
    fired: &mut Vec<FiredRule>,
) -> Ruling {
    let that = |then: RuleEffect| {
        rules.iter().filter(move |rule| rule.then == then).filter_map(|rule| match rule.when.holds(values) {
            Ok(holds) => holds.then_some((rule, None)),
            Err(fault) => Some((rule, Some(format!("The rule could not be evaluated: {fault}.")))),
        })
    };
    if let Some((rule, fault)) = that(RuleEffect::Reject).next() {
        let record = rule.fired(fault);
        let reason = record.note.clone().unwrap_or_else(|| format!("Rejected by the rule `{}`.", rule.name));
        fired.push(record);
        return Ruling::Reject { rule: rule.name.clone(), reason };
    }
    for (rule, fault) in that(RuleEffect::Require) {
        needs.extend(rule.requirement.clone());
        fired.push(rule.fired(fault));
    }
    if !fired.is_empty() {
        return Ruling::Ask;
    }
    for (rule, fault) in that(RuleEffect::Approve) {
        let cost = || rule.cost(values, facts).map_err(|why| format!("The rule did not approve: {why}."));
        match fault.map_or_else(cost, Err) {
            Ok(spend) => {
                fired.push(rule.fired(None));
                return Ruling::Approve { rule: rule.name.clone(), reason: rule.reason.clone(), spend };
            }
            Err(note) => fired.push(rule.fired(Some(note))),
        }
    }
    Ruling::Ask
}
