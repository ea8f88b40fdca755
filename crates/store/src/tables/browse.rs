//! Finds requests for the inbox's lists.

use visto_core::{
    Period,
    authority::{Grant, Scope},
    continuation::Status,
    request::Request,
    words,
};

use super::search::{Among, Place, Search};
use crate::{
    Result, Store,
    driver::{Row, Statement},
};

/// How long a failed request asks for attention.
const FAILURES_LAST: Period = Period::days(7);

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
        let search = Search {
            // A title is content, so it has no column that erasing would have to clear. It comes early in the sealed bytes.
            columns: match browse.text {
                Some(_) => {
                    "coalesce(wake_at, 0), id, size,
                    (SELECT substr(sealed, 1, 1024) FROM visto.revisions v WHERE v.request = r.id AND v.number = r.revision)"
                }
                None => "coalesce(wake_at, 0), id, size, NULL",
            },
            grants: Some(grants),
            scope: browse.scope.as_ref(),
            among: match browse.shelf {
                Shelf::Waiting if browse.reference.is_none() => Among::Pending,
                Shelf::All if browse.reference.is_none() => Among::All,
                _ => Among::Led,
            },
            lead: &|query| match &browse.reference {
                Some(reference) => drop(query.push(" AND reference_hash = ").push_value(self.reference_hash(reference))),
                None => push_shelf(query, browse.shelf),
            },
            rest: &|query| push_filters(query, browse),
            by_deadline: browse.shelf == Shelf::Waiting,
            after,
        };
        let wanted = browse.text.as_deref().map(as_sealed);
        let found = |mut row: Row| {
            let (place, size) = (Place { deadline: row.next()?, id: row.next()? }, row.next()?);
            let head = row.next::<Option<Vec<u8>>>()?.unwrap_or_default();
            Ok(Found { place, size, matches: wanted.as_ref().is_none_or(|wanted| heading(&head).contains(wanted)) })
        };
        self.search(search, limit).await?.into_iter().map(found).collect()
    }
}

fn push_shelf(query: &mut Statement, shelf: Shelf) {
    match shelf {
        // The walk follows the deadlines' index, and starts at its place in the list, not at the present.
        Shelf::Waiting => query.push(" AND (state = 'pending' AND wake_at > (SELECT visto.now_ms())) IS TRUE"),
        Shelf::Drafts => query.push(" AND state IN ('draft', 'changes_requested')"),
        Shelf::All => query,
        Shelf::Attention => query
            .push(
                " AND id IN (SELECT a.request FROM visto.abandoned a CROSS JOIN visto.requests b WHERE b.id = a.request AND b.version = a.version
                    UNION ALL SELECT id FROM visto.requests WHERE state = 'unknown'
                    UNION ALL SELECT id FROM visto.requests WHERE state = 'failed' AND changed_at + ",
            )
            .push_value(FAILURES_LAST.0)
            .push(" > (SELECT visto.now_ms()))"),
    };
}

fn push_filters(query: &mut Statement, browse: &Browse) {
    if browse.reference.is_some() {
        push_shelf(query, browse.shelf);
    }
    if let Some(action) = &browse.action {
        query.push(" AND action = ").push_value(&**action);
    }
    if let Some(agent) = &browse.agent {
        query.push(" AND agent IN (SELECT id FROM visto.agents WHERE name = ").push_value(&**agent).push(")");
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
