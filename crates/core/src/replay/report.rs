//! What a replay finds.

use std::collections::BTreeMap;

use serde::Serialize;

use super::past::Was;
use crate::{id::RequestId, revision::RuleEffect, words};

words! {
    /// What the rules would have made of a request.
    pub enum Would {
        Approved = "approved",
        Rejected = "rejected",
        /// A person would have been asked.
        Pending = "pending",
    }
}

words! {
    /// Why the rules could not be run on a request.
    pub enum Skip {
        Draft = "draft",
        Erased = "erased",
        Altered = "altered",
        ActionGone = "action_gone",
        ContentUnfit = "content_unfit",
        FactsMissing = "facts_missing",
    }
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Counts {
    /// Those that were skipped too.
    pub requests: u64,
    pub approved_by_rule: u64,
    pub rejected_by_rule: u64,
    pub asked: u64,
    /// Of those, a standing approval let these through, so nobody was asked after all.
    pub by_standing_approval: u64,
    /// People decided these, and a rule would have.
    pub reviews_saved: u64,
    /// A rule decided these, and people would have been asked.
    pub reviews_added: u64,
}

/// How often one rule's condition would have held or failed, by revision.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct RuleCounts {
    pub rule: String,
    pub then: RuleEffect,
    /// It would have done what it says.
    pub applied: u64,
    pub over_budget: u64,
    /// Its condition could not be evaluated.
    pub failed: u64,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct ActionReport {
    #[serde(flatten)]
    pub counts: Counts,
    pub rules: Vec<RuleCounts>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Disagreement {
    pub id: RequestId,
    pub was: Was,
    pub would: Would,
    pub action: String,
    pub tenant: Option<String>,
    /// The one that the rule would have decided.
    pub revision: u32,
    pub title: String,
    pub rule: String,
    /// The person who answered otherwise.
    pub by: String,
    pub comment: Option<String>,
}

#[derive(Debug, Default, Clone, PartialEq, Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub counts: Counts,
    pub disagreements: Vec<Disagreement>,
    /// A person said no, and only a spent budget would have kept a rule from approving.
    pub near_misses: Vec<Disagreement>,
    /// By [`Skip`].
    pub skipped: BTreeMap<&'static str, u64>,
    pub actions: BTreeMap<String, ActionReport>,
    /// By the scope of the tenant that the requests belong to now.
    pub tenants: BTreeMap<String, Counts>,
}
