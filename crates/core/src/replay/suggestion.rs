//! A rule that the overview proposes. Only the operator can put it in force.

use serde_json::json;

use crate::action::{Action, Mistake};

const PER: &str = "24h";

#[derive(Debug, Clone, PartialEq)]
pub struct Suggestion {
    /// It holds no double quote, backslash or line break.
    pub when: String,
    /// The field that its budget adds up. With none, the budget counts requests.
    pub sum: Option<String>,
    /// Of its budget, for a day.
    pub max: i64,
    /// How many requests that fit it people have approved unchanged.
    pub approvals: usize,
}

impl Suggestion {
    /// The action with this rule after its own.
    pub fn added_to(&self, action: &Action) -> Result<Action, Mistake> {
        let budget = json!({ "sum": self.sum, "max": self.max, "per": PER });
        action.with_rule(json!({ "when": self.when, "then": "approve", "budget": budget }))
    }

    /// As the configuration file takes it.
    pub fn to_toml(&self, action: &str) -> String {
        let Self { when, sum, max, .. } = self;
        let key = if action.contains('.') { format!("\"{action}\"") } else { action.into() };
        let sum = sum.as_ref().map(|sum| format!("sum = \"{sum}\", ")).unwrap_or_default();
        format!(
            "[[actions.{key}.rules]]\nwhen = \"{when}\"\nthen = \"approve\"\nbudget = {{ {sum}max = {max}, per = \"{PER}\" }}\n"
        )
    }
}
