-- The requests that a person may have rejected, edited or sent back. One that simply goes out never enters it.
CREATE INDEX requests_maybe_refused ON visto.requests (action, id)
    WHERE revision > 1 OR state IN ('rejected', 'changes_requested', 'expired', 'withdrawn');
