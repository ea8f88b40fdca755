//! The counts of requests in a scrape. A few are counted each time. Many are counted between scrapes, and the more there
//! are the less often, so that the work in a minute does not grow with them.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use visto_core::{Refusal, request::State};
use visto_gate::Gate;

const FEW: usize = 1000;
const MOST_COUNTED: usize = 100_000;
/// A count lasts this long for each request in it, and never less than half a minute.
const FRESH_FOR_EACH: Duration = Duration::from_millis(3);
const LEAST_FRESH: Duration = Duration::from_secs(30);
/// For this much longer, it is given once more while the next is made.
const GRACE: Duration = Duration::from_secs(270);

fn fresh_for(count: i64) -> Duration {
    (FRESH_FOR_EACH * count as u32).max(LEAST_FRESH)
}

#[derive(Clone, Copy)]
enum Counted {
    In(State),
    Held,
}

impl Counted {
    async fn count(self, gate: &Gate, most: usize) -> Result<i64, Refusal> {
        match self {
            Self::In(state) => gate.count_in(state, most).await,
            Self::Held => gate.count_held(most).await,
        }
    }

    fn name(self) -> &'static str {
        if let Self::In(state) = self { state.as_str() } else { "held" }
    }
}

/// Each with the time at which it was last asked for.
#[derive(Default, Clone)]
pub struct Tallies(Arc<Mutex<BTreeMap<&'static str, (i64, Instant)>>>);

impl Tallies {
    pub async fn in_state(&self, gate: &Arc<Gate>, state: State) -> Result<i64, Refusal> {
        match gate.count_in(state, FEW).await? {
            few if few < FEW as i64 => {
                self.0.lock().remove(state.as_str());
                Ok(few)
            }
            _ => self.many(gate, Counted::In(state)).await,
        }
    }

    pub async fn held(&self, gate: &Arc<Gate>) -> Result<i64, Refusal> {
        let approved = gate.count_in(State::Approved, FEW).await? + gate.count_in(State::Sending, FEW).await?;
        if approved >= FEW as i64 {
            return self.many(gate, Counted::Held).await;
        }
        self.0.lock().remove(Counted::Held.name());
        gate.count_held(FEW).await
    }

    async fn many(&self, gate: &Arc<Gate>, counted: Counted) -> Result<i64, Refusal> {
        let known =
            self.0.lock().get(counted.name()).copied().filter(|(count, at)| at.elapsed() < fresh_for(*count) + GRACE);
        let Some((count, at)) = known else { return self.clone().recount(gate.clone(), counted).await };
        if at.elapsed() >= fresh_for(count) {
            self.0.lock().insert(counted.name(), (count, Instant::now()));
            gate.spawn(self.clone().recount(gate.clone(), counted));
        }
        Ok(count)
    }

    async fn recount(self, gate: Arc<Gate>, counted: Counted) -> Result<i64, Refusal> {
        let count = counted.count(&gate, MOST_COUNTED).await?;
        self.0.lock().insert(counted.name(), (count, Instant::now()));
        Ok(count)
    }
}
