//! Marks the requests that need attention, so that their list reads no others. The core says which they are.

use visto_core::{attention::listed_until, request::Request};

use crate::driver::Statement;

/// An approved request becomes late by time alone, with no commit that could mark it. `> ''` gives the
/// [walk](Statement::walk) an index to read the marks by.
pub(super) const CANDIDATES: &str = " AND id IN (
    SELECT a.request FROM visto.attention a WHERE a.request > '' AND a.ends_at > (SELECT visto.now_ms())
        AND a.version = (SELECT b.version FROM visto.requests b WHERE b.id = a.request)
    UNION ALL SELECT id FROM visto.requests WHERE state = 'approved')";

pub(super) fn mark(request: &Request) -> Option<Statement> {
    let sql = "INSERT INTO visto.attention (request, version, ends_at) VALUES (?1, ?2, ?3)
        ON CONFLICT (request) DO UPDATE SET version = excluded.version, ends_at = excluded.ends_at";
    listed_until(request).map(|until| Statement::shared(sql).bind(&request.id).bind(request.version).bind(until))
}

/// `<`, since on PostgreSQL this may see a mark that is newer than its view of the request.
pub(crate) fn drop_old_marks() -> Statement {
    let sql = "DELETE FROM visto.attention AS a WHERE a.ends_at <= (SELECT visto.now_ms())
        OR a.version < (SELECT r.version FROM visto.requests r WHERE r.id = a.request)";
    Statement::new(sql).heavy()
}
