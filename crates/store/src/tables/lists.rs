//! Finds requests by the API's filters.

use visto_core::{
    authority::{Grant, Scope},
    id::{AgentId, RequestId},
    request::{State, veiled},
};

use super::search::{Among, Place, Search};
use crate::{Result, Store, driver::Statement};

#[derive(Debug, Default, Clone)]
pub struct Filter {
    /// Empty means any.
    pub states: Vec<State>,
    pub action: Option<String>,
    /// By name, so that a removed agent's requests are found too.
    pub agent: Option<String>,
    /// This scope and what lies below it.
    pub scope: Option<Scope>,
    pub thread: Option<String>,
    pub reference: Option<String>,
    pub key: Option<String>,
    /// Only requests older than this one.
    pub before: Option<RequestId>,
}

#[derive(Debug, Clone, Copy)]
pub enum Audience<'a> {
    Agent(&'a AgentId),
    Holder(&'a [Grant]),
}

impl Store {
    /// The id and size in bytes of up to `limit` matching requests, newest first.
    pub async fn find(&self, audience: Audience<'_>, filter: &Filter, limit: usize) -> Result<Vec<(RequestId, u32)>> {
        let mut found = self.find_as_given(audience, filter, limit).await?;
        // An erased request has hashes in the place of these two. A query of its own keeps each on its index.
        let [key, thread] = [&filter.key, &filter.thread].map(|name| Some(veiled(name.as_ref()?, &self.secret)));
        if key.is_some() || thread.is_some() {
            found.extend(self.find_as_given(audience, &Filter { key, thread, ..filter.clone() }, limit).await?);
            found.sort_by(|one, other| other.0.cmp(&one.0));
            found.dedup_by(|one, other| one.0 == other.0);
            found.truncate(limit);
        }
        Ok(found)
    }

    async fn find_as_given(
        &self,
        audience: Audience<'_>,
        filter: &Filter,
        limit: usize,
    ) -> Result<Vec<(RequestId, u32)>> {
        let (agent, grants) = match audience {
            Audience::Agent(agent) => (Some(agent.as_str()), None),
            Audience::Holder(grants) => (None, Some(grants)),
        };
        let named = self.agents_named(filter.agent.as_deref()).await?;
        if named.as_ref().is_some_and(Vec::is_empty) {
            return Ok(Vec::new());
        }
        let reference = filter.reference.as_deref().map(|reference| self.reference_hash(reference));
        let exact = [
            ("key", filter.key.as_deref()),
            ("reference_hash", reference.as_deref()),
            ("thread", filter.thread.as_deref()),
        ];
        let is_exact = exact.iter().any(|(_, value)| value.is_some());
        let (state, states) = match &filter.states[..] {
            [one] if !is_exact => (Some(*one), &[][..]),
            states => (None, states),
        };
        // From the condition that fits the fewest requests to the one that fits the most.
        let mut conditions: Vec<(&str, Vec<&str>)> =
            exact.map(|(column, value)| (column, Vec::from_iter(value))).into();
        conditions.push(("state", states.iter().map(|state| state.as_str()).collect()));
        let leads = conditions.iter().any(|(_, values)| !values.is_empty());
        conditions.push(("agent", Vec::from_iter(agent)));
        conditions.push(("agent", named.iter().flatten().map(String::as_str).collect()));
        conditions.push(("action", Vec::from_iter(filter.action.as_deref())));
        conditions.retain(|(_, values)| !values.is_empty());
        let push = |query: &mut Statement, conditions: &[(&str, Vec<&str>)]| {
            for (column, values) in conditions {
                query.push(" AND ").push(column).push(" IN ").push_list(values.iter().copied());
            }
        };
        let (lead, rest) = conditions.split_at(leads.into());
        let own = agent.map(|id| vec![id.to_owned()]);
        let among = if is_exact { Among::Led } else { Among::of(&filter.states) };
        let after = filter.before.clone().map(|id| Place { deadline: Default::default(), id });
        let search = Search {
            columns: "id, size",
            grants,
            scope: filter.scope.as_ref(),
            origin: (own.as_deref().or(named.as_deref()), filter.action.as_deref()),
            among,
            only: None,
            state,
            lead: &|query| push(query, lead),
            rest: &|query| push(query, rest),
            by_deadline: false,
            after: after.as_ref(),
        };
        self.search(search, limit).await?.into_iter().map(|mut row| Ok((row.next()?, row.next()?))).collect()
    }
}
