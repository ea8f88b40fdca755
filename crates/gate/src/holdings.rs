//! What an agent holds under a key ends with that key: its leases of continuations, and its claims.

use visto_core::{Code, Refusal, Timestamp, change::Lane, id::AgentId, lifecycle::Command, request::State};
use visto_store::{Audience, Filter};

use crate::{gate::Gate, sweep::BATCH};

impl Gate {
    /// Ends all that the agent holds now: at once, or by `until` at the latest.
    ///
    /// A continuation is then offered again. A claim may have been acted on, so its request becomes `unknown`.
    pub(crate) async fn end_holdings(&self, agent: &AgentId, until: Option<Timestamp>) -> Result<(), Refusal> {
        let lane = Lane::Pull(agent.clone());
        self.store.end_leases(&lane, until).await?;
        self.lanes.wake(&lane);
        let end = Command::EndClaim(if let Some(until) = until { until } else { self.store.now().await? });
        let mut filter = Filter { states: vec![State::Sending], ..Filter::default() };
        loop {
            let found = self.store.find(Audience::Agent(agent), &filter, BATCH).await?;
            let Some((last, _)) = found.last() else { return Ok(()) };
            filter.before = Some(last.clone());
            for (id, _) in &found {
                match self.apply(id, &end).await {
                    Err(refusal) if refusal.code != Code::Corrupt => return Err(refusal),
                    _ => {}
                }
            }
        }
    }
}
