//! What one check found.

use std::fmt;

use serde::Serialize;

use crate::cli::output::one_line;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Ok,
    Warning,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    check: String,
    pub status: Status,
    detail: String,
    advice: Option<String>,
}

impl Finding {
    pub fn ok(check: &str, detail: impl Into<String>) -> Self {
        Self { check: check.into(), status: Status::Ok, detail: detail.into(), advice: None }
    }

    pub fn warning(check: &str, detail: impl Into<String>, advice: &str) -> Self {
        Self { status: Status::Warning, advice: Some(advice.into()), ..Self::ok(check, detail) }
    }

    pub fn problem(check: &str, detail: impl Into<String>, advice: &str) -> Self {
        Self { status: Status::Problem, ..Self::warning(check, detail, advice) }
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let status = match self.status {
            Status::Ok => "ok",
            Status::Warning => "warning",
            Status::Problem => "PROBLEM",
        };
        writeln!(f, "{status:8} {}: {}", one_line(&self.check), one_line(&self.detail))?;
        self.advice.iter().try_for_each(|advice| writeln!(f, "{:8} {}", "", one_line(advice)))
    }
}
