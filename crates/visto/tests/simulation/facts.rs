//! A source of facts whose records change, vanish and go silent, and the promise that none goes out stale.

use std::collections::BTreeMap;

use tokio::time::Instant;
use visto_core::{
    Json,
    fact::Finding,
    json::object,
    question::Question,
    request::{Request, State},
};

use crate::{node::Process, world::World};

#[derive(Default)]
pub struct Records {
    /// By the call that reads it: its price now, and when it gave which.
    prices: BTreeMap<String, (u32, Vec<(Instant, Json)>)>,
    /// By digest.
    approved_at: BTreeMap<String, Instant>,
}

pub async fn look_up(process: &Process, question: &Question) -> Finding {
    let world = process.world();
    world.pause(if world.fault("slow source", 0.05) { 1000..8000 } else { 0..20 }).await;
    if world.fault("source down", 0.1) {
        return Finding::Down("Simulated.".into());
    }
    if world.fault("record gone", 0.02) {
        return Finding::Absent("Simulated.".into());
    }
    let rise = u32::from(world.fault("record changed", 0.25));
    let price = {
        let mut books = world.books.lock();
        let (price, given) = books.records.prices.entry(format!("{:?}", question.call)).or_default();
        *price += rise;
        given.push((Instant::now(), (*price).into()));
        *price
    };
    process.step(0.02).await;
    Finding::Record(object([("price", price.into())]))
}

/// Whether a commit that begins an attempt or a claim rests on a reading, since the approval, of the sealed value.
pub fn are_fresh(world: &World, old: &Request, new: &Request) -> bool {
    let Some(fact) = new.sealed().facts.first() else { return true };
    if old.digest() != new.digest() && new.revisions.last().unwrap().is_refresh {
        world.count("revised for a changed fact");
    }
    let was_in_doubt = old.delivery.in_doubt || !old.delivery.resolutions.is_empty();
    let is_begun = new.delivery.attempts > old.delivery.attempts && !was_in_doubt;
    if is_begun {
        world.count("rechecked");
    }
    let records = &mut world.books.lock().records;
    if new.state == State::Approved {
        records.approved_at.entry(new.digest().into()).or_insert_with(Instant::now);
    }
    let (approved_at, (_, given)) =
        (records.approved_at.get(new.digest()), &records.prices[&format!("{:?}", fact.call)]);
    !is_begun
        || given
            .iter()
            .any(|(at, price)| approved_at.is_some_and(|since| since <= at) && *price == fact.fields[0].value)
}
