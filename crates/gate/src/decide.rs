//! People's decisions, from whichever surface.

use std::sync::Arc;

use visto_client::DecisionEffect;
use visto_core::{
    Period, Refusal,
    authority::Caller,
    change::{Lane, Lease, send_job},
    id::RequestId,
    lifecycle::{Command, Decide},
    request::Verdict,
    tenant::qualified,
    weight,
};

use crate::{
    commit::Snapshot,
    delivery::{LIGHT_BYTES, Sender, room_to_send},
    detach::Detached,
    gate::{Edition, Gate},
    outbox,
};

pub struct Decided {
    pub snapshot: Snapshot,
    pub effect: DecisionEffect,
}

impl Gate {
    /// Applies a decision. If it may be the last approval and a worker is free, the same commit starts the first
    /// attempt. It runs to its end even if the caller hangs up.
    pub fn decide(
        self: &Arc<Self>,
        caller: Caller,
        id: RequestId,
        decide: Decide,
    ) -> Detached<Result<Decided, Refusal>> {
        let gate = self.clone();
        self.detach(async move {
            let loaded = gate.load(&id).await?;
            let sender = gate.reserve_sender(gate.catalog_of(&loaded.request).await?, &loaded, &caller, &decide);
            // An edit always leads past the digest that it names.
            let named = decide.content.is_none().then(|| decide.digest.clone());
            let command = Command::Decide(caller, decide, sender.as_ref().map(|sender| sender.attempt.clone()));
            let decided = gate.apply_to(loaded, &command).await;
            if let Some(sender) = sender {
                let account = gate.capacity.for_job(&id);
                outbox::launch(&gate, id.clone(), account, sender.carry_out(gate.clone(), id, decided.clone()));
                // The message leaves before the answer to the reviewer is made.
                tokio::task::yield_now().await;
            }
            let snapshot = decided?;
            let effect = match named {
                _ if !snapshot.repeat => DecisionEffect::New,
                Some(digest) if digest != snapshot.request.digest() => DecisionEffect::RepeatOnOlderRevision,
                _ => DecisionEffect::Repeat,
            };
            Ok(Decided { snapshot, effect })
        })
    }

    /// Only someone who may approve gets to take a worker. A large message waits in the outbox for its room.
    fn reserve_sender(
        &self,
        catalog: Arc<Edition>,
        Snapshot { request, now, taken, .. }: &Snapshot,
        caller: &Caller,
        decide: &Decide,
    ) -> Option<Sender> {
        let Caller::Person(person) = caller else { return None };
        let may_send = decide.verdict == Verdict::Approve
            && request.may_be_decided_by(person)
            && request.may_be_approved_by(person, *now)
            && request.sealed().undo_window == Period::ZERO
            && !request.sealed().is_rechecked()
            && request.held.is_none()
            && room_to_send(request) + decide.content.as_ref().map_or(0, weight::of) <= LIGHT_BYTES
            && !self.is_stopping();
        let destination = &request.sealed().destination.as_ref().filter(|_| may_send)?.name;
        let worker = outbox::free_worker(self, &catalog, &Lane::Send(qualified(destination, request.tenant_id())))?;
        let lease = Lease { job: send_job(&request.id), token: self.new_lease_token() };
        // In the database it counts from when the request was read, however long ago that is.
        let holding = self.leases.hold(lease, *taken, worker);
        Some(Sender::new(self, catalog, destination, request, holding))
    }
}
