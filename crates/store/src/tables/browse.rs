//! Finds requests for the inbox's lists. It uses only indexes that the gate keeps anyway.

use visto_core::{
    Period, Timestamp,
    authority::{Grant, Scope},
    continuation::Status,
    id::RequestId,
    request::Request,
    words,
};

use super::lists::{MOST_GRANTS, push_grants, push_scope};
use crate::{Result, Store, driver::Statement};

/// How long a failed request asks for attention.
const FAILURES_LAST: Period = Period::days(7);
/// Up to this many requests are quicker to sort than to find by walking back through everyone's.
const FEW: usize = 2000;

words! {
    pub enum Shelf {
        /// Pending, soonest deadline first. The other shelves have the newest first.
        Waiting = "waiting",
        /// Unknown, lately failed, or with an abandoned continuation.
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
    /// Part of a title or a reference, in any letter case.
    pub text: Option<String>,
}

impl Browse {
    pub fn shelf(shelf: Shelf) -> Self {
        Self { shelf, action: None, scope: None, agent: None, reference: None, text: None }
    }
}

/// A position in a list.
#[derive(Debug, Clone, PartialEq)]
pub struct Place {
    pub deadline: Timestamp,
    pub id: RequestId,
}

#[derive(Debug, Clone)]
pub struct Found {
    pub place: Place,
    pub size: u32,
    /// False if it was only passed in a search for text.
    pub matches: bool,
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
        if grants.is_empty() {
            return Ok(Vec::new());
        }
        let mut query = Statement::new("SELECT coalesce(wake_at, 0), id, size, ").heavy();
        // A title is content, so it has no column that erasing would have to clear. It comes early in the sealed bytes.
        query.push(match browse.text {
            Some(_) => "(SELECT substr(sealed, 1, 1024) FROM visto.revisions v WHERE v.request = r.id AND v.number = r.revision)",
            None => "NULL",
        });
        // SQLite picks an index without statistics. `IS TRUE` keeps it from picking one for that condition.
        query.push(" FROM visto.requests r WHERE ").push(match browse.shelf {
            Shelf::Waiting => "wake_at > (SELECT visto.now_ms()) AND (state = 'pending') IS TRUE",
            Shelf::Drafts => "state IN ('draft', 'changes_requested')",
            Shelf::All => "1 = 1",
            Shelf::Attention => {
                "id IN (SELECT a.request FROM visto.abandoned a CROSS JOIN visto.requests b WHERE b.id = a.request AND b.version = a.version
                    UNION ALL SELECT id FROM visto.requests WHERE state = 'unknown'
                    UNION ALL SELECT id FROM visto.requests WHERE state = 'failed' AND changed_at + "
            }
        });
        if browse.shelf == Shelf::Attention {
            query.push_value(FAILURES_LAST.0).push(" > (SELECT visto.now_ms()))");
        }
        if grants.len() <= MOST_GRANTS {
            let by_grants = browse.shelf == Shelf::All && browse.reference.is_none() && self.sees_few(grants).await?;
            push_grants(query.push(" AND "), grants);
            query.push(if by_grants { "" } else { " IS TRUE" });
        }
        self.push_filters(&mut query, browse);
        let by_deadline = browse.shelf == Shelf::Waiting;
        match after {
            Some(Place { deadline, id }) if by_deadline => {
                query.push(" AND (wake_at, id) > (").push_value(*deadline).push(", ").push_value(id).push(")");
            }
            Some(Place { id, .. }) => drop(query.push(" AND id < ").push_value(id)),
            None => {}
        }
        query
            .push(if by_deadline { " ORDER BY wake_at, id LIMIT " } else { " ORDER BY id DESC LIMIT " })
            .push_value(limit);
        let wanted = browse.text.as_deref().map(as_sealed);
        self.all(query, |mut row| {
            let (place, size) = (Place { deadline: row.next()?, id: row.next()? }, row.next()?);
            let head = row.next::<Option<Vec<u8>>>()?.unwrap_or_default();
            Ok(Found { place, size, matches: wanted.as_ref().is_none_or(|wanted| heading(&head).contains(wanted)) })
        })
        .await
    }

    fn push_filters(&self, query: &mut Statement, browse: &Browse) {
        if let Some(action) = &browse.action {
            query.push(" AND action = ").push_value(&**action);
        }
        if let Some(agent) = &browse.agent {
            query.push(" AND agent IN (SELECT id FROM visto.agents WHERE name = ").push_value(&**agent).push(")");
        }
        if let Some(reference) = &browse.reference {
            query.push(" AND reference_hash = ").push_value(self.reference_hash(reference));
        }
        push_scope(query, browse.scope.as_ref());
    }

    async fn sees_few(&self, grants: &[Grant]) -> Result<bool> {
        let mut query = Statement::new("SELECT 1 FROM visto.requests WHERE ").heavy();
        push_grants(&mut query, grants);
        query.push(" LIMIT 1 OFFSET ").push_value(FEW);
        Ok(self.first(query).await?.is_none())
    }
}

/// The text as JSON spells it inside a string, in lower case.
fn as_sealed(text: &str) -> String {
    let quoted = visto_core::Json::String(text.into()).to_string();
    quoted.get(1..quoted.len() - 1).unwrap_or("").to_lowercase()
}

/// The title and the reference at the start of some sealed bytes, in lower case.
fn heading(head: &[u8]) -> String {
    let head = String::from_utf8_lossy(head);
    let rest = head.split_once(r#","title":"#).map_or("", |(_, rest)| rest);
    rest.split(r#","link":"#).next().unwrap_or("").replace(r#","reference":"#, "\n").to_lowercase()
}

pub(super) fn mark_if_abandoned(request: &Request) -> Option<Statement> {
    request.continuation.as_ref().filter(|continuation| continuation.status() == Status::Abandoned)?;
    let sql = "INSERT INTO visto.abandoned (request, version) VALUES (?1, ?2) ON CONFLICT (request) DO UPDATE SET version = ?2";
    Some(Statement::new(sql).bind(&request.id).bind(request.version))
}
