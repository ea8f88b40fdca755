//! The far side of a destination, and the network on the way.

use std::{sync::Arc, time::Duration};

use async_trait::async_trait;
use visto_core::{
    Json, Period,
    delivery::{Report, SendResult},
    fact::Finding,
    question::Question,
    revision::Message,
    tenant::Tenant,
};
use visto_gate::{Parcel, Query, Reading, TokenStore, Transport};

use crate::{node::Process, promises, tenants};

pub const LONGEST_JOURNEY: Duration = Duration::from_millis(1500);

pub struct Receiver {
    pub process: Arc<Process>,
    /// For how long it recognises an idempotency key.
    pub remembers: Option<Period>,
    /// The settings that it was built from.
    pub tenant: Option<Tenant>,
}

#[async_trait]
impl Transport for Receiver {
    async fn look_up(&self, question: &Question) -> Option<Finding> {
        Some(crate::facts::look_up(&self.process, question).await)
    }

    async fn send(&self, parcel: Parcel<'_>) -> Report {
        let (world, request) = (self.process.world(), parcel.request);
        world.pause(if world.fault("slow connection", 0.1) { 1000..12_000 } else { 0..20 }).await;
        self.process.step(0.04).await;
        if world.fault("no connection", 0.1) {
            return Report::error(SendResult::NotDone, "no connection");
        }
        if !(parcel.may_transmit)() {
            world.count("stopped before transmitting");
            return Report::error(SendResult::NotDone, "too late");
        }
        promises::check_transmission(&world, request);
        self.tenant.iter().for_each(|tenant| tenants::check_transmission(&world, request, tenant));

        world.pause(0..LONGEST_JOURNEY.as_millis() as u64).await;
        let result = match () {
            () if world.fault("lost request", 0.08) => SendResult::InDoubt,
            () if world.fault("busy receiver", 0.08) => SendResult::NotDone,
            () if world.fault("refusing receiver", 0.04) => *world.choose(&[SendResult::Refused, SendResult::Conflict]),
            () => {
                let Some(Message::Http(message)) = &request.sealed().message else { panic!("no message") };
                // It keeps its word by its own clock, whatever the database's does, and not a moment longer.
                let memory = self.remembers.map(|period| period.to_duration() + world.jumped_back());
                promises::check_effect(&world, request, &message.body, memory);
                if world.fault("lost receipt", 0.15) { SendResult::InDoubt } else { SendResult::Accepted }
            }
        };
        world.pause(if world.fault("slow receiver", 0.1) { 1000..12_000 } else { 0..50 }).await;
        self.process.step(0.04).await;
        Report::error(result, "simulated")
    }

    async fn read(&self, query: Query<'_>, _: &TokenStore) -> Result<Reading, String> {
        let world = self.process.world();
        world.pause(0..50).await;
        let has_it = world.books.lock().effects.values().flatten().any(|(_, key)| *key == query.path[1..]);
        let status = match () {
            () if world.fault("unanswered check", 0.15) => 503,
            () if has_it && !world.fault("lagging list", 0.3) => 200,
            () => 404,
        };
        world.pause(if world.fault("slow receiver", 0.1) { 1000..12_000 } else { 0..50 }).await;
        self.process.step(0.04).await;
        Ok(Reading { status, body: Json::Null, is_json: true })
    }
}
