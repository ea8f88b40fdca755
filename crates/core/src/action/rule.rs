//! The operator's rules. `reject` beats `require`, which beats `approve`.
//!
//! A condition that fails to evaluate counts as true for the first two and as false for the last, so a fault in a
//! rule never lets more through.

use std::sync::Arc;

use serde::Deserialize;

use super::{
    Circumstances, Mistake, Shape, Values,
    budget::{Budget, BudgetSpec, Owner, Spending},
    expression::{Binary, Expression},
    mistake::{check_approvals, check_deciding_permission},
    shape::Given,
};
use crate::{
    proxy::doubt_about,
    quorum::{FIRST_STEP, Requirement},
    revision::{FiredRule, RuleEffect},
};

const LAST_STEP: u32 = 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RuleSpec {
    name: Option<String>,
    when: String,
    then: RuleEffect,
    reason: Option<String>,
    permission: Option<String>,
    approvals: Option<u32>,
    step: Option<u32>,
    passkey: Option<bool>,
    pub notify: Option<Vec<String>>,
    budget: Option<BudgetSpec>,
}

#[derive(Debug, Clone)]
pub(super) struct Rule {
    pub name: String,
    pub when: Arc<Expression>,
    pub then: RuleEffect,
    reason: Option<String>,
    requirement: Option<Requirement>,
    pub passkey: bool,
    pub budget: Option<Budget>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Ruling {
    Ask,
    Reject { rule: String, reason: String },
    Approve { rule: String, reason: Option<String>, spend: Option<Box<Spending>> },
}

impl Rule {
    pub fn compile_all(action: &str, specs: Vec<RuleSpec>, shape: &Shape) -> Result<Vec<Self>, Mistake> {
        let (mut rules, mut unnamed_budgets) = (Vec::new(), 0);
        for (index, spec) in specs.into_iter().enumerate() {
            unnamed_budgets += u32::from(spec.name.is_none() && spec.budget.is_some());
            let rule = Self::compile(action, unnamed_budgets, spec, shape);
            rules.push(rule.map_err(|mistake| mistake.under(&["rules", &index.to_string()]))?);
        }
        Ok(rules)
    }

    fn compile(action: &str, place: u32, spec: RuleSpec, shape: &Shape) -> Result<Self, Mistake> {
        let only_with = |key: &str, is_set: bool, then: RuleEffect| {
            Mistake::unless(
                !is_set || spec.then == then,
                &[key],
                format!(r#"can be used only with then = "{then}". Remove it"#),
            )
        };
        only_with("permission", spec.permission.is_some(), RuleEffect::Require)?;
        only_with("approvals", spec.approvals.is_some(), RuleEffect::Require)?;
        only_with("step", spec.step.is_some(), RuleEffect::Require)?;
        only_with("passkey", spec.passkey.is_some(), RuleEffect::Require)?;
        only_with("notify", spec.notify.is_some(), RuleEffect::Require)?;
        only_with("budget", spec.budget.is_some(), RuleEffect::Approve)?;
        let passkey = spec.passkey.unwrap_or_default();
        let is_only_passkey = passkey && spec.approvals.is_none() && spec.step.is_none() && spec.notify.is_none();
        let says_who = spec.then != RuleEffect::Require || spec.permission.is_some() || is_only_passkey;
        Mistake::unless(says_who, &["then"], "also needs a `permission`, to say who else must approve")?;
        let step = spec.step.unwrap_or(FIRST_STEP);
        let steps =
            format!("must be from {FIRST_STEP} to {LAST_STEP}. The action's own approvals are step {FIRST_STEP}");
        Mistake::unless((FIRST_STEP..=LAST_STEP).contains(&step), &["step"], steps)?;
        let names_one = spec.notify.as_ref().is_none_or(|channels| !channels.is_empty());
        Mistake::unless(names_one, &["notify"], "must name at least one channel. Remove it to use the action's")?;
        let requirement = |permission: String| {
            check_deciding_permission(&permission).map_err(Mistake::at(&["permission"]))?;
            let (approvals, notify) = (check_approvals(spec.approvals)?, spec.notify.unwrap_or_default());
            Ok(Requirement { permissions: vec![permission], approvals, step, notify, passkey })
        };
        let owner = Owner { action, name: spec.name.as_deref(), when: &spec.when, place };
        Ok(Self {
            when: Arc::new(Expression::compile(&spec.when, shape).map_err(Mistake::at(&["when"]))?),
            then: spec.then,
            reason: spec.reason,
            passkey,
            requirement: spec.permission.map(requirement).transpose()?,
            budget: spec.budget.map(|budget| Budget::compile(&owner, budget, shape)).transpose()?,
            name: spec.name.unwrap_or(spec.when),
        })
    }

    pub fn permission(&self) -> Option<&str> {
        self.requirement.as_ref()?.permissions.first().map(String::as_str)
    }

    pub fn reads(&self, given: Given) -> bool {
        self.when.reads(given)
    }

    fn reads_query(&self) -> bool {
        self.when.any_part(&|part| {
            let Expression::Binary(Binary::Member, whole, key) = part else { return false };
            matches!((&**whole, &**key), (Expression::Given(Given::Request), Expression::Constant(key)) if key.as_str() == Some("query"))
        })
    }

    fn reads_field(&self, is_meant: &dyn Fn(&str) -> bool) -> bool {
        self.when.any_part(&|part| matches!(part, Expression::Field(name) if is_meant(name)))
            || self.budget.iter().flat_map(Budget::fields).any(is_meant)
    }

    /// What approving would spend, or why this rule may not approve.
    fn cost(&self, values: Values<'_>, circumstances: &Circumstances<'_>) -> Result<Option<Box<Spending>>, String> {
        if let Some(why) = circumstances.needs_a_person {
            return Err(why.into());
        }
        self.budget.as_ref().map(|budget| budget.spend(values, circumstances).map(Box::new)).transpose()
    }

    fn fired(&self, note: Option<String>) -> FiredRule {
        FiredRule { rule: self.name.clone(), then: self.then, note: note.or_else(|| self.reason.clone()) }
    }
}

const UNEVALUATED: &str = "The rule could not be evaluated";

impl FiredRule {
    pub(crate) fn has_failed(&self) -> bool {
        self.note.as_ref().is_some_and(|note| note.starts_with(UNEVALUATED))
    }
}

/// Runs the rules, adding to what the revision `needs` and recording those that `fired`.
pub(super) fn apply(
    rules: &[Rule],
    values: Values<'_>,
    circumstances: &Circumstances<'_>,
    needs: &mut Vec<Requirement>,
    fired: &mut Vec<FiredRule>,
) -> Ruling {
    let is_unclear = values.mimics_request() && rules.iter().any(|rule| rule.reads(Given::Request));
    let unclear = is_unclear.then_some("the content has a `request` of its own, which rules do not read");
    let unclear = unclear.or_else(|| {
        // Declared fields promise that there are no others, unless the operator has thought of the query.
        let is_closed = || values.shape.declared().is_some() && !rules.iter().any(Rule::reads_query);
        let relies_on =
            |is_meant: &dyn Fn(&str) -> bool| is_closed() || rules.iter().any(|rule| rule.reads_field(is_meant));
        doubt_about(values.asker.call?, values.shape.route(), values.content, relies_on)
    });
    let mut passkey = needs.iter().any(|need| need.passkey);
    let needs_a_person = circumstances.needs_a_person.or(unclear).or(passkey.then_some("the action needs a passkey"));
    let circumstances = &Circumstances { needs_a_person, ..*circumstances };
    let that = |then: RuleEffect| {
        rules.iter().filter(move |rule| rule.then == then).filter_map(|rule| match rule.when.holds(values) {
            Ok(holds) => holds.then_some((rule, None)),
            Err(fault) => Some((rule, Some(format!("{UNEVALUATED}: {fault}.")))),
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
        passkey |= rule.passkey;
        fired.push(rule.fired(fault));
    }
    needs.iter_mut().for_each(|need| need.passkey = passkey);
    if !fired.is_empty() {
        return Ruling::Ask;
    }
    for (rule, fault) in that(RuleEffect::Approve) {
        let cost = || rule.cost(values, circumstances).map_err(|why| format!("The rule did not approve: {why}."));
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
