//! Picks the rows of a list at a cost that does not grow with other people's requests.
//!
//! For someone who may see few, it gathers those by their grants and sorts them. Otherwise it goes down the list in
//! several ways by turns: through all requests, and along the strands of the agent, the action, the grants and the
//! scope. Each way meets every match, so each goes on from where the last one stopped, and the best one sets the cost.

use futures_util::future::BoxFuture;
use visto_core::{
    Timestamp,
    authority::{AUDIT, Grant},
    id::RequestId,
};

use super::{
    search::{Among, MOST_GRANTS, Search, Tried},
    strands::{Index, MOST, Span, Stretch, beyond},
};
use crate::{
    Result, Store,
    driver::{Row, Statement},
};

/// Up to this many are gathered. Waiting requests have no strands of their own, so more of those are.
const FEW: usize = 1000;
const FEW_WAITING: usize = 10_000;
/// How many ids are tried at a time.
const STEP: usize = 200;
/// How many requests the first turn walks past, and the last, if none of them has found anything.
const FIRST_WALK: usize = 500;
const LONGEST_WALK: usize = 32_000;

/// Writes a query, with this start, over the requests that some grants or spans name.
type Union<'a, T> = &'a (dyn Fn(&[T], &str) -> Statement + Sync);

impl Store {
    pub(super) fn search<'a>(&'a self, search: Search<'a>, limit: usize) -> BoxFuture<'a, Result<Vec<Row>>> {
        Box::pin(async move {
            let mut rows = Vec::new();
            let is_led = search.among == Among::Led || search.only.is_some();
            let reach = if is_led { None } else { self.reach(&search).await? };
            if let Some(few) = self.gather(&search, reach.as_deref()).await? {
                self.try_ids(&search, &few, limit, &mut rows).await?;
                return Ok(rows);
            }
            if is_led || search.by_deadline || (reach.is_none() && search.origin == (None, None)) {
                return self.read(search.select(Tried::Rest, limit)).await;
            }
            self.descend(&search, reach.as_deref(), limit).await
        })
    }

    /// Grants that name all that may be on the list, unless that is everything. An auditor's grant names no permission
    /// to look up, so it stands for one of each.
    async fn reach(&self, search: &Search<'_>) -> Result<Option<Vec<Grant>>> {
        let everywhere = [Grant { permission: AUDIT.into(), scope: None }];
        let grants = search.grants.unwrap_or(&everywhere);
        if search.scope.is_none() && grants.contains(&everywhere[0]) {
            return Ok(None);
        }
        let (audits, mut reach): (Vec<_>, Vec<_>) = grants.iter().cloned().partition(|one| one.permission == AUDIT);
        if !audits.is_empty() {
            let permissions = self.firsts(Index::Permission).await?;
            let Some(permissions) = permissions.filter(|all| all.len() * audits.len() < MOST) else { return Ok(None) };
            for permission in permissions {
                reach.extend(audits.iter().map(|one| Grant { permission: permission.clone(), ..one.clone() }));
            }
        }
        Ok(Some(reach))
    }

    async fn origins(&self, search: &Search<'_>) -> Result<Option<Vec<Span>>> {
        let agents = match search.origin {
            (None, None) => None,
            (None, Some(_)) => self.firsts(Index::Origin).await?,
            (Some(agents), _) => Some(agents.to_vec()),
        };
        Ok(agents.map(|all| all.into_iter().map(|agent| Span::of_agent(agent, search.origin.1)).collect()))
    }

    /// All that may be on the rest of the list, in its order, if that is little.
    async fn gather(&self, search: &Search<'_>, reach: Option<&[Grant]>) -> Result<Option<Vec<RequestId>>> {
        let mut few = match (search.grants, &search.only) {
            (Some([]), _) => Some(Vec::new()),
            (_, Some(only)) => {
                let is_ahead = |id: &&RequestId| search.after.is_none_or(|place| **id < place.id);
                Some(only.iter().filter(is_ahead).map(|id| (Timestamp(0), id.clone())).collect())
            }
            _ => None,
        };
        // By deadline there is no other way to an agent's or an action's requests.
        if few.is_none()
            && search.by_deadline
            && search.among == Among::Pending
            && let Some(spans) = self.origins(search).await?
        {
            few = self.if_few(search, &spans, &Search::originating).await?;
        }
        if let Some(grants) = reach.filter(|_| few.is_none()) {
            few = self.if_few(search, grants, &|some, select| search.granted(some, select)).await?;
        }
        let Some(mut few) = few else { return Ok(None) };
        if search.by_deadline {
            few.sort();
        } else {
            few.sort_by(|(_, one), (_, other)| other.cmp(one));
        }
        let mut ids: Vec<_> = few.into_iter().map(|(_, id)| id).collect();
        ids.dedup();
        Ok(Some(ids))
    }

    async fn if_few<T: Sync>(
        &self,
        search: &Search<'_>,
        all: &[T],
        union: Union<'_, T>,
    ) -> Result<Option<Vec<(Timestamp, RequestId)>>> {
        let (most, mut few) = (if search.among == Among::Pending { FEW_WAITING } else { FEW }, Vec::new());
        for some in all.chunks(MOST_GRANTS) {
            let mut count = union(some, "SELECT 1");
            count.push(" LIMIT 1 OFFSET ").push_value(most.saturating_sub(few.len()));
            if self.first(count).await?.is_some() {
                return Ok(None);
            }
            let mut query = union(some, "SELECT DISTINCT wake_at, id");
            search.push_place(query.push(" WHERE 1 = 1"));
            few.extend(
                self.all(query, |mut row| Ok((row.next::<Option<_>>()?.unwrap_or_default(), row.next()?))).await?,
            );
        }
        Ok(Some(few))
    }

    async fn try_ids(&self, search: &Search<'_>, ids: &[RequestId], limit: usize, rows: &mut Vec<Row>) -> Result<()> {
        for some in ids.chunks(STEP) {
            if rows.len() < limit {
                rows.extend(self.read(search.select(Tried::These(some), limit - rows.len())).await?);
            }
        }
        Ok(())
    }

    /// Gives the place that it has reached, or nothing at the list's end.
    async fn walk_past(
        &self,
        search: &Search<'_>,
        (before, length): (&str, usize),
        limit: usize,
        rows: &mut Vec<Row>,
    ) -> Result<Option<String>> {
        let floor: Option<String> =
            self.first(search.walked_to(before, length)).await?.map(|mut row| row.next()).transpose()?;
        let tried = Tried::Between(floor.as_deref().unwrap_or(""), before);
        rows.extend(self.read(search.select(tried, limit - rows.len())).await?);
        Ok(floor)
    }

    async fn descend(&self, search: &Search<'_>, reach: Option<&[Grant]>, limit: usize) -> Result<Vec<Row>> {
        let mut before = search.after.map_or_else(beyond, |place| place.id.to_string());
        let (mut rows, mut length) = (Vec::new(), FIRST_WALK);
        // No query can name so many grants, so only their own strands keep other people's requests out.
        let has_many_grants = search.grants.is_some_and(|grants| grants.len() > MOST_GRANTS);
        // Most lists are full after this, and need no strands.
        if !has_many_grants {
            let floor = self.walk_past(search, (&before, length), limit, &mut rows).await?;
            let Some(floor) = floor.filter(|_| rows.len() < limit) else { return Ok(rows) };
            before = floor;
        }
        let mut ways = Vec::new();
        if let Some(grants) = reach {
            let spans = granted_spans(grants, search);
            ways.extend(self.strands(&spans, &before).await?);
        }
        let has_other_ways = !has_many_grants || ways.is_empty();
        if has_other_ways && let Some(spans) = self.origins(search).await? {
            ways.extend(self.strands(&spans, &before).await?);
        }
        loop {
            let found_before = rows.len();
            for way in &mut ways {
                let Stretch { ids, floor } = way.step(self, &before).await?;
                self.try_ids(search, &ids, limit, &mut rows).await?;
                let Some(floor) = floor.filter(|_| rows.len() < limit) else { return Ok(rows) };
                before = before.min(floor);
            }
            if has_other_ways {
                length = if rows.len() == found_before { LONGEST_WALK.min(length * 2) } else { length };
                let floor = self.walk_past(search, (&before, length), limit, &mut rows).await?;
                let Some(floor) = floor.filter(|_| rows.len() < limit) else { return Ok(rows) };
                before = floor;
            }
        }
    }
}

fn granted_spans(grants: &[Grant], search: &Search<'_>) -> Vec<Span> {
    let span =
        |index, grant: &Grant| Span::of_permission(index, &grant.permission, [grant.scope.as_ref(), search.scope]);
    grants.iter().flat_map(|grant| [span(Index::Permission, grant), span(Index::Audience, grant)]).collect()
}
