//! How a request's outcomes re-enter the agent's flow.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{Json, Timestamp, id::LeaseToken, state::Outcome, words};

/// What the agent asked for when it proposed.
#[derive(Debug, Default, Clone, PartialEq, Serialize, Deserialize)]
pub struct Route {
    pub thread: Option<String>,
    pub branches: Option<IndexMap<Outcome, String>>,
    pub data: Json,
    pub url: Option<String>,
}

impl Route {
    pub fn enter_at(&self, outcome: Outcome) -> Option<&str> {
        let branches = self.branches.as_ref()?;
        let declined = matches!(outcome, Outcome::Expired | Outcome::Withdrawn | Outcome::Failed);
        branches.get(&outcome).or_else(|| branches.get(&Outcome::Rejected).filter(|_| declined)).map(String::as_str)
    }
}

words! {
    pub enum Status {
        Waiting = "waiting",
        Queued = "queued",
        Continued = "continued",
        NoBranch = "no_branch",
        Abandoned = "abandoned",
    }
}

words! {
    /// The flow's answer to a continuation.
    pub enum Completion {
        Continued = "continued",
        NoBranch = "no_branch",
        Retry = "retry",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Continuation {
    pub route: Route,
    /// One for each outcome so far. The first has the number 1.
    pub offers: Vec<Offer>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    pub outcome: Outcome,
    pub revision: u32,
    pub status: Status,
    /// A newer revision or outcome has come, so this one is not offered again.
    pub overtaken: bool,
    pub continued_at: Option<Timestamp>,
    /// The lease and result of the last answer, to recognise its repeat.
    pub last_answer: Option<(LeaseToken, Completion)>,
    pub error: Option<String>,
}

impl Continuation {
    /// The offer for the outcome that the request has now.
    pub fn current(&self) -> Option<&Offer> {
        self.offers.last().filter(|offer| !offer.overtaken)
    }

    pub fn status(&self) -> Status {
        self.current().map_or(Status::Waiting, |offer| offer.status)
    }

    pub fn offer(&self, number: u32) -> Option<&Offer> {
        self.offers.get(number.checked_sub(1)? as usize)
    }

    pub(crate) fn offer_mut(&mut self, number: u32) -> Option<&mut Offer> {
        self.offers.get_mut(number.checked_sub(1)? as usize)
    }
}
