//! The outbox's leases. Jobs themselves are added and ended by [`Store::commit`].

use visto_core::{
    Period, Timestamp,
    change::{Lane, Lease},
    id::{LeaseToken, RequestId},
};

use crate::{Result, Store, driver::Statement};

/// The statement that leases jobs, with a further condition and the lease's end.
macro_rules! lease_jobs {
    ($condition:expr, $end:expr) => {
        concat!(
            "WITH due AS MATERIALIZED (
                SELECT j.position FROM visto.jobs j
                WHERE j.lane = ?1 AND j.due_at <= (SELECT visto.now_ms()) AND (j.queue IS NULL OR j.lease IS NOT NULL OR (
                    NOT EXISTS (SELECT 1 FROM visto.jobs o WHERE o.queue = j.queue AND o.position < j.position) AND
                    NOT EXISTS (SELECT 1 FROM visto.jobs o WHERE o.queue = j.queue AND o.lease IS NOT NULL))) AND ",
            $condition,
            " ORDER BY j.due_at LIMIT ?2 /*FOR UPDATE OF j SKIP LOCKED*/)
            UPDATE visto.jobs SET lease = ?3, attempts = attempts + 1, ",
            $end,
            ", first_started_at = coalesce(first_started_at, visto.now_ms())
            WHERE position IN (SELECT position FROM due) RETURNING position, id, request, attempts, first_started_at, payload, party"
        )
    };
}

/// Whether the key of this selector is still valid.
macro_rules! key_holds {
    ($selector:literal) => {
        concat!(
            "EXISTS (SELECT 1 FROM visto.credentials WHERE selector = ",
            $selector,
            " AND (expires_at IS NULL OR expires_at > visto.now_ms()))"
        )
    };
}

/// Puts a lease of the length `?4` under the key `?5`, which it does not outlast.
macro_rules! under_key {
    () => {
        "credential = ?5, due_at = coalesce(
            (SELECT expires_at FROM visto.credentials WHERE selector = ?5 AND expires_at < visto.now_ms() + ?4), visto.now_ms() + ?4)"
    };
}

#[derive(Debug, Clone)]
pub struct Job {
    pub lease: Lease,
    pub request: RequestId,
    /// How often it has been leased, this time included.
    pub attempts: u32,
    pub first_attempt_at: Timestamp,
    pub payload: Option<Vec<u8>>,
    /// The agent and the tenant that it is for, where a lane takes turns among those.
    pub party: Option<String>,
}

impl Store {
    /// Leases up to `most` of the lane's due jobs. Of each queue only the first is to be had, and only while no other
    /// is leased; a unique index settles the race in which two nodes see different firsts.
    pub async fn lease(&self, lane: &Lane, token: &LeaseToken, period: Period, most: usize) -> Result<Vec<Job>> {
        self.lease_under(None, None, lane, token, period, most).await
    }

    /// The same for an agent, whose key has this selector, or of one party's jobs. A key that has ended leases nothing.
    pub async fn lease_under(
        &self,
        key: Option<&str>,
        party: Option<&str>,
        lane: &Lane,
        token: &LeaseToken,
        period: Period,
        most: usize,
    ) -> Result<Vec<Job>> {
        let sql = match (key, party) {
            (Some(_), None) => lease_jobs!(key_holds!("?5"), under_key!()),
            (Some(_), Some(_)) => lease_jobs!(concat!(key_holds!("?5"), " AND j.party = ?6"), under_key!()),
            (None, None) => lease_jobs!("1 = 1", "credential = NULL, due_at = visto.now_ms() + ?4"),
            (None, Some(_)) => lease_jobs!("j.party = ?5", "credential = NULL, due_at = visto.now_ms() + ?4"),
        };
        let statement = Statement::new(sql).bind(lane.to_string()).bind(most).bind(token.as_str()).bind(period.0);
        let statement = key.into_iter().chain(party).fold(statement, Statement::bind);
        let mut jobs = Vec::new();
        for mut row in self.driver.write(vec![statement]).await? {
            let (position, lease): (i64, _) = (row.next()?, Lease { job: row.next()?, token: token.clone() });
            jobs.push((
                position,
                Job {
                    lease,
                    request: row.next()?,
                    attempts: row.next()?,
                    first_attempt_at: row.next()?,
                    payload: row.next()?,
                    party: row.next()?,
                },
            ));
        }
        jobs.sort_by_key(|(position, _)| *position);
        Ok(jobs.into_iter().map(|(_, job)| job).collect())
    }

    /// The next `most` parties after `after` that have jobs in the lane, and whether each has one due. It skips from
    /// one to the next in the index.
    pub async fn parties(&self, lane: &Lane, after: &str, most: usize) -> Result<Vec<(String, bool)>> {
        let sql = "WITH RECURSIVE parties (name) AS (
                SELECT min(party) FROM visto.jobs WHERE lane = ?1 AND party > ?2
                UNION ALL SELECT (SELECT min(party) FROM visto.jobs WHERE lane = ?1 AND party > parties.name)
                FROM parties WHERE name IS NOT NULL)
            SELECT name, visto.now_ms() - (SELECT due_at FROM visto.jobs
                WHERE lane = ?1 AND party >= parties.name ORDER BY party, due_at LIMIT 1)
            FROM parties WHERE name IS NOT NULL LIMIT ?3";
        let query = Statement::new(sql).bind(lane.to_string()).bind(after).bind(most);
        self.all(query, |mut row| Ok((row.next()?, row.next::<i64>()? >= 0))).await
    }

    /// Extends those of the leases that still hold their jobs, and gives them with their new ends.
    pub async fn renew(&self, leases: &[Lease], period: Period) -> Result<Vec<(Lease, Timestamp)>> {
        let mut statement =
            Statement::new("UPDATE visto.jobs SET due_at = visto.now_ms() + ?1 WHERE id IN ").bind(period.0);
        statement.push_list(leases.iter().map(|lease| &*lease.job)).push(" AND id || lease IN ");
        statement
            .push_list(leases.iter().map(|lease| format!("{}{}", lease.job, lease.token)))
            .push(" RETURNING id, lease, due_at");
        let mut renewed = Vec::new();
        for mut row in self.driver.write(vec![statement]).await? {
            let (job, token, until) = (row.next()?, row.next::<String>()?, row.next()?);
            renewed.extend(LeaseToken::parse(&token).map(|token| (Lease { job, token }, until)));
        }
        Ok(renewed)
    }

    /// Extends an agent's lease if it still holds, and puts it under `key`. Gives its new end.
    pub async fn extend(
        &self,
        lane: &Lane,
        lease: &Lease,
        period: Period,
        key: Option<&str>,
    ) -> Result<Option<Timestamp>> {
        let sql = concat!(
            "UPDATE visto.jobs SET ",
            under_key!(),
            " WHERE lane = ?1 AND id = ?2 AND lease = ?3 AND (credential IS NULL OR ",
            key_holds!("credential"),
            ") RETURNING due_at"
        );
        let extend = Statement::new(sql).bind(lane.to_string()).bind(&*lease.job).bind(lease.token.as_str());
        self.driver.write(vec![extend.bind(period.0).bind(key)]).await?.pop().map(|mut row| row.next()).transpose()
    }

    /// Ends the lane's leases: at once, or by `until` at the latest.
    pub async fn end_leases(&self, lane: &Lane, until: Option<Timestamp>) -> Result<()> {
        let sql = match until {
            Some(_) => "UPDATE visto.jobs SET due_at = ?2 WHERE lane = ?1 AND lease IS NOT NULL AND due_at > ?2",
            None => "UPDATE visto.jobs SET due_at = visto.now_ms(), lease = NULL WHERE lane = ?1 AND lease IS NOT NULL",
        };
        self.write(vec![until.into_iter().fold(Statement::new(sql).bind(lane.to_string()), Statement::bind)]).await
    }

    /// How often the job has been leased and when first, if this lease still holds it.
    pub async fn held(&self, lease: &Lease) -> Result<Option<(u32, Timestamp)>> {
        let sql = concat!(
            "SELECT attempts, first_started_at FROM visto.jobs WHERE id = ?1 AND lease = ?2 AND (credential IS NULL OR ",
            key_holds!("credential"),
            ")"
        );
        let row = self.first(Statement::new(sql).bind(&*lease.job).bind(lease.token.as_str())).await?;
        row.map(|mut row| Ok((row.next()?, row.next()?))).transpose()
    }

    /// The job's payload as it is now, which a key rotation may have signed anew. Nothing if the job has ended.
    pub async fn payload(&self, job: &str) -> Result<Option<Vec<u8>>> {
        let row = self.first(Statement::new("SELECT payload FROM visto.jobs WHERE id = ?1").bind(job)).await?;
        Ok(row.map(|mut row| row.next().unwrap_or_default()))
    }

    /// The lanes that have a job due. It skips from lane to lane in the index, so a backlog costs nothing.
    pub async fn due_lanes(&self) -> Result<Vec<Lane>> {
        let sql = "WITH RECURSIVE lanes (name) AS (
                SELECT min(lane) FROM visto.jobs
                UNION ALL SELECT (SELECT min(lane) FROM visto.jobs WHERE lane > lanes.name) FROM lanes WHERE name IS NOT NULL)
            SELECT name FROM lanes WHERE (SELECT min(due_at) FROM visto.jobs WHERE lane = lanes.name) <= (SELECT visto.now_ms())";
        let names = self.all(Statement::new(sql), |mut row| row.next::<String>()).await?;
        Ok(names.iter().filter_map(|name| Lane::parse(name)).collect())
    }

    /// Ends the leases of nodes, as opposed to agents. Only for a node that knows itself to be the only one.
    pub async fn end_node_leases(&self) -> Result<()> {
        let sql = "UPDATE visto.jobs SET due_at = visto.now_ms() WHERE lease IS NOT NULL AND lane NOT LIKE 'pull:%'";
        self.write(vec![Statement::new(sql)]).await
    }
}
