-- The requests that a person may have rejected, edited or sent back. One that simply goes out never enters it.
-- With `IN`, SQLite would build a table of the states for each request that it writes.
CREATE INDEX requests_maybe_refused ON visto.requests (action, id)
    WHERE revision > 1 OR state = 'rejected' OR state = 'changes_requested' OR state = 'expired' OR state = 'withdrawn';
