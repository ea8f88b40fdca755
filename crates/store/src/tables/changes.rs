//! Commits a change: state, history and follow-up work together, if its preconditions hold.

use visto_core::{
    authority::Scope,
    change::{Change, Fingerprint, JobChange, JobStep, Lane, Lease},
    request::{Request, State},
};

use crate::{Conflict, Error, Result, Store, driver::Statement};

impl Store {
    pub async fn commit(&self, change: &Change) -> Result<()> {
        let request = &change.request;
        // The request's row comes first, so that racing writers lock in one order.
        let mut statements = vec![self.put_request(request, change.sealed, change.erases)];
        statements.extend(change.lease.iter().map(hold_lease));
        statements.extend(change.fingerprint.iter().map(|fingerprint| put_fingerprint(request, fingerprint)));
        statements.extend(change.call_key.iter().map(|hash| put_call_key(request, hash)));
        statements.extend(change.spending.iter().flat_map(super::budgets::spend));
        statements.extend(super::standing::writes(change));
        if change.sealed {
            statements.extend(put_revision(request));
        }
        if change.erases {
            statements.extend(self.erasure(change).await?);
        }
        statements.extend(change.events.iter().map(|link| {
            let sql = "INSERT INTO visto.events (request, number, link, body, words) VALUES (?1, ?2, ?3, ?4, ?5)";
            Statement::shared(sql)
                .bind(&request.id)
                .bind(link.number)
                .bind(&*link.hash)
                .bind(link.body.clone())
                .bind(link.words.clone())
        }));
        statements.extend(super::responses::put_whole(request));
        statements.extend(change.jobs.iter().map(|job| change_job(request, job)));
        statements.extend(super::attention::mark(request));
        statements.extend(change.pauses.as_deref().map(super::pauses::guard));
        statements.extend(needs_key_guard(change).then(|| self.key_guard()));
        statements.extend(self.clearance(request).await?);
        // The clock comes last, after any wait for a lock.
        statements.extend(
            change.before.map(|before| {
                Statement::shared("SELECT 1 WHERE visto.now_ms() < ?1").bind(before).or(Conflict::TooLate)
            }),
        );
        let committed = self.write_as_it_is(statements).await;
        if committed == Err(Error::Conflict(Conflict::Pauses)) {
            // For a proposal, which goes round again with those that are known.
            Box::pin(self.pauses()).await?;
        } else if committed == Err(Error::Conflict(Conflict::Key)) {
            self.follow_keys().await?;
        }
        self.note_commit(request, committed).inspect(|()| self.recent.note(change))
    }

    /// Lets one more key of a held call lead to the request. It is a conflict if the key leads anywhere already.
    pub async fn add_call_key(&self, request: &Request, hash: &str) -> Result<()> {
        self.write(vec![put_call_key(request, hash)]).await
    }

    /// References are looked up by a keyed hash: they may be long, and they come from content that may be erased.
    pub(super) fn reference_hash(&self, reference: &str) -> String {
        self.secret.short_hash("reference", &[reference.as_bytes()])
    }

    fn put_request(&self, request: &Request, is_revised: bool, erases: bool) -> Statement {
        let sql = match (request.version, is_revised) {
            (1, _) => {
                "INSERT INTO visto.requests (id, version, state, wake_at, size, record, changed_at, revision, reference_hash,
                    permission, agent, action, scope, key, thread, own_permission)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, visto.now_ms(), ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15) ON CONFLICT DO NOTHING"
            }
            (_, true) => {
                "UPDATE visto.requests SET version = ?2, state = ?3, wake_at = ?4, size = ?5, record = ?6,
                    changed_at = visto.now_ms(), revision = ?7, reference_hash = ?8, permission = ?9
                 WHERE id = ?1 AND version + 1 = ?2"
            }
            (_, false) if erases => {
                "UPDATE visto.requests SET version = ?2, state = ?3, wake_at = ?4, size = ?5, record = ?6,
                    changed_at = visto.now_ms(), key = ?7, thread = ?8
                 WHERE id = ?1 AND version + 1 = ?2"
            }
            (_, false) => {
                "UPDATE visto.requests SET version = ?2, state = ?3, wake_at = ?4, size = ?5, record = ?6, changed_at = visto.now_ms()
                 WHERE id = ?1 AND version + 1 = ?2"
            }
        };
        let (record, sealed) = (request.to_record(&self.secret), request.sealed());
        let mut statement = Statement::shared(sql).bind(&request.id).bind(request.version).bind(request.state.as_str());
        statement = statement.bind(request.wake_at()).bind(record.len() + request.revision.bytes().len()).bind(record);
        if is_revised {
            let reference = sealed.reference.as_deref().map(|reference| self.reference_hash(reference));
            let permission = sealed.needs.first().and_then(|need| need.permissions.first());
            statement = statement.bind(sealed.revision).bind(reference).bind(permission.cloned());
        }
        if request.version == 1 {
            statement = statement.bind(request.agent.as_str()).bind(&*request.action).bind(scope_of(request));
            statement = statement.bind(request.indexed_key()).bind(request.indexed_thread());
            statement = statement.bind(request.permission.clone());
        } else if erases {
            statement = statement.bind(request.indexed_key()).bind(request.indexed_thread());
        }
        statement.or(Conflict::Row)
    }
}

/// The commits of a plain cycle need none. A key rotation renews the pauses' edition, which guards a proposal and an
/// approval. It also raises the version of each open request, which guards the end of a send.
fn needs_key_guard(Change { request, pauses, jobs, lease, .. }: &Change) -> bool {
    let is_send_job = |job: &JobChange| job.step == JobStep::Remove && job.job == request.id.as_str();
    let ends_send = request.state == State::Sent && lease.is_none() && jobs.iter().any(is_send_job);
    pauses.is_none() && !ends_send
}

fn scope_of(request: &Request) -> &str {
    request.scope.as_ref().map_or("", Scope::as_str)
}

fn hold_lease(lease: &Lease) -> Statement {
    let sql = "SELECT 1 FROM visto.jobs WHERE id = ?1 AND lease = ?2 /*FOR UPDATE*/";
    Statement::shared(sql).bind(&*lease.job).bind(lease.token.as_str()).or(Conflict::Lease)
}

fn put_fingerprint(request: &Request, fingerprint: &Fingerprint) -> Statement {
    let sql = "INSERT INTO visto.fingerprints (hash, request, place)
        SELECT ?1, ?2, coalesce(?3, max(place) + 1, 1) FROM visto.fingerprints WHERE hash = ?1 ON CONFLICT DO NOTHING";
    Statement::shared(sql).bind(&*fingerprint.hash).bind(&request.id).bind(fingerprint.place).or(Conflict::Row)
}

fn put_call_key(request: &Request, hash: &str) -> Statement {
    put_fingerprint(request, &Fingerprint { hash: hash.into(), place: Some(1) })
}

fn put_revision(request: &Request) -> Vec<Statement> {
    let sealed = request.sealed();
    let revision = Statement::shared("INSERT INTO visto.revisions (request, number, sealed) VALUES (?1, ?2, ?3)");
    let revision = revision.bind(&request.id).bind(sealed.revision).bind(request.revision.bytes().to_vec());
    let audiences = sealed.needs.iter().skip(1).flat_map(|need| &need.permissions).map(|permission| {
        let sql = "INSERT INTO visto.audiences (permission, scope, request) VALUES (?1, ?2, ?3) ON CONFLICT DO NOTHING";
        Statement::shared(sql).bind(&**permission).bind(scope_of(request)).bind(&request.id)
    });
    let files = sealed.files.iter().map(|file| {
        Statement::new("UPDATE visto.files SET unused_since = NULL, uses = uses + 1 WHERE id = ?1")
            .bind(file.id.as_str())
            .or(Conflict::Row)
    });
    std::iter::once(revision).chain(audiences).chain(files).collect()
}

/// Whom the lane's turn is for. A lane of continuations is one agent's already.
fn party(request: &Request, lane: &Lane) -> Option<String> {
    let tenant = request.tenant_id().map(|tenant| tenant.as_str());
    match lane {
        Lane::Send(_) | Lane::Cards(_) => Some([request.agent.as_str(), tenant.unwrap_or("")].concat()),
        Lane::Push(..) | Lane::Pull(_) => tenant.map(String::from),
        _ => None,
    }
}

fn change_job(request: &Request, JobChange { job, lane, step }: &JobChange) -> Statement {
    let on_job = |sql| Statement::shared(sql).bind(&**job);
    match step {
        JobStep::Put { due_at, queue, payload, lease } => {
            let put = on_job(
                "INSERT INTO visto.jobs (id, request, lane, due_at, queue, payload, lease, party, attempts)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 0)
                 ON CONFLICT (id) DO UPDATE SET lane = excluded.lane, due_at = excluded.due_at, payload = excluded.payload,
                    lease = excluded.lease, party = excluded.party, attempts = 0, first_started_at = NULL",
            );
            let put = put.bind(&request.id).bind(lane.to_string()).bind(*due_at).bind(queue.clone());
            let party = if lease.is_some() { None } else { party(request, lane) };
            put.bind(payload.clone()).bind(lease.as_ref().map(|lease| lease.as_str())).bind(party)
        }
        JobStep::Postpone(due_at) => {
            on_job("UPDATE visto.jobs SET due_at = ?2, lease = NULL, party = ?3 WHERE id = ?1")
                .bind(*due_at)
                .bind(party(request, lane))
        }
        JobStep::Remove => on_job("DELETE FROM visto.jobs WHERE id = ?1"),
        JobStep::RemoveUnlessLeased => on_job("DELETE FROM visto.jobs WHERE id = ?1 AND lease IS NULL"),
    }
}
