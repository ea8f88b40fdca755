//! What a list asks for, and the queries that its rows are picked with. Who may see what is still the core's to say.

use std::collections::BTreeSet;

use visto_core::{
    Timestamp,
    authority::{AUDIT, Grant, Scope},
    id::RequestId,
    request::State,
};

use super::strands::{Index, Span};
use crate::driver::Statement;

/// One statement names no more grants than this.
pub(super) const MOST_GRANTS: usize = 200;

/// A position in a list.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub deadline: Timestamp,
    pub id: RequestId,
}

/// Where a search starts from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Among {
    All,
    Pending,
    /// Those that `lead` finds, which are few whoever asks.
    Led,
}

impl Among {
    /// For a list of these states, or of any if there are none.
    pub fn of(states: &[State]) -> Self {
        let piles_up = |state: &State| *state == State::Pending || (state.is_closed() && *state != State::Failed);
        match states {
            [State::Pending] => Self::Pending,
            _ if states.is_empty() || states.iter().any(piles_up) => Self::All,
            _ => Self::Led,
        }
    }
}

/// Adds conditions on the requests `r`, each beginning with ` AND `.
pub(super) type Conditions<'a> = &'a (dyn Fn(&mut Statement) + Sync);

pub(super) struct Search<'a> {
    pub columns: &'a str,
    /// Absent where the conditions themselves say whose requests are wanted.
    pub grants: Option<&'a [Grant]>,
    pub scope: Option<&'a Scope>,
    /// The ids of agents, and an action. `rest` has them too.
    pub origin: (Option<&'a [String]>, Option<&'a str>),
    pub among: Among,
    /// No others can match. Not for a list that goes by deadline.
    pub only: Option<Vec<RequestId>>,
    /// Leads along with `lead`, in a list of one state that has the newest first.
    pub state: Option<State>,
    /// The conditions whose index a walk follows.
    pub lead: Conditions<'a>,
    pub rest: Conditions<'a>,
    /// Soonest deadline first, or else newest first.
    pub by_deadline: bool,
    pub after: Option<&'a Place>,
}

/// Which requests a query tries.
#[derive(Clone, Copy)]
pub(super) enum Tried<'a> {
    /// All that are left of the list.
    Rest,
    These(&'a [RequestId]),
    /// The ids from the first up to, and without, the second.
    Between(&'a str, &'a str),
}

impl Search<'_> {
    /// `select` from the requests that the grants name, read from indexes alone where no rule has added to them.
    /// `+ 0` hides the index of deadlines, which stale statistics can make look empty.
    pub fn granted(&self, grants: &[Grant], select: &str) -> Statement {
        let mut query = Statement::walk(format!("{select} FROM ("));
        let (own, called) = match self.among {
            Among::Pending => (
                "SELECT id, wake_at + 0 AS wake_at FROM visto.requests r WHERE state || '' = 'pending' AND r.permission = ",
                "SELECT id, wake_at + 0 AS wake_at FROM visto.audiences r CROSS JOIN visto.requests q
                 WHERE q.id = r.request AND (q.state = 'pending') IS TRUE AND r.permission = ",
            ),
            _ => (
                "SELECT id, 0 AS wake_at FROM visto.requests r WHERE r.permission = ",
                "SELECT request, 0 FROM visto.audiences r WHERE r.permission = ",
            ),
        };
        let parts = grants.iter().flat_map(|grant| [(own, grant), (called, grant)]);
        for (index, (part, grant)) in parts.enumerate() {
            query.push(if index == 0 { "" } else { " UNION ALL " }).push(part).push_value(&*grant.permission);
            push_scope(&mut query, grant.scope.as_ref());
            push_scope(&mut query, self.scope);
        }
        query.push(") granted");
        query
    }

    /// The same from the requests of some agents, or of their actions.
    pub fn originating(spans: &[Span], select: &str) -> Statement {
        let (mut query, [rows, ..]) = (Statement::walk(format!("{select} FROM (")), Index::Origin.parts());
        for (index, Span { first, from, until, .. }) in spans.iter().enumerate() {
            query.push(if index == 0 { "" } else { " UNION ALL " }).push("SELECT id, wake_at + 0 AS wake_at FROM ");
            query.push(rows).push(" agent = ").push_value(&**first).push(" AND action >= ").push_value(&**from);
            query.push(" AND action < ").push_value(&**until);
        }
        query.push(") originating");
        query
    }

    /// The id that a walk from `before` reaches after so many rows, unless it ends sooner.
    pub fn walked_to(&self, before: &str, rows: usize) -> Statement {
        let mut query = Statement::walk("SELECT id FROM visto.requests r WHERE id < ?1".into()).bind(before);
        self.push_lead(&mut query);
        query.push(self.newest_first()).push(" LIMIT 1 OFFSET ").push_value(rows);
        query
    }

    /// `IS TRUE` keeps a planner from choosing an index for what it encloses.
    pub fn select(&self, tried: Tried<'_>, limit: usize) -> Statement {
        let mut query = Statement::walk(format!("SELECT {} FROM visto.requests r WHERE ", self.columns));
        match tried {
            Tried::These(ids) => self.push_lead(query.push("id IN ").push_list(ids).push(" AND (1 = 1")),
            _ => {
                self.push_lead(query.push("1 = 1"));
                query.push(" AND (1 = 1");
            }
        }
        (self.rest)(&mut query);
        push_scope(&mut query, self.scope);
        self.grants.iter().for_each(|grants| push_grants(&mut query, grants));
        query.push(") IS TRUE");
        match tried {
            Tried::These(_) if self.by_deadline => drop(query.push(" ORDER BY wake_at + 0, id")),
            Tried::These(_) => drop(query.push(" ORDER BY id DESC")),
            Tried::Between(floor, before) => {
                query.push(" AND id >= ").push_value(floor).push(" AND id < ").push_value(before);
                query.push(self.newest_first());
            }
            Tried::Rest => {
                self.push_place(&mut query);
                query.push(if self.by_deadline { " ORDER BY wake_at, id" } else { self.newest_first() });
            }
        }
        query.push(" LIMIT ").push_value(limit);
        query
    }

    /// The state is named twice, or PostgreSQL would take it for a constant and drop it from the order.
    fn push_lead(&self, query: &mut Statement) {
        if let Some(state) = self.state {
            query.push(" AND state IN ").push_list([state.as_str(); 2]);
        }
        (self.lead)(query);
    }

    /// Only the index of states has the first order. The primary key would lead past every newer request.
    fn newest_first(&self) -> &'static str {
        if self.state.is_some() { " ORDER BY state DESC, id DESC" } else { " ORDER BY id DESC" }
    }

    pub fn push_place(&self, query: &mut Statement) {
        match self.after {
            after if self.by_deadline => {
                let (deadline, id) = after.map_or((Timestamp(0), ""), |place| (place.deadline, place.id.as_str()));
                query.push(" AND (wake_at, id) > (").push_value(deadline).push(", ").push_value(id);
                query.push(") AND wake_at IS NOT NULL");
            }
            Some(Place { id, .. }) => drop(query.push(" AND id < ").push_value(id)),
            None => {}
        }
    }
}

/// Narrows the requests `r` to those that the grants may show. With too many grants it leaves that to the core.
pub(super) fn push_grants(query: &mut Statement, grants: &[Grant]) {
    if grants.is_empty() {
        query.push(" AND 1 = 0");
    } else if grants.len() <= MOST_GRANTS {
        let held: BTreeSet<_> = grants.iter().map(|grant| &*grant.permission).collect();
        query.push(" AND ((own_permission IS NULL OR own_permission IN ").push_list(held).push(") AND (1 = 0");
        for grant in grants {
            query.push(" OR permission = ").push_value(&*grant.permission);
            push_scope(query, grant.scope.as_ref());
        }
        query.push(")");
        for grant in grants {
            query.push(" OR 1 = 1");
            push_scope(query, grant.scope.as_ref());
            if grant.permission != AUDIT {
                query
                    .push(" AND (SELECT 1 FROM visto.audiences a WHERE a.permission = ")
                    .push_value(&*grant.permission);
                query.push(" AND a.scope = r.scope AND a.request = r.id) = 1");
            }
        }
        query.push(")");
    }
}

pub(super) fn push_scope(query: &mut Statement, scope: Option<&Scope>) {
    if let Some(scope) = scope.map(Scope::as_str) {
        // `0` follows `/` in byte order, so the range holds everything below the scope.
        query.push(" AND r.scope >= ").push_value(scope).push(" AND r.scope < ").push_value(format!("{scope}0"));
        query.push(" AND (r.scope = ").push_value(scope).push(" OR r.scope > ").push_value(format!("{scope}/"));
        query.push(") IS TRUE");
    }
}
