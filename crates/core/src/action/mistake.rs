//! Mistakes in an action's configuration, and the checks that several of its parts share.

use crate::authority::{AUDIT, check_permission};

const MAX_APPROVALS: u32 = 20;

/// A mistake in the configuration. `path` leads from the action's table to the key.
#[derive(Debug, Clone, PartialEq)]
pub struct Mistake {
    pub path: Vec<String>,
    pub problem: String,
}

impl Mistake {
    pub(super) fn at(path: &[&str]) -> impl Fn(String) -> Self + use<> {
        let path: Vec<_> = path.iter().map(|key| key.to_string()).collect();
        move |problem| Self { path: path.clone(), problem }
    }

    pub(super) fn unless(holds: bool, path: &[&str], problem: impl Into<String>) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self::at(path)(problem.into())) }
    }

    pub(super) fn under(mut self, path: &[&str]) -> Self {
        self.path.splice(..0, path.iter().map(|key| key.to_string()));
        self
    }
}

/// Checks the name of an action, destination or agent.
pub fn check_identifier(name: &str) -> Result<(), String> {
    let valid = (1..=64).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if valid { Ok(()) } else { Err("needs a name of 1 to 64 letters, digits, `_`, `-` or `.`".into()) }
}

/// Checks a name that rules and templates write after a dot.
pub(super) fn check_member_name(name: &str) -> Result<(), String> {
    let valid = name.len() <= 64
        && name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if valid { Ok(()) } else { Err("needs a name of up to 64 letters, digits or `_` that starts with a letter".into()) }
}

pub(super) fn check_deciding_permission(permission: &str) -> Result<(), String> {
    if permission == AUDIT {
        return Err(format!("cannot be `{AUDIT}`, which only gives read access. Choose another name"));
    }
    check_permission(permission)
}

pub(super) fn check_approvals(approvals: Option<u32>) -> Result<u32, Mistake> {
    let approvals = approvals.unwrap_or(1);
    let problem = format!("must be from 1 to {MAX_APPROVALS}. To send without asking, write a rule that approves");
    Mistake::unless((1..=MAX_APPROVALS).contains(&approvals), &["approvals"], problem).map(|()| approvals)
}
