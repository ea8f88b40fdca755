//! Finds requests for the inbox's lists.

use visto_core::{
    Timestamp,
    authority::{Grant, Scope},
    id::RequestId,
    request::State,
    words,
};

use super::{
    attention,
    index::push_decider,
    search::{Among, Place, Search},
};
use crate::{
    Result, Store,
    driver::{Row, Statement},
};

words! {
    pub enum Shelf {
        /// Pending, soonest deadline first. The other shelves have the newest first.
        Waiting = "waiting",
        /// Those that may be stuck.
        Attention = "attention",
        /// Drafts, and those sent back for changes.
        Drafts = "drafts",
        All = "all",
    }
}

#[derive(Debug, Clone)]
pub struct Browse {
    pub shelf: Shelf,
    pub action: Option<String>,
    pub scope: Option<Scope>,
    /// By name, so that a removed agent's requests are found too.
    pub agent: Option<String>,
    pub reference: Option<String>,
    /// A search, as it was typed.
    pub text: Option<String>,
    pub state: Option<State>,
    /// The name of a person who has decided any revision.
    pub decider: Option<String>,
    /// Proposed at or after this moment.
    pub since: Option<Timestamp>,
    /// Proposed before this moment.
    pub before: Option<Timestamp>,
}

impl Browse {
    pub fn shelf(shelf: Shelf) -> Self {
        let (action, scope, agent, reference, text, state, decider, since, before) = Default::default();
        Self { shelf, action, scope, agent, reference, text, state, decider, since, before }
    }

    /// Whether it reads the tables that are filled behind the commits.
    pub fn needs_index(&self) -> bool {
        self.text.is_some() || self.decider.is_some()
    }
}

#[derive(Debug, Clone)]
pub struct Found {
    pub place: Place,
    pub size: u32,
}

impl Store {
    /// The next `limit` requests on the shelf that a holder of `grants` may be allowed to see.
    pub async fn browse(
        &self,
        grants: &[Grant],
        browse: &Browse,
        after: Option<&Place>,
        limit: usize,
    ) -> Result<Vec<Found>> {
        let agents = self.agents_named(browse.agent.as_deref()).await?;
        if agents.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let state = browse.state.filter(|_| browse.shelf == Shelf::All && browse.reference.is_none());
        // From the condition that fits the fewest requests to the one that fits the most.
        let mut conditions: Vec<_> = [
            browse.reference.as_deref().map(|text| Condition::In("reference_hash", vec![self.reference_hash(text)])),
            (browse.shelf != Shelf::All).then_some(Condition::On(browse.shelf)),
            browse.state.filter(|_| state.is_none()).map(|state| Condition::In("state", vec![state.to_string()])),
        ]
        .into_iter()
        .flatten()
        .collect();
        let lead = (!conditions.is_empty()).then(|| conditions.remove(0));
        conditions.extend(agents.clone().map(|ids| Condition::In("agent", ids)));
        conditions.extend(browse.action.clone().map(|action| Condition::In("action", vec![action])));
        let by_deadline = browse.shelf == Shelf::Waiting;
        let search = Search {
            columns: "coalesce(wake_at, 0), id, size",
            grants: Some(grants),
            scope: browse.scope.as_ref(),
            origin: (agents.as_deref(), browse.action.as_deref()),
            among: match browse.shelf {
                Shelf::Waiting if browse.reference.is_none() => Among::Pending,
                Shelf::All if browse.reference.is_none() => Among::of(browse.state.as_slice()),
                _ => Among::Led,
            },
            only: if by_deadline { None } else { self.few_in_index(browse).await? },
            state,
            lead: &|query| {
                lead.iter().for_each(|condition| condition.push(query));
                if !by_deadline {
                    push_period(query, browse);
                }
            },
            rest: &|query| {
                conditions.iter().for_each(|condition| condition.push(query));
                if by_deadline {
                    push_period(query, browse);
                }
                browse.decider.iter().for_each(|name| push_decider(query, name));
                browse.text.iter().for_each(|text| self.push_text(query, text));
            },
            by_deadline,
            after,
        };
        let found =
            |mut row: Row| Ok(Found { place: Place { deadline: row.next()?, id: row.next()? }, size: row.next()? });
        self.search(search, limit).await?.into_iter().map(found).collect()
    }

    async fn few_in_index(&self, browse: &Browse) -> Result<Option<Vec<RequestId>>> {
        if let Some(text) = &browse.text
            && let Some(few) = self.few_with_text(text).await?
        {
            return Ok(Some(few));
        }
        match &browse.decider {
            Some(name) => self.few_decided_by(name).await,
            None => Ok(None),
        }
    }
}

enum Condition {
    On(Shelf),
    /// A column, and the values that it may have.
    In(&'static str, Vec<String>),
}

impl Condition {
    fn push(&self, query: &mut Statement) {
        match self {
            // The walk follows the deadlines' index, and starts at its place in the list, not at the present.
            Self::On(Shelf::Waiting) => {
                query.push(" AND (state = 'pending' AND wake_at > (SELECT visto.now_ms())) IS TRUE")
            }
            Self::On(Shelf::Drafts) => query.push(" AND state IN ('draft', 'changes_requested')"),
            Self::On(Shelf::Attention) => query.push(attention::CANDIDATES),
            Self::On(Shelf::All) => query,
            Self::In(column, values) => query.push(" AND ").push(column).push(" IN ").push_list(values.iter().cloned()),
        };
    }
}

fn push_period(query: &mut Statement, browse: &Browse) {
    for (comparison, moment) in [(" AND id >= ", browse.since), (" AND id < ", browse.before)] {
        if let Some(moment) = moment {
            query.push(comparison).push_value(&RequestId::first_at(moment));
        }
    }
}
