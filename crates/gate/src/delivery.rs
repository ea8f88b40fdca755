//! The attempt loop. `sending` is on disk before the first byte leaves, and every attempt is reported.

use std::{sync::Arc, time::Duration};

use tokio::time::Instant;
use visto_core::{
    Code, Period, Refusal,
    delivery::{Answer, Check, Finding, Report, SendResult},
    id::RequestId,
    lifecycle::{Attempt, Command, SendPolicy},
    request::Request,
    weight,
};
use visto_store::{
    Error,
    capacity::{self, Account},
};

use crate::{
    commit::Snapshot,
    gate::{Edition, Gate},
    leases::Holding,
    transport::{Destination, Parcel, too_late},
};

const DATABASE_AWAY: &str = "Not transmitted: the database was unavailable.";
/// A send that needs no more than this does not wait for room. The number of workers bounds those.
pub(crate) const LIGHT_BYTES: usize = 1 << 20;

/// The memory that an attempt takes at its peak. Mail, forms and tools' calls encode a file more than once.
pub(crate) fn room_to_send(request: &Request) -> usize {
    let (sealed, bytes) = (request.sealed(), request.revision.bytes());
    let copies = if sealed.http().is_some_and(|http| !http.is_form()) { 3 } else { 5 };
    let structure = if bytes.len() > 16 << 10 { weight::of_structure(bytes) } else { 0 };
    sealed.files.iter().map(|file| file.size as usize).sum::<usize>() * copies + bytes.len() * 4 + structure
}

/// A worker that holds a send job, with the destination as it was configured at that moment.
pub(crate) struct Sender {
    pub attempt: Attempt,
    catalog: Arc<Edition>,
    holding: Holding,
}

/// Works on a leased send job.
pub(crate) async fn work(gate: Arc<Gate>, destination: &str, id: RequestId, holding: Holding) -> Result<(), Refusal> {
    let mut loaded = gate.load(&id).await?;
    let room = room_to_send(&loaded.request);
    // Before `sending` is committed, so that a node which ends meanwhile leaves no doubt.
    if room > LIGHT_BYTES && !loaded.request.delivery.has_check_due() {
        drop(loaded);
        capacity::keep(room).await?;
        Account::current().hurry();
        loaded = gate.load(&id).await?;
    }
    let sender = Sender::new(&gate, gate.catalog_of(&loaded.request).await?, destination, &loaded.request, holding);
    if loaded.request.delivery.has_check_due() {
        return sender.check(&gate, &loaded.request).await;
    }
    let begun = gate.apply_to(loaded, &Command::Begin(sender.attempt.clone())).await;
    sender.carry_out(gate, id, begun).await
}

impl Sender {
    pub fn new(gate: &Gate, catalog: Arc<Edition>, destination: &str, request: &Request, holding: Holding) -> Self {
        let policy = catalog.destination(destination, request.scope.as_ref()).map(|destination| SendPolicy {
            pin: destination.identity.pin(gate.secret()),
            dedupes_for: destination.dedupes_for,
            timeout: destination.timeout,
        });
        let policy = policy.or_else(|| request.inward_policy());
        Self { attempt: Attempt { lease: holding.lease.token.clone(), policy }, catalog, holding }
    }

    /// Transmits if `begun` shows that the attempt is this worker's, and commits what came of it.
    pub async fn carry_out(
        self,
        gate: Arc<Gate>,
        id: RequestId,
        begun: Result<Snapshot, Refusal>,
    ) -> Result<(), Refusal> {
        Account::current().hurry();
        let mut known = None;
        let (digest, report) = match begun {
            Ok(begun) => {
                let Some((destination, policy)) = self.cleared_for(&begun.request) else { return Ok(()) };
                let (started, digest) = (Instant::now(), begun.request.digest().into());
                let report = self.transmit(&gate, destination, policy, &begun).await;
                // A success depends on no deadline, so the request is read again only if its version has moved.
                let now = begun.now + Period(started.elapsed().as_millis() as i64);
                let is_known = report.result == SendResult::Accepted && !gate.store.was_restored_since(begun.taken);
                known = is_known.then_some(Snapshot { now, ..begun });
                (digest, report)
            }
            // The commit may have gone through unanswered. Saying that nothing left spares a person a needless doubt.
            Err(refusal) if refusal.code == Code::Unavailable => {
                (String::new(), Report::error(SendResult::NotDone, DATABASE_AWAY))
            }
            Err(refusal) => return Err(refusal),
        };
        let Attempt { lease, policy } = self.attempt;
        let finish = Command::Finish { lease, digest, report, policy };
        let mut tries_while_stopping = 3;
        loop {
            let finished = match known.take() {
                Some(known) => gate.apply_to(known, &finish).await,
                None => gate.apply(&id, &finish).await,
            };
            match finished {
                // Only this worker knows what happened, so it waits for the database to return.
                Err(refusal) if refusal.code == Code::Unavailable && tries_while_stopping > 0 => {
                    tries_while_stopping -= u32::from(gate.is_stopping());
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
                finished => return finished.map(drop),
            }
        }
    }

    /// Asking changes nothing at the receiver, so a check that is lost is simply made again when the lease lapses.
    async fn check(self, gate: &Gate, request: &Request) -> Result<(), Refusal> {
        let policy = self.attempt.policy.as_ref().filter(|_| self.attempt.fits(request));
        let check = match policy.and_then(|policy| self.catalog.destination(&policy.pin.name, request.scope.as_ref())) {
            Some(destination) => {
                destination.check(request.sealed(), &request.idempotency_key(), &gate.token_store()).await
            }
            None => {
                let answer = Answer::error("The destination is gone, or points elsewhere.");
                Check { finding: Finding::Unanswered, answer }
            }
        };
        let checked = Command::Checked { lease: self.attempt.lease.clone(), digest: request.digest().into(), check };
        gate.apply(&request.id, &checked).await.map(drop)
    }

    /// An administrator's change has no destination but the gate.
    fn cleared_for(&self, request: &Request) -> Option<(Option<&Destination>, &SendPolicy)> {
        let is_ours = request.delivery.in_flight.as_ref() == Some(&self.attempt.lease);
        let policy = self.attempt.policy.as_ref().filter(|_| is_ours)?;
        let destination = self.catalog.destination(&policy.pin.name, request.scope.as_ref());
        (destination.is_some() || request.is_admin_change()).then_some((destination, policy))
    }

    async fn transmit(
        &self,
        gate: &Arc<Gate>,
        destination: Option<&Destination>,
        policy: &SendPolicy,
        begun: &Snapshot,
    ) -> Report {
        let request = &begun.request;
        let mut files = Vec::new();
        for info in &request.sealed().files {
            match gate.store.file_content(info).await {
                Ok(content) => files.push((info, content)),
                Err(error @ Error::Corrupt(_)) => {
                    return Report::error(SendResult::Refused, format!("Not transmitted: {error}."));
                }
                Err(_) => return Report::error(SendResult::NotDone, DATABASE_AWAY),
            }
        }
        // The worker may have waited for facts or for other writers since it took the tenant's credential.
        match gate.catalog_of(request).await {
            Ok(catalog) if catalog.tenant() == self.catalog.tenant() => {}
            Ok(_) => {
                return Report::error(SendResult::NotDone, "Not transmitted: its tenant's settings changed first.");
            }
            Err(_) => return Report::error(SendResult::NotDone, DATABASE_AWAY),
        }
        // The database's deadline, carried over to this node's steady clock so that its wall clock plays no part.
        let (taken, time_left) = (begun.taken, (policy.transmit_before(request) - begun.now).to_duration());
        let is_held = self.holding.liveness();
        let is_paused = gate.store.pause_watch(request);
        let has_been_paused = is_paused.clone();
        let may_transmit = Box::new(move || taken.elapsed() < time_left && is_held() && !is_paused());
        let Some(destination) = destination else {
            return if may_transmit() { Box::pin(gate.make_approved_change(request)).await } else { too_late() };
        };
        // A long answer waits for room, but not until the time-out, which would leave the send in doubt.
        let account = Account::current();
        account.hurry_after(destination.timeout.to_duration() / 2);
        let report = destination
            .transport
            .send(Parcel {
                request,
                files,
                may_transmit,
                tokens: gate.token_store(),
                mask: &destination.mask,
                store: &gate.store,
            })
            .await;
        account.hurry();
        if report == too_late() && has_been_paused() {
            return Report::error(SendResult::NotDone, "Not transmitted: it was paused first.");
        }
        if report.result != SendResult::Accepted {
            let (destination, status) = (&destination.identity.name, report.answer.status);
            tracing::warn!(request = %request.id, destination, result = ?report.result, status, "an attempt did not succeed");
        }
        Report { answer: destination.mask.apply(report.answer), ..report }
    }
}
