//! What a replay needs of an action: its rules on a revision that was sealed under another, and room for one more rule.

use super::{
    Action, Circumstances, Mistake, Ruling,
    expression::{Binary, Expression},
    mistake::check_member_name,
    rule::Rule,
    shape::{Asker, Content, Given, Values},
};
use crate::{
    Json,
    authority::Scope,
    json::Object,
    refusal::Flaws,
    revision::{FieldLook, FieldType, FiredRule, RuleEffect, Sealed},
};

/// More would not make a rule that anyone could read.
const MOST_FEATURES: usize = 4;
/// The last word of the name of a whole number that tells which one, and not how much.
const NAMES_OF_IDS: [&str; 9] = ["id", "no", "number", "order", "invoice", "ticket", "customer", "account", "user"];

/// Why today's rules cannot be run on an earlier revision.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Unfit {
    /// Today's fields would refuse it, or find it a draft.
    Content,
    /// A rule reads a fact that was not fetched then.
    Facts,
}

/// The fields by which a rule could tell routine requests from others.
#[derive(Debug, Clone)]
pub struct Features {
    pub amounts: Vec<String>,
    /// Booleans, and texts from a fixed list.
    pub choices: Vec<String>,
}

impl Action {
    /// The name and the effect of each.
    pub fn rules(&self) -> impl Iterator<Item = (&str, RuleEffect)> {
        self.rules.iter().map(|rule| (rule.name.as_str(), rule.then))
    }

    pub(crate) fn rule_again(
        &self,
        sealed: &Sealed,
        circumstances: &Circumstances<'_>,
    ) -> Result<(Ruling, Vec<FiredRule>), Unfit> {
        let (content, mut flaws) = (sealed.content.as_object().ok_or(Unfit::Content)?, Flaws::default());
        if !self.shape.check(content, &mut flaws).is_empty() || flaws.check().is_err() {
            return Err(Unfit::Content);
        }
        let was_fetched = |(fact, field): (&str, &str)| {
            sealed.facts.iter().any(|one| one.name == fact && one.fields.iter().any(|one| one.look.name == field))
        };
        let is_missing = |part: &Expression| fact_read_by(part).is_some_and(|read| !was_fetched(read));
        if self.rules.iter().any(|rule| rule.when.any_part(&is_missing)) {
            return Err(Unfit::Facts);
        }
        let asker = circumstances.asker(sealed.scope.as_ref(), sealed.proxied_call());
        let values = Values { files: &sealed.files, asker, facts: &sealed.facts, ..Values::of(&self.shape, content) };
        let mut fired = Vec::new();
        Ok((super::rule::apply(&self.rules, values, circumstances, &mut Vec::new(), &mut fired), fired))
    }

    /// `spec` is a rule as the configuration spells it.
    pub(crate) fn with_rule(&self, spec: serde_json::Value) -> Result<Self, Mistake> {
        let spec = serde_json::from_value(spec).map_err(|error| Mistake::at(&["rules"])(error.to_string()))?;
        let mut action = self.clone();
        action.rules.extend(Rule::compile_all(&self.name, vec![spec], &self.shape)?);
        let added = action.rules.last_mut().and_then(|rule| rule.budget.as_mut());
        if let Some((budget, tenant)) = added.zip(self.tenant_scope.as_ref()) {
            budget.assign_to(tenant, self.is_tenants_own());
        }
        Ok(action)
    }

    pub(crate) fn last_rule_fits(&self, content: &Object, agent: &str, scope: Option<&Scope>) -> bool {
        let asker = Asker { scope: scope.map(Scope::as_str), agent: Some(agent), ..Asker::default() };
        let values = Values { asker, ..Values::of(&self.shape, content) };
        self.rules.last().is_some_and(|rule| rule.when.holds(values) == Ok(true))
    }

    /// Where no fields are declared, `sample` shows which there are.
    pub(crate) fn features(&self, sample: &Object) -> Features {
        let (mut amounts, mut counts, mut choices) = (Vec::new(), Vec::new(), Vec::new());
        for (name, value) in sample.iter().filter(|(name, _)| check_member_name(name).is_ok()) {
            let field = self.shape.field(name);
            let look: Option<FieldLook> = field.map(|field| field.look(name));
            let is_choice = field.is_some_and(|field| field.text_choices().is_some()) || matches!(value, Json::Bool(_));
            let is_number = match &self.shape.content {
                Content::Fields(_) => field.is_some_and(|field| field.kind.is_numeric() && !field.list),
                _ => matches!(value, Json::Number(_)),
            };
            let last_word = name.rsplit('_').next().unwrap_or(name);
            let is_id = NAMES_OF_IDS.contains(&last_word) || name.ends_with("Id");
            match look {
                _ if is_choice => choices.push(name.clone()),
                _ if !is_number => {}
                Some(look) if look.kind == FieldType::Number || look.unit.is_some() => amounts.push(name.clone()),
                _ if !is_id => counts.push(name.clone()),
                _ => {}
            }
        }
        amounts.extend(counts);
        amounts.truncate(MOST_FEATURES);
        choices.truncate(MOST_FEATURES);
        Features { amounts, choices }
    }
}

/// The fact and its field, if this is such as `facts.order.price`.
fn fact_read_by(part: &Expression) -> Option<(&str, &str)> {
    fn member(part: &Expression) -> Option<(&Expression, &str)> {
        let Expression::Binary(Binary::Member, whole, key) = part else { return None };
        if let Expression::Constant(key) = &**key { Some((whole, key.as_str()?)) } else { None }
    }
    let (record, field) = member(part)?;
    let (facts, fact) = member(record)?;
    matches!(facts, Expression::Given(Given::Facts)).then_some((fact, field))
}
