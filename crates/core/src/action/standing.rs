//! An action's `standing` table.

use serde::Deserialize;

use super::{mistake::Mistake, shape::Shape};
use crate::{
    Period,
    standing::{Terms, field_of},
};

const LONGEST: Period = Period::days(30);
const MOST_REQUESTS: u32 = 1000;
/// They must all fit on a button.
const MOST_FIELDS: usize = 10;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct StandingSpec {
    #[serde(default, deserialize_with = "Period::setting")]
    max_for: Option<Period>,
    #[serde(default)]
    same: Vec<String>,
    max: Option<u32>,
}

impl StandingSpec {
    pub fn compile(self, shape: &Shape) -> Result<Terms, Mistake> {
        let (max_for, max) = (self.max_for.unwrap_or(Period::hours(1)), self.max.unwrap_or(10));
        let is_in_range = (Period::seconds(1)..=LONGEST).contains(&max_for);
        Mistake::unless(is_in_range, &["standing", "max_for"], "must be from a second to 30 days")?;
        let counts = format!("must be from 1 to {MOST_REQUESTS}. For more, write a rule that approves");
        Mistake::unless((1..=MOST_REQUESTS).contains(&max), &["standing", "max"], counts)?;
        let few = format!("must name at most {MOST_FIELDS} fields");
        Mistake::unless(self.same.len() <= MOST_FIELDS, &["standing", "same"], few)?;
        self.same
            .iter()
            .try_for_each(|name| shape.check_declared(field_of(name)))
            .map_err(Mistake::at(&["standing", "same"]))?;
        Ok(Terms { max_for, same: self.same, max })
    }
}
