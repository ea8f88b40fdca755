//! Picks the rows of a list at a cost that does not grow with other people's requests.
//!
//! For someone who may see few, it gathers those by their grants and sorts them. For someone who may see many, it walks
//! all requests in order, since theirs then come up soon enough. Who may see what is still the core's to say.

use std::collections::BTreeSet;

use visto_core::{
    Timestamp,
    authority::{AUDIT, Grant, Scope},
    id::RequestId,
    request::State,
};

use crate::{
    Result, Store,
    driver::{Row, Statement},
};

/// One statement names no more grants than this.
const MOST_GRANTS: usize = 200;
/// Among some millions, gathering this many costs about as much as walking past everyone else's.
const FEW: usize = 10_000;
/// How many of those that were gathered are tried at a time.
const STEP: usize = 200;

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
    pub among: Among,
    /// No others can match. Not for a list that goes by deadline.
    pub only: Option<Vec<RequestId>>,
    /// The conditions whose index a walk follows.
    pub lead: Conditions<'a>,
    pub rest: Conditions<'a>,
    /// Soonest deadline first, or else newest first.
    pub by_deadline: bool,
    pub after: Option<&'a Place>,
}

impl Store {
    pub(super) async fn search(&self, search: Search<'_>, limit: usize) -> Result<Vec<Row>> {
        let Some(few) = self.gather(&search).await? else {
            return self.driver.read(search.select(None, limit)).await;
        };
        let mut rows = Vec::new();
        for ids in few.chunks(STEP) {
            rows.extend(self.driver.read(search.select(Some(ids), limit - rows.len())).await?);
            if rows.len() == limit {
                break;
            }
        }
        Ok(rows)
    }

    /// All that may be on the rest of the list, in its order, if that is little.
    async fn gather(&self, search: &Search<'_>) -> Result<Option<Vec<RequestId>>> {
        let mut few = Vec::new();
        match (search.grants, &search.only) {
            (Some([]), _) => {}
            (_, Some(only)) => {
                let is_ahead = |id: &&RequestId| search.after.is_none_or(|place| **id < place.id);
                few.extend(only.iter().filter(is_ahead).map(|id| (Timestamp(0), id.clone())));
            }
            // An auditor's grant names no permission to look up.
            (Some(grants), None) if search.among != Among::Led && grants.iter().all(|one| one.permission != AUDIT) => {
                for some in grants.chunks(MOST_GRANTS) {
                    let mut count = search.granted(some, "SELECT 1");
                    count.push(" LIMIT 1 OFFSET ").push_value(FEW.saturating_sub(few.len()));
                    if self.first(count).await?.is_some() {
                        return Ok(None);
                    }
                    let mut query = search.granted(some, "SELECT DISTINCT wake_at, id");
                    search.push_place(query.push(" WHERE 1 = 1"));
                    few.extend(
                        self.all(query, |mut row| Ok((row.next::<Option<_>>()?.unwrap_or_default(), row.next()?)))
                            .await?,
                    );
                }
            }
            _ => return Ok(None),
        }
        if search.by_deadline {
            few.sort();
        } else {
            few.sort_by(|(_, one), (_, other)| other.cmp(one));
        }
        let mut ids: Vec<_> = few.into_iter().map(|(_, id)| id).collect();
        ids.dedup();
        Ok(Some(ids))
    }
}

impl Search<'_> {
    /// `select` from the requests that the grants name, read from indexes alone where no rule has added to them.
    /// `+ 0` hides the index of deadlines, which stale statistics can make look empty.
    fn granted(&self, grants: &[Grant], select: &str) -> Statement {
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

    /// `IS TRUE` keeps a planner from choosing an index for what it encloses.
    fn select(&self, ids: Option<&[RequestId]>, limit: usize) -> Statement {
        let mut query = Statement::walk(format!("SELECT {} FROM visto.requests r WHERE ", self.columns));
        match ids {
            Some(ids) => (self.lead)(query.push("id IN ").push_list(ids).push(" AND (1 = 1")),
            None => {
                (self.lead)(query.push("1 = 1"));
                query.push(" AND (1 = 1");
            }
        }
        (self.rest)(&mut query);
        push_scope(&mut query, self.scope);
        self.grants.iter().for_each(|grants| push_grants(&mut query, grants));
        query.push(") IS TRUE");
        match ids {
            Some(_) if self.by_deadline => drop(query.push(" ORDER BY wake_at + 0, id")),
            Some(_) => drop(query.push(" ORDER BY id DESC")),
            None => {
                self.push_place(&mut query);
                query.push(if self.by_deadline { " ORDER BY wake_at, id" } else { " ORDER BY id DESC" });
            }
        }
        query.push(" LIMIT ").push_value(limit);
        query
    }

    fn push_place(&self, query: &mut Statement) {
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
