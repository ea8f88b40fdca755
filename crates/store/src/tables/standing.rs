//! The index of standing approvals, and the count of what each has let through.

use visto_core::{
    change::Change,
    id::{RequestId, StandingId},
    request::Decider,
};

use crate::{Conflict, Result, Store, driver::Statement};

pub(crate) fn drop_ended() -> Statement {
    Statement::new("DELETE FROM visto.standing WHERE ends_at <= (SELECT visto.now_ms())")
}

/// A use locks the row that an end deletes, so nothing is let through once a revocation has returned.
pub(super) fn writes(change: &Change) -> Vec<Statement> {
    let (id, mut statements) = (&change.request.id, Vec::new());
    if let Some((StandingId { request: origin, revision }, number)) = change.standing_use() {
        let stands = "SELECT 1 FROM visto.standing WHERE request = ?1 AND revision = ?2 /*FOR SHARE*/";
        let count = "INSERT INTO visto.standing_uses (origin, revision, number, request) VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO NOTHING";
        statements.push(Statement::new(stands).bind(origin).bind(*revision).or(Conflict::Row));
        statements.push(Statement::new(count).bind(origin).bind(*revision).bind(*number).bind(id).or(Conflict::Row));
    }
    statements.extend(change.standing().map(|standing| match &standing.by {
        Decider::Person { id: person, .. } if standing.ended_at.is_none() => {
            let sql = "INSERT INTO visto.standing (request, revision, key, person, ends_at, most)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (request) DO UPDATE SET revision = excluded.revision,
                    key = excluded.key, person = excluded.person, ends_at = excluded.ends_at, most = excluded.most";
            let put = Statement::new(sql).bind(id).bind(standing.revision).bind(&*standing.key);
            put.bind(person.listed().unwrap_or("")).bind(standing.until).bind(standing.max)
        }
        _ => Statement::new("DELETE FROM visto.standing WHERE request = ?1").bind(id),
    }));
    statements
}

impl Store {
    /// The requests whose standing approvals have this key and room left, each with its count. Soonest end first.
    pub async fn standing_with_key(&self, key: &str, limit: usize) -> Result<Vec<(RequestId, u32)>> {
        let sql = "SELECT request, used FROM (SELECT request, ends_at, most, coalesce((SELECT max(u.number)
                FROM visto.standing_uses u WHERE u.origin = s.request AND u.revision = s.revision), 0) AS used
            FROM visto.standing s WHERE key = ?1 AND ends_at > (SELECT visto.now_ms())) found
            WHERE used < most ORDER BY ends_at, request LIMIT ?2";
        self.all(Statement::new(sql).bind(key).bind(limit), |mut row| Ok((row.next()?, row.next()?))).await
    }

    /// The requests whose standing approvals have not ended, by anyone or by one person. Soonest end first.
    pub async fn standing_origins(&self, person: Option<&str>) -> Result<Vec<RequestId>> {
        let mut query =
            Statement::new("SELECT request FROM visto.standing WHERE ends_at > (SELECT visto.now_ms())").heavy();
        if let Some(person) = person {
            query.push(" AND person = ").push_value(person);
        }
        query.push(" ORDER BY ends_at, request");
        self.all(query, |mut row| row.next()).await
    }

    /// Oldest first. A request is there once for each of its revisions that was let through.
    pub async fn standing_uses(&self, id: &StandingId) -> Result<Vec<RequestId>> {
        let sql = "SELECT request FROM visto.standing_uses WHERE origin = ?1 AND revision = ?2 ORDER BY number";
        self.all(Statement::new(sql).bind(&id.request).bind(id.revision), |mut row| row.next()).await
    }
}
