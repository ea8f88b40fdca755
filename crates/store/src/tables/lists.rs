//! Finds requests by filter. The query narrows by grants for speed; who may see what is still the core's to say.

use visto_core::{
    authority::{AUDIT, Grant, Scope},
    id::{AgentId, RequestId},
    request::State,
};

use crate::{Result, Store, driver::Statement};

/// Beyond this many grants the query stops narrowing by them.
pub(super) const MOST_GRANTS: usize = 200;

#[derive(Debug, Default, Clone)]
pub struct Filter {
    /// Empty means any.
    pub states: Vec<State>,
    pub action: Option<String>,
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
        let mut query = Statement::new("SELECT id, size FROM visto.requests WHERE ").heavy();
        match audience {
            Audience::Agent(agent) => drop(query.push("agent = ").push_value(agent.as_str())),
            Audience::Holder([]) => return Ok(Vec::new()),
            Audience::Holder(grants) if grants.len() > MOST_GRANTS => drop(query.push("1 = 1")),
            Audience::Holder(grants) => push_grants(&mut query, grants),
        }
        if !filter.states.is_empty() {
            query.push(" AND state IN ").push_list(filter.states.iter().map(|state| state.as_str()));
        }
        let reference = filter.reference.as_deref().map(|reference| self.reference_hash(reference));
        let before = filter.before.as_ref().map(RequestId::to_string);
        let comparisons = [
            (" AND action = ", &filter.action),
            (" AND thread = ", &filter.thread),
            (" AND reference_hash = ", &reference),
            (" AND key = ", &filter.key),
            (" AND id < ", &before),
        ];
        for (comparison, value) in comparisons.into_iter().filter(|(_, value)| value.is_some()) {
            query.push(comparison).push_value(value.clone());
        }
        push_scope(&mut query, filter.scope.as_ref());
        query.push(" ORDER BY id DESC LIMIT ").push_value(limit);
        self.all(query, |mut row| Ok((row.next()?, row.next()?))).await
    }
}

pub(super) fn push_grants(query: &mut Statement, grants: &[Grant]) {
    for (index, grant) in grants.iter().enumerate() {
        query.push(if index == 0 { "((" } else { " OR (" });
        if grant.permission == AUDIT {
            query.push("1 = 1");
        } else {
            query
                .push("((permission = ")
                .push_value(&*grant.permission)
                .push(" AND (own_permission IS NULL OR own_permission IN ");
            query.push_list(grants.iter().map(|grant| &*grant.permission).collect::<std::collections::BTreeSet<_>>());
            query
                .push(")) OR id IN (SELECT request FROM visto.audiences WHERE permission = ")
                .push_value(&*grant.permission)
                .push("))");
        }
        push_scope(query, grant.scope.as_ref());
        query.push(")");
    }
    query.push(")");
}

pub(super) fn push_scope(query: &mut Statement, scope: Option<&Scope>) {
    if let Some(scope) = scope.map(Scope::as_str) {
        // `0` follows `/` in byte order, so the range holds everything below the scope.
        query.push(" AND scope >= ").push_value(scope).push(" AND scope < ").push_value(format!("{scope}0"));
        query.push(" AND (scope = ").push_value(scope).push(" OR scope > ").push_value(format!("{scope}/")).push(")");
    }
}
