//! Sends approved revisions. `sending` is on disk before the first byte leaves, and every attempt is reported.

mod http;
mod mail;
mod mailbox;
mod mask;
mod mcp;
mod smtp;

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use base64::{Engine, engine::general_purpose::STANDARD};
use tokio::time::Instant;
use visto_core::{
    Code, Period, Refusal, action,
    authority::Caller,
    change::{Lane, Lease, send_job},
    delivery::{Fate, Report},
    id::RequestId,
    lifecycle::{Attempt, Call, Command, Decide, SendPolicy},
    request::{Request, State, Verdict},
    revision::FileInfo,
};
use visto_store::Store;

pub use self::mask::Mask;
pub(crate) use self::{
    http::{GuardedBody, Http, client as http_client, describe, read_roots, read_start, retry_after},
    mailbox::Mailbox,
    mask::secrets_in,
    mcp::Mcp,
    smtp::Smtp,
};
use crate::{
    gate::{Gate, Snapshot},
    mcp::Upstream,
    outbox::Holding,
};

pub struct Destination {
    pub identity: action::Destination,
    pub dedupes_for: Option<Period>,
    pub timeout: Period,
    pub concurrency: usize,
    pub transport: Box<dyn Transport>,
    pub mask: Mask,
    pub(crate) upstream: Option<Arc<Upstream>>,
}

#[async_trait]
pub trait Transport: Send + Sync {
    /// Makes one attempt, within the destination's time-out.
    async fn send(&self, parcel: Parcel<'_>) -> Report;
}

pub struct Parcel<'a> {
    /// Its revision's hash has just been checked.
    pub request: &'a Request,
    pub files: Vec<(&'a FileInfo, Vec<u8>)>,
    /// To be asked once connected, just before the message is transmitted: the lease and the deadline still hold.
    pub may_transmit: Box<dyn Fn() -> bool + Send + Sync>,
    pub store: &'a Store,
}

impl Parcel<'_> {
    /// A sealed body, with each file's base64 in place of its placeholder.
    fn with_files(&self, body: &str, is_form: bool) -> String {
        self.files.iter().fold(body.to_owned(), |body, (info, content)| {
            let mut base64 = STANDARD.encode(content);
            if is_form {
                base64 = form_urlencoded::byte_serialize(base64.as_bytes()).collect();
            }
            body.replace(&info.placeholder(&self.request.sealed().salt), &base64)
        })
    }
}

pub(crate) fn too_late() -> Report {
    Report::error(Fate::NotDone, "Not transmitted: the deadline passed or the lease lapsed first.")
}

pub(crate) fn destination<'a>(gate: &'a Gate, lane: &Lane) -> Option<&'a Destination> {
    let Lane::Send(name) = lane else { return None };
    gate.destinations.iter().find(|destination| destination.identity.name == *name)
}

fn attempt(gate: &Gate, lane: &Lane, holding: &Holding) -> Attempt {
    let policy = destination(gate, lane).map(|Destination { identity, dedupes_for, timeout, .. }| SendPolicy {
        pin: identity.pin(gate.store.secret()),
        dedupes_for: *dedupes_for,
        timeout: *timeout,
    });
    Attempt { lease: holding.lease.token.clone(), policy }
}

/// Applies a decision. If it may be the last approval and a worker is free, the same commit starts the first attempt.
pub(crate) async fn decide(
    gate: &Arc<Gate>,
    loaded: Snapshot,
    caller: Caller,
    decide: Decide,
) -> Result<Snapshot, Refusal> {
    let (id, sealed) = (loaded.request.id.clone(), loaded.request.sealed());
    let may_send = decide.verdict == Verdict::Approve
        && loaded.request.state == State::Pending
        && sealed.undo_window == Period::ZERO;
    let lane = sealed
        .destination
        .as_ref()
        .filter(|_| may_send && !gate.stopping.is_cancelled())
        .map(|pin| Lane::Send(pin.name.clone()));
    let reserved = lane.and_then(|lane| {
        let holding = gate.outbox.reserve(&lane, Lease { job: send_job(&id), token: gate.new_lease_token() })?;
        Some((attempt(gate, &lane, &holding), lane, holding))
    });
    let decide = Decide { attempt: reserved.as_ref().map(|(attempt, ..)| attempt.clone()), ..decide };
    let decided = gate.apply_to(loaded, &Command::Call(caller, Call::Decide(decide))).await;
    if let Some((attempt, lane, holding)) = reserved {
        let (own, begun) = (gate.clone(), decided.clone());
        // Boxed, or spawning would copy its large state several times.
        gate.tasks.spawn(Box::pin(async move { carry_out(&own, &lane, &id, begun, attempt, holding).await }));
    }
    decided
}

/// Works on a leased send job.
pub(crate) async fn work(gate: &Gate, lane: &Lane, id: &RequestId, holding: Holding) -> Result<(), Refusal> {
    let attempt = attempt(gate, lane, &holding);
    let begun = gate.apply(id, &Command::Begin(attempt.clone())).await;
    carry_out(gate, lane, id, begun, attempt, holding).await
}

async fn carry_out(
    gate: &Gate,
    lane: &Lane,
    id: &RequestId,
    begun: Result<Snapshot, Refusal>,
    Attempt { lease, policy }: Attempt,
    holding: Holding,
) -> Result<(), Refusal> {
    let mut known = None;
    let (digest, report) = match begun {
        Ok(begun) => match destination(gate, lane).zip(policy.as_ref()) {
            Some((destination, policy)) if begun.request.delivery.in_flight.as_ref() == Some(&lease) => {
                let (started, digest) = (Instant::now(), begun.request.digest().into());
                let report = transmit(gate, destination, policy, &begun, &holding).await;
                // A success depends on no deadline, so the request is read again only if its version has moved.
                let now = begun.now + Period(started.elapsed().as_millis() as i64);
                known = (report.fate == Fate::Accepted).then_some(Snapshot { now, ..begun });
                (digest, report)
            }
            _ => return Ok(()),
        },
        // The commit may have gone through unanswered. Saying that nothing left spares a person a needless doubt.
        Err(refusal) if refusal.code == Code::Unavailable => {
            (String::new(), Report::error(Fate::NotDone, "Not transmitted: the database was unavailable."))
        }
        Err(refusal) => return Err(refusal),
    };

    let finish = Command::Finish { lease, digest, report, policy };
    let mut tries_while_stopping = 3;
    loop {
        let finished = match known.take() {
            Some(known) => gate.apply_to(known, &finish).await,
            None => gate.apply(id, &finish).await,
        };
        match finished {
            // Only this worker knows what happened, so it waits for the database to return.
            Err(refusal) if refusal.code == Code::Unavailable && tries_while_stopping > 0 => {
                tries_while_stopping -= u32::from(gate.is_node_stopping());
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
            finished => return finished.map(drop),
        }
    }
}

async fn transmit(
    gate: &Gate,
    destination: &Destination,
    policy: &SendPolicy,
    begun: &Snapshot,
    holding: &Holding,
) -> Report {
    let request = &begun.request;
    let mut files = Vec::new();
    for info in &request.sealed().files {
        match gate.store.file_content(info).await {
            Ok(content) => files.push((info, content)),
            Err(error @ visto_store::Error::Corrupt(_)) => {
                return Report::error(Fate::Refused, format!("Not transmitted: {error}."));
            }
            Err(_) => return Report::error(Fate::NotDone, "Not transmitted: the database was unavailable."),
        }
    }
    // The database's deadline, carried over to this node's steady clock so that its wall clock plays no part.
    let (taken, time_left) = (begun.taken, (policy.transmit_before(request) - begun.now).to_duration());
    let is_held = holding.liveness();
    let may_transmit = Box::new(move || taken.elapsed() < time_left && is_held());
    let report = destination.transport.send(Parcel { request, files, may_transmit, store: &gate.store }).await;
    if report.fate != Fate::Accepted {
        let (destination, status) = (&destination.identity.name, report.answer.status);
        tracing::warn!(request = %request.id, destination, fate = ?report.fate, status, "an attempt did not succeed");
    }
    Report { answer: destination.mask.apply(report.answer), ..report }
}
