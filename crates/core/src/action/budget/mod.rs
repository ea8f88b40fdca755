//! Budgets: how much a rule may approve. A ledger belongs to a budget's terms, not to its rule's name or place.

mod adoption;
mod succession;

use bigdecimal::BigDecimal;
use serde::{Deserialize, Serialize};

pub use self::{
    adoption::Adoption,
    succession::{BudgetRecord, Draw, FormerBudget},
};
use super::{Circumstances, Mistake, Shape, Values};
use crate::{
    Json, Period, Timestamp,
    authority::Scope,
    json::{self, Setting},
    secret::sha256,
};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct BudgetSpec {
    /// Absent, the budget counts requests.
    sum: Option<String>,
    max: Setting,
    #[serde(deserialize_with = "Period::setting")]
    per: Option<Period>,
    by: Option<String>,
    #[serde(default)]
    across_tenants: bool,
}

/// What a budget counts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
struct Terms {
    action: String,
    when: String,
    sum: Option<String>,
    by: Option<String>,
    per: Period,
    /// All tenants draw on one ledger.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    across_tenants: bool,
    /// The tenant whose own action it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    owner: Option<Scope>,
}

#[derive(Debug, Clone)]
pub struct Budget {
    /// A hash of its terms.
    pub key: String,
    terms: Terms,
    /// Its rule's, if that has one.
    name: Option<String>,
    max: BigDecimal,
    /// Among the action's budgets without a name, counted from one. Ledgers of version 0.1 go by this.
    place: u32,
    /// The tenant whose ledgers it draws on. It goes by scope, so deleting a tenant and adding it frees no budget.
    payer: Option<Scope>,
}

/// The rule that a budget belongs to.
pub(super) struct Owner<'a> {
    pub action: &'a str,
    pub name: Option<&'a str>,
    pub when: &'a str,
    pub place: u32,
}

/// One entry in a budget's ledger. Its number must be free, which makes racing entries take turns.
#[derive(Debug, Clone, PartialEq)]
pub struct Spending {
    pub budget: String,
    pub number: i64,
    pub at: Timestamp,
    /// The sum of this entry and all before it.
    pub running_total: BigDecimal,
    pub record: BudgetRecord,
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

impl Budget {
    /// Those of the content that it sums or groups by.
    pub(super) fn fields(&self) -> impl Iterator<Item = &str> {
        self.terms.sum.iter().chain(&self.terms.by).map(String::as_str)
    }

    pub(super) fn compile(owner: &Owner<'_>, spec: BudgetSpec, shape: &Shape) -> Result<Self, Mistake> {
        for (key, name) in [("sum", &spec.sum), ("by", &spec.by)] {
            name.iter().try_for_each(|name| shape.check_declared(name)).map_err(Mistake::at(&["budget", key]))?;
        }
        let summed = spec.sum.as_ref().and_then(|name| shape.field(name));
        let is_amount = summed.is_none_or(|field| field.kind.is_numeric() && !field.list);
        Mistake::unless(is_amount, &["budget", "sum"], "must name a field that is one integer or number")?;
        let per = spec.per.unwrap_or_default();
        Mistake::unless(per > Period::ZERO, &["budget", "per"], "must be more than zero")?;
        let max = Json::from(&spec.max).exact().filter(|max| *max > 0);
        let max = max.ok_or_else(|| Mistake::at(&["budget", "max"])("must be a number above zero".into()))?;
        let BudgetSpec { sum, by, across_tenants, .. } = spec;
        let (action, when) = (owner.action.into(), owner.when.into());
        let terms = Terms { action, when, sum, by, per, across_tenants, owner: None };
        Ok(Self { key: hash(&terms), terms, name: owner.name.map(String::from), max, place: owner.place, payer: None })
    }

    pub(super) fn assign_to(&mut self, tenant: &Scope, is_own: bool) {
        self.payer = Some(tenant.clone());
        if is_own {
            self.terms.owner = Some(tenant.clone());
            self.key = hash(&self.terms);
        }
    }

    /// The tenant that wrote it. Only budgets with the same owner take each other's place.
    pub fn owner(&self) -> Option<&Scope> {
        self.terms.owner.as_ref()
    }

    pub fn per(&self) -> Period {
        self.terms.per
    }

    /// Which of its ledgers this content draws on.
    fn group(&self, values: Values<'_>) -> Result<String, String> {
        let Some(by) = &self.terms.by else { return Ok(String::new()) };
        let value = values.operand(by).filter(|value| !value.is_blank()).ok_or(format!("`{by}` is absent"))?;
        // Another spelling of the same customer must not open a fresh budget.
        Ok(value
            .exact()
            .map_or_else(|| value.to_text().trim().to_lowercase(), |number| number.normalized().to_string()))
    }

    /// The entry that approving would make, or why the budget does not allow it.
    pub(super) fn spend(&self, values: Values<'_>, circumstances: &Circumstances<'_>) -> Result<Spending, String> {
        let amount = match &self.terms.sum {
            None => 1.into(),
            Some(sum) => {
                let amount = values.operand(sum).as_ref().and_then(Json::exact).filter(|amount| *amount >= 0);
                amount.ok_or(format!("`{sum}` is not an amount of zero or more"))?
            }
        };
        self.group(values)?;
        let unread = "its budget was not read";
        let draw = circumstances.draws.iter().find(|draw| draw.record.key == self.key).ok_or(unread)?;
        if let Some(until) = draw.spent_until {
            return Err(format!(
                "its budget replaces one with another `sum` or `by`, and so counts as spent until {until}"
            ));
        }
        let tally =
            |query: &BudgetQuery| circumstances.tallies.iter().find(|tally| tally.query == *query).ok_or(unread);
        let own = tally(&draw.own)?;
        let inherited = draw.inherited.iter().map(|query| tally(query).map(|tally| &tally.spent));
        let inherited = inherited.sum::<Result<BigDecimal, _>>()?;
        if &own.spent + &inherited + &amount > self.max {
            let earlier = if inherited > 0 { ", counting what was spent under an earlier configuration" } else { "" };
            let max = self.max.to_plain_string();
            return Err(format!("it would exceed its budget of {max} per {}{earlier}", self.terms.per));
        }
        Ok(Spending {
            budget: own.query.budget.clone(),
            number: own.entries + 1,
            // A racer that read the clock later may have committed first, and the window needs times in order.
            at: circumstances.now.max(own.last_at),
            running_total: &own.running_total + amount,
            record: draw.record.clone(),
        })
    }
}

fn hash(value: &impl Serialize) -> String {
    sha256(&json::to_bytes(value))[..32].into()
}
