//! Finds a kind of request that people have always approved unchanged.
//!
//! A rule reaches no further than what was seen: each amount lies between the least and the greatest that was approved,
//! and its budget is about that of the busiest day.

use std::{cmp::Reverse, collections::BTreeMap};

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::suggestion::Suggestion;
use crate::{
    Json, Period, Timestamp,
    action::{Action, Features},
    authority::Scope,
    json::Object,
    request::Request,
    revision::Sealed,
};

/// Fewer approvals than this prove nothing.
pub const ENOUGH: usize = 10;
/// In bytes. A longer value is no amount, and names no kind.
const LONGEST_VALUE: usize = 200;

/// As much of a revision as a proposed rule can read.
struct Case {
    at: Timestamp,
    agent: String,
    scope: Option<Scope>,
    content: Object,
}

impl Case {
    fn amount(&self, name: &str) -> Option<BigDecimal> {
        self.content.get(name)?.exact()
    }

    /// Conditions that it meets, each of which names a kind of request.
    fn kinds(&self, features: &Features) -> Vec<String> {
        let of_field = |name: &String| match self.content.get(name)? {
            Json::Bool(value) => Some(format!("{name} == {value}")),
            value => Some(format!("{name} == {}", quoted(value.as_str()?)?)),
        };
        let of_agent = quoted(&self.agent).map(|agent| format!("request.agent == {agent}"));
        features.choices.iter().filter_map(of_field).chain(of_agent).collect()
    }
}

/// Only what needs no escaping, in a condition or in the file around it.
fn quoted(text: &str) -> Option<String> {
    text.chars().all(|c| c.is_ascii_alphanumeric() || " _-./@".contains(c)).then(|| format!("'{text}'"))
}

pub struct Evidence<'a> {
    action: &'a Action,
    /// Those to which the rule is to be kept. Empty means all.
    scopes: Vec<Scope>,
    features: Option<Features>,
    approved: Vec<Case>,
    refused: Vec<Case>,
}

impl<'a> Evidence<'a> {
    pub fn new(action: &'a Action, scopes: Vec<Scope>) -> Self {
        Self { action, scopes, features: None, approved: Vec::new(), refused: Vec::new() }
    }

    pub fn reaches(&self, request: &Request) -> bool {
        self.scopes.is_empty() || self.scopes.iter().any(|scope| scope.covers(request.scope.as_ref()))
    }

    /// For a request that people approved unchanged. These come first, oldest first.
    pub fn add_approved(&mut self, request: &Request) {
        let Some(content) = request.sealed().content.as_object().filter(|_| self.reaches(request)) else { return };
        self.features.get_or_insert_with(|| self.action.features(content));
        self.approved.extend(self.case(request, request.sealed()));
    }

    pub fn has_enough(&self) -> bool {
        self.approved.len() >= ENOUGH
    }

    /// For a revision that a person rejected, edited or sent back, or that led up to one.
    pub fn add_refused(&mut self, request: &Request, sealed: &Sealed) {
        if self.reaches(request) && sealed.missing.is_empty() {
            self.refused.extend(self.case(request, sealed));
        }
    }

    fn case(&self, request: &Request, sealed: &Sealed) -> Option<Case> {
        let Features { amounts, choices } = self.features.as_ref()?;
        let value = |name: &String| {
            let value = sealed.content.get(name).filter(|value| value.to_text().len() <= LONGEST_VALUE)?;
            Some((name.clone(), value.clone()))
        };
        let content = amounts.iter().chain(choices).filter_map(value).collect();
        Some(Case { at: request.created_at, agent: request.agent_name.clone(), scope: request.scope.clone(), content })
    }

    /// The rule that fits the most approvals and no refusal. Of two that fit as many, it is the simpler.
    pub fn suggest(&self) -> Option<Suggestion> {
        let features = self.features.as_ref()?;
        let is_measured = |case: &&Case| features.amounts.iter().all(|name| case.amount(name).is_some());
        let mut groups = BTreeMap::<Option<String>, [Vec<&Case>; 2]>::new();
        for (side, cases) in [&self.approved, &self.refused].into_iter().enumerate() {
            for case in cases.iter().filter(is_measured) {
                let whole = (!features.amounts.is_empty()).then_some(None);
                for kind in whole.into_iter().chain(case.kinds(features).into_iter().map(Some)) {
                    groups.entry(kind).or_default()[side].push(case);
                }
            }
        }
        let mut candidates = Vec::new();
        for (kind, [approved, refused]) in &groups {
            let sets = clear_of(approved, refused, &features.amounts);
            candidates.extend(sets.into_iter().filter(|set| set.len() >= ENOUGH).map(|set| (kind.as_deref(), set)));
        }
        candidates.sort_by_key(|(_, cases)| Reverse(cases.len()));
        let mut suggestions = candidates.iter().filter_map(|(kind, cases)| self.write(*kind, cases, features));
        suggestions.find(|suggestion| self.is_uncontradicted(suggestion))
    }

    fn write(&self, kind: Option<&str>, cases: &[&Case], features: &Features) -> Option<Suggestion> {
        let mut parts = Vec::from_iter(kind.map(String::from));
        for name in &features.amounts {
            let values = || cases.iter().filter_map(|case| case.amount(name));
            parts.push(match [values().min()?, values().max()?].map(|end| end.normalized().to_plain_string()) {
                [least, most] if least == most => format!("{name} == {most}"),
                [least, most] => format!("{least} <= {name} <= {most}"),
            });
        }
        if !self.scopes.is_empty() {
            let within = |scope: &Scope| {
                let (itself, below) = (quoted(scope.as_str())?, quoted(&format!("{}/", scope.as_str()))?);
                Some(format!("request.scope == {itself} or request.scope is startingwith({below})"))
            };
            let within: Vec<_> = self.scopes.iter().map(within).collect::<Option<_>>()?;
            parts.push(format!("request.scope is defined and ({})", within.join(" or ")));
        }
        let is_spent = |name: &&String| cases.iter().all(|case| case.amount(name).is_some_and(|amount| amount > 0));
        let sum = features.amounts.iter().find(is_spent).cloned();
        let max = round_up(&busiest_day(cases, sum.as_deref()))?;
        Some(Suggestion { when: parts.join(" and "), sum, max, approvals: cases.len() })
    }

    /// By the rule's own evaluation, and whatever its budget or the other rules would have done.
    fn is_uncontradicted(&self, suggestion: &Suggestion) -> bool {
        let fits =
            |action: &Action, case: &Case| action.last_rule_fits(&case.content, &case.agent, case.scope.as_ref());
        suggestion.added_to(self.action).is_ok_and(|action| !self.refused.iter().any(|case| fits(&action, case)))
    }
}

/// Sets of approvals that no refusal may lie among: all of them, and those below or above every refusal in one amount.
/// A stretch between two refusals is left out, since it would be chance.
fn clear_of<'c>(approved: &[&'c Case], refused: &[&Case], amounts: &[String]) -> Vec<Vec<&'c Case>> {
    let mut sets = vec![approved.to_vec()];
    for name in amounts {
        let values = || refused.iter().filter_map(|case| case.amount(name));
        let (Some(least), Some(most)) = (values().min(), values().max()) else { continue };
        let those = |fits: &dyn Fn(BigDecimal) -> bool| {
            approved.iter().copied().filter(|case| case.amount(name).is_some_and(fits)).collect::<Vec<_>>()
        };
        sets.extend([those(&|amount| amount < least), those(&|amount| amount > most)]);
    }
    sets
}

/// The most that any 24 hours came to.
fn busiest_day(cases: &[&Case], sum: Option<&str>) -> BigDecimal {
    let cost = |case: &Case| sum.and_then(|name| case.amount(name)).unwrap_or_else(|| 1.into());
    let (mut total, mut most, mut window) = (BigDecimal::from(0), BigDecimal::from(0), cases.iter().peekable());
    for case in cases {
        total += cost(case);
        while let Some(old) = window.next_if(|old| old.at + Period::days(1) <= case.at) {
            total -= cost(old);
        }
        most = most.max(total.clone());
    }
    most
}

/// To a whole number with two digits that count.
fn round_up(amount: &BigDecimal) -> Option<i64> {
    let whole = amount.with_scale_round(0, RoundingMode::Ceiling).to_u64()?.max(1);
    let step = 10_u64.pow(whole.ilog10().saturating_sub(1));
    whole.checked_next_multiple_of(step)?.try_into().ok()
}
